"""Raw attention scores from each family of models, and the alignment of their tokenizers."""

from types import SimpleNamespace

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from core.emd.alignment import align, tokenize
from core.emd.capture import expose_attention, is_masked, run_layers
from core.encoders.loading import load_tokenizer

INPUTS = {
    "input_ids": torch.tensor([[5, 6, 7, 8, 9], [9, 8, 7, 1, 1]]),
    "attention_mask": torch.tensor([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]]),
}


def small(family):
    shape = {"vocab_size": 20, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "pad_token_id": 1}
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **shape))
    return expose_attention((model.get_encoder() if family == "t5" else model).eval())


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "mpnet", "gpt2", "t5", "deberta-v2"])
def test_scores_are_what_softmax_turns_into_the_models_attention(family):
    model = small(family)
    layers = run_layers(model, INPUTS)
    assert layers.source == "raw" and len(layers.scores) == 2 and layers.scores[1].requires_grad
    for scores, weights in zip(layers.scores, model(**INPUTS, output_attentions=True).attentions, strict=True):
        assert torch.allclose(scores.softmax(dim=-1), weights, atol=1e-6)
        assert is_masked(scores)[1, :, :, 3:].all()
        assert is_masked(scores)[0].sum() == (20 if family == "gpt2" else 0)


def test_scores_are_queries_times_keys():
    model = small("bert")
    layers, heads = run_layers(model, INPUTS), model.encoder.layer[1].attention.self
    query, key = (part(layers.hidden[1][0]).view(5, 2, 8) for part in (heads.query, heads.key))
    assert torch.allclose(layers.scores[1][0], torch.einsum("qhd,khd->hqk", query, key) / 8**0.5, atol=1e-6)


def test_logarithms_stand_in_where_scores_cannot_be_had():
    weights = torch.rand(2, 1, 5, 5)
    layers = run_layers(lambda **inputs: SimpleNamespace(hidden_states=[None, None], attentions=[weights]), INPUTS)
    assert layers.source == "log_weights" and torch.equal(layers.scores[0], weights.log())
    assert run_layers(small("fnet"), INPUTS).source == "none"


@pytest.fixture(scope="module")
def tokenizers(download, tiny_model):
    names = {"bert": tiny_model, "gpt2": "openai-community/gpt2", "roberta": "FacebookAI/roberta-base"}
    names["t5"] = "google-t5/t5-small"
    return {key: load_tokenizer(download(name, weights=False), None) for key, name in names.items()}


def pieces_of(text, teacher, student, lengths=(64, 64), prefix=""):
    """Each piece's label, and what each tokenizer decodes its own ids to."""
    (a,) = tokenize(teacher, [text], max_length=lengths[0], prefix=prefix)
    (b,) = tokenize(student, [text], max_length=lengths[1])
    return [
        (p.label, teacher.decode([a.ids[i] for i in p.teacher]), student.decode([b.ids[i] for i in p.student]))
        for p in align(text, a, b)
    ]


@given(
    st.lists(st.text("abcdeinst.,'", min_size=1, max_size=9), min_size=1, max_size=4).map(" ".join),
    st.sampled_from(["bert", "gpt2", "roberta", "t5"]),
    st.sampled_from(["bert", "roberta", "t5"]),
)
def test_a_piece_is_the_same_characters_in_both_models(tokenizers, text, teacher, student):
    pieces = pieces_of((text, "and then"), tokenizers[teacher], tokenizers[student], prefix="query: ")
    words = [[form.replace("#", "").replace(" ", "") for form in piece] for piece in pieces if piece[0][0] not in "[<"]
    assert all(len(set(forms)) == 1 for forms in words)
    assert "".join(forms[0] for forms in words) == text.replace(" ", "") + "andthen"


def test_special_tokens_meet_by_their_role(tokenizers):
    bert = tokenizers["bert"]
    specials = [(a, b) for _, a, b in pieces_of(("a", "b"), bert, tokenizers["roberta"]) if a.startswith("[")]
    assert specials == [("[CLS]", "<s>"), ("[SEP]", "</s>"), ("[SEP]", "</s>")]
    assert [label for label, *_ in pieces_of(("a b",), bert, tokenizers["gpt2"])] == ["a", "b"]


def test_only_what_both_models_read_is_compared(tokenizers):
    pieces = pieces_of(("one two 🙂 three four five",), tokenizers["gpt2"], tokenizers["bert"], lengths=(64, 6))
    assert [label for label, *_ in pieces] == ["one", "two", "🙂", "three"]
