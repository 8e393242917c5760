"""UNION and its baselines against people's ratings of generated stories. It resumes where it stopped.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.studies.stories

docs/stories.md counts the scorers that have met these ratings. Add to that count when you change an option here.
"""

from benchmarks.studies.suite import data_folder, run_aloud
from core.runs.examples import save_example
from core.storage import workspace
from core.stories import StoriesSpec, Training, Variant, ablations, open_stories, save_scorer
from core.stories.spec import BASELINES, WHOLE_METHOD
from core.stories.store import StoriesRef

ROC, PROMPTS = "ROCStories", "WritingPrompts"
SHORT_STEPS = 200
SMALL = {"encoder": "google/bert_uncased_L-2_H-128_A-2", "learning_rate": 4e-4, "steps": SHORT_STEPS}


def stories(file: str, name: str = "") -> StoriesRef:
    return open_stories(data_folder() / "stories" / file)[0].model_copy(update={"name": name or file.split(".")[0]})


def training(*files: str, **options: object) -> Training:
    antonyms = data_folder() / "lexicon" / "conceptnet_antonym.txt.gz"
    return Training(corpora=tuple(map(stories, files)), antonyms=antonyms, mixed_precision=True, **options)


def spec() -> StoriesSpec:
    roc = "roc_human_delex.jsonl.gz", "roc_human.jsonl.gz"
    whole, *parts = ablations(training(*roc, **SMALL), SHORT_STEPS, (ROC,))
    # How far the seed alone moves a short training: the yardstick of the ablations.
    reseeded = {"name": f"{WHOLE_METHOD}, another seed", "training": training(*roc, **SMALL, seed=1)}
    prompts = Variant(name=f"trained on {PROMPTS}", training=training("wp_human.jsonl.gz", **SMALL))
    return StoriesSpec(
        stories=(stories("union_roc_rated.jsonl", ROC), stories("union_wp_rated.jsonl", PROMPTS)),
        training=training(*roc),
        second_signal=True,
        explain=0,
        variants=(prompts, whole.model_copy(update={"sets": ()}), *parts, whole.model_copy(update=reseeded)),
        baselines=BASELINES,
    )


def main() -> None:
    result = run_aloud(spec())
    save_example(result, "stories", "UNION against people's ratings, with the paper's own scores marked (file)")
    scorer = save_scorer(result.tables, workspace("saved_models") / "roc-scorer")
    starter = StoriesSpec(
        stories=["starter_stories"], model=scorer, baselines=BASELINES, explain=6, show_spoiled="starter_corpus"
    )
    title = "The model-written starter stories, by the scorer trained on ROCStories"
    save_example(run_aloud(starter), "stories-starter", title, with_data=True)


if __name__ == "__main__":
    main()
