"""The distillation study, in parts. Each prints its table, and resumes where it stopped.

    export ENCODERSCOPE_DATA=FOLDER
    python -m benchmarks.studies.distil timings
    OMP_NUM_THREADS=1 python -m benchmarks.studies.distil [defaults sst2 trec sick mapping ingredients hour raw]

`timings` wants an idle machine: it plans the students and measures their speed, with every core. The other parts then
only count steps, so several may run side by side. A core-minute is a minute of one core, and only work that was not
stored already is counted. No setting here was chosen on test rows.
"""

import os
import re
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, cast, get_args

import pandas as pd

from benchmarks.studies.suite import data_folder
from core.analysis import Cell, Tables, joined
from core.emd import DistilSpec
from core.emd.distil import analysis, jobs
from core.emd.distil.agreement import with_divergences
from core.emd.distil.extra_text import overlapping_rows, unlabelled_texts
from core.emd.distil.spec import TEACHER, Method
from core.emd.distil.summary import summarise
from core.encoders import resolve_encoder
from core.figures.drawing import finding_of
from core.progress import listening
from core.runs import Result, run
from core.runs.examples import save_example
from core.runs.stages import Stage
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
        minutes[part] += (time.process_time() - since) / 60
        part, since = message.partition(":")[0], time.process_time()
        print(f"\r{share:4.0%} {message:90.90}", end="", file=sys.stderr)

    result = run(DistilSpec(**options), progress=listen)
    listen(1, "Finished")
    print(f"\n\n== {title} ({result.run})", finding_of(result), *result.warnings, sep="\n")
    print(result.tables["plan"].to_string(index=False))
    print(result.tables["summary"].filter(_COLUMNS).round(4).to_string(index=False))
    print("Core-minutes:", "; ".join(f"{label} {each:.1f}" for label, each in minutes.items()), flush=True)
    return result


def options_of(part: str) -> dict[str, Any]:
    """The minutes are those of two cores, and include the baselines."""
    if part == "defaults":
        return {"task": "sst2", "teacher": DISTILBERT}
    if part in {"trec", "sick"}:
        return {"task": part, "teacher": MINILM, "speed_up": [6], "minutes": 8 if part == "trec" else 15, "seeds": 3}
    options, sentences = {"speed_up": [10], "minutes": 15, "seeds": 3}, 20_000
    if part == "hour":
        options, sentences = {"speed_up": [20], "minutes": 48}, 60_000
    return {"task": "sst2", "teacher": DISTILBERT, "unlabelled": [review_sentences(sentences)], **options}


def finished(cells: list[Cell]) -> Tables:
    with listening(lambda share, message: print(f"\r{share:4.0%} {message:90.90}", end="", file=sys.stderr)):
        (stage := Stage(cells, None, lambda unfinished: None)).work(None)
    for error in stage.errors.values():
        raise error
    return joined(stage.tables())


def timings(parts: tuple[str, ...] = ("defaults", "trec", "sick", "sst2", "hour")) -> None:
    for part in parts:
        spec, started = DistilSpec(**options_of(part)), time.process_time()
        planned = finished(analysis.ANALYSIS.cells(0, spec, {}))
        # Speed depends on the shapes alone, so it need not wait for the teacher's labels.
        speed = finished(analysis.ANALYSIS.cells(2, spec, planned | {"labels": pd.DataFrame()}))["speed"]
        print(f"\n\n== {part}", planned["plan"].to_string(index=False), speed.to_string(index=False), sep="\n")
        print(f"Core-minutes: {(time.process_time() - started) / 60:.1f}", flush=True)


def student_jobs(result: Result) -> list[jobs.StudentJob]:
    outputs = tuple(result.tables["labels"]["output"].tolist())
    return jobs.student_jobs(cast(DistilSpec, result.spec), result.tables["plan"], outputs)


def first_student(result: Result) -> jobs.StudentJob:
    return student_jobs(result)[0]


def print_the_cut_alone(result: Result) -> None:
    """Training on labels can make a cut worse, so the untrained cut is a baseline too."""
    from core.emd.distil.classifier import teacher_of
    from core.emd.distil.metrics import compute_metrics
    from core.emd.distil.students import student_of

    job = first_student(result)
    cut = student_of(job, teacher_of(job.teacher, job.teacher_outputs))
    for split in "dev", "test":
        rows = cut.rows_of(split)
        print(f"The cut alone, on {split}:", compute_metrics(cut.outputs(rows), cut.truth[rows], cut.task.classes))


def defaults() -> None:
    print_the_cut_alone(run_and_print("sst2 with no option but the teacher", **options_of("defaults")))


def sst2() -> None:
    result = run_and_print("sst2", **options_of("sst2"))
    save_example(result, "distil", "DistilBERT cut to be at least ten times as fast on sst2, with three seeds")
    print_the_cut_alone(result)
    unlabelled = unlabelled_texts((job := first_student(result)).extra.files, job.teacher.rows)[0]
    print("Dev and test rows whose wording is in the unlabelled text:", overlapping_rows(unlabelled, load_task("sst2")))


def trec() -> None:
    print_the_cut_alone(run_and_print("trec", **options_of("trec")))


def sick() -> None:
    result = run_and_print("sick", **options_of("sick"))
    save_example(result, "distil-pairs", "a 12-layer MiniLM cut to be six times as fast on sick, with three seeds")
    print_the_cut_alone(result)


def mapping() -> None:
    """The default is the method with the best dev figures here."""
    shape = {"student_layers": [4], "student_width": 192, "student_feed_forward": 384}
    budget = {"variations": 9000, "epochs": 2, "seeds": 3, "baselines": False}
    methods = ["emd", "skip", "predictions"]
    run_and_print("12 layers to 4 on sick", task="sick", teacher=MINILM, methods=methods, **shape, **budget)


def ingredients() -> None:
    """The first seed of the sst2 student, with one thing taken away at a time, and about as many steps each time."""
    result = run_and_print("sst2", **options_of("sst2"))
    untaught = next(job for job in student_jobs(result) if job.method == "no_teacher")
    whole, own_rows = first_student(result), int(result.tables["plan"]["training_rows"].iloc[0])
    extra_rows = whole.extra.unlabelled_rows + whole.extra.variations
    epochs = round(whole.fitting.epochs * (own_rows + extra_rows) / own_rows)
    own_rows_alone = {"extra": jobs.ExtraText(), "fitting": whole.fitting.model_copy(update={"epochs": epochs})}
    random_weights = whole.student.model_copy(update={"model": resolve_encoder(f"untrained:{whole.folder}")})
    changes: dict[str, dict[str, Any]] = {
        "all": {},
        "no layer losses": {"method": "predictions"},
        "no extra text": own_rows_alone,
        "no cut, no layer losses": {"method": "predictions", "student": random_weights},
        "labels alone": {**dict(untaught), "fitting": untaught.fitting.model_copy(update={"epochs": epochs})},
    }
    cells = [Cell("teacher", analysis.teacher, (whole.teacher,), name="distil/teacher", version=DistilSpec.version)]
    for label, change in changes.items():
        job = whole.model_copy(update=change)
        cells.append(Cell(label, analysis.student, (job,), name="distil/student", version=DistilSpec.version))
    trainings = finished(cells)["trainings"].assign(method=[TEACHER, *changes], architecture="")
    summary = summarise(with_divergences(trainings, whole.teacher.rows.load())).assign(steps=trainings["steps"])
    print("\n\n== Ingredients", summary.filter([*_COLUMNS, "steps"]).round(4).to_string(index=False), sep="\n")


def hour() -> None:
    print_the_cut_alone(run_and_print("An hour on sst2", **options_of("hour")))


def raw() -> None:
    """Whole layers, the raw losses and the training rows alone: what the default recipe is to improve on."""
    student = {"student_layers": [2], "keep": "spread", "epochs": 2, "learning_rate": 4e-4, "mixed_precision": True}
    result = run_and_print("raw", task="sick", teacher=MINILM, methods=get_args(Method), seeds=3, **student)
    title = "a 12-layer MiniLM into 2 whole layers on sick, by the raw recipe and seven methods with three seeds"
    save_example(result, "distil-sick", title)


PARTS = {part.__name__: part for part in (timings, defaults, sst2, trec, sick, mapping, ingredients, hour, raw)}


def main() -> None:
    data_folder()
    os.environ.setdefault("ENCODERSCOPE_TEACHER_GB", "16")
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"There is no part {unknown.pop()}. The parts are {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
