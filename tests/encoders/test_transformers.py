import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from core.devices import best_device
from core.encoders import clear_cache, encode_task, encode_texts, resolve_encoder, transformer, truncated_share
from core.encoders.tokens import sorted_batches
from core.errors import InputError
from core.progress import listening

NAMED = ["bert", "distilbert", "roberta", "mpnet", "gpt2", "t5"]
POOL = {"mean": lambda s: s.mean(0), "cls": lambda s: s[0], "max": lambda s: s.max(0), "last": lambda s: s[-1]}


def word_task(task_of, sentences):
    words = [(text, *match.span()) for text in sentences for match in re.finditer(r"\w+", text)]
    texts, starts, ends = zip(*words, strict=True)
    return task_of(list(texts), start=starts, end=ends), words


@pytest.mark.parametrize("name", [*NAMED, "llama", "opt", "convbert", "clip"])
def test_every_pooling_and_layer_of_a_batch_equals_each_text_alone_by_hand(built, by_hand, texts, name):
    alone = [by_hand(built(name), text)[0] for text in texts]
    for pooling, pool in POOL.items():
        vectors = encode_texts(texts, resolve_encoder(built(name), layers="all", pooling=pooling))
        assert list(vectors) == [0, 1, 2]
        for layer, found in vectors.items():
            assert found.dtype == np.float32
            assert_allclose(found, [pool(states[layer]) for states in alone], atol=1e-4)
    clear_cache()
    assert_allclose(encode_texts(texts, built(name))[2], [states[2].mean(0) for states in alone], atol=1e-4)


@pytest.mark.slow
@given(st.lists(st.text(max_size=25), min_size=1, max_size=6), st.sampled_from(["bert", "gpt2"]))
def test_a_vector_is_the_same_alone_and_in_any_batch(built, batch, name):
    clear_cache()
    together = encode_texts(batch, built(name))[2]
    clear_cache()
    assert_allclose(encode_texts(batch[-1:], built(name))[2][0], together[-1], atol=1e-4)


def test_e5_gets_its_prefix_unless_another_is_given(built, by_hand):
    folder = built("e5-small")
    for prefix, read in (None, "query: Dogs bark"), ("", "Dogs bark"), ("cat ", "cat Dogs bark"):
        found = encode_texts(["Dogs bark"], resolve_encoder(folder, prefix=prefix))[2][0]
        assert_allclose(found, by_hand(folder, read)[0][2].mean(0), atol=1e-5)


def test_all_layers_come_from_one_forward_pass(built, texts):
    encoder = resolve_encoder(built("bert"), layers="all")
    passes = []
    with transformer.TransformerEncoder(encoder).model.register_forward_hook(lambda *_: passes.append(1)):
        assert len(encode_texts(texts, encoder)) == 3
    assert len(passes) == 1


def test_long_texts_are_cut_and_counted(built, by_hand, texts):
    found = encode_texts(texts, resolve_encoder(built("bert"), max_length=6))[2][2]
    assert_allclose(found, by_hand(built("bert"), texts[2], truncation=True, max_length=6)[0][2].mean(0), atol=1e-5)
    assert truncated_share(built("bert"), ["a " * 128, "a " * 129, "a", "a"]) == 0.25  # 130 positions, 2 special


def test_a_model_reads_up_to_its_own_limit_by_default(built, by_hand):
    text = "cat " * 400 + "Dogs bark"
    assert resolve_encoder(built("gpt2")).max_length == 1024
    assert len(by_hand(built("gpt2"), text)[0][0]) > 512
    assert_allclose(encode_texts([text], built("gpt2"))[2][0], by_hand(built("gpt2"), text)[0][2].mean(0), atol=1e-4)


@pytest.mark.parametrize("name", ["roberta", "mpnet"])
def test_models_that_offset_their_positions_read_up_to_their_true_limit(built, name):
    assert resolve_encoder(built(name)).max_length == 128
    assert np.isfinite(encode_texts(["cat " * 400], built(name))[2]).all()
    with pytest.raises(InputError, match="from 4 to 128"):
        resolve_encoder(built(name), max_length=129)


@pytest.mark.parametrize("name", [*NAMED, "e5-small"])
def test_a_word_is_pooled_from_its_subwords(built, by_hand, task_of, texts, name):
    task, words = word_task(task_of, texts)
    prefix = "query: " if name == "e5-small" else ""
    alone = {text: by_hand(built(name), prefix + text) for text in texts}
    pieces = []
    for text, start, end in words:
        states, encoded = alone[text]
        # T5 gives a bare word-start mark the place of the word's first letter.
        spans = [encoded.token_to_chars(token) for token in range(len(states[0]))]
        inside = [
            span is not None and span.start < end + len(prefix) and span.end > start + len(prefix) for span in spans
        ]
        pieces.append(states[1][inside])
    assert max(map(len, pieces)) > 1
    for pooling, pool in POOL.items():
        ((_, found),) = encode_task(task, resolve_encoder(built(name), layers=1, pooling=pooling))
        assert_allclose(found, [pool(piece) for piece in pieces], atol=1e-4)


def test_words_past_the_length_limit_are_read_in_a_later_window(built, by_hand, task_of):
    task, _ = word_task(task_of, ["a b c d e f g h"])
    ((_, found),) = encode_task(task, resolve_encoder(built("bert"), max_length=6))
    assert_allclose(found[:4], by_hand(built("bert"), "a b c d")[0][2][1:5], atol=1e-5)
    assert_allclose(found[6:], by_hand(built("bert"), "e f g h")[0][2][3:5], atol=1e-5)


def test_a_pair_is_two_vectors_in_row_order(built, task_of, texts):
    ((_, found),) = encode_task(task_of(texts, text_b=texts[::-1]), built("bert"))
    single = encode_texts(texts, built("bert"))[2]
    assert_allclose(found, np.stack([single, single[::-1]], axis=1))


@pytest.mark.parametrize("name", ["bert", "gpt2", "t5"])
def test_an_untrained_copy_is_another_model_and_always_the_same_one(built, texts, name):
    trained, first = (encode_texts(texts, prefix + built(name))[2] for prefix in ("", "untrained:"))
    clear_cache()
    transformer._inference_model.cache_clear()
    state = torch.manual_seed(99).get_state()
    assert_allclose(encode_texts(texts, resolve_encoder(built(name)).untrained())[2], first, atol=1e-6)
    assert torch.equal(torch.get_rng_state(), state)
    assert first.shape == trained.shape and np.abs(first - trained).max() > 0.1


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40), st.booleans())
def test_batches_are_sorted_by_length_and_keep_to_their_budget(lengths, may_pad):
    batches = [[lengths[i] for i in batch] for batch in sorted_batches(lengths, 50, may_pad=may_pad)]
    assert [length for batch in batches for length in batch] == sorted(lengths, reverse=True)
    assert all(len(batch) == 1 or len(batch) * max(batch) <= 50 for batch in batches)
    assert may_pad or all(len(set(batch)) == 1 for batch in batches)


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(transformer, "CPU_BATCH_TOKENS", 16)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_batches_on_several_cores_keep_their_rows_and_layers(built, by_hand, texts, two_threads):
    many = [f"{a} {b}" for a in texts for b in texts]
    vectors = encode_texts(many, resolve_encoder(built("bert"), layers="all"))
    alone = [by_hand(built("bert"), text)[0] for text in many]
    for layer, found in vectors.items():
        assert_allclose(found, [states[layer].mean(0) for states in alone], atol=1e-4)
    assert torch.get_num_threads() == 2


def test_cancelling_gives_the_cores_back(built, texts, two_threads):
    def cancel(fraction, message):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), listening(cancel):
        encode_texts([f"{a} {b}" for a in texts for b in texts], built("bert"))
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize(("cuda", "mps", "device"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_an_accelerator_is_chosen_where_present(monkeypatch, cuda, mps, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert best_device().type == device


@pytest.mark.parametrize("bad", ["one text", [], ["fine", None]])
def test_anything_but_a_list_of_texts_is_refused(built, bad):
    with pytest.raises(InputError, match=r"no list of texts|Item 1 \(from 0\) is not a text"):
        encode_texts(bad, built("bert"))
