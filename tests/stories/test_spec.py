"""Defaults are the same whatever else is given, and a result without texts holds nothing from the user's file."""

import json

import pytest

import encoderscope as es
from core.figures.drawing import chart_names, finding_of
from core.runs import parse_spec
from core.runs.privacy import without_texts
from core.stories import ScorerTraining, StoriesSpec
from core.stories.options import SCORER_ENCODER
from core.stories.spec import BASELINES


def test_naming_an_encoder_changes_no_other_setting(models, download):
    download(SCORER_ENCODER, weights=False)
    default = ScorerTraining(corpora=["starter_corpus"])
    assert ScorerTraining(corpora=["starter_corpus"], encoder=SCORER_ENCODER) == default
    named = ScorerTraining(corpora=["starter_corpus"], encoder=models["bert"])
    assert named.model_copy(update={"encoder": default.encoder}) == default
    assert (default.planned_steps(20_000), default.planned_steps(80)) == (400, 30)
    assert [default.layers_to_freeze(depth) for depth in (1, 2, 12)] == [0, 1, 6]
    assert parse_spec({"analysis": "stories", "training": {"corpora": ["starter_corpus"]}}).training == default


def test_the_published_preset_trains_every_layer_for_three_epochs_on_the_papers_losses(models):
    options = {"corpus": ["starter_corpus"], "encoder": models["bert"], "preset": "published"}
    training = StoriesSpec(stories=["starter_stories"], baselines=()).changed(options).training
    assert (training.layers_to_freeze(12), training.planned_steps(20_000)) == (0, 3 * 20_000 * 2 // 10)
    assert (training.ranking, training.locating, training.learning_rate) == (0, 0, 5e-5)


def test_the_baselines_are_the_same_with_and_without_a_scorer(models):
    options = {"score": ["starter_stories"], "language_model": models["gpt"], "baseline_encoder": models["bert"]}
    training = {"corpus": ["starter_corpus"], "encoder": models["bert"]}
    for given in options, options | training, options | StoriesSpec.start:
        assert StoriesSpec.from_options(given).baselines == BASELINES
    assert StoriesSpec.from_options(training).language_model is None


def test_a_result_without_texts_has_neutral_names_and_the_same_figures(tmp_path):
    rows = [
        {
            "story": f"It was day {day}. SECRET" + " it rained and rained" * (day % 4),
            "model": f"SECRET {day % 2}",
            "SECRET_marks": day % 5,
            "error_types": ["", ""] if day % 3 else ["SECRET", "SECRET"],
            "SECRET_bleurt": day,
            "SECRET_rouge": 1,
        }
        for day in range(24)
    ]
    (tmp_path / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = {"typed": "SECRET began. It ended.", "rating": "SECRET_marks", "baselines": "distinct"}
    result = es.stories(tmp_path / "mine.jsonl", **options, progress=False)
    shared = without_texts(result)
    parts = [shared.spec.model_dump_json(), shared.spec.settings(), shared.about, shared.warnings, finding_of(shared)]
    assert "SECRET" not in str(parts) + "".join(table.to_csv() for table in shared.tables.values())
    assert set(shared.tables["by_error"]["error"]) == {"error 1"} and chart_names(shared) == chart_names(result)
    before, after = (each.tables["generators"] for each in (result, shared))
    assert list(before["generator"].factorize()[0]) == list(after["generator"].factorize()[0])
    assert list(after["mean"]) == pytest.approx(list(before["mean"]))
    assert without_texts(shared).tables["generators"].equals(after)
