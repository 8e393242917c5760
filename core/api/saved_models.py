"""Load whatever labels texts: a saved probe, or the student of a distillation."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core.density.labeller import Labeller
from core.density.probe_inputs import Inputs
from core.density.saved_probe import load_probe
from core.encoders import resolve_encoder
from core.errors import InputError
from core.migrations import saved_models
from core.outputs import user_path
from core.storage import read_json


class Student(Labeller):
    """A student that distil saved. It labels texts or pairs as a saved probe does.

    Args:
        folder: What distil's `--out` wrote.
    """

    def __init__(self, folder: Path) -> None:
        from core.devices import best_device
        from core.training.classifier import Classifier

        config = read_json(folder / "config.json")
        settings = config.get("encoderscope") or saved_models.student_settings(folder)
        if not isinstance(settings, dict) or settings.get("takes") not in ("texts", "pairs"):
            raise InputError(
                f"The model in {folder} is no student of Encoderscope, so what it reads is not known. Name a folder "
                "that distil's --out or --save-probe wrote."
            )
        self.encoder = resolve_encoder(str(folder.resolve()))
        self._classifier = Classifier.fine_tuned(self.encoder).to(best_device())
        names = self._classifier.model.config.id2label
        super().__init__(
            settings["takes"],
            "scores" if len(names) == 1 else "classes",
            [names[output] for output in range(len(names))],
            dict(settings.get("label_values", ())),
            settings.get("columns", ()),
        )

    def _outputs(self, inputs: Inputs) -> np.ndarray:
        from scipy.special import softmax

        from core.training.classifier import texts_of

        texts = self._classifier.tokenize(texts_of(pd.DataFrame(inputs)), "The file")
        logits = self._classifier.outputs(texts, message="Labelling")
        return logits if self._label_type == "scores" else softmax(logits, axis=1)

    def description(self) -> dict[str, Any]:
        return {"encoder": self.encoder.model_dump(), "labels": self.labels}


def load_labeller(path: str | Path, *, encoder: Any = None) -> Labeller:
    """Load the probe or the student at a path. `encoder` is for a probe, as in `load_probe`."""
    place = user_path(path)
    if not (place / "config.json").is_file() or (place / "probe.json").is_file():
        return load_probe(place, encoder=encoder)
    if encoder is not None:
        raise InputError(f"{place} holds a student, which is its own encoder. Leave out the option encoder.")
    return Student(place)
