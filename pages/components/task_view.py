"""Draw one task: its rows, its warnings, its class balance and its health."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from core.encoders import DEFAULT_ENCODER, truncated_share
from core.figures.charts import named_axis
from core.figures.theme import PALETTE, escape, styled
from core.figures.view import Chart
from core.tasks import SPLITS, Reading, Task
from core.tasks.health import Finding, check_health
from core.tasks.identity import agreement_of, with_file_rows
from core.tasks.reading import counted
from pages.components.display import chart, wrapping_columns
from pages.components.frame import explained, plain

_PREVIEW_ROWS = 200
_CLASSES_DRAWN = 20
_TRUNCATION_SAMPLE = 5_000
_PREVIEW_HEIGHT = 250


def kind_in_words(kind: str, is_pair: bool) -> str:
    """Return what the rows of a task are, such as "pairs" or "words"."""
    if kind == "vectors":
        return "pairs of vectors" if is_pair else "vectors"
    return {"single": "texts", "pair": "pairs", "word": "words"}[kind]


def summary(task: Task) -> str:
    """Return a sentence on the size and the labels of a task, as Markdown in which the user's words are escaped."""
    what = f"**{len(task.rows):,} {kind_in_words(task.kind, task.is_pair)}**"
    if task.layers > 1:
        what += f" at {task.layers} layers"
    sizes = ", ".join(f"{task.in_split(split).sum():,} {split}" for split in SPLITS)
    labels = task.rows["label"]
    if task.is_regression:
        return f"{what} with **scores from {labels.min():g} to {labels.max():g}**: {sizes}."
    if task.is_multilabel:
        each = f"A row has {len(task.each_label) / len(labels):.1f} of them on average."
        return f"{what} with **{len(task.classes):,} labels**: {sizes}. {each}"
    shares = labels.value_counts(normalize=True)
    baseline = f"The largest class, {plain(shares.index[0])}, has {shares.iloc[0]:.0%} of the rows."
    return f"{what} in **{len(shares):,} classes**: {sizes}. {baseline}"


def show_warnings(reading: Reading, *, expanded: bool) -> None:
    """Draw the annotators' agreement and the cautions of a reading, and its notes in an expander."""
    if agreement := agreement_of(reading.task):
        st.caption(plain(agreement.describe()))
    cautions = [f"- {plain(warning)}" for warning in reading.warnings if warning.caution]
    notes = [f"- {plain(warning)}" for warning in reading.warnings if not warning.caution]
    if cautions:
        st.warning("\n".join(cautions))
    if notes:
        with st.expander(f"How it was read: {counted(len(notes), 'note')}", expanded, icon=":material/info:"):
            st.markdown("\n".join(notes))


def show_preview(task: Task) -> None:
    """Draw the first rows of a task."""
    st.markdown(f"**First {min(len(task.rows), _PREVIEW_ROWS):,} rows**")
    _show_rows(task.rows.head(_PREVIEW_ROWS), task, height=_PREVIEW_HEIGHT)


def show_health(reading: Reading) -> None:
    """Draw the health checks beside the balance of the classes."""
    health, balance = wrapping_columns([3, 2], "task_health", least=320, gap="large")
    with balance:
        _balance(reading.task)
    with health:
        _health(reading)


def _show_rows(rows: pd.DataFrame, task: Task, height: int | None = None) -> None:
    """Draw some of a task's rows, with their positions and other columns in the user's file."""
    if "start" in rows:
        words = [text[start:end] for text, start, end in rows[["text", "start", "end"]].itertuples(index=False)]
        rows = rows.assign(word=words)
    rows = rows.assign(row=rows.index).filter(["row", "split", "word", "label", "text", "text_b"])
    titles: dict[str, Any] = {column: column.capitalize() for column in rows}
    titles["row"] = st.column_config.Column("Row", help="The position among the data rows of the file, from 0.")
    if "text_b" in rows:
        # Left to itself, a long first text pushes the second out of sight.
        titles["text"] = st.column_config.Column("Text", width=280)
        titles["text_b"] = st.column_config.Column("Second text", width=280)
    st.dataframe(clipped(with_file_rows(rows, task)), hide_index=True, column_config=titles, height=height or "auto")


def clipped(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with long cells shortened, to keep the page light."""
    return rows.map(lambda cell: cell[:500] + "…" if isinstance(cell, str) and len(cell) > 500 else cell)


def _balance(task: Task) -> None:
    """Draw the number of rows in each class, or the histogram of the scores, by split."""
    st.subheader("Scores" if task.is_regression else "Class balance", anchor=False)
    counts = _score_counts(task) if task.is_regression else _class_counts(task)
    figure = _score_figure(counts) if task.is_regression else _class_figure(counts)
    height = max(280, 100 + 22 * min(len(task.classes), _CLASSES_DRAWN))
    figure = styled(figure.update_layout(barmode="stack", legend_traceorder="normal"), height=height)
    caption = f"The {_CLASSES_DRAWN} largest classes. The CSV has all." if len(task.classes) > _CLASSES_DRAWN else ""
    chart(Chart("class_balance", "Class balance", figure, counts.reset_index(), caption))


def _class_counts(task: Task) -> pd.DataFrame:
    """Return the number of rows in each split for each class, the largest class first."""
    counts = task.label_counts().pivot(index="label", columns="split", values="count")
    counts = counts.reindex(columns=list(SPLITS)).fillna(0).astype(int)
    return counts.loc[counts.sum(axis=1).sort_values(ascending=False, kind="stable").index]


def _class_figure(counts: pd.DataFrame) -> go.Figure:
    counts = counts.sort_index() if len(counts) <= 6 else counts.head(_CLASSES_DRAWN)
    places = list(range(len(counts)))
    figure = go.Figure()
    for split, colour in zip(SPLITS, PALETTE, strict=False):
        figure.add_bar(
            x=counts[split],
            y=places,
            name=split,
            orientation="h",
            marker_color=colour,
            customdata=[escape(label) for label in counts.index],
            hovertemplate="%{customdata}: %{x:,} rows",
        )
    figure.update_yaxes(**named_axis(list(counts.index)), autorange="reversed")
    return figure.update_xaxes(title="rows")


def _score_counts(task: Task) -> pd.DataFrame:
    """Return the number of rows in each split for 20 equal ranges of the scores."""
    scores = task.rows["label"].to_numpy()
    edges = np.histogram_bin_edges(scores, bins=20)
    counts = {split: np.histogram(scores[task.in_split(split)], edges)[0] for split in SPLITS}
    return pd.DataFrame(counts, index=pd.Index((edges[:-1] + edges[1:]) / 2, name="middle_score"))


def _score_figure(counts: pd.DataFrame) -> go.Figure:
    figure = go.Figure()
    for split, colour in zip(SPLITS, PALETTE, strict=False):
        figure.add_bar(x=counts.index, y=counts[split], name=split, marker_color=colour)
    return figure.update_xaxes(title="score").update_yaxes(title="rows")


def _health(reading: Reading) -> None:
    """Draw a count for each health check, and the rows that it concerns."""
    st.subheader("Health", anchor=False)
    task = reading.task
    findings = _findings(task.digest, task)
    found = {finding.check: finding.count for finding in findings}
    figures = {
        "Dropped rows": len(reading.dropped),
        "Duplicates": found.get("duplicates", 0),
        "Conflicting labels": found.get("conflicts", 0),
        "Split overlap": found.get("overlap", 0),
        "Rare classes": found.get("rare classes", 0),
    }
    *tiles, last_tile = [*st.columns(3), *st.columns(3)]
    for tile, (label, count) in zip(tiles, figures.items(), strict=True):
        tile.metric(label, f"{count:,}", border=True)
    if len(reading.dropped):
        with st.expander(
            f"Dropped: {counted(len(reading.dropped), 'row')}, by file and line.", icon=":material/warning:"
        ):
            st.dataframe(reading.dropped.head(10_000), hide_index=True, width="stretch")
    for finding in findings:
        with st.expander(plain(finding.message), icon=":material/warning:"):
            if "split" in finding.examples:
                _show_rows(finding.examples, task)
            else:
                st.dataframe(finding.examples.rename(columns=str.capitalize), hide_index=True)
    if task.vectors is None:
        last_tile.metric("Truncated texts", _truncation(task), border=True)


def _truncation(task: Task) -> str:
    """Offer to count the texts that an encoder truncates, and return their share as text.

    It is done only on request, since it loads a tokenizer and may need the network.
    """
    if st.toggle("Count the texts that an encoder truncates", key="task_truncation"):
        encoder = st.text_input("Encoder", DEFAULT_ENCODER, key="task_encoder").strip()
        with explained():
            share, checked, total = _truncated(task.digest, encoder, task)
            scope = counted(total, "distinct text") if checked == total else f"a random {checked:,} of {total:,} texts"
            st.caption(f"Too long for this encoder: {round(share * checked):,} of {scope}.")
            return f"{share:.1%}"
    return "–"


@st.cache_data(max_entries=16, show_spinner="Checking the task")
def _findings(digest: str, _task: Task) -> list[Finding]:
    return check_health(_task)


@st.cache_data(max_entries=16, show_spinner="Counting tokens")
def _truncated(digest: str, encoder: str, _task: Task) -> tuple[float, int, int]:
    """Return the truncated share of a sample of the distinct texts, the size of that sample, and their total."""
    texts = pd.concat([_task.rows[side] for side in ("text", "text_b") if side in _task.rows]).drop_duplicates()
    sample = texts.sample(min(len(texts), _TRUNCATION_SAMPLE), random_state=0)
    return truncated_share(encoder, sample.tolist()), len(sample), len(texts)
