from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from core.cli.options import AsJson, given, grouped
from core.cli.output import run_and_show, say

if TYPE_CHECKING:
    from core.stories.store import StoriesRef

app = typer.Typer(help="Do my generated stories make sense?", no_args_is_help=True, rich_markup_mode=None)

_FORMATS = "JSON Lines, a table, plain text or UNION's ||| layout"
Baselines = Annotated[
    str | None,
    Option(help="With commas: bleu, perplexity, vectors (MoverScore, DisScore and RUBER-BERT); or all, or none."),
]
LanguageModel = Annotated[str | None, Option(help="For perplexity.  [default: openai-community/gpt2]")]
BaselineEncoder = Annotated[str | None, Option(help="For vectors.  [default: sentence-transformers/all-MiniLM-L6-v2]")]
Seed = Annotated[int | None, Option(help="Seeds the training, the baselines and the intervals.  [default: 0]")]


@dataclass(frozen=True)
class ColumnFlags:
    story: Annotated[str | None, Option(help="The column with the story, by header or by number from 0.")] = None
    context: Annotated[str | None, Option(help="The prompt's column. Without one, the first sentence.")] = None
    reference: Annotated[str | None, Option(help="The column with what a person wrote for that context.")] = None
    generator: Annotated[str | None, Option(help="The column that names what wrote the story.")] = None
    rating: Annotated[str | None, Option(help="The column with people's ratings.")] = None
    separator: Annotated[str | None, Option(help="tab, comma, semicolon, pipe or any one character.")] = None
    encoding: Annotated[str | None, Option(help="The text encoding, such as utf-8 or cp1251.")] = None

    def read(self, sources: list[str], warnings: list[str]) -> tuple["StoriesRef", ...]:
        """Files of one name are told apart by their paths."""
        from core.stories import StoryColumns, open_stories

        opened = {source: open_stories(source, StoryColumns(**asdict(self))) for source in sources}
        names = [ref.name for ref, _ in opened.values()]
        warnings += [warning for _, raised in opened.values() for warning in raised]
        return tuple(
            ref if names.count(ref.name) == 1 else ref.model_copy(update={"name": source})
            for source, (ref, _) in opened.items()
        )


@dataclass(frozen=True)
class TrainingFlags:
    encoder: Annotated[
        str | None, Option(help="A Hugging Face name or folder.  [default: sentence-transformers/all-MiniLM-L6-v2]")
    ] = None
    minutes: Annotated[float | None, Option(help="Train for this long.")] = None
    steps: Annotated[int | None, Option(help="Train for this many steps.  [default: three epochs]")] = None
    preset: Annotated[str | None, Option(help="default, or published: the paper's negatives, losses and rates.")] = None
    negatives: Annotated[str | None, Option(help="hard, or published: the paper's alone.  [default: hard]")] = None
    techniques: Annotated[
        str | None, Option(help="With commas: repetition, substitution, reordering, negation.  [default: all]")
    ] = None
    reconstruction: Annotated[float | None, Option(help="That loss's weight.  [default: 0.1]")] = None
    locating: Annotated[
        float | None, Option(help="The weight of telling which sentences are spoiled; 0 in the paper.  [default: 1]")
    ] = None
    placeholders: Annotated[bool | None, Option(help="Replace first names by [MALE] and so on.  [default: on]")] = None
    antonyms: Annotated[str | None, Option(help="A ConceptNet file.  [default: a short built-in list]")] = None
    batch_size: Annotated[int | None, Option(help="Half are spoiled copies.  [default: 16]")] = None
    learning_rate: Annotated[float | None, Option(help="[default: 0.0001]")] = None
    dropout: Annotated[bool | None, Option(help="Use the encoder's dropout.  [default: off]")] = None
    frozen_layers: Annotated[int | None, Option(help="Leave so many of the lowest layers as they are.")] = None
    mixed_precision: Annotated[bool | None, Option(help="Train in bfloat16.  [default: off]")] = None
    window: Annotated[int | None, Option(help="Read longer stories in windows of so many tokens.  [default: 128]")] = (
        None
    )
    max_stories: Annotated[int | None, Option(help="Train on a random sample of this size.")] = None

    def options(self) -> dict[str, Any]:
        return given(**asdict(self) | {"techniques": self.techniques and _words(self.techniques)})


def _words(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.replace(",", " ").split()))


def _baselines(text: str) -> tuple[str, ...]:
    from core.stories.spec import BASELINES

    return {"all": BASELINES, "none": ()}.get(text, _words(text))


@app.command("train")
@grouped
def train(
    corpora: Annotated[list[str], Argument(metavar="CORPUS...", help=f"Human stories: {_FORMATS}; or starter_corpus.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the scorer.")],
    training_flags: TrainingFlags,
    column_flags: ColumnFlags,
    second_signal: Annotated[bool, Option(help="Also give union_perplexity, which needs a language model.")] = False,
    score: Annotated[list[str] | None, Option(metavar="FILE", help="Then score this file. May be repeated.")] = None,
    ablation_steps: Annotated[int | None, Option(help="Also train without each part, for so many steps.")] = None,
    baselines: Baselines = None,
    language_model: LanguageModel = None,
    baseline_encoder: BaselineEncoder = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Train a scorer to tell human stories from spoiled copies."""
    from core.runs import load_result
    from core.runs.records import Run
    from core.storage import require_free
    from core.stories import StoriesSpec, Training, ablations, save_scorer

    require_free(out.expanduser())
    warnings: list[str] = []
    training = Training(corpora=column_flags.read(corpora, warnings), **training_flags.options(), **given(seed=seed))
    options = given(language_model=language_model, baseline_encoder=baseline_encoder, seed=seed)
    options |= {
        "stories": ColumnFlags().read(score or [], warnings),
        "variants": () if ablation_steps is None else ablations(training, ablation_steps),
        "baselines": _baselines(baselines or "none"),
    }
    spec = StoriesSpec(training=training, second_signal=second_signal, **options)
    run_and_show(spec, warnings, as_json=as_json)
    say(f"The scorer is in {save_scorer(load_result(Run.of(spec).id).tables, out)}")


@app.command("score")
@grouped
def score(
    column_flags: ColumnFlags,
    files: Annotated[list[str] | None, Argument(metavar="FILE...", help=f"{_FORMATS}; or starter_stories.")] = None,
    model: Annotated[str | None, Option(metavar="DIR", help="A scorer. Without one, all baselines are run.")] = None,
    typed: Annotated[str | None, Option(metavar="STORY", help="Score this story, too or in place of a file.")] = None,
    baselines: Baselines = None,
    language_model: LanguageModel = None,
    baseline_encoder: BaselineEncoder = None,
    explain: Annotated[int | None, Option(help="Go through so many of the worst by sentence.  [default: 12]")] = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Score stories, rank their generators, and compare the metrics with any ratings in the file."""
    from core.stories import StoriesSpec
    from core.stories.store import StoriesRef

    warnings: list[str] = []
    stories = column_flags.read(files or [], warnings) + (() if typed is None else (StoriesRef.typed(typed),))
    options = given(
        model=model, language_model=language_model, baseline_encoder=baseline_encoder, explain=explain, seed=seed
    )
    chosen = _baselines(baselines or ("none" if model else "all"))
    run_and_show(StoriesSpec(stories=stories, **options | {"baselines": chosen}), warnings, as_json=as_json)
