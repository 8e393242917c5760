"""Compare's tables for one task on one encoder: every layer's score, and the smaller forms of the best layer."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskJob, joined
from core.analysis.options import key_of
from core.compare.forms import FLOAT_BYTES, smaller_forms
from core.compare.label_curve import DRAWS, label_curve
from core.compare.spec import CompareOptions, CompareSpec
from core.compare.speed import ROUNDS, texts_per_second
from core.compare.summary import fit_line
from core.density.costs import full_probe_seconds, search_seconds
from core.density.kept_probe import keep_probe, on_all_dimensions
from core.density.predictions import both_metrics_of_scores
from core.encoders import encode_task, functions
from core.encoders.encode import encode_anew
from core.errors import InputError
from core.probes.full_probe import FullProbe, fit_full, has_signal
from core.probes.splits import Scoring, Splits, prepare, require_rows, warn_of_rare_classes
from core.progress import report, step
from core.tasks import Task
from core.warnings import warn

_TIMING_SECONDS = 2 * ROUNDS


class _Fitted(NamedTuple):
    splits: Splits
    full: FullProbe

    @property
    def test_scores(self) -> np.ndarray:
        return self.full.probe.scores(self.splits.test)

    def line(self, task: Task) -> pd.DataFrame:
        test = self.splits.test
        both = both_metrics_of_scores("", test, self.full.probe.logits(test.design()))
        return fit_line(task, self.full.dev_scores.mean(), self.test_scores, test).assign(C=self.full.C, **both)


def _fitted(task: Task, vectors: np.ndarray, scoring: Scoring) -> _Fitted:
    splits = prepare(task, vectors, scoring=scoring)
    return _Fitted(splits, fit_full(splits.train, splits.dev))


def _is_timed(job: TaskJob) -> bool:
    """The time of word vectors is mostly that of reading their file."""
    return job.encoder.family in ("model", "untrained") or (
        job.encoder.family == "python" and functions.is_known(job.encoder)
    )


def _costs(job: TaskJob, options: CompareOptions) -> list[float]:
    """Of the encoding, the layers, the forms, the curve of labels and the timing."""
    probe = full_probe_seconds(job)
    layers, forms = probe * len(job.encoder.layers), 1 + 7 * probe + search_seconds(job)
    return [
        job.encoding_seconds(),
        layers,
        forms,
        DRAWS * probe * options.label_curve,
        _TIMING_SECONDS * _is_timed(job),
    ]


def seconds(job: TaskJob, options: CompareOptions) -> float:
    return sum(_costs(job, options))


def compute(job: TaskJob, options: CompareOptions) -> Tables:
    task = job.load()
    require_rows(task)
    scoring, ends = options.scoring(task), np.cumsum(costs := _costs(job, options)) / sum(costs)
    warn_of_rare_classes(task, scoring)
    layers, lines, best = encode_task(task, job.encoder), [], None
    for number in range(count := len(job.encoder.layers)):
        with step(0, ends[0]):
            layer, vectors = next(layers)
        report(ends[0] + (ends[1] - ends[0]) * number / count, f"Fitting the probe on layer {layer}")
        try:
            fitted = _fitted(task, vectors, scoring)
        except InputError as error:
            # CLS at layer 0 is one vector for every text, which must not cost a sweep its other layers.
            if count == 1:
                raise
            warn(f"Layer {layer} is left out for {job.label}. {error}")
            continue
        line = fitted.line(task).assign(width=vectors.shape[-1], bytes=FLOAT_BYTES * vectors.shape[-1])
        lines.append(job.named({"fits": line}, layer))
        if best is None or round(line["dev_score"][0], 12) >= best[0]:
            best = round(line["dev_score"][0], 12), layer, vectors, fitted
    if best is None:
        raise InputError(f"No layer of {job.encoder.name} tells the texts of {task.name} apart. Pick another pooling.")

    _, layer, vectors, fitted = best
    whole = on_all_dimensions(fitted.splits, fitted.full)
    tables = keep_probe(job.at_layer(layer), key_of(options, CompareSpec.version), vectors, fitted.splits, whole)
    with step(ends[1], ends[2]):
        tables["forms"] = _forms(task, vectors, fitted, scoring)

    def scores_with(kept: np.ndarray) -> np.ndarray:
        return _fitted(task.take(kept), vectors[kept], scoring).test_scores

    if options.label_curve:
        with step(ends[2], ends[3]):
            tables["label_curve"] = label_curve(
                task, scores_with, fitted.test_scores, fitted.splits.test, seed=job.seed
            )
    with step(ends[3], 1):
        speed = np.nan
        if _is_timed(job):
            speed = texts_per_second(
                lambda rows: encode_anew(rows, job.encoder.at_layer(layer)), task, job.encoder.name
            )
    fits = joined(lines)["fits"].assign(texts_per_second=speed)
    signal = has_signal(fitted.full, fitted.splits.train, fitted.splits.dev)
    tables = job.named(tables, layer) | {"fits": fits.assign(is_best_layer=fits["layer"] == layer, has_signal=signal)}
    return {name: table.astype({"layer": "Int64"}) for name, table in tables.items()}


def _forms(task: Task, vectors: np.ndarray, fitted: _Fitted, scoring: Scoring) -> pd.DataFrame:
    """Each form gets a probe of its own, with C chosen on dev as for the full vector."""
    width = vectors.shape[-1]
    lines = [fitted.line(task).assign(method="full", dimensions=width, bytes=FLOAT_BYTES * width)]
    with step(0, 0.3):
        forms = list(smaller_forms(vectors, task.in_split("train"), fitted.splits, fitted.full))
    for number, form in enumerate(forms):
        report(0.3 + 0.7 * number / len(forms), "Fitting probes on smaller vectors")
        with suppress(InputError):  # the leading dimensions can all be constant
            line = _fitted(task, form.vectors, scoring).line(task)
            lines.append(line.assign(method=form.method, dimensions=form.dimensions, bytes=form.bytes))
    return pd.concat(lines, ignore_index=True).drop(columns=["train_rows", "dev_rows", "test_rows"])
