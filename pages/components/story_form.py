"""The form of the Stories page, which has files to read and three kinds of scorer."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.access import is_shared
from core.analysis.options import Option, options_of
from core.errors import InputError
from core.figures.view import View
from core.storage import workspace
from core.stories import ScorerTraining, open_stories, save_scorer
from core.stories.catalogue import CORPORA
from core.stories.scorer import stored_scorers
from core.stories.spec import UNION
from core.stories.store import STARTERS, AntonymsRef, StoriesRef, open_upload
from pages.components import address
from pages.components.display import changed_at, offer_to_save, uploaded_file
from pages.components.form import EDIT, Form, upload_key
from pages.components.frame import plain
from pages.components.pickers import names_in
from pages.components.story_files import story_file

_SCORERS = {"none": "None", "saved": "Saved", "new": "Train one"}
_FORMATS = (
    "JSON Lines, CSV, TSV, Excel, plain text or UNION's `|||` layout. A table has a column `story`, or `sentence1`, "
    "`sentence2` and so on. `context`, `reference`, `generator` and `rating` are optional, and other columns of "
    "numbers count as metrics. You can correct each file's columns below it."
)


def lay_out(form: Form) -> None:
    scoring, scorer, training = (
        st.container(),
        st.container(),
        ["second_signal", "ablation_steps", *options_of(ScorerTraining)],
    )
    with st.expander("Baselines"):
        for name in "baselines", "language_model", "baseline_encoder", "explain", "seed":
            form.ask(name)
    with scoring:
        typed = form.ask("typed", widget="lines")
        _pick_stories(form, "score", None if typed else "starter_stories")
    usual = "new" if form.usual("corpus") else "saved" if form.usual("model") else "none"
    help = "Without a scorer you get the baselines, which need no training."
    with scorer:
        kind = address.ask(
            EDIT + "scorer", Option("", "UNION scorer", help, default=usual, choices=_SCORERS, widget="buttons")
        )
        form.give("model", _pick_scorer(form) if kind == "saved" else None)
        if kind != "new":
            form.give("corpus", ())
            form.skip(*training)
        else:
            _pick_stories(form, "corpus", None)
            for name in "encoder", "preset", "minutes":
                form.ask(name)
        form.lay_out({"antonyms": _pick_antonyms})
    if kind == "saved" and not form.value("model"):
        raise InputError("No scorer is picked. Type the path of a scorer's folder, or train one.")


def _pick_stories(form: Form, name: str, starter: str | None) -> None:
    """The sets that the result on screen has, and those of any upload or path. With none at all, a standard one."""
    option = form.options[name]
    usual = dict(zip(names_in(form.usual(name)), form.usual(name) or (), strict=True))
    place = st.container()
    uploads = st.file_uploader(option.title, accept_multiple_files=True, key=upload_key(name), help=_FORMATS)
    path = None if is_shared() else address.ask(f"{EDIT}{name}_path", Option("", "Or the path of a file"))
    read = partial(story_file, is_corpus=name == "corpus")
    uploads = list({upload.name: upload for upload in uploads}.values())
    opened = [read(each.name, each.file_id, partial(uploaded_file, each), open_upload) for each in uploads]
    if path := (path or "").strip().strip('"'):
        opened.append(read(path, changed_at(path), lambda: nullcontext(Path(path).expanduser()), open_stories))
    kept = [
        each
        for each in usual
        if not (each in STARTERS and (opened or (name == "score" and not starter and "typed" in form.edits)))
    ]
    if kept:
        with place:
            chosen = Option("", "Stories in use", default=kept, choices={each: each for each in kept}, many=True)
            kept = address.ask(EDIT + name, chosen)
    picked = [*(usual[each] for each in kept), *opened]
    if not picked and name == "corpus":
        with place:
            picked = [_standard_corpus()]
    elif not picked and starter and not form.usual("corpus"):
        st.caption(f"No file yet, so the model-written {plain(starter)} is used.")
        picked = [starter]
    form.give(name, form.usual(name) if picked == list(usual.values()) else picked)


def _standard_corpus() -> StoriesRef:
    choices = {name: corpus.title for name, corpus in CORPORA.items()} | {"starter_corpus": "A toy corpus"}
    help = "The default settings were measured with ROCStories. A file of your own, below, takes its place."
    name = address.ask(EDIT + "standard", Option("", "Learn from", help, default="rocstories", choices=choices))
    if corpus := CORPORA.get(name):
        st.caption(plain(f"{corpus.summary} {corpus.credit}. Licence: {corpus.licence}."))
    else:
        st.caption("These 40 model-written stories show how training works, and make no useful scorer.")
    return _fetched(name, str(workspace()))


@st.cache_data(max_entries=4, show_spinner="Getting the stories")
def _fetched(name: str, home: str) -> StoriesRef:
    return open_stories(name)[0]


def _pick_scorer(form: Form) -> Any:
    """A stored scorer goes by its label, so that the address of a shared dashboard holds no folder of its server."""
    shown, labels = form.usual("model"), stored_scorers()
    folders = {label: path for path, label in labels.items()}
    usual = labels.get(shown.path, shown.path) if shown else next(iter(folders), None)
    choices = {each: each for each in [*folders, usual, address.get(EDIT + "model")] if each}
    option = replace(
        form.options["model"], default=usual, choices=choices, widget="open", empty="type the path of its folder"
    )
    picked = address.ask(EDIT + "model", option)
    return shown if shown and picked == usual else picked and folders.get(picked, picked.strip('"'))


def _pick_antonyms(form: Form) -> None:
    option = form.options["antonyms"]
    upload = st.file_uploader(option.title, key=upload_key("antonyms"), help=plain(option.help))
    form.give("antonyms", _antonyms(upload.file_id, str(workspace()), upload) if upload else form.usual("antonyms"))
    st.caption(f"In use: {plain(ref.path.rpartition('/')[2] if (ref := form.value('antonyms')) else option.empty)}.")


@st.cache_data(max_entries=4, show_spinner="Reading the antonyms")
def _antonyms(file_id: str, home: str, _upload: UploadedFile) -> AntonymsRef:
    with uploaded_file(_upload) as path:
        return AntonymsRef.uploaded(path)


def save_the_scorer(view: View) -> None:
    if view.chosen.get("scorer") == UNION and "models" in view.tables:
        offer_to_save(view.result, "Save the scorer", view.result.run, partial(save_scorer, view.tables))
