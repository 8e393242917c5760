"""What a model's own files say about it. Reading them needs no torch, so pages stay quick."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.errors import InputError
from core.storage import read_json

_USUAL_MAX_LENGTH = 512
# These number their positions from the padding index, which costs two of them.
_OFFSET_POSITIONS = re.compile("roberta|camembert|mpnet|longformer|luke|xmod|data2vec-text")
_KNOWN_STAGES = ("Transformer", "Pooling", "Dense", "Normalize")
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_lasttoken": "last",
}
_POOLING_NAMES = {"cls": "cls", "mean": "mean", "max": "max", "lasttoken": "last"}


@dataclass(frozen=True)
class Description:
    architecture: str
    layers: int
    width: int
    parameters: int
    """Read from the weights where they are on disk, else worked out from the shape."""
    max_length: int
    position_limit: int | None
    prefix: str
    lower_case: bool
    own_pooling: str | None
    """None for a plain transformers model."""
    own_heads: tuple[Path, ...]
    own_normalises: bool
    own_unsupported: str | None
    """What the sentence-transformers model does that is not reproduced here."""
    has_own_code: bool = False
    """Whether it names a class of its own, in whose place transformers would silently load a stock one."""
    heads: int = 1
    head_width: int = 1
    neurons: int = 0
    """In a layer's feed-forward part."""


def is_static(folder: Path) -> bool:
    """Whether the model is a table of token vectors, with no layers."""
    is_listed = any(kind == "StaticEmbedding" for kind, _ in modules_of(folder))
    return is_listed or optional_json(folder / "config.json").get("model_type") == "model2vec"


def asks_for_end_token(folder: Path) -> bool:
    return optional_json(folder / "tokenizer_config.json").get("add_eos_token") is True


def describe(folder: Path, name: str) -> Description:
    if is_static(folder):
        raise InputError(f"{name} is a static model, which has no layers. Name a transformer model.")
    whole = read_json(folder / "config.json")
    # Models that also see images, and some encoder-decoders, describe the part that reads text one level down.
    config = next((whole[key] for key in ("text_config", "encoder") if isinstance(whole.get(key), dict)), whole)
    layers = _first(config, "encoder_layers", "num_hidden_layers", "n_layers", "n_layer", "num_layers")
    width = _first(config, "hidden_size", "dim", "n_embd", "d_model", "emb_dim", "n_embed")
    if not layers or not width:
        raise InputError(f"The config.json of {name} gives no depth and width. Name a text model of transformers.")
    architecture = config.get("model_type", "")
    limit = _first(config, "max_position_embeddings", "n_positions")
    if limit and _OFFSET_POSITIONS.search(architecture):
        limit -= 2
    sentence = optional_json(folder / "sentence_bert_config.json")
    modules = modules_of(folder)
    prefix = prefix_of(folder, name)
    usual = _USUAL_MAX_LENGTH
    if modules:
        usual = optional_json(folder / "tokenizer_config.json").get("model_max_length", usual)
    heads = _first(config, "num_attention_heads", "n_heads", "n_head", "num_heads") or 1
    return Description(
        architecture=architecture,
        layers=layers,
        width=width,
        parameters=_parameters(folder) or 12 * layers * width**2 + config.get("vocab_size", 0) * width,
        max_length=int(min(sentence.get("max_seq_length") or usual, limit or _USUAL_MAX_LENGTH)),
        position_limit=limit,
        prefix=prefix,
        lower_case=bool(sentence.get("do_lower_case")),
        own_pooling=next((_pooling(path) for kind, path in modules if kind == "Pooling"), None),
        own_heads=tuple(path for kind, path in modules if kind == "Dense"),
        own_normalises=any(kind == "Normalize" for kind, _ in modules),
        own_unsupported=_unsupported(modules, prefix) or _unsupported_settings(folder, sentence),
        has_own_code="AutoModel" in (whole.get("auto_map") or ()),
        heads=heads,
        head_width=_first(config, "head_dim") or width // heads,
        neurons=_first(config, "intermediate_size", "hidden_dim", "n_inner") or 4 * width,
    )


def _first(config: dict[str, Any], *keys: str) -> int | None:
    return next((config[key] for key in keys if isinstance(config.get(key), int) and config[key] > 0), None)


def optional_json(path: Path) -> dict[str, Any]:
    return read_json(path) if path.is_file() else {}


def modules_of(folder: Path) -> list[tuple[str, Path]]:
    """The stages of a sentence-transformers model."""
    if not (folder / "modules.json").is_file():
        return []
    try:
        listed = json.loads((folder / "modules.json").read_text(encoding="utf-8-sig"))
        return [(module["type"].rpartition(".")[2], folder / module["path"]) for module in listed]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / 'modules.json'} is damaged. Download or save the model again.") from error


def _unsupported(modules: list[tuple[str, Path]], prefix: str) -> str | None:
    kinds = [kind for kind, _ in modules]
    if "Normalize" in kinds and "Dense" in kinds[kinds.index("Normalize") :]:
        return "normalises before a Dense stage"
    for kind, path in modules:
        if kind == "Dense" and optional_json(path / "config.json").get("use_residual"):
            return "has a Dense stage with a residual connection"
        if kind not in _KNOWN_STAGES:
            return f"has a {kind} stage"
        if kind == "Pooling" and not (path / "config.json").is_file():
            return f"lacks {path.name}/config.json, which names its pooling"
        if kind == "Pooling" and _pooling(path) not in _POOLING_NAMES.values():
            return f"pools by {_pooling(path)}"
        if kind == "Pooling" and prefix and not read_json(path / "config.json").get("include_prompt", True):
            return "leaves its prompt out of the pooling"
    return None


def _unsupported_settings(folder: Path, sentence: dict[str, Any]) -> str | None:
    if width := optional_json(folder / "config_sentence_transformers.json").get("truncate_dim"):
        return f"cuts its vectors to {width} dimensions (truncate_dim)"
    return "wraps each text in a chat template" if "message" in (sentence.get("modality_config") or ()) else None


def _pooling(folder: Path) -> str:
    config = optional_json(folder / "config.json")
    if "pooling_mode" in config:
        return _POOLING_NAMES.get(str(config["pooling_mode"]), str(config["pooling_mode"]))
    modes = [_POOLING_FLAGS.get(key, key) for key, on in config.items() if key.startswith("pooling_mode_") and on]
    return "+".join(modes) or "mean"


def prefix_of(folder: Path, name: str) -> str:
    config = optional_json(folder / "config_sentence_transformers.json")
    if default := config.get("default_prompt_name"):
        return str(config.get("prompts", {}).get(default, ""))
    # The e5 cards ask for this prefix wherever vectors serve as features, but their files do not carry it.
    return "query: " if re.search(r"(^|-)e5-(small|base|large)(?!-instruct)", Path(name).name) else ""


def _parameters(folder: Path) -> int:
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
