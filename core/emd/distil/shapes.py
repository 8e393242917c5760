"""The shapes that a student can have. They follow from a model's config.json, so this needs no torch."""

import math

import numpy as np

from core.analysis import Frozen
from core.emd.flow.spec import shape_of
from core.encoders import Encoder, files
from core.storage import read_json

NARROWED_FAMILIES = "BERT, MiniLM, DistilBERT, RoBERTa, XLM-R and ELECTRA"
_NARROWED_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra")
# Below this width a product is too small to keep a processor busy, so it is better to drop layers.
_NARROWEST = 128
_FEED_FORWARD_RATIOS = (2.5, 2, 1.5)


class Shape(Frozen):
    layers: int
    width: int
    feed_forward: int

    @property
    def arithmetic(self) -> int:
        """The multiplications for each token."""
        return self.layers * self.width * (4 * self.width + 2 * self.feed_forward)

    def is_narrower(self, other: "Shape") -> bool:
        return (self.width, self.feed_forward) != (other.width, other.feed_forward)

    def name(self, full: "Shape") -> str:
        """Tables call a model so. `full` is the shape of the model that it is cut from."""
        return layers_in_words(self.layers) + f" × {self.width} × {self.feed_forward}" * self.is_narrower(full)


def layers_in_words(layers: int) -> str:
    return "1 layer" if layers == 1 else f"{layers} layers"


def config_of(model: Encoder) -> dict:
    return read_json(files.locate(model.source, model.revision)[0] / "config.json")


def full_shape(model: Encoder) -> Shape:
    described, config = shape_of(model), config_of(model)
    neurons = config.get("intermediate_size") or config.get("hidden_dim")
    feed_forward = neurons if isinstance(neurons, int) else 4 * described.width
    return Shape(layers=described.layers, width=described.width, feed_forward=feed_forward)


def head_size(model: Encoder) -> int | None:
    """A cut in width keeps whole heads of this size. It is None for a model that can be cut only in depth."""
    config = config_of(model)
    heads = config.get("num_attention_heads") or config.get("n_heads")
    if config.get("model_type") not in _NARROWED_TYPES or config.get("is_decoder") or not heads:
        return None
    return shape_of(model).width // heads


def candidate_shapes(
    full: Shape, head: int | None, layers: int | None, width: int | None, feed_forward: int | None
) -> list[Shape]:
    """The shapes that have the given parts, from the slowest to the fastest. Width goes first, and then depth."""
    if head is None:
        depths = [layers] if layers else range(full.layers, 0, -1)
        return [full.model_copy(update={"layers": depth}) for depth in depths]
    narrowest = head * math.ceil(min(_NARROWEST, full.width / 3) / head)
    widths = [width] if width else range(full.width, narrowest - 1, -head)
    sizes = [(layers or full.layers, each, ratio) for each in widths for ratio in _FEED_FORWARD_RATIOS]
    if not layers:
        sizes += [(depth, widths[-1], 2) for depth in range(1, full.layers)]
    shapes = [
        Shape(layers=depth, width=each, feed_forward=feed_forward or min(full.feed_forward, int(ratio * each)))
        for depth, each, ratio in sizes
    ]
    return sorted(dict.fromkeys(shapes), key=lambda shape: -shape.arithmetic)


def source_layers(depth: int, layers: int) -> list[int]:
    """The teacher's layers, from 0, that a narrow student's layers are cut from: the last of each equal stretch."""
    return [math.ceil((layer + 1) * depth / layers) - 1 for layer in range(layers)]


def kept_layers(depth: int, layers: int, keep: str) -> list[int]:
    """The layers that a cut keeps, counted from 0. A spread starts at 0, since the embeddings suit no other."""
    return list(range(layers)) if keep == "first" else np.linspace(0, depth - 1, layers).round().astype(int).tolist()
