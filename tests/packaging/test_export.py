"""An exported graph gives what PyTorch gives."""

import copy
import time

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from core.encoders import resolve_encoder
from core.encoders.encode import encode_anew
from core.packaging.checking import Comparison, agreement, int8_is_good_enough
from core.packaging.export import NotExportable, export_classifier, export_encoder
from core.packaging.timing import measure_speeds, texts_to_time
from core.training.classifier import Classifier
from tests.small_models import WORDS

slow = pytest.mark.slow


def classifier_of(family, folder, outputs=3):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
    sizes |= {"hidden_dim": 48} if family == "distilbert" else {"intermediate_size": 48}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, vocab_size=300, num_labels=outputs, use_cache=False, **sizes)
    config.pad_token_id = transformers.AutoTokenizer.from_pretrained(folder).pad_token_id
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    for parameter in model.parameters():  # biases start at zero and norms at one, which would hide a missing one
        parameter.data += 0.1 * torch.randn_like(parameter)
    return Classifier(model, resolve_encoder(folder, prefix="query: "), 40)


@pytest.mark.parametrize(
    ("family", "tokenizer"),
    [
        *[(family, "bert") for family in ("bert", "distilbert", "electra")],
        *[(family, "roberta") for family in ("roberta", "xlm-roberta")],
        pytest.param("gpt2", "gpt2", marks=slow),
    ],
)
def test_a_classifier_gives_its_own_logits_alone_and_in_a_padded_batch(family, tokenizer, built, texts):
    classifier, texts = classifier_of(family, built(tokenizer)), [*texts, "a <pad> b", "a b " * 50]
    for rows in [(text,) for text in texts], list(zip(texts, texts[::-1], strict=True)):
        model = export_classifier(classifier, takes_pairs=len(rows[0]) == 2, logits=True).model
        expected = classifier.outputs(classifier.tokenize(rows))
        assert expected.std(axis=0).min() > 0.01
        assert_allclose(model.outputs(rows), expected, atol=1e-4)
        batch = model.padded([model.tokenize(row)[0] for row in rows])
        assert_allclose(model.session.run(None, batch)[0], expected, atol=1e-4)


@pytest.mark.parametrize("family", ["bert", pytest.param("mpnet", marks=slow)])
def test_int8_is_near_float32_and_holds_no_path(family, built, texts):
    classifier = classifier_of(family, built(family))
    exported = export_classifier(classifier, "int8", logits=True)
    expected = classifier.outputs(classifier.tokenize([(text,) for text in texts]))
    assert 1e-5 < np.abs(exported.model.outputs(texts) - expected).max() < 0.15 * np.abs(expected).max()
    types = [each.data_type for each in onnx.load_from_string(exported.graph).graph.initializer if len(each.dims) == 2]
    assert types.count(onnx.TensorProto.INT8) >= 10
    assert b".py" not in exported.graph and b"site-packages" not in exported.graph


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[
            ("bert", {"pooling": pooling, "layers": layer})
            for pooling in ("mean", "cls", "max", "last")
            for layer in (0, 2)
        ],
        *[
            ("distilbert", {"site": site, "layers": 1, "pooling": pooling})
            for site in ("mlp", "heads")
            for pooling in ("mean", "cls")
        ],
        ("e5-small", {"max_length": 9}),
        ("roberta", {}),
        pytest.param("modernbert", {"layers": 1}, marks=slow),
        pytest.param("llama", {"site": "mlp", "layers": 1, "pooling": "last"}, marks=slow),
        pytest.param("t5", {}, marks=slow),
    ],
    ids=str,
)
def test_an_encoder_gives_the_vectors_that_a_probe_is_fitted_on(name, options, built, texts):
    encoder = resolve_encoder(built(name), **options)
    model, expected = export_encoder(encoder).model, encode_anew(pd.DataFrame({"text": texts}), encoder)
    assert_allclose(model.outputs(texts), expected, atol=2e-4)
    batch = model.padded([model.tokenize(text)[0] for text in texts])
    assert_allclose(model.session.run(None, batch)[0], expected, atol=2e-4)


@pytest.mark.parametrize("name", ["bert", pytest.param("mpnet", marks=slow)])
def test_only_the_layers_that_are_read_are_shipped(name, built):
    def numbers(layer):
        graph = onnx.load_from_string(export_encoder(resolve_encoder(built(name), layers=layer)).graph).graph
        return sum(np.prod(each.dims) for each in graph.initializer)

    assert numbers(2) - numbers(1) >= 4 * 16 * 16 + 2 * 16 * 32


def test_a_family_that_cannot_be_exported_is_refused_by_name(built, monkeypatch):
    with pytest.raises(NotExportable, match=r"'convbert'.*padding changes"):
        export_encoder(resolve_encoder(built("convbert")))
    monkeypatch.setattr(torch.onnx, "export", lambda *_, **__: 1 / 0)
    with pytest.raises(NotExportable, match="family 'mpnet'"):
        export_encoder(resolve_encoder(built("mpnet")))


def test_exporting_leaves_the_model_as_it_was(built):
    classifier = classifier_of("bert", built("bert"))
    before = copy.deepcopy(classifier.model.state_dict())
    export_classifier(classifier, "int8")
    assert all(torch.equal(before[name], each) for name, each in classifier.model.state_dict().items())


@pytest.fixture(scope="module")
def runner(model):
    return export_encoder(resolve_encoder(model)).model


@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=90).map(" ".join), max_size=30))
def test_a_text_s_answer_depends_neither_on_its_place_nor_on_its_neighbours(runner, texts):
    alone = np.array([runner.outputs([text])[0] for text in texts]).reshape(-1, 32)
    assert_allclose(runner.outputs(texts), alone, atol=1e-5)


@pytest.mark.parametrize("wrong", ["one text", [("a", "b")], [None], [3]], ids=str)
def test_another_kind_of_input_is_refused(runner, wrong):
    with pytest.raises(ValueError, match=r"list of texts|reads one text"):
        runner.predict(wrong)


def test_int8_is_taken_only_under_half_a_point():
    def is_taken(score, agrees=0.99):
        return int8_is_good_enough(Comparison(200, agrees, 0.1, score, 0.9 if score else None))

    assert is_taken(0.896) and is_taken(0.91) and not is_taken(0.895) and not is_taken(0.9, agrees=0.8)
    assert is_taken(None, agrees=0.996) and not is_taken(None, agrees=0.994)


def test_agreement_by_hand():
    first, second = np.array([[0.6, 0.8], [1, 0]]), np.array([[0.0, 1], [1, 0]])
    assert [agreement(first, second, gives) for gives in ("classes", "multilabel", "vectors")] == [1, 0.5, 0.9]
    assert agreement(np.array([[1.0], [2], [3]]), np.array([[1.0], [3], [2]]), "scores") == pytest.approx(0.5)


def test_speeds_count_work_and_not_waiting():
    def works(seconds_a_text, seconds_a_call=0.0, waits=0.0):
        def answer(texts):
            time.sleep(waits)
            until = time.thread_time() + seconds_a_call + seconds_a_text * len(texts)
            while time.thread_time() < until:
                pass

        return answer

    models = {"slow": works(4e-3), "waits": works(1e-3, waits=4e-3), "costly calls": works(1e-3, 3e-3)}
    speeds = measure_speeds(models, ["a", "b", "c"], rounds=3)
    assert_allclose(speeds["speed_up"], [1, 4, 2], rtol=0.25)
    assert_allclose(speeds["single_speed_up"], [1, 4, 1], rtol=0.25)
    assert speeds["texts_per_second"]["slow"] == pytest.approx(250, rel=0.25)


def test_the_timed_texts_are_of_the_mean_length_so_that_no_model_pays_for_padding():
    sample = texts_to_time(["word " * length for length in range(1, 40)] * 50)
    assert set(sample) == {"word " * 20} and len(sample) == 40
