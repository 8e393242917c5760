"""Two encoders at every layer on a starter task: the Explore page's example.

python -m benchmarks.studies.explore
"""

from benchmarks.studies.suite import run_aloud
from core.encoders import resolve_encoders
from core.explore import ExploreSpec
from core.explore.spec import DEFAULT_ENCODERS
from core.explore.tabs import headline
from core.figures.drawing import finding_of
from core.runs.examples import save_example


def spec() -> ExploreSpec:
    return ExploreSpec(tasks=["news_topics"], encoders=resolve_encoders(DEFAULT_ENCODERS, layers="all"))


def main() -> None:
    result = run_aloud(spec())
    save_example(result, "explore", "news_topics on two encoders, at every layer", with_data=True)
    print(finding_of(result), *(table.round(3).to_string(index=False) for table in headline(result.tables)), sep="\n\n")


if __name__ == "__main__":
    main()
