"""Saved sentence-transformers settings are reproduced or refused, with that library as the judge."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import save_file

from core.encoders import DEFAULT_ENCODER, cached_encoding, encode, encode_texts, files, objects, resolve_encoder
from core.encoders.description import describe
from core.encoders.model_list import SHORT_LIST
from core.encoders.sentence_settings import read_sentence_settings
from core.errors import InputError


@pytest.fixture
def staged(built, tmp_path):
    """A tiny model in sentence-transformers' layout, with these stages after the pooling."""

    def make(pooling, *stages, model="bert", **settings):
        folder = shutil.copytree(built(model), tmp_path / "staged")
        kinds = ["Transformer", "Pooling", *stages]
        modules = [
            {
                "name": str(number),
                "type": f"sentence_transformers.models.{kind}",
                "path": f"{number}_{kind}" if number else "",
            }
            for number, kind in enumerate(kinds)
        ]
        for path, content in {"modules": modules, "1_Pooling/config": pooling, **settings}.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / f"{path}.json").write_text(json.dumps(content))
        return folder

    return make


@pytest.mark.parametrize("pooling", [{"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}])
def test_a_model_defaults_to_its_own_pooling_length_prompt_head_and_norm(staged, built, by_hand, texts, pooling):
    prompts = {"prompts": {"ask": "why "}, "default_prompt_name": "ask"}
    settings = {"sentence_bert_config": {"max_seq_length": 9}, "config_sentence_transformers": prompts}
    settings["2_Dense/config"] = {"in_features": 16, "out_features": 5, "activation_function": "torch.nn.Tanh"}
    folder = staged(pooling, "Dense", "Normalize", **settings)
    weight, bias = np.random.default_rng(0).normal(0, 0.2, (5, 16)).astype("f"), np.ones(5, "f")
    save_file({"linear.weight": weight, "linear.bias": bias}, folder / "2_Dense/model.safetensors")

    states = [by_hand(built("bert"), f"why {text}", truncation=True, max_length=9)[0][2] for text in texts]
    dense = np.tanh(np.array([each[0] for each in states]) @ weight.T + bias)
    assert_allclose(
        encode_texts(texts, str(folder))[2], dense / np.linalg.norm(dense, axis=1, keepdims=True), atol=1e-5
    )
    named = encode_texts(texts, resolve_encoder(str(folder), pooling="mean"))[2]
    assert_allclose(named, [each.mean(0) for each in states], atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "stages", "cause"),
    [
        ({"pooling_mode": "weightedmean"}, (), "pools by weightedmean"),
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}, (), r"pools by cls\+max"),
        ({"pooling_mode": "mean"}, ("LayerNorm",), "has a LayerNorm module"),
    ],
)
def test_an_output_that_cannot_be_reproduced_is_refused_until_a_pooling_is_named(staged, pooling, stages, cause):
    folder = str(staged(pooling, *stages))
    with pytest.raises(InputError, match=f"{cause}.*Name a pooling"):
        resolve_encoder(folder)
    assert resolve_encoder(folder, pooling="max").pooling == "max"


@pytest.mark.slow
def test_the_default_encoder_equals_sentence_transformers(download, texts):
    from sentence_transformers import SentenceTransformer

    folder, _ = files.locate(download(DEFAULT_ENCODER), weights=True)
    texts += ["word " * 300, ""]
    expected = SentenceTransformer(str(folder), device="cpu").encode(texts)
    assert_allclose(encode_texts(texts, DEFAULT_ENCODER)[6], expected, atol=1e-5)


@pytest.mark.parametrize("name", SHORT_LIST)
@pytest.mark.slow
def test_the_short_list_states_each_model_s_true_shape(download, name):
    model = describe(files.locate(download(name, weights=False))[0], name)
    assert (model.layers, model.width) == SHORT_LIST[name][:2]
    assert model.prefix == ("query: " if "e5" in name else "")
    assert (model.sentence.state_problem, model.sentence.output_problem) == (None, None)


@pytest.mark.parametrize(
    ("stages", "settings", "cause"),
    [
        (("Normalize", "Dense"), {}, "Dense module after its Normalize"),
        (("Pooling",), {}, "Pooling module after its Pooling"),
        (("Dense",), {"2_Dense/config": {"use_residual": True}}, "use_residual"),
        (("Dense",), {"2_Dense/config": {"activation_function": "mine.Tanh"}}, "activation_function"),
        ((), {"config_sentence_transformers": {"truncate_dim": 8}}, "truncate_dim"),
        ((), {"sentence_bert_config": {"modality_config": {"text": {}, "message": {}}}}, "modality_config.message"),
        ((), {"sentence_bert_config": {"a_later_setting": 1}}, "a_later_setting"),
        ((), {"config_sentence_transformers": {"a_later_setting": 1}}, "a_later_setting"),
        ((), {"1_Pooling/config": {"pooling_mode": "mean", "a_later_setting": 1}}, "a_later_setting"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused_by_name(staged, stages, settings, cause):
    with pytest.raises(InputError, match=cause):
        resolve_encoder(str(staged({"pooling_mode": "mean"}, *stages, **settings)))


def test_a_typed_prefix_is_not_pooled_where_the_model_leaves_its_prompt_out(staged):
    folder = str(staged({"pooling_mode": "mean", "include_prompt": False}))
    assert resolve_encoder(folder).pooling == "mean"
    with pytest.raises(InputError, match="include_prompt"):
        resolve_encoder(folder, prefix="why ")


MEAN = {"word_embedding_dimension": 16, "pooling_mode_mean_tokens": True}
FIRST_LAYER = {"text": {"method": "forward", "method_output_name": ["hidden_states", 1]}}
ON_TOKENS = {"module_input_name": "token_embeddings"}
# The setting's name: the file that it is in, that file's content, and whether it changes the tokens or the model.
SETTINGS = {
    "processing_kwargs": ("sentence_bert_config", {"processing_kwargs": {"text": {"add_special_tokens": False}}}, True),
    "tokenizer_args": ("sentence_bert_config", {"tokenizer_args": {"model_max_length": 5}}, True),
    "processor_kwargs": ("sentence_xlnet_config", {"processor_kwargs": {"model_max_length": 5}}, True),
    "config_args": ("sentence_bert_config", {"config_args": {"num_hidden_layers": 1}}, True),
    "model_args": ("sentence_bert_config", {"model_args": {"dtype": "bfloat16"}}, True),
    "method_output_name": (
        "sentence_bert_config",
        {"modality_config": FIRST_LAYER, "module_output_name": "token_embeddings"},
        False,
    ),
    "module_input_name": ("2_Normalize/config", ON_TOKENS, False),
}


def library_model(folder):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), device="cpu")


@pytest.mark.slow
@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_that_changes_the_library_s_vectors_is_refused_or_left_to_it(staged, built, texts, name):
    file, content, changes_states = SETTINGS[name]
    folder = staged(MEAN, "Normalize", **{file: content})
    model, plain = library_model(folder), encode_texts(texts, built("bert"))[2]
    expected = model.encode(texts)
    assert np.abs(expected - plain / np.linalg.norm(plain, axis=1, keepdims=True)).max() > 1e-3

    with pytest.raises(InputError, match=name):
        resolve_encoder(str(folder))
    if changes_states:
        with pytest.raises(InputError, match=name):
            resolve_encoder(str(folder), pooling="mean")
    else:
        assert_allclose(encode_texts(texts, resolve_encoder(str(folder), pooling="mean"))[2], plain, atol=1e-5)

    copy = objects.saved_copy(model)
    found = encode.encode_anew(pd.DataFrame({"text": texts}), resolve_encoder(copy)) if copy else model.encode(texts)
    assert_allclose(found, expected, atol=1e-5)
    assert copy is None or name not in ("processing_kwargs", "method_output_name", "module_input_name")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"])
def test_every_name_of_the_settings_file_is_read(staged, texts, family):
    harmless = {"model_args": {"trust_remote_code": False}, "tokenizer_args": {}, "query_length": 5}
    settings = {f"sentence_{family}_config": {"max_seq_length": 9, "do_lower_case": True, **harmless}}
    folder = staged(MEAN, model="roberta", **settings)
    assert_allclose(encode_texts(texts, str(folder))[2], library_model(folder).encode(texts), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({"sentence_bert_config": {"do_lower_case": True}}, "served"),
        ({"sentence_roberta_config": {"do_lower_case": True}}, "encoded again"),
        ({"sentence_bert_config": {"config_args": {"num_hidden_layers": 1}}}, "refused"),
    ],
)
def test_vectors_that_were_cached_with_a_setting_ignored_are_not_served(
    staged, texts, encoded_texts, monkeypatch, settings, outcome
):
    folder = str(staged(MEAN, model="roberta", **settings))
    with monkeypatch.context() as ignoring:
        ignoring.setattr(cached_encoding, "_checked_settings", lambda encoder: [])
        ignoring.setattr(
            "core.encoders.description.read_sentence_settings",
            lambda folder: replace(read_sentence_settings(folder), state_problem=None),
        )
        pinned = resolve_encoder(folder)
        encode_texts(texts, pinned)
    encoded_texts.clear()
    if outcome == "refused":
        with pytest.raises(InputError, match="config_args"):
            encode_texts(texts, pinned)
    else:
        encode_texts(texts, pinned)
        assert len(encoded_texts) == (0 if outcome == "served" else len(texts))
