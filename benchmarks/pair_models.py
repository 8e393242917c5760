"""The two models for pairs on the validation set, each with its own dimensions. This decides the default.

ENCODERSCOPE_DATA=FOLDER python -m benchmarks.pair_models
"""

import pandas as pd

from benchmarks.studies.suite import MAX_LENGTH, run_aloud
from core.density import DensitySpec
from core.encoders import resolve_encoder

TASKS = ("sick", "mrpc", "snli", "qqp")


def dev_accuracies(pair_model: str) -> pd.DataFrame:
    """Return each task's base rate and validation accuracy, with ten dimensions and with all."""
    encoders = [resolve_encoder(max_length=MAX_LENGTH)]
    options = {
        "max_rows": 1000,
        "max_dims": 10,
        "choose_c": False,
        "metric": "accuracy",
        "baselines": (),
        "resamples": 0,
    }
    tables = run_aloud(DensitySpec(tasks=TASKS, encoders=encoders, pair_model=pair_model, **options)).tables
    summary, ten = tables["summary"].set_index("task"), tables["curve"].query("k == 10").set_index("task")
    return pd.DataFrame(
        {"base": summary["dev_base_rate"], "10": ten["dev_accuracy"], "all": summary["dev_full_accuracy"]}
    )


if __name__ == "__main__":
    print(pd.concat({model: dev_accuracies(model) for model in ("products", "bilinear")}, axis=1).round(3))
