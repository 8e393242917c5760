from typing import Annotated

from typer import Option

from core.cli.options import AsJson, EncoderFlags, MaxRows, ReadFlags, Seed, TasksArgument, given
from core.cli.output import run_and_show


def controls(
    tasks: TasksArgument,
    encoder_flags: EncoderFlags,
    read_flags: ReadFlags,
    max_rows: MaxRows = None,
    preset: Annotated[str | None, Option(help="default, or published: Zhu and Rudzicz's 1,260 probes.")] = None,
    kinds: Annotated[str | None, Option(help="Some of linear,low_rank,mlp.  [default: linear,mlp]")] = None,
    ranks: Annotated[str | None, Option(help="Of the low-rank probes.  [default: 2,4]")] = None,
    depths: Annotated[str | None, Option(help="Hidden layers of the MLPs.  [default: 1]")] = None,
    widths: Annotated[str | None, Option(help="Hidden units of the MLPs.  [default: 16,64]")] = None,
    dropouts: Annotated[str | None, Option(help="Shares of units to drop.  [default: 0]")] = None,
    weight_decays: Annotated[str | None, Option(help="L2 penalties.  [default: 0.01,0.1]")] = None,
    learning_rates: Annotated[str | None, Option(help="Of Adam.  [default: 0.001,0.01]")] = None,
    steps: Annotated[str | None, Option(help="Training steps; several share one run.  [default: 1024]")] = None,
    train_sizes: Annotated[str | None, Option(help="Training rows, such as 100,1000,all.  [default: all]")] = None,
    seeds: Annotated[str | None, Option(help="The probes' seeds, such as 0,1 or 0..9.  [default: 0]")] = None,
    sample: Annotated[int | None, Option(help="Train only this many probes, drawn from the grid.")] = None,
    controls: Annotated[
        str | None,
        Option(
            help="Some of word_labels, example_labels, word_vectors, example_noise, embedding, untrained; or all.  "
            "[default: the first four]"
        ),
    ] = None,
    control_task: Annotated[str | None, Option(help="The control behind selectivity.")] = None,
    control_function: Annotated[str | None, Option(help="The control behind information gain.")] = None,
    batch_size: Annotated[int | None, Option(help="Rows in each step.  [default: 64]")] = None,
    early_stopping: Annotated[
        bool | None, Option(help="Keep the step with the lowest dev loss.  [default: on]")
    ] = None,
    description_length: Annotated[bool | None, Option(help="Compute the online code.  [default: on]")] = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Does the encoder know this, or did the probe learn it?"""
    from core.controls import ControlsSpec
    from core.controls.lists import parse_values
    from core.controls.spec import CONTROLS

    numbers = given(
        ranks=ranks,
        depths=depths,
        widths=widths,
        dropouts=dropouts,
        weight_decays=weight_decays,
        learning_rates=learning_rates,
        steps=steps,
        train_sizes=train_sizes,
        seeds=seeds,
    )
    words = given(kinds=kinds, controls=",".join(CONTROLS) if controls == "all" else controls)
    options = given(
        **{name: parse_values(text, "--" + name.replace("_", "-")) for name, text in numbers.items()},
        **{name: text.replace(",", " ").split() for name, text in words.items()},
        max_rows=max_rows,
        preset=preset,
        sample=sample,
        control_task=control_task,
        control_function=control_function,
        batch_size=batch_size,
        early_stopping=early_stopping,
        description_length=description_length,
        seed=seed,
    )
    refs, warnings = read_flags.tasks(tasks)
    run_and_show(ControlsSpec(tasks=refs, encoders=encoder_flags.encoders(refs), **options), warnings, as_json=as_json)
