"""Which of a task's texts are fitted on, which choose the ridge penalty, and which are measured."""

from typing import NamedTuple

import numpy as np

from core.emd.alignment import Text
from core.emd.flow.spec import FlowJob
from core.errors import InputError
from core.tasks import SPLITS

REFERENCE_TEXTS = 128
_RIDGE_TRAIN_TEXTS, _RIDGE_DEV_TEXTS = 2000, 300
_SAMPLES, _SAMPLE_CHARACTERS = 3, 75


class Texts(NamedTuple):
    reference: list[Text]
    """These training texts set each dimension's scale, anchor CKA and pair the heads."""
    train: list[Text]
    dev: list[Text]
    """Only a ridge map needs these and `train`."""
    measured: list[Text]


def texts_of(job: FlowJob) -> Texts:
    """Distinct texts in a seeded order. A text that is measured is never fitted on."""
    task = job.task.load()
    # A word task has a row for each word, so its cap counts sentences, below.
    task = task if task.kind == "word" else task.capped(job.max_rows, seed=job.seed)
    columns = ["text", "text_b"] if task.is_pair else ["text"]
    rng = np.random.default_rng(job.seed)
    splits = {}
    for split in SPLITS:
        distinct = list(dict.fromkeys(task.rows.loc[task.in_split(split), columns].itertuples(index=False, name=None)))
        splits[split] = [distinct[i] for i in rng.permutation(len(distinct))[: job.max_rows]]
    taken = set(splits["test"])
    dev = [text for text in splits["dev"] if text not in taken][:_RIDGE_DEV_TEXTS]
    taken.update(dev)
    train = [text for text in splits["train"] if text not in taken][:_RIDGE_TRAIN_TEXTS]
    needs_map = job.options.hidden_distance != "cka"
    if len(train) < 2 or not splits["test"] or (needs_map and not dev):
        raise InputError(f"{task.name} has too few distinct texts in its splits. Raise the row cap, or add texts.")
    measured = [job.typed] if job.typed else splits["test"]
    return Texts(train[:REFERENCE_TEXTS], train * needs_map, dev * needs_map, measured)


def samples_of(texts: list[Text]) -> list[Text]:
    """A few texts whose attention maps are of a readable size. Their distances play no part in the choice."""
    return sorted(texts, key=lambda text: abs(sum(map(len, text)) - _SAMPLE_CHARACTERS))[:_SAMPLES]
