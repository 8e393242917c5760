from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from core.cli.options import AsJson, MaxRows, ReadFlags, Seed, TaskArgument, given
from core.cli.output import run_and_show, say
from core.errors import InputError

_METHODS = "emd, emd_softmax, emd_fixed, skip, last, predictions, no_teacher"


@dataclass(frozen=True)
class DistilFlags:
    teacher: Annotated[
        str | None,
        Option(
            help="A fine-tuned classifier, or an encoder to fine-tune first: a Hugging Face name or a folder.  "
            "[default: sentence-transformers/all-MiniLM-L12-v2]"
        ),
    ] = None
    student: Annotated[str | None, Option(help="A pretrained model.  [default: the teacher's own layers]")] = None
    student_layers: Annotated[str | None, Option(help="Cut the student to N layers; several, with commas.")] = None
    keep: Annotated[str | None, Option(help="The layers that a cut keeps: first or spread.  [default: first]")] = None
    methods: Annotated[
        str | None, Option(help=f"all, or with commas: {_METHODS}. The first is saved.  [default: emd]")
    ] = None
    seeds: Annotated[int | None, Option(help="Train each student with this many seeds.  [default: 1]")] = None
    epochs: Annotated[int | None, Option(help="Passes over the training rows.  [default: 3]")] = None
    preset: Annotated[str | None, Option(help="default, or published: the paper's settings.")] = None
    learning_rate: Annotated[float | None, Option(help="[default: 0.04 over the model's width]")] = None
    batch_size: Annotated[int | None, Option(help="[default: 32]")] = None
    beta: Annotated[float | None, Option(help="The weight of the layer losses.  [default: 0.005]")] = None
    temperature: Annotated[float | None, Option(help="Softens both models' predictions.  [default: 1]")] = None
    tau: Annotated[float | None, Option(help="The temperature of emd_softmax's weights.  [default: 1]")] = None
    measure: Annotated[str | None, Option(help="accuracy, f1, matthews, pearson or spearman.")] = None
    max_length: Annotated[int | None, Option(help="Read this many tokens of each row.  [default: 128]")] = None
    mixed_precision: Annotated[bool | None, Option(help="Train in bfloat16.  [default: off]")] = None
    fine_tune_teacher: Annotated[bool | None, Option(help="Even if it is a classifier already.")] = None
    teacher_epochs: Annotated[int | None, Option(help="Passes of the teacher's fine-tuning.  [default: 3]")] = None
    teacher_label: Annotated[
        list[str] | None, Option(metavar="TASK'S=TEACHER'S", help="Pair two labels. May be repeated.")
    ] = None

    def options(self) -> dict[str, Any]:
        options = given(**asdict(self))
        if self.methods == "all":
            options["methods"] = _METHODS
        for name in options.keys() & {"methods", "student_layers"}:
            options[name] = options[name].replace(",", " ").split()
        if unpaired := [pair for pair in self.teacher_label or () if "=" not in pair]:
            raise InputError(f"--teacher-label '{unpaired[0]}' is no pair. Write it as in 1=POSITIVE.")
        options["teacher_labels"] = [pair.rsplit("=", 1) for pair in options.pop("teacher_label", ())]
        return options


def distil(
    task: TaskArgument,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the student.")],
    distil_flags: DistilFlags,
    read_flags: ReadFlags,
    max_rows: MaxRows = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Train a smaller model from a teacher, by BERT-EMD."""
    from core.emd import DistilSpec, save_student
    from core.encoders import model_list
    from core.runs import load_result
    from core.runs.records import Run
    from core.storage import require_free

    refs, warnings = read_flags.tasks([task])
    options = distil_flags.options() | given(max_rows=max_rows, seed=seed)
    record = Run.of(spec := DistilSpec(task=refs[0], **options))
    # The same command again finds its own student in the folder, which saving checks file by file.
    if not (record.folder.is_dir() and (out.expanduser() / "model.safetensors").is_file()):
        require_free(out.expanduser())
    run_and_show(spec, warnings, as_json=as_json)
    folder = save_student(load_result(record.id).tables, out)
    model_list.add(str(folder))
    say(f"The student is in {folder}, and the dashboard now offers it as an encoder.")
