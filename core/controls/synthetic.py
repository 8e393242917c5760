"""A task whose true distribution is known, so that each term of the loss can be worked out.

R is one of the 256 corners of a cube in 8 dimensions, all equally likely. T has two bits. The first is the majority
of three coordinates, which a linear probe can read; the second is the XOR of two others, which it cannot. With
probability `noise`, T is replaced by a uniform draw. Every expectation is a sum over the 256 x 4 outcomes, except the
control function's, which averages over draws of its Gaussian noise.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from core.controls.probe import Shape, Training

NOISES = tuple(tenths / 10 for tenths in range(11))
STORED = Path(__file__).with_name("synthetic.parquet")
_CLASSES, _DEV_ROWS, _NOISE_DRAWS, _STEPS = 4, 1000, 4096, 1024
_CORNERS = np.array(list(product((-1, 1), repeat=8)), dtype=np.float32)
_CLEAN = 2 * (_CORNERS[:, :3].sum(axis=1) > 0) + (_CORNERS[:, 3] != _CORNERS[:, 4])


@cache
def stored_decompositions() -> pd.DataFrame:
    """Every setting that the page offers, as `python -m benchmarks.studies.controls synthetic` computed them."""
    return pd.read_parquet(STORED)


def decomposition(
    *, width: int, train_rows: int, early_stopping: bool, noises: Sequence[float] = NOISES, seed: int = 0
) -> pd.DataFrame:
    """A line for each noise, in bits. `width` is the hidden units of an MLP, or 0 for a linear probe."""
    from core.controls.training import Layout, Routine, train

    rng, rows = np.random.default_rng(seed), train_rows + _DEV_ROWS
    corners, chances = rng.integers(len(_CORNERS), size=rows), rng.random(rows)
    replacements, control_labels = rng.integers(_CLASSES, size=(2, rows))
    labels = [np.where(chances < noise, replacements, _CLEAN[corners]) for noise in noises]
    gaussian = rng.standard_normal((rows + _NOISE_DRAWS, _CORNERS.shape[1]), dtype=np.float32)
    probe = Training(Shape("mlp", 1, width) if width else Shape("linear"), seed, learning_rate=0.005)

    def costs(inputs: np.ndarray, targets: list[np.ndarray], asked: np.ndarray) -> np.ndarray:
        """-log2 q(t | r) as (probes, asked vectors, classes): the test rows are every vector with every label."""
        every_label = np.tile(np.arange(_CLASSES), len(asked))
        ((_, scores),) = train(
            [probe] * len(targets),
            np.vstack([inputs, asked.repeat(_CLASSES, axis=0)]),
            np.array([np.append(each, every_label) for each in targets]),
            layout := Layout.of(train_rows, _DEV_ROWS, len(every_label), classes=_CLASSES),
            [_STEPS],
            Routine(batch_size=128, early_stopping=early_stopping, start_at_base_rate=True),
        )
        return scores.bits[:, layout.test].astype(np.float64).reshape(len(targets), len(asked), _CLASSES)

    *real, on_random_labels = costs(_CORNERS[corners], [*labels, control_labels], _CORNERS)
    on_noise = costs(gaussian[:rows], labels, gaussian[rows:])
    lines = [_terms(noise, real[i], on_random_labels, on_noise[i]) for i, noise in enumerate(noises)]
    return pd.DataFrame(lines).assign(width=width, train_rows=train_rows, early_stopping=early_stopping)


def _terms(noise: float, real: np.ndarray, control_task: np.ndarray, control_function: np.ndarray) -> dict[str, float]:
    truth = noise / _CLASSES + (1 - noise) * np.eye(_CLASSES)[_CLEAN]
    marginal = truth.mean(axis=0)
    entropy = _expected(marginal, -np.log2(marginal))
    information = _divergence(truth, -np.log2(marginal))
    loss = _expected(truth, real)
    # Under either control the label is independent of the input, so the true answer is the marginal.
    t_ent, f_ent = _expected(marginal, control_task) - loss, _expected(marginal, control_function) - loss
    return {
        "noise": noise,
        "label_entropy": entropy,
        "mutual_information": information,
        "cross_entropy": loss,
        "kl": _divergence(truth, real),
        "mi_bound": entropy - loss,
        "control_task_kl": _divergence(marginal, control_task),
        "control_function_kl": _divergence(marginal, control_function),
        "t_ent": t_ent,
        "information_gain": f_ent,
        "t_ent_error": t_ent - information,
        "information_gain_error": f_ent - information,
    }


def _expected(truth: np.ndarray, bits: np.ndarray) -> float:
    return float((truth * bits).sum(axis=-1).mean())


def _divergence(truth: np.ndarray, bits: np.ndarray) -> float:
    """KL(truth || q) in bits, where `bits` is -log2 q."""
    return _expected(truth, np.log2(np.where(truth > 0, truth, 1)) + bits)
