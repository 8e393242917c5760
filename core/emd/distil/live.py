"""Answer a typed text with a run's teacher and its student, each with the time that it took."""

import time
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from core import live
from core.emd.distil.jobs import OutputMatch
from core.emd.distil.spec import TEACHER, DistilSpec
from core.emd.distil.summary import rows_of_training
from core.encoders import Encoder
from core.figures.view import Block, Note, Number
from core.runs import Result
from core.storage import model_to_save

if TYPE_CHECKING:
    import pandas as pd

    from core.training.classifier import Classifier


class Models(NamedTuple):
    """Those of a run's two models that can answer here. Each is a key in the workspace, or a ready classifier."""

    teacher: str | Encoder | None
    student: str | None

    @property
    def to_download(self) -> list[Encoder]:
        return [self.teacher] if isinstance(self.teacher, Encoder) else []


def models_at_hand(result: Result, student: "pd.Series | None") -> Models:
    """Return the models that can answer. `student` is a row of the `trainings` table.

    A result that was shared without its texts has none, since an answer would name its labels.
    """
    tables = result.tables
    if "labels" not in tables:
        return Models(None, None)

    def stored(training: "pd.Series | None") -> str | None:
        if result.about.imported or training is None or "models" not in tables:
            return None
        keys = rows_of_training(tables["models"], training)["model"]
        return next((key for key in keys if key.isalnum() and model_to_save(key).is_dir()), None)

    was_fine_tuned = "models" in tables and (tables["models"]["method"] == TEACHER).any()
    teacher = stored(tables["trainings"].iloc[0]) if was_fine_tuned else cast(DistilSpec, result.spec).teacher
    return Models(teacher, stored(student))


def takes_pairs(result: Result) -> bool:
    """Tell whether a run's models read two texts at once."""
    if result.about.imported:
        return "text_b" in result.tables.get("disagreements", ())
    return cast(DistilSpec, result.spec).task.load().is_pair


def answer(result: Result, models: Models, *texts: str) -> list[Block]:
    """Return each model's answer for a text or a pair, with its probability and its milliseconds."""
    from scipy.special import softmax

    labels, blocks = result.tables["labels"], list[Block]()
    for role, source in ("Teacher", models.teacher), ("Student", models.student):
        if source is None:
            continue
        classifier = _loaded(source)
        started = time.perf_counter()
        outputs = classifier.outputs(classifier.tokenize([texts]))
        taken = f"{1000 * (time.perf_counter() - started):.1f} ms"
        if isinstance(source, Encoder):  # a stored model has the task's labels and units already
            outputs = OutputMatch.from_table(labels).apply(outputs)
        if len(labels) == 1:
            blocks.append(Number(role, f"{outputs[0, 0]:.3g}", taken))
        else:
            best = int(np.argmax(outputs[0]))
            sureness = softmax(outputs[0])[best]
            blocks.append(Number(role, labels["label"].iloc[best], f"{taken}, probability {sureness:.3f}"))
    if models.student:
        blocks.append(Note("Both run in PyTorch here. A packaged student is faster still.", "caption"))
    return blocks


def _loaded(source: str | Encoder) -> "Classifier":
    from core.emd.distil.task_model import load_from_folder, without_prefix
    from core.training.classifier import Classifier
    from core.training.limits import position_limit

    def load() -> Classifier:
        if isinstance(source, Encoder):
            classifier = Classifier.fine_tuned(without_prefix(source), position_limit(source))
        else:
            classifier = load_from_folder(model_to_save(source))
        # The first call is slow, and would spoil the first answer's time.
        classifier.outputs(classifier.tokenize([("A text.",)]))
        return classifier

    # A run that is computed again stores new weights under the same key.
    written = None if isinstance(source, Encoder) else model_to_save(source).stat().st_mtime_ns
    return live.loaded(("distil", source, written), load)
