import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

# On a deep link Streamlit asks whether the page's name is a base path of the server, and is told that it is not.
BASE_PATH_PROBE = re.compile(r"/\w+/_stcore/(health|host-config)$")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        if not (path or Path(playwright.chromium.executable_path).exists()):
            pytest.skip("Chromium is not installed")
        # Without a GPU, Chromium would spend a tenth of its time imitating one.
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def serve(home, tmp_path, monkeypatch):
    """Start a dashboard with these flags, from another folder, and return its address."""
    monkeypatch.setenv("STREAMLIT_SERVER_HEADLESS", "true")
    processes = []

    def start(*flags):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [sys.executable, "-m", "core.cli", "app", "--port", str(port), *flags]
        processes.append(process := subprocess.Popen(command, cwd=tmp_path))
        for _ in range(1200):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            assert process.poll() is None, "the server did not start"
            time.sleep(0.1)
        return f"http://127.0.0.1:{port}"

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def server(serve):
    """The address of a dashboard that has just started, and that no one has opened."""
    return serve()


@pytest.fixture
def tab(browser, serve):
    """A browser tab, closed before its server is. An uncaught error or one in the console fails the test."""
    from playwright.sync_api import expect

    def note(message):
        if message.type == "error" and not BASE_PATH_PROBE.search(message.location["url"]):
            errors.append(f"{message.text} ({message.location['url']})")

    expect.set_options(timeout=120_000)
    page, errors = browser.new_page(viewport={"width": 1440, "height": 1000}), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", note)
    yield page
    page.close()
    assert not errors
