"""The tab "Make a task": a probing task from the user's own corpus."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from core.access import is_shared, require_own_machine
from core.errors import InputError
from core.outputs import user_path
from core.tasks import SPLITS, Task, save_task
from core.tasks.maker import DEFAULT_MAX_ROWS, MAX_CORPUS_BYTES, MIN_MAX_ROWS, RECIPES, make_task
from pages.components.display import wrapping_columns
from pages.components.frame import explained, plain
from pages.components.pickers import carry

_EXAMPLES_OF_A_CLASS = 3


def maker_panel() -> None:
    """Draw the form beside the task that was last made."""
    form, result = wrapping_columns([2, 3], "maker", least=320, gap="large")
    with form:
        _form()
    with result:
        if made := st.session_state.get("maker_result"):
            _show(made)
        else:
            st.info(
                "A probing task asks whether an encoder keeps a fact about the form of a sentence. The labels are made "
                "by rule, so a few thousand sentences from your own field or language are all it takes. Classes come "
                "out equal in size, and no sentence is used twice.",
                icon=":material/info:",
            )


def _form() -> None:
    """Draw the form, and make and store the task when its button is pressed."""
    kind = st.radio(
        "Task to make",
        list(RECIPES),
        format_func=lambda kind: RECIPES[kind].title,
        captions=[
            f"{recipe.question} Needs a treebank." if recipe.needs_treebank else recipe.question
            for recipe in RECIPES.values()
        ],
        key="maker_kind",
    )
    uploads = st.file_uploader(
        "Corpus",
        accept_multiple_files=True,
        max_upload_size=MAX_CORPUS_BYTES // 1_000_000,
        key="maker_files",
        help="Plain text, with one sentence a line or running on, or a treebank in CoNLL-U. It may be compressed.",
    )
    typed = ""
    if not is_shared():
        typed = st.text_input("Or the path of a file or folder", key="maker_path", disabled=bool(uploads)).strip()
    with st.expander("More options"):
        name = st.text_input("Name", key="maker_name", placeholder=f"{kind}_ and the corpus's name").strip()
        max_rows = st.number_input("Most rows in a split", MIN_MAX_ROWS, value=DEFAULT_MAX_ROWS, key="maker_rows")
        seed = st.number_input("Seed", 0, key="maker_seed", help="The same corpus and seed give the same task.")
        replace = st.checkbox("Replace a task of the same name", key="maker_replace")
    if not st.button("Make the task", type="primary", key="maker_go", width="stretch"):
        return
    st.session_state.pop("maker_result", None)
    with explained():
        with st.spinner("Making the task", show_time=True), _corpus(uploads, typed) as path:
            task = make_task(kind, path, name=name or None, max_rows=max_rows, seed=seed)
            save_task(task, replace=replace)
        st.session_state["maker_result"] = task
        carry("tasks", task.name)
        # The page's list of tasks was drawn before this one was saved.
        st.rerun()


@contextmanager
def _corpus(uploads: Sequence[UploadedFile], typed: str) -> Iterator[Path]:
    """Yield the path of the corpus: a temporary copy of the uploads, or else the path that was typed."""
    if not uploads:
        if not typed:
            raise InputError("There is no corpus yet. Upload its files, or type their path.")
        require_own_machine(typed)
        yield user_path(typed)
        return
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "uploads")
        for number, upload in enumerate(uploads):
            # Each gets a folder, since two uploads can have one name.
            path = folder / str(number) / Path(upload.name).name
            path.parent.mkdir(parents=True)
            path.write_bytes(upload.getvalue())
        yield path if len(uploads) == 1 else folder


def _show(task: Task) -> None:
    """Draw the size of a new task, and some examples of each class."""
    st.success(
        f"Saved **{plain(task.name)}**: {len(task.rows):,} rows in {len(task.classes)} classes of equal size, "
        f"so chance is {1 / len(task.classes):.0%}.",
        icon=":material/check:",
    )
    counts = task.label_counts().pivot(index="label", columns="split", values="count")
    st.dataframe(counts[list(SPLITS)], width="stretch")
    examples = task.rows.groupby("label").head(_EXAMPLES_OF_A_CLASS).sort_values("label", kind="stable")
    st.dataframe(examples[["label", "text"]], hide_index=True, width="stretch")
    st.caption(plain(task.note))
