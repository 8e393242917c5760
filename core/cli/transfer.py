from pathlib import Path
from typing import Annotated

from typer import Option

from core.cli.density import PairModel, Preset, Retention
from core.cli.options import AsJson, EncoderFlags, MaxRows, ReadFlags, Seed, TasksArgument, given
from core.cli.output import run_and_show
from core.errors import InputError


def transfer(
    tasks: TasksArgument,
    encoder_flags: EncoderFlags,
    read_flags: ReadFlags,
    max_rows: MaxRows = None,
    target: Annotated[list[str] | None, Option(help="Advise on these of the tasks.  [default: all]")] = None,
    source: Annotated[list[str] | None, Option(help="Consider these of the tasks as sources.  [default: all]")] = None,
    target_rows: Annotated[int | None, Option(help="Cap the training rows of each target.")] = None,
    check: Annotated[
        str | None, Option(metavar="MODEL", help="Check by real training: lstm, or a Hugging Face name or folder.")
    ] = None,
    seeds: Annotated[int | None, Option(help="Repeat every training with this many seeds.  [default: 3]")] = None,
    measured: Annotated[
        Path | None, Option(help="Check against your own results: a table of source, target, score and seed.")
    ] = None,
    budget: Annotated[int | None, Option(help="Dimensions a source under the equal budget.  [default: 10]")] = None,
    max_dims: Annotated[int | None, Option(help="Cut a source's set at this size.  [default: 100]")] = None,
    retention: Retention = None,
    preset: Preset = None,
    pair_model: PairModel = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Which other task should each target pre-train on?"""
    from core.transfer import Training, TransferSpec, read_measurements

    if seeds and not check:
        raise InputError("--seeds counts real trainings, and none is asked for. Add --check lstm.")
    refs, warnings = read_flags.tasks(tasks)
    names = dict(zip(dict.fromkeys(tasks), (ref.name for ref in refs), strict=True))
    options = given(
        max_rows=max_rows,
        targets=target and [names.get(name, name) for name in target],
        sources=source and [names.get(name, name) for name in source],
        target_rows=target_rows,
        check=Training(**given(model=check, seeds=seeds)) if check else None,
        measured=read_measurements(measured) if measured else None,
        budget=budget,
        max_dims=max_dims,
        retention=retention,
        preset=preset,
        pair_model=pair_model,
        seed=seed,
    )
    run_and_show(TransferSpec(tasks=refs, encoders=encoder_flags.encoders(refs), **options), warnings, as_json=as_json)
