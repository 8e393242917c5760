"""A task whose true distribution is known, so that each term of the loss can be worked out.

    python -m benchmarks.studies.known_loss

R is one of the 256 corners of a cube in 8 dimensions, all equally likely. T has two bits. The first is the majority
of three coordinates, which a linear probe can read; the second is the XOR of two others, which it cannot. With
probability `noise`, T is replaced by a uniform draw. Every expectation is a sum over the 256 x 4 outcomes, except the
control function's, which averages over draws of its Gaussian noise.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from core.controls.plan import Hyperparameters
from core.controls.spec import Shape
from core.controls.training import Layout, Routine, train

# A probe's hidden units, its training rows, and whether it stops early.
_PROBES = (0, 10_000, True), (16, 10_000, True), (64, 100, True), (64, 100, False)
_CLASSES, _DEV_ROWS, _NOISE_DRAWS, _STEPS = 4, 1000, 4096, 1024
_CORNERS = np.array(list(product((-1, 1), repeat=8)), dtype=np.float32)
_CLEAN = 2 * (_CORNERS[:, :3].sum(axis=1) > 0) + (_CORNERS[:, 3] != _CORNERS[:, 4])


def decomposition(
    *, width: int, train_rows: int, early_stopping: bool, noises: Sequence[float], seed: int = 0
) -> pd.DataFrame:
    """Train a probe and its two controls, and return the terms of their losses in bits, with a row for each noise.

    Args:
        width: The number of an MLP's hidden units, or 0 for a linear probe.
        train_rows: The size of the training sample.
        early_stopping: Whether to use the step with the lowest validation loss.
        noises: The chances that a label is replaced by a uniform draw.
        seed: The seed of the sample and the probe.
    """
    rng, rows = np.random.default_rng(seed), train_rows + _DEV_ROWS
    corners, chances = rng.integers(len(_CORNERS), size=rows), rng.random(rows)
    replacements, control_labels = rng.integers(_CLASSES, size=(2, rows))
    labels = [np.where(chances < noise, replacements, _CLEAN[corners]) for noise in noises]
    gaussian = rng.standard_normal((rows + _NOISE_DRAWS, _CORNERS.shape[1]), dtype=np.float32)
    probe = Hyperparameters(Shape("mlp", 1, width) if width else Shape("linear"), seed, learning_rate=0.005)

    def predicted_bits(inputs: np.ndarray, targets: list[np.ndarray], queries: np.ndarray) -> np.ndarray:
        """Train a probe on each of `targets`, and return -log2 q(t | r) as (probes, queries, classes)."""
        every_label = np.tile(np.arange(_CLASSES), len(queries))
        layout = Layout.of(train_rows, _DEV_ROWS, len(every_label), outputs=_CLASSES)
        ((_, scores),) = train(
            [probe] * len(targets),
            np.vstack([inputs, queries.repeat(_CLASSES, axis=0)]),
            np.array([np.append(each, every_label) for each in targets]),
            layout,
            [_STEPS],
            Routine(batch_size=128, early_stopping=early_stopping, start_at_base_rate=True),
        )
        return scores.bits[:, layout.test].astype(np.float64).reshape(len(targets), len(queries), _CLASSES)

    *real, on_random_labels = predicted_bits(_CORNERS[corners], [*labels, control_labels], _CORNERS)
    on_noise = predicted_bits(gaussian[:rows], labels, gaussian[rows:])
    terms = [_terms(noise, real[i], on_random_labels, on_noise[i]) for i, noise in enumerate(noises)]
    return pd.DataFrame(terms).assign(width=width, train_rows=train_rows, early_stopping=early_stopping)


def _terms(noise: float, real: np.ndarray, control_task: np.ndarray, control_function: np.ndarray) -> dict[str, float]:
    """Return the exact terms for one noise. The arrays hold each probe's -log2 q(t | r) as (vectors, classes)."""
    truth = noise / _CLASSES + (1 - noise) * np.eye(_CLASSES)[_CLEAN]
    marginal = truth.mean(axis=0)
    entropy = _expected(marginal, -np.log2(marginal))
    information = _divergence(truth, -np.log2(marginal))
    loss = _expected(truth, real)
    # Under either control the label is independent of the input, so the true distribution is the marginal.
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
    """Return the mean over the vectors of the expected bits, where labels follow `truth`."""
    return float((truth * bits).sum(axis=-1).mean())


def _divergence(truth: np.ndarray, bits: np.ndarray) -> float:
    """Return KL(truth || q) in bits, where `bits` is -log2 q."""
    return _expected(truth, np.log2(np.where(truth > 0, truth, 1)) + bits)


def main() -> None:
    parts = [
        decomposition(width=width, train_rows=rows, early_stopping=stops, noises=[0.2])
        for width, rows, stops in _PROBES
    ]
    shown = ["width", "train_rows", "early_stopping", "mutual_information", "mi_bound", "t_ent", "information_gain"]
    print(pd.concat(parts)[shown].round(2).to_string(index=False))


if __name__ == "__main__":
    main()
