"""What a program can give as an encoder besides a name: a loaded model, a SentenceTransformer or a function.

`imported` is the one place where the user's code is imported. Only a call from Python or the command line leads to it.
"""

import importlib
import re
import sys
import tempfile
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core.access import is_shared
from core.encoders import files, functions
from core.encoders.encode import encode_anew
from core.encoders.encoder import Encoder, needs_its_code, resolve_encoder, split_name
from core.errors import InputError
from core.storage import atomic, workspace

_MOST_TOKENS = 512


def is_model_with_tokenizer(given: Any) -> bool:
    return isinstance(given, tuple | list) and len(given) == 2 and hasattr(given[1], "convert_ids_to_tokens")


def is_object(given: Any) -> bool:
    if isinstance(given, str | Path | Encoder):
        return isinstance(given, str) and split_name(given)[0] == "python"
    return is_model_with_tokenizer(given) or callable(given) or hasattr(given, "encode")


def imported(name: str) -> Any:
    """What `python:module:function` names. The working folder is searched first."""
    if is_shared():
        raise needs_its_code(name)
    module, _, attribute = split_name(name)[1].rpartition(":")
    if not (module and attribute):
        raise InputError(f"The encoder name '{name}' is incomplete. Write python:module:function.")
    file = Path(module).expanduser() if module.endswith(".py") else None
    sys.path.insert(0, folder := str(file.resolve().parent if file else Path.cwd()))
    try:
        return reduce(getattr, attribute.split("."), importlib.import_module(file.stem if file else module))
    except Exception as error:
        raise InputError(
            f"{name} cannot be imported ({type(error).__name__}: {error}). Check the names, and start in the folder "
            "that holds the module."
        ) from error
    finally:
        sys.path.remove(folder)


def label_of(given: Any) -> str:
    model = given[0] if is_model_with_tokenizer(given) else given
    source = getattr(model, "name_or_path", "") or getattr(getattr(model, "tokenizer", None), "name_or_path", "")
    label = Path(source).name if source else getattr(model, "__name__", type(model).__name__)
    return re.sub(r"[^\w.-]+", "", label).strip(".") or "model"


def as_function(given: Any) -> functions.Function:
    if is_model_with_tokenizer(given):
        return lambda texts: _mean_of_last_layer(given[0], given[1], texts)
    if hasattr(given, "main_input_name") or hasattr(given, "convert_ids_to_tokens"):
        raise InputError("A loaded model needs its tokenizer. Give the encoder as (model, tokenizer).")
    if not callable(function := getattr(given, "encode", given)) or isinstance(given, str):
        raise InputError(f"The encoder is a {type(given).__name__}. Give a function from a list of texts to an array.")
    return function


def _mean_of_last_layer(model: Any, tokenizer: Any, texts: list[str]) -> np.ndarray:
    """Each text goes alone, since nothing is known of how this model treats padding."""
    import torch

    body = model.get_encoder() if model.config.is_encoder_decoder else model
    was_training, vectors = model.training, []
    model.eval()
    try:
        for text in texts:
            ids = tokenizer(text, truncation=True, max_length=min(tokenizer.model_max_length, _MOST_TOKENS)).input_ids
            inputs = torch.tensor([ids], device=model.device)
            with torch.no_grad():
                output = body(input_ids=inputs, attention_mask=torch.ones_like(inputs), output_hidden_states=True)
            states = output["last_hidden_state"] if "last_hidden_state" in output else output["hidden_states"][-1]
            vectors.append(states[0].float().mean(dim=0).cpu().numpy())
    finally:
        model.train(was_training)
    return np.array(vectors)


def saved_copy(given: Any) -> str | None:
    """The folder of a copy in the workspace, which has layers and serves every analysis.

    There is none unless the copy gives the object's own vectors: hooks, a class of its own or a lower precision do not
    survive saving.
    """
    parts = given if is_model_with_tokenizer(given) else [given]
    if not all(hasattr(part, "save_pretrained") for part in parts):
        return None
    expected = functions.FunctionEncoder(label_of(given), as_function(given)).encode(functions.SAMPLE, None)[0]
    root = workspace("saved_models") / "loaded"
    root.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root) as scratch, suppress(Exception):  # any failure means: call it instead
        (copy := Path(scratch) / label_of(given)).mkdir()
        for part in parts:
            part.save_pretrained(str(copy), **({"create_model_card": False} if hasattr(part, "similarity") else {}))
        plain = resolve_encoder(str(copy), prefix="" if len(parts) > 1 else None)
        if functions.are_alike(encode_anew(pd.DataFrame({"text": functions.SAMPLE}), plain), expected):
            with atomic(target := root / files.content_revision(copy)[:8] / copy.name) as place:
                copy.rename(place)
            return str(target)
    return None
