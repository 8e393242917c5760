"""Load weights from a folder with transformers: tensors only, no remote code, float32."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from core.errors import InputError, is_out_of_memory

# Parts that checkpoints may lack and that no hidden state passes through.
_UNUSED_PARTS = ("pooler", "mask_emb")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@contextmanager
def explaining_failure(what: str) -> Iterator[None]:
    """Turn whatever transformers raises while it loads `what` into a message for the user."""
    try:
        yield
    except pickle.UnpicklingError as error:
        raise InputError(
            f"The weights of {what} are damaged, or are a pickle that holds more than tensors and could run code. "
            "Download it again, or if you trust it, load it yourself and call save_pretrained(FOLDER)."
        ) from error
    except Exception as error:
        if is_out_of_memory(error):
            raise
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"{what} cannot be loaded ({cause}). Name a text model that transformers supports by itself; "
            "code that comes with a model is never run."
        ) from error


def load_pretrained(auto_class: Any, folder: Path, **options: Any) -> tuple[Any, list[str]]:
    """Load a model with `auto_class`. Also return the weights that the folder lacks or holds in another shape."""
    model, found = auto_class.from_pretrained(
        folder, dtype=torch.float32, weights_only=True, trust_remote_code=False, output_loading_info=True, **options
    )
    return model, sorted({*found["missing_keys"], *(key[0] for key in found["mismatched_keys"])})


def require_whole(model: Any, missing: list[str], name: str) -> None:
    """Refuse a model if any of the `missing` weights would affect its hidden states."""
    unused = (*_UNUSED_PARTS, "decoder") if has_decoder(model) else _UNUSED_PARTS
    missing = [key for key in missing if not any(part in key for part in unused)]
    if missing:
        raise InputError(
            f"{name} lacks {len(missing)} weights, such as {missing[0]}, so its vectors would be partly random. "
            "Save the whole model again, with a config.json that matches it."
        )


def has_decoder(model: Any) -> bool:
    """Tell whether a model has a decoder beside its encoder."""
    return model.config.is_encoder_decoder or (hasattr(model, "encoder") and hasattr(model, "decoder"))
