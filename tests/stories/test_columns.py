"""Which columns are ratings and metrics, which way a metric points, and how a row keeps its identity."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import encoderscope as es
from core.figures.drawing import charts_of, tabs_of
from core.figures.view import Table, View
from core.runs.privacy import without_texts
from core.storage import fingerprint, workspace, write_json
from core.stories import StoryColumns
from core.stories.directions import direction_of
from core.stories.reader import read_stories
from core.stories.store import StoriesRef


@pytest.fixture
def write(tmp_path):
    """Write twelve stories by the generators a and b, with these further columns."""

    def make(name, **columns):
        stories = {"story": [f"It was day {day}. Then it rained." for day in range(12)], "model": ["a", "b"] * 6}
        pd.DataFrame(stories | columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return make


def scored(file, **options):
    return es.stories(file, **{"baselines": "none"} | options, progress=False)


def kinds(warnings):
    return [each.kind for each in warnings]


def test_a_generators_settings_are_no_metrics_and_a_score_gets_a_hint(write):
    file = write("mine.csv", temperature=[0.7, 1.0] * 6, top_p=0.9, score=range(12), bleurt=range(12))
    stories, warnings = read_stories(file)
    assert stories[3].scores == {"score": 3, "bleurt": 3} and stories[3].rating is None
    assert kinds(warnings) == ["settings_columns", "metric_may_be_rating"] and "'temperature'" in warnings[0]
    stories, warnings = read_stories(file, StoryColumns(rating="score", metrics="temperature"))
    assert (stories[3].scores, stories[3].rating, warnings) == ({"temperature": 1}, 3, [])
    assert not read_stories(file, StoryColumns(metrics="none"))[0][3].scores


def test_a_column_is_named_for_the_files_that_have_it_and_ratings_alone_are_ranked(write):
    files = [write("first.csv", score=range(12), bleurt=range(12)), write("second.csv", rating=[1, 4] * 6)]
    result = scored(files, rating="score")
    ranked = result.tables["generators"].query("set == 'second'")
    assert ranked[["metric", "generator", "mean"]].to_numpy().tolist() == [["people", "b", 4], ["people", "a", 1]]
    assert "bleurt (file) agrees with people: a rank correlation of 1.00" in result.finding
    charts = {chart.name: chart.data for chart in charts_of(View(result))}
    assert charts["scatter"]["rating"].tolist() == list(range(12))
    assert charts["generators"]["metric"].tolist().count("people") == 2
    with pytest.raises(es.InputError, match="no column 'marks'"):
        scored(files, rating="marks")


def test_a_row_for_each_rater_gives_what_a_column_for_each_rater_does(write, tmp_path):
    rng = np.random.default_rng(0)
    ratings, bleurt = rng.integers(1, 6, (12, 3)), rng.standard_normal(12)
    wide = write("wide.csv", bleurt=bleurt, **{f"rater{n}": ratings[:, n] for n in range(3)})
    long = pd.read_csv(wide).melt(["story", "model", "bleurt"], var_name="worker", value_name="rating")
    long.assign(worker=long["worker"].str[-1]).to_csv(tmp_path / "long.csv", index=False)
    by_column, by_row = scored(wide), scored(tmp_path / "long.csv")
    for name in "correlations", "generators", "sets":
        pd.testing.assert_frame_equal(*(each.tables[name].drop(columns="set") for each in (by_row, by_column)))
    assert by_row.tables["correlations"]["spearman"].item() == pytest.approx(
        stats.spearmanr(bleurt, ratings.mean(1))[0]
    )
    # With equally many raters, alpha is one minus the variance within a story over that of all ratings.
    alpha = 1 - ratings.var(axis=1, ddof=1).mean() / ratings.var(ddof=1)
    assert by_row.tables["sets"][["stories", "raters", "alpha"]].iloc[0].tolist() == pytest.approx([12, 3, alpha])
    assert f"alpha {alpha:z.2f}" in by_row.finding and "raters_merged" in kinds(by_row.warnings)
    assert set(by_row.tables["stories"]["worker"]) == {"0; 1; 2"}


def test_the_same_text_stays_two_stories_under_two_generators_or_without_ratings(write):
    same = ["It was day one. Then it rained."] * 12
    assert len(read_stories(write("rated.csv", story=same, rating=range(12)))[0]) == 2
    assert len(read_stories(write("unrated.csv", story=same))[0]) == 12


@pytest.mark.parametrize(
    ("cell", "rating", "reference"),
    [("4", 4, ()), ("[3, 4]", 3.5, ()), ("The sun came out.", None, ("The sun came out.",)), ("True", None, ())],
)
def test_a_column_headed_human_is_what_its_cells_are(write, cell, rating, reference):
    story = read_stories(write("mine.csv", human=cell))[0][0]
    assert (story.rating, story.reference) == (rating, reference)


def test_numbers_headed_prompt_are_no_context(write):
    assert read_stories(write("mine.csv", prompt=range(12)))[0][3].context == "It was day 3."


def test_numbers_that_could_be_misread_are_not_used(write):
    stories, warnings = read_stories(write("commas.csv", ppl=["1,200", "950"] * 6, bleu=["0,125", "1,000"] * 6))
    assert stories[0].scores == {"bleu": 0.125} and kinds(warnings) == ["ambiguous_commas"]
    stories, warnings = read_stories(write("grouped.csv", ppl=["1,200.5", "1.200,5", "1 200,5", "950"] * 3))
    assert [each.scores["ppl"] for each in stories[:4]] == [1200.5, 1200.5, 1200.5, 950] and not warnings
    with pytest.raises(es.InputError, match="are no numbers, such as '5 - excellent'"):
        read_stories(write("scale.csv", rating=["5 - excellent", "4", "3"] * 4))


@pytest.mark.parametrize(
    ("direction", "columns"),
    [
        (-1, "ppl gpt2_ppl GPT2PPL log_perplexity eval_loss self-BLEU selfBleu neg_log_likelihood TER"),
        (1, "bleu BLEU-4 BERTScore rougeL minus_ppl union_recon log_likelihood score"),
        (0, "my_metric apples risk_score bleu_rank coherence_errors ppl_reduction"),
    ],
)
def test_a_direction_is_taken_only_from_a_clear_name(direction, columns):
    assert {column: direction_of(column) for column in columns.split()} == dict.fromkeys(columns.split(), direction)


def test_no_metric_is_ranked_backwards(write):
    """By every column, a is the better generator."""
    worse = np.array([1, 5] * 6) + np.arange(12) / 100
    file = write("mine.csv", rating=-worse, gpt2_ppl=worse, oddness=worse)
    result = scored(file)
    firsts = result.tables["generators"].query("rank == 1")
    assert dict(zip(firsts["metric"], firsts["generator"], strict=True)) == {"file:minus_gpt2_ppl": "a", "people": "a"}
    assert "unknown_direction" in kinds(result.warnings) and "comparisons" not in result.tables
    assert "oddness" not in result.finding + str(without_texts(result).warnings)

    told = scored(file, lower_is_better="Oddness", higher_is_better="gpt2_ppl")
    correlations = told.tables["correlations"].set_index("metric")["spearman"].to_dict()
    assert correlations == pytest.approx({"file:minus_oddness": 1, "file:gpt2_ppl": -1})
    assert "Oddness" not in without_texts(told).spec.model_dump_json()
    for options, cause in [
        ({"lower_is_better": "odd"}, "no metric of these stories"),
        ({"lower_is_better": "oddness", "higher_is_better": "oddness"}, "both directions"),
        ({"rating": "none", "metrics": "oddness"}, "No metric has a known direction"),
    ]:
        with pytest.raises(es.InputError, match=cause):
            scored(file, **options)


def test_rows_are_those_of_the_file_and_its_other_columns_come_along(tmp_path):
    lines = [f"key-{n},x,It was day {n}. Then it rained{' and rained' * n}.,{n}" for n in range(8)]
    header = "id,set,story,rating"
    lines[2:2] = [",,,", header, "key-x,too,many,cells,in,this,row"]
    (tmp_path / "mine.csv").write_text("\n".join([header, *lines]))
    result = scored(tmp_path / "mine.csv", baselines="distinct")
    ids = {row: line.split(",")[0] for row, line in enumerate(lines) if "day" in line}
    assert result.tables["scores"].dropna()["row"].tolist() == list(ids)

    view = View(result)
    blocks = {block.name: block for tab in tabs_of(result) for block in tab.draw(view) if hasattr(block, "data")}
    assert isinstance(blocks["scores"], Table) and {"id", "set (file)"} <= blocks["scores"].columns.keys()
    for table in result.tables["stories"], blocks["scores"].download, blocks["scatter"].data:
        assert table.set_index("row")["id"].dropna().to_dict() == ids
    assert not any("key-" in table.to_csv() for table in without_texts(result).tables.values())


def test_a_set_that_was_stored_without_rows_opens_here_and_from_its_file(tmp_path, monkeypatch):
    (tmp_path / "mine.jsonl").write_text(json.dumps({"id": "x", "story": "Ben ran. He fell.", "rating": 2}))
    story = {"context": "Ben ran.", "sentences": ["He fell."], "reference": [], "generator": "", "rating": 2.0}
    content = {"stories": [story | {"errors": [], "scores": {}, "held_back": False}]}
    ref = StoriesRef(name="mine", digest=fingerprint(content), path=str(tmp_path / "mine.jsonl"))
    from_its_file = ref.by_row()
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "other"))
    write_json(workspace("tasks") / "stories" / f"{ref.digest}.json", content)
    assert ref.model_copy(update={"path": None}).by_row() == from_its_file and from_its_file[0].rating == 2
