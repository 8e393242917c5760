"""PEFT adapters. Each is merged into its base once, in the cache, and is an ordinary model from there on."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from core.encoders import cache, files, hub
from core.errors import InputError
from core.progress import report
from core.storage import atomic, read_json

_COPIED = (*hub.SETTINGS, *hub.VOCABULARIES, "[0-9]_*/*")
_MERGE_IT = "Merge it with merge_and_unload(), call save_pretrained(FOLDER), and name that folder"


def base_of(folder: Path, name: str, revision: str, weights: bool) -> tuple[Path, str]:
    config = read_json(folder / files.ADAPTER)
    if not isinstance(base := config.get("base_model_name_or_path"), str) or not base:
        raise InputError(f"{name} is an adapter that does not name its base. Set base_model_name_or_path in it.")
    if (source := files.canonical(base)) == name:
        raise InputError(f"{name} is an adapter that names itself as its base. Mend base_model_name_or_path in it.")
    try:
        asked = revision or (None if Path(source).is_dir() else config.get("revision"))
        return files.locate(source, asked, weights=weights)
    except InputError as error:
        raise InputError(f"{name} is an adapter for {base}. {error}") from error


def merged(name: str, revision: str, adapter: Path, base: Path, *, weights: bool) -> Path:
    """The adapter's own tokenizer and pooling outrank those of the base."""
    if (target := cache.merged_folder(name, revision, weights=weights)).is_dir():
        return target
    with atomic(target) as scratch:
        for source in files.tokenizer_folder(base), base, adapter:
            for file in (file for pattern in _COPIED for file in source.glob(pattern) if file.is_file()):
                if file.name != files.ADAPTER and not file.name.endswith(".index.json"):
                    (copy := scratch / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
        if weights:
            report(0, f"Merging {name} into its base")
            _merged_model(name, adapter, base).save_pretrained(scratch)
            cache.record_source(name)
    return target


def _merged_model(name: str, adapter: Path, base: Path) -> Any:
    """The layers alone are merged. A head that was trained with the adapter is left out."""
    import transformers

    from core.encoders.loading import explaining_failure, load_pretrained, require_whole

    try:
        import peft
    except ImportError:
        raise InputError(f"{name} is a PEFT adapter, which needs that library: pip install peft") from None
    with explaining_failure(name):
        config = peft.PeftConfig.from_pretrained(str(adapter))
    if config.is_prompt_learning or config.is_adaption_prompt:
        raise InputError(f"{name} adds learned tokens and changes no weights. Pass it as a function from Python.")
    with explaining_failure(name), _alone(base) as plain:
        model, missing = load_pretrained(transformers.AutoModel, plain)
        saved = peft.load_peft_weights(str(adapter), device="cpu")
    require_whole(model, missing, f"The base of {name}")

    # The keys start with the path to the layers in whichever class was trained.
    parts = {part for part, _ in model.named_children()}
    inside = {re.sub(rf"^base_model\.model\.({model.base_model_prefix}\.)?", "", key): saved[key] for key in saved}
    inside = {key: value for key, value in inside.items() if key.partition(".")[0] in parts}
    whole = {key: inside.pop(key) for key in inside.keys() & model.state_dict().keys()}
    config.base_model_name_or_path = config.task_type = config.modules_to_save = None
    with explaining_failure(name):
        model.load_state_dict(whole, strict=False)
        adapted = peft.get_peft_model(model, config)
        found = peft.set_peft_model_state_dict(adapted, {f"base_model.model.{key}": inside[key] for key in inside})
    if not inside or found.unexpected_keys:
        raise InputError(f"The weights of the adapter {name} do not match the layers of its base. {_MERGE_IT}.")
    return adapted.merge_and_unload()


@contextmanager
def _alone(base: Path) -> Iterator[Path]:
    """transformers would load an adapter that lies beside the weights by itself."""
    if not (base / files.ADAPTER).is_file():
        yield base
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in base.iterdir():
            if file.is_file() and not file.name.startswith("adapter_"):
                shutil.copyfile(file, Path(folder) / file.name)
        yield Path(folder)
