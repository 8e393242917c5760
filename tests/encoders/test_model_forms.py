"""Models in the forms that people keep them in, each against the library that wrote it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from safetensors.torch import load_file

from core.emd import FlowSpec
from core.emd.flow.reader import Reader
from core.encoders import encode_texts, files, hub, resolve_encoder, resolve_encoders, truncated_share
from core.encoders.loading import load_model, load_tokenizer, mixed_precision
from core.errors import InputError, explain


def vectors(texts, name, **options):
    return next(iter(encode_texts(texts, resolve_encoder(str(name), **options)).values()))


def means(model, folder, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        outputs = [model.eval()(tokenizer(t, return_tensors="pt").input_ids, output_hidden_states=True) for t in texts]
    return np.array([each.hidden_states[-1][0].mean(dim=0) for each in outputs])


def pickled(folder, change=lambda weights: weights):
    torch.save(change(load_file(folder / "model.safetensors")), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def test_pickled_weights_load_and_are_part_of_the_revision(built, tmp_path, texts):
    pickled(folder := shutil.copytree(built("deberta"), tmp_path / "model"))
    assert_allclose(vectors(texts, folder), vectors(texts, built("deberta")))
    pickled(other := shutil.copytree(built("deberta"), tmp_path / "other"), lambda old: {k: 2 * old[k] for k in old})
    assert resolve_encoder(str(folder)).revision != resolve_encoder(str(other)).revision


def test_a_pickle_that_holds_more_than_tensors_is_not_run(built, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    pickled(folder := shutil.copytree(built("bert"), tmp_path / "model"), lambda weights: weights | {"more": Touch()})
    with pytest.raises(InputError, match="could run code"):
        vectors(["a cat"], folder)
    assert not (tmp_path / "ran").exists()


def test_a_tokenizer_that_has_only_its_sentencepiece_model(built, tmp_path, texts):
    import sentencepiece

    (folder := tmp_path / "model").mkdir()
    for name in "config.json", "model.safetensors":
        shutil.copy(Path(built("t5")) / name, folder)
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_prefix=str(folder / "spiece"), vocab_size=45, minloglevel=2, **ids
    )
    expected = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model")).encode(texts[0])
    assert load_tokenizer(str(folder), None)(texts[0]).input_ids == [*expected, 1]
    assert vectors(texts, folder).shape == (5, 16)


def test_the_end_token_that_the_settings_ask_for_is_the_one_that_is_pooled(built, tmp_path, texts):
    settings = (folder := shutil.copytree(built("llama"), tmp_path / "model")) / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"add_eos_token": True}))
    plain, model = load_tokenizer(built("llama"), None), load_model(built("llama"), None)
    expected = [
        model(torch.tensor([[*plain(text).input_ids, plain.eos_token_id]]))[0][0, -1].detach() for text in texts
    ]
    assert_allclose(vectors(texts, folder, pooling="last"), expected, atol=1e-4)
    assert load_tokenizer(str(folder), None)(texts[2], truncation=True, max_length=4).input_ids[3] == plain.eos_token_id


@pytest.mark.parametrize("has_weights", [False, True])
@pytest.mark.slow
def test_a_model2vec_model(built, tmp_path, texts, has_weights):
    from model2vec import StaticModel
    from tokenizers import Tokenizer

    tokenizer, rng = Tokenizer.from_file(f"{built('bert')}/tokenizer.json"), np.random.default_rng(0)
    size = tokenizer.get_vocab_size()
    more = (
        {"weights": rng.random(size, dtype="f"), "token_mapping": rng.integers(size, size=size)} if has_weights else {}
    )
    model = StaticModel(rng.standard_normal((size, 6), dtype="f"), tokenizer, normalize=has_weights, **more)
    model.save_pretrained(tmp_path)
    assert_allclose(vectors([*texts, "the 猫 sat"], tmp_path), model.encode([*texts, "the 猫 sat"]), atol=1e-5)
    assert truncated_share(str(tmp_path), ["a " * 600, "a"]) == 0.5


@pytest.mark.slow
def test_a_static_model_of_sentence_transformers(built, tmp_path, texts):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer

    model = SentenceTransformer(
        modules=[StaticEmbedding(Tokenizer.from_file(f"{built('bert')}/tokenizer.json"), embedding_dim=6)]
    )
    model.save(str(tmp_path), create_model_card=False)
    assert_allclose(vectors([*texts, "the 猫 sat"], tmp_path), model.encode([*texts, "the 猫 sat"]), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "kind", "task", "targets"),
    [
        ("bert", "AutoModelForSequenceClassification", "SEQ_CLS", ["query", "value"]),
        ("bert", "AutoModel", None, ["dense", "word_embeddings"]),
        ("llama", "AutoModelForCausalLM", "CAUSAL_LM", ["q_proj"]),
        ("llama", "AutoModelForCausalLM", "CAUSAL_LM", "all-linear"),
        ("bert", "AutoModelForMaskedLM", None, r"bert\.encoder\..*\.value"),
    ],
)
@pytest.mark.slow
def test_an_adapter_gives_the_vectors_that_peft_gives(built, tmp_path, texts, name, kind, task, targets):
    import peft

    config = peft.LoraConfig(
        task_type=task,
        target_modules=targets,
        init_lora_weights=False,
        alpha_pattern={"model.layers.0.self_attn.q_proj": 64},
    )
    model = peft.get_peft_model(getattr(transformers, kind).from_pretrained(built(name)), config)
    model.save_pretrained(tmp_path / "adapter")
    expected = means(model, built(name), texts)
    assert np.abs(expected - vectors(texts, built(name))).max() > 0.01
    assert_allclose(vectors(texts, tmp_path / "adapter"), expected, atol=1e-4)
    shutil.copytree(built(name), tmp_path / "adapter", dirs_exist_ok=True)
    assert_allclose(vectors(texts, tmp_path / "adapter"), expected, atol=1e-4)


def test_an_adapter_that_cannot_be_merged_is_named(built, tmp_path):
    import peft

    config = peft.PromptTuningConfig(task_type="FEATURE_EXTRACTION", num_virtual_tokens=2)
    peft.get_peft_model(transformers.AutoModel.from_pretrained(built("bert")), config).save_pretrained(tmp_path / "a")
    with pytest.raises(InputError, match="adds learned tokens"):
        vectors(["a cat"], tmp_path / "a")
    (tmp_path / "a" / hub.ADAPTER).write_text(json.dumps({"base_model_name_or_path": "./gone/away/model"}))
    with pytest.raises(InputError, match=r"is an adapter for \./gone/away/model"):
        vectors(["a cat"], tmp_path / "a")


def test_a_trainers_folder_stands_for_its_checkpoints_which_borrow_its_tokenizer(built, tmp_path, texts):
    transformers.AutoTokenizer.from_pretrained(built("bert")).save_pretrained(tmp_path)
    for step in 1000, 50:
        shutil.copytree(built("bert"), tmp_path / f"checkpoint-{step}", ignore=shutil.ignore_patterns("tokenizer*"))
    for name in tmp_path, tmp_path / "checkpoint-*":
        assert [Path(each.name).name for each in resolve_encoders([str(name)])] == ["checkpoint-50", "checkpoint-1000"]
    assert_allclose(vectors(texts, tmp_path / "checkpoint-50"), vectors(texts, built("bert")))
    with pytest.raises(InputError, match="several checkpoints"):
        FlowSpec(tasks=["film_reviews"], teacher=str(tmp_path), student=built("bert"))
    with pytest.raises(InputError, match=r"Name its checkpoints, as in .*checkpoint-1000"):
        resolve_encoder(str(tmp_path))


@pytest.mark.parametrize(("version", "words"), [(1, "<s> cats do n't bark . </s>"), (2, "<p> cats don 't bark . </p>")])
def test_infersent_is_the_maximum_of_an_lstm_over_each_text_alone(tmp_path, version, words):
    torch.manual_seed(0)
    lstm, table = torch.nn.LSTM(5, 4, bidirectional=True), {word: torch.randn(5) for word in words.split()}
    state = {f"enc_lstm.{key}": value for key, value in lstm.state_dict().items()}
    torch.save(state, tmp_path / f"infersent{version}.pkl", _use_new_zipfile_serialization=False)
    (tmp_path / "words.txt").write_text("".join(f"{w} {' '.join(map(str, v.tolist()))}\n" for w, v in table.items()))
    short = [words.split()[0], "cats", words.split()[-1]]
    expected = [lstm(torch.stack([table[w] for w in text]))[0].amax(dim=0).detach() for text in (words.split(), short)]
    assert (expected[1] < 0).any()  # which the zeros of padding would hide
    assert_allclose(vectors(["cats don't bark.", "unheard cats"], f"infersent:{tmp_path}"), expected, atol=1e-6)
    (tmp_path / "words.txt").unlink()
    with pytest.raises(InputError, match="Put just two files"):
        resolve_encoder(f"infersent:{tmp_path}")


def test_global_layers_are_compared_beyond_the_window_of_the_local_ones(built, texts):
    from core.emd.distances import SquaredError

    model = resolve_encoder(built("modernbert"))
    ((reading,),) = Reader(model, model, max_length=64, special_tokens=True).batches([(texts[2],)], "")
    assert reading.teacher.visible[0].all() and not reading.teacher.visible[1].all()
    scores = reading.student.scores.clone()
    scores[:, :, 0, -1] += 3
    measure = SquaredError(mean_of_heads=False)
    sums = measure.terms([reading._replace(student=reading.student._replace(scores=scores))]).sum(axis=0)
    assert np.diag(measure.distance(sums)) == pytest.approx([9 / len(reading.labels) ** 2, 0], abs=1e-5)


@pytest.mark.parametrize("is_built_in", [True, False])
@pytest.mark.parametrize(("family", "can_bear_it"), [("deberta", False), ("deberta-v2", True), ("bert", True)])
def test_mixed_precision_is_used_where_model_and_processor_suit_it(family, can_bear_it, is_built_in, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": is_built_in})
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, vocab_size=9, **shape))
    with mixed_precision(model, wanted=True):
        assert torch.is_autocast_enabled("cpu") == (can_bear_it and is_built_in)
        assert model(torch.tensor([[5, 6, 0]]), torch.tensor([[1, 1, 0]]))[0].isfinite().all()


def test_running_out_of_memory_is_named():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**56)
    assert "machine ran out of memory" in explain(raised.value)
    assert "--device cpu" in explain(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"))


def test_an_adapter_keeps_its_head_its_new_tokens_and_its_bases_prefix(built, tmp_path, texts):
    import peft

    model = transformers.AutoModelForSequenceClassification.from_pretrained(built("e5-small"), num_labels=3)
    model.resize_token_embeddings(model.config.vocab_size + 2, mean_resizing=False)
    config = peft.LoraConfig(task_type="SEQ_CLS", modules_to_save=["word_embeddings"], init_lora_weights=False)
    (model := peft.get_peft_model(model, config).eval()).save_pretrained(tmp_path)
    assert resolve_encoder(str(tmp_path)).prefix == "query: "
    whole = transformers.AutoModelForSequenceClassification.from_pretrained(
        files.locate(str(tmp_path), weights=True)[0]
    )
    ids = torch.tensor([[2, 9, model.config.vocab_size - 1, 3]])
    assert torch.allclose(whole(ids).logits, model(ids).logits, atol=1e-4)


def test_an_encoder_that_is_pinned_without_the_end_token_gets_none(built, tmp_path, texts):
    settings = (folder := shutil.copytree(built("llama"), tmp_path / "model")) / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"add_eos_token": True}))
    without = resolve_encoder(str(folder)).model_copy(update={"end_token": False})
    assert_allclose(encode_texts(texts, without)[2], vectors(texts, built("llama")))


@pytest.mark.parametrize("revision", ["/etc/hostname", "../../../hostname"])
def test_a_revision_is_never_a_path(revision):
    with pytest.raises(InputError, match="is not the name of a revision"):
        resolve_encoder(f"acme/bert@{revision}")
