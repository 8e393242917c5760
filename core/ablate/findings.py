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


def removal_name(row: dict, site: str, *, scrub: bool, concept: str = "") -> str:
    """Name a row's removal, as in "erasing tense at layer 2"."""
    if row["method"] == "units":
        units = f"replacing {counted(row['removed'], UNITS[site])} of layer {row['layer']}"
        return f"{units}, picked for {concept}," if concept else units
    erasing = f"erasing {concept}".strip()
    return f"{erasing} from layer {row['layer']} on" if scrub else f"{erasing} at layer {row['layer']}"


def concept_name(about: dict) -> str:
    """Return the name that the user gave the concept, or else name it after its task."""
    return about.get("concept_name") or f"the {about['concept']} label"


def _score(value: float, metric: str) -> str:
    """Write an accuracy as a percentage, and another score as a decimal."""
    return f"{value:.1%}" if metric.endswith("accuracy") else f"{value:.3f}"


def _layer_names(layers: Iterable[int]) -> str:
    numbers = sorted(set(layers))
    return f"{'layers' if len(numbers) > 1 else 'layer'} {listed(numbers, 8)}"


def _is_solved(about: dict) -> bool:
    return bool(about["intact_score_low"] > about["base_score"])


def finding(effects: pd.DataFrame, about: dict, site: str, *, scrub: bool) -> str:
    """State whether the model uses the concept, as far as these rows of `effects` show, and how the model answered."""
    model = short_encoders([about["model"]])[about["model"]]
    head = "a probe on its last layer" if about["head"] == "probe" else "its own head"
    return f"{_verdict(effects, about, site, scrub=scrub)} The model, {model}, answers through {head}."


def _verdict(effects: pd.DataFrame, about: dict, site: str, *, scrub: bool) -> str:
    row, metric, concept = decisive_row(effects), METRICS[about["metric"]], concept_name(about)
    task = "" if about["is_own_label"] and about["task"] in concept else f" on {about['task']}"
    skips_layers = bool(set(range(1, about["layers"] + 1)) - set(effects["layer"]))
    model = f"the model at {_layer_names(effects['layer'])}" if skips_layers else "the model"
    read, guessed = (_score(row[name], about["concept_metric"]) for name in ("read", "read_base"))
    reading = f"probe scores {read}, and guessing {guessed}"
    if not effects["read_signal"].any():
        # The last layer of a model that solves its task must hold the label.
        must_hold = about["is_own_label"] and _is_solved(about) and about["layers"] in set(effects["layer"])
        if must_hold or (effects["verdict"] == UNCLEAR).any():
            return f"Unclear: there are too few rows to show whether {model} holds {concept}. The best {reading}."
        return f"Not present: no linear probe clearly finds {concept} in {model}. The best {reading}."
    intact, base = (_score(about[name], about["metric"]) for name in ("intact_score", "base_score"))
    if not _is_solved(about):
        return (
            f"Nothing to use it for: the model does not clearly solve {about['task']}, even with {concept}. "
            f"Its {metric} is {intact}, and that of guessing {base}."
        )
    removal = removal_name(row, site, scrub=scrub, concept=concept)
    if row["verdict"] == USED:
        before, after, random = (
            _score(row[name], about["metric"]) for name in ("intact_score", "score", "random_score")
        )
        return (
            f"Used: {removal} takes the model's {metric}{task} from {before} to {after}. "
            f"A random removal of the same size leaves {random}."
        )
    at_most = f"{max(100 * row['cost_high'], 0):.1f} points of {metric}"
    if row["verdict"] == UNUSED:
        return (
            f"Present but not used: {model} holds {concept}, and removing it costs at most {at_most}{task}. "
            "That counts the layers where most of it was gone."
        )
    if row["verdict"] == UNCLEAR and row["excess_low"] > 0:
        return (
            f"Unclear: {removal} costs {100 * row['cost']:.1f} points of {metric}{task}. But this run cannot show "
            "that an equal random removal costs less."
        )
    if row["verdict"] == UNCLEAR:
        return (
            f"Unclear: {model} holds {concept}, and no removal clearly costs more{task} than a random one. "
            f"But {removal_name(row, site, scrub=scrub)} could cost up to {at_most}."
        )
    if (effects["method"] == "units").all():
        cause = f"a fresh probe still reads it without the top {UNITS[site]}s"
    elif effects["removed"][effects["method"] == "erase"].any():
        cause = "a fresh probe still reads it after erasing"
    else:
        cause = "the rows are too few to fit an eraser"
    return f"Present, but not removed: {model} holds {concept}, and {cause}."


def limits(effects: pd.DataFrame, about: dict, *, scrub: bool) -> str:
    """Say what the finding cannot show."""
    if decisive_row(effects)["verdict"] == USED:
        return "Whatever is correlated with the concept goes with it, so the model may rely on that instead."
    if not effects["read_signal"].any():
        return "A probe is linear, so the concept may still be there in another form."
    text = "No cost is no proof: the model may read the concept in a way that a linear probe cannot"
    text += "." if scrub else ", or rebuild it in a later layer. The option Scrub works against the second."
    if about["is_own_label"] and _is_solved(about):
        text += " It solves the task, so it does get the label in some such way."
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
            f"At {_layer_names(incomplete)}, the removal is incomplete: a fresh probe retains over half of the first "
            "one's gain, so a small cost there says little."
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
