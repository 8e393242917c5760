import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from core.cli.options import ReadFlags, TaskArgument
from core.cli.output import ProgressLine, run_flags, say, show


def study(
    task: TaskArgument,
    read_flags: ReadFlags,
    out: Annotated[Path, Option(metavar="FILE.html", help="The report to write.")] = Path("report.html"),
    encoder: Annotated[str | None, Option(help="As for density.  [default: all-MiniLM-L6-v2]")] = None,
    source: Annotated[
        list[str] | None, Option(help="Tasks that you could pre-train on.  [default: the starter tasks]")
    ] = None,
) -> None:
    """Run density, transfer, controls and flow on one task, and write their report."""
    from core.encoders import DEFAULT_ENCODER
    from core.figures import figures_of
    from core.study import plan_study, run_study

    (ref,), warnings = read_flags.tasks([task])
    # The flags name the columns of the user's file, which a source does not share.
    sources, more_warnings = ReadFlags().tasks(source or [])
    progress = ProgressLine()
    try:
        with redirect_stdout(sys.stderr):  # some libraries print
            planned = plan_study(ref, sources, encoder or DEFAULT_ENCODER)
            results, missing = run_study(planned, out, progress, **run_flags.get({}))
    finally:
        progress.clear()
    raised = [warning for result in results for warning in result.warnings]
    for warning in dict.fromkeys([*warnings, *more_warnings, *raised, *missing]):
        say(f"Warning: {warning}")
    for result in results:
        show(f"{result.run}\n{figures_of(result.spec.analysis).finding(result.tables)}\n")
    show(f"Wrote {out}. It opens in a browser, with no network.")
