"""State a distillation's finding in words, and name its models."""

from typing import Any, Literal, NamedTuple

import pandas as pd

from core.analysis import Tables
from core.emd.distil.spec import (
    INT8,
    METHOD_NAMES,
    METRIC_NAMES,
    PRETRAINED,
    PROBE,
    STATIC,
    STUDENT_METHODS,
    TEACHER,
    TF_IDF,
    WITHOUT_TEACHER,
)
from core.emd.distil.summary import chosen_training, students_of
from core.figures.phrases import listed, points
from core.figures.theme import short_encoders

SEEDS_FOR_A_VERDICT = 3
"""Fewer seeds say too little about how much a method's score varies from one training to the next."""
Serving = Literal["single", "batches"]
SERVINGS: dict[Serving, str] = {"single": "One text at a time", "batches": "In batches"}
_IN_A_SENTENCE = {
    INT8: "the teacher in int8",
    PRETRAINED: "a small pretrained model",
    PROBE: "a probe on the frozen encoder",
    STATIC: "a static model",
    TF_IDF: "TF-IDF",
}
_MOST_SENTENCES = 3
# A wide tolerance does not make a probe as good as its teacher.
_AS_GOOD = 0.02
_ROUNDING = 1e-9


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


def model_names(table: pd.DataFrame) -> list[str]:
    """Return a name for each row of a table of models. A student's names its method or shape only where they differ."""
    students = table[table["method"].isin(STUDENT_METHODS)]
    has_methods = students.loc[students["method"] != "no_teacher", "method"].nunique() > 1
    has_shapes = students["architecture"].nunique() > 1

    def name(method: str, architecture: str) -> str:
        if method not in STUDENT_METHODS:
            return METHOD_NAMES[method]
        details = []
        if method == "no_teacher":
            details.append("no teacher")
        elif has_methods:
            details.append(METHOD_NAMES[method])
        if has_shapes:
            details.append(architecture)
        return f"Student ({', '.join(details)})" if details else "Student"

    return list(map(name, table["method"], table["architecture"]))


def training_name(training: Any) -> str:
    """Return the name of one training, which no other training of its run has."""
    method, architecture = training["method"], training["architecture"]
    if method == TEACHER:
        return f"Teacher, {architecture}"
    name = f"Student ({METHOD_NAMES[method]})" if method in STUDENT_METHODS else METHOD_NAMES[method]
    return f"{name}, {architecture}, seed {training['seed']}"


def teacher_and_student(tables: Tables) -> tuple[str, str]:
    """Return short names for the teacher and the student."""
    teacher, student = tables["about"].iloc[0][["teacher", "student"]]
    if not isinstance(student, str):
        return short_encoders([teacher])[teacher], "pruned from the teacher"
    short = short_encoders([teacher, student])
    return short[teacher], short[student]


def metric_name(tables: Tables) -> str:
    return METRIC_NAMES[tables["about"]["measure"].iloc[0]]


def models_to_choose_from(tables: Tables, serving: Serving) -> pd.DataFrame:
    """Return the rows of the main figure, the teacher's first. Their `speed_up` is that of this way of serving.

    They are the frontier's. A run without one has the rows of its summary, which were timed in batches.
    """
    if "frontier" not in tables:
        summary = tables["summary"]
        return summary[summary["method"].isin([*summary["method"].unique()[:2], *WITHOUT_TEACHER, INT8])]
    frontier = tables["frontier"]
    if serving == "batches":
        return frontier
    singly = frontier.filter(like="single_")
    return frontier.assign(**{name.removeprefix("single_"): singly[name] for name in singly})


def fastest_within(models: pd.DataFrame, tolerance: float) -> pd.Series | None:
    """Return the fastest model whose validation score is within `tolerance` of the teacher's, if it is the faster.

    `models` is what `models_to_choose_from` returned. No test score is read.
    """
    teacher, others = models.iloc[0], models.iloc[1:]
    is_within = others["dev_score"] >= teacher["dev_score"] - tolerance - _ROUNDING
    good_enough = others[is_within & (others["speed_up"] > 1)]
    return good_enough.loc[good_enough["speed_up"].idxmax()] if len(good_enough) else None


def student_finding(tables: Tables, tolerance: float, serving: Serving = "single") -> str:
    """Say whether there is a faster model, and how it scores beside its teacher.

    Args:
        tables: The result's tables.
        tolerance: How much lower than the teacher a model may score on the validation set.
        serving: Which of the frontier's two speeds counts.
    """
    task = tables["about"]["task"].iloc[0]
    if "summary" not in tables:
        return f"The teacher is being fine-tuned on {task}."
    metric, student, teacher = metric_name(tables), reported_student(tables), tables["summary"].iloc[0]
    if student is None:
        return (
            f"The teacher reaches {_score(teacher, metric)} on {task}, and guessing {_base_rate(teacher, metric)}. "
            "No student has finished."
        )
    if "frontier" in tables:
        sentences = _frontier_sentences(models_to_choose_from(tables, serving), student, tolerance, metric, task)
    else:
        sentences = [f"On {task}, {_speed_and_score('the student', student, teacher, metric)}."]
        sentences += _doubts(student, metric)
    sentences += [_comparison_in_words(each) for each in comparisons(tables) if each.verdict]
    return " ".join(sentences[:_MOST_SENTENCES])


def _frontier_sentences(
    models: pd.DataFrame, reported: pd.Series, tolerance: float, metric: str, task: str
) -> list[str]:
    """Name the fastest model within the tolerance. What weakens that claim comes next, and then its rivals."""
    teacher, fastest, margin = models.iloc[0], fastest_within(models, tolerance), tolerance_in_words(tolerance)
    student = models[(models["method"] == reported["method"]) & (models["architecture"] == reported["architecture"])]
    on_the_student = []
    for _, row in student.iterrows():
        sentence = f"The student is {times(row['speed_up'])} times as fast, with {_score(row, metric)}"
        if fastest is not None and row["speed_up"] > fastest["speed_up"]:
            sentence += f", but on the validation set it loses more than the {margin} allowed"
        on_the_student.append(f"{sentence}.")
    if fastest is None:
        opening = f"No: on {task}, no faster model stays within {margin} of the teacher on the validation set."
        return [opening, *on_the_student, f"The teacher has {_score(teacher, metric)}."]

    name, doubts = _IN_A_SENTENCE.get(fastest["method"], "the student"), _doubts(fastest, metric)
    if fastest["score"] < teacher["score"] - tolerance - _ROUNDING:
        doubts.append(f"It was within {margin} of the teacher on the validation set, but not on the test rows.")
    opening = "Perhaps" if doubts else "Yes"
    sentences = [f"{opening}: on {task}, {_speed_and_score(name, fastest, teacher, metric)}.", *doubts[:1]]
    for _, probe in models[models["method"] == PROBE].iterrows():
        lost = max(teacher[score] - probe[score] for score in ("dev_score", "score"))
        is_as_good = lost <= min(tolerance, _AS_GOOD) + _ROUNDING
        if fastest["method"] == PROBE:
            sentences.append("It needs neither fine-tuning nor distillation.")
        elif is_as_good:
            sentences.append(f"A probe on the frozen encoder is as good with no training: {_score(probe, metric)}.")
    if name != "the student" and len(student):
        sentences += on_the_student
    elif not doubts:
        sentences.append(f"No faster model stays within {margin} of the teacher on the validation set.")
    return sentences


def methods_in_words(tables: Tables) -> str:
    """Return how the student compares with its rivals, and how far that says anything about the methods."""
    compared = comparisons(tables)
    sentences = list(map(_comparison_in_words, compared))
    if any(comparison.seeds < SEEDS_FOR_A_VERDICT for comparison in compared):
        sentences.append("That describes these trained models, and not the methods: comparing those takes three seeds.")
    return " ".join(sentences)


def reported_student(tables: Tables) -> pd.Series | None:
    """Return the summary's row for the first method, at the architecture that was chosen on the validation set."""
    chosen, summary = chosen_training(tables["trainings"]), tables["summary"]
    if chosen is None:
        return None
    is_chosen = (summary["method"] == chosen["method"]) & (summary["architecture"] == chosen["architecture"])
    return summary[is_chosen].iloc[0]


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


def times(speed_up: float) -> str:
    """Write a speed-up with no more digits than a timing supports."""
    return f"{speed_up:.1f}" if speed_up < 9.95 else f"{float(f'{speed_up:.2g}'):,.0f}"


def tolerance_in_words(tolerance: float) -> str:
    return "1 point" if tolerance == 0.01 else f"{100 * tolerance:g} points"


def _number(score: float, metric: str) -> str:
    return f"{score:.1%}".replace(".0%", "%") if metric == "accuracy" else f"{score:.3f}"


def _score(row: pd.Series, metric: str) -> str:
    number = _number(row["score"], metric)
    return f"{number} accuracy" if metric == "accuracy" else f"{metric} {number}"


def _base_rate(row: pd.Series, metric: str) -> str:
    return _number(row["base_rate"], metric)


def _speed_and_score(name: str, model: pd.Series, teacher: pd.Series, metric: str) -> str:
    scores = f"{_score(model, metric)} against the teacher's {_number(teacher['score'], metric)}"
    if not has_speed(model):
        return f"{name} has {scores}"
    return f"{name} is {times(model['speed_up'])} times as fast, with {scores}"


def _doubts(model: pd.Series, metric: str) -> list[str]:
    """Return a sentence if a model does not clearly beat the base rate."""
    if model["score_low"] > model["base_rate"]:
        return []
    return [f"It does not clearly beat the base rate, which is {_base_rate(model, metric)}."]


def _comparison_in_words(comparison: Comparison) -> str:
    rival, (steps, rival_steps) = comparison.rival, comparison.steps
    name = "the same model without a teacher"
    if rival["method"] != "no_teacher":
        name = f"“{METHOD_NAMES[rival['method']]}”, the best other method on the validation set"
    difference = points(rival["lead"], rival["lead_low"], rival["lead_high"])
    if comparison.verdict:
        verb = {"ahead": "is ahead of", "behind": "is behind", "unclear": "cannot be told from"}[comparison.verdict]
        return f"The student {verb} {name}: {difference}."
    if steps == rival_steps:
        return f"Against {name}, the student's difference is {difference}."
    return (
        f"Against {name}, the student's difference is {difference}, but that one had {rival_steps:,} "
        f"training steps and this one {steps:,}."
    )
