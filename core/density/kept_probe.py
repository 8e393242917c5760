"""Store a fitted probe in the workspace. A run's predictions are those of the stored probe."""

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskJob
from core.analysis.options import key_of
from core.density.predictions import predictions_on_test
from core.density.saved_probe import Settings, probabilities_of, store_probe
from core.density.selection import Step
from core.encoders import functions
from core.encoders.encode import fitted_on
from core.probes.full_probe import FullProbe
from core.probes.splits import Splits, label_type_of, output_names, score_scale
from core.storage import fingerprint
from core.tasks.identity import label_values, text_columns_of


def on_all_dimensions(splits: Splits, full: FullProbe) -> Step:
    """Return the full probe as a step that reads every dimension."""
    return Step(list(range(len(splits.alive))), full.probe, full.C)


def keep_probe(job: TaskJob, options_key: str, vectors: np.ndarray, splits: Splits, kept: Step) -> Tables:
    """Store a probe with all that is needed to apply it, and return the tables `predictions` and `models`.

    Args:
        job: The task and the encoder, with the one layer that the probe reads.
        options_key: A hash of the options that decided the probe.
        vectors: The unscaled vectors of all rows.
        splits: The features that the probe was fitted on, and their scaler.
        kept: The probe and its dimensions.
    """
    task = job.load()
    is_callable = job.encoder.family == "python" and functions.is_known(job.encoder)
    if job.encoder.family in ("own", "vectors", "python") and not is_callable:
        takes = "pairs of vectors" if task.is_pair else "vectors"
    else:
        takes = {"single": "texts", "pair": "pairs", "word": "words"}[task.kind]
    token_counts, common_component = fitted_on(task, job.encoder)
    settings = Settings(
        task=task.name,
        labels=output_names(task),
        label_type=label_type_of(task),
        takes=takes,
        encoder=job.encoder,
        width=vectors.shape[-1],
        unit_width=splits.scaler.unit_width,
        pair_model=splits.scaler.pair_model,
        standardize=splits.scaler.standardize,
        C=kept.C,
        class_weights=splits.train.is_balanced,
        metric=splits.test.metric,
        test_score=kept.outcomes(splits.test)[1].mean(),
        columns=text_columns_of(task),
        label_values=label_values(task),
        dimensions=kept.dimensions,
        token_counts=token_counts,
    )
    mean, spread = score_scale(task) if task.is_regression else (0, 1)
    weights, intercepts = spread * kept.probe.weights, spread * kept.probe.intercepts + mean
    arrays = {"weights": weights.astype(np.float32), "intercepts": intercepts}
    arrays |= splits.scaler.arrays() | ({} if common_component is None else {"common_component": common_component})
    if is_callable:
        arrays["sample_vectors"] = functions.function_of(job.encoder).encode(functions.SAMPLE, None)[0]
    key = fingerprint([key_of(job), options_key])
    store_probe(key, settings, arrays)
    return {
        "predictions": predictions_on_test(task, probabilities_of(settings, arrays, vectors[task.in_split("test")])),
        "models": pd.DataFrame({"model": [key]}),
    }
