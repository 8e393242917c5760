"""Find a model's files, in a folder or on the Hugging Face Hub, without loading the model."""

import hashlib
import logging
import re
from functools import lru_cache
from pathlib import Path

from core.errors import InputError
from core.progress import report

_SETTINGS = ["*.json", "*.txt", "*.model"]
_WEIGHTS = ["model*.safetensors", "*_Dense/model.safetensors"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_ANSWER_SECONDS = 10


def canonical(name: str) -> str:
    """A Hub name as it is, or a path made absolute, since a worker may start in another folder."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name


def locate(name: str, revision: str | None = None, *, weights: bool = False) -> tuple[Path, str]:
    """The model's folder and revision: a commit on the Hub, or a hash of a folder's content."""
    if Path(name).is_dir():
        folder, found = Path(name), content_revision(Path(name), revision)
    elif Path(name).is_file():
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
    if weights and not _has_weights(folder):
        raise InputError(
            f"{name} has no safetensors weights, and pickled weights are never opened because they can run code. "
            "If you trust it, load it in transformers, call save_pretrained(FOLDER), and name that folder."
        )
    return folder, found


def content_revision(path: Path, expected: str | None = None) -> str:
    """A hash of a file, or of the files in a folder that decide a model's vectors."""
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


def _has_weights(folder: Path) -> bool:
    return any(folder.glob("model*.safetensors"))


def _snapshot(name: str, revision: str | None, weights: bool) -> Path:
    """Prefer the copy on disk: it works offline, and a study keeps to one revision."""
    from huggingface_hub import errors, snapshot_download, utils

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    utils.disable_progress_bars()

    def fetch(offline: bool) -> Path:
        patterns = _SETTINGS + _WEIGHTS if weights else _SETTINGS
        return Path(
            snapshot_download(
                name,
                revision=revision,
                allow_patterns=patterns,
                ignore_patterns=_OTHER_RUNTIMES,
                local_files_only=offline,
                etag_timeout=_ANSWER_SECONDS,
            )
        )

    try:
        folder = fetch(offline=True)
        if (folder / "config.json").is_file() and (not weights or _has_weights(folder)):
            return folder
    except (OSError, ValueError):
        pass
    report(0, f"Downloading {name}")
    try:
        return fetch(offline=False)
    except Exception as error:
        answer = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        if isinstance(error, ValueError) or (
            isinstance(answer, errors.HfHubHTTPError) and answer.response.status_code in (401, 403, 404)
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
