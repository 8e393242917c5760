import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        if not (path or Path(playwright.chromium.executable_path).exists()):
            pytest.skip("Chromium is not installed")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def server(home, tmp_path, monkeypatch):
    """The address of a dashboard that has just started, from another folder, and that no one has opened."""
    monkeypatch.setenv("STREAMLIT_SERVER_HEADLESS", "true")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen([sys.executable, "-m", "core.cli", "app", "--port", str(port)], cwd=tmp_path)
    try:
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            assert process.poll() is None, "the server did not start"
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def tab(browser):
    """A browser tab. An uncaught error in the page's scripts fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    page, errors = browser.new_page(viewport={"width": 1440, "height": 1000}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
