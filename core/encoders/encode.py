"""Texts and tasks to vectors, through the cache."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from core.costs import Work
from core.encoders import cache, files, functions, imported, shards, word_vectors
from core.encoders.description import describe
from core.encoders.encoder import Encoder, resolve_encoder, split_name
from core.errors import InputError
from core.progress import step
from core.storage import fingerprint
from core.tasks.task import Task
from core.warnings import warn

# Vectors are saved after this much text, so an interrupted encoding loses little.
CHUNK_CHARACTERS = 400_000
# Or after this many vectors: every word of that much text, at every layer, would not fit in memory.
CHUNK_VECTORS = 100_000
_CHARACTERS_PER_TOKEN = 4.4
_WORD_VECTOR_SECONDS, _USUAL_WORD_WIDTH = 5, 300
_ASSUMED_FLOPS = 1.5e11
_SECONDS_FOR_A_FAIR_SPEED = 0.5
_WITHOUT_CONTEXT = ("sif", "mean", "static")
_INFERSENT_WIDTH, _INFERSENT_FLOPS_A_WORD = 4096, 7.7e7


class TextEncoder(Protocol):
    def encode(self, texts: Sequence[str], spans: np.ndarray | None) -> dict[int, np.ndarray]:
        """Each layer gives (texts, width). With `spans`, the vectors are of those characters."""


def _loaded(encoder: Encoder, texts: Sequence[str], spans: np.ndarray | None) -> TextEncoder:
    """What can encode these texts. The imports are late, since most need torch."""
    if spans is not None and encoder.family in ("infersent", "python"):
        raise InputError(f"{encoder.name} gives one vector for a whole text, and this task labels words. Pick a model.")
    if encoder.family == "python":
        return functions.function_of(encoder)
    if encoder.family == "static":
        from core.encoders.static import StaticEncoder

        return StaticEncoder(encoder)
    if encoder.family == "infersent":
        from core.encoders.infersent import InferSent

        return InferSent(encoder, texts)
    from core.encoders.transformer import TransformerEncoder

    return TransformerEncoder(encoder)


@dataclass(frozen=True)
class _Request:
    """The distinct things to encode, and which of them each row wants."""

    texts: list[str]
    spans: np.ndarray | None
    keys: np.ndarray
    codes: np.ndarray
    training_texts: Sequence[str]
    context: str

    @classmethod
    def of(cls, encoder: Encoder, texts: list[str], spans: np.ndarray | None, training: np.ndarray) -> "_Request":
        if spans is not None and encoder.family in _WITHOUT_CONTEXT:
            texts, spans = _words(texts, spans), None
        items = texts if spans is None else [f"{a}\0{b}\0{text}" for text, (a, b) in zip(texts, spans, strict=True)]
        numbers: dict[str, int] = {}
        codes = np.array([numbers.setdefault(item, len(numbers)) for item in items])
        first = np.unique(codes, return_index=True)[1]
        counts_words = encoder.family == "sif" and not encoder.word_counts
        training_texts = [texts[i] for i in np.flatnonzero(training)] if counts_words else []
        return cls(
            texts=[texts[i] for i in first],
            spans=None if spans is None else spans[first],
            keys=shards.keys_of(list(numbers)),
            codes=codes,
            training_texts=training_texts,
            context=fingerprint([training_texts, spans is None]),
        )

    def missing(self, encoder: Encoder) -> np.ndarray:
        folders = [cache.layer_folder(encoder, layer, self.context) for layer in encoder.layers]
        found = [shards.look_up(shards.shards_in(folder), self.keys, read=False)[0] for folder in folders]
        return np.flatnonzero(~np.logical_and.reduce(found))


def _words(texts: list[str], spans: np.ndarray | None) -> list[str]:
    return texts if spans is None else [text[start:end] for text, (start, end) in zip(texts, spans, strict=True)]


def encode_texts(texts: Sequence[str], encoder: Encoder | str) -> dict[int, np.ndarray]:
    """A float32 array of (texts, width) for each of the encoder's layers. SIF is fitted on these texts."""
    encoder = _usable(encoder)
    if isinstance(texts, str) or not len(texts):
        raise InputError("There is no list of texts to encode. Pass a list with one text or more.")
    if odd := [row for row, text in enumerate(texts) if not isinstance(text, str)]:
        raise InputError(f"Item {odd[0]} (from 0) is not a text. Leave out the missing values.")
    if encoder.family in ("vectors", "own"):
        raise InputError(f"{encoder.name} cannot encode new texts. Use encode_task on the task that it belongs to.")
    return dict(_encode(encoder, list(texts), None, np.ones(len(texts), dtype=bool)))


def encode_task(task: Task, encoder: Encoder | str) -> Iterator[tuple[int, np.ndarray]]:
    """Yield one layer at a time, with its vectors: (rows, width), or (rows, 2, width) for pairs."""
    if task.vectors is not None:
        asked = encoder.layers if isinstance(encoder, Encoder) and encoder.family == "own" else range(task.layers)
        yield from ((layer, task.vectors_at(layer)) for layer in asked)
        return
    encoder = _usable(encoder)
    if encoder.family == "own":
        raise InputError(f"{task.name} has texts and no vectors of its own. Name an encoder.")
    if encoder.family == "vectors":
        layers = np.split(
            imported.vectors_for(task, encoder.source, encoder.revision or ""), imported.layers(encoder.source), axis=-1
        )
        yield from ((layer, layers[layer]) for layer in encoder.layers)
        return
    for layer, vectors in _encode(encoder, *_inputs(task)):
        yield layer, _by_row(vectors, task.rows)


def _by_row(vectors: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    return np.stack(np.split(vectors, 2), axis=1) if "text_b" in rows else vectors


def fitted_on(task: Task, encoder: Encoder) -> tuple[dict[str, int], np.ndarray | None]:
    """What SIF learns from a task's training texts: its counts and its common component. No other encoder learns."""
    if encoder.family != "sif" or task.vectors is not None:
        return {}, None
    texts, spans, training = _inputs(task)
    request = _Request.of(encoder, texts, spans, training)
    counts = word_vectors.token_counts(encoder, request.training_texts)
    return counts, word_vectors.common_component(_cached(encoder, request, 0)[training])


def encode_anew(
    rows: pd.DataFrame, encoder: Encoder, counts: Mapping[str, int] | None = None, common: np.ndarray | None = None
) -> np.ndarray:
    """The vectors of rows with a task's columns, at the encoder's last layer. The cache is neither read nor filled.

    `counts` and `common` are what `fitted_on` gave.
    """
    texts, spans = _texts_and_spans(rows)
    if _usable(encoder).family in ("sif", "mean"):
        vectors = word_vectors.weighted_means(encoder, _words(texts, spans), counts or {})
        _warn_of_unknown_words(encoder, vectors)
        return _by_row(vectors if common is None else word_vectors.without_component(vectors, common), rows)
    if encoder.family in _WITHOUT_CONTEXT:
        texts, spans = _words(texts, spans), None
    return _by_row(_loaded(encoder, texts, spans).encode(texts, spans)[encoder.layers[-1]], rows)


def pin_function(name: str, function: functions.Function, tasks: Sequence[Task]) -> Encoder:
    """Nothing but its output tells what a function computes. So it encodes the tasks now, and their hash pins it."""
    texts = sorted({text for task in tasks if task.kind in ("single", "pair") for text in _inputs(task)[0]})
    own = functions.FunctionEncoder(name, function)
    vectors = own.encode(texts or functions.SAMPLE, None)[0]
    revision = fingerprint([texts, hashlib.sha256(vectors.data).hexdigest()])
    encoder = Encoder(name=name, family="python", source=name.removeprefix("python:"), revision=revision)
    functions.remember(encoder, own)
    if texts:
        request = _Request.of(encoder, texts, None, np.zeros(len(texts), dtype=bool))
        shards.write_shard(cache.layer_folder(encoder, 0, request.context), request.keys, vectors)
    return encoder


def width_of(task: Task, encoder: Encoder) -> int:
    """The number of dimensions, or a guess where only the vectors themselves would tell."""
    if task.vectors is not None:
        return task.vectors.shape[-1]
    if encoder.family == "vectors":
        return imported.width(encoder.source) or _USUAL_WORD_WIDTH
    if encoder.family == "infersent":
        return _INFERSENT_WIDTH
    if encoder.problem or encoder.family in ("static", "python") or Path(encoder.source).is_file():
        return _USUAL_WORD_WIDTH
    model = describe(files.locate(encoder.source, encoder.revision)[0], encoder.source)
    return {"residual": model.width, "mlp": model.neurons, "heads": model.heads * model.head_width}[encoder.site]


def unit_width_of(encoder: Encoder) -> int:
    """How many dimensions are picked together."""
    if encoder.site != "heads":
        return 1
    return describe(files.locate(encoder.source, encoder.revision)[0], encoder.source).head_width


def encoding_bytes(task: Task, encoder: Encoder) -> int:
    """The size of a model's vectors that are not cached yet."""
    if task.kind == "vectors" or encoder.problem or encoder.family not in ("model", "untrained"):
        return 0
    return (
        4 * len(_Request.of(encoder, *_inputs(task)).missing(encoder)) * len(encoder.layers) * width_of(task, encoder)
    )


def encoding_work(task: Task, encoder: Encoder) -> Work:
    """Count the work for the vectors that are not cached yet."""
    return Work(seconds=encoding_seconds(task, encoder))


def encoding_seconds(task: Task, encoder: Encoder) -> float:
    """A rough time for the vectors that are not cached yet."""
    if task.kind == "vectors" or encoder.problem or encoder.family in ("vectors", "own"):
        return 0
    request = _Request.of(encoder, *_inputs(task))
    missing = {request.texts[i] for i in request.missing(encoder)}
    if not missing or encoder.family in (*_WITHOUT_CONTEXT, "python"):
        return _WORD_VECTOR_SECONDS * bool(missing)
    characters = _characters_read(missing, encoder)
    if speed := cache.measured_speed(encoder.source):
        return characters / speed["characters_per_second"] + 1
    if encoder.family == "infersent":
        return _WORD_VECTOR_SECONDS + characters / _CHARACTERS_PER_TOKEN * _INFERSENT_FLOPS_A_WORD / _ASSUMED_FLOPS
    model = describe(files.locate(encoder.source, encoder.revision)[0], encoder.source)
    return characters / _CHARACTERS_PER_TOKEN * 24 * model.layers * model.width**2 / _ASSUMED_FLOPS + 1


def truncated_share(encoder_name: str, texts: Sequence[str]) -> float:
    """The share of `texts` that are longer than the encoder reads."""
    if split_name(encoder_name)[0] not in ("model", "untrained") or not len(texts):
        return 0.0
    return share_cut_by(encoder, texts) if (encoder := resolve_encoder(encoder_name)).family != "static" else 0.0


def share_cut_by(encoder: Encoder, texts: Sequence[str]) -> float:
    from core.encoders.loading import load_tokenizer

    tokenizer, limit = load_tokenizer(encoder.source, encoder.revision), encoder.max_length or 0
    too_long = 0
    for start in range(0, len(texts), 2000):
        block = [encoder.prefix + text for text in texts[start : start + 2000]]
        encoded = tokenizer(block, truncation=True, max_length=limit + 1)["input_ids"]
        too_long += sum(len(ids) > limit for ids in encoded)
    return too_long / len(texts)


def _usable(encoder: Encoder | str) -> Encoder:
    encoder = resolve_encoder(encoder) if isinstance(encoder, str) else encoder
    if not isinstance(encoder, Encoder):
        raise InputError("Give an encoder's name here. A loaded model or a function can be given to an analysis.")
    if encoder.problem:
        raise InputError(encoder.problem)
    return encoder


def _inputs(task: Task) -> tuple[list[str], np.ndarray | None, np.ndarray]:
    """Texts (first sides, then second sides), the words' spans, and which texts are training texts."""
    return *_texts_and_spans(task.rows), np.tile(task.in_split("train"), 1 + task.is_pair)


def _texts_and_spans(rows: pd.DataFrame) -> tuple[list[str], np.ndarray | None]:
    texts = rows["text"].tolist() + (rows["text_b"].tolist() if "text_b" in rows else [])
    return texts, rows[["start", "end"]].to_numpy(dtype=np.int64) if "start" in rows else None


def _characters_read(texts: set[str], encoder: Encoder) -> float:
    return sum(min(len(text), (encoder.max_length or np.inf) * _CHARACTERS_PER_TOKEN) for text in texts)


def _encode(
    encoder: Encoder, texts: list[str], spans: np.ndarray | None, training: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    request = _Request.of(encoder, texts, spans, training)
    for layer in encoder.layers:
        vectors = _cached(encoder, request, layer)
        if encoder.family in (*_WITHOUT_CONTEXT, "infersent"):
            _check_coverage(encoder, vectors)
        if encoder.family == "sif":
            vectors = word_vectors.without_component(vectors, word_vectors.common_component(vectors[training]))
        yield layer, vectors


def _cached(encoder: Encoder, request: _Request, layer: int) -> np.ndarray:
    """What the cache lacks is encoded first."""
    folder = cache.layer_folder(encoder, layer, request.context)
    found, vectors = shards.look_up(shards.shards_in(folder), request.keys)
    if not found.all():
        _fill_cache(encoder, request)
        found, vectors = shards.look_up(shards.shards_in(folder), request.keys)
    if not found.all():
        raise InputError("The vector cache was cleared during the encoding. Run again.")
    return vectors[request.codes] if len(vectors) < len(request.codes) else vectors


def _check_coverage(encoder: Encoder, vectors: np.ndarray) -> None:
    if not vectors.any():
        raise InputError(f"{encoder.name} knows no word of these texts. Use word vectors of their language.")
    _warn_of_unknown_words(encoder, vectors)


def _warn_of_unknown_words(encoder: Encoder, vectors: np.ndarray) -> None:
    if unknown := int((~vectors.any(axis=1)).sum()):
        warn(f"{unknown:,} of {len(vectors):,} texts have no word that {encoder.name} knows, and get a zero vector.")


def _fill_cache(encoder: Encoder, request: _Request) -> None:
    missing = request.missing(encoder)
    if not len(missing):  # another process has just done the work
        return
    cache.record_source(encoder.source)

    def save(items: np.ndarray, layer: int, vectors: np.ndarray) -> None:
        if not np.isfinite(vectors).all():
            raise InputError(f"{encoder.name} gives NaN or infinity at layer {layer}. Its weights may be damaged.")
        shards.write_shard(cache.layer_folder(encoder, layer, request.context), request.keys[items], vectors)

    if encoder.family in ("sif", "mean"):
        texts = [request.texts[i] for i in missing]
        save(
            missing,
            0,
            word_vectors.weighted_means(encoder, texts, word_vectors.token_counts(encoder, request.training_texts)),
        )
        return

    model = _loaded(encoder, [request.texts[i] for i in missing], request.spans)
    # Neurons are several times as many as dimensions, so a chunk of all their layers is no larger than one whole layer.
    most = min(CHUNK_VECTORS, len(request.texts)) if encoder.site == "mlp" else CHUNK_VECTORS
    chunks = _chunks(request, missing, len(encoder.layers) / most)
    started = time.perf_counter()
    for number, items in enumerate(chunks):
        spans = None if request.spans is None else request.spans[items]
        with step(number / len(chunks), (number + 1) / len(chunks)):
            encoded = model.encode([request.texts[i] for i in items], spans)
        for layer in list(encoded):
            save(items, layer, encoded.pop(layer))
    if (seconds := time.perf_counter() - started) > _SECONDS_FOR_A_FAIR_SPEED:
        distinct = {request.texts[i] for i in missing}
        characters = _characters_read(distinct, encoder)
        device = str(getattr(model, "device", "cpu")).partition(":")[0]
        cache.record_speed(
            encoder.source, texts=len(distinct), characters=int(characters), seconds=seconds, device=device
        )


def _chunks(request: _Request, items: np.ndarray, share_an_item: float) -> list[np.ndarray]:
    """Texts of like length go together. The words of one sentence stay in one chunk, so that it is read once."""
    table = pd.DataFrame({"item": items, "text": [request.texts[i] for i in items]})
    table = table.assign(length=table["text"].str.len()).sort_values(["length", "text"])
    texts = table.groupby("text", sort=False)["length"]
    share = np.maximum(table["length"] / CHUNK_CHARACTERS, texts.transform("size") * share_an_item)
    filled = share.where(~table["text"].duplicated(), 0).cumsum()
    return [chunk.to_numpy() for _, chunk in table["item"].groupby(filled // 1)]
