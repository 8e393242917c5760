"""One Chromium and one dashboard serve all the tests. Each test has its own tab and its own workspace."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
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


@contextmanager
def dashboard(folder, *flags, **settings):
    """Start a dashboard in a folder, with these flags and environment variables, and yield its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "core.cli", "app", "--port", str(port), *flags]
    process = subprocess.Popen(command, cwd=folder, env=os.environ | settings | {"STREAMLIT_SERVER_HEADLESS": "true"})
    try:
        for _ in range(1200):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            assert process.poll() is None, "the server did not start"
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def shared_dashboard(tmp_path_factory):
    """Yield a dashboard's address and its workspace, which is a link that each test points at its own folder."""
    folder = tmp_path_factory.mktemp("dashboard")
    link = folder / "workspace"
    link.symlink_to(tmp_path_factory.mktemp("workspace"), target_is_directory=True)
    unset = {name: "" for name in os.environ if name.startswith("ENCODERSCOPE_")}
    with dashboard(folder, **unset | {"ENCODERSCOPE_HOME": str(link)}) as address:
        yield address, link


@pytest.fixture
def server(shared_dashboard, home):
    """The address of the shared dashboard, on this test's workspace. Runs that the test leaves going are cancelled."""
    from core.runs import cancel
    from core.runs.records import all_runs

    address, link = shared_dashboard
    link.unlink()
    link.symlink_to(home, target_is_directory=True)
    yield address
    for each in all_runs():
        cancel(each.id)


@pytest.fixture
def serve(home, tmp_path):
    """Start a dashboard of the test's own with these flags, and return its address."""
    with ExitStack() as started:
        yield lambda *flags: started.enter_context(dashboard(tmp_path, *flags))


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


@pytest.fixture
def saved_by(tab, tmp_path):
    """The file that a click downloads."""

    def click(button):
        with tab.expect_download() as download:
            button.first.click()
        download.value.save_as(path := tmp_path / download.value.suggested_filename)
        return path

    return click
