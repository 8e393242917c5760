"""The cells that need torch: ready the teacher, and train a student."""

from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.emd.distil import label_matching, metrics
from core.emd.distil.classifier import Classifier, fresh_classifier, student_of, teacher_of
from core.emd.distil.jobs import StudentJob, TeacherJob, classifier_labels
from core.emd.distil.model_card import model_card, public_name
from core.emd.distil.objectives import FromLabels, FromLayers, FromPredictions
from core.emd.distil.spec import TEACHER
from core.emd.distil.states import readers
from core.emd.distil.teacher_cache import TeacherCache
from core.progress import preview, step, warn
from core.storage import atomic, fingerprint
from core.training.loop import train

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
        tables = {"trainings": pd.DataFrame([{**_teacher_names(teacher, job), "dev_score": dev_score, **line}])}
    if cut := sum(tokens.is_cut for tokens in teacher.tokens):
        warn(f"{cut:,} of {len(teacher.tokens):,} rows are longer than {teacher.max_length} tokens, and were cut.")
    match = pd.DataFrame({"label": task.classes or ["score"], "teacher_label": [theirs[i] for i in outputs]})
    is_positive = [len(match) == 2 and i == metrics.positive_class(task.classes) for i in match.index]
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
        cache = TeacherCache(
            theirs, fingerprint([job.teacher.key, job.teacher_outputs]), with_states=job.compares_layers
        )
    objective = FromLayers(ours, job, cache) if job.compares_layers else FromPredictions(student, job, cache)
    with step(0.1, 1):
        return _trained(objective, job, job.names, facts | {"teacher": public_name(job.teacher.model)})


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
        "parameters": sum(parameter.numel() for parameter in classifier.model.parameters()),
        "resampled": metrics.resampled(outputs, truth, classes, measure).tobytes(),
    }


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
