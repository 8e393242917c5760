"""Load the model and the tokenizer of a pinned encoder, and choose the precision that it trains in."""

from functools import lru_cache
from typing import Any

import torch
import transformers

from core.devices import has_bfloat16, seeded
from core.encoders import files
from core.encoders.description import asks_for_end_token
from core.encoders.pretrained import explaining_failure, has_decoder, load_pretrained, require_whole
from core.errors import InputError

_UNTRAINED_SEED = 0


@lru_cache(maxsize=4)
def load_tokenizer(source: str, revision: str | None, end_token: bool = True) -> Any:
    """Load a model's tokenizer. With `end_token` it adds the end token if its settings ask for one."""
    folder = files.tokenizer_folder(files.locate(source, revision)[0])
    with explaining_failure(f"The tokenizer of {source}"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Without its files transformers builds a tokenizer that knows special tokens alone, and every word is unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError(f"{source} has no tokenizer files. Save them beside it with tokenizer.save_pretrained().")
    # transformers ignores this setting beside a tokenizer.json, and e5-mistral pools on the token that it adds.
    if end_token and asks_for_end_token(folder):
        ids = tokenizer("a")["input_ids"]
        if ids[-1:] != [tokenizer.eos_token_id]:
            tokenizer.add_bos_token, tokenizer.add_eos_token = ids[:1] == [tokenizer.bos_token_id], True
    return tokenizer


def load_model(source: str, revision: str | None, *, untrained: bool = False) -> Any:
    """Load the stack of layers that reads text, on the CPU. Of an encoder-decoder model that is the encoder.

    With `untrained` it has random weights, from a fixed seed.
    """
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
    if has_decoder(model):
        model = model.get_encoder()
    model = next((getattr(model, part) for part in ("text_model", "language_model") if hasattr(model, part)), model)
    if model.main_input_name != "input_ids":
        raise InputError(f"{source} does not read text. Name a text model.")
    model.config.use_cache = False
    return model.eval()


def is_mixed(model: Any, *, wanted: bool) -> bool:
    """Tell whether mixed precision is wanted and suits this model and its device.

    The first DeBERTa masks with the lowest float32, which overflows bfloat16.
    """
    return wanted and model.config.model_type != "deberta" and has_bfloat16(model.device)


def mixed_precision(model: Any, *, wanted: bool) -> torch.autocast:
    """Return a context in which the model computes in bfloat16, if `is_mixed` says so."""
    return torch.autocast(model.device.type, torch.bfloat16, enabled=is_mixed(model, wanted=wanted))
