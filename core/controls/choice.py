"""Which controls mean something for a task, and which two of them the criteria rest on."""

from typing import NamedTuple

from core.controls.spec import CONTROLS, Control, Procedure
from core.encoders import Encoder
from core.tasks import Task

REAL = "real"


class Chosen(NamedTuple):
    task: Control
    function: Control
    trained: tuple[Control, ...]


def why_not(control: Control, task: Task, encoder: Encoder) -> str | None:
    """The reason that a control means nothing here, if there is one."""
    if control == "word_labels" and task.kind != "word":
        return "The rows are not words, so there is no word type to carry a label from train to test."
    if control == "word_vectors" and task.kind == "vectors":
        return "The task brings its own vectors and has no words."
    if control == "embedding" and encoder.family not in ("model", "untrained"):
        return "These vectors come from no model with an embedding layer."
    if control == "embedding" and encoder.pooling == "cls" and task.kind != "word":
        return "At the embedding layer the CLS vector is the same for every text."
    if control == "untrained" and encoder.family != "model":
        return "These vectors come from no trained model that has an untrained copy."
    return None


def meaning(control: Control, task: Task) -> str:
    """How to read a control that does apply."""
    words = task.kind == "word"
    return {
        "word_labels": "A word keeps one random label in every split, so accuracy here is memory of words.",
        "example_labels": "Held-out accuracy is chance by construction. Memorising shows in the training accuracy.",
        "word_vectors": "A word keeps one random vector in every split, so the gap is what the encoder adds to knowing "
        "the word. Words unseen in training widen it."
        if words
        else "A text is the mean of one random vector for each word, so the gap is what the encoder adds to a bag of "
        "words.",
        "example_noise": "Noise says nothing of the label, so the gap estimates all the information in the vectors.",
        "embedding": "The encoder's input, without context. The gap is what its layers add.",
        "untrained": "The same architecture with random weights. The gap is what training adds.",
    }[control]


def choose(procedure: Procedure, task: Task, encoder: Encoder) -> Chosen:
    def usable(control: Control | None) -> Control | None:
        return None if control is None or why_not(control, task, encoder) else control

    words = task.kind == "word"
    control_task = usable(procedure.control_task) or ("word_labels" if words else "example_labels")
    function = usable(procedure.control_function) or ("word_vectors" if words else "example_noise")
    wanted = {control_task, function, *procedure.controls}
    return Chosen(control_task, function, tuple(each for each in CONTROLS if each in wanted and usable(each)))
