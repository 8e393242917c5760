"""The ablate results in words."""

import pandas as pd

from core.ablate.verdicts import ABSENT, UNUSED, USED, is_gone
from core.encoders.sites import UNITS
from core.figures.phrases import listed
from core.figures.theme import short_encoders
from core.probes import METRICS
from core.tasks.reading import counted


def strongest(effects: pd.DataFrame) -> dict:
    """The line that says most: the largest clear cost, or else the most that could hide where the concept was gone."""
    for verdict, column in (USED, "excess"), (UNUSED, "cost_high"):
        if len(own := effects[effects["verdict"] == verdict]):
            return own.loc[own[column].idxmax()].to_dict()
    return effects.loc[effects["read"].idxmax()].to_dict()


def removal(line: dict, site: str, *, scrub: bool) -> str:
    if line["method"] == "units":
        return f"replacing {counted(line['removed'], UNITS[site])} of layer {line['layer']}"
    return f"erasing it {'from' if scrub else 'at'} layer {line['layer']}" + " on" * scrub


def finding(effects: pd.DataFrame, about: dict, site: str, *, scrub: bool) -> str:
    model, line, metric = short_encoders([about["model"]])[about["model"]], strongest(effects), METRICS[about["metric"]]
    task, concept = about["task"], f"the label of {about['concept']}"
    reads = f"a probe reads it at {line['read']:.3f} against a base rate of {line['read_base']:.3f}"
    if (effects["verdict"] == ABSENT).all():
        return f"Not present: no layer of {model} clearly holds {concept}. At best {reads}."
    if about["intact_score_low"] <= about["base_score"]:
        return (
            f"Nothing to use it for: {model} does not clearly solve {task}, with {metric} {about['intact_score']:.3f} "
            f"against a base rate of {about['base_score']:.3f}."
        )
    if line["verdict"] == USED:
        return (
            f"Used: {model} relies on {concept}. On {task}, {removal(line, site, scrub=scrub)} takes its {metric} from "
            f"{line['intact_score']:.3f} to {line['score']:.3f}, and a random removal to {line['random_score']:.3f}."
        )
    if line["verdict"] == UNUSED:
        return (
            f"Present but not used: {model} holds {concept}, and no removal costs clearly more on {task} than a "
            f"random one. Where it was gone, the {metric} fell by at most {max(100 * line['cost_high'], 0):.1f} points."
        )
    return f"Present, but not removed: {reads} in {model}, and a fresh probe still does after every removal."


def limits(effects: pd.DataFrame, about: dict, *, scrub: bool) -> str:
    """What the finding cannot show."""
    found, text = set(effects["verdict"]), ""
    if USED in found:
        text = "Whatever is correlated with the concept goes with it, so the model may rely on that instead."
    elif found == {ABSENT}:
        text = "A probe is linear, so the concept may still be there in another form."
    else:
        text = "No cost is no proof: the model may read the concept in a way that a linear probe cannot"
        text += "." if scrub else ", or rebuild it in a later layer. Scrubbing rules out the second."
    if about["head"] == "probe":
        text += " The task is answered by a probe on the last layer, so this is about what that probe relies on."
    return text


def on_removal(effects: pd.DataFrame) -> str:
    """For one method's lines."""
    present = effects[effects["verdict"] != ABSENT]
    left = [line["layer"] for line in present.to_dict("records") if not is_gone(line)]
    if present.empty:
        return "There was nothing to remove."
    if not left:
        return "After each removal, a fresh probe keeps less than half of the first one's gain."
    where = "every layer" if len(left) == len(present) else f"layer{'s' * (len(left) > 1)} {listed(left, 8)}"
    return f"At {where}, a fresh probe keeps over half of the first one's gain, so a small cost there says little."


def on_eraser(line: dict) -> str:
    read = f"{METRICS[line['metric']]} {line['read']:.3f}"
    if not line["read_signal"]:
        return (
            f"Not present: a probe reads {line['concept']} with {read}, against a base rate of {line['read_base']:.3f}."
        )
    return (
        f"The eraser takes a fresh probe for {line['concept']} from {read} to {line['read_after']:.3f}, against a base "
        f"rate of {line['read_base']:.3f}. It changes {line['variance_removed']:.1%} of the vectors' variance."
    )
