import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from core.cli.options import AsJson
from core.cli.output import run_and_show
from core.errors import InputError


def rerun(
    spec: Annotated[Path, Argument(metavar="SPEC.json", help="A run's spec, or the whole output of --json.")],
    as_json: AsJson = False,
) -> None:
    """Run the spec of an earlier run. What is already computed is read, not repeated."""
    from core.runs import parse_spec

    try:
        document = json.loads(spec.read_bytes())  # as bytes, so that PowerShell's UTF-16 is understood
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise InputError(f"{spec} is not a spec. Give the spec.json of a run, or the saved output of --json.")
    run_and_show(parse_spec(document), [], as_json=as_json)
