"""What a program can give as an encoder besides a name: a loaded model, a SentenceTransformer or a function.

`imported` is the one place where the user's code is imported. Only a call from Python or the command line leads to it.
"""

import importlib.util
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
from core.encoders import cache, files, functions
from core.encoders.description import default_max_length, position_limit
from core.encoders.encode import encode_anew
from core.encoders.encoder import Encoder, needs_its_code, resolve_encoder, split_name
from core.errors import InputError
from core.storage import atomic, fingerprint, workspace
from core.warnings import warn

# A copy of a SentenceTransformer must also truncate as the original does.
_LONG_TEXT = " ".join(f"This is sentence {number}." for number in range(150))


def is_model_with_tokenizer(given: Any) -> bool:
    """Tell whether something is a pair of (model, tokenizer)."""
    return isinstance(given, tuple | list) and len(given) == 2 and hasattr(given[1], "convert_ids_to_tokens")


def is_object(given: Any) -> bool:
    """Tell whether an encoder was given as a model or a function, or by a `python:` name that stands for one."""
    if isinstance(given, str | Path | Encoder):
        return isinstance(given, str) and split_name(given)[0] == "python"
    return is_model_with_tokenizer(given) or callable(given) or hasattr(given, "encode")


def imported(name: str) -> Any:
    """Import what `python:module:function` names. The working folder is searched first."""
    if is_shared():
        raise needs_its_code(name)
    module, _, attribute = split_name(name)[1].rpartition(":")
    if not (module and attribute):
        raise InputError(f"The encoder name '{name}' is incomplete. Write python:module:function.")
    file = Path(module).expanduser().resolve() if module.endswith(".py") else None
    # The folder stays on the path, as for a script, since a function may import its neighbours late.
    folder = str(file.parent if file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        top = _module_in(file) if file else importlib.import_module(module)
        return reduce(getattr, attribute.split("."), top)
    except Exception as error:
        raise InputError(
            f"{name} cannot be imported ({type(error).__name__}: {error}). Check the names, and start in the folder "
            "that holds the module."
        ) from error


def _module_in(file: Path) -> Any:
    """Import a file under a name made from its path, since two folders can each have an encoder.py."""
    spec: Any = importlib.util.spec_from_file_location(f"{file.stem}_{fingerprint(str(file))}", file)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _is_altered(model: Any) -> bool:
    """Tell whether the user has hooked or patched a model, which a saved copy would lose.

    Such a change may act only on texts that no sample holds. torch has no public list of hooks.
    """
    if not hasattr(model, "modules"):
        return False
    for module in model.modules():
        hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        if vars(module).get("forward"):
            hooks.append(module.forward)
        for hook in hooks:
            function = getattr(hook, "func", hook)  # of a functools.partial
            if not str(getattr(function, "__module__", "")).startswith("transformers."):
                return True
    return False


def label_of(given: Any) -> str:
    """Return a short name for a model or a function, which is safe as the name of a folder."""
    model = given[0] if is_model_with_tokenizer(given) else given
    source = getattr(model, "name_or_path", "") or getattr(getattr(model, "tokenizer", None), "name_or_path", "")
    label = Path(source).name if source else getattr(model, "__name__", type(model).__name__)
    return re.sub(r"[^\w.-]+", "", label).strip(".") or "model"


def as_function(given: Any) -> functions.Function:
    """Return a function from a list of texts to their vectors, for any object that may serve as an encoder."""
    if is_model_with_tokenizer(given):
        return lambda texts: _mean_of_last_layer(given[0], given[1], texts)
    if hasattr(given, "main_input_name") or hasattr(given, "convert_ids_to_tokens"):
        raise InputError("A loaded model needs its tokenizer. Give the encoder as (model, tokenizer).")
    function = getattr(given, "encode", given)
    if not callable(function) or isinstance(given, str):
        raise InputError(f"The encoder is a {type(given).__name__}. Give a function from a list of texts to an array.")
    return function


def _mean_of_last_layer(model: Any, tokenizer: Any, texts: list[str]) -> np.ndarray:
    """Return the mean of the last layer for each text.

    Each text goes alone, since nothing is known of how this model treats padding.
    """
    import torch

    body = model.get_encoder() if model.config.is_encoder_decoder else model
    limit = default_max_length(tokenizer.model_max_length, position_limit(model.config.to_dict()))
    was_training, vectors = model.training, []
    model.eval()
    try:
        for text in texts:
            ids = tokenizer(text, verbose=False).input_ids
            if len(ids) > limit:
                warn(
                    f"Some texts are longer than the {limit} tokens that {label_of((model, tokenizer))} reads, and "
                    "only their start was read.",
                    "truncated_texts",
                )
                ids = tokenizer(text, truncation=True, max_length=limit).input_ids
            inputs = torch.tensor([ids], device=model.device)
            with torch.no_grad():
                output = body(input_ids=inputs, attention_mask=torch.ones_like(inputs), output_hidden_states=True)
            states = output["last_hidden_state"] if "last_hidden_state" in output else output["hidden_states"][-1]
            vectors.append(states[0].float().mean(dim=0).cpu().numpy())
    finally:
        model.train(was_training)
    return np.array(vectors)


def saved_copy(given: Any) -> str | None:
    """Save a loaded model in the workspace and return the folder, which has layers and serves every analysis.

    Return None unless the copy gives the object's own vectors. Hooks, a custom class and a lower precision do not
    survive saving, and some settings of sentence-transformers are not reproduced here.
    """
    parts = given if is_model_with_tokenizer(given) else [given]
    if not all(hasattr(part, "save_pretrained") for part in parts) or _is_altered(parts[0]):
        return None
    is_sentence_transformer = hasattr(given, "similarity")
    texts = [*functions.SAMPLE, _LONG_TEXT] if is_sentence_transformer else functions.SAMPLE
    expected = functions.FunctionEncoder(label_of(given), as_function(given)).encode(texts, None)[0]
    root = workspace("saved_models") / "loaded"
    root.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root) as scratch, suppress(Exception):  # any failure means: call it instead
        copy = Path(scratch) / label_of(given)
        copy.mkdir()
        for part in parts:
            part.save_pretrained(str(copy), **({"create_model_card": False} if is_sentence_transformer else {}))
        encoder = resolve_encoder(str(copy), prefix="" if is_model_with_tokenizer(given) else None)
        found = encode_anew(pd.DataFrame({"text": texts}), encoder)
        cache.clear_cache(str(copy))  # an adapter was merged under this temporary name
        if functions.are_alike(found, expected):
            target = root / files.content_revision(copy)[:8] / copy.name
            with atomic(target) as place:
                copy.rename(place)
            return str(target)
    return None
