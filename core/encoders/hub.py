"""Fetch a model's files from the Hugging Face Hub, or find the copy of them on this machine."""

import logging
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from core.errors import InputError
from core.progress import report
from core.retrying import BUSY, retried, status_of

ADAPTER = "adapter_config.json"
SETTINGS = ("*.json", "*.txt", "*.model")
VOCABULARIES = ("*.codes", "*.spm")
SAFE_WEIGHTS = ("model*.safetensors", "adapter_model.safetensors", "*_StaticEmbedding/model.safetensors")
PICKLED_WEIGHTS = ("pytorch_model*.bin", "adapter_model.bin")
"""These are fetched only where a model has no others, and are opened with `weights_only=True`."""
_SAFE_HEADS, _PICKLED_HEADS = "*_Dense*/model.safetensors", "*_Dense*/pytorch_model.bin"
_DESCRIPTIONS = ("config.json", ADAPTER, "modules.json")
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
_ANSWER_SECONDS = 15


def has_any(folder: Path, patterns: tuple[str, ...]) -> bool:
    """Tell whether a folder holds a file that matches any of the patterns."""
    return any(any(folder.glob(pattern)) for pattern in patterns)


def has_weights(folder: Path) -> bool:
    """Tell whether a folder holds weights in a format that is read here."""
    return has_any(folder, SAFE_WEIGHTS + PICKLED_WEIGHTS)


def snapshot(name: str, revision: str | None, *, weights: bool) -> Path:
    """Return the folder with a model's settings and tokenizer, and with its `weights` if those are wanted.

    A copy on disk is preferred: it works offline, and a study keeps to one revision.
    """
    patterns: tuple[str, ...] = SETTINGS + VOCABULARIES
    if weights:
        patterns += (*SAFE_WEIGHTS, _SAFE_HEADS)
    folder, is_whole = stored(name, revision, patterns)
    if not folder or not has_any(folder, _DESCRIPTIONS) or (weights and not has_weights(folder)):
        folder = _download(name, revision, patterns)
    elif not is_whole:
        _try_to_complete(name, folder, patterns)
    if weights and not has_weights(folder):
        _download(name, folder.name, PICKLED_WEIGHTS)
    if weights and not all(map(has_weights, folder.glob("*_Dense*"))):
        _try_to_complete(name, folder, (_PICKLED_HEADS,))
    return folder


def stored(name: str, revision: str | None, patterns: tuple[str, ...]) -> tuple[Path | None, bool]:
    """Return the copy in the Hugging Face cache, if any, and whether it is known to hold every file of `patterns`."""
    from huggingface_hub import errors

    # The library makes a path of the revision.
    if revision is not None and (not re.fullmatch(r"\w[\w./-]*", str(revision)) or ".." in revision):
        raise InputError(f"'{revision}' is not the name of a revision of {name}. Give a branch, a tag or a commit.")
    try:
        folder = _fetch(name, revision, patterns, offline=True)
    except errors.IncompleteSnapshotError as error:
        return Path(error.snapshot_path), False
    except (OSError, ValueError):
        return None, False
    # Only with this listing could the library tell. transformers alone leaves out the files that name the pooling.
    return folder, _listing(folder).is_file()


@lru_cache(maxsize=64)
def _try_to_complete(name: str, folder: Path, patterns: tuple[str, ...]) -> None:
    """Download the files that a copy lacks. It is tried once in a process, so working offline costs one wait."""
    with suppress(InputError, OSError):
        _download(name, folder.name, patterns)


def _listing(folder: Path) -> Path:
    """Return the path at which the Hugging Face cache lists all the files of a snapshot's commit."""
    return folder.parents[1] / "trees" / f"{folder.name}.json"


def require_sentence_settings(name: str, folder: Path) -> None:
    """Refuse a snapshot that has no modules.json, unless the model is known to have none.

    transformers alone downloads a sentence-transformers model without its pooling, length and prompt. Offline, such a
    copy would pass for a plain model.
    """
    if (folder / "modules.json").is_file() or (
        folder.parents[1] / ".no_exist" / folder.name / "modules.json"
    ).is_file():
        return
    if not _listing(folder).is_file() or b'"modules.json"' in _listing(folder).read_bytes():
        raise InputError(
            f"Another program downloaded part of {name}, and the Hugging Face Hub cannot be reached to fetch any "
            "pooling, length or prompt of its own. Use it once with a network. If it is a plain transformers model, "
            f"name its folder instead: {folder}"
        )


def _download(name: str, revision: str | None, patterns: tuple[str, ...]) -> Path:
    """Download the files that match `patterns`, and ask again if the Hub is busy."""
    from huggingface_hub import HfApi

    def request() -> Path:
        # The download itself would wait for ever on a network that swallows requests.
        HfApi().model_info(name, timeout=_ANSWER_SECONDS)
        return _fetch(name, revision, patterns, offline=False)

    report(0, f"Downloading {name}")
    try:
        return retried(request)
    except Exception as error:
        if isinstance(error, OSError) and error.errno and not status_of(error):
            raise
        raise InputError(_explain_failure(name, revision, error)) from error


def _explain_failure(name: str, revision: str | None, error: Exception) -> str:
    """Return the cause of a failed download and its cure, in words."""
    from huggingface_hub import errors

    status, causes = status_of(error), (error, error.__cause__)
    if any(isinstance(cause, errors.RevisionNotFoundError) for cause in causes):
        return f"The Hugging Face Hub has no revision {revision} of {name}. Name one of its branches, tags or commits."
    if any(isinstance(cause, errors.GatedRepoError) for cause in causes):
        return f"{name} is a gated model. Accept its terms on its Hugging Face page, then run `hf auth login` here."
    if status in BUSY:
        cure = "Wait a few minutes and run again"
        if status == 429:
            cure += ", or raise the limit with `hf auth login`"
        return f"'{name}' could not be downloaded in several tries, since the Hugging Face Hub {BUSY[status]}. {cure}."
    if isinstance(error, errors.HFValidationError) or status in (400, 401, 403, 404):
        return (
            f"The Hugging Face Hub has no model '{name}' that you may read, and no folder has that name. "
            "Check the spelling (owner/model); for a private model run `hf auth login`."
        )
    return (
        f"'{name}' is not on this machine, and the Hugging Face Hub cannot be reached. "
        "Check the network and HF_HUB_OFFLINE, or name a folder that holds the model."
    )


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
