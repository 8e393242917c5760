"""Bring a published file into the workspace, once, and read it by its known layout. One that differs is refused."""

import csv
import json
import os
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pyarrow.parquet as pq

from core.errors import InputError
from core.retrying import BUSY, retried
from core.storage import atomic, fingerprint, workspace
from core.tasks.catalogue.entries import HubFile, Part

TIMEOUT_SECONDS = 5.0
_OTHER_WAYS = "point ENCODERSCOPE_DATA at a folder that has the data, or upload its files"
# The Hub's code for "no label": all of a hidden test set, and the pairs on which SNLI's labellers disagreed.
_UNLABELLED = -1


def download(file: HubFile | str) -> Path:
    """A file that was downloaded before is used without asking the network."""
    return _from_hub(file) if isinstance(file, HubFile) else _from_address(file)


def _from_hub(file: HubFile) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HTTPError

    cache, endpoint = workspace("downloads"), os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
    cached = hub.try_to_load_from_cache(file.repo, file.path, cache, revision=file.revision, repo_type="dataset")
    if isinstance(cached, str):
        return Path(cached)
    address = hub.hf_hub_url(file.repo, file.path, repo_type="dataset", revision=file.revision, endpoint=endpoint)
    try:
        # hf_hub_download retries for minutes, and lets the environment override its time-out. Knock first.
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
    if status in BUSY:
        cause = f"Several tries failed, since {urlsplit(address).netloc} {BUSY[status]}"
        return InputError(f"{cause}. Try again in a few minutes, {_OTHER_WAYS}.")
    return InputError(f"The server answered {status} for {address}. Try again later, {_OTHER_WAYS}.")


def _unreachable(address: str) -> InputError:
    return InputError(
        f"Could not download from {urlsplit(address).netloc}: this machine seems to be offline. "
        f"Connect and try again, {_OTHER_WAYS}."
    )


def read_part(path: Path, part: Part, labels: Mapping[str, str]) -> pd.DataFrame:
    """The columns `label`, `text` and for pairs `text_b`, without the rows that lack a label or a text."""
    try:
        table, code_names = _read_table(path, part)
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
        rows["label"] = rows["label"].replace(dict(enumerate(code_names or labels)))
    if unknown := sorted(set(map(str, rows["label"].unique())) - set(labels)):
        raise changed_file(path, f"it has the unknown label '{unknown[0][:40]}'")
    return rows.assign(label=rows["label"].map(labels).astype(str))


def _read_table(path: Path, part: Part) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the names of its label codes where the file declares them."""
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        declared = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
        feature = declared.get("info", {}).get("features", {}).get(part.columns[-1], {})
        return table.to_pandas(), feature.get("names", [])
    if path.suffix == ".jsonl":
        return pd.DataFrame([json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]), []
    layout = {"sep": "\t", "quoting": csv.QUOTE_NONE, "dtype": str, "na_filter": False}
    if part.member:
        with zipfile.ZipFile(path) as archive, archive.open(part.member) as member:
            return pd.read_csv(member, index_col=False, **layout), []
    return pd.read_csv(path, header=None, **layout).rename(columns=str), []


def changed_file(path: Path, how: str) -> InputError:
    return InputError(
        f"The downloaded file {path.name} is not as the catalogue describes it: {how}. Delete "
        f"{workspace('downloads')} and try again. If the publisher has changed the file, upload it instead."
    )
