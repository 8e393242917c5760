"""A distillation's finding in words, and the names of its parts."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.emd.distil.spec import MEASURE_NAMES, METHOD_NAMES, PRETRAINED, TEACHER, WITHOUT_TEACHER
from core.emd.distil.summary import chosen_training, students_of
from core.figures.phrases import listed, points
from core.figures.theme import NEUTRAL, PALETTE, short_encoders

METHOD_COLOURS = dict(
    zip(METHOD_NAMES, [NEUTRAL, *(PALETTE[i] for i in (2, 5, 0, 1, 4, 10, 3, 6)), NEUTRAL], strict=True)
)
"""EMD, skip and last look as they do on the Layer flow page."""


def model_name(line: Any) -> str:
    return f"{METHOD_NAMES[line['method']]}, {line['architecture']}"


def training_name(training: Any) -> str:
    return model_name(training) + f", seed {training['seed']}" * (training["method"] != TEACHER)


def model_names(tables: Tables) -> tuple[str, str]:
    teacher, student = tables["about"].iloc[0][["teacher", "student"]]
    short = short_encoders([teacher, *[student] * isinstance(student, str)])
    return short[teacher], short.get(student, "cut from the teacher")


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
    students = students_of(summary)
    peers = students[students["architecture"] == chosen["architecture"]]
    own = peers[peers["method"] == chosen["method"]].iloc[0]
    pretrained = students[(students["method"] == PRETRAINED) & (students["score"] > own["score"])]
    sentences = [_bargain(own, teacher, measure, task), _teaching(own, peers), _comparison(own, peers)]
    return " ".join(filter(None, [*sentences, *(pretrained_in_words(line) for _, line in pretrained.iterrows())]))


def pretrained_in_words(line: pd.Series) -> str:
    speed = f", at {line['speed_up']:.1f} times the teacher's speed" if pd.notna(line.get("speed_up")) else ""
    return f"A small pretrained model that learns from the labels alone scores {line['score']:.3f}{speed}."


def text_in_words(plan: pd.Series) -> str:
    """What the teacher taught on, and what was kept from it."""
    names = {"training_rows": "training rows", "unlabelled_rows": "unlabelled texts", "variations": "variations"}
    kinds = listed(f"{plan[column]:,} {name}" for column, name in names.items() if plan[column])
    kept_out = f" Dev and test texts were kept out: {plan['kept_out']:,} turned up."
    return f"The teacher taught on {kinds}." + kept_out * bool(plan["unlabelled_rows"] or plan["variations"])


def steps_in_words(trainings: pd.DataFrame) -> str:
    """A baseline on the labels has less text, so part of a lead over it may be due to the longer training."""
    students = students_of(trainings)
    on_labels = students["method"].isin(WITHOUT_TEACHER)
    if on_labels.all() or not on_labels.any():
        return ""
    taught, untaught = (students["steps"][each].iloc[0] for each in (~on_labels, on_labels))
    return f"A taught student had {taught:,.0f} steps of training, and a model on the labels {untaught:,.0f}."


def _bargain(own: pd.Series, teacher: pd.Series, measure: str, task: str) -> str:
    figures = (
        f"With {own['architecture']}, it has {measure} {own['score']:.3f} against the teacher's "
        f"{teacher['score']:.3f} (base rate {own['base_rate']:.2f})."
    )
    if own["score_low"] <= own["base_rate"]:
        return f"The student does not clearly beat the base rate on {task}. {figures}"
    has_speed = pd.notna(own.get("speed_up"))
    speed = f"is {own['speed_up']:.1f} times as fast as its teacher and " if has_speed else ""
    if pd.isna(own["kept"]):
        return f"The student {speed}reaches a {measure} of {own['score']:.3f} on {task}. {figures}"
    share = f"{own['kept']:.1%} ({own['kept_low']:.1%} to {own['kept_high']:.1%})"
    return f"The student {speed}keeps {share} of the teacher's {measure} on {task}. {figures}"


def _gap(own: pd.Series, rival: pd.Series) -> str:
    seeds = ", with one seed." if 1 in (own["seeds"], rival["seeds"]) else "."
    return points(rival["lead"], rival["lead_low"], rival["lead_high"]) + seeds


def _teaching(own: pd.Series, peers: pd.DataFrame) -> str:
    """What the teaching bought: the lead over the same student on the labels alone."""
    if (untaught := peers[peers["method"] == "no_teacher"].dropna(subset="lead")).empty:
        return ""
    rival = untaught.iloc[0]
    verdict = (
        "is ahead of" if rival["lead_low"] > 0 else "is behind" if rival["lead_high"] < 0 else "cannot be told from"
    )
    return f"It {verdict} the same student without a teacher: {_gap(own, rival)}"


def _comparison(own: pd.Series, peers: pd.DataFrame) -> str:
    """Against skip, as the paper asks, or else against the strongest other method. Then any that is clearly ahead."""
    others = peers[~peers["method"].isin(WITHOUT_TEACHER)].dropna(subset="lead")
    if others.empty:
        return ""
    skip = others[others["method"] == "skip"]
    rival = skip.iloc[0] if len(skip) else others.loc[others["lead"].idxmin()]
    ours, theirs = METHOD_NAMES[own["method"]], f"“{METHOD_NAMES[rival['method']]}”"
    verdict = f"{ours} and {theirs} cannot be told apart"
    if rival["lead_low"] > 0 or rival["lead_high"] < 0:
        verdict = f"{ours} is {'ahead of' if rival['lead'] > 0 else 'behind'} {theirs}"
    sentence = f"{verdict}: {_gap(own, rival)}"
    ahead = others[(others["lead_high"] < 0) & (others["method"] != rival["method"])]["method"]
    return sentence + f" It is behind {listed(f'“{METHOD_NAMES[each]}”' for each in ahead)}." * bool(len(ahead))
