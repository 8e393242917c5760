import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

import core

Port = Annotated[int | None, typer.Option(min=1, max=65535, help="The dashboard's port.  [default: 8501 or the next]")]


def serve(port: Port = None) -> None:
    """Serve the dashboard on this machine."""
    package = Path(core.__file__).parent
    # A wheel carries the dashboard inside the package; a checkout has it alongside.
    folder = package / "_dashboard" if (package / "_dashboard").is_dir() else package.parent
    command = [sys.executable, "-m", "streamlit", "run", str(folder / "app.py")]
    # The config file says so too, but a user's own Streamlit settings must not open the server up.
    command += ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    command += [f"--server.port={port}"] if port else []
    if os.name == "posix":
        os.execv(sys.executable, command)  # so that a signal to this process stops the server
    raise typer.Exit(subprocess.call(command))
