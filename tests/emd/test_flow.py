"""Whole runs on small real models."""

import json
import shutil
import weakref

import numpy as np
import pandas as pd
import pytest
import transformers

from core.cli import main
from core.emd import FlowSpec
from core.emd.flow import reading
from core.emd.flow.analysis import ANALYSIS
from core.emd.flow.flows import matrix, with_weights
from core.emd.flow.spec import TYPED, WeightOptions
from core.emd.flow.tabs import finding
from core.emd.flow.texts import texts_of
from core.encoders import resolve_encoder
from core.encoders.loading import load_tokenizer
from core.errors import InputError
from core.runs import parse_spec, run
from core.tasks import Task, load_task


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
    assert "1, 3, 5, 7, 9, 11" in finding(result.tables)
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
    monkeypatch.setattr(reading, "BATCH_TOKENS", 1)
    alone = flow(**options).tables["flow"]
    assert len(alone) == 2 * 2 * 3
    for column in "distance", "distance_high":
        assert batched.tables["flow"][column].to_numpy() == pytest.approx(alone[column].to_numpy(), rel=1e-4)
    assert set(batched.tables["costs"]["mapping"]) == {"emd", "even"}
    assert any("means of the heads" in warning for warning in batched.warnings) == (preset == "published")
    maps = batched.tables["attention_maps"].query("model == 'student'")
    assert maps.groupby(["sample", "layer", "position"])["weight"].sum().to_numpy() == pytest.approx(1, abs=0.01)


def test_a_model_without_attention_is_compared_by_its_states(flow, random_model, tiny_model):
    result = flow(student=random_model("fnet", tiny_model, num_hidden_layers=1), max_rows=8)
    assert set(result.tables["flow"]["kind"]) == {"hidden"}
    assert any("only hidden states" in warning for warning in result.warnings)


def test_a_typed_text_is_measured_as_the_task_measures_it(flow, tiny_model):
    rows = load_task("film_reviews").rows
    rows = rows.drop(rows.index[rows["split"] == "test"][1:])
    sentence = rows.loc[rows["split"] == "test", "text"].item()
    result = flow(tasks=[Task("one", rows)], student=f"untrained:{tiny_model}", sentence=sentence)
    for kind, distances in matrices(result, "distance", "one").items():
        assert distances == pytest.approx(matrices(result, "distance", TYPED)[kind], abs=1e-5)
    assert result.tables["flow"]["distance_low"].isna().all()
    assert "weak" in finding(result.tables)


def test_no_batch_outlives_the_next(tiny_model, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_TOKENS", 64)
    model = resolve_encoder(tiny_model)
    texts = [(text,) for text in load_task("film_reviews").rows["text"][:40]]
    seen = []
    for batch in reading.Reader(model, model, max_length=32, special_tokens=False).batches(texts, ""):
        assert not any(alive() is not None for alive in seen)
        seen += [weakref.ref(each.teacher.hidden) for each in batch]
    assert len(seen) == 40


def test_long_and_unreadable_texts_are_reported(flow):
    rows = load_task("film_reviews").capped(10).rows.copy()
    rows.loc[rows.index[rows["split"] == "test"][:2], "text"] = ["word " * 300, "\u200b"]
    warnings = " ".join(flow(tasks=[Task("odd", rows)], sentence="word").warnings)
    assert "1 of 9 texts were too long" in warnings and "1 texts were left out" in warnings
    assert "attention is not compared" in warnings


def test_intervals_of_a_mean_are_students_t():
    texts = np.random.default_rng(0).normal(0.5, 0.05, (20, 2, 2))
    left_out = (texts.sum(axis=0) - texts) / 19
    cells = pd.DataFrame({"task": "t", "kind": "hidden", "teacher_layer": [1, 1, 2, 2], "student_layer": [1, 2, 1, 2]})
    jackknife = pd.concat(cells.assign(left_out=g + 1, distance=each.ravel()) for g, each in enumerate(left_out))
    tables = {"flow": cells.assign(distance=texts.mean(axis=0).ravel()), "jackknife": jackknife}
    solved = with_weights(tables, WeightOptions())
    flow, skip = solved["flow"], solved["costs"].set_index("mapping").loc["skip"]
    margins = 2.093 * texts.std(axis=0, ddof=1) / 20**0.5
    assert matrix(flow, "distance_high") == pytest.approx(texts.mean(axis=0) + margins, abs=1e-5)
    diagonal = texts[:, [0, 1], [0, 1]].mean(axis=1)
    assert skip["cost_high"] == pytest.approx(diagonal.mean() + 2.093 * diagonal.std(ddof=1) / 20**0.5, abs=1e-5)
    assert flow["support"].between(0.02, 0.98).all()  # noise alone separates the two possible flows


def test_no_measured_text_is_fitted_on(tiny_model):
    rows = load_task("film_reviews").rows
    leaky = Task("leaky", pd.concat([rows, rows[rows["split"] == "test"].assign(split="train")], ignore_index=True))
    spec = FlowSpec(tasks=[leaky], teacher=tiny_model, student=tiny_model, hidden_distance="ridge")
    texts = texts_of(ANALYSIS.stages[0](spec, {})[0].arguments[0])
    assert texts.measured and set(texts.measured).isdisjoint(texts.reference + texts.train + texts.dev)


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
    assert "closest to layers 1, 2" in output("--weights", "cost_attention")
