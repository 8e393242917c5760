"""The published density study on today's encoders. It resumes where it stopped.

ENCODERSCOPE_DATA=FOLDER python -m benchmarks.studies.density
"""

import pandas as pd

from benchmarks.studies.suite import MAX_LENGTH, data_folder, run_aloud, suite
from core.density import DensitySpec
from core.density.summary import KEYS
from core.encoders import DEFAULT_ENCODER, resolve_encoder
from core.runs.examples import save_example

MODELS = (DEFAULT_ENCODER, "intfloat/e5-small-v2", "distilbert/distilgpt2")
ROWS = 1000


def spec() -> DensitySpec:
    counts = data_folder() / "lexicon" / "enwiki_vocab_min200.txt.gz"
    encoders = [resolve_encoder(name, max_length=MAX_LENGTH) for name in MODELS]
    encoders.append(resolve_encoder("sif:distilbert/distilbert-base-uncased", word_counts=counts))
    # The untrained baseline would double the encoding, which is most of the time.
    return DensitySpec(tasks=suite(), encoders=encoders, max_rows=ROWS, baselines=("random", "rotation", "pca"))


def main() -> None:
    result = run_aloud(spec())
    save_example(result, "density", "twelve public tasks on four encoders")
    tables = result.tables
    rotated = tables["baselines"].query("k == 10 and baseline == 'rotation'")[[*KEYS, "lead", "lead_low", "lead_high"]]
    lines = tables["summary"].merge(tables["curve"].query("k == 10"), on=KEYS).merge(rotated, how="left", on=KEYS)
    with_signal = lines["status"] != "no_signal"
    counts = {
        "with signal": with_signal,
        "ratio of 90% at 10": with_signal & (lines["ratio"] >= 0.9),
        "same, with those without signal": lines["ratio"] >= 0.9,
        "base rate alone is 90%": lines["base_rate"] >= 0.9 * lines["full_accuracy"],
        "90% of the gain at 10": lines["gain"] >= 0.9,
        "ahead of rotations": lines["lead_low"] > 0,
        "behind rotations": lines["lead_high"] < 0,
    }
    shown = ["task", "encoder", "status", "base_rate", "full_accuracy", "test_accuracy", "ratio", "gain", "cfs_size"]
    print(lines[shown].round(3).to_string(index=False))
    print(pd.DataFrame(counts).groupby(lines["encoder"], sort=False).sum().T.to_string())


if __name__ == "__main__":
    main()
