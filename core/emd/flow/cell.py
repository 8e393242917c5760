"""Layer flow's tables for one task: fit the distances on training texts, then stream the test texts through them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch

from core.analysis import Tables, joined
from core.emd.alignment import Text
from core.emd.distances import Cka, Correlation, HeadPairing, Measure, Ridge, SquaredError, States
from core.emd.flow.reading import Reader, Reading, Side
from core.emd.flow.spec import DistanceOptions, FlowJob
from core.emd.flow.texts import Texts, samples_of, texts_of
from core.errors import InputError
from core.progress import step
from core.warnings import warn

GROUPS = 20
_SAMPLE_TOKENS = 48
_PAIR = ("teacher_layer", "student_layer")
_REFERENCE_PIECES_OF_A_TEXT = 16
_FEW_REFERENCE_PIECES = 300


def measure(job: FlowJob) -> Tables:
    texts, options = texts_of(job), job.options
    reader = Reader(job.teacher, job.student, max_length=options.max_length, special_tokens=options.special_tokens)
    fitting_share = 1 - len(texts.measured) / sum(map(len, texts))
    with step(0, fitting_share):
        measures = fit_measures(reader, texts, options, job.seed)
    with step(fitting_share, 1):
        parts = [_distances(reader, texts.measured, measures, job.name)]
    if not job.typed:
        reader.max_length = min(reader.max_length, _SAMPLE_TOKENS)
    samples = samples_of(texts.measured)
    for batch in reader.batches(samples, "Keeping attention maps", stretch=(1, 1), maps=True):
        parts += [_sample(reading, samples[reading.number], measures) for reading in batch]
    tables = joined(parts)
    for table in tables.values():
        table.insert(0, "task", job.name)
    return tables


def _distances(reader: Reader, texts: Sequence[Text], measures: dict[str, Measure], name: str) -> Tables:
    """Texts are dealt into groups, and only each group's sums are kept: enough for a jackknife, in fixed memory."""
    sums: dict[str, dict[int, np.ndarray]] = {kind: {} for kind in measures}
    counts = {"texts": 0, "tokens": 0, "cut_texts": 0}
    for batch in reader.batches(texts, "Measuring"):
        sizes = [len(reading.labels) for reading in batch]
        for kind, each in measures.items():
            by_text = np.add.reduceat(each.terms(batch), np.cumsum([0, *sizes[:-1]]))
            for reading, terms in zip(batch, by_text, strict=True):
                group = reading.number % GROUPS
                sums[kind][group] = sums[kind].get(group, 0) + terms
        counts["texts"] += len(batch)
        counts["tokens"] += sum(sizes)
        counts["cut_texts"] += sum(reading.is_cut for reading in batch)
    if counts["cut_texts"]:
        warn(f"{name}: {counts['cut_texts']} of {counts['texts']} texts were too long, and only their start was read.")
    if counts["texts"] < len(texts):
        warn(f"{name}: {len(texts) - counts['texts']} texts were left out, as the models share no token in them.")
    parts = [{"measured": pd.DataFrame([counts])}]
    for kind, each in measures.items():
        groups = np.array([sums[kind][group] for group in sorted(sums[kind])])
        whole, left_out = each.distance(groups.sum(axis=0)), each.distance(groups.sum(axis=0) - groups)
        if np.isnan(whole).any():
            if kind == "hidden":
                raise InputError(f"A layer gives the same state for every token of {name}. Use more varied texts.")
            warn(f"{name}: attention is not compared, as it does not vary. It needs texts of several tokens.")
            continue
        parts.append({"distances": _long(whole, _PAIR, "distance", kind=kind)})
        if len(groups) > 1 and not np.isnan(left_out).any():
            parts.append({"jackknife": _long(left_out, ("left_out", *_PAIR), "distance", kind=kind)})
    return joined(parts)


def _sample(reading: Reading, text: Text, measures: dict[str, Measure]) -> Tables:
    sample = reading.number + 1
    tokens = pd.DataFrame({"sample": sample, "position": np.arange(len(reading.labels)) + 1, "token": reading.labels})
    parts = [{"samples": pd.DataFrame({"sample": [sample], "text": " | ".join(text)}), "tokens": tokens}]
    for kind, each in measures.items():
        distances = each.distance(each.terms([reading])).round(3)
        parts.append({"token_distances": _long(distances, ("position", *_PAIR), "distance", sample=sample, kind=kind)})
    for model, side in ("teacher", reading.teacher), ("student", reading.student):
        if side.weights is not None:
            weights = side.weights.double().numpy().round(3)
            maps = _long(weights, ("layer", "position", "attends_to"), "weight", sample=sample, model=model)
            parts.append({"attention_maps": maps})
    return joined(parts)


def _long(values: np.ndarray, axes: Sequence[str], name: str, **constants: object) -> pd.DataFrame:
    """One line for each entry, with places counted from 1."""
    places = np.indices(values.shape).reshape(values.ndim, -1) + 1
    return pd.DataFrame({**constants, **dict(zip(axes, places, strict=True)), name: values.ravel()})


def fit_measures(reader: Reader, texts: Texts, options: DistanceOptions, seed: int) -> dict[str, Measure]:
    """Set up a measure for each kind. There is no "attention" where a model has none."""
    stops = np.cumsum([len(texts.reference), len(texts.train), len(texts.dev)])
    stops = stops / stops[-1]
    pairing = HeadPairing(mean_of_heads=options.attention_distance == "mean")
    with step(0, stops[0]):
        reference, heads = _read_reference(reader, texts.reference, pairing, seed)

    def states(texts: list[Text], start: float, end: float, message: str) -> Iterator[States]:
        return map(States.of, reader.batches(texts, message, stretch=(start, end)))

    measures: dict[str, Measure] = {}
    if options.hidden_distance == "cka":
        measures["hidden"] = Cka(reference)
    else:
        train = states(texts.train, stops[0], stops[1], "Fitting the maps")
        dev = states(texts.dev, stops[1], 1, "Choosing the penalties")
        measures["hidden"] = Ridge(reference, train, dev, raw_units=options.hidden_distance == "mse")
    if heads and options.attention_distance != "mse":
        measures["attention"] = Correlation(pairing)
    elif heads:
        if heads[0] != heads[1]:
            warn(
                f"The teacher has {heads[0]} heads and the student {heads[1]}, so the means of the heads are compared."
            )
        measures["attention"] = SquaredError(mean_of_heads=heads[0] != heads[1])
    return measures


def _read_reference(reader: Reader, texts: list[Text], pairing: HeadPairing, seed: int) -> tuple[States, list[int]]:
    kept: list[Reading] = []
    heads: list[int] = []
    for batch in reader.batches(texts, "Reading reference texts"):
        for reading in batch:
            sides = reading.teacher, reading.student
            heads = [side.scores.shape[1] for side in sides if side.scores is not None]
            if len(heads) == 2:
                pairing.add(reading)
            order = np.random.default_rng([seed, reading.number]).permutation(len(reading.labels))
            picked = torch.from_numpy(order[:_REFERENCE_PIECES_OF_A_TEXT])
            teacher, student = (Side(side.hidden[:, picked], None, None, None) for side in sides)
            kept.append(reading._replace(teacher=teacher, student=student))
    reference = States.of(kept)
    if (count := reference.teacher.shape[1]) < _FEW_REFERENCE_PIECES:
        warn(f"Only {count} training tokens set the scales and pair the heads, so distances are rough. Use more rows.")
    return reference, heads if len(heads) == 2 else []
