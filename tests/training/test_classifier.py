import numpy as np
import pytest
import torch
import transformers

from core.devices import seeded
from core.encoders import resolve_encoder
from core.errors import InputError
from core.training import classifier as classifier_module
from core.training.classifier import Classifier
from core.training.labels import classifier_labels, match_labels, outputs_by_name
from core.training.loop import Budget, Objective, train
from core.warnings import collecting_warnings

TEXTS = [("good " * length,) for length in (3, 40, 1, 17)]


@pytest.fixture(scope="module")
def ready(small_bert):
    return resolve_encoder(small_bert(2, labels=["no", "yes"]), prefix="the ")


def test_logits_equal_those_of_transformers_for_each_pair_alone(ready):
    pairs = [("good film", "a very bad plot"), ("story", "scene"), ("bad " * 9, "actor")]
    classifier = Classifier.fine_tuned(ready)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(ready.source)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ready.source)
    expected = [model(**tokenizer(f"the {a}", b, return_tensors="pt")).logits[0].tolist() for a, b in pairs]
    assert classifier.outputs(classifier.tokenize(pairs)) == pytest.approx(np.array(expected), abs=1e-5)


def test_texts_are_read_whole_up_to_the_models_limit_and_truncation_is_a_caution(ready):
    classifier = Classifier.pooled(ready)
    with collecting_warnings() as warnings:
        # The prefix and two special tokens make three more, and the model reads 64.
        assert classifier.tokenize([("good " * 61,), ("bad",)], "task").lengths.tolist() == [64, 4]
        assert not warnings
        assert classifier.tokenize([("good " * 62,), ("bad",)], "task").is_truncated.tolist() == [True, False]
    assert [each.kind for each in warnings] == ["truncated_texts"]
    assert Classifier.pooled(ready, max_length=8).tokenize(TEXTS).lengths.tolist() == [6, 8, 4, 8]


@pytest.mark.parametrize("load", [Classifier.with_new_head, Classifier.pooled])
def test_a_saved_model_keeps_its_prefix_and_has_ordinary_permissions(ready, tmp_path, load):
    classifier = load(ready, 3)
    classifier.save(tmp_path, ["a", "b", "c"])
    (tmp_path / "plain").touch()
    assert {path.stat().st_mode for path in tmp_path.glob("*.safetensors")} == {(tmp_path / "plain").stat().st_mode}
    saved = resolve_encoder(str(tmp_path))
    assert saved.prefix == "the "
    if classifier.head is None:
        again = Classifier.fine_tuned(saved)
        assert classifier_labels(saved) == ["a", "b", "c"]
        assert again.outputs(again.tokenize(TEXTS)) == pytest.approx(classifier.outputs(classifier.tokenize(TEXTS)))


def test_a_batch_in_parts_has_the_gradient_of_the_whole_batch(ready, monkeypatch):
    class OneStep(Objective):
        def __init__(self):
            with seeded(0):
                self.module = Classifier.pooled(ready, 2)
            self.texts, self.parts = self.module.tokenize(TEXTS), 0

        def parameter_groups(self):
            return [{"params": self.module.parameters(), "lr": 0.0}]

        def losses(self, step):
            self.module.eval()
            for rows, share in self.texts.micro_batches(np.arange(4)):
                self.parts += 1
                logits = self.module(self.texts.inputs(rows, self.module.device))
                yield {"total": share * torch.nn.functional.cross_entropy(logits, torch.tensor(rows % 2))}

        def evaluate(self):
            return {"score": 0.0}

    whole, split = OneStep(), OneStep()
    train(whole, Budget(steps=1), seed=0)
    monkeypatch.setattr(classifier_module, "TRAINING_TOKENS", 45)
    train(split, Budget(steps=1), seed=0)
    assert (whole.parts, split.parts) == (1, 3)
    assert torch.allclose(whole.module.head.weight.grad, split.module.head.weight.grad, atol=1e-6)


def test_labels_match_by_name_by_the_users_pairs_and_by_the_answers():
    classes, truth = ["bad", "good"], np.arange(40) % 2
    assert outputs_by_name(classes, ["GOOD", "Bad"]) == [1, 0]
    assert outputs_by_name(classes, ["x", "good"], [("bad", "x")]) == [0, 1]
    with pytest.raises(InputError, match="no label 'y'"):
        outputs_by_name(classes, ["x", "good"], [("bad", "y")])
    assert match_labels(classes, ["x", "y"], answers=1 - truth, truth=truth) == (None, [1, 0], False)
    assert match_labels(classes, classes, answers=1 - truth, truth=truth) == ([0, 1], [1, 0], True)
