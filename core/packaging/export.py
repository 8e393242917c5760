"""Export a classifier, an encoder, or a probe with its encoder, as one ONNX graph with a tokenizer."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from core.encoders import Encoder
from core.encoders.encoder import TRANSFORMER_FAMILIES
from core.encoders.static import StaticEncoder
from core.encoders.tokens import sentence_passages
from core.encoders.transformer import TransformerEncoder
from core.errors import InputError, is_out_of_memory
from core.packaging import bert_graph, heads, tracing
from core.packaging.graph import IDS, MASK, TYPES, Graph, Precision
from core.packaging.heads import ProbeHead
from core.packaging.predict import Model
from core.training.classifier import Classifier

_LARGEST_FILE = 2**31 - 2**24
_OUTPUT_NAMES = {"classes": "probabilities", "multilabel": "probabilities", "scores": "scores", "vectors": "vectors"}
_WORD_VECTOR_FAMILIES = {"sif": "SIF", "mean": "a mean of word vectors", "infersent": "InferSent"}


class NotExportable(InputError):
    """A model has no ONNX graph. A run can catch this and go on without the graph."""


@dataclass(frozen=True)
class Exported:
    """The contents of a package's model.onnx, tokenizer.json and settings.json."""

    graph: bytes
    tokenizer: str
    settings: dict[str, Any]

    @cached_property
    def model(self) -> Model:
        """The model as predict.py runs it, on one core."""
        return Model(self.graph, self.tokenizer, self.settings)

    def files(self) -> dict[str, bytes]:
        """Return the three files' contents by name."""
        settings = json.dumps(self.settings, indent=1).encode()
        return {"model.onnx": self.graph, "tokenizer.json": self.tokenizer.encode(), "settings.json": settings}


def export_classifier(
    classifier: Classifier,
    precision: Precision = "float32",
    *,
    takes_pairs: bool = False,
    labels: Sequence[Any] = (),
    logits: bool = False,
) -> Exported:
    """Export a sequence classifier of transformers. One with a single output gives that as a score.

    Args:
        classifier: The model with its tokenizer.
        precision: That of its products by weights.
        takes_pairs: Whether it reads two texts at once.
        labels: The label of each output. By default they are those of its config.
        logits: Whether the graph ends before the softmax, so that `outputs` gives what the classifier does.
    """
    model, tokenizer, outputs = classifier.model, classifier.tokenizer, classifier.model.config.num_labels
    has_types = takes_pairs and classifier.tokenize([("a", "b")]).types is not None
    graph, gives = (
        Graph(precision, (IDS, MASK, TYPES) if has_types else (IDS, MASK)),
        "scores" if outputs == 1 else "classes",
    )
    separator = "" if tokenizer.num_special_tokens_to_add(pair=True) else " "
    settings = _settings(gives, labels or [model.config.id2label[at] for at in range(outputs)], outputs, precision)
    settings |= {"prefixes": [classifier.encoder.prefix, separator][: 1 + takes_pairs], "joins_pairs": takes_pairs}
    settings |= {"pad_id": classifier.pad_id, "empty_id": classifier.pad_id, "layers": model.config.num_hidden_layers}
    with _refusing(classifier.encoder, model):
        write = bert_graph.write_logits if bert_graph.is_bert_like(model) else tracing.trace_logits
        value = write(graph, model)
        value = value if logits else _write_probabilities(graph, value, gives)
        return _finished(graph, value, _tokenizer_json(tokenizer, classifier.max_length), settings)


def export_encoder(encoder: Encoder, precision: Precision = "float32", probe: ProbeHead | None = None) -> Exported:
    """Export an encoder up to the last of its `layers`. The graph gives its vectors, or the answers of `probe`."""
    require_exportable(encoder)
    graph = Graph(precision)
    write = _write_static if encoder.family == "static" else _write_transformer
    value, tokenizer, settings = write(graph, encoder)
    settings["prefixes"] = [encoder.prefix] * (2 if probe and probe.takes_pairs else 1)
    if probe:
        value = _write_probabilities(graph, heads.write_probe(graph, value, probe), probe.label_type)
        settings |= {"gives": probe.label_type, "labels": list(probe.labels), "outputs": len(probe.labels)}
    with _refusing(encoder):
        return _finished(graph, value, tokenizer, settings)


def require_exportable(encoder: Encoder) -> None:
    """Refuse an encoder that is neither a transformer nor a static model."""
    if encoder.family in _WORD_VECTOR_FAMILIES:
        raise NotExportable(
            f"This probe reads {_WORD_VECTOR_FAMILIES[encoder.family]}, which cannot be exported to ONNX. Fit it on a "
            "transformer or on a static model such as minishlab/potion-base-8M."
        )
    if encoder.family not in (*TRANSFORMER_FAMILIES, "static"):
        fitted_on = "a Python function" if encoder.family == "python" else "vectors that were computed elsewhere"
        raise NotExportable(
            f"This probe was fitted on {fitted_on}, so it has no encoder to ship. Fit it on a Hugging Face model, "
            "or apply it with load_probe."
        )


def _settings(gives: str, labels: Sequence[Any], outputs: int, precision: Precision) -> dict[str, Any]:
    """Return what predict.py reads, with the values that suit most models."""
    reading = {"prefixes": [""], "joins_pairs": False, "lower_case": False, "special_tokens": True}
    return {"gives": gives, "labels": list(labels), "outputs": outputs, "precision": precision, **reading}


def _write_transformer(graph: Graph, encoder: Encoder) -> tuple[str, str, dict[str, Any]]:
    """Add a transformer's pooled vectors to the graph, and return them with the tokenizer and the settings."""
    loaded, depth = TransformerEncoder(encoder), encoder.layers[-1]
    body, description = loaded.model, loaded.description
    with _refusing(encoder, body):
        if not loaded.may_pad:
            raise ValueError("padding changes its states")
        if bert_graph.is_bert_like(body):
            is_first = encoder.pooling == "cls"
            value = bert_graph.write_states(graph, body, depth, encoder.site, first_token=is_first)
            value = value if is_first else heads.write_pooling(graph, value, encoder.pooling)
        else:
            value = heads.write_pooling(graph, tracing.trace_states(graph, body, depth, encoder.site), encoder.pooling)
        tokenizer = _tokenizer_json(loaded.tokenizer, encoder.max_length or description.max_length)
    if encoder.own_output and depth == description.layers:
        value = heads.write_dense_layers(graph, value, loaded.dense_layers)
    if encoder.own_output and description.sentence.normalises:
        value = heads.write_unit_length(graph, value)
    settings = _settings("vectors", [], loaded.encode(["a"], None)[depth].shape[1], graph.precision)
    settings |= {"lower_case": description.lower_case, "pad_id": loaded.tokenizer.pad_token_id or 0, "layers": depth}
    return value, tokenizer, settings | {"empty_id": sentence_passages(loaded.tokenizer, [""], 8)[0].ids[0]}


def _write_static(graph: Graph, encoder: Encoder) -> tuple[str, str, dict[str, Any]]:
    """Add a static model's vectors to the graph, and return them with the tokenizer and the settings."""
    loaded = StaticEncoder(encoder)
    table = loaded.table if loaded.rows is None else loaded.table[loaded.rows]
    if loaded.weights is not None:
        table = table * loaded.weights[:, None]
    # One more row stands for padding, and for a text with no tokens.
    is_counted = np.array([token != loaded.unknown for token in range(len(table))] + [False])
    value = heads.write_static_mean(graph, np.pad(table, ((0, 1), (0, 0))), is_counted)
    limits = [each for each in (encoder.max_length, (loaded.tokenizer.truncation or {}).get("max_length")) if each]
    if limits:
        loaded.tokenizer.enable_truncation(min(limits))
    settings = _settings("vectors", [], table.shape[1], "float32")
    settings |= {"special_tokens": False, "pad_id": len(table), "empty_id": len(table), "layers": 0}
    return heads.write_unit_length(graph, value) if loaded.normalises else value, loaded.tokenizer.to_str(), settings


def _write_probabilities(graph: Graph, logits: str, gives: str) -> str:
    return graph.add({"classes": "Softmax", "multilabel": "Sigmoid", "scores": "Identity"}[gives], logits)


def _tokenizer_json(tokenizer: Any, max_length: int) -> str:
    """Return a transformers tokenizer as the tokenizers library reads it. It truncates, and does not pad."""
    if not tokenizer.is_fast:
        raise ValueError("its tokenizer has no tokenizer.json")
    plain = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    plain.no_padding()
    plain.enable_truncation(max_length, direction=tokenizer.truncation_side)
    return plain.to_str()


def _finished(graph: Graph, value: str, tokenizer: str, settings: dict[str, Any]) -> Exported:
    """Serialise a graph, and run it on two texts of unequal length, so that a faulty one fails here."""
    if sum(weight.ByteSize() for weight in graph.weights) > _LARGEST_FILE:
        raise ValueError("its weights take over 2 GB, which one ONNX file cannot hold")
    content = graph.serialized(value, _OUTPUT_NAMES[settings["gives"]], settings["outputs"])
    exported = Exported(content, tokenizer, settings)
    exported.model.outputs([[text] * len(settings["prefixes"]) for text in ("a", "a b c")])
    return exported


@contextmanager
def _refusing(encoder: Encoder, model: Any = None) -> Iterator[None]:
    """Turn a failure of the exporter or the runtime, which share no class of error, into a refusal by name."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        family = f", of the family '{model.config.model_type}'," if model else ""
        cause = f": {error}" if type(error) is ValueError else f" ({type(error).__name__})"
        raise NotExportable(
            f"{encoder.name}{family} cannot be exported to ONNX{cause}. BERT, MiniLM, DistilBERT, RoBERTa, XLM-R and "
            "ELECTRA can be."
        ) from error
