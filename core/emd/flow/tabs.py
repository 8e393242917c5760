"""What the layer flow shows. Most tabs have two panels: both kinds of one task, or one kind of two tasks."""

from functools import partial
from typing import Any, NamedTuple, cast

import pandas as pd

from core.analysis import Tables
from core.emd.flow.charts import cost_bars, sankey
from core.emd.flow.findings import KIND_NAMES, finding, finding_of_two, leading_task, lines_of, model_names
from core.emd.flow.flows import with_weights
from core.emd.flow.spec import TYPED, FlowSpec, WeightOptions
from core.emd.flow.token_charts import attention_map, differing_tokens
from core.emd.matrix_charts import difference_matrix, distance_matrix, flow_matrix
from core.emd.tables import TERMS as TERMS
from core.figures.phrases import with_interval
from core.figures.theme import escape, told_apart
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, part

METHOD = (
    "Every layer of the teacher is compared with every layer of the student on a task's test texts, in hidden states "
    "and in attention. The flow is the cheapest way to move the teacher's layer weights onto the student's over those "
    "distances, and its mean cost is the earth mover's distance (EMD), as in BERT-EMD (Li et al. 2020). The default "
    "distances are 1 − linear CKA and 1 − the correlation of attention scores, which do not depend on a layer's scale; "
    "the published preset uses squared errors. No model is trained. The 95% intervals cover the choice of test texts."
)
_DISTANCES = {
    ("hidden", "cka"): "1 − CKA",
    ("hidden", "ridge"): "Variance left by a ridge map",
    ("hidden", "mse"): "Squared error after a ridge map",
    ("attention", "matched"): "1 − correlation, heads paired",
    ("attention", "mean"): "1 − correlation, heads averaged",
    ("attention", "mse"): "Squared error of raw scores",
}
_BY_HAND = "by_hand"


class Panel(NamedTuple):
    name: str
    """What its figures' names end in."""
    title: str
    task: str
    kind: str
    lines: pd.DataFrame


def weight_options(view: View) -> WeightOptions:
    spec = cast(FlowSpec, view.spec)
    option = spec.options()["weights"]
    usual = _BY_HAND if spec.teacher_weights or spec.student_weights else spec.weights
    modes = {**(option.choices or {}), _BY_HAND: "By hand"}
    mode = view.pick("weights", option.title, modes, usual, help=option.help, widget="buttons")
    chosen: dict[str, Any] = {}
    if mode == "cost_attention":
        chosen = {"weights": mode, "normalisation": view.option("normalisation"), "updates": view.option("updates")}
        chosen["tau"] = view.option("tau") if chosen["normalisation"] == "softmax" else spec.tau
    for model in ("teacher", "student") if mode == _BY_HAND else ():
        layers = int(view.tables["flow"][f"{model}_layer"].max())
        equal = [round(1 / layers, 3)] * layers
        typed = view.option(f"{model}_weights", getattr(spec, f"{model}_weights") or equal)
        chosen[f"{model}_weights"] = None if typed == equal else typed
    return WeightOptions(**chosen)


def _panels(view: View) -> list[Panel]:
    """It also solves the flow again for other weights, which takes milliseconds, and puts that in the view."""
    kinds = view.tables["flow"].groupby("task", sort=False)["kind"].unique()
    tasks = told_apart([leading_task(view.tables), *kinds.index])
    task = view.pick("task", "Texts", tasks, every=tasks)
    other = view.pick("beside", "Beside", {"": "Nothing"} | {name: tasks[name] for name in tasks if name != task})
    shown = [(kind, KIND_NAMES[kind], task, kind) for kind in kinds[task]]
    if other:
        shared = {kind: KIND_NAMES[kind] for kind in kinds[task] if kind in list(kinds[other])}
        kind = view.pick("kind", "Compare", shared, "hidden", widget="buttons")
        sides = (kind, task), (f"{kind}_beside", other)
        shown = [(name, f"{KIND_NAMES[kind]} on {escape(tasks[each])}", each, kind) for name, each in sides]
    if (weights := weight_options(view)) != view.spec.only(WeightOptions) and view.tables is view.result.tables:
        view.tables = with_weights(view.tables, weights, seed=view.spec.seed)
    return [Panel(*each, lines_of(view.tables["flow"], *each[2:])) for each in shown]


def first_line(view: View) -> str:
    panels = _panels(view)
    first, last = panels[0], panels[-1]
    if first.task == last.task:
        return finding(view.tables, first.task)
    return finding_of_two(view.tables, (first.task, last.task), first.kind)


def cautions(view: View) -> list[str]:
    return {
        "cost_attention": ["Nothing is trained: the weights are renewed while the distances stay as measured."],
        _BY_HAND: ["The totals may differ: the smaller one is moved, and weight that stays behind is drawn in grey."],
    }.get(view.chosen["weights"], [])


def headline(tables: Tables) -> list[pd.DataFrame]:
    """What the command prints: the costs, and the links that carry flow."""
    flow = tables["flow"]
    links = flow.loc[
        flow["flow"] > 0, ["task", "kind", "teacher_layer", "student_layer", "distance", "flow", "support"]
    ]
    return [tables["costs"][["task", "kind", "mapping", "cost", "cost_low", "cost_high"]], links]


def _overlays(view: View) -> list[str]:
    if "skip" not in set(view.tables["costs"]["mapping"]):
        return []
    help = "These are one-to-one mappings. Skip takes every M/N-th teacher layer, and last takes the final N."
    return view.pick(
        "overlays", "Lay over", {"skip": "Skip", "last": "Last"}, ["skip"], many=True, help=help, widget="buttons"
    )


def _clicked(task: str, layers: list[Any]) -> dict[str, Any]:
    return {"teacher_layer": int(layers[0]), "student_layer": int(layers[1]), "close_task": task, "tab": "Up close"}


def _flows(view: View) -> Blocks:
    panels, overlays, tables = _panels(view), _overlays(view), view.tables
    for name, title, task, _, lines in panels:
        weights = tables["weights"][tables["weights"]["task"] == task]
        figure = sankey(lines, weights, names=model_names(tables), title=title, overlays=overlays)
        yield Chart(f"flow_{name}", "The flow", figure, lines, half=True, click=partial(_clicked, task))
    costs = [lines_of(tables["costs"], panel.task, panel.kind) for panel in panels]
    longest = pd.concat(costs)[["cost", "cost_high"]].max(axis=None) if panels[0].kind == panels[-1].kind else 0
    for panel, lines in zip(panels, costs, strict=True):
        texts, tokens = tables["measured"].set_index("task").loc[panel.task, ["texts", "tokens"]]
        basis = f"{texts:,} test texts, {tokens:,} tokens. ± is a 95% interval."
        basis = f"One text of {tokens} tokens, so no interval." if panel.task == TYPED else basis
        title = f"Costs of {KIND_NAMES[panel.kind].lower()}"
        yield Chart(f"costs_{panel.name}", title, cost_bars(lines, longest=longest), lines, basis, half=True)
    yield Note(
        "A ribbon is the weight that a teacher layer sends to a student layer. An even spread sends every layer to "
        "every layer: the cost of no correspondence. Skip and last leave teacher layers out, so they can cost less "
        "than the EMD, which must move them all.",
        "caption",
    )
    yield Note("Click a ribbon to see its two layers up close.", "hint")


def _focus(view: View, panels: list[Panel], widget: str = "") -> tuple[str, int, int]:
    """A task and two layers. At first they are the student's middle layer, and the teacher layer nearest to it."""
    lines, layers = panels[-1].lines, []
    middle = lines[lines["student_layer"] == (lines["student_layer"].max() + 1) // 2]
    nearest = middle.loc[middle["distance"].idxmin()]
    for column in "teacher_layer", "student_layer":
        title = column.replace("_", " ").capitalize()
        layers.append(view.pick(column, title, lines[column].tolist(), int(nearest[column]), widget=widget))
    return (
        view.pick("close_task", "On", told_apart(panel.task for panel in panels), widget=widget),
        layers[0],
        layers[1],
    )


def _matrices(view: View) -> Blocks:
    panels, overlays = _panels(view), _overlays(view)
    close_task, *layers = _focus(view, panels, "none")
    is_comparison = panels[0].task != panels[-1].task
    scale = pd.concat(panel.lines["distance"] for panel in panels).tolist() if is_comparison else []
    for name, title, task, kind, lines in panels:
        marks: dict[str, Any] = {"overlays": overlays, "selected": tuple(layers) if task == close_task else None}
        click, measure = partial(_clicked, task), _DISTANCES[kind, getattr(view.spec, f"{kind}_distance")]
        figure = distance_matrix(lines, title=f"{title}: distance", scale=scale, **marks)
        yield Chart(f"distance_{name}", "Distances", figure, lines, f"{measure}. Bluer is closer.", True, click)
        figure = flow_matrix(lines, title=f"{title}: flow", **marks)
        yield Chart(
            f"flow_matrix_{name}", "The flow by layer", figure, lines, "In percent of the whole flow.", True, click
        )
    if is_comparison:
        first, second = panels
        short = told_apart([first.task, second.task])
        title = f"{KIND_NAMES[first.kind]}: distance on {escape(short[second.task])} less {escape(short[first.task])}"
        figure = difference_matrix(first.lines, second.lines, title=title)
        caption = (
            f"Blue layers are closer on {second.task}, and red ones on {first.task}. "
            "The texts can shift all distances at once, so read each EMD against its own even spread."
        )
        yield Chart("difference", "The difference", figure, pd.concat([first.lines, second.lines]), caption)
    yield Note("Click a cell to see its two layers up close.", "hint")


def _up_close(view: View) -> Blocks:
    task, teacher, student = _focus(view, _panels(view))
    if "samples" not in (own := part(view.tables, task=task)):
        yield Note("This result came without its texts. A run of your own shows them here, token by token.", "hint")
        return
    texts = dict(own["samples"].sort_values("sample")[["sample", "text"]].to_numpy())
    help = "These are test texts of a readable length. For any other, type it in the sidebar and press Run."
    own = part(own, sample=view.pick("sample", "Text", texts, help=help), teacher_layer=teacher, student_layer=student)
    tokens, layers = own["tokens"][["position", "token"]], {"teacher": teacher, "student": student}
    parts = {model: part(own, model=model, layer=layer) for model, layer in layers.items()}
    maps = {model: each["attention_maps"] for model, each in parts.items() if "attention_maps" in each}
    captions = {
        "teacher": "Rows look at columns; heads are averaged.",
        "student": "One scale for both maps. Grey goes to tokens not shown.",
    }
    for model, lines in maps.items():
        title, strongest = (
            f"Attention in {model} layer {layers[model]}",
            pd.concat(maps.values())["weight"].quantile(0.99),
        )
        figure = attention_map(lines, tokens["token"].tolist(), title=title, strongest=strongest)
        yield Chart(
            f"attention_{model}", "An attention map", figure, lines.merge(tokens, on="position"), captions[model], True
        )
    for link in own["flow"].itertuples():
        lines = own["token_distances"][own["token_distances"]["kind"] == link.kind].merge(tokens, on="position")
        figure = differing_tokens(
            lines, title=f"Tokens that differ most in {KIND_NAMES[link.kind].lower()}", overall=link.distance
        )
        yield Chart(
            f"tokens_{link.kind}",
            "Single tokens",
            figure,
            lines,
            "Each token's own distance. Dashed: all tokens.",
            True,
        )


def _costs(view: View) -> Blocks:
    _panels(view)
    costs = view.tables["costs"]
    paired = "Paired on the same texts, so narrower than the two costs' own intervals suggest."
    columns: dict[str, str | Column] = {"task": "Texts", "kind": "Kind", "mapping": "Mapping", "shown": "Cost"}
    shown = costs.assign(shown=with_interval(costs, "cost"), above=with_interval(costs, "above_emd", "+z.3f"))
    caption = "The 95% intervals cover the choice of test texts. What was fitted on the training texts is held fixed."
    yield Table("costs", "Costs", shown, columns | {"above": Column("Above the EMD", paired)}, caption, costs)


FIGURES = [Tab("Flow", _flows), Tab("Layer by layer", _matrices), Tab("Up close", _up_close), Tab("Costs", _costs)]
