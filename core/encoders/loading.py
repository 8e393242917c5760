"""Load a transformers model and its tokenizer: tensors only, no remote code, float32."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers

from core.devices import has_bfloat16
from core.encoders import files
from core.encoders.description import asks_for_end_token
from core.errors import InputError, is_out_of_memory

_UNTRAINED_SEED = 0
# Parts that checkpoints may lack and that no hidden state passes through.
_UNUSED_PARTS = ("pooler", "mask_emb")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for a block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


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
    """The model in a folder, and the names of the weights that the folder lacks or holds in another shape."""
    model, found = auto_class.from_pretrained(
        folder, dtype=torch.float32, weights_only=True, trust_remote_code=False, output_loading_info=True, **options
    )
    return model, sorted({*found["missing_keys"], *(key[0] for key in found["mismatched_keys"])})


@lru_cache(maxsize=4)
def load_tokenizer(source: str, revision: str | None, end_token: bool = True) -> Any:
    folder = files.tokenizer_folder(files.locate(source, revision)[0])
    with explaining_failure(f"The tokenizer of {source}"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Without its files transformers builds a tokenizer that knows special tokens alone, and every word is unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError(f"{source} has no tokenizer files. Save them beside it with tokenizer.save_pretrained().")
    # transformers ignores this setting beside a tokenizer.json, and e5-mistral pools on the token that it adds.
    if (
        end_token
        and asks_for_end_token(folder)
        and (plain := tokenizer("a")["input_ids"])[-1:] != [tokenizer.eos_token_id]
    ):
        tokenizer.add_bos_token, tokenizer.add_eos_token = plain[:1] == [tokenizer.bos_token_id], True
    return tokenizer


def load_model(source: str, revision: str | None, *, untrained: bool = False) -> Any:
    """The stack of layers that reads text, on the CPU: of an encoder-decoder model, its encoder."""
    folder, _ = files.locate(source, revision, weights=not untrained)
    missing: list[str] = []
    with explaining_failure(source):
        if untrained:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            with seeded(_UNTRAINED_SEED):
                model = transformers.AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
        else:
            model, missing = load_pretrained(transformers.AutoModel, folder)
    require_whole(model, missing, source)
    if _has_decoder_beside(model):
        model = model.get_encoder()
    model = next((getattr(model, part) for part in ("text_model", "language_model") if hasattr(model, part)), model)
    if model.main_input_name != "input_ids":
        raise InputError(f"{source} does not read text. Name a text model.")
    model.config.use_cache = False
    return model.eval()


def require_whole(model: Any, missing: list[str], name: str) -> None:
    unused = (*_UNUSED_PARTS, "decoder") if _has_decoder_beside(model) else _UNUSED_PARTS
    if missing := [key for key in missing if not any(part in key for part in unused)]:
        raise InputError(
            f"{name} lacks {len(missing)} weights, such as {missing[0]}, so its vectors would be partly random. "
            "Save the whole model again, with a config.json that matches it."
        )


def _has_decoder_beside(model: Any) -> bool:
    return model.config.is_encoder_decoder or (hasattr(model, "encoder") and hasattr(model, "decoder"))


def is_mixed(model: Any, *, wanted: bool) -> bool:
    """Emulated bfloat16 is slower than float32. The first DeBERTa masks with the lowest float32, which overflows it."""
    return wanted and model.config.model_type != "deberta" and has_bfloat16(model.device)


def mixed_precision(model: Any, *, wanted: bool) -> torch.autocast:
    return torch.autocast(model.device.type, torch.bfloat16, enabled=is_mixed(model, wanted=wanted))
