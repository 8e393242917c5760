"""Density's tables for one task on one encoder, layer by layer."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskJob, joined
from core.analysis.options import key_of
from core.density import dimensions, units
from core.density.baselines import Baselines, lead_over
from core.density.condense import Condensed, condense, splits_for
from core.density.costs import probing_seconds
from core.density.kept_probe import keep_probe, on_all_dimensions
from core.density.predictions import both_metrics_of_scores
from core.density.readings import readings
from core.density.selection import Step
from core.density.spec import EVERY_SIZE_UP_TO, DensityOptions, DensitySpec
from core.encoders import encode_task
from core.encoders.encode import encoding_seconds, unit_width_of
from core.errors import InputError
from core.probes.splits import Splits, require_rows, warn_of_rare_classes
from core.probes.statistics import accuracy_interval
from core.progress import report, step
from core.tasks import Task
from core.warnings import warn

_LISTED = 8
_LOPSIDED = 0.85
# The baselines are a dozen curves, and beyond this they would take most of the run.
_LONGEST_BASELINE = 512


def _wants_untrained(job: TaskJob, options: DensityOptions) -> bool:
    return "untrained" in options.baselines and job.encoder.family == "model" and not job.encoder.problem


def _encoding_seconds(job: TaskJob, options: DensityOptions) -> tuple[float, float]:
    untrained = encoding_seconds(job.load(), job.encoder.untrained()) if _wants_untrained(job, options) else 0
    return job.encoding_seconds(), untrained


def seconds(job: TaskJob, options: DensityOptions) -> float:
    return sum(_encoding_seconds(job, options)) + probing_seconds(job, options)


def compute(job: TaskJob, options: DensityOptions) -> Tables:
    task = job.load()
    require_rows(task)
    warn_of_rare_classes(task, options.scoring(task))  # an unsuitable metric is refused before the encoding
    costs = np.cumsum([*_encoding_seconds(job, options), probing_seconds(job, options)])
    trained_end, untrained_end, _ = costs / costs[-1]
    layers = encode_task(task, job.encoder)
    copies = encode_task(task, job.encoder.untrained()) if _wants_untrained(job, options) else None
    bounds = np.linspace(untrained_end, 1, len(job.encoder.layers) + 1)
    parts = []
    for start, end in pairwise(bounds):
        # The first layer's turn encodes them all.
        with step(0, trained_end):
            layer, vectors = next(layers)
        with step(trained_end, untrained_end):
            untrained = next(copies)[1] if copies else None
        try:
            with step(start, end):
                tables = _layer_tables(job, options, task, layer, vectors, untrained)
        except InputError as error:
            # CLS at layer 0 is one vector for every text, which must not cost a sweep its other layers.
            if len(job.encoder.layers) == 1:
                raise
            warn(f"Layer {layer} is left out for {job.label}. {error}")
            continue
        parts.append(job.named(tables, layer))
    return joined(parts)


def _layer_tables(
    job: TaskJob, options: DensityOptions, task: Task, layer: int, vectors: np.ndarray, untrained: np.ndarray | None
) -> Tables:
    splits = splits_for(task, vectors, options, unit_width := unit_width_of(job.encoder))
    with step(0, 0.3):
        # Rotations are compared at a fixed size. The real axes' own stopping point would favour them.
        least = dimensions.USUAL_SIZE if "rotation" in options.baselines else 1
        found = condense(splits, options, stop_from=least if options.stop_at_retention else None)
    outcomes = np.array([each.outcomes(splits.test) for each in found.path])
    whole = on_all_dimensions(splits, found.full)
    full_hits, full_scores = whole.outcomes(splits.test)
    _warn_of_oddities(job, layer, splits, found, full_scores)

    shares = partial(readings, seed=job.seed, has_signal=found.has_signal)

    def read(outcomes: np.ndarray, *, ends_in_full: bool = False) -> pd.DataFrame:
        table = shares(outcomes, full_scores, splits.test, ends_in_full=ends_in_full)
        return table.assign(k=found.sizes[: len(table)])[["k", *table.columns]]

    on_dev = shares(found.dev_outcomes, found.full.dev_scores, splits.dev, ends_in_full=found.ends_in_full)
    curve = read(outcomes, ends_in_full=found.ends_in_full)
    curve = curve.assign(C=[each.C for each in found.path], dev_score=on_dev["test_score"])
    curve.insert(1, "dev_accuracy", on_dev["test_accuracy"])
    curve = curve.assign(dev_gain_low=on_dev["gain_low"], dev_gain_high=on_dev["gain_high"], fitted_k=found.sizes)
    # Scripts read a set as the curve's first lines, so every pick has one, with the figures of the last probe fitted.
    picks = pd.DataFrame({"k": range(1, len(found.order) + 1), "dimension": found.order})
    best = units.best_units(splits)
    described = found.order[: options.max_dims or EVERY_SIZE_UP_TO]
    values = units.one_value_each(vectors, units.directions(task, vectors, unit_width) if unit_width > 1 else None)
    kept = _step_to_keep(job, options, found) or whole
    tables = {
        "fits": _fit_line(task, splits, found, full_hits, full_scores).assign(
            probe_size=len(kept.dimensions), site=job.encoder.site
        ),
        "curve": pd.merge_asof(picks, curve, on="k"),
        "values": dimensions.values_by_class(task, values, described),
        "extremes": dimensions.extremes(task, values, described),
        "units": best,
        **keep_probe(job.at_layer(layer), key_of(options, DensitySpec.version), vectors, splits, kept),
    }
    if others := [unit for unit in best["dimension"] if unit not in described]:
        tables["unit_values"] = dimensions.values_by_class(task, values, others)
        tables["unit_extremes"] = dimensions.extremes(task, values, others)
    if not found.has_signal:
        return tables

    longest = options.max_dims or np.clip(found.size or 0, EVERY_SIZE_UP_TO, _LONGEST_BASELINE)
    sizes = [k for k in found.sizes if k <= longest]
    baselines, compared = Baselines(task, vectors, splits, options, sizes=sizes, seed=job.seed), []
    for number, name in enumerate(dict.fromkeys(options.baselines)):
        report(0.3 + 0.45 * number / len(options.baselines), f"Drawing the {name} baseline")
        if name != "untrained":
            draws = getattr(baselines, name)()
        elif untrained is not None:
            draws = baselines.selected_in(untrained)
        else:
            continue
        lead = lead_over(outcomes[:, 1], draws[:, :, 1], splits.test, seed=job.seed)
        compared.append(read(draws.mean(axis=0)).join(lead).assign(baseline=name, draws=len(draws)))
    with step(0.75, 1):
        tables["stability"] = dimensions.picks_in_resamples(splits, found, options, seed=job.seed)
    tables["removal"] = dimensions.score_without(splits, found)
    return tables | joined({"baselines": table} for table in compared)


def _step_to_keep(job: TaskJob, options: DensityOptions, found: Condensed) -> Step | None:
    if options.probe == "set" and not found.size:
        warn(f"{job.label} has a curve without a condensed set, whose probe reads all dimensions instead.")
    return found.step_at(found.size) if options.probe == "set" and found.size else None


def _fit_line(task: Task, splits: Splits, found: Condensed, hits: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    line = {
        "has_signal": found.has_signal,
        "metric": splits.test.metric,
        "class_weights": splits.train.is_balanced,
        "base_score": splits.test.base_scores.mean(),
        "full_score": scores.mean(),
        **dict(zip(("full_score_low", "full_score_high"), splits.test.interval(scores), strict=True)),
        "dev_base_score": splits.dev.base_scores.mean(),
        "dev_full_score": found.full.dev_scores.mean(),
        "base_rate": splits.test.majority_hits.mean(),
        "full_accuracy": hits.mean(),
        **dict(
            zip(("full_accuracy_low", "full_accuracy_high"), accuracy_interval(hits, splits.test.groups), strict=True)
        ),
        "dev_base_rate": splits.dev.majority_hits.mean(),
        "dev_full_accuracy": found.full.probe.hits(splits.dev).mean(),
        "C": found.full.C,
        "width": len(splits.alive),
        "dead_dimensions": int((~splits.alive).sum()),
        "pair_model": splits.scaler.pair_model if task.is_pair else "",
        "train_rows": len(splits.train),
        "dev_rows": len(splits.dev),
        "test_rows": len(splits.test),
        "row_scores": scores.tobytes(),
    }
    return pd.DataFrame(
        [line | both_metrics_of_scores("full_", splits.test, found.full.probe.logits(splits.test.design()))]
    )


def _warn_of_oddities(job: TaskJob, layer: int, splits: Splits, found: Condensed, full_scores: np.ndarray) -> None:
    if len(dead := np.flatnonzero(~splits.alive)):
        listed = ", ".join(map(str, dead[:_LISTED])) + (f" and {len(dead) - _LISTED} more" * (len(dead) > _LISTED))
        warn(f"{job.encoder.name}, layer {layer}: constant dimensions are set aside and keep their numbers: {listed}.")
    if splits.dev.metric == "accuracy" and (base_rate := splits.dev.majority_hits.mean()) > _LOPSIDED:
        warn(
            f"One class has {base_rate:.0%} of the rows of {job.task.name}, so accuracy may miss a signal in the rare "
            "ones, or hide mistakes on them. The metric balanced_accuracy sees them."
        )
    if found.has_signal and full_scores.mean() <= splits.test.base_scores.mean():
        warn(f"{job.label}, layer {layer}: the full probe beats the base rate on dev but not on test. Trust neither.")
