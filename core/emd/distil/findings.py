"""State a distillation's finding in words, and name its models."""

from typing import Any, Literal, NamedTuple

import pandas as pd

from core.analysis import Tables
from core.emd.distil.spec import METHOD_NAMES, METRIC_NAMES, PRETRAINED, TEACHER, WITHOUT_TEACHER
from core.emd.distil.summary import chosen_training, students_of
from core.figures.phrases import listed, points
from core.figures.theme import short_encoders

SEEDS_FOR_A_VERDICT = 3
"""Fewer seeds say too little about how much a method's score varies from one training to the next."""


class Comparison(NamedTuple):
    """The reported student against one rival of the same architecture."""

    rival: pd.Series
    """The rival's row of the summary, whose `lead` is the student's score minus its own."""
    seeds: int
    steps: tuple[int, int]
    """The numbers of training steps of the student and of the rival."""

    @property
    def verdict(self) -> Literal["ahead", "behind", "unclear"] | None:
        """What can be said of the two methods. It is None with too few seeds, or unequal numbers of steps."""
        if self.seeds < SEEDS_FOR_A_VERDICT or self.steps[0] != self.steps[1]:
            return None
        if self.rival["lead_low"] > 0:
            return "ahead"
        return "behind" if self.rival["lead_high"] < 0 else "unclear"


def model_name(row: Any) -> str:
    """Return the name of a row of the summary: its method and architecture."""
    return f"{METHOD_NAMES[row['method']]}, {row['architecture']}"


def training_name(training: Any) -> str:
    """Return the name of one training, with its seed unless it is the teacher's."""
    if training["method"] == TEACHER:
        return model_name(training)
    return f"{model_name(training)}, seed {training['seed']}"


def model_names(tables: Tables) -> tuple[str, str]:
    """Return short names for the teacher and the student."""
    teacher, student = tables["about"].iloc[0][["teacher", "student"]]
    if not isinstance(student, str):
        return short_encoders([teacher])[teacher], "pruned from the teacher"
    short = short_encoders([teacher, student])
    return short[teacher], short[student]


def metric_name(tables: Tables) -> str:
    return METRIC_NAMES[tables["about"]["measure"].iloc[0]]


def student_finding(tables: Tables) -> str:
    """Return the student's speed and score beside its teacher's, and how it compares with its rivals."""
    task = tables["about"]["task"].iloc[0]
    if "summary" not in tables:
        return f"The teacher is being fine-tuned on {task}."
    summary, metric, student = tables["summary"], metric_name(tables), reported_student(tables)
    teacher = summary.iloc[0]
    if student is None:
        return (
            f"The teacher's {metric} on {task} is {teacher['score']:.3f}, against a base rate of "
            f"{teacher['base_rate']:.2f}. No student has finished."
        )
    sentences, compared = [_speed_and_score(student, teacher, metric, task)], comparisons(tables)
    sentences += map(_comparison_in_words, compared)
    if any(comparison.seeds < SEEDS_FOR_A_VERDICT for comparison in compared):
        sentences.append("That describes these trained models, and not the methods: comparing those takes three seeds.")
    for _, baseline in summary[summary["method"] == PRETRAINED].iterrows():
        if baseline["dev_score"] > student["dev_score"] or baseline["score"] > student["score"]:
            sentences.append(pretrained_in_words(baseline))
    return " ".join(sentences)


def reported_student(tables: Tables) -> pd.Series | None:
    """Return the summary's row for the first method, at the architecture that was chosen on the validation set."""
    chosen, summary = chosen_training(tables["trainings"]), tables["summary"]
    if chosen is None:
        return None
    return summary[(summary["method"] == chosen["method"]) & (summary["architecture"] == chosen["architecture"])].iloc[
        0
    ]


def comparisons(tables: Tables) -> list[Comparison]:
    """Return the student against itself without a teacher, and against the other method that is best on validation."""
    student, students = reported_student(tables), students_of(tables["summary"])
    if student is None:
        return []
    peers = students[students["architecture"] == student["architecture"]].dropna(subset="lead")
    without_teacher = peers[peers["method"] == "no_teacher"]
    best_other = peers[~peers["method"].isin(WITHOUT_TEACHER)].nlargest(1, "dev_score")
    steps = tables["trainings"].groupby(["architecture", "method"])["steps"].max()[student["architecture"]]
    return [
        Comparison(
            rival, min(student["seeds"], rival["seeds"]), (int(steps[student["method"]]), int(steps[rival["method"]]))
        )
        for _, rival in pd.concat([without_teacher, best_other]).iterrows()
    ]


def pretrained_in_words(row: pd.Series) -> str:
    """Return a sentence on the pretrained baseline, from its row of the summary."""
    speed = f", at {row['speed_up']:.1f} times the teacher's speed" if has_speed(row) else ""
    return f"A small pretrained model that learns from the labels alone scores {row['score']:.3f}{speed}."


def training_text_in_words(plan: pd.Series) -> str:
    """Return a sentence on the texts that the students learned from, from a row of the plan."""
    names = {"training_rows": "training rows", "unlabelled_rows": "unlabelled texts", "variations": "augmented texts"}
    amounts = listed(f"{plan[column]:,} {name}" for column, name in names.items() if plan[column])
    sentence = f"The students learned from the teacher on {amounts}."
    if plan["kept_out"]:
        sentence += f" Texts that gave away a dev or test text were left out: there were {plan['kept_out']:,}."
    return sentence


def has_speed(row: pd.Series) -> bool:
    """Tell whether a row of the summary was timed. The cell that times the models can fail by itself."""
    return pd.notna(row.get("speed_up"))


def _speed_and_score(student: pd.Series, teacher: pd.Series, metric: str, task: str) -> str:
    figures = (
        f"With {student['architecture']}, it has {metric} {student['score']:.3f} against the teacher's "
        f"{teacher['score']:.3f} (base rate {student['base_rate']:.2f})."
    )
    if student["score_low"] <= student["base_rate"]:
        return f"The student does not clearly beat the base rate on {task}. {figures}"
    speed = f"is {student['speed_up']:.1f} times as fast as its teacher and " if has_speed(student) else ""
    if pd.isna(student["kept"]):
        return f"The student {speed}scores {student['score']:.3f} on {task}. {figures}"
    share = f"{student['kept']:.1%} ({student['kept_low']:.1%} to {student['kept_high']:.1%})"
    return f"The student {speed}retains {share} of the teacher's {metric} on {task}. {figures}"


def _comparison_in_words(comparison: Comparison) -> str:
    rival, (steps, rival_steps) = comparison.rival, comparison.steps
    name = "the same student without a teacher"
    if rival["method"] != "no_teacher":
        name = f"“{METHOD_NAMES[rival['method']]}”, the best other method on the validation set"
    difference = points(rival["lead"], rival["lead_low"], rival["lead_high"])
    if comparison.verdict:
        verb = {"ahead": "is ahead of", "behind": "is behind", "unclear": "cannot be told from"}[comparison.verdict]
        return f"It {verb} {name}: {difference}."
    if steps == rival_steps:
        return f"Against {name}, the difference is {difference}."
    return (
        f"Against {name}, the difference is {difference}, but that one had {rival_steps:,} training steps and this "
        f"one {steps:,}."
    )
