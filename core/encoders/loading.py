"""Load a transformers model and its tokenizer: safetensors only, no remote code, float32."""

from functools import lru_cache
from typing import Any

import torch
import transformers

from core.encoders import files
from core.errors import InputError

_UNTRAINED_SEED = 0
# Parts that checkpoints may lack and that no hidden state passes through.
_UNUSED_PARTS = ("pooler", "mask_emb")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@lru_cache(maxsize=4)
def load_tokenizer(source: str, revision: str | None) -> Any:
    folder, _ = files.locate(source, revision)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        raise InputError(unloadable(f"The tokenizer of {source}", error)) from error
    # Without its files transformers builds a tokenizer that knows special tokens alone, and every word is unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError(f"{source} has no tokenizer files. Save them beside it with tokenizer.save_pretrained().")
    return tokenizer


def load_model(source: str, revision: str | None, *, untrained: bool = False) -> Any:
    """The stack of layers that reads text, on the CPU: of an encoder-decoder model, its encoder."""
    folder, _ = files.locate(source, revision, weights=not untrained)
    missing: list[str] = []
    try:
        if untrained:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(_UNTRAINED_SEED)
                model = transformers.AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
        else:
            model, loading = transformers.AutoModel.from_pretrained(
                folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
            unused = (*_UNUSED_PARTS, "decoder") if _has_decoder_beside(model) else _UNUSED_PARTS
            missing = sorted(key for key in loading["missing_keys"] if not any(part in key for part in unused))
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(unloadable(source, error)) from error
    if missing:
        raise InputError(
            f"{source} lacks {len(missing)} weights, such as {missing[0]}, so its vectors would be partly random. "
            "Save the whole model again, with a config.json that matches it."
        )
    if _has_decoder_beside(model):
        model = model.get_encoder()
    model = next((getattr(model, part) for part in ("text_model", "language_model") if hasattr(model, part)), model)
    if model.main_input_name != "input_ids":
        raise InputError(f"{source} does not read text. Name a text model.")
    model.config.use_cache = False
    return model.eval()


def _has_decoder_beside(model: Any) -> bool:
    return model.config.is_encoder_decoder or (hasattr(model, "encoder") and hasattr(model, "decoder"))


def unloadable(what: str, error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0][:200]
    return (
        f"{what} cannot be loaded ({cause}). Name a text model that transformers supports by itself; "
        "code that comes with a model is never run."
    )
