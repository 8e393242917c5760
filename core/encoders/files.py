"""Find a model's files, in a folder or on the Hugging Face Hub, without loading the model."""

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path

from core.access import may_name, require_look_ups, require_own_machine
from core.encoders import hub
from core.encoders.description import is_static
from core.errors import InputError

ADAPTER = "adapter_config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_TOKENIZER_FILES = ("tokenizer*", "vocab.*", "*.model", "*.spm")
_HASHED = (*hub.SETTINGS, "*.safetensors", "[0-9]_*/*.json", "[0-9]_*/*.safetensors")


def canonical(name: str) -> str:
    """A Hub name as it is, or a path made absolute, since a worker may start in another folder."""
    if not _may_be_path(name):
        return name
    path = os.path.expanduser(name)  # noqa: PTH111 (pathlib raises on odd names)
    return str(Path(path).resolve()) if os.path.exists(path) else name  # noqa: PTH110


def split_revision(name: str) -> tuple[str, str | None]:
    """The two parts of `owner/model@revision`. A folder whose name has an @ stays whole."""
    model, _, revision = name.partition("@")
    is_there = may_name(name) and os.path.exists(name)  # noqa: PTH110
    if not (revision and _HUB_NAME.fullmatch(model)) or is_there:
        return name, None
    if may_name(model) and Path(model).is_dir():
        raise InputError(f"{model} is a folder, and only a model on the Hub has revisions. Leave out @{revision}.")
    return model, revision


def _may_be_path(name: str) -> bool:
    """From a visitor, what looks like a Hub name is one, and any other path outside the model folders is refused."""
    require_look_ups()
    if not may_name(name) and _HUB_NAME.fullmatch(name) and ".." not in name:
        return False
    require_own_machine(name)
    return True


def checkpoints_in(name: str) -> list[str]:
    """A Trainer's checkpoints by step, for `FOLDER/checkpoint-*` or a folder that holds no model beside them."""
    parent = os.path.expanduser(name.removesuffix("checkpoint-*") or ".")  # noqa: PTH111
    if not (name and may_name(parent) and os.path.isdir(parent)):  # noqa: PTH112
        return []
    if not name.endswith("*") and hub.has_weights(Path(parent)):
        return []
    found = [(int(step[1]), each) for each in Path(parent).iterdir() if (step := _CHECKPOINT.fullmatch(each.name))]
    return [str(folder) for _, folder in sorted(found)]


def on_disk(name: str, revision: str | None = None) -> Path | None:
    """The folder with the model's settings, where that needs no network."""
    folder = Path(name) if Path(name).is_dir() else hub.stored(name, revision, hub.SETTINGS)[0]
    return folder if folder and (folder / "config.json").is_file() else None


def locate(name: str, revision: str | None = None, *, weights: bool = False) -> tuple[Path, str]:
    """The model's folder and revision: a commit on the Hub, or a hash of a folder's content.

    A PEFT adapter gives a folder in which it is merged into its base, and the two revisions joined by a plus sign.
    """
    own_revision, _, base_revision = (revision or "").partition("+")
    folder, found = own_files(name, own_revision or None, weights)
    if (folder / ADAPTER).is_file():
        from core.encoders import adapters

        # As in transformers, a folder's own weights are the base. On the Hub they may have the adapter merged in.
        is_beside = folder == Path(name) and hub.has_any(folder, ("model*.safetensors", "pytorch_model*"))
        base, of_base = (folder, found) if is_beside else adapters.base_of(folder, name, base_revision, weights)
        found = f"{found}+{of_base}"
        return adapters.merged(name, found, folder, base, weights=weights), found
    if not ((folder / "config.json").is_file() or is_static(folder)):
        cure = f"Name its checkpoints, as in {steps[-1]}" if (steps := checkpoints_in(name)) else ""
        raise InputError(
            f"{name} has no config.json. {cure or 'Name a transformers model, as save_pretrained() writes it'}."
        )
    if weights and not hub.has_weights(folder):
        raise InputError(
            f"{name} has no weights as model.safetensors or pytorch_model.bin. Load it in transformers, call "
            "save_pretrained(FOLDER), and name that folder."
        )
    return folder, found


def own_files(name: str, revision: str | None, weights: bool) -> tuple[Path, str]:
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
    return folder, folder.name


def tokenizer_folder(folder: Path) -> Path:
    """A Trainer that was given no tokenizer saves none in its checkpoints, and people save it beside them."""
    is_bare = _CHECKPOINT.fullmatch(folder.name) and not hub.has_any(folder, _TOKENIZER_FILES)
    return folder.parent if is_bare and hub.has_any(folder.parent, _TOKENIZER_FILES) else folder


def content_revision(path: Path, expected: str | None = None) -> str:
    """A hash of a file, or of the files in a folder that decide a model's vectors."""
    require_own_machine(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    files = [path] if path.is_file() else sorted({file for pattern in _HASHED for file in path.glob(pattern)})
    revision = _hash([*files, *_further_files(path)], path)
    # Format 1 knew no further files.
    if expected not in (None, revision) and expected != _hash(files, path):
        raise InputError(f"{path} has changed since this run was set up. Restore it, or start a new run.")
    return expected or revision


def _further_files(path: Path) -> list[Path]:
    if path.is_file():
        return []
    pickled = [each for each in (path, *path.glob("[0-9]_*/")) if not hub.has_any(each, hub.SAFE_WEIGHTS)]
    found = [file for folder in pickled for pattern in hub.PICKLED_WEIGHTS for file in folder.glob(pattern)]
    if (beside := tokenizer_folder(path)) != path:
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
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
