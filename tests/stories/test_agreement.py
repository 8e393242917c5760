import numpy as np
import pandas as pd
import pytest
from scipy import stats

from core.runs import run
from core.runs.stages import execute
from core.stories import StoriesSpec, open_stories
from core.stories.evaluation import CORRELATIONS, agreement, expanded_interval, ranked_generators, two_sided_p
from core.stories.findings import finding
from core.stories.store import StoriesRef
from core.stories.story import Story
from core.warnings import collecting_warnings

NO_ERRORS = pd.DataFrame(columns=["row", "error", "share"])
# Guan and Huang 2020: ROCStories, then WritingPrompts.
PUBLISHED = {
    "union": ([0.3687, 0.4599, 0.3386], [0.3663, 0.4493, 0.3293]),
    "union_recon": ([0.3101, 0.4027, 0.2927], [0.3292, 0.3786, 0.2836]),
    "minus_ppl": ([0.2464, 0.2295, 0.1650], [-0.0705, -0.0479, -0.0345]),
    "bleurt": ([0.2310, 0.2353, 0.1679], [0.2229, 0.1602, 0.1180]),
    "moverscore": ([0.1538, 0.1535, 0.1093], [0.1613, 0.1450, 0.1031]),
    "bleu": ([0.0299, 0.0320, 0.0231], [0.1213, 0.0941, 0.0704]),
}


def rated(ratings, contexts=None):
    texts = range(len(ratings))
    groups = {"text_group": texts, "context_group": texts if contexts is None else contexts}
    return pd.DataFrame({"rating": ratings, "story": "told", **groups})


def test_intervals_and_the_paired_test():
    truth, first, second = np.random.default_rng(0).standard_normal((3, 300))
    scores = pd.DataFrame({"good": truth + first, "twin": 2 * (truth + first), "noise": second})
    tables = agreement("s", rated(truth), scores, NO_ERRORS, 0)
    good, exact = tables["correlations"].iloc[0], stats.pearsonr(scores["good"], truth)
    assert [good["pearson_low"], good["pearson_high"]] == pytest.approx(exact.confidence_interval(), abs=0.02)
    paired = tables["comparisons"].query("metric == 'good' and measure == 'pearson'").set_index("other")
    assert paired.loc["noise", "p_value"] < 0.01 and paired.loc["twin", "p_value"] == 1
    assert tables["bins"].query("metric == 'good'")["mean_rating"].is_monotonic_increasing
    worst = tables["drift"].query("metric == 'good' and level == 0").iloc[0]
    spread = np.cov(scores["good"], truth, aweights=1 / (1 + 7 * (truth - truth.min()) / np.ptp(truth)))
    assert worst["pearson"] == pytest.approx(spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1]))


def test_copies_of_a_context_do_not_narrow_the_interval():
    ratings, scores = np.random.default_rng(1).standard_normal((2, 30))
    once, often = (
        agreement(
            "s", rated(ratings.repeat(n), np.arange(30).repeat(n)), pd.DataFrame({"m": scores.repeat(n)}), NO_ERRORS, 0
        )
        for n in (1, 5)
    )
    assert often["correlations"]["pearson_low"][0] == pytest.approx(once["correlations"]["pearson_low"][0])


@pytest.mark.parametrize("contexts", ["one each", "the same", "new for each copy"])
def test_repeated_stories_count_once_in_intervals_and_tests(contexts):
    """Each copy has another name in it. Twenty stories are as much evidence as ten copies of each."""
    ratings, scores = np.random.default_rng(2).standard_normal((2, 20))
    names = ["Tom", "Ann", "Mary", "John", "Susan", "David", "Lucy", "Peter", "Emma", "James"]

    def tables(copies):
        stories = [
            Story(
                {"one each": f"Day {n}.", "the same": "Write.", "new for each copy": f"Day {n}, {copy}."}[contexts],
                (f"{names[copy]} counted to {n}" + " and then went on" * 5,),
                generator="ab"[n % 2],
                rating=ratings[n],
                scores={"bleurt": scores[n]},
            )
            for n in range(20)
            for copy in range(copies)
        ]
        return execute(StoriesSpec(stories=[StoriesRef.of(stories, "s")], baselines=()))[0]

    once, often = tables(1), tables(10)
    for table, columns in ("correlations", ["spearman_low", "kendall_high"]), ("generators", ["mean_low", "p_next"]):
        pd.testing.assert_frame_equal(often[table][columns], once[table][columns], atol=1e-5)
    assert once["correlations"]["pearson_p"][0] == pytest.approx(stats.pearsonr(scores, ratings).pvalue)
    assert often["correlations"]["pearson_p"][0] == pytest.approx(once["correlations"]["pearson_p"][0], abs=0.15)


@pytest.mark.parametrize("groups", [6, 12, 200])
def test_the_expanded_interval_of_a_mean_is_students(groups):
    """The resampled means of normal values are about normal, with the variance of the sample over its size."""
    values = np.random.default_rng(groups).standard_normal(groups) + 2 / groups**0.5
    resamples = values.mean() + stats.norm.ppf(np.linspace(0, 1, 200_001)[1:-1]) * values.std() / groups**0.5
    found, exact = expanded_interval("mean", values.mean(), resamples, groups), stats.ttest_1samp(values, 0)
    assert [found["mean_low"], found["mean_high"]] == pytest.approx(exact.confidence_interval(), abs=0.005)
    assert two_sided_p(resamples, groups) == pytest.approx(exact.pvalue, abs=0.005)


def test_the_finding_claims_no_more_than_was_tested():
    rows = pd.DataFrame(
        {"set": "s", "metric": ["union", "bleu", "moverscore"], "stories": 50, "spearman": [0.1, 0.4, 0]}
    )
    rows = rows.assign(spearman_low=rows["spearman"] - 0.2, spearman_high=rows["spearman"] + 0.2, has_direction=True)
    paired = {
        "set": "s",
        "metric": "union",
        "other": "bleu",
        "measure": "spearman",
        "difference": -0.3,
        "p_value": 0.03,
    }
    text = finding(
        {
            "correlations": rows,
            "sets": pd.DataFrame([{"set": "s", "alpha": np.nan}]),
            "comparisons": pd.DataFrame([paired]),
        },
        "s",
    )
    assert text.count("could be chance") == 2 and "p = 0.060" in text


def test_an_error_type_is_set_against_the_sound_stories():
    ratings = np.repeat([1.0, 0.0, 0.0], 6)
    errors = pd.DataFrame({"row": range(18), "error": np.repeat(["", "seen", "missed"], 6), "share": 1.0})
    scores = pd.DataFrame({"m": np.repeat([0.5, 0.0, 1.0], 6)})
    lines = agreement("s", rated(ratings), scores, errors, 0)["by_error"]
    assert dict(zip(lines["error"], lines["pearson"], strict=True)) == pytest.approx({"seen": 1, "missed": -1})


def test_what_does_not_vary_is_explained():
    scores = pd.DataFrame({"flat": 1.0, "rising": np.arange(8.0)})
    with collecting_warnings() as warnings:
        assert agreement("s", rated([3.0] * 8), scores, NO_ERRORS, 0) == {}
        lines = agreement("s", rated([*range(7), np.nan]), scores, NO_ERRORS, 0)["correlations"]
    assert lines[["metric", "stories"]].to_numpy().tolist() == [["rising", 7]]
    assert [each.kind for each in warnings] == ["too_few_ratings", "no_correlation"] and "flat" in warnings[1]


def test_generators_are_compared_within_their_contexts():
    """A small steady lead is certain, although the two intervals overlap."""
    ease = np.random.default_rng(0).standard_normal(40)
    stories = rated([np.nan] * 80, np.tile(range(40), 2)).assign(generator=np.repeat(["worse", "better"], 40))
    lines = ranked_generators("s", stories, pd.DataFrame({"m": [*ease, *(ease + 0.05)]}), 0)
    assert list(lines["generator"]) == ["better", "worse"] and list(lines["rank"]) == [1, 2]
    assert lines["mean"][0] == pytest.approx(ease.mean() + 0.05)
    assert lines["mean_low"][0] < lines["mean_high"][1] and lines["p_next"][0] < 0.01


def test_the_published_scores_give_the_published_table(real_data, monkeypatch):
    monkeypatch.setattr("core.probes.statistics.RESAMPLES", 20)
    files = [real_data / "stories" / f"union_{corpus}_rated.jsonl" for corpus in ("roc", "wp")]
    lines = run(StoriesSpec(stories=[open_stories(file)[0] for file in files], baselines=())).tables["correlations"]
    for metric, expected in PUBLISHED.items():
        found = lines[lines["metric"] == f"file:{metric}"][list(CORRELATIONS)]
        assert found.to_numpy() == pytest.approx(np.array(expected), abs=5.1e-5), metric


def test_a_totals_row_and_a_capital_letter_make_no_generator():
    stories = rated([1.0, 2, 3, 4, 10]).assign(generator=["small", "Small.", "small", "large", ""], story=[*"abcd", ""])
    with collecting_warnings() as warnings:
        rows = ranked_generators("set", stories, stories[["rating"]], 0)
    assert rows[["generator", "mean"]].to_numpy().tolist() == [["large", 4], ["small", 2]] * 2
    assert (warnings[0].kind, warnings[0].cites) == ("generators_merged", ("'Small.'",))
