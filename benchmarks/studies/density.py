"""The published density study on today's encoders, in parts. Each resumes where it stopped.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.studies.density [large starter published]

By default it runs `large`, which makes the page's example.
"""

import sys
from typing import Any

import pandas as pd

from benchmarks.studies.suite import MAX_LENGTH, data_folder, run_aloud, suite
from core.density import DensitySpec
from core.density.summary import KEYS
from core.encoders import DEFAULT_ENCODER, resolve_encoder
from core.runs import Result
from core.runs.examples import save_example

MODELS = (DEFAULT_ENCODER, "intfloat/e5-small-v2", "distilbert/distilgpt2")
_SHOWN = ["task", "encoder", "status", "base_rate", "full_accuracy", "test_accuracy", "ratio", "gain", "cfs_size"]


def spec(**options: Any) -> DensitySpec:
    """Return the spec of the study, with `options` added."""
    counts = data_folder() / "lexicon" / "enwiki_vocab_min200.txt.gz"
    encoders = [resolve_encoder(name, max_length=MAX_LENGTH) for name in MODELS]
    encoders.append(resolve_encoder("sif:distilbert/distilbert-base-uncased", word_counts=counts))
    # The untrained baseline would double the encoding, which is most of the time.
    return DensitySpec(
        tasks=suite(), encoders=encoders, metric="accuracy", baselines=("random", "rotation", "pca"), **options
    )


def large() -> None:
    """Run twelve tasks on four encoders, and save the result as the page's example."""
    result = run_aloud(spec(max_rows=4000))
    save_example(result, "density", "twelve public tasks on four encoders")
    show(result)


def starter() -> None:
    """Run the starter tasks of single texts on the default encoder, and save an example that has their texts."""
    result = run_aloud(DensitySpec(tasks=["film_reviews", "product_reviews", "news_topics", "question_types"]))
    save_example(result, "density-starter", "four starter tasks, with their texts", with_data=True)


def published() -> None:
    """Run the published preset beside the default. It refits for every candidate, so both stop at 20 dimensions."""
    shared = {"tasks": ["sst2", "trec", "tense", "sick", "mrpc"], "encoders": spec().encoders[:1], "max_rows": 4000}
    for preset in "default", "published":
        options: dict[str, Any] = {
            "preset": preset,
            "metric": "accuracy",
            "max_dims": 20,
            "baselines": (),
            "resamples": 0,
        }
        tables = run_aloud(DensitySpec(**shared | options)).tables
        rows = tables["summary"].merge(tables["curve"].query("k == 10"), on=KEYS)
        print(preset, rows[[*_SHOWN, "ratio_low", "ratio_high"]].round(3).to_string(index=False), sep="\n")


def show(result: Result) -> None:
    """Print each curve's figures at ten dimensions, and the counts that the docs quote."""
    tables = result.tables
    rotated = tables["baselines"].query("k == 10 and baseline == 'rotation'")[[*KEYS, "lead", "lead_low", "lead_high"]]
    rows = tables["summary"].merge(tables["curve"].query("k == 10"), on=KEYS).merge(rotated, how="left", on=KEYS)
    with_signal = rows["status"] != "no_signal"
    counts = {
        "with signal": with_signal,
        "ratio of 90% at 10": with_signal & (rows["ratio"] >= 0.9),
        "clearly above 90%": with_signal & (rows["ratio_low"] >= 0.9),
        "clearly below 90%": with_signal & (rows["ratio_high"] < 0.9),
        "90% at 10, with or without signal": rows["ratio"] >= 0.9,
        "base rate alone is 90%": rows["base_rate"] >= 0.9 * rows["full_accuracy"],
        "90% of the gain at 10": rows["gain"] >= 0.9,
        "set kept 80% on test": rows["cfs_gain"] >= 0.8,
        "ahead of rotations": rows["lead_low"] > 0,
        "behind rotations": rows["lead_high"] < 0,
    }
    print(rows[[*_SHOWN, "cfs_size_low", "cfs_size_high", "cfs_gain"]].round(3).to_string(index=False))
    print(pd.DataFrame(counts).groupby(rows["encoder"], sort=False).sum().T.to_string())


PARTS = {part.__name__: part for part in (large, starter, published)}


def main() -> None:
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"There is no part {unknown.pop()}. The parts are {', '.join(PARTS)}.")
    for name in sys.argv[1:] or ["large"]:
        PARTS[name]()


if __name__ == "__main__":
    main()
