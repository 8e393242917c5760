"""The results of Ablate in words. `about` is always the one row of the table `tasks`."""

from collections.abc import Iterable

import pandas as pd

from core.ablate.verdicts import UNCLEAR, UNUSED, USED, is_absent, is_gone
from core.encoders.sites import UNITS
from core.figures.phrases import listed
from core.figures.theme import short_encoders
from core.probes.names import METRICS
from core.tasks.reading import counted


def decisive_row(effects: pd.DataFrame) -> dict:
    """Return the row that the finding rests on: the largest clear cost, or else the largest that is not ruled out."""
    for verdict, column in (USED, "excess"), (UNCLEAR, "cost_high"), (UNUSED, "cost_high"):
        rows = effects[(effects["verdict"] == verdict) & effects["read_signal"]]
        if len(rows):
            return rows.loc[rows[column].idxmax()].to_dict()
    candidates = effects[effects["read_signal"]] if effects["read_signal"].any() else effects
    return candidates.loc[candidates["read"].idxmax()].to_dict()


def _removal_name(row: dict, site: str, *, scrub: bool) -> str:
    if row["method"] == "units":
        return f"replacing {counted(row['removed'], UNITS[site])} of layer {row['layer']}"
    return f"erasing it from layer {row['layer']} on" if scrub else f"erasing it at layer {row['layer']}"


def _layer_names(layers: Iterable[int]) -> str:
    numbers = sorted(set(layers))
    return f"{'layers' if len(numbers) > 1 else 'layer'} {listed(numbers, 8)}"


def _is_solved(about: dict) -> bool:
    return bool(about["intact_score_low"] > about["base_score"])


def finding(effects: pd.DataFrame, about: dict, site: str, *, scrub: bool) -> str:
    """State whether the model uses the concept, as far as the layers and methods that were tried can show."""
    row, metric = decisive_row(effects), METRICS[about["metric"]]
    model = short_encoders([about["model"]])[about["model"]]
    task, concept = about["task"], "the task's label" if about["is_own_label"] else about["concept"]
    skips_layers = bool(set(range(1, about["layers"] + 1)) - set(effects["layer"]))
    if skips_layers and row["verdict"] != USED:
        model += f" at {_layer_names(effects['layer'])}"
    reading = f"a probe reads it at {row['read']:.3f} against a base rate of {row['read_base']:.3f}"
    if not effects["read_signal"].any():
        # The last layer of a model that solves its task must hold the label.
        must_hold = about["is_own_label"] and _is_solved(about) and about["layers"] in set(effects["layer"])
        if must_hold or (effects["verdict"] == UNCLEAR).any():
            return f"Unclear: {about['concept']} has too few rows to show whether {model} holds it. At best {reading}."
        return f"Not present: no linear probe clearly finds {concept} in {model}. At best {reading}."
    if not _is_solved(about):
        return (
            f"Nothing to use it for: {task} is not clearly solved, with {metric} {about['intact_score']:.3f} "
            f"against a base rate of {about['base_score']:.3f}."
        )
    removal = _removal_name(row, site, scrub=scrub)
    if row["verdict"] == USED:
        score = f"the {metric} of a probe on its last layer" if about["head"] == "probe" else f"its {metric}"
        return (
            f"Used: removing {concept} from {model} costs more than removing something random. On {task}, {removal} "
            f"takes {score} {_describe_cost(row, len(effects))}"
        )
    no_clear_cost = f"{model} holds {concept}, and no removal costs clearly more on {task} than an equal random one."
    at_most = f"{max(100 * row['cost_high'], 0):.1f} points of {metric}"
    if row["verdict"] == UNUSED:
        return f"Present but not used: {no_clear_cost} Where most of it was gone, the cost was at most {at_most}."
    if row["verdict"] == UNCLEAR and row["excess_low"] > 0:
        return (
            f"Unclear: {model} holds {concept}, and {removal} costs {100 * row['cost']:.1f} points of {metric} on "
            f"{task}. But this run cannot show that an equal random removal costs less."
        )
    if row["verdict"] == UNCLEAR:
        return f"Unclear: {no_clear_cost} But {removal} could cost up to {at_most}."
    ranks = effects["removed"][effects["method"] == "erase"]
    if len(ranks) and not ranks.any():
        cause = "The rows are too few to fit an eraser."
    else:
        cause = "A fresh probe retains most of that after each removal."
    return f"Present, but not removed: {model} holds {concept}, and {reading}. {cause}"


def _describe_cost(row: dict, removals: int) -> str:
    """Finish the sentence on a clear cost. Differences are taken after rounding, so that the printed numbers add up."""
    intact, real, random = (round(float(row[name]), 3) for name in ("intact_score", "score", "random_score"))
    allowance = f", allowing for {removals} removals tried" if removals > 1 else ""
    interval = f"(95% interval {100 * row['excess_low']:.1f} to {100 * row['excess_high']:.1f}{allowance})"
    drop = f"from {intact:.3f} to {real:.3f}, a loss of {100 * (intact - real):.1f} points"
    if random >= intact:
        return f"{drop} {interval}. A random removal of the same size loses nothing."
    return (
        f"{drop}. A random removal of the same size leaves {random:.3f}, so the real one costs "
        f"{100 * (random - real):.1f} points more {interval}."
    )


def limits(effects: pd.DataFrame, about: dict, *, scrub: bool) -> str:
    """Say what the finding cannot show."""
    if decisive_row(effects)["verdict"] == USED:
        text = "Whatever is correlated with the concept goes with it, so the model may rely on that instead."
    elif not effects["read_signal"].any():
        text = "A probe is linear, so the concept may still be there in another form."
    else:
        text = "No cost is no proof: the model may read the concept in a way that a linear probe cannot"
        text += "." if scrub else ", or rebuild it in a later layer. Scrubbing works against the second."
        if about["is_own_label"] and _is_solved(about):
            text += " It solves the task, so it does get the label in some such way."
    if about["head"] == "probe":
        text += " The task is answered by a probe on the last layer, so this is about what that probe relies on."
    return text


def describe_removals(effects: pd.DataFrame) -> str:
    """Say at which layers one method failed to remove the concept, from that method's rows."""
    present = effects[effects["read_signal"]]
    if present.empty:
        return "No probe clearly read the concept, so there was nothing to remove."
    skipped = present["layer"][present["removed"] == 0]
    incomplete = [row["layer"] for row in present.to_dict("records") if row["removed"] and not is_gone(row)]
    sentences = []
    if len(skipped):
        sentences.append(f"At {_layer_names(skipped)}, too few rows show the concept, so nothing was removed.")
    if incomplete:
        sentences.append(
            f"At {_layer_names(incomplete)}, a fresh probe retains over half of the first one's gain, so a small cost "
            "there says little."
        )
    return " ".join(sentences) or "After each removal, a fresh probe retains at most half of the first one's gain."


def describe_eraser(row: dict) -> str:
    """Say how well the saved eraser works, from the row of the table `eraser`."""
    score, base = f"{METRICS[row['metric']]} {row['read']:.3f}", f"against a base rate of {row['read_base']:.3f}"
    if not row["read_signal"]:
        return f"{'Not present' if is_absent(row) else 'Unclear'}: a probe reads {row['concept']} with {score}, {base}."
    text = (
        f"The eraser takes a fresh probe for {row['concept']} from {score} to {row['read_after']:.3f}, {base}. "
        f"It changes {row['variance_removed']:.1%} of the vectors' variance."
    )
    if not is_gone(row | {"removed": row["rank"]}):
        text += " That leaves most of the concept. Give it more training rows, or raise the cap on them."
    return text
