"""The examples of the Layer flow page: BERT against DistilBERT, and DistilBERT before and after fine-tuning.

python -m benchmarks.studies.flow
"""

from typing import Any

from core.emd import FlowSpec
from core.emd.flow.findings import finding
from core.runs import run
from core.runs.examples import save_example

DISTILBERT = "distilbert/distilbert-base-uncased"
EXAMPLES: dict[str, tuple[str, dict[str, Any]]] = {
    "flow": (
        "BERT against DistilBERT, on two model-written starter tasks",
        {"teacher": "google-bert/bert-base-uncased", "student": DISTILBERT},
    ),
    "flow-drift": (
        "DistilBERT before and after fine-tuning on SST-2, on two model-written starter tasks",
        {"teacher": DISTILBERT, "student": f"{DISTILBERT}-finetuned-sst-2-english"},
    ),
}


def main() -> None:
    for name, (title, models) in EXAMPLES.items():
        result = run(FlowSpec(**{"tasks": ["film_reviews", "question_types"], **models}))
        # The starter texts are part of the package, so the texts and their tokens may be too.
        save_example(result, name, title, with_data=True)
        print(finding(result.tables))


if __name__ == "__main__":
    main()
