"""The distillation study, in parts. Each prints its table, and resumes where it stopped.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.studies.distil [sst2 trec sick mapping ingredients hour raw]

Keep the machine idle: the plans and the speeds are measured. A CPU-minute is a minute of two cores, and only work that
was not stored already is counted. No setting here was chosen on test rows.
"""

import os
import re
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from benchmarks.studies.suite import data_folder
from core.emd import DistilSpec
from core.emd.distil import jobs
from core.emd.distil.spec import Method
from core.emd.distil.summary import chosen_training, lines_of
from core.figures import finding_of
from core.runs import Result, run
from core.runs.examples import save_example
from core.storage import workspace
from core.tasks import load_task

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MINILM = "sentence-transformers/all-MiniLM-L12-v2"
_COLUMNS = [
    *("method", "architecture", "seeds", "dev_score", "dev_divergence", "score", "spread", "kept", "kept_low"),
    *("kept_high", "lead", "lead_low", "lead_high", "divergence", "divergence_lead", "divergence_lead_low"),
    *("divergence_lead_high", "speed_up", "speed_up_low"),
]


def review_sentences(count: int) -> Path:
    """Sentences of IMDB's training reviews, as unlabelled text."""
    task = load_task("imdb")
    reviews = task.rows["text"][task.in_split("train")].sample(frac=1, random_state=0)
    sentences = (each.strip() for review in reviews for each in re.split(r"(?<=[.!?])\s+|<br />", review))
    chosen = pd.Series([each for each in sentences if 4 <= len(each.split()) <= 35]).sample(count, random_state=0)
    (file := workspace("cache") / f"imdb_sentences_{count}.jsonl").write_text(
        chosen.to_frame("text").to_json(orient="records", lines=True)
    )
    return file


def run_and_print(title: str, **options: Any) -> Result:
    minutes, part, since = defaultdict[str, float](float), "Starting", time.process_time()

    def listen(share: float, message: str) -> None:
        nonlocal part, since
        minutes[part] += (time.process_time() - since) / 120
        part, since = message.partition(":")[0], time.process_time()
        print(f"\r{share:4.0%} {message:90.90}", end="", file=sys.stderr)

    result = run(DistilSpec(**options), progress=listen)
    listen(1, "Finished")
    print(f"\n\n== {title} ({result.run})", finding_of(result), *result.warnings, sep="\n")
    print(result.tables["plan"].to_string(index=False))
    print(result.tables["summary"].filter(_COLUMNS).round(4).to_string(index=False))
    print("CPU-minutes:", "; ".join(f"{label} {each:.1f}" for label, each in minutes.items()), flush=True)
    return result


def sst2_options(**more: Any) -> dict[str, Any]:
    """The 18 minutes leave about 15 for all but the baselines."""
    options = {"task": "sst2", "teacher": DISTILBERT, "speed_up": [10], "minutes": 18}
    return options | {"unlabelled": [review_sentences(20_000)]} | more


def sst2() -> None:
    result = run_and_print("sst2", **sst2_options(seeds=3))
    save_example(result, "distil", "DistilBERT cut to be at least ten times as fast on sst2, with three seeds")


def trec() -> None:
    run_and_print("trec", task="trec", teacher=MINILM, speed_up=[6], minutes=8, seeds=3)


def sick() -> None:
    result = run_and_print("sick", task="sick", teacher=MINILM, speed_up=[6], minutes=12, seeds=3)
    save_example(result, "distil-pairs", "a 12-layer MiniLM cut to be six times as fast on sick, with three seeds")


def mapping() -> None:
    """The default is the method with the best dev figures here."""
    shape = {"student_layers": [4], "student_width": 192, "student_feed_forward": 384}
    budget = {"variations": 9000, "epochs": 2, "seeds": 3, "baselines": False}
    methods = ["emd", "skip", "predictions"]
    run_and_print("12 layers to 4 on sick", task="sick", teacher=MINILM, methods=methods, **shape, **budget)


def ingredients() -> None:
    """With one seed, each run but the first takes one thing away from the sst2 student."""
    from core.emd.distil.classifier import teacher_of
    from core.emd.distil.metrics import compute_metrics
    from core.emd.distil.students import student_of

    whole = run_and_print(
        "All, with skip, and without layer losses", **sst2_options(methods=["emd", "skip", "predictions"])
    )
    plan, spec = whole.tables["plan"].iloc[0], DistilSpec(**sst2_options())
    job = jobs.student_jobs(spec, whole.tables["plan"], tuple(whole.tables["labels"]["output"].tolist()))[0]
    cut = student_of(job, teacher_of(job.teacher, job.teacher_outputs))
    for split in "dev", "test":
        rows = cut.rows_of(split)
        print(f"The cut alone, on {split}:", compute_metrics(cut.outputs(rows), cut.truth[rows], cut.task.classes))

    fixed = {"task": "sst2", "teacher": DISTILBERT, "baselines": False}
    shape = {
        "student_layers": [plan["layers"]],
        "student_width": plan["width"],
        "student_feed_forward": plan["feed_forward"],
    }
    run_and_print("Without extra text", **fixed, **shape, variations=0)
    run_and_print("Without unlabelled text, in the same minutes", **sst2_options(unlabelled=[], speed_up=[], **shape))
    key = lines_of(whole.tables["models"], chosen_training(whole.tables["trainings"]))["model"].iloc[0]
    random_weights = {"student": f"untrained:{workspace('models') / key}", "methods": ["predictions"]}
    run_and_print("Without the cut and the layer losses", **sst2_options(speed_up=[], **random_weights))


def hour() -> None:
    os.environ.setdefault("ENCODERSCOPE_TEACHER_GB", "16")
    run_and_print("An hour on sst2", **sst2_options(speed_up=[20], minutes=62, unlabelled=[review_sentences(60_000)]))


def raw() -> None:
    """Whole layers, the raw losses and the training rows alone: what the default recipe is to improve on."""
    student = {"student_layers": [2], "keep": "spread", "epochs": 2, "learning_rate": 4e-4, "mixed_precision": True}
    result = run_and_print("raw", task="sick", teacher=MINILM, methods=get_args(Method), seeds=3, **student)
    title = "a 12-layer MiniLM into 2 whole layers on sick, by the raw recipe and seven methods with three seeds"
    save_example(result, "distil-sick", title)


PARTS = {part.__name__: part for part in (sst2, trec, sick, mapping, ingredients, hour, raw)}


def main() -> None:
    data_folder()
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"There is no part {unknown.pop()}. The parts are {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
