import pytest

from core.errors import InputError


@pytest.fixture
def labelled(read, tsv):
    def with_labels(labels, heading="label", **options):
        return read(
            tsv([(f"Text number {n}.", label) for n, label in enumerate(labels)], f"text\t{heading}"), **options
        )

    return with_labels


@pytest.mark.parametrize(
    ("labels", "counts"),
    [
        (["1", "1.0", "0"], {"1": 20, "0": 10}),
        (["1", "1.000e+00", "0.000e+00"], {"1": 20, "0": 10}),
        (["Pos", "pos ", "Pos", "neg"], {"Pos": 30, "neg": 10}),
        (["TRUE", "true", "False"], {"true": 20, "false": 10}),
    ],
)
def test_spellings_are_merged_and_reported(labelled, labels, counts):
    reading = labelled(labels * 10)
    assert reading.task.rows["label"].value_counts().to_dict() == counts
    assert reading.warnings[0].kind == "spellings_merged"


@pytest.mark.parametrize("labels", [["+", "-"], ["C", "C#", "C++"], ["NA", "EU"], ["0", "1", "other"], ["好", "坏"]])
def test_different_labels_stay_apart(labelled, labels):
    assert labelled(labels * 10).task.classes == sorted(labels)


@pytest.mark.parametrize("odd", ["", "-", "n/a", "NaN", "#DIV/0!", "about 1"])
@pytest.mark.parametrize("labels", [["0", "1"], ["0.5", "1.25"]])
def test_what_is_no_label_among_numbers_is_dropped_with_its_line(labelled, labels, odd):
    reading = labelled([*labels * 10, odd])
    assert (reading.task.rows["label"].nunique(), list(reading.dropped["line"])) == (2, [22])


@pytest.mark.parametrize(
    ("labels", "placeholder"), [(["0", "1", "2"], "-1"), (["neg", "pos"], "NA"), (["neg", "pos"], "?")]
)
def test_a_placeholder_is_dropped_where_it_is_rare_and_asked_about_where_it_is_not(labelled, labels, placeholder):
    assert labelled([*labels * 20, placeholder]).task.classes == labels
    frequent = [*labels, placeholder] * 10
    with pytest.raises(InputError, match="could be a class"):
        labelled(frequent)
    assert labelled(frequent, ignore_labels=placeholder).task.classes == labels
    assert placeholder in labelled(frequent, label_type="classes").task.classes


def test_minus_one_on_a_scale_is_a_class_unless_it_is_rare(labelled):
    assert labelled(["-1", "0", "1"] * 10).task.classes == ["-1", "0", "1"]
    with pytest.raises(InputError, match="could be a class"):
        labelled(["-1", *["0", "1"] * 20])


def test_leading_zeros_tell_classes_apart_on_request(labelled):
    assert labelled(["01", "1", "2.0", "2"] * 5, label_type="classes").task.classes == ["01", "1", "2"]


def test_many_whole_numbers_are_classes_only_if_they_count_up(labelled):
    assert len(labelled([*range(30)] * 3).task.classes) == 30
    ages = [*range(18, 48)] * 3
    with pytest.raises(InputError, match="classes or scores"):
        labelled(ages, "age")
    assert labelled(ages, "age", label_type="scores").task.is_regression


def test_scores_among_many_words_are_not_read_as_classes(labelled):
    cells = [*(n / 4 for n in range(10)), "skipped", "skipped"] * 4
    with pytest.raises(InputError, match="holds scores, and also 'skipped'"):
        labelled(cells)
    assert labelled(cells, ignore_labels="skipped").task.is_regression


def test_scores_are_a_regression_task_that_can_be_binned(labelled):
    scores = [n / 8 for n in range(120)]
    task = labelled(scores).task
    assert task.is_regression
    assert list(task.rows["label"]) == scores
    binned = labelled(scores, bins=12).task
    assert list(binned.rows["label"].unique()) == binned.classes
    assert set(binned.rows["label"][binned.in_split("train")].value_counts()) == {7}


def test_whole_numbers_are_classes_unless_the_user_or_the_heading_says_otherwise(labelled):
    stars = labelled([1, 2, 3, 4, 5] * 6, "rating")
    assert stars.task.classes == ["1", "2", "3", "4", "5"]
    assert stars.warnings[0].kind == "label_type"
    assert labelled([1, 2, 3, 4, 5] * 6, label_type="scores").task.is_regression
    assert labelled(range(30), "score").task.is_regression


def test_decimal_commas_are_read_only_where_they_cannot_be_thousands(labelled):
    assert list(labelled(["0,5", "2,25", "3"] * 5).task.rows["label"][:3]) == [0.5, 2.25, 3]
    with pytest.raises(InputError, match="decimals or thousands"):
        labelled(["1,250", "2,500", "300"] * 5)
