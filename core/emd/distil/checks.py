"""What can be refused from the task and the models' settings alone, before anything is loaded or trained."""

from core.emd.distil.jobs import TeacherJob, characters, classifier_labels, likely_shapes, shape_choices, teacher_job
from core.emd.distil.label_matching import given_outputs
from core.emd.distil.shapes import NARROWED_FAMILIES, Shape, config_of, full_shape, head_size
from core.emd.distil.spec import DistilSpec
from core.emd.flow.spec import check_model, shape_of
from core.encoders import Encoder
from core.errors import InputError
from core.probes.splits import MIN_ROWS
from core.tasks import Task

# Weights, gradients, Adam's two moments, the best weights so far, and a checkpoint on its way to the disk.
_BYTES_A_TRAINED_PARAMETER = 24


def check_spec(spec: DistilSpec) -> None:
    job = teacher_job(spec)
    task = job.rows.load()
    _check_task(task, job.rows.measure)
    _check_unlabelled(spec, task)
    _check_models(spec)
    _check_width(spec)
    _check_labels(job, task)
    _check_memory(spec, job, task)


def _check_task(task: Task, measure: str) -> None:
    if task.kind == "word":
        raise InputError(f"{task.name} labels single words, and a student labels whole texts. Pick another task.")
    if task.is_multilabel:
        raise InputError(f"{task.name} has several labels a row, and a student gives one. Make a task of one label.")
    for split, least in MIN_ROWS.items():
        if (count := int(task.in_split(split).sum())) < least:
            raise InputError(f"{task.name} has {count} {split} rows, and needs {least}. Add rows, or raise the cap.")
    if task.rows["label"][task.in_split("train")].nunique() < 2:
        raise InputError(f"The training rows of {task.name} all have one label. Add rows with another.")
    if task.is_regression != (measure in ("pearson", "spearman")):
        kind, fits = (
            ("scores", "pearson or spearman") if task.is_regression else ("classes", "accuracy, f1 or matthews")
        )
        raise InputError(f"{task.name} has {kind}, which {measure} does not measure. Choose {fits}.")


def _check_unlabelled(spec: DistilSpec, task: Task) -> None:
    for file in spec.unlabelled:
        if file.is_pair and not task.is_pair:
            raise InputError(
                f"{file.name} holds pairs of texts, and {task.name} has single texts. Keep one column of texts in it."
            )
        if task.is_pair and not file.is_pair:
            raise InputError(
                f"{file.name} holds single texts, and {task.name} has pairs. Give a table with two columns of texts."
            )


def _check_width(spec: DistilSpec) -> None:
    width, neurons, full = spec.student_width, spec.student_feed_forward, full_shape(spec.teacher)
    if not (width or neurons):
        return
    if (head := head_size(spec.teacher)) is None:
        raise InputError(
            f"Only {NARROWED_FAMILIES} can be cut in width. Leave out the width and the feed-forward size."
        )
    if width and (width % head or width > full.width):
        raise InputError(
            f"A student keeps whole heads of its teacher, so its width cannot be {width}. "
            f"Give a multiple of {head}, up to {full.width}."
        )
    if neurons and neurons > full.feed_forward:
        raise InputError(f"The teacher has only {full.feed_forward} neurons in a layer. Ask for no more than that.")


def _check_models(spec: DistilSpec) -> None:
    # One that cannot be had is left out with a warning, so that a run needs no network for a baseline.
    if baseline := spec.pretrained if spec.baselines and spec.pretrained and not spec.pretrained.problem else None:
        check_model("pretrained baseline", baseline)
    for model in filter(None, (spec.teacher, spec.student, baseline)):
        if config_of(model).get("is_encoder_decoder"):
            raise InputError(f"{model.name} has an encoder and a decoder. Pick a model with one stack of layers.")
    teacher, deepest = shape_of(spec.teacher).layers, max(ladder[-1].layers for _, ladder in shape_choices(spec))
    if spec.student and deepest > (has := shape_of(spec.student).layers):
        raise InputError(f"{spec.student.name} has {has} layers, so it cannot be cut to {deepest}. Ask for fewer.")
    if deepest > teacher:
        raise InputError(
            f"The student has {deepest} layers and its teacher only {teacher}. "
            f"Cut the student to {teacher} layers or fewer (--student-layers), or pick a deeper teacher."
        )


def _check_labels(job: TeacherJob, task: Task) -> None:
    if job.fitting:
        if job.labels:
            raise InputError("The teacher is fine-tuned here, so it has no labels of its own to match. Leave them out.")
        return
    labels = classifier_labels(job.model) or []
    if len(labels) != (len(task.classes) or 1):
        theirs = "one score" if len(labels) == 1 else f"{len(labels)} labels ({', '.join(labels[:6])})"
        ours = "scores" if task.is_regression else f"{len(task.classes)} classes"
        raise InputError(
            f"The teacher {job.model.name} gives {theirs}, and {task.name} has {ours}. "
            "Pick a teacher for this task, or have this one fine-tuned first (--fine-tune-teacher)."
        )
    given_outputs(task.classes, labels, job.labels)


def _check_memory(spec: DistilSpec, job: TeacherJob, task: Task) -> None:
    import psutil

    tokens = min(spec.max_length, int(characters(task).max()) // 3 + 3)
    teacher = shape_of(spec.teacher)
    rows = min(spec.batch_size, int(task.in_split("train").sum()))
    shapes = likely_shapes(spec)
    needed = max(_training_bytes(spec.student or spec.teacher, shape, rows, tokens) for shape in shapes)
    needed += 4 * teacher.parameters
    if job.fitting:
        needed = max(needed, _training_bytes(spec.teacher, full_shape(spec.teacher), rows, tokens))
    if needed > (free := psutil.virtual_memory().available):
        raise InputError(
            f"This training needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free. "
            "Lower the batch size or the maximum length, or pick smaller models."
        )


def _training_bytes(model: Encoder, shape: Shape, rows: int, tokens: int) -> float:
    """Each layer keeps about 18 vectors a token, and three attention maps a head, for the backward pass."""
    full, whole = full_shape(model), shape_of(model).parameters
    parameters = shape.arithmetic + max(0, whole - full.arithmetic) * shape.width / full.width
    activations = shape.layers * rows * tokens * (18 * shape.width + 3 * max(12, shape.width // 64) * tokens)
    return _BYTES_A_TRAINED_PARAMETER * parameters + 4 * activations
