"""Set up the measures on training texts."""

from collections.abc import Iterator

import numpy as np
import torch

from core.emd.alignment import Text
from core.emd.attention import Correlation, HeadPairing, SquaredError
from core.emd.hidden import Cka, Ridge, States
from core.emd.measure import Measure
from core.emd.reading import Reader, Reading, Side
from core.emd.spec import DistanceOptions
from core.emd.texts import Texts
from core.progress import step, warn

_REFERENCE_PIECES_OF_A_TEXT = 16
_FEW_REFERENCE_PIECES = 300


def fit_measures(reader: Reader, texts: Texts, options: DistanceOptions, seed: int) -> dict[str, Measure]:
    """By kind. There is no "attention" where a model has none."""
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
