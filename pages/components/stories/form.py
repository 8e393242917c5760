from typing import Any

import streamlit as st

from core.encoders import DEFAULT_ENCODER
from core.errors import InputError
from core.stories import StoriesSpec, StoryColumns, Training, ablations
from core.stories.scorer import stored_scorers
from core.stories.spec import BASELINES, DEFAULT_LANGUAGE_MODEL
from core.stories.spoiling import TECHNIQUES
from core.stories.store import StoriesRef
from pages.components.encoder_picker import pick_encoders
from pages.components.stories.files import column_options, pick_antonyms, pick_stories

_NONE, _SAVED, _NEW = "None", "Saved", "Train one"
_BASELINES = {"bleu": "BLEU", "perplexity": "Perplexity", "vectors": "MoverScore, DisScore, RUBER"}


def form() -> StoriesSpec:
    scoring, scorer = st.container(), st.container()
    with st.expander("Baselines and columns"):
        fields = _baseline_options()
        st.caption("The columns of the stories to score, by header or by number from 0:")
        columns = column_options("stories_column")
    with scoring:
        typed = st.text_area(
            "A story to score", key="stories_typed", placeholder="Two sentences or more", height=68
        ).strip()
        stories = pick_stories("Or files of stories", "stories", None if typed else "starter_stories", columns)
    with scorer:
        kind = st.segmented_control(
            "UNION scorer",
            [_NONE, _SAVED, _NEW],
            default=_NONE,
            required=True,
            key="stories_scorer",
            help="Without a scorer you get the baselines, which need no training.",
        )
        fields |= _saved_scorer() if kind == _SAVED else _new_scorer() if kind == _NEW else {}
    if typed and not stories:  # it has no reference
        fields["baselines"] = tuple(each for each in fields["baselines"] if each == "perplexity")
    if kind == _NONE and not fields["baselines"] and not any(each.scores for ref in stories for each in ref.load()):
        raise InputError("No metric is picked. Pick a scorer or a baseline; a typed story takes perplexity alone.")
    return StoriesSpec(stories=(*([StoriesRef.typed(typed)] if typed else []), *stories), **fields)


def _one_encoder(key: str, label: str, default: str) -> str:
    return next(iter(pick_encoders(key, multiple=False, label=label, default=[default])), default)


def _baseline_options() -> dict[str, Any]:
    about = "All but perplexity need a column `reference`."
    baselines = st.multiselect(
        "Baselines", BASELINES, BASELINES, _BASELINES.__getitem__, key="stories_baselines", help=about
    )
    return {
        "baselines": tuple(baselines),
        "language_model": _one_encoder("stories_language_model", "Language model", DEFAULT_LANGUAGE_MODEL),
        "baseline_encoder": _one_encoder("stories_baseline_encoder", "Encoder of the baselines", DEFAULT_ENCODER),
    }


def _saved_scorer() -> dict[str, Any]:
    stored = stored_scorers()
    folder = st.selectbox(
        "Scorer",
        list(stored),
        format_func=lambda path: stored.get(path, path),
        key="stories_model",
        accept_new_options=True,
        placeholder="Type the path of its folder",
        help="Those that were trained in this workspace, or any scorer's folder by its path.",
    )
    if not folder:
        raise InputError("No scorer is picked. Type the path of a scorer's folder, or train one.")
    return {"model": folder.strip().strip('"')}


def _help(option: str) -> str | None:
    return Training.model_fields[option].description


def _new_scorer() -> dict[str, Any]:
    corpora = pick_stories("Human stories to train on", "stories_corpus", "starter_corpus", StoryColumns())
    options: dict[str, Any] = {"encoder": _one_encoder("stories_encoder", "Encoder", DEFAULT_ENCODER)}
    left, right = st.columns(2)
    about = "Training ends at whichever limit comes first. With neither, it takes three epochs."
    options["steps"] = left.number_input("Steps", 1, None, None, 100, key="stories_steps", help=about, placeholder="–")
    options["minutes"] = right.number_input("Minutes", 1, None, None, 5, key="stories_minutes", placeholder="–")
    with st.expander("Training options"):
        options |= _training_options()
        second_signal = st.checkbox("Perplexity as a second signal", help="Its weight is fitted on held-out stories.")
        about = "Also train without each technique and each extra loss, for this many steps each."
        short = st.number_input("Steps of each ablation", 1, None, None, 100, placeholder="No ablations", help=about)
    if not options["techniques"]:
        raise InputError("No way to spoil stories is picked. Pick one or more techniques.")
    training = Training(corpora=tuple(corpora), **options)
    return {
        "training": training,
        "second_signal": second_signal,
        "variants": ablations(training, short) if short else (),
    }


def _training_options() -> dict[str, Any]:
    about = "`published` has the paper's negatives, losses, batch size and learning rate."
    preset = st.selectbox("Method", ["default", "published"], key="stories_preset", help=about)
    usual = {name: field.default for name, field in Training.model_fields.items()}
    usual |= Training.published if preset == "published" else {}

    def amount(label: str, option: str, least: float, step: float, **more: Any) -> float:
        key = f"stories_{option}_{preset}"
        return st.number_input(label, least, None, usual[option], step, key=key, help=_help(option), **more)

    return {
        "preset": preset,
        "techniques": tuple(st.multiselect("Techniques", TECHNIQUES, TECHNIQUES, key="stories_techniques")),
        "placeholders": st.checkbox("Placeholders for names", usual["placeholders"], help=_help("placeholders")),
        "antonyms": pick_antonyms(),
        "reconstruction": amount("Reconstruction weight", "reconstruction", 0.0, 0.1),
        "learning_rate": amount("Learning rate", "learning_rate", 1e-7, 1e-5, format="%.1e"),
        "batch_size": amount("Batch size", "batch_size", 2, 2),
        "window": amount("Window in tokens", "window", 16, 32),
        "frozen_layers": amount("Frozen layers", "frozen_layers", 0, 1),
        "mixed_precision": st.checkbox("Mixed precision", usual["mixed_precision"], help=_help("mixed_precision")),
        "seed": amount("Seed", "seed", 0, 1),
    }
