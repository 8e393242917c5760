"""A probe's answers on the test rows: by class, as a confusion matrix, and one by one. Compare shows them too."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go

from core.figures.charts import heatmap
from core.figures.density.findings import lines_of
from core.figures.phrases import with_interval
from core.figures.theme import escape
from core.figures.view import Blocks, Chart, Column, Note, Table, View

WITHOUT_DATA = "This result came without its texts, labels and vectors. A run of your own shows them here."
_MOST_CLASSES = 12
_OTHERS = "(other classes)"


def prediction_blocks(view: View, line: dict, rivals: Mapping[str, dict]) -> Blocks:
    """`rivals` are the task's other probes, by name."""
    if "predictions" not in view.tables:
        yield Note(WITHOUT_DATA, "hint")
        return
    own, classes = (lines_of(view.tables[name], line) for name in ("predictions", "classes"))
    weakest, right = classes.loc[classes["recall"].idxmin()], int(classes["right"].sum())
    yield Note(
        f"The probe is right on {right:,} of {len(own):,} test rows. Its weakest class is {weakest['label']}, "
        f"of which it finds {weakest['right']:,} in {weakest['rows']:,}."
    )
    counts = own.groupby(["label", "predicted"]).size().rename("rows").reset_index()
    caption = "Each row is a true class, shaded by its shares."
    caption += f" The {_MOST_CLASSES} classes with the most mistakes are drawn." * (len(classes) > _MOST_CLASSES)
    yield Chart("confusion", "Confusion matrix", confusion_figure(own, classes), counts, caption)
    shown = classes.assign(found=with_interval(classes, "recall"), correct=with_interval(classes, "precision"))
    columns = {"label": "Class", "rows": "Test rows", "found": "Recall", "correct": "Precision", "f1": "F1"}
    yield Table("classes", "Scores by class", shown, columns, "Brackets hold 95% intervals.", classes)
    yield from _rows(view, line, own, rivals)


def _rows(view: View, line: dict, own: pd.DataFrame, rivals: Mapping[str, dict]) -> Blocks:
    kinds = {"mistakes": "Most confident mistakes", "all": "Every test row"}
    kinds |= {"differing": "Answered differently"} if rivals else {}
    kind = view.pick("rows", "Rows", kinds, widget="buttons", every=[each for each in kinds if each != "all"])
    texts = lines_of(view.tables["texts"], line)[["row", "text"]] if "texts" in view.tables else []
    own = own.merge(texts, "left", "row") if len(texts) else own
    columns: dict[str, str | Column] = {
        "row": "Row",
        "label": "Label",
        "predicted": "Predicted",
        "probability": "Probability",
    }
    caption = "Rows count from 0 in the task."
    if kind == "mistakes":
        own = own[own["label"] != own["predicted"]].sort_values("probability", ascending=False)
        caption = f"A confident mistake is often a wrong label. {caption}"
    elif kind == "differing":
        name = view.pick("rival", "Against", rivals.keys())
        theirs = lines_of(view.tables["predictions"], rivals[name])[["row", "predicted"]]
        own = own.merge(theirs.rename(columns={"predicted": "other"}), on="row").query("predicted != other")
        columns["other"] = "The other's answer"
        caption = (
            f"It differs from {name} on {len(own):,} rows. It is right on {(own['predicted'] == own['label']).sum():,} "
            f"of them, and the other on {(own['other'] == own['label']).sum():,}. {caption}"
        )
    yield Table(f"rows_{kind}", "Test rows", own, columns | ({"text": "Text"} if len(texts) else {}), caption)


def confusion_figure(predictions: pd.DataFrame, classes: pd.DataFrame) -> go.Figure:
    mistakes = (classes["rows"] - classes["right"]).set_axis(classes["label"])
    drawn = sorted(mistakes.nlargest(_MOST_CLASSES).index)
    rows = predictions[predictions["label"].isin(drawn)]
    answered = rows["predicted"].where(rows["predicted"].isin(drawn), _OTHERS)
    counts = pd.crosstab(rows["label"], answered).reindex(
        columns=drawn + [_OTHERS] * bool((answered == _OTHERS).any()), fill_value=0
    )
    hovers = pd.DataFrame(
        [
            [f"{escape(true)} taken for {escape(other)}: {n:,}" for other, n in row.items()]
            for true, row in counts.iterrows()
        ]
    )
    shares = counts.div(counts.sum(axis=1), axis=0)
    figure = heatmap(shares, counts.astype(str), hovers, scale_title="Share of the class", zmin=0, zmax=1)
    figure.update_traces(colorbar_tickformat=".0%", selector={"type": "heatmap"})
    return figure.update_xaxes(title="Predicted").update_yaxes(title="True class")
