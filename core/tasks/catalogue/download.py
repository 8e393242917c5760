"""Bring a published file into the workspace, once."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from core.errors import InputError
from core.storage import atomic, fingerprint, workspace
from core.tasks.catalogue.entry import HubFile

TIMEOUT_SECONDS = 5.0
_OTHER_WAYS = "point ENCODERSCOPE_DATA at a folder that has the task, or upload its files"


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
        hub.get_hf_file_metadata(address, timeout=TIMEOUT_SECONDS, endpoint=endpoint)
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
        with urlopen(address, timeout=TIMEOUT_SECONDS) as response, atomic(target) as scratch:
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
    return InputError(f"The server answered {status} for {address}. Try again later, {_OTHER_WAYS}.")


def _unreachable(address: str) -> InputError:
    return InputError(
        f"Could not download from {urlsplit(address).netloc}: this machine seems to be offline. "
        f"Connect and try again, {_OTHER_WAYS}."
    )
