"""The command that serves the dashboard."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

import core
from core import access
from core.devices import DEVICE, checked_device
from core.errors import InputError

Port = Annotated[int | None, typer.Option(min=1, max=65535, help="The dashboard's port.  [default: 8501 or the next]")]
Host = Annotated[
    str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but this machine needs --read-only or --password.")
]
ReadOnly = Annotated[
    bool, typer.Option("--read-only", help="Show the saved runs without their texts, and change nothing.")
]
WithTexts = Annotated[bool, typer.Option("--with-texts", help="With --read-only, show the texts and labels too.")]
AskPassword = Annotated[
    bool, typer.Option("--password", help=f"Prompt for a password that visitors must give. Or set {access.PASSWORD}.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", envvar="ENCODERSCOPE_SCHEDULER", help="Send runs to the Dask cluster there."),
]
Device = Annotated[str | None, typer.Option(help="Run the models on cpu, mps, cuda or a numbered GPU such as cuda:1.")]


def serve(
    port: Port = None,
    host: Host = "127.0.0.1",
    read_only: ReadOnly = False,
    with_texts: WithTexts = False,
    password: AskPassword = False,
    scheduler: Scheduler = None,
    device: Device = None,
) -> None:
    """Serve the dashboard."""
    from core.storage import workspace

    # These settings go through the environment, where other users of the machine cannot see them, and workers can.
    if read_only:
        os.environ[access.READ_ONLY] = "1"
    if with_texts:
        if not access.is_read_only():
            raise InputError("--with-texts is for --read-only. Any other dashboard shows the texts already.")
        os.environ[access.WITH_TEXTS] = "1"
    if password:
        os.environ[access.PASSWORD] = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    if scheduler:
        from core.runs.cluster import SCHEDULER, checked_address

        os.environ[SCHEDULER] = checked_address(scheduler)
    if device:
        os.environ[DEVICE] = checked_device(device)
    access.serve_at(host)
    workspace()  # one of a newer format is refused here
    if access.is_shared():
        os.environ.setdefault("STREAMLIT_SERVER_HEADLESS", "true")
    else:
        # Otherwise a web page that the user opens could reach this unguarded server under a name of its own.
        os.environ.setdefault("STREAMLIT_SERVER_ALLOWED_HOSTS", f"localhost 127.0.0.1 {host}")
    package = Path(core.__file__).parent
    # A wheel carries the dashboard inside the package; a checkout has it alongside.
    folder = package / "_dashboard" if (package / "_dashboard").is_dir() else package.parent
    # -P, or a folder called core in the user's own directory would hide ours.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(folder / "app.py")]
    # The config file says so too, but a user's own Streamlit settings must not open the server up.
    command += [f"--server.address={host}", "--browser.gatherUsageStats=false"]
    if port:
        command.append(f"--server.port={port}")
    if access.is_read_only():
        command.append("--server.maxUploadSize=1")
    if os.name == "posix":
        os.execv(sys.executable, command)  # so that a signal to this process stops the server
    raise typer.Exit(subprocess.call(command))
