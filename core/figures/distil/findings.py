"""A distillation's finding in words, and the names of its parts."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.emd.distil.spec import MEASURE_NAMES, METHOD_NAMES, TEACHER
from core.emd.distil.summary import chosen_training
from core.figures.phrases import listed, points
from core.figures.theme import NEUTRAL, PALETTE, short_encoders

METHOD_COLOURS = dict(zip(METHOD_NAMES, [NEUTRAL, *(PALETTE[i] for i in (2, 5, 0, 1, 4, 10, 3))], strict=True))
"""EMD, skip and last look as they do on the Layer flow page."""


def layers_in_words(layers: int) -> str:
    return "1 layer" if layers == 1 else f"{layers} layers"


def training_name(training: Any) -> str:
    name = f"{METHOD_NAMES[training['method']]}, {layers_in_words(training['layers'])}"
    return name if training["method"] == TEACHER else f"{name}, seed {training['seed']}"


def model_names(tables: Tables) -> tuple[str, str]:
    teacher, student = tables["about"].iloc[0][["teacher", "student"]]
    short = short_encoders([teacher, *[student] * isinstance(student, str)])
    return short[teacher], short.get(student, "the teacher's own layers")


def measure_name(tables: Tables) -> str:
    return MEASURE_NAMES[tables["about"]["measure"].iloc[0]]


def student_finding(tables: Tables) -> str:
    task = tables["about"]["task"].iloc[0]
    if "summary" not in tables:
        return f"The teacher is being fine-tuned on {task}."
    summary, measure = tables["summary"], measure_name(tables)
    teacher = summary.iloc[0]
    if (chosen := chosen_training(tables["trainings"])) is None:
        return (
            f"The teacher's {measure} on {task} is {teacher['score']:.3f}, against a base rate of "
            f"{teacher['base_rate']:.2f}. No student has finished."
        )
    peers = summary[(summary["layers"] == chosen["layers"]) & (summary["method"] != TEACHER)]
    own = peers[peers["method"] == chosen["method"]].iloc[0]
    return " ".join(filter(None, [_bargain(own, teacher, measure, task), _comparison(own, peers)]))


def _bargain(own: pd.Series, teacher: pd.Series, measure: str, task: str) -> str:
    figures = f"{own['score']:.3f} against {teacher['score']:.3f}, base rate {own['base_rate']:.2f}"
    student = f"The {own['layers']}-layer student"
    if own["score_low"] <= own["base_rate"]:
        return f"{student} does not clearly beat the base rate on {task} ({measure} {figures})."
    has_speed = pd.notna(own.get("speed_up"))
    speed = f"is {own['speed_up']:.1f} times as fast as its teacher and " if has_speed else ""
    if pd.isna(own["kept"]):
        return f"{student} {speed}reaches a {measure} on {task} of {figures}."
    share = f"{own['kept']:.1%} ({own['kept_low']:.1%} to {own['kept_high']:.1%})"
    return f"{student} {speed}keeps {share} of the teacher's {measure} on {task}: {figures}."


def _comparison(own: pd.Series, peers: pd.DataFrame) -> str:
    """Against skip, as the paper asks, or else against the strongest other method. Then any that is clearly ahead."""
    others = peers.dropna(subset="lead")
    if others.empty:
        return ""
    skip = others[others["method"] == "skip"]
    rival = skip.iloc[0] if len(skip) else others.loc[others["lead"].idxmin()]
    ours, theirs = METHOD_NAMES[own["method"]], f"“{METHOD_NAMES[rival['method']]}”"
    gap = points(rival["lead"], rival["lead_low"], rival["lead_high"])
    verdict = f"{ours} and {theirs} cannot be told apart"
    if rival["lead_low"] > 0 or rival["lead_high"] < 0:
        verdict = f"{ours} is {'ahead of' if rival['lead'] > 0 else 'behind'} {theirs}"
    sentence = f"{verdict}: {gap}" + (", with one seed." if 1 in (own["seeds"], rival["seeds"]) else ".")
    ahead = others[(others["lead_high"] < 0) & (others["method"] != rival["method"])]["method"]
    return sentence + f" It is behind {listed(f'“{METHOD_NAMES[each]}”' for each in ahead)}." * bool(len(ahead))
