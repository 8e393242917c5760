"""From the model's outputs with and without a concept to its scores and their intervals."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from core.ablate.erasing import DRAWS
from core.ablate.network import Network, Stream, classifier_labels
from core.ablate.spec import AblateOptions, Rows
from core.ablate.sweep import Sweep
from core.analysis import Tables, joined
from core.density.predictions import in_task_units, predictions_on_test, texts_of_test
from core.encoders import Encoder
from core.errors import InputError
from core.probes import features
from core.probes.full_probe import fit_full
from core.probes.splits import Scoring, label_codes, output_names, prepare, require_rows, unfeatured
from core.probes.statistics import bootstrap_means, sign_test
from core.tasks import Task
from core.warnings import warn

_LEVEL = 0.05
_LARGEST_CHANGES, _TRIED_ROWS = 50, 200
Head = Callable[[np.ndarray], np.ndarray]
"""From the network's outputs to logits of (classes, rows)."""


def compute(rows: Rows, of_concept: Rows, model: Encoder, options: AblateOptions) -> Tables:
    task, concept = rows.load(), of_concept.load()
    for each in task, concept:
        if each.kind == "word":
            raise InputError(
                f"{each.name} labels single words, and this analysis takes whole texts. Pick another task."
            )
    require_rows(task)
    scoring, names = options.scoring(task), classifier_labels(model)
    is_own_head = len(names) == len(task.classes) > 0 and not task.is_multilabel
    network = Network(model, options.site, options.max_length, as_classifier=is_own_head)
    if is_own_head and not _answers_the_task(network, task, names):
        is_own_head, network = False, Network(model, options.site, options.max_length, as_classifier=False)
    if names and not is_own_head:
        warn(f"The outputs of {model.name} are not the classes of {task.name}, so a probe on its last layer answers.")
    if options.scrub and "erase" not in options.methods:
        warn("Scrubbing is a way of erasing, and this run only replaces units.")
    outcomes = list((sweep := Sweep(network, task, concept, options, rows.seed)).outcomes())
    if not outcomes:
        raise InputError("Layer 0 is the embeddings, and has no units to replace. Pick a later layer, or erase.")
    outputs, test = sweep.intact(), unfeatured(task, "test", scoring)
    head = _own_head(task, names, outputs, model) if is_own_head else _probe_head(task, outputs, scoring)
    intact = test.scores(logits := head(outputs[task.in_split("test")]))
    answers, parts = predictions_on_test(task, in_task_units(task, logits)), []
    for line, real, random, units in outcomes:
        keys = {"layer": line["layer"], "method": line["method"]}
        scores = test.scores(changed := head(real))
        flips = _flips(answers, predictions_on_test(task, in_task_units(task, changed)))
        figures = _figures(intact, scores, test.scores(head(random)), test, rows.seed, len(outcomes))
        line = keys | figures | line | {"flipped": np.nan if task.is_regression else len(flips)}
        top = pd.DataFrame({**keys, "unit": list(units), "explained": list(units.values())}).drop(columns="method")
        parts.append({"effects": pd.DataFrame([line]), "flips": flips.assign(**keys), "units": top})
    about = {
        "task": task.name,
        "concept": concept.name,
        "model": model.name,
        "is_own_label": sweep.is_own,
        "layers": network.depth,
        "head": "classifier" if is_own_head else "probe",
        "metric": scoring.metric,
        "concept_metric": sweep.scoring.metric,
        "base_score": test.base_scores.mean(),
        "intact_score": intact.mean(),
        **dict(zip(("intact_score_low", "intact_score_high"), test.interval(intact), strict=True)),
        "test_rows": len(test),
    }
    return joined([*parts, {"tasks": pd.DataFrame([about]), "texts": texts_of_test(task).drop(columns="task")}])


def _probe_head(task: Task, outputs: np.ndarray, scoring: Scoring) -> Head:
    """It is fitted once, on the untouched model, and stands for the rest of a model that uses these vectors."""
    splits = prepare(task, outputs, scoring=scoring)
    probe, count = fit_full(splits.train, splits.dev).probe, len(output_names(task))
    return lambda vectors: probe.logits(splits.scaler.rows(vectors, splits.test.labels, count).design())


def _answers_the_task(network: Network, task: Task, names: list[str]) -> bool:
    """Whether a classifier names the task's classes, or its answers follow them. Any can have as many outputs."""
    from scipy.stats import chi2_contingency

    if {name.casefold() for name in names} == {name.casefold() for name in task.classes}:
        return True
    rows = (tried := task.capped(_TRIED_ROWS, splits=("train",))).rows[tried.in_split("train")]
    answers = Stream.of_rows(network, rows).outputs()
    counts = pd.crosstab(rows["label"].to_numpy(), answers.argmax(axis=1))
    return bool(chi2_contingency(counts).pvalue < _LEVEL / 50)


def _own_head(task: Task, names: list[str], outputs: np.ndarray, model: Encoder) -> Head:
    """Outputs and classes are paired by name, unless the answers on train and dev clearly speak against it."""
    from scipy.optimize import linear_sum_assignment

    known = ~task.in_split("test")
    truth, answers, count = label_codes(task)[known], outputs[known].argmax(axis=1), len(names)
    counts = np.bincount(truth * count + answers, minlength=count**2).reshape(count, count)
    order = linear_sum_assignment(counts, maximize=True)[1]
    named = (
        pd.Index([name.casefold() for name in names])
        .drop_duplicates()
        .get_indexer([c.casefold() for c in task.classes])
    )
    if len({*named} - {-1}) == count and sign_test(order[truth] == answers, named[truth] == answers) > _LEVEL / 5:
        order = named
    else:
        pairs = ", ".join(f"'{ours}' = '{names[output]}'" for ours, output in zip(task.classes, order, strict=True))
        warn(f"The labels of {model.name} were matched to the task's by its answers: {pairs}.")
    return lambda logits: logits[:, order].T


def _flips(intact: pd.DataFrame, changed: pd.DataFrame) -> pd.DataFrame:
    both = intact[["row", "label"]].assign(before=intact["predicted"], after=changed["predicted"])
    if "predicted_score" in intact:
        return both.loc[(changed["predicted_score"] - intact["predicted_score"]).abs().nlargest(_LARGEST_CHANGES).index]
    return both[both["before"] != both["after"]]


def _figures(
    intact: np.ndarray, real: np.ndarray, random: np.ndarray, test: features.Rows, seed: int, comparisons: int
) -> dict[str, float]:
    """Intervals are paired by row, and widened for the number of lines (Bonferroni): any can make a verdict."""
    from scipy.special import ndtri

    draws = pd.Series(intact - random).groupby(np.arange(len(real)) % DRAWS)
    between_draws = np.fmax(draws.mean().var() - (draws.var() / draws.size()).mean(), 0)
    line = {"score": real.mean(), "intact_score": intact.mean(), "random_score": random.mean()}
    for name, differences in ("cost", intact - real), ("random_cost", intact - random), ("excess", random - real):
        variance = bootstrap_means(differences, seed=seed).var()
        # If the real removal were just one more random one, it would differ from their mean as any of them does.
        variance += between_draws * {"cost": 0, "random_cost": 1 / DRAWS, "excess": 1 + 1 / DRAWS}[name]
        half = ndtri(1 - _LEVEL / 2 / comparisons) * np.sqrt(variance + test.unseen_variance)
        line |= {name + end: differences.mean() + side * half for end, side in (("", 0), ("_low", -1), ("_high", 1))}
    return line
