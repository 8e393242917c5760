"""A probe that leaves the product: one JSON file and one safetensors file, and all that it takes to apply them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from core.analysis import Tables
from core.density.model_files import open_model, store_model
from core.density.predictions import KEYS, answers
from core.density.probe_inputs import Inputs, inputs_of, read_inputs
from core.density.summary import best_rows
from core.encoders import Encoder, files, functions, objects, resolve_encoder
from core.encoders.encode import encode_anew
from core.encoders.encoder import split_name
from core.errors import InputError
from core.probes import logistic
from core.probes.features import Scaler
from core.probes.losses import Sigmoids, Softmax, SquaredError
from core.probes.names import LabelType, Metric, PairModel
from core.storage import copy_model, model_to_save
from core.tasks import ReadOptions

SETTINGS, WEIGHTS = "probe.json", "probe.safetensors"
_ROWS_AT_ONCE = 4096
_LOSSES = {"classes": Softmax(), "multilabel": Sigmoids(), "scores": SquaredError()}


class Settings(BaseModel):
    """What probe.json holds."""

    task: str
    labels: list[str]
    label_type: LabelType = "classes"
    takes: Literal["texts", "pairs", "words", "vectors", "pairs of vectors"]
    encoder: Encoder
    """Its name, revision, layer, pooling, length and prefix."""
    width: int
    unit_width: int = 1
    """`dimensions` counts in units of this width, which is more than one for heads."""
    pair_model: PairModel
    standardize: bool
    C: float
    class_weights: bool
    metric: Metric
    test_score: float
    columns: list[str] = []
    """The columns that the task's texts were taken from, where the user named them."""
    dimensions: list[int]
    token_counts: dict[str, int] = {}
    """What SIF counted in the training texts."""


class Probe:
    """A saved probe. It takes what its task had: texts, pairs, (sentence, start, end) for words, or vectors."""

    def __init__(
        self, settings: Settings, arrays: Mapping[str, np.ndarray], function: functions.FunctionEncoder | None = None
    ) -> None:
        self._settings, self._arrays, self._function = settings, dict(arrays), function
        self.labels, self.dimensions, self.encoder = settings.labels, settings.dimensions, settings.encoder

    def __repr__(self) -> str:
        task, width = self._settings.task, self._settings.width
        return f"<Probe for {task} on {len(self.dimensions)} of {width} dimensions of {self.encoder.name}>"

    def predict(self, texts: Iterable[Any]) -> np.ndarray:
        """The label for each text. Where the task had several labels a row it is a list, and for scores a number."""
        means, names = self._probabilities(inputs_of(texts, self._settings.takes)), np.array(self.labels, dtype=object)
        if self._settings.label_type == "multilabel":
            return np.fromiter((names[row].tolist() for row in means > 0.5), dtype=object, count=len(means))
        return means[:, 0].astype(float) if self._settings.label_type == "scores" else names[means.argmax(axis=1)]

    def predict_proba(self, texts: Iterable[Any]) -> np.ndarray:
        """The probabilities, as (texts, labels) in the order of `labels`."""
        if self._settings.label_type == "scores":
            raise InputError("This probe gives scores, and has no probabilities. Call predict.")
        return self._probabilities(inputs_of(texts, self._settings.takes))

    def predict_file(self, path: str | Path, **options: Any) -> pd.DataFrame:
        """A line for each row of a file: `row`, the texts, `predicted`, `probability`, and that of each label.

        `options` are those for reading a task, such as `text="body"`. A row without a text gets no prediction.
        """
        takes, columns = self._settings.takes, self._settings.columns
        rows, is_whole, inputs = read_inputs(Path(path).expanduser(), takes, ReadOptions(**options), columns)
        probabilities = self._probabilities(inputs)
        each = pd.DataFrame(probabilities.astype(float), columns=[f"probability of {label}" for label in self.labels])
        found = answers(probabilities, self.labels, label_type := self._settings.label_type)
        found = (found if label_type == "scores" else found.join(each)).set_axis(rows.index[is_whole])
        return rows.join(found).rename_axis("row").reset_index()

    def _probabilities(self, inputs: Inputs) -> np.ndarray:
        parts = [np.zeros((0, len(self.labels)), dtype=np.float32)]
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            part = inputs[start : start + _ROWS_AT_ONCE]
            vectors = part if isinstance(part, np.ndarray) else self._encoded(part)
            parts.append(probabilities_of(self._settings, self._arrays, vectors))
        return np.concatenate(parts)

    def _logits(self, vectors: np.ndarray) -> np.ndarray:
        return _logits_of(self._settings, self._arrays, vectors)

    def _encoded(self, rows: pd.DataFrame) -> np.ndarray:
        if self._function:
            functions.remember(self.encoder, self._function)
        if self.encoder.family == "python" and not functions.is_known(self.encoder):
            raise InputError(
                f"This probe was fitted on your own {self.encoder.name}, and imports no code by itself. Give that "
                "again: load_probe(..., encoder=function), or --encoder python:module:function."
            )
        try:
            return encode_anew(rows, self.encoder, self._settings.token_counts, self._arrays.get("common_component"))
        except InputError as error:
            raise InputError(
                f"This probe works only with the {self.encoder.name} that it was fitted on. {error}"
            ) from error


def probabilities_of(settings: Settings, arrays: Mapping[str, np.ndarray], vectors: np.ndarray) -> np.ndarray:
    """The shape is (rows, labels). A run's own predictions come from here too."""
    return _LOSSES[settings.label_type].means(_logits_of(settings, arrays, vectors)).T


def _logits_of(settings: Settings, arrays: Mapping[str, np.ndarray], vectors: np.ndarray) -> np.ndarray:
    if vectors.shape[-1] != settings.width:
        raise InputError(
            f"This probe was fitted on the {settings.width:,} dimensions of {settings.encoder.name}, and these vectors "
            f"have {vectors.shape[-1]:,}. Compute them with the same encoder."
        )
    scaler = Scaler(standardize=settings.standardize, pair_model=settings.pair_model, unit_width=settings.unit_width)
    scaler.restore(arrays)
    rows = scaler.rows(vectors, np.zeros(len(vectors), dtype=int), len(settings.labels))
    return logistic.Probe(arrays["weights"], arrays["intercepts"]).logits(rows.design(settings.dimensions))


def store_probe(key: str, settings: Settings, arrays: Mapping[str, np.ndarray]) -> None:
    """Store a fitted probe in the workspace under its key."""
    store_model("probe", key, settings.model_dump(mode="json"), arrays)


def load_probe(path: str | Path, *, encoder: Any = None) -> Probe:
    """The probe in a folder or zip that a run saved. `encoder` is the same model if it has moved, or its function."""
    with open_model("probe", path) as (fields, arrays):
        settings = Settings.model_validate(fields)
        _check_shapes(settings, arrays)
    if encoder is not None and "sample_vectors" in arrays:
        return Probe(settings, arrays, _same_function(settings.encoder, encoder, arrays["sample_vectors"]))
    if encoder is not None:
        name = str(objects.saved_copy(encoder) or objects.label_of(encoder) if objects.is_object(encoder) else encoder)
        settings = settings.model_copy(update={"encoder": _moved(settings.encoder, name)})
    return Probe(settings, arrays)


def _check_shapes(settings: Settings, arrays: Mapping[str, np.ndarray]) -> None:
    """Raise ValueError, or an error of indexing, if a probe's settings do not describe its arrays."""
    if not len(settings.labels) == len(arrays["weights"]) == len(arrays["intercepts"]):
        raise ValueError("its labels do not match its weights")
    if min(settings.dimensions, default=0) < 0:
        raise ValueError("it names a negative dimension")
    if "vectors_mean" not in arrays:
        raise ValueError("it lacks the scale of its vectors")
    shape = (1, 2, settings.width) if settings.takes.startswith("pairs") else (1, settings.width)
    probabilities_of(settings, arrays, np.zeros(shape))


def _same_function(own: Encoder, given: Any, sample_vectors: np.ndarray) -> functions.FunctionEncoder:
    if not objects.is_object(given):
        raise _another_encoder(own, str(given))
    loaded = objects.imported(given) if isinstance(given, str) else given
    function = functions.FunctionEncoder(own.name, objects.as_function(loaded))
    if not functions.are_alike(function.encode(functions.SAMPLE, None)[0], sample_vectors):
        raise _another_encoder(own, "this one, which differ,")
    return function


def _moved(own: Encoder, name: str) -> Encoder:
    family, source = split_name(name)
    if family == ("model" if own.family == "static" else own.family) != "vectors":
        source = files.canonical(files.split_revision(source)[0])
        if source == own.source or resolve_encoder(name, pooling="mean").revision == own.revision:
            return own.model_copy(update={"source": source})
    raise _another_encoder(own, name)


def _another_encoder(own: Encoder, name: str) -> InputError:
    return InputError(
        f"This probe was fitted on {own.name}, and the vectors of {name} would mean something else to it. "
        "Give the encoder that it was fitted on, or fit a probe on the other one."
    )


def save_probe(tables: Tables, folder: str | Path, **which: Any) -> Path:
    """Save a run's probe: that of the encoder and layer which are best on dev, unless `which` names others.

    `which` takes `task`, `encoder` and `layer`. With several tasks, each gets a folder of its name inside `folder`.
    """
    if "models" not in tables:
        raise InputError("This run was made before probes were kept. Run it again.")
    of_density = "summary" in tables
    lines = (tables["summary"] if of_density else tables["leaderboard"]).merge(tables["models"], on=KEYS)
    for key, value in which.items():
        if key not in KEYS or (lines := lines[lines[key] == value]).empty:
            raise InputError(f"This run has no probe with {key} = {value!r}. Take the names from its tables.")
    if len(best := best_rows(lines) if of_density else lines.drop_duplicates("task")) == 1:
        return copy_model(best["model"].iloc[0], folder)
    names = best["task"].map(lambda name: re.sub(r"[^\w-]+", "_", name)[-80:])
    names += (1 + names.groupby(names.str.lower()).cumcount()).map(lambda number: f"-{number}" * (number > 1))
    for name, key in zip(names, best["model"], strict=True):
        copy_model(key, Path(folder) / name)
    return Path(folder).expanduser().resolve()


def stored_folder(key: str) -> Path | None:
    return folder if key.isalnum() and ((folder := model_to_save(key)) / SETTINGS).is_file() else None
