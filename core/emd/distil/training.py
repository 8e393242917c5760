"""The cells that need torch: ready the teacher, and train a student."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.emd.distil import label_matching, metrics
from core.emd.distil.classifier import Classifier, fresh_classifier, teacher_of
from core.emd.distil.extra_text import extra_texts
from core.emd.distil.jobs import ExtraText, Int8Job, StudentJob, TeacherJob, classifier_labels
from core.emd.distil.model_card import model_card, public_name
from core.emd.distil.objectives import FromLabels, FromLayers, FromPredictions
from core.emd.distil.shapes import layers_in_words
from core.emd.distil.spec import INT8, TEACHER, WITHOUT_TEACHER
from core.emd.distil.states import States, as_targets, mean_of_heads, most_important, readers
from core.emd.distil.students import importance_of, student_of, teacher_key
from core.emd.distil.teacher_cache import TeacherCache
from core.emd.distil.timing import in_int8, int8_name
from core.progress import preview, step
from core.storage import atomic, fingerprint
from core.training.loop import train
from core.warnings import warn

_TRAINING_ROWS_CHECKED = 200


def ready_teacher(job: TeacherJob) -> Tables:
    task = job.rows.load()
    outputs, theirs = list(range(len(task.classes) or 1)), task.classes or ["score"]
    if job.fitting:
        teacher = fresh_classifier(job.model, job.rows, job.rows.seed)
        objective = FromLabels(teacher, job.fitting, job.rows.measure, job.rows.seed)
        tables = _trained(objective, job, _teacher_names(teacher, job), {"starts_from": public_name(job.model)})
    else:
        teacher, theirs = teacher_of(job), classifier_labels(job.model) or []
        train_rows = np.random.default_rng(job.rows.seed).permutation(teacher.rows_of("train"))
        dev = teacher.rows_of("dev")
        rows = np.concatenate([dev, train_rows[:_TRAINING_ROWS_CHECKED]])
        with step(0, 0.4):
            answers, truth = teacher.outputs(rows, "Checking the labels"), teacher.truth[rows]
        if task.is_regression:
            label_matching.check_scores(answers[:, 0], truth)
        else:
            outputs = label_matching.matched_outputs(
                task.classes, theirs, job.labels, answers=answers.argmax(1), truth=truth
            )
        dev_score = metrics.compute_metrics(answers[: len(dev), outputs], truth[: len(dev)], task.classes)[
            job.rows.measure
        ]
        with step(0.4, 1):
            line = _tested(teacher, job.rows.measure, outputs)
        line["dev_outputs"] = _packed(teacher, answers[: len(dev), outputs])
        tables = {"trainings": pd.DataFrame([{**_teacher_names(teacher, job), "dev_score": dev_score, **line}])}
    if cut := sum(tokens.is_cut for tokens in teacher.tokens):
        warn(f"{cut:,} of {len(teacher.tokens):,} rows are longer than {teacher.max_length} tokens, and were cut.")
    match = pd.DataFrame({"label": task.classes or ["score"], "teacher_label": [theirs[i] for i in outputs]})
    is_positive = [len(match) == 2 and i == metrics.positive_class(task.classes) for i in match.index]
    return tables | {"labels": match.assign(output=outputs, is_positive=is_positive)}


def _teacher_names(teacher: Classifier, job: TeacherJob) -> dict[str, object]:
    depth = teacher.model.config.num_hidden_layers
    return {"architecture": layers_in_words(depth), "layers": depth, "method": TEACHER, "seed": job.rows.seed}


def score_int8(job: Int8Job) -> Tables:
    teacher = teacher_of(job.teacher, job.teacher_outputs)
    if (quantised := in_int8(teacher)) is None:
        return {}
    names = _teacher_names(teacher, job.teacher) | {"architecture": int8_name(teacher), "method": INT8}
    line = _tested(quantised, job.teacher.rows.measure) | _size(teacher.model)
    # The quantised weights are no parameters, and take one byte each in place of four.
    line["bytes"] -= 3 * (line["parameters"] - _size(quantised.model)["parameters"])
    return {"trainings": pd.DataFrame([names | line])}


def train_student(job: StudentJob) -> Tables:
    teacher, rows = teacher_of(job.teacher, job.teacher_outputs), job.teacher.rows
    with step(0, 0.05):
        student = student_of(job, teacher)
    own = "a cut of the teacher" if job.is_narrow else "the teacher's own layers"
    facts: dict[str, Any] = {"starts_from": public_name(job.student.model) if job.student.model else own}
    if job.method in WITHOUT_TEACHER:
        with step(0.05, 1):
            on_labels = FromLabels(student, job.fitting, rows.measure, job.seed, has_dropout=not job.tunes_a_cut)
            return _trained(on_labels, job, job.names, facts)
    with step(0.05, share := 0.5 if job.extra != ExtraText() else 0.1):
        objective = taught_objective(job, teacher, student)
    facts |= {"teacher": public_name(job.teacher.model), **job.extra.model_dump(exclude={"files"})}
    with step(share, 1):
        return _trained(objective, job, job.names, facts)


def taught_objective(job: StudentJob, teacher: Classifier, student: Classifier) -> FromPredictions:
    """This asks the teacher about all the text, unless its answers are stored."""
    importance = importance_of(job, teacher) if job.is_narrow and job.fitting.recipe == "scaled" else None
    texts = extra_texts(job.extra, job.teacher.rows, teacher.tokenizer)
    teacher = teacher.with_texts(texts)
    student = student.with_texts(texts) if job.student.model else teacher.with_model(student.model)
    theirs, ours = readers(teacher, student, after_softmax=job.fitting.recipe == "scaled")
    key = fingerprint([teacher_key(job), texts])
    if not job.compares_layers:
        return FromPredictions(student, job, TeacherCache(theirs, key, None))
    kept = f"after softmax: {theirs.after_softmax}"
    targets: Callable[[States], States] = copy
    if importance:
        theirs.reduce = partial(most_important, importance=importance, width=job.widest)
        targets = partial(as_targets, importance=importance, width=job.student.shape.width)
        kept = fingerprint([job.widest, importance.signature()])
    elif job.student.model and theirs.after_softmax:
        theirs.reduce = ours.reduce = mean_of_heads
        kept = "mean of heads"
    return FromLayers(ours, job, TeacherCache(theirs, key, kept), targets)


def _trained(
    objective: FromLabels, job: TeacherJob | StudentJob, names: dict[str, Any], facts: dict[str, Any]
) -> Tables:
    """Train, test and store a model."""
    classifier, task = objective.classifier, objective.classifier.task
    with step(0, 0.92):
        history = train(
            objective,
            objective.budget(),
            seed=names["seed"],
            checkpoint=job.checkpoint,
            on_log=lambda log: preview(lambda: log_tables(log, names)),
        )
    kept = history.log[history.kept or 0]
    with step(0.92, 1):
        line = {**names, "dev_score": kept["held_out"]["score"], **_tested(classifier, objective.measure)}
        line["dev_outputs"] = _packed(classifier, classifier.outputs(classifier.rows_of("dev")))
    facts = {
        "task": task.name,
        "labels": task.classes,
        **facts,
        "epochs": objective.fitting.epochs,
        "seed": names["seed"],
    }
    facts |= {"rows": {split: len(classifier.rows_of(split)) for split in ("train", "dev", "test")}}
    facts |= {
        "measure": objective.measure,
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
    found = metrics.compute_metrics(outputs, truth, classes)
    return {
        "measure": measure,
        "score": found[measure],
        "base_rate": metrics.base_rate(truth, classes, measure),
        **found,
        "test_rows": len(rows),
        **_size(classifier.model),
        "outputs": _packed(classifier, outputs),
        "resampled": metrics.resampled(outputs, truth, classes, measure).tobytes(),
    }


def _size(model: Any) -> dict[str, int]:
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return {"parameters": parameters, "bytes": 4 * parameters}


def _packed(classifier: Classifier, outputs: np.ndarray) -> bytes:
    """The logits, or the scores in the task's units, as one cell of a table."""
    return (outputs * classifier.scale + classifier.shift).astype(np.float32).tobytes()


def log_tables(log: list[dict[str, Any]], names: dict[str, object]) -> Tables:
    """A training's log as tidy tables. `names` are the columns that tell this training from others."""
    lines: dict[str, list[dict[str, Any]]] = {"losses": [], "dev": [], "weights": [], "flows": []}
    for entry in log:
        where = {**names, "step": entry["step"]}
        lines["losses"] += [{**where, "term": term, "loss": loss} for term, loss in entry["losses"].items()]
        if "held_out" in entry:
            lines["dev"].append({**where, "dev_score": entry["held_out"]["score"]})
        for model, weights in zip(("teacher", "student"), entry.get("weights", ()), strict=False):
            lines["weights"] += [{**where, "model": model, "layer": i, "weight": w} for i, w in enumerate(weights, 1)]
        for kind, (distances, flow) in entry.get("matrices", {}).items():
            for (i, j), distance in np.ndenumerate(distances):
                link = {"teacher_layer": i + 1, "student_layer": j + 1, "distance": distance, "flow": flow[i][j]}
                lines["flows"].append({**where, "kind": kind, **link})
    return {name: pd.DataFrame(each) for name, each in lines.items() if each}
