"""What the compare analysis shows."""

import pandas as pd

from core.analysis import Tables
from core.compare import charts, findings
from core.compare.findings import NO_FORM, form_finding, form_name, labels_finding, leader_finding
from core.compare.spec import TF_IDF
from core.compare.summary import recommending
from core.density.charts import by_layer_figure
from core.density.checkpoints import steps_chart, with_steps
from core.density.findings import reader_names, rivals_finding, rows_used
from core.density.prediction_tabs import mistakes_table, prediction_blocks
from core.density.summary import KEYS
from core.density.tabs import leaderboard_table
from core.figures.phrases import PROBING_TERMS, with_interval
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, having, part
from core.probes.names import METRICS

METHOD = (
    "An L2 logistic probe, or for scores a ridge probe, is fitted on each encoder's standardised vectors, with its "
    "penalty chosen on dev. Encoders, "
    "layers and the two floors are ranked on dev, and reported on test with 95% intervals. The floors are the base "
    "rate and a linear model on TF-IDF of words and pairs of words. Each encoder's best layer is then shrunk in "
    "five ways, each with a probe of its own, and the recommended form is the one with the fewest bytes that is within "
    "the tolerance of the full vector on dev. Speed is that of the whole model on a sample of the task's texts."
)
TERMS = {
    **PROBING_TERMS,
    "TF-IDF": "A classifier that only counts words. An encoder that cannot beat it is not worth its cost.",
    "Picked dimensions": "Those that Density picks for this task, in its order.",
    "Leading dimensions": "The first ones. Only Matryoshka models are trained to be cut so.",
    "Sign bits": "One bit a dimension: whether it is above its mean in the training rows.",
}
_FIRST_MISTAKES = 5


def _of_task(view: View) -> Tables:
    """The picked task's part of each table, with the names that the figures use."""
    tasks = view.tables["leaderboard"]["task"].unique()
    tables = part(view.tables, task=view.pick("task", "Task", tasks, every=tasks))
    board = tables["leaderboard"].assign(reader=reader_names(tables["leaderboard"]))
    best = board[board["is_best_layer"]]
    tables |= {"leaderboard": board, "best": best, "encoders": best[~best["is_floor"]]}
    return tables | {"compression": recommending(tables["compression"], view.option("tolerance"))}


def _floors(board: pd.DataFrame) -> dict[str, float]:
    return dict(board.loc[board["is_floor"], ["encoder", "score"]].to_numpy())


def _axis(board: pd.DataFrame) -> str:
    return f"Test {METRICS[board['metric'].iloc[0]]}"


def first_line(view: View) -> str:
    tables = _of_task(view)
    leader = tables["encoders"].iloc[0]
    return leader_finding(tables["leaderboard"], leader, part(tables, encoder=leader["encoder"])["compression"])


def headline(tables: Tables) -> list[pd.DataFrame]:
    ranking = [*KEYS, "rank", "score", "gap", "gap_low", "gap_high", "too_close", "texts_per_second", "bytes"]
    forms = tables["compression"]
    sizes = [*KEYS, "method", "dimensions", "bytes", "score", "gap", "gap_low", "gap_high"]
    return [tables["leaderboard"][ranking], forms.loc[forms["recommended"], sizes]]


def _leaderboard(view: View) -> Blocks:
    tables = _of_task(view)
    board, encoders = tables["leaderboard"], tables["encoders"]
    costs = {"texts_per_second": "Speed"} if encoders["texts_per_second"].notna().any() else {}
    cost = view.pick("against", "Against", costs | {"bytes": "Bytes"}, widget="buttons")
    caption = f"Each encoder at its best layer on dev, with 95% intervals. There are {rows_used(board.iloc[0])}."
    if encoders[cost].isna().any():
        caption += " Word vectors and imported vectors have no speed, and show under Bytes."
    figure = charts.cost_figure(encoders, cost, _axis(board), _floors(board))
    yield Chart("leaderboard", "Quality against cost", figure, encoders, caption)
    yield Note(f"On dev, {board['reader'].iloc[0]} leads. {rivals_finding(board)}")
    speed = Column("Texts a second", "The whole model, on the machine that made the run.", "%,.0f")
    table = leaderboard_table(board, "score", {"texts_per_second": speed, "bytes": "Bytes a text"})
    yield table._replace(name="ranking")


def _layers(view: View) -> Blocks:
    board = _of_task(view)["leaderboard"]
    figure = by_layer_figure(lines := board[~board["is_floor"]], "score", _axis(board), _floors(board))
    yield Chart("layers", "Layers", figure, lines, "Layer 0 is the embeddings. Bands are 95% intervals.")


def _over_training(view: View) -> Blocks:
    if len(with_steps((tables := _of_task(view))["encoders"])):
        yield steps_chart(tables["encoders"], "score", _axis(tables["leaderboard"]), _floors(tables["leaderboard"]))


def _pick_encoder(view: View, lines: pd.DataFrame, *, every: bool) -> dict:
    readers = lines.set_index("reader").to_dict("index")
    return readers[view.pick("encoder", "Encoder", readers.keys(), every=readers.keys() if every else ())]


def _bytes(view: View) -> Blocks:
    tables = _of_task(view)
    line, board, forms = (
        _pick_encoder(view, tables["encoders"], every=True),
        tables["leaderboard"],
        tables["compression"],
    )
    own, tolerance = forms[forms["encoder"] == line["encoder"]], view.option("tolerance")
    yield Note(form_finding(own, tolerance) if line["has_signal"] else NO_FORM)
    caption = "Test rows. The ring marks the form that dev chose. Every dimension that is kept whole takes four bytes."
    yield Chart("bytes", "Quality against bytes", charts.forms_figure(own, _axis(board), _floors(board)), own, caption)
    chosen = tables["encoders"][["encoder", "reader"]].merge(forms[forms["recommended"]])
    shown = chosen.assign(
        form=list(map(form_name, chosen.to_dict("records"))),
        tested=with_interval(chosen, "score"),
        lost=with_interval(chosen, "gap", "+.3f"),
    )
    columns = {"reader": "Encoder", "form": "Smallest form", "bytes": "Bytes a text", "tested": "Test"}
    caption = "Dev chose each form, and the test rows say what it costs. The CSV has every form."
    yield Table("forms", "The smallest forms", shown, columns | {"lost": "Against the full vector"}, caption, forms)


def _labels(view: View) -> Blocks:
    tables = _of_task(view)
    curves, board = tables["best"][["encoder", "reader"]].merge(tables["label_curve"]), tables["leaderboard"]
    yield Note(labels_finding(curves[curves["encoder"] == tables["encoders"]["encoder"].iloc[0]]))
    caption = (
        "Test rows, as the mean of three draws of the training rows. Every probe chose its penalty on the whole dev "
        "split, which someone with few labels would not have."
    )
    floors = {name: value for name, value in _floors(board).items() if name != TF_IDF}
    yield Chart(
        "labels", "Quality against labelled rows", charts.labels_figure(curves, _axis(board), floors), curves, caption
    )


def _predictions(view: View) -> Blocks:
    tables = _of_task(view)
    probes = pd.concat([tables["encoders"], tables["best"][tables["best"]["encoder"] == TF_IDF]])
    line = _pick_encoder(view, probes, every=False)
    rivals = probes[probes["encoder"] != line["encoder"]].set_index("reader").to_dict("index")
    yield from prediction_blocks(view, line, rivals)


def leader_of(view: View) -> pd.Series:
    """The leaderboard's line for the encoder and layer that are best on dev."""
    return _of_task(view)["encoders"].iloc[0]


def decisions(view: View) -> Blocks:
    tables = _of_task(view)
    leader = tables["encoders"].iloc[0]
    yield Note(findings.encoder_decision(tables["leaderboard"], leader), lead="The encoder and layer.")
    if not leader["has_signal"]:
        return
    forms = part(tables, encoder=leader["encoder"])["compression"]
    yield Note(form_finding(forms, view.option("tolerance")), lead="The vectors to store.")
    if "predictions" in tables:
        table = mistakes_table(view, leader.to_dict())
        yield Note(findings.mistakes_decision(table.data, leader["test_rows"]), lead="The mistakes to look at.")
        if len(table.data):
            yield table._replace(name="first_mistakes", data=table.data.head(_FIRST_MISTAKES), download=table.data)


FIGURES = [
    Tab("Leaderboard", _leaderboard),
    Tab("Decisions", decisions),
    Tab("Layers", _layers, lambda tables: not tables["leaderboard"]["is_best_layer"].all()),
    Tab("Over training", _over_training, lambda tables: len(with_steps(tables["leaderboard"]))),
    Tab("Fewer bytes", _bytes),
    Tab("More labels?", _labels, having("label_curve")),
    Tab("Predictions", _predictions),
]
