from typing import Annotated

from typer import Option

from core.cli.options import AsJson, MaxRows, ReadFlags, Seed, TasksArgument, given
from core.cli.output import run_and_show

Teacher = Annotated[
    str | None,
    Option(
        help="A Hugging Face name, a folder or untrained:MODEL.  [default: sentence-transformers/all-MiniLM-L12-v2]"
    ),
]
Student = Annotated[str | None, Option(help="Likewise.  [default: sentence-transformers/all-MiniLM-L6-v2]")]
Preset = Annotated[str | None, Option(help="default, or published: BERT-EMD's squared errors in raw units.")]
LayerWeights = Annotated[str | None, Option(help="One number a layer, separated by commas.")]


def _numbers(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def flow(
    tasks: TasksArgument,
    read_flags: ReadFlags,
    teacher: Teacher = None,
    student: Student = None,
    max_rows: MaxRows = None,
    sentence: Annotated[str | None, Option(help="Also measure this one text.")] = None,
    sentence_b: Annotated[str | None, Option(help="The second text, to make it a pair.")] = None,
    preset: Preset = None,
    hidden_distance: Annotated[str | None, Option(help="cka, ridge or mse.  [default: cka]")] = None,
    attention_distance: Annotated[str | None, Option(help="matched, mean or mse.  [default: matched]")] = None,
    special_tokens: Annotated[bool | None, Option(help="Also compare tokens such as [CLS] and [SEP].")] = None,
    max_length: Annotated[int | None, Option(help="Read this many tokens of each text.  [default: 128]")] = None,
    weights: Annotated[str | None, Option(help="uniform or cost_attention.  [default: uniform]")] = None,
    normalisation: Annotated[str | None, Option(help="For cost attention: sum or softmax.  [default: sum]")] = None,
    tau: Annotated[float | None, Option(help="The temperature of that softmax.  [default: 1]")] = None,
    updates: Annotated[int | None, Option(help="How often cost attention renews the weights.  [default: 10]")] = None,
    teacher_weights: LayerWeights = None,
    student_weights: LayerWeights = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Which layers of two models correspond?"""
    from core.emd import FlowSpec

    refs, warnings = read_flags.tasks(tasks)
    options = given(
        teacher=teacher,
        student=student,
        max_rows=max_rows,
        sentence=sentence,
        sentence_b=sentence_b,
        preset=preset,
        hidden_distance=hidden_distance,
        attention_distance=attention_distance,
        special_tokens=special_tokens,
        max_length=max_length,
        weights=weights,
        normalisation=normalisation,
        tau=tau,
        updates=updates,
        teacher_weights=_numbers(teacher_weights),
        student_weights=_numbers(student_weights),
        seed=seed,
    )
    run_and_show(FlowSpec(tasks=tuple(refs), **options), warnings, as_json=as_json)
