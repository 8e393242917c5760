"""Download a published file into the workspace once, and check that it is as the catalogue describes it."""

import os
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd

from core.errors import InputError
from core.retrying import BUSY, retried
from core.storage import atomic, fingerprint, workspace
from core.tasks.catalogue.entries import HubFile, Part
from core.tasks.formats.published import published_table

TIMEOUT_SECONDS = 5.0
_OTHER_WAYS = "point ENCODERSCOPE_DATA at a folder that has the data, or upload its files"
# The Hub's code for "no label": all of a hidden test set, and the pairs on which SNLI's labellers disagreed.
_UNLABELLED = -1


def download(file: HubFile | str) -> Path:
    """Return the local path of a file on the Hub or at a web address. An earlier download needs no network."""
    return _from_hub(file) if isinstance(file, HubFile) else _from_address(file)


def _from_hub(file: HubFile) -> Path:
    """Download a file of a data set on the Hugging Face Hub."""
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HTTPError

    cache, endpoint = workspace("downloads"), os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
    cached = hub.try_to_load_from_cache(file.repo, file.path, cache, revision=file.revision, repo_type="dataset")
    if isinstance(cached, str):
        return Path(cached)
    address = hub.hf_hub_url(file.repo, file.path, repo_type="dataset", revision=file.revision, endpoint=endpoint)
    try:
        # A quick request goes first, since hf_hub_download retries for minutes and its time-out can be overridden.
        retried(lambda: hub.get_hf_file_metadata(address, timeout=TIMEOUT_SECONDS, endpoint=endpoint))
        path = hub.hf_hub_download(
            file.repo, file.path, repo_type="dataset", revision=file.revision, cache_dir=cache, endpoint=endpoint
        )
    except HfHubHTTPError as error:
        raise _refused(address, error.response.status_code) from error
    except (HTTPError, ConnectionError, EntryNotFoundError) as error:
        raise _unreachable(address) from error
    return Path(str(path))


def _from_address(address: str) -> Path:
    """Download a file from a web address."""
    from http.client import HTTPException
    from urllib.error import HTTPError, URLError
    from urllib.request import urlopen

    target = workspace("downloads") / fingerprint(address) / Path(urlsplit(address).path).name
    if target.exists():
        return target
    try:
        with retried(lambda: urlopen(address, timeout=TIMEOUT_SECONDS)) as response, atomic(target) as scratch:
            with scratch.open("wb") as out:
                shutil.copyfileobj(response, out)
            # urllib takes a dropped connection for the end of the file.
            if scratch.stat().st_size < int(response.headers.get("Content-Length", 0)):
                raise ConnectionError
            # A Wi-Fi login page answers every address, and must not be kept as the file.
            if response.headers.get_content_type() == "text/html":
                raise ConnectionError
    except HTTPError as error:
        raise _refused(address, error.code) from error
    except (URLError, HTTPException, ConnectionError, TimeoutError) as error:
        raise _unreachable(address) from error
    return target


def _refused(address: str, status: int) -> InputError:
    """Return the error for an HTTP status other than success."""
    if status in BUSY:
        cause = f"Several tries failed, since {urlsplit(address).netloc} {BUSY[status]}"
        return InputError(f"{cause}. Try again in a few minutes, {_OTHER_WAYS}.")
    return InputError(f"The server answered {status} for {address}. Try again later, {_OTHER_WAYS}.")


def _unreachable(address: str) -> InputError:
    """Return the error for a host that does not answer."""
    return InputError(
        f"Could not download from {urlsplit(address).netloc}: this machine seems to be offline. "
        f"Connect and try again, {_OTHER_WAYS}."
    )


def read_part(path: Path, part: Part, labels: Mapping[str, str]) -> pd.DataFrame:
    """Return one split's columns `label`, `text` and for pairs `text_b`, without rows that lack a label or a text.

    Args:
        path: The downloaded file.
        part: Where the split is in that file.
        labels: The class name of each published label. Empty if the labels are scores.
    """
    try:
        table, class_names = published_table(path, part.member)
        if part.where:
            table = table[table[part.where[0]].str.strip() == part.where[1]]
        *texts, label = (table[column] for column in part.columns)
    except KeyError as error:
        raise changed_file(path, f"it lacks {error}") from error
    except (ValueError, zipfile.BadZipFile) as error:
        raise changed_file(path, f"it cannot be read ({error})") from error

    rows = pd.DataFrame({"label": label, **dict(zip(("text", "text_b"), texts, strict=False))})
    rows = rows[rows["label"] != _UNLABELLED].dropna()
    for column in rows.columns[1:]:
        rows[column] = rows[column].astype(str).str.replace(r"\s+", " ", regex=True).str.strip()
        rows = rows[rows[column] != ""]
    if rows.empty:
        raise changed_file(path, "it has no labelled rows")
    if not labels:
        # Scores are stored in 32 bits, which turns 3.8 into 3.7999999523.
        return rows.assign(label=rows["label"].astype(float).round(5))
    if pd.api.types.is_integer_dtype(rows["label"]):
        # The order that the file itself declares outranks the one in the entry.
        rows["label"] = rows["label"].replace(dict(enumerate(class_names.get(part.columns[-1]) or labels)))
    if unknown := sorted(set(map(str, rows["label"].unique())) - set(labels)):
        raise changed_file(path, f"it has the unknown label '{unknown[0][:40]}'")
    return rows.assign(label=rows["label"].map(labels).astype(str))


def changed_file(path: Path, how: str) -> InputError:
    """Return the error for a download that differs from the catalogue. `how` is a clause such as "it lacks x"."""
    return InputError(
        f"The downloaded file {path.name} is not as the catalogue describes it: {how}. Delete "
        f"{workspace('downloads')} and try again. If the publisher has changed the file, upload it instead."
    )
