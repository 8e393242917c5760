"""Two encoders at every layer on a starter task: the Explore page's example.

python -m benchmarks.studies.explore
"""

from benchmarks.studies.suite import run_aloud
from core.encoders import DEFAULT_ENCODER, resolve_encoders
from core.explore import ExploreSpec
from core.explore.tabs import headline
from core.figures.drawing import finding_of
from core.runs.examples import save_example

MODELS = (DEFAULT_ENCODER, "intfloat/e5-small-v2")


def spec() -> ExploreSpec:
    return ExploreSpec(tasks=["news_topics"], encoders=resolve_encoders(MODELS, layers="all"))


def main() -> None:
    result = run_aloud(spec())
    save_example(result, "explore", "news_topics on two encoders, at every layer", with_data=True)
    print(finding_of(result), *(table.round(3).to_string(index=False) for table in headline(result.tables)), sep="\n\n")


if __name__ == "__main__":
    main()
