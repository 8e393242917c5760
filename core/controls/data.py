"""Which controls apply to a task, and the labels and inputs that each of them gives the probes."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from core.analysis import TaskJob
from core.controls.spec import CONTROLS, Control, Procedure
from core.controls.training import Layout
from core.encoders import Encoder, encode_task
from core.probes.features import Scaler
from core.probes.splits import label_codes, output_names, row_groups
from core.tasks import SPLITS, Task
from core.tasks.held_out import input_numbers, side_numbers

REAL = "real"
"""The name of the real task, where it is listed with its controls."""
# Each use of random numbers has a stream of its own.
_ORDER, _WORD_LABELS, _EXAMPLE_LABELS, _WORD_VECTORS, _EXAMPLE_NOISE = range(5)


class ChosenControls(NamedTuple):
    """The control task and the control function that the criteria rest on, and all the controls that are trained."""

    task: Control
    function: Control
    trained: tuple[Control, ...]


def why_inapplicable(control: Control, task: Task, encoder: Encoder) -> str | None:
    """Return the reason that a control does not apply to this task and encoder, or None if it does."""
    if control == "word_labels" and task.kind != "word":
        return "The rows are not words, so there is no word type to carry a label from train to test."
    if control == "word_vectors" and task.kind == "vectors":
        return "The task brings its own vectors and has no words."
    if control == "embedding" and encoder.family not in ("model", "untrained"):
        return "These vectors come from no model with an embedding layer."
    if control == "embedding" and encoder.site != "residual":
        return "The embedding layer has no neurons or heads."
    if control == "embedding" and encoder.pooling == "cls" and task.kind != "word":
        return "At the embedding layer the CLS vector is the same for every text."
    if control == "untrained" and encoder.family != "model":
        return "These vectors come from no trained model that has an untrained copy."
    return None


def how_to_read(control: Control, task: Task) -> str:
    """Say what the gap to a control that applies tells the reader."""
    if control == "word_vectors" and task.kind != "word":
        return (
            "A text is the mean of one random vector for each word, so the gap is what the encoder adds to a bag of "
            "words."
        )
    return {
        "word_labels": "A word has one random label in every split, so accuracy here measures memorised words.",
        "example_labels": "Held-out accuracy is chance by construction. Memorising shows in the training accuracy.",
        "word_vectors": "A word has one random vector in every split, so the gap is what the encoder adds to knowing "
        "the word. Words unseen in training widen it.",
        "example_noise": "Noise says nothing of the label, so the gap estimates all the information in the vectors.",
        "embedding": "This is the encoder's input, without context. The gap is what its layers add.",
        "untrained": "This is the same architecture with random weights. The gap is what training adds.",
    }[control]


def choose_controls(procedure: Procedure, task: Task, encoder: Encoder) -> ChosenControls:
    """Return the requested controls that apply. The default stands in for a criterion's control that does not."""

    def if_applicable(control: Control | None) -> Control | None:
        return None if control is None or why_inapplicable(control, task, encoder) else control

    labels_words = task.kind == "word"
    control_task = if_applicable(procedure.control_task) or ("word_labels" if labels_words else "example_labels")
    function = if_applicable(procedure.control_function) or ("word_vectors" if labels_words else "example_noise")
    requested = {control_task, function, *procedure.controls}
    trained = tuple(control for control in CONTROLS if control in requested and if_applicable(control))
    return ChosenControls(control_task, function, trained)


class ProbeData:
    """A job's labels and inputs, for the real task or any control, in the order train, dev, test.

    The training rows are shuffled by whole groups (see `row_groups`), so any prefix of them is a random sample.
    """

    def __init__(self, job: TaskJob) -> None:
        self.job, self.task = job, job.load()
        train, dev, test = (np.flatnonzero(self.task.in_split(split)) for split in SPLITS)
        groups = row_groups(self.task)
        units = np.arange(len(self.task.rows)) if groups is None else groups
        train = train[np.argsort(self._rng(_ORDER).permutation(len(units))[units[train]], kind="stable")]
        self._order = np.concatenate([train, dev, test])
        self.layout = Layout.of(len(train), len(dev), len(test), outputs=len(output_names(self.task)))
        self._groups = None if groups is None else groups[self._order]
        labels = label_codes(self.task)[self._order]
        self._labels = labels.astype(np.int32) if labels.dtype.kind == "i" else labels
        self._vector_shape: tuple[int, ...] = ()

    def groups(self, rows: slice) -> np.ndarray | None:
        """Return a number that dependent rows share, or None if all rows are independent."""
        return None if self._groups is None else self._groups[rows]

    def labels(self, control: str = REAL) -> np.ndarray:
        """Return each row's label. A control task draws its labels from the distribution of the training labels."""
        if control == "example_labels":
            purpose, owners = _EXAMPLE_LABELS, self._examples
        elif control == "word_labels":
            purpose, owners = _WORD_LABELS, pd.factorize(np.array(self._words(), dtype=object))[0]
        else:
            return self._labels
        return self._rng(purpose).choice(self._labels[self.layout.train], owners.max() + 1)[owners]

    def inputs(self, control: str = REAL, *, standardize: bool = True) -> np.ndarray:
        """Return the features as (rows, features). A pair of vectors u and v gives u, v, |u - v| and u * v."""
        vectors = self._vectors(control)
        scaler, train = Scaler(standardize=standardize), self.layout.train
        # The first call fits the scaler, and refuses vectors that are constant or not finite.
        scaler.rows(vectors[train], self._labels[train], self.layout.outputs)
        if not standardize and vectors.ndim == 2:
            return vectors
        values = scaler.rows(vectors, self._labels, self.layout.outputs).values
        return np.ascontiguousarray(values.reshape(-1, len(vectors)).T)

    @cached_property
    def _examples(self) -> np.ndarray:
        """The number of each row's example. Rows with the same input are one example.

        They must share their random label and their noise, or a control could not memorise what the real probe can.
        """
        inputs = input_numbers(self.task, side_numbers(self.task), ordered=True)
        return pd.factorize(inputs[self._order])[0]

    def _vectors(self, control: str) -> np.ndarray:
        encoder = self.job.encoder
        if control in ("example_noise", "word_vectors"):
            shape = self._vector_shape or self._vectors(REAL).shape
            if control == "word_vectors":
                return self._word_vectors(shape[-1]).reshape(shape)
            return self._rng(_EXAMPLE_NOISE).standard_normal(shape, dtype=np.float32)[self._examples]
        if control != REAL:
            return self._encoded(encoder.at_layer(0) if control == "embedding" else encoder.untrained())
        vectors = self._encoded(encoder)
        self._vector_shape = vectors.shape
        return vectors

    def _encoded(self, encoder: Encoder) -> np.ndarray:
        ((_, vectors),) = encode_task(self.task, encoder)
        return np.ascontiguousarray(vectors[self._order], dtype=np.float32)

    def _words(self) -> list[str]:
        """Return the case-folded word that each row of a word task labels."""
        rows = self.task.rows.iloc[self._order][["text", "start", "end"]]
        return [text[start:end].casefold() for text, start, end in rows.itertuples(index=False)]

    def _word_vectors(self, width: int) -> np.ndarray:
        """Give each word type a random vector, and return the mean of those in each text."""
        from scipy.sparse import csr_array

        if self.task.kind == "word":
            bags: Sequence[list[str]] = [[word] for word in self._words()]
        else:
            texts = self.task.rows.iloc[self._order][["text", "text_b"] if self.task.is_pair else ["text"]]
            bags = [re.findall(r"\w+|[^\w\s]", text.casefold()) or [""] for text in texts.to_numpy().ravel()]
        types, words = pd.factorize(np.array([word for bag in bags for word in bag], dtype=object))
        lengths = np.array([len(bag) for bag in bags])
        shares = np.repeat(1 / lengths, lengths).astype(np.float32)
        means = csr_array((shares, types, np.append(0, lengths.cumsum())), shape=(len(bags), len(words)))
        return means @ self._rng(_WORD_VECTORS).standard_normal((len(words), width), dtype=np.float32)

    def _rng(self, purpose: int) -> np.random.Generator:
        # The 1 keeps these streams apart from a probe's, which may have the same seed.
        return np.random.default_rng([self.job.seed, purpose, 1])
