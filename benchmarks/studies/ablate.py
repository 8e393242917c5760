"""Remove sentiment and tense from the sst2 DistilBERT and distilgpt2. Each part becomes one of the page's examples.

ENCODERSCOPE_DATA=FOLDER python -m benchmarks.studies.ablate [PART...]
"""

import sys
from dataclasses import replace

from benchmarks.studies.suite import data_folder
from core.ablate import AblateSpec
from core.ablate.tabs import headline
from core.figures.drawing import finding_of
from core.runs import run
from core.runs.examples import save_example
from core.tasks import load_task

MODELS = {
    "the sst2 DistilBERT": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "distilgpt2": "distilbert/distilgpt2",
}
PARTS = {
    "ablate": ("the sst2 DistilBERT", None),
    "ablate-tense": ("the sst2 DistilBERT", "tense"),
    "ablate-gpt2": ("distilgpt2", None),
    "ablate-gpt2-tense": ("distilgpt2", "tense"),
}
STARTER = "ablate-starter"


def starter() -> None:
    """Remove the topic on a starter task, whose texts can be shipped. The page opens on this example.

    The 160 rows that fit an eraser on film_reviews are too few to remove sentiment from DistilBERT's 768 dimensions.
    """
    result = run(AblateSpec(task="news_topics", concept_name="the topic"))
    print(finding_of(result), *result.warnings, headline(result.tables)[0].round(3).to_string(), sep="\n")
    title, command = (
        "the topic of news_topics in MiniLM",
        f"python -m benchmarks.studies.ablate {STARTER}",
    )
    without_weights = {name: table for name, table in result.tables.items() if name not in ("removals", "head")}
    save_example(replace(result, tables=without_weights), STARTER, title, with_data=True, command=command)


def main() -> None:
    for part in sys.argv[1:] or [STARTER, *PARTS]:
        if part == STARTER:
            starter()
            continue
        model, concept = PARTS[part]
        task = load_task(data_folder() / "tasks" / "sst2")
        concept_task = load_task(data_folder() / "tasks" / concept) if concept else None
        result = run(
            AblateSpec(task=task, model=MODELS[model], concept=concept_task, concept_name=concept or "sentiment")
        )
        print(f"{part}, in {result.about.seconds:.0f} s", finding_of(result), *result.warnings, sep="\n")
        print(headline(result.tables)[0].round(3).to_string(), result.tables["eraser"].round(3).to_string(), sep="\n")
        title = f"{concept or 'sentiment'} in {model}, on sst2"
        save_example(result, part, title, command=f"python -m benchmarks.studies.ablate {part}")


if __name__ == "__main__":
    main()
