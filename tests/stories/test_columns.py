"""Which columns are ratings and metrics, in one file and among several."""

import pandas as pd
import pytest

import encoderscope as es
from core.figures.drawing import charts_of
from core.figures.view import View
from core.stories import StoryColumns
from core.stories.reader import read_stories


@pytest.fixture
def write(tmp_path):
    def make(name, **columns):
        stories = {"story": [f"It was day {day}. Then it rained." for day in range(12)], "model": ["a", "b"] * 6}
        pd.DataFrame(stories | columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return make


def test_a_generators_settings_are_no_metrics_and_a_score_gets_a_hint(write):
    file = write("mine.csv", temperature=[0.7, 1.0] * 6, top_p=0.9, score=range(12), bleurt=range(12))
    stories, warnings = read_stories(file)
    assert stories[3].scores == {"score": 3, "bleurt": 3} and stories[3].rating is None
    assert "'temperature'" in warnings[0] and "people's ratings" in warnings[1]
    stories, warnings = read_stories(file, StoryColumns(rating="score", metrics="temperature"))
    assert (stories[3].scores, stories[3].rating, warnings) == ({"temperature": 1}, 3, [])
    assert not read_stories(file, StoryColumns(metrics="none"))[0][3].scores


def test_a_column_is_named_for_the_files_that_have_it_and_ratings_alone_are_ranked(write):
    files = [write("first.csv", score=range(12), bleurt=range(12)), write("second.csv", rating=[1, 4] * 6)]
    result = es.stories(files, rating="score", baselines="none", progress=False)
    ranked = result.tables["generators"].query("set == 'second'")
    assert ranked[["metric", "generator", "mean"]].to_numpy().tolist() == [["people", "b", 4], ["people", "a", 1]]
    assert "bleurt (file) correlates with people at Spearman 1.000" in result.finding
    charts = {chart.name: chart.data for chart in charts_of(View(result))}
    assert charts["scatter"]["rating"].tolist() == list(range(12)) and set(charts["generators"]["metric"]) == {"people"}
    with pytest.raises(es.InputError, match="no column 'marks'"):
        es.stories(files, rating="marks", baselines="none", progress=False)
