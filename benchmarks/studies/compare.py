"""Three encoders on two tasks, at every layer: the Compare page's example. Keep the machine idle, since it is timed.

ENCODERSCOPE_DATA=FOLDER python -m benchmarks.studies.compare
"""

from benchmarks.studies.suite import MAX_LENGTH, data_folder, run_aloud
from core.compare import CompareSpec
from core.compare.tabs import headline
from core.encoders import DEFAULT_ENCODER, resolve_encoders
from core.figures.drawing import finding_of
from core.runs.examples import save_example

MODELS = (DEFAULT_ENCODER, "intfloat/e5-small-v2", "google/bert_uncased_L-2_H-128_A-2")
ROWS = 4000


def spec() -> CompareSpec:
    encoders = resolve_encoders(MODELS, layers="all", max_length=MAX_LENGTH)
    return CompareSpec(tasks=["sst2", "trec"], encoders=encoders, max_rows=ROWS)


def main() -> None:
    data_folder()
    result = run_aloud(spec())
    save_example(result, "compare", "three encoders at every layer, on sst2 and trec")
    print(finding_of(result), *(table.round(3).to_string(index=False) for table in headline(result.tables)), sep="\n\n")


if __name__ == "__main__":
    main()
