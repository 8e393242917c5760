"""Density's tables for one task on one encoder, layer by layer."""

from itertools import pairwise

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskJob, joined
from core.density import dimensions
from core.density.baselines import DRAWS, Baselines, lead_over
from core.density.condense import Condensed, condense, splits_for
from core.density.spec import DensityOptions
from core.encoders import encode_task
from core.encoders.encode import encoding_seconds
from core.errors import InputError
from core.probes.features import Rows
from core.probes.splits import Splits, require_classes
from core.probes.statistics import accuracy_interval, bootstrap_means, interval
from core.progress import report, step, warn
from core.tasks import Task

_LISTED = 8
_LOPSIDED = 0.85
# A share of a gain that may be smaller than this has no bounds.
_SMALLEST_GAIN = 1e-3


def _wants_untrained(job: TaskJob, options: DensityOptions) -> bool:
    return "untrained" in options.baselines and job.encoder.family == "model" and not job.encoder.problem


def _encoding_seconds(job: TaskJob, options: DensityOptions) -> tuple[float, float]:
    untrained = encoding_seconds(job.load(), job.encoder.untrained()) if _wants_untrained(job, options) else 0
    return job.encoding_seconds(), untrained


def _probing_seconds(job: TaskJob, options: DensityOptions) -> float:
    task = job.load()
    work = 0.1 + task.in_split("train").sum() * max(len(task.classes), 2) * (4 if task.is_pair else 1) / 1e5
    searches = 1 + DRAWS * ("rotation" in options.baselines) + options.resamples / 4
    cost = 300 if options.preset == "published" else 1
    return len(job.encoder.layers) * work * (3 + options.max_dims / 50 * (searches * cost + 6))


def seconds(job: TaskJob, options: DensityOptions) -> float:
    return sum(_encoding_seconds(job, options)) + _probing_seconds(job, options)


def compute(job: TaskJob, options: DensityOptions) -> Tables:
    task = job.load()
    require_classes(task)
    costs = np.cumsum([*_encoding_seconds(job, options), _probing_seconds(job, options)])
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
        names = job.names(layer)
        parts.append({name: table.assign(**names)[[*names, *table.columns]] for name, table in tables.items()})
    return joined(parts)


def _layer_tables(
    job: TaskJob, options: DensityOptions, task: Task, layer: int, vectors: np.ndarray, untrained: np.ndarray | None
) -> Tables:
    splits = splits_for(task, vectors, options)
    with step(0, 0.25):
        # Rotations are compared at a fixed size. The real axes' own stopping point would favour them.
        least = dimensions.USUAL_SIZE if "rotation" in options.baselines else 1
        found = condense(splits, options, stop_from=least if options.stop_at_retention else None)
    test_hits = np.array([each.hits(splits.test) for each in found.path])
    full_hits = found.full.probe.hits(splits.test)
    _warn_of_oddities(job, layer, splits, found, full_hits)

    def read(hits: np.ndarray) -> pd.DataFrame:
        table = readings(hits, full_hits, splits.test, seed=job.seed, has_signal=found.has_signal)
        return table.assign(k=np.arange(1, len(hits) + 1))[["k", *table.columns]]

    on_dev = readings(found.dev_hits, found.full.dev_hits, splits.dev, seed=job.seed, has_signal=found.has_signal)
    curve = read(test_hits)
    curve.insert(1, "dimension", found.order)
    curve.insert(2, "dev_accuracy", on_dev["test_accuracy"])
    tables = {
        "fits": _fit_line(task, splits, found, full_hits, options),
        "curve": curve.assign(dev_gain_low=on_dev["gain_low"], dev_gain_high=on_dev["gain_high"]),
        "values": dimensions.values_by_class(task, vectors, found.order),
        "extremes": dimensions.extremes(task, vectors, found.order),
    }
    if not found.has_signal:
        return tables

    baselines = Baselines(task, vectors, splits, options, steps=len(found.path), seed=job.seed)
    compared = []
    for number, name in enumerate(dict.fromkeys(options.baselines)):
        report(0.25 + 0.45 * number / len(options.baselines), f"Drawing the {name} baseline")
        if name != "untrained":
            draws = getattr(baselines, name)()
        elif untrained is not None:
            draws = baselines.selected_in(untrained)
        else:
            continue
        lead = lead_over(test_hits, draws, splits.test, seed=job.seed)
        compared.append(read(draws.mean(axis=0)).join(lead).assign(baseline=name, draws=len(draws)))
    with step(0.7, 1):
        tables["stability"] = dimensions.picks_in_resamples(splits, found, options, seed=job.seed)
    tables["removal"] = dimensions.accuracy_without(splits, found)
    return tables | joined({"baselines": table} for table in compared)


def _fit_line(
    task: Task, splits: Splits, found: Condensed, full_hits: np.ndarray, options: DensityOptions
) -> pd.DataFrame:
    low, high = accuracy_interval(full_hits, splits.test.groups)
    line = {
        "has_signal": found.has_signal,
        "base_rate": splits.test.majority_hits.mean(),
        "full_accuracy": full_hits.mean(),
        "full_accuracy_low": low,
        "full_accuracy_high": high,
        "dev_base_rate": splits.dev.majority_hits.mean(),
        "dev_full_accuracy": found.full.dev_hits.mean(),
        "C": found.full.C,
        "width": len(splits.alive),
        "dead_dimensions": int((~splits.alive).sum()),
        "pair_model": options.pair_model if task.is_pair else "",
        "train_rows": len(splits.train),
        "dev_rows": len(splits.dev),
        "test_rows": len(splits.test),
        "hits": np.packbits(full_hits).tobytes(),
    }
    return pd.DataFrame([line])


def _warn_of_oddities(job: TaskJob, layer: int, splits: Splits, found: Condensed, full_hits: np.ndarray) -> None:
    if len(dead := np.flatnonzero(~splits.alive)):
        listed = ", ".join(map(str, dead[:_LISTED])) + (f" and {len(dead) - _LISTED} more" * (len(dead) > _LISTED))
        warn(f"{job.encoder.name}, layer {layer}: constant dimensions are set aside and keep their numbers: {listed}.")
    if not found.has_signal and (base_rate := splits.dev.majority_hits.mean()) > _LOPSIDED:
        warn(
            f"One class has {base_rate:.0%} of the rows of {job.task.name}, so accuracy may miss a signal in the rare "
            "ones. Balance the classes, or read the information bound that Controls gives."
        )
    if found.has_signal and full_hits.mean() <= splits.test.majority_hits.mean():
        warn(f"{job.label}, layer {layer}: the full probe beats the base rate on dev but not on test. Trust neither.")


def readings(hits: np.ndarray, full_hits: np.ndarray, rows: Rows, *, seed: int, has_signal: bool) -> pd.DataFrame:
    """A line for each row of `hits`: accuracy, ratio to the full probe, and retained gain over the base rate."""
    series = np.vstack([hits, full_hits, rows.majority_hits])
    means = np.vstack([series.mean(axis=1, dtype=np.float64), bootstrap_means(series, rows.groups, seed=seed)])
    accuracy, full, base = means[:, :-2], means[:, -2:-1], means[:, -1:]
    gain = (accuracy - base) / np.maximum(full - base, _SMALLEST_GAIN)
    values = {
        "accuracy": accuracy,
        "ratio": accuracy / np.maximum(full, _SMALLEST_GAIN),
        "gain": gain if has_signal and full[0, 0] - base[0, 0] >= _SMALLEST_GAIN else np.full_like(gain, np.nan),
    }
    columns = {}
    for name, value in values.items():
        columns[name], (columns[f"{name}_low"], columns[f"{name}_high"]) = value[0], interval(value[1:])
    if np.isfinite(columns["gain"]).all() and interval(full[1:] - base[1:])[0] < _SMALLEST_GAIN:
        columns["gain_low"], columns["gain_high"] = np.full((2, len(hits)), [[-np.inf], [np.inf]])
    return pd.DataFrame(columns).rename(columns={"accuracy": "test_accuracy"})
