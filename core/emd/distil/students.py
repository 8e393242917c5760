"""A student before its training: a pretrained model, some of the teacher's layers, or a cut of the teacher in width."""

from typing import Any

import numpy as np

from core.emd.distil.classifier import Classifier, cut, fresh_classifier
from core.emd.distil.cutting import cut_in_width
from core.emd.distil.extra_text import variations_of
from core.emd.distil.families import resized
from core.emd.distil.importance import Importance, Inputs, measure_importance
from core.emd.distil.jobs import Student, StudentJob, TeacherJob
from core.emd.distil.shapes import full_shape, kept_layers
from core.emd.distil.teacher_cache import stored_tensors
from core.encoders.loading import seeded
from core.storage import fingerprint

IMPORTANCE_TOKENS, CUT_TOKENS = 6_000, 12_000
_MOST_VARIATIONS_FOR_A_CUT = 1000


def teacher_key(job: StudentJob) -> str:
    return fingerprint([job.teacher.key, job.teacher_outputs])


def importance_of(job: StudentJob, teacher: Classifier) -> Importance:
    def measure() -> dict[str, Any]:
        return measure_importance(teacher.model, _sample(teacher, job.teacher, IMPORTANCE_TOKENS))._asdict()

    return Importance(**stored_tensors(teacher_key(job), measure, teacher.model.device))


def student_of(job: StudentJob, teacher: Classifier) -> Classifier:
    """The student as its training finds it. Every method and seed starts from the same cut."""
    student = of_the_same_speed(job.student, job.teacher, teacher, job.seed)
    if job.is_narrow:
        importance = importance_of(job, teacher)

        def fit() -> dict[str, Any]:
            batches = _sample(teacher, job.teacher, CUT_TOKENS)
            cut_in_width(teacher.model, student.model, importance, batches, job.layers_taken)
            return student.model.state_dict()

        key = fingerprint([teacher_key(job), importance.signature(), job.student.shape.model_dump()])
        student.model.load_state_dict(stored_tensors(key, fit, teacher.model.device))
    return student


def of_the_same_speed(student: Student, job: TeacherJob, teacher: Classifier, seed: int = 0) -> Classifier:
    """The student, but for a narrow one's weights, which take a while to fit and change no speed."""
    shape, full = student.shape, full_shape(job.model)
    if student.model:
        return fresh_classifier(student.model, job.rows, seed, shape.layers, student.keep)
    with seeded(seed):
        if shape.is_narrower(full):
            return teacher.with_model(resized(teacher.model, shape.layers, shape.width, shape.feed_forward))
        return teacher.with_model(cut(teacher.model, kept_layers(full.layers, shape.layers, student.keep)))


def _sample(teacher: Classifier, job: TeacherJob, tokens: int) -> list[Inputs]:
    """Batches of training rows with about so many tokens. A small task is filled up with variations."""
    rows = np.random.default_rng(job.rows.seed).permutation(teacher.rows_of("train"))
    if teacher.lengths[rows].sum() < tokens:
        teacher = teacher.with_texts(variations_of(job.rows, teacher.tokenizer, _MOST_VARIATIONS_FOR_A_CUT)[0])
        rows = np.concatenate([rows, teacher.extra_rows()])
    rows = teacher.first_rows(rows, tokens)
    return [teacher.inputs(rows[places]) for places in teacher.batches(rows)]
