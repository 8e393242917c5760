"""The ablate results in words."""

from collections.abc import Iterable

import pandas as pd

from core.ablate.verdicts import UNCLEAR, UNUSED, USED, is_gone
from core.encoders.sites import UNITS
from core.figures.phrases import listed
from core.figures.theme import short_encoders
from core.probes.names import METRICS
from core.tasks.reading import counted

_UNEVEN = 1.5


def strongest(effects: pd.DataFrame) -> dict:
    """The line that says most: the largest clear cost, or else the most that could hide where the concept was gone."""
    for verdict, column in (USED, "excess"), (UNCLEAR, "cost_high"), (UNUSED, "cost_high"):
        if len(own := effects[(effects["verdict"] == verdict) & effects["read_signal"]]):
            return own.loc[own[column].idxmax()].to_dict()
    return effects.loc[effects["read"].idxmax()].to_dict()


def removal(line: dict, site: str, *, scrub: bool) -> str:
    if line["method"] == "units":
        return f"replacing {counted(line['removed'], UNITS[site])} of layer {line['layer']}"
    return f"erasing it {'from' if scrub else 'at'} layer {line['layer']}" + " on" * scrub


def _layers(layers: Iterable[int]) -> str:
    layers = sorted(set(layers))
    return f"layer{'s' * (len(layers) > 1)} {listed(list(map(str, layers)), 8)}"


def finding(effects: pd.DataFrame, about: dict, site: str, *, scrub: bool) -> str:
    model, line, metric = short_encoders([about["model"]])[about["model"]], strongest(effects), METRICS[about["metric"]]
    task, concept = about["task"], "the task's label" if about["is_own_label"] else about["concept"]
    is_solved = about["intact_score_low"] > about["base_score"]
    if line["verdict"] != USED and set(range(1, about["layers"] + 1)) - set(effects["layer"]):
        model += f" at {_layers(effects['layer'])}"
    reads = f"a probe reads it at {line['read']:.3f} against a base rate of {line['read_base']:.3f}"
    if not effects["read_signal"].any():
        # The last layer of a model that solves its task must hold the label.
        must_hold = about["is_own_label"] and is_solved and about["layers"] in set(effects["layer"])
        if must_hold or line["verdict"] == UNCLEAR:
            return f"Unclear: {about['concept']} has too few rows to show where {model} holds it. At best {reads}."
        return f"Not present: no probe clearly finds {concept} in {model}. At best {reads}."
    if not is_solved:
        return (
            f"Nothing to use it for: {task} is not clearly solved, with {metric} {about['intact_score']:.3f} "
            f"against a base rate of {about['base_score']:.3f}."
        )
    if line["verdict"] == USED:
        beyond = "{:.1f} points ({:.1f} to {:.1f})".format(
            *(100 * line[f"excess{end}"] for end in ("", "_low", "_high"))
        )
        return (
            f"Used: {model} relies on {concept}. On {task}, {removal(line, site, scrub=scrub)} takes its {metric} from "
            f"{line['intact_score']:.3f} to {line['score']:.3f}. That is {beyond} below a random removal."
        )
    at_most = f"{max(100 * line['cost_high'], 0):.1f} points of {metric}"
    if line["verdict"] == UNUSED:
        return (
            f"Present but not used: {model} holds {concept}, and no removal costs clearly more on {task} than a "
            f"random one. Where most of it was gone, the cost was at most {at_most}."
        )
    if line["verdict"] == UNCLEAR and line["read_signal"]:
        return (
            f"Unclear: {model} holds {concept}, and no removal costs clearly more on {task} than a random one. But "
            f"{removal(line, site, scrub=scrub)} could cost up to {at_most}."
        )
    erased = effects["removed"][effects["method"] == "erase"]
    is_skipped = len(erased) and not erased.any()
    why = (
        "The rows are too few to fit an eraser" if is_skipped else "A fresh probe keeps most of that after each removal"
    )
    return f"Present, but not removed: {model} holds {concept}, and {reads}. {why}."


def limits(effects: pd.DataFrame, about: dict, *, scrub: bool) -> str:
    """What the finding cannot show."""
    line = strongest(effects)
    if line["verdict"] == USED:
        text = "Whatever is correlated with the concept goes with it, so the model may rely on that instead."
        if line["moved"] > _UNEVEN * line["random_moved"]:
            text += " The real removal also moved the states further than the random one, which may flatter it."
    elif not effects["read_signal"].any():
        text = "A probe is linear, so the concept may still be there in another form."
    else:
        text = "No cost is no proof: the model may read the concept in a way that a linear probe cannot"
        text += "." if scrub else ", or rebuild it in a later layer. Scrubbing works against the second."
        if about["is_own_label"] and about["intact_score_low"] > about["base_score"]:
            text += " It solves the task, so it does get the label in some such way."
    if about["head"] == "probe":
        text += " The task is answered by a probe on the last layer, so this is about what that probe relies on."
    return text


def on_removal(effects: pd.DataFrame) -> str:
    """For one method's lines."""
    if (present := effects[effects["read_signal"]]).empty:
        return "No probe clearly read the concept, so there was nothing to remove."
    skipped = present["layer"][present["removed"] == 0]
    left = [line["layer"] for line in present.to_dict("records") if line["removed"] and not is_gone(line)]
    said = [
        f"At {_layers(skipped)}, too few rows show the concept, so nothing was removed." * bool(len(skipped)),
        f"At {_layers(left)}, a fresh probe keeps over half of the first one's gain, so a small cost there says little."
        * bool(left),
    ]
    return (
        " ".join(filter(None, said))
        or "After each removal, a fresh probe keeps less than half of the first one's gain."
    )


def on_eraser(line: dict) -> str:
    read = f"{METRICS[line['metric']]} {line['read']:.3f}"
    if not line["read_signal"]:
        lead = "Unclear" if line["read_low"] > line["read_base"] else "Not present"
        return f"{lead}: a probe reads {line['concept']} with {read}, against a base rate of {line['read_base']:.3f}."
    return (
        f"The eraser takes a fresh probe for {line['concept']} from {read} to {line['read_after']:.3f}, against a base "
        f"rate of {line['read_base']:.3f}. It changes {line['variance_removed']:.1%} of the vectors' variance."
    ) + " That leaves most of the concept: give it more training rows." * (
        not is_gone(line | {"removed": line["rank"]})
    )
