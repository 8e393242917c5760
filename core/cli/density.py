from typing import Annotated

from typer import Option

from core.cli.options import AsJson, EncoderFlags, MaxRows, ReadFlags, Seed, TasksArgument, given
from core.cli.output import run_and_show

Preset = Annotated[str | None, Option(help="default, or published: the paper's exact and far slower search.")]
Retention = Annotated[float | None, Option(help="The share of the gain over the base rate to keep.  [default: 0.8]")]
PairModel = Annotated[str | None, Option(help="For pairs: products (u, v, |u - v|, u * v) or bilinear.")]


def density(
    tasks: TasksArgument,
    encoder_flags: EncoderFlags,
    read_flags: ReadFlags,
    max_dims: Annotated[int | None, Option(help="Stop after this many dimensions.  [default: 50]")] = None,
    max_rows: MaxRows = None,
    retention: Retention = None,
    stop_at_retention: Annotated[bool, Option("--stop-at-retention", help="Stop once the ratio is reached.")] = False,
    preset: Preset = None,
    pair_model: PairModel = None,
    baselines: Annotated[
        str | None, Option(help="Some of random,rotation,pca,untrained, or none.  [default: all]")
    ] = None,
    resamples: Annotated[int | None, Option(help="Repeat the selection on halves of train.  [default: 20]")] = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """How few dimensions carry each task?"""
    from core.density import DensitySpec

    refs, warnings = read_flags.tasks(tasks)
    options = given(
        max_dims=max_dims,
        max_rows=max_rows,
        retention=retention,
        stop_at_retention=stop_at_retention,
        preset=preset,
        pair_model=pair_model,
        baselines=None if baselines is None else [n for n in baselines.replace(",", " ").split() if n != "none"],
        resamples=resamples,
        seed=seed,
    )
    run_and_show(DensitySpec(tasks=refs, encoders=encoder_flags.encoders(refs), **options), warnings, as_json=as_json)
