import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import save_file

from core.encoders import DEFAULT_ENCODER, encode_texts, files, resolve_encoder
from core.encoders.description import describe
from core.encoders.model_list import SHORT_LIST
from core.errors import InputError


@pytest.fixture
def staged(built, tmp_path):
    """The tiny BERT in sentence-transformers' layout, with these stages after the pooling."""

    def make(pooling, *stages, **settings):
        folder = shutil.copytree(built("bert"), tmp_path / "staged")
        kinds = ["Transformer", "Pooling", *stages]
        modules = [
            {"type": f"sentence_transformers.models.{kind}", "path": f"{number}_{kind}" if number else ""}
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
    own = np.tanh(np.array([each[0] for each in states]) @ weight.T + bias)
    assert_allclose(encode_texts(texts, str(folder))[2], own / np.linalg.norm(own, axis=1, keepdims=True), atol=1e-5)
    named = encode_texts(texts, resolve_encoder(str(folder), pooling="mean"))[2]
    assert_allclose(named, [each.mean(0) for each in states], atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "stages", "cause"),
    [
        ({"pooling_mode": "weightedmean"}, (), "pools by weightedmean"),
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}, (), r"pools by cls\+max"),
        ({"pooling_mode": "mean"}, ("LayerNorm",), "has a LayerNorm stage"),
    ],
)
def test_an_output_that_cannot_be_reproduced_is_refused_until_a_pooling_is_named(staged, pooling, stages, cause):
    folder = str(staged(pooling, *stages))
    with pytest.raises(InputError, match=f"{cause}.*Name a pooling"):
        resolve_encoder(folder)
    assert resolve_encoder(folder, pooling="max").pooling == "max"


def test_the_default_encoder_equals_sentence_transformers(download, texts):
    from sentence_transformers import SentenceTransformer

    folder, _ = files.locate(download(DEFAULT_ENCODER), weights=True)
    texts += ["word " * 300, ""]
    expected = SentenceTransformer(str(folder), device="cpu").encode(texts)
    assert_allclose(encode_texts(texts, DEFAULT_ENCODER)[6], expected, atol=1e-5)


@pytest.mark.parametrize("name", SHORT_LIST)
def test_the_short_list_states_each_model_s_true_shape(download, name):
    model = describe(files.locate(download(name, weights=False))[0], name)
    assert (model.layers, model.width) == SHORT_LIST[name][:2]
    assert model.prefix == "query: " * ("e5" in name)
    assert model.own_unsupported is None


@pytest.mark.parametrize(
    ("stages", "settings", "cause"),
    [
        (("Normalize", "Dense"), {}, "normalises before a Dense"),
        (("Dense",), {"2_Dense/config": {"use_residual": True}}, "residual"),
        ((), {"config_sentence_transformers": {"truncate_dim": 8}}, "truncate_dim"),
        ((), {"sentence_bert_config": {"modality_config": {"text": {}, "message": {}}}}, "chat template"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused_by_name(staged, stages, settings, cause):
    with pytest.raises(InputError, match=cause):
        resolve_encoder(str(staged({"pooling_mode": "mean"}, *stages, **settings)))
