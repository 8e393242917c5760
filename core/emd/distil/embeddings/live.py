"""A typed sentence's nearest training texts, by the teacher's vector and by the student's."""

import time

import numpy as np
import pandas as pd

from core import live
from core.emd.distil.embeddings.analysis import student_key
from core.emd.distil.embeddings.fidelity import cosines, of_unit_length
from core.emd.distil.embeddings.jobs import texts_of_spec
from core.emd.distil.spec import DistilSpec
from core.encoders import encode_texts, resolve_encoder
from core.encoders.encode import load_encoder
from core.figures.view import Block, Note, Table
from core.runs import Result
from core.storage import model_to_save

_SHOWN, _MOST_SEARCHED = 5, 5000


def answer(result: Result, text: str) -> list[Block]:
    """Return both models' time for a text, the cosine between their vectors, and the nearest texts by each."""
    models, texts, stored = live.loaded(("encoder student", result.run), lambda: _load(result))
    vectors, nearest, times = [], {}, []
    for name, (model, layer) in models.items():
        started = time.perf_counter()
        vectors.append(model.encode([text], None)[layer])
        times.append(f"{1000 * (time.perf_counter() - started):.1f} ms")
        nearest[name] = texts[np.argsort(-stored @ vectors[-1][0])[:_SHOWN]]
    summary = f"The teacher took {times[0]} and the student {times[1]}. Their cosine is {cosines(*vectors)[0]:.3f}."
    columns = {name: f"Nearest texts by the {name}" for name in nearest}
    return [Note(summary), Table("nearest", "Nearest texts", pd.DataFrame(nearest), columns, wrap=True)]


def _load(result: Result) -> tuple[dict, np.ndarray, np.ndarray]:
    """Load both models, and the teacher's vectors of the training texts, which the run has left in the cache."""
    spec = result.spec
    assert isinstance(spec, DistilSpec)
    task = texts_of_spec(spec).load()
    texts = np.array(task.rows["text"][task.in_split("train")].unique()[:_MOST_SEARCHED])
    stored = encode_texts(list(texts), spec.teacher)[spec.teacher.layers[-1]]
    encoders = {"teacher": spec.teacher, "student": resolve_encoder(str(model_to_save(student_key(result.tables))))}
    models = {name: (load_encoder(each, [], None), each.layers[-1]) for name, each in encoders.items()}
    return models, texts, of_unit_length(stored)
