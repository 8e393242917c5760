"""Find a model's files, in a folder or on the Hugging Face Hub, without loading the model."""

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path

from core.access import may_name, require_look_ups, require_own_machine
from core.encoders import adapters, hub
from core.encoders.description import is_static
from core.errors import InputError
from core.storage import read_json

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_TOKENIZER_FILES = ("tokenizer*", "vocab.*", "*.model", "*.spm")
_HASHED = (*hub.SETTINGS, "*.safetensors", "[0-9]_*/*.json", "[0-9]_*/*.safetensors")


def canonical(name: str) -> str:
    """Return a Hub name as it is, and a path made absolute, since a worker may start in another folder."""
    if not _may_be_path(name):
        return name
    path = os.path.expanduser(name)  # noqa: PTH111 (pathlib raises on odd names)
    return str(Path(path).resolve()) if os.path.exists(path) else name  # noqa: PTH110


def split_revision(name: str) -> tuple[str, str | None]:
    """Split `owner/model@revision` into the model and the revision. A folder whose name has an @ stays whole."""
    model, _, revision = name.partition("@")
    is_there = may_name(name) and os.path.exists(name)  # noqa: PTH110
    if not (revision and _HUB_NAME.fullmatch(model)) or is_there:
        return name, None
    if may_name(model) and Path(model).is_dir():
        raise InputError(f"{model} is a folder, and only a model on the Hub has revisions. Leave out @{revision}.")
    return model, revision


def _may_be_path(name: str) -> bool:
    """Tell whether a name may be read as a path.

    On a shared dashboard, what looks like a Hub name is one, and any other path outside the model folders is refused.
    """
    require_look_ups()
    if not may_name(name) and _HUB_NAME.fullmatch(name) and ".." not in name:
        return False
    require_own_machine(name)
    return True


def checkpoints_in(name: str) -> list[str]:
    """Return a Trainer's checkpoints in order, for `FOLDER/checkpoint-*` or a folder with no model beside them."""
    parent = os.path.expanduser(name.removesuffix("checkpoint-*") or ".")  # noqa: PTH111
    if not (name and may_name(parent) and os.path.isdir(parent)):  # noqa: PTH112
        return []
    if not name.endswith("*") and hub.has_weights(Path(parent)):
        return []
    checkpoints = [each for each in Path(parent).iterdir() if _CHECKPOINT.fullmatch(each.name)]
    return [str(each) for each in sorted(checkpoints, key=lambda each: int(each.name.rpartition("-")[2]))]


def on_disk(name: str, revision: str | None = None) -> Path | None:
    """Return the folder with a model's settings if it is on this machine, without using the network."""
    folder = Path(name) if Path(name).is_dir() else hub.stored(name, revision, hub.SETTINGS)[0]
    return folder if folder and (folder / "config.json").is_file() else None


def locate(
    name: str, revision: str | None = None, *, weights: bool = False, all_settings: bool = False
) -> tuple[Path, str]:
    """Return a model's folder and revision, and download the model if it is not on this machine.

    The revision is a commit on the Hub, or a hash of a folder's content. A PEFT adapter gives a folder in which it is
    merged into its base, and the two revisions joined by a plus sign.

    Args:
        name: A Hugging Face name or the path of a folder.
        revision: The revision that it must have. By default it is the one on this machine, or else the latest.
        weights: Whether the weights are needed, or only the settings and the tokenizer.
        all_settings: Whether to refuse a partial download that may lack the sentence-transformers settings.
    """
    top_revision, _, base_revision = (revision or "").partition("+")
    folder, found = _fetched(name, top_revision or None, weights, all_settings)
    if (folder / hub.ADAPTER).is_file():
        # As in transformers, a folder's own weights are the base. On the Hub they may have the adapter merged in.
        if folder == Path(name) and hub.has_any(folder, ("model*.safetensors", "pytorch_model*")):
            base, base_revision = folder, found
        else:
            base, base_revision = _base_of(folder, name, base_revision, weights, all_settings)
        found = f"{found}+{base_revision}"
        settings_from = tokenizer_folder(base), base, tokenizer_folder(folder), folder
        return adapters.merged(name, found, folder, base, settings_from, weights=weights), found
    if not ((folder / "config.json").is_file() or is_static(folder)):
        checkpoints = checkpoints_in(name)
        if checkpoints:
            raise InputError(f"{name} has no config.json. Name its checkpoints, as in {checkpoints[-1]}.")
        raise InputError(f"{name} has no config.json. Name a transformers model, as save_pretrained() writes it.")
    if weights and not hub.has_weights(folder):
        raise InputError(
            f"{name} has no weights as model.safetensors or pytorch_model.bin. Load it in transformers, call "
            "save_pretrained(FOLDER), and name that folder."
        )
    return folder, found


def _base_of(adapter: Path, name: str, revision: str, weights: bool, all_settings: bool) -> tuple[Path, str]:
    """Return the folder and the revision of an adapter's base model."""
    base = adapters.base_name(adapter, name)
    try:
        source = canonical(base)
        trained_on = None if Path(source).is_dir() else read_json(adapter / hub.ADAPTER).get("revision")
        folder, found = _fetched(source, revision or trained_on, weights, all_settings)
    except InputError as error:
        raise InputError(f"{name} is an adapter for {base}. {error}") from error
    if not (folder / "config.json").is_file():
        raise InputError(f"{name} is an adapter for {base}, which is no whole model. Mend base_model_name_or_path.")
    return folder, found


def _fetched(name: str, revision: str | None, weights: bool, all_settings: bool) -> tuple[Path, str]:
    """Return the folder and the revision of a name as it stands, be it a model or an adapter."""
    may_be_path = _may_be_path(name)
    if may_be_path and Path(name).is_dir():
        return Path(name), content_revision(Path(name), revision)
    if may_be_path and Path(name).is_file():
        raise InputError(
            f"{name} is a file, and a model is a folder. For word vectors write sif:{name} or mean:{name}; "
            "for sentence vectors computed elsewhere use `encoderscope vectors import`."
        )
    if not _HUB_NAME.fullmatch(name):
        raise InputError(f"'{name}' is neither a folder nor a Hugging Face name (owner/model). Check the spelling.")
    folder = hub.snapshot(name, revision, weights=weights)
    if all_settings:
        hub.require_sentence_settings(name, folder)
    return folder, folder.name


def tokenizer_folder(folder: Path) -> Path:
    """Return the folder that holds a model's tokenizer.

    A Trainer that was given no tokenizer saves none in its checkpoints, and people save it beside them.
    """
    is_bare = _CHECKPOINT.fullmatch(folder.name) and not hub.has_any(folder, _TOKENIZER_FILES)
    return folder.parent if is_bare and hub.has_any(folder.parent, _TOKENIZER_FILES) else folder


def content_revision(path: Path, expected: str | None = None) -> str:
    """Return a hash of a file, or of the files in a folder that decide a model's vectors.

    With `expected`, any other hash is refused.
    """
    require_own_machine(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    files = [path] if path.is_file() else sorted({file for pattern in _HASHED for file in path.glob(pattern)})
    revision = _hash([*files, *_pickles_and_shared_tokenizer(path)], path)
    require_unchanged(path, revision, expected)
    return revision


def require_unchanged(path: Path, revision: str, expected: str | None) -> None:
    """Refuse a file or a folder whose revision is not the expected one, if one is expected."""
    if expected not in (None, revision):
        raise InputError(f"{path} has changed since this run was set up. Restore it, or start a new run.")


def _pickles_and_shared_tokenizer(path: Path) -> list[Path]:
    """Return the pickled weights that are loaded for want of safetensors, and a tokenizer beside a checkpoint."""
    if path.is_file():
        return []
    pickled = [each for each in (path, *path.glob("[0-9]_*/")) if not hub.has_any(each, hub.SAFE_WEIGHTS)]
    found = [file for folder in pickled for pattern in hub.PICKLED_WEIGHTS for file in folder.glob(pattern)]
    beside = tokenizer_folder(path)
    if beside != path:
        found += [file for pattern in _TOKENIZER_FILES for file in beside.glob(pattern) if file.is_file()]
    return sorted(set(found))


def _hash(files: list[Path], root: Path) -> str:
    digest = hashlib.sha256()
    for file in files:
        stat = file.stat()
        digest.update(Path(os.path.relpath(file, root)).as_posix().encode())
        digest.update(_file_hash(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return digest.hexdigest()[:24]


@lru_cache(maxsize=256)
def _file_hash(file: Path, *stamps: int) -> bytes:
    """Hash a file. `stamps` are its size and times, so that a changed file is read again."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
