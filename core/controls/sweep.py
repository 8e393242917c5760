"""One portion of a sweep on one layer: train each probe beside its controls, and work out the criteria.

Selectivity (Hewitt and Liang 2019, arXiv:1909.03368) is the probe's accuracy less that on a control task. Information
gain (Pimentel et al. 2020, arXiv:2004.03061) is the cross-entropy on a control function less the probe's. t_ent and
f_acc (Zhu and Rudzicz 2020, arXiv:2009.07364) are the same two gaps with accuracy and cross-entropy exchanged.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskJob
from core.controls import codes
from core.controls.data import REAL, Chosen, Data, choose
from core.controls.plan import Planned, Portion, size_of, training_seconds
from core.controls.probe import Training
from core.controls.spec import CONTROL_TASKS, Procedure
from core.controls.training import Routine, Scores, own_rows_mean, train
from core.probes.metrics import row_scores, unseen_variance
from core.probes.splits import label_type_of, require_rows
from core.probes.statistics import bootstrap_means, wilson, with_interval
from core.progress import step

# A stack beyond these leaves the processor's cache, or holds too many scores.
_STACK_PARAMETERS = 600_000
_STACK_SCORES = 20_000_000


class Fit(NamedTuple):
    figures: dict[str, float]
    diverged: bool
    kept_step: int
    accuracies: np.ndarray
    """This and `losses` are on resamples of test. All fits share the resamples, so their differences are paired."""
    losses: np.ndarray
    parameters: int


def fit_all(
    runs: list[Planned], inputs: np.ndarray, labels: dict[str, np.ndarray], data: Data, routine: Routine
) -> Iterator[tuple[tuple[Training, int, str], Fit]]:
    """Fit runs of one shape to each set of labels. A fit's key is its training, its steps and its labels' name."""
    parameters = runs[0].training.shape.parameters(inputs.shape[1], data.layout.classes)
    members = [(run, name) for run in runs for name in labels]
    most = max(1, min(_STACK_PARAMETERS // parameters, _STACK_SCORES // len(inputs)))
    stacks = np.array_split(np.arange(len(members)), -(-len(members) // most))
    for number, places in enumerate(stacks):
        stacked = [members[place] for place in places]
        trainings = [run.training for run, _ in stacked]
        checkpoints = {steps for run, _ in stacked for steps in run.checkpoints}
        targets = np.stack([labels[name] for _, name in stacked])
        with step(number / len(stacks), (number + 1) / len(stacks)):
            scored = [
                (steps, _summaries(scores, trainings, targets, data, parameters))
                for steps, scores in train(trainings, inputs, targets, data.layout, checkpoints, routine)
            ]
        for steps, fits in scored:
            for (run, name), fit in zip(stacked, fits, strict=True):
                if steps in run.checkpoints:
                    yield (run.training, steps, name), fit


def _summaries(scores: Scores, trainings: list[Training], labels: np.ndarray, data: Data, parameters: int) -> list[Fit]:
    layout, count = data.layout, len(trainings)
    sizes = [training.train_size or layout.train.stop for training in trainings]
    bits = np.where(scores.diverged[:, None], 0, scores.bits)
    figures = {"last_train_accuracy": scores.last_train_accuracy}
    for name, values in ("accuracy", scores.hits), ("cross_entropy", bits):
        figures[f"train_{name}"] = own_rows_mean(values, sizes)
        figures[f"dev_{name}"] = values[:, layout.dev].mean(axis=1, dtype=np.float64)
        figures[f"test_{name}"] = values[:, layout.test].mean(axis=1, dtype=np.float64)
    if scores.answers is not None:
        pairs = zip(scores.answers[:, None, layout.test], labels[:, layout.test], strict=True)
        figures["test_spearman"] = np.array([row_scores("spearman", *pair).mean() for pair in pairs])
    on_test = np.vstack([scores.hits[:, layout.test], bits[:, layout.test]])
    resampled = bootstrap_means(on_test, data.groups(layout.test), seed=data.job.seed).T.astype(np.float32)
    # A diverged probe has no figures: what it scores is an accident of overflow.
    blank = np.where(scores.diverged, np.nan, 1)
    return [
        Fit(
            {name: float(values[i] * blank[i]) for name, values in figures.items()},
            bool(scores.diverged[i]),
            int(scores.kept_step[i]),
            resampled[i] * blank[i],
            resampled[count + i] * blank[i],
            parameters,
        )
        for i in range(count)
    ]


def seconds(job: TaskJob, procedure: Procedure, portion: Portion) -> float:
    trained = choose(procedure, job.task.load(), job.encoder).trained
    inputs = 1 + sum(control not in CONTROL_TASKS for control in trained)
    return training_seconds(
        portion, size_of(job), batch_size=procedure.batch_size, fits=1 + len(trained), inputs=inputs
    )


def compute(job: TaskJob, procedure: Procedure, portion: Portion) -> Tables:
    require_rows(job.load())
    data = Data(job)
    chosen = choose(procedure, data.task, job.encoder)
    fits = _train(data, procedure, portion, chosen)
    test, names = data.layout.test, job.names(job.encoder.layers[0])
    surprisal = codes.surprisal(data.labels()[test])
    entropies = bootstrap_means(surprisal, data.groups(test), seed=job.seed)[:, 0]
    # The bits of a normal distribution can exceed the scores' entropy, so what a probe saves of them bounds nothing.
    entropy, bounds = float(surprisal.mean()), np.nan if data.task.is_regression else 1
    fit_lines, criteria_lines, doubt = [], [], _unseen_doubt(data, len(entropies))
    for training, checkpoints in portion.runs:
        for steps in checkpoints:
            key = {**names, "probe": probe_name(training, steps, data.layout.train.stop)}
            real = fits[training, steps, REAL]
            lines = {
                name: _fit_line(real, fits[training, steps, name], data, doubt) for name in (REAL, *chosen.trained)
            }
            fit_lines += [{**key, "control": name, **line} for name, line in lines.items()]
            saved = with_interval("mi_bound", entropy - lines[REAL]["test_cross_entropy"], entropies - real.losses)
            criteria_lines.append(
                {
                    **key,
                    **_criteria(lines[REAL], lines[chosen.task], lines[chosen.function]),
                    **with_interval("cross_entropy", lines[REAL]["test_cross_entropy"], real.losses),
                    **{name: bounds * value for name, value in saved.items()},
                    **({"spearman": real.figures["test_spearman"]} if data.task.is_regression else {}),
                    "control_excess": lines[chosen.function]["test_cross_entropy"] - entropy,
                    **training.shape._asdict(),
                    **{name: value for name, value in training._asdict().items() if name != "shape"},
                    "steps": steps,
                    "parameters": real.parameters,
                }
            )
    return {"criteria": pd.DataFrame(criteria_lines), "fits": pd.DataFrame(fit_lines)}


def probe_name(training: Training, steps: int, train_rows: int) -> str:
    parts = [training.shape.name, f"decay {training.weight_decay:.10g}", f"rate {training.learning_rate:.10g}"]
    parts += [f"dropout {training.dropout:.10g}"] * bool(training.dropout)
    parts += [f"{training.train_size} rows"] * (training.train_size != train_rows)
    return ", ".join([*parts, f"{steps} steps"] + [f"seed {training.seed}"] * bool(training.seed))


def _train(data: Data, procedure: Procedure, portion: Portion, chosen: Chosen) -> dict[tuple[Training, int, str], Fit]:
    default = procedure.preset == "default"
    routine = Routine(procedure.batch_size, procedure.early_stopping, start_at_base_rate=default)
    # The control tasks read the real inputs, so they join the real probes' stacks.
    labels_on = {REAL: [REAL, *(name for name in chosen.trained if name in CONTROL_TASKS)]}
    labels_on |= {name: [name] for name in chosen.trained if name not in CONTROL_TASKS}
    fits: dict[tuple[Training, int, str], Fit] = {}
    done, total = 0, len(portion.runs) * (1 + len(chosen.trained))
    for source, names in labels_on.items():
        with step(done / total, done / total):
            inputs = data.inputs(source, standardize=default)
        labels = {name: data.labels(name) for name in names}
        for runs in portion.stacks():
            with step(done / total, (done := done + len(runs) * len(names)) / total):
                fits.update(fit_all(runs, inputs, labels, data, routine))
    return fits


def _unseen_doubt(data: Data, resamples: int) -> np.ndarray:
    """What to add to resampled accuracies. A rare label weighs much, and may happen to have no mistake on test."""
    if not data.task.is_multilabel:
        return np.zeros(resamples, dtype=np.float32)
    variance = unseen_variance("balanced_accuracy", data.labels()[data.layout.test])
    return np.random.default_rng(data.job.seed).normal(0, variance**0.5, resamples)


def _fit_line(real: Fit, fit: Fit, data: Data, doubt: np.ndarray) -> dict[str, Any]:
    """Both gaps are signed so that higher speaks for the real probe."""
    test, accuracy = data.layout.test, fit.figures["test_accuracy"]
    line = {**fit.figures, **with_interval("test_accuracy", accuracy, np.minimum(fit.accuracies + doubt, 1))}
    if data.groups(test) is None and label_type_of(data.task) == "classes" and not fit.diverged:
        line["test_accuracy_low"], line["test_accuracy_high"] = wilson(accuracy, test.stop - test.start)
    if fit is not real:
        loss_gap = fit.figures["test_cross_entropy"] - real.figures["test_cross_entropy"]
        accuracy_gap = real.figures["test_accuracy"] - accuracy
        line |= with_interval("accuracy_gap", accuracy_gap, real.accuracies - fit.accuracies + doubt)
        line |= with_interval("entropy_gap", loss_gap, fit.losses - real.losses)
    return {"diverged": fit.diverged, "kept_step": fit.kept_step, **line}


def _criteria(real: dict[str, Any], task: dict[str, Any], function: dict[str, Any]) -> dict[str, Any]:
    line = {"diverged": real["diverged"] or task["diverged"] or function["diverged"]}
    for name, source, column in (
        ("accuracy", real, "test_accuracy"),
        ("selectivity", task, "accuracy_gap"),
        ("t_ent", task, "entropy_gap"),
        ("f_acc", function, "accuracy_gap"),
        ("information_gain", function, "entropy_gap"),
    ):
        line |= {name + end: source[column + end] for end in ("", "_low", "_high")}
    return line | {
        "dev_accuracy": real["dev_accuracy"],
        "dev_cross_entropy": real["dev_cross_entropy"],
        "dev_selectivity": real["dev_accuracy"] - task["dev_accuracy"],
        "dev_t_ent": task["dev_cross_entropy"] - real["dev_cross_entropy"],
        "dev_f_acc": real["dev_accuracy"] - function["dev_accuracy"],
        "dev_information_gain": function["dev_cross_entropy"] - real["dev_cross_entropy"],
    }
