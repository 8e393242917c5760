"""The example that the Layer flow page opens on: BERT against DistilBERT, on two starter tasks.

python -m benchmarks.studies.flow
"""

from typing import Any

from core.emd import FlowSpec
from core.emd.flow.findings import finding
from core.runs import run
from core.runs.examples import save_example


def main() -> None:
    spec: dict[str, Any] = {
        "tasks": ["film_reviews", "question_types"],
        "teacher": "google-bert/bert-base-uncased",
        "student": "distilbert/distilbert-base-uncased",
    }
    result = run(FlowSpec(**spec))
    # The starter texts are part of the package, so the close-up's tokens may be too.
    save_example(result, "flow", "BERT against DistilBERT, on two model-written starter tasks", with_data=True)
    print(finding(result.tables))


if __name__ == "__main__":
    main()
