"""A probe's answers on the test rows: by class, as a confusion matrix, and one by one. Compare shows them too."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go

from core.density.file_rows import ROW_NUMBERS, file_columns, without_unused_columns
from core.density.findings import rows_for
from core.figures.charts import heatmap
from core.figures.phrases import with_interval
from core.figures.theme import NEUTRAL, PALETTE, escape, styled
from core.figures.view import Blocks, Chart, Note, Table, View
from core.probes.names import OF_SCORES

WITHOUT_DATA = "This result came without its texts, labels and vectors. A run of your own shows them here."
_MOST_CLASSES, _MOST_POINTS = 12, 3000
_OTHERS = "(other classes)"
_ANSWER_COLUMNS = {"row": "Row", "label": "Label", "predicted": "Predicted", "probability": "Probability"}


def prediction_blocks(view: View, probe: dict, rivals: Mapping[str, dict]) -> Blocks:
    """Yield the confusion matrix, the scores by class and the test rows of one probe.

    Args:
        view: The result and the reader's choices.
        probe: The probe's row of the summary or the leaderboard.
        rivals: The rows of the task's other probes, by name.
    """
    if "predictions" not in view.tables:
        yield Note(WITHOUT_DATA, "hint")
        return
    answers = rows_for(view.tables["predictions"], probe)
    if probe["metric"] in OF_SCORES:
        yield from _regression_blocks(view, probe)
        return
    classes, right = rows_for(view.tables["classes"], probe), int((answers["label"] == answers["predicted"]).sum())
    weakest, has_sets = classes.loc[classes["recall"].idxmin()], has_several_labels(answers)
    yield Note(
        f"The probe {'gets every label' if has_sets else 'is'} right on {right:,} of {len(answers):,} test rows. Its "
        f"weakest class is {weakest['label']}, of which it finds {weakest['right']:,} in {weakest['rows']:,}."
    )
    if not has_sets:
        counts = answers.groupby(["label", "predicted"]).size().rename("rows").reset_index()
        caption = "Each row is a true class, shaded by its shares."
        if len(classes) > _MOST_CLASSES:
            caption += f" The {_MOST_CLASSES} classes with the most mistakes are drawn."
        yield Chart("confusion", "Confusion matrix", confusion_figure(answers, classes), counts, caption)
    shown = classes.assign(found=with_interval(classes, "recall"), correct=with_interval(classes, "precision"))
    columns = {"label": "Class", "rows": "Test rows", "found": "Recall", "correct": "Precision", "f1": "F1"}
    yield Table("classes", "Scores by class", shown, columns, "Brackets hold 95% intervals.", classes)
    yield from _test_rows_table(view, probe, answers, rivals)


def has_several_labels(predictions: pd.DataFrame) -> bool:
    """Tell whether these predictions are of a task with several labels a row."""
    return bool(predictions.filter(["predicted_set"]).notna().any(axis=None))


def _with_texts(view: View, probe: dict, answers: pd.DataFrame) -> pd.DataFrame:
    """Add each row's text to a probe's predictions, if the result has texts."""
    answers = without_unused_columns(answers)
    texts = rows_for(view.tables["texts"], probe)[["task_row", "text"]] if "texts" in view.tables else []
    return answers.merge(texts, "left", "task_row") if len(texts) else answers


def _text_and_file_columns(answers: pd.DataFrame) -> dict[str, str]:
    return dict.fromkeys(answers.filter(["text"]), "Text") | file_columns(answers)


def mistakes_table(view: View, probe: dict) -> Table:
    """Return a probe's mistakes on test, with the most confident ones or the largest errors first."""
    answers = _with_texts(view, probe, rows_for(view.tables["predictions"], probe))
    if probe["metric"] in OF_SCORES:
        worst = answers.assign(error=answers["predicted_score"] - answers["label_score"])
        worst = worst.sort_values("error", key=abs, ascending=False)
        columns = {"row": "Row", "label_score": "Score", "predicted_score": "Predicted", "error": "Error"}
        caption = "The largest errors come first."
    else:
        worst = answers[answers["label"] != answers["predicted"]].sort_values("probability", ascending=False)
        columns, caption = _ANSWER_COLUMNS, "A confident mistake is often a wrong label."
    columns = columns | _text_and_file_columns(answers)
    return Table("rows_mistakes", "Test rows", worst, columns, f"{caption} {ROW_NUMBERS}", wrap=True)


def _regression_blocks(view: View, probe: dict) -> Blocks:
    table = mistakes_table(view, probe)
    answers = table.data.sort_index()
    yield Note(
        f"On {len(answers):,} test rows, the probe's score is off by {answers['error'].abs().mean():.3g} on average."
    )
    caption = "Each point is a test row. A perfect probe would put them all on the line."
    yield Chart("predicted_scores", "Predicted against true scores", scores_figure(answers), answers, caption)
    yield table


def scores_figure(predictions: pd.DataFrame) -> go.Figure:
    """Draw predicted against true scores, for a sample of the rows."""
    shown = predictions.sample(min(len(predictions), _MOST_POINTS), random_state=0)
    ends = [shown["label_score"].min(), shown["label_score"].max()]
    points = go.Scatter(
        x=shown["label_score"].tolist(),
        y=shown["predicted_score"].tolist(),
        mode="markers",
        marker={"size": 5, "opacity": 0.5, "color": PALETTE[0]},
        customdata=shown["row"].tolist(),
        hovertemplate="Row %{customdata}: %{x:.3g}, predicted %{y:.3g}<extra></extra>",
    )
    diagonal = go.Scatter(x=ends, y=ends, mode="lines", line={"color": NEUTRAL, "dash": "dash"}, hoverinfo="skip")
    layout = {"xaxis_title": "True score", "yaxis_title": "Predicted score", "showlegend": False}
    return styled(go.Figure([points, diagonal]).update_layout(**layout))


def _test_rows_table(view: View, probe: dict, answers: pd.DataFrame, rivals: Mapping[str, dict]) -> Blocks:
    kinds = {"mistakes": "Most confident mistakes", "all": "Every test row"}
    if rivals:
        kinds["differing"] = "Answered differently"
    kind = view.pick("rows", "Rows", kinds, widget="buttons", every=[each for each in kinds if each != "all"])
    if kind == "mistakes":
        yield mistakes_table(view, probe)
        return
    answers, columns, caption = _with_texts(view, probe, answers), dict(_ANSWER_COLUMNS), ROW_NUMBERS
    if kind == "differing":
        name = view.pick("rival", "Against", rivals.keys())
        theirs = rows_for(view.tables["predictions"], rivals[name])[["task_row", "predicted"]]
        answers = answers.merge(theirs.rename(columns={"predicted": "other"}), on="task_row")
        answers = answers[answers["predicted"] != answers["other"]]
        columns["other"] = "The other's answer"
        right, other_right = ((answers[column] == answers["label"]).sum() for column in ("predicted", "other"))
        caption = (
            f"It differs from {name} on {len(answers):,} rows. It is right on {right:,} of them, and the other on "
            f"{other_right:,}. {caption}"
        )
    columns |= _text_and_file_columns(answers)
    yield Table(f"rows_{kind}", "Test rows", answers, columns, caption, wrap=kind == "differing")


def confusion_figure(predictions: pd.DataFrame, classes: pd.DataFrame) -> go.Figure:
    """Draw the confusion matrix of the classes with the most mistakes."""
    mistakes = (classes["rows"] - classes["right"]).set_axis(classes["label"])
    drawn = sorted(mistakes.nlargest(_MOST_CLASSES).index)
    rows = predictions[predictions["label"].isin(drawn)]
    answered = rows["predicted"].where(rows["predicted"].isin(drawn), _OTHERS)
    columns = [*drawn, _OTHERS] if (answered == _OTHERS).any() else drawn
    counts = pd.crosstab(rows["label"], answered).reindex(columns=columns, fill_value=0)
    hovers = pd.DataFrame(
        [
            [f"{escape(true)} taken for {escape(other)}: {n:,}" for other, n in of_class.items()]
            for true, of_class in counts.iterrows()
        ]
    )
    shares = counts.div(counts.sum(axis=1), axis=0)
    figure = heatmap(shares, counts.astype(str), hovers, scale_title="Share of the class", zmin=0, zmax=1)
    figure.update_traces(colorbar_tickformat=".0%", selector={"type": "heatmap"})
    return figure.update_xaxes(title="Predicted").update_yaxes(title="True class")
