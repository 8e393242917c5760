import numpy as np
import pandas as pd
import pytest

from core.tasks import SPLITS, Task


@pytest.fixture
def planted():
    """Two classes whose means lie `signal` either side of 0 in the first dimension."""

    def make(signal, rows=300, width=8, name="planted"):
        rng = np.random.default_rng(0)
        labels = rng.permutation(np.arange(3 * rows) % 2)
        vectors = rng.normal(size=(3 * rows, width)).astype(np.float32)
        vectors[:, 0] += signal * (2 * labels - 1)
        return Task(name, pd.DataFrame({"split": np.repeat(SPLITS, rows), "label": labels.astype(str)}), vectors)

    return make


@pytest.fixture
def repeated_noise(planted):
    """300 noise vectors, each ten times in its split."""
    task = planted(0, rows=100, width=64)
    order = np.arange(300).repeat(10)
    return Task("repeats", task.rows.iloc[order].reset_index(drop=True), task.vectors[order])


@pytest.fixture
def word_task():
    """Sentences of eight words from a small vocabulary. A word's label is its kind."""
    kinds = {"noun": "cat dog tree road house bird", "verb": "runs sees eats takes", "other": "the of and very"}
    label_of = {word: kind for kind, words in kinds.items() for word in words.split()}
    rng, rows = np.random.default_rng(0), []
    for split in np.repeat(SPLITS, 20):
        words, start = rng.choice(list(label_of), 8), 0
        for word in words:
            rows.append((" ".join(words).capitalize(), start, start + len(word), label_of[word], split))
            start += len(word) + 1
    return Task("kinds", pd.DataFrame(rows, columns=["text", "start", "end", "label", "split"]))
