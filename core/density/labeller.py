"""What saved probes and students share: they label texts, or return a file with the answers added."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core.density.predictions import answers
from core.density.probe_inputs import InputKind, Inputs, inputs_of, read_inputs
from core.errors import InputError
from core.outputs import FileKind, start_of, user_path
from core.probes.names import LabelType
from core.tasks import ReadOptions
from core.tasks.provenance import LabelValue
from core.warnings import warn

_ROWS_AT_ONCE = 4096


class Labeller(ABC):
    """A saved model that labels new inputs.

    Args:
        takes: The kind of input that it was fitted on.
        label_type: Whether it gives one class a row, several labels a row, or a score.
        outputs: The name of each of its outputs, in order.
        label_values: The value that the user gave for each of those names, in the user's order, if that is known.
        columns: The headings that its texts had in the user's file, if they are known.
    """

    def __init__(
        self,
        takes: InputKind,
        label_type: LabelType,
        outputs: Sequence[str],
        label_values: Mapping[str, LabelValue],
        columns: Sequence[str],
    ) -> None:
        self.takes, self._label_type, self._columns = takes, label_type, list(columns)
        if label_values.keys() != set(outputs):
            label_values = {name: name for name in outputs}
        self.labels = list(label_values.values())
        """The labels as the task had them, such as True or -1, in the order of the columns of `predict_proba`."""
        self.output_names = list(outputs)
        """What the run's tables call the labels, in the order of the weights."""
        self._output_of_label = [self.output_names.index(name) for name in label_values]

    @property
    def label_type(self) -> LabelType:
        """Whether it gives "classes", several labels a row ("multilabel"), or "scores"."""
        return self._label_type

    @abstractmethod
    def _outputs(self, inputs: Inputs) -> np.ndarray:
        """Return the probabilities, or the score, for some inputs, as (rows, outputs)."""

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """Return what `predict --json` prints in place of a spec."""

    def predict(self, texts: Iterable[Any]) -> np.ndarray:
        """Return the label of each text. It is a list where the task had several labels a row, and for scores a number.

        Args:
            texts: What the task had: texts, pairs of texts, (sentence, start, end) for words, or vectors.
        """
        outputs = self._outputs_by_label(inputs_of(texts, self.takes))
        if self._label_type == "scores":
            return outputs[:, 0].astype(float)
        # An array of objects keeps each label's type. One of numbers is what scikit-learn's metrics take.
        are_numbers = {type(label) for label in self.labels} in ({bool}, {int}, {float})
        labels = np.array(self.labels, dtype=None if are_numbers else object)
        if self._label_type == "multilabel":
            return np.fromiter((labels[row].tolist() for row in outputs > 0.5), dtype=object, count=len(outputs))
        return labels[outputs.argmax(axis=1)]

    def predict_proba(self, texts: Iterable[Any]) -> np.ndarray:
        """Return the probabilities as (texts, labels), in the order of `labels`. `texts` are as for `predict`."""
        if self._label_type == "scores":
            raise InputError("This model gives scores, and has no probabilities. Call predict.")
        return self._outputs_by_label(inputs_of(texts, self.takes))

    def predict_file(self, path: str | Path, **options: Any) -> pd.DataFrame:
        """Return a file's rows in order: `row`, all its columns, `predicted`, `probability`, and that of each label.

        A row without a text gets an empty answer. Where the file has such a column already, the new ones end in `_2`.

        Args:
            path: Any table of texts, a file with a text on each line, or the vectors that the model takes.
            options: Those for reading a task, such as `text="body"`. Without `text`, the column is the task's own.
        """
        cells, has_input, inputs = read_inputs(user_path(path), self.takes, ReadOptions(**options), self._columns)
        added = self._answers(self._outputs_by_label(inputs)).set_axis(cells.index[has_input])
        suffix = _free_suffix(list(added), cells)
        if suffix:
            message = f"The file has answers already, and keeps them. The new ones are in predicted{suffix}."
            warn(message, "answers_renamed", caution=False)
        table = cells.join(added.add_suffix(suffix))
        table.insert(0, f"row{_free_suffix(['row'], cells)}", table.index)
        return table

    def _outputs_by_label(self, inputs: Inputs) -> np.ndarray:
        """Return the outputs in the order of `labels`, computed a few thousand rows at a time."""
        parts = [np.zeros((0, len(self.labels)), dtype=np.float32)]
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            parts.append(self._outputs(inputs[start : start + _ROWS_AT_ONCE]))
        outputs = np.concatenate(parts)
        if not np.isfinite(outputs).all():
            raise InputError("The model's answers are not numbers, so its weights are damaged. Save it again.")
        return outputs[:, self._output_of_label]

    def _answers(self, outputs: np.ndarray) -> pd.DataFrame:
        """Return the columns that `predict_file` adds."""
        names = list(map(str, self.labels))
        table = answers(outputs, names, self._label_type)
        if self._label_type == "scores":
            return table
        if self._label_type == "classes" and names != self.labels:
            # These types have a missing value of their own, so an empty answer does not turn 1 into 1.0.
            table["predicted"] = pd.array(self.labels).take(outputs.argmax(axis=1))
        return table.join(pd.DataFrame(outputs.astype(float), columns=[f"probability of {name}" for name in names]))


def answer_columns(table: pd.DataFrame) -> list[str]:
    """Return the names of the columns that `predict_file` added after a file's own."""
    first = max(place for place, name in enumerate(table) if re.fullmatch(r"predicted(_\d+)?", name))
    return list(table)[first:]


def _free_suffix(names: Sequence[str], taken: Container[str]) -> str:
    """Return "", "_2", "_3" or a later suffix: the first with which none of the names is taken."""
    suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
    return next(suffix for suffix in suffixes if not any(name + suffix in taken for name in names))


def _holds_predictions(path: Path) -> bool:
    """Tell whether a CSV starts and ends with the columns that `predict_file` adds."""
    header = next(csv.reader([start_of(path).partition(b"\n")[0].decode().rstrip("\r")]))
    starts_right = bool(header) and re.fullmatch(r"\ufeffrow(_\d+)?", header[0])
    return bool(starts_right and re.fullmatch(r"predicted(_\d+)?|probability of .*", header[-1]))


PREDICTIONS = FileKind("a file of predictions", _holds_predictions)
