"""Package a saved probe, student or sentence encoder, and find the rows of its run to check it on."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from core.access import require_own_machine
from core.analysis.spec import TaskSample
from core.api.saved_models import Student
from core.density.labeller import Labeller
from core.density.model_files import open_model
from core.density.saved_probe import SETTINGS, WEIGHTS, Settings, load_probe
from core.emd.distil.embeddings.jobs import texts_of_spec
from core.emd.distil.metrics import compute_metrics, truth_of
from core.emd.distil.spec import DistilSpec
from core.encoders import Encoder, resolve_encoder
from core.encoders.encode import encode_anew
from core.errors import InputError
from core.outputs import check_model_folder, user_path
from core.probes.metrics import row_scores
from core.probes.splits import label_codes, output_names, score_scale
from core.progress import step
from core.runs.records import all_runs
from core.storage import model_to_save, read_json
from core.tasks import Task

if TYPE_CHECKING:
    from core.packaging.checking import HeldOut
    from core.packaging.package import Package, Source

_MOST_ROWS = 2000
_MODEL_WEIGHTS = "model.safetensors"
Score = Callable[[Task, np.ndarray, np.ndarray], float]
"""Returns the metric, from a task, the positions of some of its rows, and a model's outputs on those."""


def package(
    model: str | Path,
    out: str | Path,
    *,
    precision: Literal["auto", "float32", "int8"] = "auto",
    encoder: str | Path | None = None,
) -> Path:
    """Write a folder that runs a saved model with onnxruntime, tokenizers and numpy alone, and return that folder.

    Args:
        model: A saved probe, as a folder or a page's zip, or the folder of a student or a sentence encoder.
        out: A new or empty folder.
        precision: "auto" takes int8 only if it costs under half a point on the validation set.
        encoder: A probe's encoder, if it has moved.
    """
    check_model_folder(out)
    return build_package(model, precision, encoder).write(out)


def build_package(model: str | Path, precision: str = "auto", encoder: str | Path | None = None) -> "Package":
    """Make the package of a saved model in memory. The arguments are those of `package`."""
    from core.packaging.package import make_package, require_precision

    require_precision(precision)
    place = user_path(model)
    require_own_machine(place)
    is_zip = place.is_file() and zipfile.is_zipfile(place)
    if is_zip and (zipfile.Path(place) / "config.json").is_file():
        raise InputError(f"{place} holds a student. Unpack it, and name its folder.")
    if is_zip or (place / SETTINGS).is_file() or any(place.glob(f"*/{SETTINGS}")):
        return make_package(_probe_source(place, encoder), precision)
    if not (place / "modules.json").is_file() and not (place / "config.json").is_file():
        raise InputError(f"There is no probe or student in {place}. Name what --save-probe or distil's --out wrote.")
    if encoder is not None:
        raise InputError(f"{place} holds no probe, and is its own encoder. Leave out the option encoder.")
    return make_package(
        _encoder_source(place) if (place / "modules.json").is_file() else _student_source(place), precision
    )


def _probe_source(place: Path, moved_encoder: str | Path | None) -> "Source":
    from core.packaging.export import export_encoder, require_exportable
    from core.packaging.heads import ProbeHead
    from core.packaging.package import Source

    with open_model("probe", place) as (fields, arrays):
        settings = Settings.model_validate(fields)
    require_exportable(settings.encoder)
    if settings.takes == "words":
        raise InputError(
            "This probe labels words in sentences, and a package reads whole texts. Apply it with load_probe."
        )
    probe = load_probe(place, encoder=moved_encoder)
    labels, takes_pairs = _labels_of_outputs(probe, settings.label_values), settings.takes == "pairs"
    with step(0, 0):
        probe.predict([("a", "b") if takes_pairs else "a"])  # it explains an encoder that has moved or changed
    head = ProbeHead(
        arrays,
        settings.dimensions,
        labels,
        settings.label_type,
        takes_pairs,
        settings.pair_model,
        settings.standardize,
        settings.unit_width,
    )

    def score(task: Task, rows: np.ndarray, outputs: np.ndarray) -> float:
        return float(row_scores(settings.metric, _logits_for(task, outputs).T, label_codes(task)[rows]).mean())

    weights = ((zipfile.Path(place) if place.is_file() else place) / WEIGHTS).read_bytes()
    tasks = (task for task in _tasks_of(WEIGHTS, weights) if task.name == settings.task)
    layer = "" if probe.encoder.family == "static" else f"layer {probe.encoder.layers[-1]} of "
    return Source(
        f"A probe on {layer}{_public_name(probe.encoder)}",
        partial(export_encoder, probe.encoder, probe=head),
        partial(_outputs_of, probe, labels, settings.label_type == "scores"),
        settings.metric,
        settings.test_score,
        *_held_out(next((task for task in tasks if output_names(task) == settings.labels), None), score),
    )


def _student_source(folder: Path) -> "Source":
    from core.packaging.export import export_classifier
    from core.packaging.package import Source
    from core.training.classifier import Classifier

    student, facts = Student(folder), _facts_on_card(folder)
    label_values = dict(read_json(folder / "config.json").get("encoderscope", {}).get("label_values", ()))
    labels, classifier = _labels_of_outputs(student, label_values), Classifier.fine_tuned(student.encoder)
    metric = facts.get("metric") or facts.get("measure") or ("pearson" if len(labels) == 1 else "accuracy")

    def score(task: Task, rows: np.ndarray, outputs: np.ndarray) -> float:
        return compute_metrics(outputs, truth_of(task)[rows], task.classes)[metric]

    return Source(
        f"A {classifier.model.config.num_hidden_layers}-layer {'scorer' if len(labels) == 1 else 'classifier'}",
        partial(export_classifier, classifier, takes_pairs=student.takes == "pairs", labels=labels),
        partial(_outputs_of, student, labels, len(labels) == 1),
        metric,
        facts.get("score"),
        *_held_out(_task_of_folder(folder), score),
    )


def _encoder_source(folder: Path) -> "Source":
    from core.packaging.export import export_encoder
    from core.packaging.package import Source

    encoder = resolve_encoder(str(folder.resolve()))

    def vectors(texts: Sequence[str]) -> np.ndarray:
        return encode_anew(pd.DataFrame({"text": texts}), encoder)

    dev, test = _held_out(_task_of_folder(folder), None)
    kind = "static" if encoder.family == "static" else f"{encoder.layers[-1]}-layer"
    return Source(f"A {kind} sentence encoder", partial(export_encoder, encoder), vectors, dev=dev, test=test)


def _labels_of_outputs(labeller: Labeller, label_values: Mapping[str, Any]) -> list[Any]:
    """Return the user's own value for each output, such as True or -1, in the order of the weights."""
    is_known = label_values.keys() == set(labeller.output_names)
    return [label_values[name] if is_known else name for name in labeller.output_names]


def _outputs_of(labeller: Labeller, labels: list[Any], gives_scores: bool, texts: Sequence[Any]) -> np.ndarray:
    """Return a saved model's scores, or its probabilities in the order of `labels`, as (texts, outputs)."""
    if gives_scores:
        return labeller.predict(texts)[:, None]
    return labeller.predict_proba(texts)[:, [labeller.labels.index(label) for label in labels]]


def _logits_for(task: Task, outputs: np.ndarray) -> np.ndarray:
    """Turn probabilities, or scores in the task's units, back into what a probe's metrics read."""
    if task.is_regression:
        mean, spread = score_scale(task)
        return (outputs - mean) / spread
    probabilities = outputs.astype(float).clip(1e-45, 1 - 1e-15)
    return np.log(probabilities / (1 - probabilities) if task.is_multilabel else probabilities)


def _public_name(encoder: Encoder) -> str:
    """Return an encoder's name on the Hub. A folder is not named, since its path may say who owns it."""
    name = "a local model" if Path(encoder.source).is_absolute() else encoder.source
    return f"an untrained copy of {name}" if encoder.family == "untrained" else name


def _facts_on_card(folder: Path) -> dict[str, Any]:
    """Return the JSON in a student's model card, or nothing if the card is gone or was rewritten."""
    with suppress(OSError, ValueError, IndexError, TypeError):
        card = (folder / "README.md").read_text(encoding="utf-8")
        return dict(json.loads(re.findall(r"^```json\n(.*?)\n```$", card, re.DOTALL | re.MULTILINE)[0]))
    return {}


def _task_of_folder(folder: Path) -> Task | None:
    weights = folder / _MODEL_WEIGHTS
    return next(_tasks_of(_MODEL_WEIGHTS, weights.read_bytes()), None) if weights.is_file() else None


def _tasks_of(file: str, weights: bytes) -> Iterator[Task]:
    """Yield the sampled tasks of the workspace's runs that stored a model with these weights in this file."""
    for record in all_runs():
        with suppress(InputError, OSError):  # a damaged run, or one whose task is gone
            stored = (model_to_save(key) / file for key in record.saved_state().model_keys())
            if any(
                each.is_file() and each.stat().st_size == len(weights) and each.read_bytes() == weights
                for each in stored
            ):
                spec: Any = record.spec()
                if isinstance(spec, DistilSpec) and spec.embeddings:
                    yield texts_of_spec(spec).load()
                    continue
                for task in getattr(spec, "tasks", None) or filter(None, [getattr(spec, "task", None)]):
                    yield TaskSample(task=task, max_rows=spec.max_rows, seed=spec.seed).load()


def _held_out(task: Task | None, score: Score | None) -> tuple["HeldOut | None", "HeldOut | None"]:
    """Return a sample of a task's dev rows and one of its test rows. Without `score`, each side of a pair is a text."""
    from core.packaging.checking import HeldOut

    def of_split(task: Task, split: str) -> HeldOut:
        rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(task.in_split(split)))[:_MOST_ROWS])
        sides = task.rows.iloc[rows].filter(["text", "text_b"]).to_numpy()
        if not score:
            return HeldOut(sides.ravel().tolist())
        return HeldOut(list(map(tuple, sides)) if task.is_pair else sides[:, 0].tolist(), partial(score, task, rows))

    if task is None or not (task.in_split("dev").any() and task.in_split("test").any()):
        return None, None
    return of_split(task, "dev"), of_split(task, "test")
