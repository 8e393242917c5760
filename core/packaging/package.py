"""Make a package: export a model, check the export against it, choose the precision, time it, and describe it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from core.errors import InputError
from core.outputs import copy_to_folder
from core.packaging import checking
from core.packaging.card import Facts, card_of
from core.packaging.checking import Comparison, HeldOut
from core.packaging.export import Exported
from core.packaging.graph import Precision
from core.packaging.timing import measure_speeds
from core.progress import report, step
from core.warnings import collecting_warnings, warn

_SENTENCES = (
    "Fine.",
    "Where is my parcel?",
    "The plot drags, but the acting is wonderful.",
    "I was charged twice on 3 March, and nobody has replied to my e-mails!",
    "Der Kaffee im Café war kalt. 咖啡是冷的。",
    "Shares fell 4% after the company cut its forecast for the year, citing weak demand in Europe and Asia.",
    "A man in a red coat is walking two dogs along the river.",
    "She didn't say WHY the meeting (planned for Monday) was cancelled.",
)
_TIMING_ROUNDS = 3


@dataclass(frozen=True)
class Source:
    """A model to package, and what is known of its run."""

    description: str
    """What the card calls it. It names no folder."""
    export: Callable[[Precision], Exported]
    outputs: Callable[[Sequence[Any]], np.ndarray]
    """Runs the model as Encoderscope does, and returns what its graph should."""
    metric: str | None = None
    run_score: float | None = None
    """Its test score, as its run measured it."""
    dev: HeldOut | None = None
    test: HeldOut | None = None
    """Both are None where the run's rows are not at hand."""


@dataclass(frozen=True)
class Package:
    """The contents of a package's files by name, and what its card says."""

    files: dict[str, bytes]
    facts: Facts

    def write(self, folder: str | Path) -> Path:
        """Write the files to a new or empty folder, and return that."""
        with TemporaryDirectory() as scratch:
            for name, content in self.files.items():
                Path(scratch, name).write_bytes(content)
            return copy_to_folder(Path(scratch), folder)


def make_package(source: Source, precision: str = "auto") -> Package:
    """Export a model and check it. The precision is chosen on the validation set, and the test rows choose nothing."""
    require_precision(precision)
    with step(0, 0.1, "Exporting"):
        report(0, "Writing the graph")
        exported = source.export("float32")
    stand_ins = _stand_ins(len(exported.settings["prefixes"]) == 2)
    # No task's rows are sure to hold accents, capitals and a text that is too long.
    with step(0.1, 0.15, "Checking"), collecting_warnings():
        overlong = HeldOut([*stand_ins.texts, _overlong(stand_ins.texts[-1])])
        checking.require_same_answers(checking.compare(exported, overlong, source.outputs(overlong.texts)))
    dev = source.dev or stand_ins
    with step(0.15, 0.5, "Checking"):
        report(0, "Running the validation rows")
        expected = source.outputs(dev.texts)
    on_dev = checking.compare(exported, dev, expected)
    checking.require_same_answers(on_dev)

    int8_on_dev = None
    if exported.settings["layers"] and (precision == "int8" or (precision == "auto" and source.dev)):
        with step(0.5, 0.6, "Trying int8"):
            report(0, "Writing the graph")
            int8 = source.export("int8")
        int8_on_dev = checking.compare(int8, dev, expected)
        if precision == "int8" or checking.int8_is_good_enough(int8_on_dev):
            exported, on_dev = int8, int8_on_dev
    _warn_of_limits(source, precision, exported, on_dev)

    on_test = None
    if source.test:
        with step(0.6, 0.95, "Scoring"):
            report(0, "Running the test rows")
            on_test = checking.compare(exported, source.test, source.outputs(source.test.texts))
    with step(0.95, 1):
        speed = measure_speeds({"package": exported.model.outputs}, dev.texts, _TIMING_ROUNDS).iloc[0]
    facts = Facts(
        description=source.description,
        settings=exported.settings,
        metric=source.metric,
        run_score=source.run_score,
        on_dev=on_dev,
        int8_on_dev=int8_on_dev,
        on_test=on_test,
        mean_tokens=float(np.mean([sum(len(ids) for ids, _ in exported.model.tokenize(text)) for text in dev.texts])),
        max_tokens=(exported.model.tokenizer.truncation or {}).get("max_length"),
        texts_per_second=float(speed["texts_per_second"]),
        single_texts_per_second=float(speed["single_texts_per_second"]),
    )
    script = resources.files("core.packaging").joinpath("predict.py").read_bytes()
    return Package(exported.files() | {"predict.py": script, "README.md": card_of(facts).encode()}, facts)


def require_precision(precision: str) -> None:
    """Refuse a precision that is not on offer."""
    if precision not in ("auto", "float32", "int8"):
        raise InputError(f"There is no precision {precision!r}. Choose auto, float32 or int8.")


def _stand_ins(takes_pairs: bool) -> HeldOut:
    """Return built-in sentences, which can show that a graph is right but not what int8 costs on a task."""
    return HeldOut(list(zip(_SENTENCES, _SENTENCES[::-1], strict=True)) if takes_pairs else _SENTENCES)


def _overlong(text: Any) -> Any:
    return " ".join(_SENTENCES * 5) if isinstance(text, str) else (_overlong(text[0]), text[1])


def _warn_of_limits(source: Source, asked: str, exported: Exported, on_dev: Comparison) -> None:
    """Say where a package was checked less than it could be, or is not what was asked for."""
    is_int8 = exported.settings["precision"] == "int8"
    if not source.dev:
        outcome = "what int8 costs on your task is not known" if is_int8 else "it stays in float32"
        warn(
            "The rows of this model's run are not in this workspace, so the package was checked on built-in sentences "
            f"alone, and {outcome}. To check it on held-out rows, package it where it was trained.",
            "checked_without_rows",
            caution=is_int8,
        )
    elif is_int8 and not checking.int8_is_good_enough(on_dev):
        warn(
            f"On the validation set int8 costs {100 * on_dev.score_drop:.1f} points, and its agreement with the "
            f"original is {on_dev.agreement:.3f}. The precision auto would have kept float32.",
            "int8_costs_quality",
        )
    if asked == "int8" and not is_int8:
        message = "This model has no transformer layer to quantise, so it stays in float32."
        warn(message, "nothing_to_quantise", caution=False)
