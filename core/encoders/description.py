"""What a model's own files say about it. Reading them needs no torch, so pages stay quick."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.encoders.sentence_settings import SentenceSettings, modules_of, optional_json, read_sentence_settings
from core.errors import InputError
from core.storage import read_json

# For a model that states no limit, such as T5, whose positions are relative.
_FALLBACK_MAX_LENGTH = 512
# A tokenizer with no limit saves a huge number in its place.
_NO_LIMIT_ABOVE = 10**9
# These number their positions from the padding index, which costs two of them.
_OFFSET_POSITIONS = re.compile("roberta|camembert|mpnet|longformer|luke|xmod|data2vec-text")


@dataclass(frozen=True)
class Description:
    """A transformer's shape, and how it reads texts by default."""

    architecture: str
    layers: int
    width: int
    heads: int
    head_width: int
    neurons: int
    """The size of a layer's feed-forward part."""
    parameters: int
    """Counted in the weights where they are on disk, and otherwise estimated from the shape."""
    max_length: int
    """The tokens that it reads by default: the maximum of its sentence-transformers settings, or all that it can."""
    position_limit: int | None
    """The tokens that it can read at most, or None if it states no limit."""
    prefix: str
    sentence: SentenceSettings
    has_custom_code: bool
    """Whether it names a class of its own, in whose place transformers would silently load a stock one."""

    @property
    def lower_case(self) -> bool:
        """Whether texts must be put in lower case before they are tokenized."""
        return self.sentence.lower_case


def is_static(folder: Path) -> bool:
    """Tell whether the model in a folder is a table of token vectors, with no layers."""
    is_listed = any(module.kind == "StaticEmbedding" for module in modules_of(folder))
    return is_listed or optional_json(folder / "config.json").get("model_type") == "model2vec"


def asks_for_end_token(folder: Path) -> bool:
    """Tell whether the settings of the tokenizer in a folder ask for an end token after each text."""
    return optional_json(folder / "tokenizer_config.json").get("add_eos_token") is True


def describe(folder: Path, name: str) -> Description:
    """Describe the transformer in `folder`. `name` is what the user calls it."""
    if is_static(folder):
        raise InputError(f"{name} is a static model, which has no layers. Name a transformer model.")
    whole = read_json(folder / "config.json")
    # Models that also see images, and some encoder-decoders, describe the part that reads text one level down.
    config = next((whole[key] for key in ("text_config", "encoder") if isinstance(whole.get(key), dict)), whole)
    layers = _first_size(config, "encoder_layers", "num_hidden_layers", "n_layers", "n_layer", "num_layers")
    width = _first_size(config, "hidden_size", "dim", "n_embd", "d_model", "emb_dim", "n_embed")
    if not layers or not width:
        raise InputError(f"The config.json of {name} gives no depth and width. Name a text model of transformers.")
    heads = _first_size(config, "num_attention_heads", "n_heads", "n_head", "num_heads") or 1
    sentence, limit = read_sentence_settings(folder), position_limit(config)
    return Description(
        architecture=config.get("model_type", ""),
        layers=layers,
        width=width,
        heads=heads,
        head_width=_first_size(config, "head_dim") or width // heads,
        neurons=_first_size(config, "intermediate_size", "hidden_dim", "n_inner") or 4 * width,
        parameters=_count_parameters(folder) or 12 * layers * width**2 + config.get("vocab_size", 0) * width,
        max_length=default_max_length(limit, _sentence_max_length(folder, sentence)),
        position_limit=limit,
        prefix=prefix_of(folder, name),
        sentence=sentence,
        has_custom_code="AutoModel" in (whole.get("auto_map") or ()),
    )


def _first_size(config: dict[str, Any], *keys: str) -> int | None:
    """Return the first positive whole number under any of the keys, since each family has its own names."""
    return next((config[key] for key in keys if isinstance(config.get(key), int) and config[key] > 0), None)


def position_limit(config: dict[str, Any]) -> int | None:
    """Return the most tokens that a model with this config can read, or None if it states no limit."""
    limit = _first_size(config, "max_position_embeddings", "n_positions")
    if limit and _OFFSET_POSITIONS.search(config.get("model_type", "")):
        return limit - 2
    return limit


def default_max_length(*limits: float | None) -> int:
    """Return the lowest of the limits that are really stated, or 512 if there is none."""
    return int(min((each for each in limits if each and each < _NO_LIMIT_ABOVE), default=_FALLBACK_MAX_LENGTH))


def _sentence_max_length(folder: Path, sentence: SentenceSettings) -> int | None:
    """Return the length at which sentence-transformers truncates. Its later versions save that with the tokenizer."""
    if sentence.max_length or not sentence.modules:
        return sentence.max_length
    return optional_json(folder / "tokenizer_config.json").get("model_max_length")


def prefix_of(folder: Path, name: str) -> str:
    """Return the text that goes before every input of a model by default."""
    prompt = read_sentence_settings(folder).prompt
    if prompt is not None:
        return prompt
    # The e5 cards ask for this prefix wherever vectors serve as features, but their files do not carry it.
    return "query: " if re.search(r"(^|-)e5-(small|base|large)(?!-instruct)", Path(name).name) else ""


def _count_parameters(folder: Path) -> int:
    """Count the numbers in a model's safetensors files, from their headers alone."""
    from safetensors import SafetensorError, safe_open

    total = 0
    for file in folder.glob("model*.safetensors"):
        try:
            with safe_open(file, framework="numpy") as weights:
                shapes = [weights.get_slice(key).get_shape() for key in weights.keys()]  # noqa: SIM118
            # Older checkpoints of GPT-2 and its kin also store each layer's attention mask, as (1, 1, n, n).
            total += sum(math.prod(shape) for shape in shapes if shape[:2] != [1, 1])
        except SafetensorError as error:
            raise InputError(f"{file} is damaged ({error}). Download or save the model again.") from error
    return total
