"""A first look at one task: compare, density, transfer, controls and layer flow, with options that keep them quick."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from core.analysis import Spec, TaskRef
from core.compare import CompareSpec
from core.controls import ControlsSpec
from core.density import DensitySpec
from core.emd.flow.spec import FlowSpec
from core.emd.models import DEFAULT_STUDENT, DEFAULT_TEACHER, check_model, shape_of
from core.encoders import DEFAULT_ENCODER, resolve_encoder
from core.errors import InputError
from core.probes.splits import require_classes, require_rows
from core.progress import Listener
from core.runs import Result, run
from core.tasks import load_task
from core.tasks.store import starter_names
from core.transfer import TransferSpec
from core.warnings import collecting_warnings

MAX_ROWS = 4000
FLOW_ROWS = 200
RIVAL = "intfloat/e5-small-v2"


class Study(NamedTuple):
    specs: list[Spec]
    left_out: list[str]
    """Why an analysis does not apply."""


def plan_study(task: TaskRef, sources: Sequence[TaskRef] = (), encoder: str = DEFAULT_ENCODER) -> Study:
    """`sources` are the tasks that transfer ranks for this one; without any, the starter tasks."""
    with collecting_warnings():  # the runs will raise them
        require_rows(task.load())
    encoders = () if task.own_vectors else (resolve_encoder(encoder),)
    shared = {"encoders": encoders, "max_rows": MAX_ROWS}
    study = Study([], [])

    def transfer() -> Spec:
        with collecting_warnings():
            require_classes(task.load())
        offered = sources or [TaskRef.of(load_task(name)) for name in starter_names()]
        others = [each for each in offered if each.name != task.name and each.own_vectors == task.own_vectors]
        if not others:
            raise InputError(f"It needs another task with {'vectors' if task.own_vectors else 'texts'} as a source.")
        return TransferSpec(tasks=[task, *others], targets=[task.name], **shared)

    def compare() -> Spec:
        readers = [] if task.own_vectors else [resolve_encoder(encoder, layers="all")]
        rival = DEFAULT_ENCODER if encoder == RIVAL else RIVAL
        try:
            readers += [resolve_encoder(rival, layers="all")] if readers else []
        except InputError as error:
            study.left_out.append(f"Compare goes without {rival}. {error}")
        return CompareSpec(tasks=[task], encoders=readers, max_rows=MAX_ROWS)

    # The untrained encoder would double the time for encoding, which is most of the time.
    makers: dict[str, Callable[[], Spec]] = {
        "Compare": compare,
        "Density": lambda: DensitySpec(tasks=[task], baselines=("random", "rotation", "pca"), **shared),
        "Transfer": transfer,
        "Controls": lambda: ControlsSpec(tasks=[task], **shared),
        "Layer flow": lambda: _flow(task, encoder),
    }
    for title, make in makers.items():
        try:
            study.specs.append(make())
        except InputError as error:
            study.left_out.append(f"{title} is left out. {error}")
    return study


def run_study(study: Study, progress: Listener, **how: object) -> tuple[list[Result], list[str]]:
    """Run a study's analyses. Return the results, and the reason for each analysis that is missing."""
    results, missing = [], list(study.left_out)

    def tell(place: int, fraction: float, message: str) -> None:
        progress((place + fraction) / len(study.specs), f"{study.specs[place].analysis.capitalize()}: {message}")

    for place, spec in enumerate(study.specs):
        try:
            results.append(run(spec, progress=partial(tell, place), **how))  # type: ignore[arg-type]
        except InputError as error:
            missing.append(f"{spec.analysis.capitalize()} failed. {error}")
    if not results:
        raise InputError(" ".join(missing))
    return results, missing


def _flow(task: TaskRef, encoder: str) -> FlowSpec:
    """The encoder beside a MiniLM, with the deeper of the two as the teacher."""
    if task.own_vectors:
        raise InputError(f"{task.name} holds vectors, and layers are compared on texts.")
    check_model("encoder", own := resolve_encoder(encoder))
    other = resolve_encoder(DEFAULT_STUDENT if own.source == DEFAULT_TEACHER else DEFAULT_TEACHER)
    student, teacher = sorted([own, other], key=lambda model: shape_of(model).layers)
    return FlowSpec(tasks=(task,), teacher=teacher, student=student, max_rows=FLOW_ROWS)
