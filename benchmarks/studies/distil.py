"""Every layer mapping with three seeds, on a single-text task and on a pair task. It resumes where it stopped.

    ENCODERSCOPE_DATA=FOLDER ENCODERSCOPE_TEACHER_GB=8 python -m benchmarks.studies.distil [sst2] [sick]

Keep the machine idle at the end of each task, when the models are timed.
"""

import sys
from typing import Any, get_args

from benchmarks.studies.suite import data_folder, run_aloud
from core.emd import DistilSpec
from core.emd.distil.spec import Method
from core.figures.distil import finding, headline
from core.runs.examples import save_example

STUDIES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "sick": (
        "distil-sick",
        "a 12-layer MiniLM into 2 layers on sick, by seven methods with three seeds",
        {
            "teacher": "sentence-transformers/all-MiniLM-L12-v2",
            "student_layers": (2,),
            "keep": "spread",
            "epochs": 2,
            "learning_rate": 4e-4,
        },
    ),
    "sst2": (
        "distil",
        "DistilBERT into a 4-layer MiniLM on sst2, by seven methods with three seeds",
        {
            "teacher": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
            "student": "sentence-transformers/all-MiniLM-L6-v2",
            "student_layers": (4,),
            "epochs": 1,
            "temperature": 3,
        },
    ),
}


def spec(task: str) -> DistilSpec:
    options = {"task": task, "methods": get_args(Method), "seeds": 3, "mixed_precision": True, **STUDIES[task][2]}
    return DistilSpec(**options)


def main() -> None:
    data_folder()
    for task in sys.argv[1:] or STUDIES:
        result = run_aloud(spec(task))
        save_example(result, *STUDIES[task][:2])
        print(finding(result.tables), headline(result.tables)[0].round(4).to_string(index=False), sep="\n")


if __name__ == "__main__":
    main()
