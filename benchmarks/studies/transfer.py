"""The transfer methods against real tuning of a pretrained encoder. It resumes where it stopped.

With ENCODERSCOPE_DATA pointing at the public data sets:

    python -m benchmarks.studies.transfer main --out OUT --workers 2          # checked on the two-layer BERT
    python -m benchmarks.studies.transfer carry_over --out OUT --workers 2    # checked on all-MiniLM-L6-v2
    python -m benchmarks.studies.transfer show OUT                  # print the tables, and save the page's example

In both parts the advice comes from the two-layer BERT. Each writes OUT/PART.zip.
"""

import argparse
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import cast

import pandas as pd

from benchmarks.studies.suite import MAX_LENGTH, data_folder
from core.encoders import DEFAULT_ENCODER, resolve_encoder
from core.runs import Result, export_bundle, run
from core.runs.bundle_format import open_bundle
from core.runs.examples import save_example
from core.tasks import Task, load_task
from core.transfer import Training, TransferSpec
from core.transfer.evaluation import judged
from core.transfer.methods import TUNED_GAIN
from core.transfer.spec import NO_TRANSFER, SMALL_MODEL

# The method was fixed on the first half. The second, one task of each of four kinds, was named before it was run.
# sst2 is no target: it has the sentences of sst5.
HALVES = {"choosing": ("sst5", "trec", "mrpc", "sick"), "reporting": ("imdb", "snli", "qqp", "tense")}
TARGETS = (*HALVES["choosing"], *HALVES["reporting"])
TASKS = (*TARGETS, "sst2", "qnli", "bshift", "sentlen", "coordinv")
ROWS = {"train": 6400, "dev": 1000, "test": 2000}
TARGET_ROWS, DRAWS = 128, 4
MODELS = {"main": SMALL_MODEL, "carry_over": DEFAULT_ENCODER}
SEEDS = {"main": 3, "carry_over": 2}
PART_TARGETS = {"main": TARGETS, "carry_over": ("sst5", "trec", "sick")}
EXAMPLE = ("transfer-tuned", "eight public targets of 128 rows, checked by tuning a two-layer BERT")


def capped_tasks() -> list[Task]:
    """A text is cut to as many words as a model reads tokens at most. Only IMDB has many that are longer."""
    tasks = []
    for name in TASKS:
        task = load_task(data_folder() / "tasks" / name)
        for split, rows in ROWS.items():
            task = task.capped(rows, splits=(split,))
        texts = task.rows.filter(["text", "text_b"]).map(lambda text: " ".join(text.split()[:MAX_LENGTH]))
        tasks.append(Task(name, task.rows.assign(**texts).reset_index(drop=True)))
    return tasks


def compute(part: str, given: argparse.Namespace) -> None:
    check = Training(model=MODELS[part], seeds=given.seeds or SEEDS[part], draws=given.draws)
    spec = TransferSpec(
        tasks=capped_tasks(),
        targets=given.targets,
        encoders=[resolve_encoder(SMALL_MODEL, max_length=MAX_LENGTH)],
        tune=SMALL_MODEL,
        target_rows=TARGET_ROWS,
        max_rows=given.max_rows,
        check=check,
    )
    started = told = time.monotonic()

    def tell(share: float, message: str) -> None:
        nonlocal told
        if time.monotonic() - told > 15:
            told = time.monotonic()
            print(f"{told - started:4.0f} s {share:4.0%} {message[:90]}", file=sys.stderr, flush=True)

    if given.workers:  # each gets one core
        os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1"))
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(given.workers, spawn) if given.workers else nullcontext() as pool:
        result = run(spec, executor=pool, progress=tell)
    # Transfer's tables quote no text, and leaving texts out would also shorten the models' names.
    bundle = export_bundle(result, given.out / f"{part}.zip", with_texts=True)
    print(*result.about.failures, f"Wrote {bundle}.", sep="\n", flush=True)


def spec_of(result: Result) -> TransferSpec:
    return cast(TransferSpec, result.spec)


def read(folder: Path, part: str) -> Result:
    with open_bundle(folder / f"{part}.zip") as bundle:
        return bundle.result(bundle.names[0])


def say(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.round(3).to_string()}")


def tuned_gains(result: Result) -> pd.Series:
    potential = result.tables["potential"]
    own = potential[(potential["method"] == TUNED_GAIN) & (potential["source"] != NO_TRANSFER)]
    return own.set_index(["target", "source"])["score"]


def real_gains(result: Result) -> pd.DataFrame:
    return result.tables["gains"].query("source != @NO_TRANSFER").set_index(["target", "source"])


def show_part(result: Result) -> None:
    from core.transfer.method_charts import metrics_table

    tables, gains, model = result.tables, real_gains(result), spec_of(result).encoders[0].name
    checked_on = tables["agreement"]["checked_on"].iloc[0]
    print(f"\n======== Checked on {checked_on}, in {result.about.seconds:.0f} s", *result.about.failures, sep="\n")
    agreed = tables["agreement"].set_index("target")[["spearman", "accuracy_spearman", "p_value", "base_rate"]]
    alone = tables["gains"].query("source == @NO_TRANSFER").set_index("target")["score"]
    say("The seeds' agreement (spearman is by log-loss)", agreed.assign(no_transfer=alone))
    say("Gains in points", 100 * gains["gain"].unstack("target"))
    say("Verdicts", pd.crosstab(gains.index.get_level_values("target"), gains["effect"], rownames=["target"]))
    chosen = tables["gains"][tables["gains"]["chosen"]].set_index("target")
    say("Picked on dev", chosen[["source", "score", "gain", "gain_low", "gain_high", "effect"]])
    own = tables["correlations"].query("method == @TUNED_GAIN")
    say("Spearman of the tuned gain", own.pivot(index="measure", columns="target", values="spearman"))
    # The prediction reads the first seed's tuned encoder, whose luck must not be in the truth as well.
    other_seeds = tables["trainings"][tables["trainings"]["seed"] != str(result.spec.seed)]
    truths = {"all seeds": tables}
    if checked_on == model:
        truths["the other seeds"] = tables | judged(other_seeds, tables["potential"])
    for half, targets in HALVES.items():
        if not (is_in := gains.index.get_level_values("target").isin(targets)).any():
            continue
        for (seeds, truth), measure in product(truths.items(), ("log_loss", "accuracy")):
            table = metrics_table(truth, model, targets, measure)
            say(f"The {half} targets, ranked by {measure} over {seeds}", table.set_index("method"))
        same = (tuned_gains(result)[gains.index[is_in]] > 0) == (gains["gain"][is_in] > 0)
        print(f"The tuned gain has the sign of the gain in accuracy for {same.sum()} of {len(same)} pairs.")


def show_carry_over(small: Result, large: Result) -> None:
    ours, theirs = real_gains(small), real_gains(large)
    pairs = {
        "real, log-loss": (ours["loss_gain"], theirs["loss_gain"]),
        "real, accuracy": (ours["gain"], theirs["gain"]),
        "predicted, log-loss": (tuned_gains(small), theirs["loss_gain"]),
        "predicted, accuracy": (tuned_gains(small), theirs["gain"]),
    }
    columns = {
        name: pd.concat(both, axis=1, join="inner")
        .groupby("target")
        .apply(lambda own: own.corr(method="spearman").iloc[0, 1])
        for name, both in pairs.items()
    }
    table = pd.DataFrame(columns)
    table.loc["mean"] = table.mean()
    say("Spearman of the two-layer BERT's rankings with real training of all-MiniLM-L6-v2", table)


def is_whole(result: Result) -> bool:
    """A trial must not become the page's example."""
    spec = spec_of(result)
    is_full = spec.check is not None and (spec.check.seeds, spec.check.draws) == (SEEDS["main"], DRAWS)
    return is_full and spec.targets == TARGETS and not (spec.max_rows or result.about.failures)


def show(folder: Path) -> None:
    results = {part: read(folder, part) for part in MODELS if (folder / f"{part}.zip").is_file()}
    if not results:
        sys.exit(f"{folder} has neither main.zip nor carry_over.zip.")
    for result in results.values():
        show_part(result)
    if len(results) == 2:
        show_carry_over(*results.values())
    if "main" in results and is_whole(results["main"]):
        save_example(results["main"], *EXAMPLE, command="python -m benchmarks.studies.transfer main")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    for part in MODELS:
        command = commands.add_parser(part)
        command.add_argument("--out", type=Path, required=True, help="The folder for the bundle.")
        command.add_argument("--workers", type=int, default=0, help="Processes that share the GPU or the cores.")
        command.add_argument("--targets", nargs="+", choices=TARGETS, default=PART_TARGETS[part])
        command.add_argument("--seeds", type=int)
        command.add_argument("--draws", type=int, default=DRAWS)
        command.add_argument("--max-rows", type=int, help="Cap each split, for a trial.")
    commands.add_parser("show").add_argument("folder", type=Path)
    given = parser.parse_args()
    if given.command == "show":
        show(given.folder)
    else:
        compute(given.command, given)


if __name__ == "__main__":
    main()
