"""Compute layer flow's tables for one task: fit the distances on training texts, then measure the test texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.analysis import Tables, joined
from core.emd.alignment import Text
from core.emd.distances import AlignedText, Measure
from core.emd.flow.drift import moved_texts
from core.emd.flow.fitting import FittedDistances
from core.emd.flow.reader import Reader
from core.emd.flow.spec import FlowJob, token_limit
from core.emd.flow.texts import Texts, samples_of, texts_of
from core.encoders.truncation import warn_of_truncation
from core.errors import InputError
from core.progress import step
from core.warnings import warn

# A text is shown token by token up to this length. Its table of attention maps grows with the square of it.
_SAMPLE_TOKENS, TYPED_SAMPLE_TOKENS = 48, 128
LAYERS = ("teacher_layer", "student_layer")


class _Measured(NamedTuple):
    """What is retained of the measured texts."""

    sums: dict[str, np.ndarray]
    """Each kind's sums as (groups, terms, M, N), which are enough for a jackknife."""
    counts: dict[str, int]
    """The numbers of texts, tokens and truncated texts."""
    drift: dict[Text, np.ndarray]
    """Each text's hidden distance between layers of the same number. It is empty if the depths differ."""


def measure(job: FlowJob) -> Tables:
    """Return the distances between all layers on a job's texts, their jackknife, and a few texts token by token."""
    texts = texts_of(job)
    limit = token_limit(job.teacher, job.student, job.options.max_length)
    reader = Reader(job.teacher, job.student, max_length=limit, special_tokens=job.options.special_tokens)
    fitting_share = 1 - len(texts.measured) / len(texts.all_read())
    with step(0, fitting_share):
        fitted = FittedDistances(job, reader, texts)
    with step(fitting_share, 1):
        sums, counts, drift = _stream(reader, texts, fitted)
    _warn_of_unread_text(job, counts, len(texts.measured), limit)
    parts = [{"measured": pd.DataFrame([counts | {"max_length": limit}])}]
    parts += [_distance_tables(job, kind, sums[kind], fitted) for kind in fitted.measures]

    reader.max_length = min(limit, TYPED_SAMPLE_TOKENS if job.typed else _SAMPLE_TOKENS)
    samples = samples_of(texts.measured)
    for batch in reader.batches(samples, "Keeping attention maps", progress=(1, 1), maps=True):
        parts += [sample_tables(aligned, samples[aligned.number], fitted.measures) for aligned in batch]
    tables = joined(parts)
    for table in tables.values():
        table.insert(0, "task", job.name)
    if drift and not job.typed:
        tables["moved"] = moved_texts(job, drift)
    return tables


def _stream(reader: Reader, texts: Texts, fitted: FittedDistances) -> _Measured:
    """Measure the texts a batch at a time, and add up their terms by jackknife group."""
    drift: dict[Text, np.ndarray] = {}
    sums: dict[str, dict[int, np.ndarray]] = {kind: {} for kind in fitted.measures}
    counts = {"texts": 0, "tokens": 0, "cut_texts": 0}
    for batch in reader.batches(texts.measured, "Measuring"):
        fitted.remember(batch)
        for kind, each in fitted.measures.items():
            for text, terms in zip(batch, _sums_by_text(batch, kind, each), strict=True):
                group = texts.measured_groups[text.number]
                sums[kind][group] = sums[kind].get(group, 0) + terms
                if kind == "hidden" and terms.shape[1] == terms.shape[2]:
                    drift[texts.measured[text.number]] = each.distance(terms).diagonal().copy()
        counts["texts"] += len(batch)
        counts["tokens"] += sum(len(text.labels) for text in batch)
        counts["cut_texts"] += sum(text.is_truncated for text in batch)
    stacked = {kind: np.array([groups[group] for group in sorted(groups)]) for kind, groups in sums.items()}
    return _Measured(stacked, counts, drift)


def _sums_by_text(batch: Sequence[AlignedText], kind: str, measure: Measure) -> np.ndarray:
    """Return (texts, terms, M, N). The sampled attention rows of a long text are scaled up to all of its rows."""
    pieces = np.array([len(text.labels) for text in batch])
    rows = pieces if kind == "hidden" else np.array([text.attention_rows for text in batch])
    sums = np.add.reduceat(measure.terms(batch), rows.cumsum() - rows)
    return sums * (pieces / rows)[:, None, None, None]


def _warn_of_unread_text(job: FlowJob, counts: dict[str, int], asked_for: int, limit: int) -> None:
    models = " and ".join(dict.fromkeys([job.teacher.name, job.student.name]))
    warn_of_truncation(job.name, models, counts["cut_texts"] / counts["texts"], limit)
    if counts["texts"] < asked_for:
        warn(
            f"{job.name}: {asked_for - counts['texts']} of {asked_for} texts were left out, as the models share no "
            "token in them.",
            "unreadable_texts",
            caution=False,
            about=job.name,
        )


def _distance_tables(job: FlowJob, kind: str, sums: np.ndarray, fitted: FittedDistances) -> Tables:
    """Turn one kind's sums by group into its distances, and its jackknives over the test and the reference texts."""
    distance, total = fitted.measures[kind].distance, sums.sum(axis=0)
    distances, left_out = distance(total), distance(total - sums)
    if np.isnan(distances).any():
        if kind == "hidden":
            raise InputError(f"A layer gives the same state for every token of {job.name}. Use more varied texts.")
        warn(
            f"{job.name}: attention is not compared, as it does not vary. It needs texts of several tokens.",
            "constant_attention",
            about=job.name,
        )
        return {}
    tables = {"distances": long_table(distances, LAYERS, "distance", kind=kind)}
    if len(sums) > 1 and not np.isnan(left_out).any():
        tables["jackknife"] = long_table(left_out, ("left_out", *LAYERS), "distance", kind=kind)
        refitted = fitted.refitted(kind)
        if refitted is not None and not np.isnan(refitted).any():
            changes = refitted - refitted.mean(axis=0)
            tables["refits"] = long_table(changes, ("left_out", *LAYERS), "change", kind=kind)
    elif not job.typed:
        warn(
            f"{job.name}: there are too few independent test texts for an interval, so the result describes those "
            "texts alone.",
            "no_interval",
            about=job.name,
        )
    return tables


def sample_tables(aligned: AlignedText, text: Text, measures: dict[str, Measure]) -> Tables:
    """Return one text's tokens, each token's distances, and the attention maps of both models."""
    sample = aligned.number + 1
    tokens = pd.DataFrame({"sample": sample, "position": np.arange(len(aligned.labels)) + 1, "token": aligned.labels})
    parts = [{"samples": pd.DataFrame({"sample": [sample], "text": " | ".join(text)}), "tokens": tokens}]
    for kind, each in measures.items():
        distances = each.distance(each.terms([aligned])).round(3)
        table = long_table(distances, ("position", *LAYERS), "distance", sample=sample, kind=kind)
        parts.append({"token_distances": table})
    for model, layers in ("teacher", aligned.teacher), ("student", aligned.student):
        if layers.weights is not None:
            weights = layers.weights.double().numpy().round(3)
            table = long_table(weights, ("layer", "position", "attends_to"), "weight", sample=sample, model=model)
            parts.append({"attention_maps": table})
    return joined(parts)


def long_table(values: np.ndarray, axes: Sequence[str], name: str, **constants: object) -> pd.DataFrame:
    """Return a row for each entry of an array, with its place on each axis counted from 1."""
    places = np.indices(values.shape).reshape(values.ndim, -1) + 1
    return pd.DataFrame({**constants, **dict(zip(axes, places, strict=True)), name: values.ravel()})
