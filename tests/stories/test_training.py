import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.cli import main
from core.errors import InputError
from core.progress import listening
from core.runs import parse_spec, run
from core.runs.privacy import without_texts
from core.storage import workspace
from core.stories import StoriesSpec, Training, ablations, analysis, save_scorer
from core.stories import tabs as figures
from core.stories.corpus import corpus_of
from core.stories.network import load_network
from core.stories.objective import HEAD_ALONE_STEPS, UnionObjective, reconstruction_targets
from core.stories.options import SCORER_ENCODER
from core.stories.store import StoriesRef
from core.stories.story import Story
from core.stories.training import new_network, train_scorer
from core.stories.windows import Tokens
from core.warnings import collecting_warnings


@pytest.fixture(scope="module")
def options(planted_files, models):
    return {
        "corpora": [planted_files[0]],
        "encoder": models["bert"],
        "techniques": ["reordering"],
        "learning_rate": 3e-3,
    }


@pytest.fixture(scope="module")
def trained(options, planted_files, models, tmp_path_factory):
    """A whole run, and its scorer in a folder that outlasts the workspace."""
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENCODERSCOPE_HOME", str(folder / "home"))
        training = Training(**options, steps=130)
        spec = StoriesSpec(
            stories=[planted_files[1]],
            training=training,
            second_signal=True,
            variants=ablations(training, 2)[:2],
            baselines=["bleu", "perplexity", "vectors"],
            language_model=models["gpt"],
            baseline_encoder=models["bert"],
        )
        result = run(spec)
        save_scorer(result.tables, folder / "scorer")
    shutil.rmtree(folder / "home")
    return result, folder / "scorer"


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["stories", *map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


def test_it_learns_the_planted_rule(trained):
    result, _ = trained
    assert not result.about.failures
    pearson = result.tables["correlations"].set_index("metric")["pearson"]
    assert min(pearson["union"], pearson["union_perplexity"]) > 0.9 and abs(pearson["file:bleurt"]) < 0.5
    assert {"moverscore", "disscore", "ruber_hybrid", "minus_log_perplexity", "union:whole method"} <= set(
        pearson.index
    )
    assert list(result.tables["generators"].query("metric == 'union'")["generator"]) == ["forwards", "backwards"]
    assert result.tables["trainings"]["auc"][0] > 0.95
    # The worst stories are told backwards, and the head puts the first step back in its place.
    assert result.tables["sentences"].query("sentence == 1")["rebuilt"].str.startswith("first she planned").all()


def test_a_result_without_texts_has_none_and_is_still_drawn(trained):
    shared = without_texts(trained[0])
    assert not any("kite" in table.to_csv() or "rating" in table for table in shared.tables.values())
    assert parse_spec(shared.spec.model_dump(mode="json")) == shared.spec
    assert "UNION correlates with people at Spearman 0.7" in figures.finding(shared.tables)
    assert len(figures.gallery(shared.tables)) == 6 and len(figures.headline(shared.tables)) == 4


def test_the_folder_scores_alike_in_another_workspace(trained, planted_files, capsys):
    result, folder = trained
    code, out, _ = command(capsys, "score", planted_files[1], "--model", folder, "--json")
    scores = json.loads(out)["tables"]["scores"]
    for metric in "union", "union_perplexity":
        expected = result.tables["scores"].query("metric == @metric")["score"]
        assert code == 0 and [each["score"] for each in scores if each["metric"] == metric] == pytest.approx(
            list(expected)
        )


def test_bad_rows_are_explained_and_the_rest_is_scored(trained):
    context, told = "She wanted a cake.", ("First she planned the cake.", "Then Susan made the cake.")
    alike = Story("she wanted  a cake .", ("first she planned the cake .", "then [FEMALE] made the cake ."))
    long = [Story(context, (*told * 10, end)) for end in ("Finally she sold the cake.", "She wanted a drum.")]
    ref = StoriesRef.of([Story(context, told), Story(), Story(context), alike, *long, Story(context, told[:1])], "mine")
    result = run(StoriesSpec(stories=[ref], model=trained[1], explain=9))
    scores = result.tables["scores"].query("metric == 'union'")["score"].to_numpy()
    assert list(np.isnan(scores)) == [False, True, True, False, False, False, False]
    assert scores[0] == pytest.approx(scores[3]) and scores[4] != scores[5]
    assert all(part in " ".join(result.warnings) for part in ("row 1:", "row 2:", "2 stories of more than 64 tokens"))
    without_last = result.tables["sentences"].query("row == 0 and sentence == 2")["score_without"].item()
    assert without_last == pytest.approx(scores[6], abs=1e-5)


@pytest.mark.parametrize(("scoring_window", "window"), [(None, 20), (48, 48), (512, 64)])
def test_a_scorer_reads_more_at_once_than_it_learned_from_up_to_its_encoders_limit(options, scoring_window, window):
    """This encoder has positions for 64."""
    story = Story(
        "She wanted a cake.",
        ("First she planned the cake.", "Then she made the cake.") * 2 + ("She sold the cake.", "Finally she sold."),
    )
    training = Training(**options | {"techniques": ["negation"]}, steps=2, window=20, scoring_window=scoring_window)
    result = run(StoriesSpec(stories=[StoriesRef.of([story], "mine")], training=training, explain=0))
    network = load_network(folder := workspace("models") / result.tables["models"]["model"][0])
    assert json.loads((folder / "scorer.json").read_text())["window"] == window
    assert max(sum(map(len, network.tokens.ids(each))) for each in corpus_of(training).pool.passages) <= 20 - 2
    text = network.tokens.tokenizer(" ".join([story.context, *story.sentences]), return_tensors="pt")
    at_once = network.heads["score"](network.encoder(**text).last_hidden_state[0, 0]).sigmoid().item()
    is_whole = text["input_ids"].shape[1] <= window
    assert (result.tables["scores"]["score"].item() == pytest.approx(at_once, abs=1e-6)) == is_whole == (window > 20)
    assert any("read in windows" in each for each in result.warnings) != is_whole


def test_the_estimate_counts_a_reading_for_each_sentence_that_is_explained(trained, monkeypatch):
    """Each story is reckoned at 100 tokens, of which this scorer reads 64 at once."""
    monkeypatch.setattr(analysis, "_reading_seconds", lambda tokens, source: tokens)
    ref = StoriesRef.of([Story("a" * 40, ("b" * 40,) * 9)] * 3, "mine")
    none, two, every = (
        analysis.ANALYSIS.later_seconds(StoriesSpec(stories=[ref], model=trained[1], explain=count))
        for count in (0, 2, 12)
    )
    assert [two - none, every - none] == pytest.approx([count * (9 * 64 + 2 * 100) for count in (2, 3)])


def test_a_damaged_scorer_is_refused(trained, tmp_path, capsys):
    shutil.copytree(trained[1], tmp_path / "copy")
    (tmp_path / "copy" / "heads.safetensors").write_bytes(b"half")
    for folder, cause in (tmp_path, "no story scorer"), (tmp_path / "copy", "is damaged, or of another model"):
        code, _, error = command(capsys, "score", "--typed", "It began. It ended.", "--model", folder)
        assert code == 2 and cause in error


def test_the_train_command(planted_files, models, tmp_path, capsys):
    arguments = ["--encoder", models["bert"], "--out", tmp_path / "out", "--minutes", 0.003, "--preset", "published"]
    (tmp_path / "few.txt").write_text("It began. It ended.\nShe came. She left.")
    code, _, error = command(capsys, "train", tmp_path / "few.txt", *arguments)
    assert code == 2 and "2 usable stories" in error and not (tmp_path / "out").exists()
    code, out, _ = command(capsys, "train", planted_files[0], *arguments, "--mixed-precision", "--frozen-layers", 1)
    assert code == 0 and "held-out pairs" in out and (tmp_path / "out" / "scorer.json").is_file()
    code, _, error = command(capsys, "train", planted_files[0], *arguments)
    assert code == 2 and "would be overwritten" in error


def test_a_stopped_training_resumes_to_the_same_weights(options, monkeypatch):
    training, steps = Training(**options, steps=6, dropout=True, frozen_layers=1), []
    unbroken = train_scorer(training)

    def stop_once(fraction, message):
        steps.extend(message.split("step ")[1:])
        if message.endswith("step 4") and len(steps) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr("core.training.loop.CHECKPOINT_SECONDS", 0)
    with listening(stop_once):
        with pytest.raises(KeyboardInterrupt):
            train_scorer(training)
        assert train_scorer(training)["curves"].equals(unbroken["curves"])
    assert steps == list("1234456")


def test_flagged_and_held_out_stories_are_never_learned(models):
    stories = [Story(f"Day {n // 2}.", (f"It rained {n}.",), held_back=n < 10) for n in range(70)]
    with collecting_warnings() as warnings:
        corpus = corpus_of(Training(corpora=[StoriesRef.of(stories, "c")], encoder=models["bert"]))
    learned, held_out = ({int(each[0][1]) for each in part} for part in (corpus.pool.passages, corpus.held_out))
    assert held_out and not learned & held_out and learned | held_out == set(range(5, 35))
    assert "10 stories tied to rated ones" in warnings[0]


def test_copies_are_seeded_and_new_each_epoch(options):
    training = Training(**options | {"techniques": ["substitution"], "batch_size": 200})
    first, second = (UnionObjective(new_network(training), training, corpus_of(training).pool, []) for _ in "ab")
    early, late = dict(first.pairs(0)), dict(first.pairs(1))
    assert early == dict(second.pairs(0)) and early.keys() == late.keys()
    assert sum(early[each] == late[each] for each in early) < len(early) / 4


def test_sampled_reconstruction_is_the_whole_loss_on_average(options):
    assert reconstruction_targets([[1], [7, 2, 3], [4]], [[1], [2, 3], [4, 5]]) == [1, 2, 3, -100, 4]
    training = Training(**options, frozen_layers=1)
    objective = UnionObjective(network := new_network(training), training, corpus_of(training).pool, [])
    torch.manual_seed(0)
    sampled = [objective.losses(HEAD_ALONE_STEPS)["reconstruction"].item() for _ in range(30)]
    objective.rebuilt_share = 1
    (whole := objective.losses(HEAD_ALONE_STEPS)["reconstruction"]).backward()
    assert np.mean(sampled) == pytest.approx(whole.item(), abs=3 * np.std(sampled) / 30**0.5)
    assert [next(layer.parameters()).grad is None for layer in network.encoder.encoder.layer] == [True, False]
    with pytest.raises(InputError, match="leaves none to train"):
        network.freeze(2)


def test_the_default_scorer_has_settings_of_its_own_and_a_named_encoder_keeps_the_plain_ones(options, download):
    download(SCORER_ENCODER, weights=False)
    default, named = (
        Training(corpora=options["corpora"]),
        Training(corpora=options["corpora"], encoder=options["encoder"]),
    )
    assert [(each.frozen_layers, each.learning_rate) for each in (default, named)] == [(6, 6e-5), (0, 1e-4)]
    assert [(each.ranking, each.sentence_scores) for each in (default, named)] == [(1, True), (0, False)]
    assert [each.scoring_window for each in (default, named)] == [512, None]
    assert [each.planned_steps(20_000) for each in (default, named)] == [400, 3 * 20_000 * 2 // 16]
    assert default.planned_steps(80) == 30 and Training(corpora=options["corpora"], minutes=1).planned_steps(80) is None
    typed = {"analysis": "stories", "training": {"corpora": [str(each) for each in options["corpora"]]}}
    assert parse_spec(typed).training == default
    scoring = StoriesSpec(stories=["starter_stories"])
    assert scoring.changed({"corpus": options["corpora"]}).training.frozen_layers == 6


@pytest.mark.parametrize(("locating", "share"), [(1, 0.5), (0, 0)])
def test_a_saved_scorer_counts_the_sentences_after_the_context_if_it_learned_to(options, locating, share):
    tables = train_scorer(Training(**options, steps=2, sentence_scores=True, locating=locating))
    network = load_network(workspace("models") / tables["models"]["model"][0])
    passages = [(("she", "wanted"), ("a", "cake"), ("a", "drum", ".")), (("she",), ("sold",))]
    for passage, logit in zip(passages, network.logits(passages), strict=True):
        text = network.tokens.tokenizer(" ".join(sum(passage, ())), return_tensors="pt")
        states = network.encoder(**text).last_hidden_state[0]
        whole, told = network.heads["score"](states[0]), network.heads["locate"](states[1 + len(passage[0]) : -1])
        assert logit.item() == pytest.approx(((1 - share) * whole + share * told.mean()).item(), abs=1e-5)


def test_the_ranking_loss_sets_each_story_against_its_own_copy(options):
    training = Training(**options, ranking=3, reconstruction=0, locating=0)
    objective = UnionObjective(network := new_network(training), training, corpus_of(training).pool, [])
    torch.nn.init.normal_(network.heads["score"].weight)
    losses = objective.losses(0)
    leads = [np.subtract(*network.logits([story, copy.passage]).tolist()) for story, copy in objective.pairs(0)]
    assert losses["ranking"].item() == pytest.approx(np.log1p(np.exp(-np.array(leads))).mean(), abs=1e-4)
    assert losses["total"].item() == pytest.approx((losses["score"] + 3 * losses["ranking"]).item())
    assert "without ranking" in [each.name for each in ablations(training, 2)]


def test_ablations_see_equally_many_examples(options):
    variants = ablations(Training(**options | {"techniques": ["reordering", "negation"]}, minutes=9), 50)
    assert {each.training.steps * each.training.batch_size for each in variants} == {800}
    by_name = {each.name: each.training for each in variants}
    assert (
        by_name["without negation"].techniques == ("reordering",)
        and not by_name["without reconstruction"].reconstruction
    )
    assert (by_name["published preset"].negatives, by_name["published preset"].locating) == ("published", 0)


words = st.sampled_from(["cake", "she", ".", "unknownlongwordofmanypieces"])


@given(st.lists(st.lists(words, min_size=1, max_size=20).map(tuple), min_size=2, max_size=6), st.integers(16, 40))
def test_windows_fit_and_lose_nothing(models, passage, length):
    from core.encoders.loading import load_tokenizer

    tokens = Tokens(load_tokenizer(models["bert"], None), length)
    first, *rest = windows = tokens.windows(tuple(passage))
    assert all(sum(map(len, tokens.ids(each.passage))) + 2 <= length for each in windows)
    read = [*first.passage, *(words for each in rest for words in each.passage[1:])]
    assert "".join(map("".join, read)) == "".join(map("".join, passage))
