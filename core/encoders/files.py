"""Find a model's files, in a folder or on the Hugging Face Hub, without loading the model."""

import hashlib
import logging
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from core.access import may_name, require_look_ups, require_own_machine
from core.errors import InputError
from core.progress import report, warn

_SETTINGS = ("*.json", "*.txt", "*.model")
_WEIGHTS = ("model*.safetensors", "*_Dense*/model.safetensors")
_OTHER_VOCABULARIES = ("*.codes", "*.spm")
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_ANSWER_SECONDS = 15


def canonical(name: str) -> str:
    """A Hub name as it is, or a path made absolute, since a worker may start in another folder."""
    if not _may_be_path(name):
        return name
    path = os.path.expanduser(name)  # noqa: PTH111 (pathlib raises on odd names)
    return str(Path(path).resolve()) if os.path.exists(path) else name  # noqa: PTH110


def _may_be_path(name: str) -> bool:
    """From a visitor, what looks like a Hub name is one, and any other path outside the model folders is refused."""
    require_look_ups()
    if not may_name(name) and _HUB_NAME.fullmatch(name) and ".." not in name:
        return False
    require_own_machine(name)
    return True


def on_disk(name: str) -> Path | None:
    """The folder with the model's settings, where that needs no network."""
    folder = Path(name) if Path(name).is_dir() else _stored(name, None, _SETTINGS)[0]
    return folder if folder and (folder / "config.json").is_file() else None


def locate(name: str, revision: str | None = None, *, weights: bool = False) -> tuple[Path, str]:
    """The model's folder and revision: a commit on the Hub, or a hash of a folder's content."""
    may_be_path = _may_be_path(name)
    if may_be_path and Path(name).is_dir():
        folder, found = Path(name), content_revision(Path(name), revision)
    elif may_be_path and Path(name).is_file():
        raise InputError(
            f"{name} is a file, and a model is a folder. For word vectors write sif:{name} or mean:{name}; "
            "for sentence vectors computed elsewhere use `encoderscope vectors import`."
        )
    elif _HUB_NAME.fullmatch(name):
        folder = _snapshot(name, revision, weights)
        found = folder.name
    else:
        raise InputError(f"'{name}' is neither a folder nor a Hugging Face name (owner/model). Check the spelling.")
    if not (folder / "config.json").is_file():
        raise InputError(f"{name} has no config.json. Name a transformers model, as save_pretrained() writes it.")
    if weights and not has_weights(folder):
        raise InputError(
            f"{name} has no safetensors weights, and pickled weights are never opened because they can run code. "
            "If you trust it, load it in transformers, call save_pretrained(FOLDER), and name that folder."
        )
    return folder, found


def content_revision(path: Path, expected: str | None = None) -> str:
    """A hash of a file, or of the files in a folder that decide a model's vectors."""
    require_own_machine(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    patterns = [*_SETTINGS, "*.safetensors", "[0-9]_*/*.json", "[0-9]_*/*.safetensors"]
    files = [path] if path.is_file() else sorted({file for pattern in patterns for file in path.glob(pattern)})
    digest = hashlib.sha256()
    for file in files:
        stat = file.stat()
        digest.update(file.relative_to(path).as_posix().encode())
        digest.update(_file_hash(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    revision = digest.hexdigest()[:24]
    if expected not in (None, revision):
        raise InputError(f"{path} has changed since this run was set up. Restore it, or start a new run.")
    return revision


@lru_cache(maxsize=256)
def _file_hash(file: Path, *stamps: int) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def has_weights(folder: Path) -> bool:
    return any(folder.glob("model*.safetensors"))


def _snapshot(name: str, revision: str | None, weights: bool) -> Path:
    """Prefer the copy on disk: it works offline, and a study keeps to one revision."""
    patterns = _SETTINGS + _OTHER_VOCABULARIES + _WEIGHTS * weights
    folder, is_whole = _stored(name, revision, patterns)
    if not folder or not (folder / "config.json").is_file() or (weights and not has_weights(folder)):
        return _download(name, revision, patterns)
    if not is_whole and not _completed(name, folder, patterns):
        warn(
            f"Another program downloaded part of {name}, and the Hugging Face Hub cannot be reached to fetch the rest. "
            "If it has a pooling or a maximum length of its own, check that the run uses them."
        )
    return folder


def _stored(name: str, revision: str | None, patterns: tuple[str, ...]) -> tuple[Path | None, bool]:
    """The copy in the Hugging Face cache, and whether it is known to hold every file that is wanted."""
    from huggingface_hub import errors

    try:
        folder = _fetch(name, revision, patterns, offline=True)
    except errors.IncompleteSnapshotError as error:
        return Path(error.snapshot_path), False
    except (OSError, ValueError):
        return None, False
    # Only with this listing could the library tell. transformers alone leaves out the files that name the pooling.
    return folder, (folder.parents[1] / "trees" / f"{folder.name}.json").is_file()


@lru_cache(maxsize=64)
def _completed(name: str, folder: Path, patterns: tuple[str, ...]) -> bool:
    """The download is tried once in a process, so that working offline costs one wait at most."""
    with suppress(InputError, OSError):
        return _download(name, folder.name, patterns) == folder
    return False


def _download(name: str, revision: str | None, patterns: tuple[str, ...]) -> Path:
    from huggingface_hub import HfApi, errors

    report(0, f"Downloading {name}")
    try:
        # The download itself would wait for ever on a network that swallows requests.
        HfApi().model_info(name, timeout=_ANSWER_SECONDS)
        return _fetch(name, revision, patterns, offline=False)
    except Exception as error:
        answer = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        if isinstance(error, errors.RevisionNotFoundError):
            raise InputError(f"The Hugging Face Hub has no revision {revision} of {name}. Start a new run.") from error
        if isinstance(error, errors.HFValidationError) or (
            isinstance(answer, errors.HfHubHTTPError) and answer.response.status_code in (400, 401, 403, 404)
        ):
            raise InputError(
                f"The Hugging Face Hub has no model '{name}' that you may read, and no folder has that name. "
                "Check the spelling (owner/model); for a private or gated model run `hf auth login`."
            ) from error
        if isinstance(error, OSError) and error.errno:
            raise
        raise InputError(
            f"'{name}' is not on this machine, and the Hugging Face Hub cannot be reached. "
            "Check the network and HF_HUB_OFFLINE, or name a folder that holds the model."
        ) from error


def _fetch(name: str, revision: str | None, patterns: tuple[str, ...], *, offline: bool) -> Path:
    from huggingface_hub import snapshot_download, utils

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    utils.disable_progress_bars()
    return Path(
        snapshot_download(
            name,
            revision=revision,
            allow_patterns=list(patterns),
            ignore_patterns=_OTHER_RUNTIMES,
            local_files_only=offline,
            etag_timeout=_ANSWER_SECONDS,
        )
    )
