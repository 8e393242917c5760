"""The commands that compute. That of an analysis derives from its spec."""

import json
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core.analysis.options import options_of
from core.analysis.pinning import TASK_HELP, pin_tasks
from core.analysis.registry import ANALYSES, parse_spec, spec_named
from core.api.calls import RunOptions, call, call_options, data_option
from core.cli.flags import AsJson, Command, argument, with_flags
from core.cli.output import progress_line, say, say_how_long, show, show_result, show_table, show_warnings
from core.encoders.encoder import DEFAULT_ENCODER
from core.errors import InputError
from core.storage import holds_model, require_free
from core.tasks.options import ReadOptions
from core.warnings import collecting_warnings

if TYPE_CHECKING:
    from core.runs import Result

Task = Annotated[str, typer.Argument(metavar="TASK", help=TASK_HELP)]
READ_OPTIONS, _RUN_OPTIONS = options_of(ReadOptions), options_of(RunOptions)


def add_analyses(app: typer.Typer) -> None:
    for name in ANALYSES:
        if name == "stories":
            app.add_typer(_stories(), name=name)
        else:
            app.command(name)(_command(name, spec_named(name).page.question))


def _command(
    analysis: str,
    help: str,
    data: str = "",
    metavar: str = "TASK",
    *,
    without: Collection[str] = (),
    needs_data: bool = True,
) -> Command:
    kind = spec_named(analysis)
    options = {name: each for name, each in call_options(kind).items() if name not in without}
    first = options.pop(data or data_option(kind).name)
    data_names = [first.name, *(name for name, each in options.items() if each.type is first.type)]

    def command(as_json: AsJson = False, **values: Any) -> None:
        given = {name: values.pop(name) for name in data_names if name in values}
        sources = {
            name: {each: each for each in ([given[name]] if isinstance(given[name], str) else given[name])}
            for name in given
        }
        with progress_line() as progress:
            result = call(kind, sources, values, progress, partial(say_how_long, again=values.get("again", False)))
        show_result(result, as_json=as_json)
        if kind.out_option in values:
            say(f"{kind.saves.capitalize()} is in {Path(values[kind.out_option]).expanduser().resolve()}")

    command.__doc__ = help
    data_argument = argument(first, metavar, required=needs_data)
    return with_flags(options.values(), first=[data_argument], required=["out"] * kind.needs_out)(command)


def _stories() -> typer.Typer:
    """One spec serves two commands, each with the options that apply to it."""
    kind = spec_named("stories")
    training = [name for name, each in kind.options().items() if each.part == "training"]
    app = typer.Typer(help=kind.page.question, no_args_is_help=True, rich_markup_mode=None)
    help = "Train a scorer to tell human stories from spoiled copies."
    app.command("train")(_command("stories", help, "corpus", "CORPUS", without=["model", "typed"]))
    help = "Score stories, rank their generators, and compare the metrics with any ratings in the file."
    unused = [*training, "second_signal", "ablation_steps", "out"]
    app.command("score")(_command("stories", help, metavar="FILE", without=unused, needs_data=False))
    return app


@with_flags(_RUN_OPTIONS.values())
def run_spec(
    spec: Annotated[Path, typer.Argument(metavar="SPEC.json", help="A run's spec, or the whole output of --json.")],
    as_json: AsJson = False,
    **how: Any,
) -> None:
    """Run the spec of an earlier run. What is already computed is read, not repeated."""
    from core.runs import run

    try:
        document = json.loads(spec.read_bytes())  # as bytes, so that PowerShell's UTF-16 is understood
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise InputError(f"{spec} is not a spec. Give the spec.json of a run, or the saved output of --json.")
    say_how_long(parsed := parse_spec(document), again=how.get("again", False))
    with progress_line() as progress:
        result = run(parsed, progress=progress, **how)
    show_result(result, as_json=as_json)


@with_flags([*READ_OPTIONS.values(), *_RUN_OPTIONS.values()])
def study(
    task: Task,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The report to write.")] = Path("report.html"),
    encoder: Annotated[str, typer.Option(help="The encoder to study, named as for density.")] = DEFAULT_ENCODER,
    source: Annotated[
        list[str] | None, typer.Option(help="Tasks that you could pre-train on.  [default: the starter tasks]")
    ] = None,
    save_probe: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the best probe in this folder.")] = None,
    **flags: Any,
) -> None:
    """Run five analyses on one task, write their report, and end with the decisions that they lead to."""
    from core.figures.drawing import finding_of
    from core.study import plan_study, run_study

    how = {name: flags.pop(name) for name in _RUN_OPTIONS if name in flags}
    if save_probe and not holds_model(save_probe.expanduser()):
        require_free(save_probe.expanduser())
    with collecting_warnings() as warnings:
        (ref,) = pin_tasks({task: task}, ReadOptions(**flags))
        # The flags name the columns of the user's file, which a source does not share.
        sources = pin_tasks({each: each for each in source or ()}, ReadOptions())
    with progress_line() as progress:
        results, missing = run_study(plan_study(ref, sources, encoder), out, progress, **how)
    show_warnings([*warnings, *(warning for result in results for warning in result.warnings), *missing])
    for result in results:
        show(f"{result.run}\n{finding_of(result)}\n")
    show(f"Wrote {out}. It opens in a browser, with no network.\n")
    if compared := next((result for result in results if result.spec.analysis == "compare"), None):
        _show_decisions(compared, save_probe)
    elif save_probe:
        raise InputError("No probe was saved, since Compare has no result. Its warning above gives the cause.")


def _show_decisions(compared: "Result", folder: Path | None) -> None:
    from core.compare.tabs import decisions, leader_of
    from core.density.saved_probe import save_probe
    from core.figures.view import Note, Table, View

    for block in decisions(view := View(compared)):
        if isinstance(block, Note):
            show(f"{block.lead} {block.text}")
        elif isinstance(block, Table):
            show_table(block.data[list(block.columns)])
    if not leader_of(view)["has_signal"]:
        show("There is no probe to save, since none clearly beats the base rate.")
    elif folder:
        show(f"The probe is in {save_probe(compared.tables, folder)}. `encoderscope predict` applies it.")
    else:
        show("To take the probe away, run this again with --save-probe DIR. Nothing is computed twice.")
