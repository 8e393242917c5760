"""The cells that need torch: ready the teacher, and train a student."""

from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.emd.distil import labels, measures
from core.emd.distil.card import model_card, public_name
from core.emd.distil.classifier import Classifier, fresh_classifier, student_of, teacher_of
from core.emd.distil.jobs import StudentJob, TeacherJob, classifier_labels
from core.emd.distil.learners import FromLabels, FromLayers, FromPredictions
from core.emd.distil.lessons import Lessons
from core.emd.distil.logs import log_tables
from core.emd.distil.spec import TEACHER
from core.emd.distil.states import readers
from core.progress import preview, step, warn
from core.storage import atomic, fingerprint
from core.training.loop import train

_TRAINING_ROWS_CHECKED = 200


def ready_teacher(job: TeacherJob) -> Tables:
    task = job.rows.load()
    outputs, theirs = list(range(len(task.classes) or 1)), task.classes or ["score"]
    if job.fitting:
        teacher = fresh_classifier(job.model, job.rows, job.rows.seed)
        learner = FromLabels(teacher, job.fitting, job.rows.measure, job.rows.seed)
        tables = _trained(learner, job, _teacher_names(teacher, job), {"starts_from": public_name(job.model)})
    else:
        teacher, theirs = teacher_of(job), classifier_labels(job.model) or []
        train_rows = np.random.default_rng(job.rows.seed).permutation(teacher.rows_of("train"))
        dev = teacher.rows_of("dev")
        rows = np.concatenate([dev, train_rows[:_TRAINING_ROWS_CHECKED]])
        with step(0, 0.4):
            answers, truth = teacher.outputs(rows, "Checking the labels"), teacher.truth[rows]
        if task.is_regression:
            labels.check_scores(answers[:, 0], truth)
        else:
            outputs = labels.matched_outputs(task.classes, theirs, job.labels, answers=answers.argmax(1), truth=truth)
        dev_score = measures.measures(answers[: len(dev), outputs], truth[: len(dev)], task.classes)[job.rows.measure]
        with step(0.4, 1):
            line = _tested(teacher, job.rows.measure, outputs)
        tables = {"trainings": pd.DataFrame([{**_teacher_names(teacher, job), "dev_score": dev_score, **line}])}
    if cut := sum(tokens.is_cut for tokens in teacher.tokens):
        warn(f"{cut:,} of {len(teacher.tokens):,} rows are longer than {teacher.max_length} tokens, and were cut.")
    match = pd.DataFrame({"label": task.classes or ["score"], "teacher_label": [theirs[i] for i in outputs]})
    is_positive = [len(match) == 2 and i == measures.positive_class(task.classes) for i in match.index]
    return tables | {"labels": match.assign(output=outputs, is_positive=is_positive)}


def _teacher_names(teacher: Classifier, job: TeacherJob) -> dict[str, object]:
    return {"layers": teacher.model.config.num_hidden_layers, "method": TEACHER, "seed": job.rows.seed}


def train_student(job: StudentJob) -> Tables:
    teacher = teacher_of(job.teacher, job.teacher_outputs)
    student = student_of(job, teacher)
    facts = {"starts_from": public_name(job.model) if job.model else "the teacher's own layers"}
    if job.method == "no_teacher":
        return _trained(FromLabels(student, job.fitting, job.teacher.rows.measure, job.seed), job, job.names, facts)
    theirs, ours = readers(teacher, student)
    with step(0, 0.1):
        lessons = Lessons(theirs, fingerprint([job.teacher.key, job.teacher_outputs]), with_states=job.compares_layers)
    learner = FromLayers(ours, job, lessons) if job.compares_layers else FromPredictions(student, job, lessons)
    with step(0.1, 1):
        return _trained(learner, job, job.names, facts | {"teacher": public_name(job.teacher.model)})


def _trained(learner: FromLabels, job: TeacherJob | StudentJob, names: dict[str, Any], facts: dict[str, Any]) -> Tables:
    """Train, test and store a model."""
    classifier, task = learner.classifier, learner.classifier.task
    learner.on_log = lambda log: preview(lambda: log_tables(log, names))
    with step(0, 0.92):
        history = train(learner, learner.budget(), seed=names["seed"], checkpoint=job.checkpoint)
    kept = history.log[history.kept or 0]
    with step(0.92, 1):
        line = {**names, "dev_score": kept["held_out"]["score"], **_tested(classifier, learner.measure)}
    facts = {
        "task": task.name,
        "labels": task.classes,
        **facts,
        "epochs": learner.fitting.epochs,
        "seed": names["seed"],
    }
    facts |= {"rows": {split: len(classifier.rows_of(split)) for split in ("train", "dev", "test")}}
    facts |= {
        "measure": learner.measure,
        **{name: round(line[name], 4) for name in ("dev_score", "score", "base_rate")},
    }
    with atomic(job.folder) as scratch:
        classifier.save(scratch)
        joins = classifier.tokenizer.num_special_tokens_to_add(pair=True) > 0
        card = model_card(line, facts, is_pair=task.is_pair, joins_pairs=joins, is_regression=task.is_regression)
        (scratch / "README.md").write_text(card, encoding="utf-8")
    job.checkpoint.unlink(missing_ok=True)
    return {
        **log_tables(history.log, names),
        "trainings": pd.DataFrame([{**line, "steps": history.steps, "kept_step": kept["step"]}]),
        "models": pd.DataFrame([{**names, "model": job.key}]),
    }


def _tested(classifier: Classifier, measure: str, order: list[int] | None = None) -> dict[str, Any]:
    rows, classes = classifier.rows_of("test"), classifier.task.classes
    outputs, truth = classifier.outputs(rows, "Scoring the test rows")[:, order or slice(None)], classifier.truth[rows]
    found = measures.measures(outputs, truth, classes)
    return {
        "measure": measure,
        "score": found[measure],
        "base_rate": measures.base_rate(truth, classes, measure),
        **found,
        "test_rows": len(rows),
        "parameters": sum(parameter.numel() for parameter in classifier.model.parameters()),
        "resampled": measures.resampled(outputs, truth, classes, measure).tobytes(),
    }
