"""The tabs of layer flow. Most have two panels: both kinds of distance on one task, or one kind on two tasks."""

from functools import partial
from typing import Any, NamedTuple, cast

import pandas as pd

from core.analysis import Tables
from core.emd.flow.charts import attention_map, cost_bars, differing_tokens
from core.emd.flow.findings import finding, finding_of_two, is_weak, leading_task, model_names, undecided_layers
from core.emd.flow.flows import with_weights
from core.emd.flow.spec import TYPED, FlowSpec, WeightOptions
from core.emd.flow.uncertainty import Uncertainty
from core.emd.matrix_charts import difference_matrix, distance_matrix, flow_matrix
from core.emd.ribbon_chart import sankey
from core.emd.tables import KIND_NAMES, rows_of
from core.emd.tables import TERMS as TERMS
from core.figures.phrases import with_interval
from core.figures.theme import escape, told_apart
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, part

METHOD = (
    "Every layer of the teacher is compared with every layer of the student on a task's test texts, in hidden states "
    "and in attention. The flow is the cheapest way to move the teacher's layer weights onto the student's over those "
    "distances, and its mean cost is the earth mover's distance (EMD), as in BERT-EMD (Li et al. 2020). The default "
    "distances are 1 − linear CKA and 1 − the correlation of attention scores, which do not depend on a layer's scale; "
    "the published preset uses squared errors. No model is trained. The 95% intervals come from a jackknife over "
    "groups of texts, and those of the EMD allow for the flow having been chosen on the same texts."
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
    """One side of a tab: one kind of distance on one task."""

    name: str
    """What its figures' names end in."""
    title: str
    task: str
    kind: str
    rows: pd.DataFrame


def weight_options(view: View) -> WeightOptions:
    """Return the layer weights that are chosen in a view. They start at the run's own."""
    spec = cast(FlowSpec, view.spec)
    option = spec.options()["weights"]
    default = _BY_HAND if spec.teacher_weights or spec.student_weights else spec.weights
    modes = {**(option.choices or {}), _BY_HAND: "By hand"}
    mode = view.pick("weights", option.title, modes, default, help=option.help, widget="buttons")
    chosen: dict[str, Any] = {}
    if mode == "cost_attention":
        chosen = {"weights": mode, "normalisation": view.option("normalisation"), "updates": view.option("updates")}
        if chosen["normalisation"] == "softmax":
            chosen["tau"] = view.option("tau")
    elif mode == _BY_HAND:
        for model in "teacher", "student":
            layers = int(view.tables["flow"][f"{model}_layer"].max())
            equal = [round(1 / layers, 3)] * layers
            typed = view.option(f"{model}_weights", getattr(spec, f"{model}_weights") or equal)
            chosen[f"{model}_weights"] = None if typed == equal else typed
    return WeightOptions(**chosen)


def _panels(view: View) -> list[Panel]:
    """Return the panels that are chosen in a view.

    If other weights are chosen, the flow is solved again, which takes milliseconds, and replaces the view's tables.
    """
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
    weights = weight_options(view)
    if weights != view.spec.only(WeightOptions) and view.tables is view.result.tables:
        view.tables = with_weights(view.tables, weights, seed=view.spec.seed)
    return [
        Panel(name, title, task, kind, rows_of(view.tables["flow"], task, kind)) for name, title, task, kind in shown
    ]


def first_line(view: View) -> str:
    """Return the finding for the chosen task, or for the two tasks that are side by side."""
    panels = _panels(view)
    first, last = panels[0], panels[-1]
    if first.task == last.task:
        return finding(view.tables, first.task)
    return finding_of_two(view.tables, (first.task, last.task), first.kind)


def cautions(view: View) -> list[str]:
    """Return what to keep in mind about the chosen weights, and the nearest layers that the texts leave open."""
    panels, found = _panels(view), []
    if view.chosen["weights"] == "cost_attention":
        found.append("Nothing is trained: the weights are updated while the distances stay as measured.")
    elif view.chosen["weights"] == _BY_HAND:
        found.append("The totals may differ: the smaller one is moved, and weight that stays behind is drawn in grey.")
    undecided = []
    for panel in panels:
        layers = undecided_layers(view.tables, panel.task, panel.kind)
        if layers and not is_weak(view.tables, panel.task, panel.kind):
            where = panel.task if panels[0].task != panels[-1].task else KIND_NAMES[panel.kind].lower()
            undecided.append(f"{', '.join(map(str, layers))} ({where})")
    if undecided:
        found.append(
            "These texts cannot tell the nearest teacher layer from the next nearest for these student layers: "
            f"{'; '.join(undecided)}."
        )
    return found


def headline(tables: Tables) -> list[pd.DataFrame]:
    """Return what the command prints: the costs, and the links that carry flow."""
    flow = tables["flow"]
    links = flow.loc[
        flow["flow"] > 0, ["task", "kind", "teacher_layer", "student_layer", "distance", "flow", "support"]
    ]
    return [tables["costs"][["task", "kind", "mapping", "cost", "cost_low", "cost_high"]], links]


def _overlays(view: View) -> list[str]:
    """Return the fixed mappings that are chosen to be drawn over the charts."""
    if "skip" not in set(view.tables["costs"]["mapping"]):
        return []
    help = "These are one-to-one mappings. Skip takes every M/N-th teacher layer, and last takes the final N."
    return view.pick(
        "overlays", "Lay over", {"skip": "Skip", "last": "Last"}, ["skip"], many=True, help=help, widget="buttons"
    )


def _clicked(task: str, layers: list[Any]) -> dict[str, Any]:
    """Return the choices that a click on a pair of layers makes."""
    return {"teacher_layer": int(layers[0]), "student_layer": int(layers[1]), "close_task": task, "tab": "Up close"}


def _flows(view: View) -> Blocks:
    """Yield each panel's ribbons, and its bars of costs."""
    panels, overlays, tables = _panels(view), _overlays(view), view.tables
    for name, title, task, _, rows in panels:
        weights = tables["weights"][tables["weights"]["task"] == task]
        figure = sankey(rows, weights, names=model_names(tables), title=title, overlays=overlays)
        yield Chart(f"flow_{name}", "The flow", figure, rows, half=True, click=partial(_clicked, task))
    costs = [rows_of(tables["costs"], panel.task, panel.kind) for panel in panels]
    longest = pd.concat(costs)[["cost", "cost_high"]].max(axis=None) if panels[0].kind == panels[-1].kind else 0
    for panel, rows in zip(panels, costs, strict=True):
        texts, tokens = tables["measured"].set_index("task").loc[panel.task, ["texts", "tokens"]]
        basis = f"{texts:,} test texts, {tokens:,} tokens. ± is a 95% interval."
        basis = f"One text of {tokens} tokens, so no interval." if panel.task == TYPED else basis
        title = f"Costs of {KIND_NAMES[panel.kind].lower()}"
        yield Chart(f"costs_{panel.name}", title, cost_bars(rows, longest=longest), rows, basis, half=True)
    yield Note(
        "A ribbon is the weight that a teacher layer sends to a student layer. An even spread sends every layer to "
        "every layer: the cost of no correspondence. Skip and last leave teacher layers out, so they can cost less "
        "than the EMD, which must move them all.",
        "caption",
    )
    yield Note("Click a ribbon to see its two layers up close.", "hint")


def _focus(view: View, panels: list[Panel], widget: str = "") -> tuple[str, int, int]:
    """Return the task, the teacher layer and the student layer to show up close.

    At first they are the student's middle layer, and the teacher layer nearest to it.
    """
    rows, layers = panels[-1].rows, []
    middle = rows[rows["student_layer"] == (rows["student_layer"].max() + 1) // 2]
    nearest = middle.loc[middle["distance"].idxmin()]
    for column in "teacher_layer", "student_layer":
        title = column.replace("_", " ").capitalize()
        layers.append(view.pick(column, title, rows[column].tolist(), int(nearest[column]), widget=widget))
    return (
        view.pick("close_task", "On", told_apart(panel.task for panel in panels), widget=widget),
        layers[0],
        layers[1],
    )


def _matrices(view: View) -> Blocks:
    """Yield each panel's matrices of distance and flow, and the difference between two tasks."""
    panels, overlays = _panels(view), _overlays(view)
    close_task, *layers = _focus(view, panels, "none")
    is_comparison = panels[0].task != panels[-1].task
    scale = pd.concat(panel.rows["distance"] for panel in panels).tolist() if is_comparison else []
    for name, title, task, kind, rows in panels:
        marks: dict[str, Any] = {"overlays": overlays, "selected": tuple(layers) if task == close_task else None}
        click, measure = partial(_clicked, task), _DISTANCES[kind, getattr(view.spec, f"{kind}_distance")]
        figure = distance_matrix(rows, title=f"{title}: distance", scale=scale, **marks)
        yield Chart(f"distance_{name}", "Distances", figure, rows, f"{measure}. Bluer is closer.", True, click)
        figure = flow_matrix(rows, title=f"{title}: flow", **marks)
        yield Chart(
            f"flow_matrix_{name}", "The flow by layer", figure, rows, "In percent of the whole flow.", True, click
        )
    if is_comparison:
        first, second = panels
        short = told_apart([first.task, second.task])
        title = f"{KIND_NAMES[first.kind]}: distance on {escape(short[second.task])} minus {escape(short[first.task])}"
        figure = difference_matrix(first.rows, second.rows, title=title)
        caption = (
            f"Blue layers are closer on {second.task}, and red ones on {first.task}. "
            "The texts can shift all distances at once, so read each EMD against its own even spread. "
            "The CSV has each distance's interval."
        )
        yield Chart("difference", "The difference", figure, pd.concat([first.rows, second.rows]), caption)
    yield Note("Click a cell to see its two layers up close.", "hint")


def _up_close(view: View) -> Blocks:
    """Yield two layers' attention maps on one text, and the tokens at which they differ most."""
    task, teacher, student = _focus(view, _panels(view))
    shown = part(view.tables, task=task)
    if "samples" not in shown:
        yield Note("This result came without its texts. A run of your own shows them here, token by token.", "hint")
        return
    texts = dict(shown["samples"].sort_values("sample")[["sample", "text"]].to_numpy())
    help = "These are test texts of a readable length. For any other, type it in the form and press Run."
    shown = part(
        shown, sample=view.pick("sample", "Text", texts, help=help), teacher_layer=teacher, student_layer=student
    )
    tokens, layers = shown["tokens"][["position", "token"]], {"teacher": teacher, "student": student}
    parts = {model: part(shown, model=model, layer=layer) for model, layer in layers.items()}
    maps = {model: each["attention_maps"] for model, each in parts.items() if "attention_maps" in each}
    captions = {
        "teacher": "Rows look at columns; heads are averaged.",
        "student": "One scale for both maps. Grey goes to tokens not shown.",
    }
    for model, rows in maps.items():
        title = f"Attention in {model} layer {layers[model]}"
        strongest = pd.concat(maps.values())["weight"].quantile(0.99)
        figure = attention_map(rows, tokens["token"].tolist(), title=title, strongest=strongest)
        yield Chart(
            f"attention_{model}", "An attention map", figure, rows.merge(tokens, on="position"), captions[model], True
        )
    for link in shown["flow"].itertuples():
        rows = shown["token_distances"][shown["token_distances"]["kind"] == link.kind].merge(tokens, on="position")
        figure = differing_tokens(
            rows, title=f"Tokens that differ most in {KIND_NAMES[link.kind].lower()}", overall=link.distance
        )
        yield Chart(
            f"tokens_{link.kind}",
            "Single tokens",
            figure,
            rows,
            "Each token's distance. Dashed: all tokens.",
            True,
        )


def _costs(view: View) -> Blocks:
    """Yield the table of what each mapping costs."""
    _panels(view)
    costs = view.tables["costs"]
    paired = "Paired on the same texts, so narrower than the two costs' own intervals suggest."
    columns: dict[str, str | Column] = {"task": "Texts", "kind": "Kind", "mapping": "Mapping", "shown": "Cost"}
    shown = costs.assign(shown=with_interval(costs, "cost"), above=with_interval(costs, "above_emd", "+z.3f"))
    uncertainties = [Uncertainty.of(view.tables, task, "hidden") for task in costs["task"].unique()]
    if all(each.covers_fit for each in uncertainties if each):
        caption = "The 95% intervals cover the choice of test texts and of the training texts that set the scales."
    else:
        caption = "The 95% intervals cover the choice of test texts. What was fitted for hidden states is held fixed."
    yield Table("costs", "Costs", shown, columns | {"above": Column("Above the EMD", paired)}, caption, costs)


FIGURES = [Tab("Flow", _flows), Tab("Layer by layer", _matrices), Tab("Up close", _up_close), Tab("Costs", _costs)]
