"""Whole runs on small real models."""

import json
import shutil
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import transformers

from core.cli import main
from core.emd import FlowSpec
from core.emd.flow import reader
from core.emd.flow.analysis import ANALYSIS
from core.emd.flow.findings import finding
from core.emd.flow.flows import with_weights
from core.emd.flow.spec import TYPED, WeightOptions, token_limit
from core.emd.flow.texts import texts_of
from core.emd.tables import matrix
from core.encoders import resolve_encoder
from core.encoders.loading import load_tokenizer
from core.errors import InputError
from core.runs import parse_spec, run
from core.tasks import Task, load_task
from tests.small_models import FILLER

pytestmark = pytest.mark.slow


@pytest.fixture
def flow(tiny_model):
    defaults = {"tasks": ["film_reviews"], "teacher": tiny_model, "student": tiny_model, "max_rows": 30}
    return lambda **options: run(FlowSpec(**defaults | options))


@pytest.fixture
def random_model(tmp_path):
    def save(family, tokenizer_name, **shape):
        tokenizer = load_tokenizer(tokenizer_name, None)
        config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), hidden_size=24, **shape)
        transformers.set_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path / family)
        tokenizer.save_pretrained(tmp_path / family)
        return str(tmp_path / family)

    return save


def kinds_of(result):
    return {warning.kind for warning in result.warnings}


def matrices(result, column, task="film_reviews"):
    flow = result.tables["flow"]
    return {kind: matrix(lines, column) for kind, lines in flow[flow["task"] == task].groupby("kind")}


@pytest.mark.parametrize(
    "options", [{}, {"hidden_distance": "ridge", "attention_distance": "mean"}, {"preset": "published"}]
)
def test_a_model_against_itself_gives_a_diagonal_flow_and_distance_zero(flow, options):
    result = flow(sentence="A fine film.", sentence_b="I slept through it.", **options)
    for task in "film_reviews", TYPED:
        assert set(matrices(result, "flow", task)) == {"hidden", "attention"}
        for kind, distances in matrices(result, "distance", task).items():
            assert distances.diagonal() == pytest.approx(0, abs=1e-6) and distances[0, 1] > 0.01
            assert matrices(result, "flow", task)[kind] == pytest.approx(np.eye(2) / 2)
    assert parse_spec(result.spec.model_dump(mode="json")) == result.spec


def test_a_real_student_is_traced_to_the_layers_it_was_cut_from(download):
    teacher, student = (download(f"sentence-transformers/all-MiniLM-L{depth}-v2") for depth in (12, 6))
    result = run(FlowSpec(tasks=["film_reviews"], teacher=teacher, student=student, max_rows=24))
    distances = matrices(result, "distance")
    assert (distances["attention"].argmin(axis=0) + 1).tolist() == [1, 3, 5, 7, 9, 11]
    assert np.abs(distances["hidden"].argmin(axis=0) - np.arange(0, 12, 2)).max() <= 1
    assert "1, 3, 5, 7, 9 and 11" in finding(result.tables)
    lopsided = with_weights(result.tables, WeightOptions(teacher_weights=[1] + [0] * 11))
    assert "weak" not in finding(lopsided)


@pytest.mark.parametrize("preset", ["default", "published"])
def test_padding_changes_nothing_between_models_that_share_nothing(
    flow, random_model, download, preset, home, monkeypatch
):
    """The student differs in tokenizer, width, heads and depth, and is a decoder."""
    student = random_model("gpt2", download("openai-community/gpt2", weights=False), n_layer=3, n_head=3)
    options = {"tasks": ["paraphrases"], "student": student, "preset": preset, "max_rows": 12}
    batched = flow(**options)
    shutil.rmtree(home / "cells")
    monkeypatch.setattr(reader, "BATCH_TOKENS", 1)
    alone = flow(**options).tables["flow"]
    assert len(alone) == 2 * 2 * 3
    for column in "distance", "distance_high":
        assert batched.tables["flow"][column].to_numpy() == pytest.approx(alone[column].to_numpy(), rel=1e-4)
    assert set(batched.tables["costs"]["mapping"]) == {"emd", "even"}
    assert ("different_head_counts" in kinds_of(batched)) == (preset == "published")
    maps = batched.tables["attention_maps"].query("model == 'student'")
    assert maps.groupby(["sample", "layer", "position"])["weight"].sum().to_numpy() == pytest.approx(1, abs=0.01)


def test_a_model_without_attention_is_compared_by_its_states(flow, random_model, tiny_model):
    result = flow(student=random_model("fnet", tiny_model, num_hidden_layers=1), max_rows=8)
    assert set(result.tables["flow"]["kind"]) == {"hidden"}
    assert "no_attention" in kinds_of(result)


def test_a_typed_text_is_measured_as_the_task_measures_it(flow, tiny_model):
    rows = load_task("film_reviews").rows
    rows = rows.drop(rows.index[rows["split"] == "test"][1:])
    sentence = rows.loc[rows["split"] == "test", "text"].item()
    result = flow(tasks=[Task("one", rows)], student=f"untrained:{tiny_model}", sentence=sentence)
    for kind, distances in matrices(result, "distance", "one").items():
        assert distances == pytest.approx(matrices(result, "distance", TYPED)[kind], abs=1e-5)
    assert result.tables["flow"]["distance_low"].isna().all()
    assert result.tables["costs"]["weak"].all() and "no_interval" in kinds_of(result)


def test_no_batch_outlives_the_next(tiny_model, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_TOKENS", 64)
    model = resolve_encoder(tiny_model)
    texts = [(text,) for text in load_task("film_reviews").rows["text"][:40]]
    seen = []
    for batch in reader.Reader(model, model, max_length=32, special_tokens=False).batches(texts, ""):
        assert not any(alive() is not None for alive in seen)
        seen += [weakref.ref(each.teacher.hidden) for each in batch]
    assert len(seen) == 40


def test_long_and_unreadable_texts_are_reported(flow):
    rows = load_task("film_reviews").capped(10).rows.copy()
    rows.loc[rows.index[rows["split"] == "test"][:2], "text"] = ["word " * 600, "\u200b"]
    result = flow(tasks=[Task("odd", rows)], sentence="word")
    assert result.tables["measured"].loc[0, ["texts", "cut_texts"]].tolist() == [9, 1]
    assert {"unreadable_texts", "constant_attention"} <= kinds_of(result)
    (truncated,) = (each for each in result.warnings if each.kind == "truncated_texts")
    assert truncated.caution and truncated.about == ("odd",)


def job_of(rows, model, **options):
    spec = FlowSpec(tasks=[Task("given", rows.reset_index(drop=True))], teacher=model, student=model, **options)
    return ANALYSIS.stages[0](spec, {})[-1].arguments[0]


def test_no_measured_text_is_fitted_on(small_bert):
    rows, model = load_task("film_reviews").rows, small_bert(1)
    leaky = pd.concat([rows, rows[rows["split"] == "test"].assign(split="train")])
    texts = texts_of(job_of(leaky, model, hidden_distance="ridge"))
    assert texts.measured and set(texts.measured).isdisjoint(texts.reference + texts.train + texts.dev)
    first = texts.reference[0]
    assert first not in texts_of(job_of(leaky, model, sentence=first[0].upper())).reference


def test_pairs_that_share_a_side_stay_together_and_out_of_the_fit(small_bert):
    """Half of the training pairs share a side with a test pair, which is too many for a probe to leave out."""
    numbers = np.arange(300)
    premises = np.where(numbers < 100, 100 + numbers, numbers) // 2
    premises[200:] = 50 + numbers[:100] // 4
    rows = pd.DataFrame(
        {
            "split": np.repeat(["train", "dev", "test"], [190, 10, 100]),
            "text": [f"premise {each}" for each in premises],
            "text_b": [f"hypothesis {each}" for each in numbers],
            "label": np.resize(["a", "b"], 300),
        }
    )
    texts = texts_of(job_of(rows, small_bert(1)))
    firsts = pd.Series([first for first, _ in texts.measured])
    assert len(firsts) == 100 and pd.Series(texts.measured_groups).groupby(firsts).nunique().max() == 1
    assert texts.reference and set(firsts).isdisjoint(first for first, _ in texts.reference)
    with_template = texts_of(job_of(rows.assign(text="Is this good?"), small_bert(1)))
    assert len(with_template.reference) == 128


def long_task(words):
    rng = np.random.default_rng(0)
    splits = np.repeat(["train", "dev", "test"], [12, 4, 8])
    texts = [" ".join(rng.choice(FILLER, words)) for _ in splits]
    return Task("long", pd.DataFrame({"split": splits, "text": texts, "label": np.resize(["a", "b"], len(splits))}))


def test_a_long_text_is_read_whole_and_a_sample_of_its_attention_is_enough(flow, tiny_model, home, monkeypatch):
    options = {"tasks": [long_task(300)], "student": f"untrained:{tiny_model}", "attention_distance": "mse"}
    sampled = flow(**options)
    assert sampled.tables["measured"][["tokens", "cut_texts", "max_length"]].to_numpy().tolist() == [[2400, 0, 512]]
    shutil.rmtree(home / "cells")
    monkeypatch.setattr(reader, "WHOLE_ATTENTION_PIECES", 512)
    whole = matrices(flow(**options), "distance", "long")
    found = matrices(sampled, "distance", "long")
    assert found["hidden"] == pytest.approx(whole["hidden"], abs=1e-5)
    assert found["attention"] == pytest.approx(whole["attention"], rel=0.03)
    assert (found["attention"] != whole["attention"]).any()


def test_the_attention_that_is_held_does_not_grow_with_the_text(tiny_model):
    model = resolve_encoder(tiny_model)
    ((text,),) = reader.Reader(model, model, max_length=512, special_tokens=False).batches([("word " * 500,)], "")
    assert text.teacher.hidden.shape[1] == 500 and text.teacher.scores[0, 0].numel() <= 256**2


def test_the_length_is_not_that_at_which_a_sentence_model_pools(small_bert):
    folder = small_bert(1)
    Path(folder, "sentence_bert_config.json").write_text('{"max_seq_length": 16}')
    model, shortened = resolve_encoder(folder), resolve_encoder(folder, max_length=20)
    assert (model.max_length, token_limit(model, model, None), token_limit(model, shortened, None)) == (16, 64, 20)


def test_the_cap_on_a_word_task_counts_sentences(flow):
    rows = load_task("film_reviews").rows
    words = pd.concat([rows.assign(start=start, end=start + 1) for start in range(3)], ignore_index=True)
    assert flow(tasks=[Task("words", words)], max_rows=9).tables["measured"]["texts"].item() == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teacher": "/no/such/folder"}, "neither a folder"),
        ({"sentence": "  "}, "typed text is empty"),
        ({"sentence_b": "alone"}, "typed text is empty"),
        ({"teacher_weights": [1, 2, 3]}, "2 layers"),
        ({"student_weights": [0, 0]}, "not all 0"),
        ({"student_weights": [1, 1], "weights": "cost_attention"}, "Choose one"),
        ({"tasks": ["film_reviews", "film_reviews"]}, "is taken"),
        ({"hidden_distance": "cosine"}, "hidden_distance"),
        ({"max_rows": 1}, "too few"),
        ({"max_length": 513}, "cannot read 513"),
        ({"updates": 3}, "only used by cost attention"),
        ({"weights": "cost_attention", "tau": 2}, "only used by a softmax"),
    ],
)
def test_bad_input(flow, options, message):
    with pytest.raises(InputError, match=message):
        flow(**options)


def test_vectors_have_no_layers(flow, tiny_model):
    with pytest.raises(InputError, match="has no layers"):
        flow(student=f"sif:{tiny_model}")
    rows = load_task("film_reviews").rows[["split", "label"]]
    with pytest.raises(InputError, match="holds vectors"):
        flow(tasks=[Task("given", rows, np.zeros((len(rows), 3), dtype=np.float32))])


def test_the_command(tiny_model, capsys):
    def output(*flags):
        with pytest.raises(SystemExit) as stop:
            main(["flow", "news_topics", "--teacher", tiny_model, "--student", tiny_model, "--max-rows", "12", *flags])
        assert stop.value.code == 0
        return capsys.readouterr().out

    lines = json.loads(output("--json", "--teacher-weights", "0.1,2"))["tables"]["flow"]
    moved = {(x["teacher_layer"], x["student_layer"]): x["flow"] for x in lines if x["kind"] == "hidden"}
    assert moved == pytest.approx({(1, 1): 0.1, (1, 2): 0, (2, 1): 0.4, (2, 2): 0.5})
    assert "no layer of" in output("--weights", "cost_attention")
