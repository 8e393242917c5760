"""Pruning in width, on small models with random weights."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from core.emd.distil.importance import Importance, measure_importance
from core.emd.distil.pruning import prune_width, resized
from core.emd.distil.shapes import Shape, candidate_shapes, source_layers

FAMILIES = {
    "bert": {},
    "distilbert": {"hidden_dim": 48},
    "roberta": {},
    "xlm-roberta": {},
    "electra": {"embedding_size": 32},
}


def random_teacher(family, **more):
    size = {"vocab_size": 200, "hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "num_labels": 3}
    more = FAMILIES[family] | ({} if family == "distilbert" else {"intermediate_size": 48}) | more
    config = transformers.AutoConfig.for_model(
        family, **size, max_position_embeddings=20, initializer_range=0.15, **more
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    with torch.no_grad():
        for each in model.parameters():  # biases and gains start at 0 and 1, which would hide a slip in them
            each += 0.1 * torch.randn_like(each) * (each.ndim == 1)
    return model


def random_batch(seed, rows=150):
    generator = torch.Generator().manual_seed(seed)
    mask = torch.arange(14) < torch.randint(3, 15, (rows, 1), generator=generator)
    return {"input_ids": torch.randint(2, 200, (rows, 14), generator=generator), "attention_mask": mask.long()}


@torch.no_grad()
def logits_after_pruning(teacher, layers, width, neurons):
    """Return the teacher's and the student's logits, on rows that the pruning has not seen."""
    batches, student = [random_batch(0), random_batch(1)], resized(teacher, layers, width, neurons).eval()
    prune_width(teacher, student, measure_importance(teacher, batches), batches, source_layers(3, layers))
    return [model(**random_batch(2)).logits.numpy() for model in (teacher, student)]


@pytest.mark.parametrize("family", FAMILIES)
def test_pruning_to_full_width_reproduces_the_teacher(family):
    theirs, ours = logits_after_pruning(random_teacher(family), 3, 32, 48)
    assert np.abs(ours - theirs).max() < 0.03 * theirs.std(axis=0).min()


@pytest.mark.parametrize(("family", "more"), [*((each, {}) for each in FAMILIES), ("electra", {"embedding_size": 24})])
def test_a_narrow_student_follows_the_teacher_untrained(family, more):
    theirs, ours = logits_after_pruning(random_teacher(family, **more), 3, 24, 36)
    assert np.square(ours - theirs).mean() < 0.5 * theirs.var(axis=0).mean()


def test_the_planted_head_and_neurons_rank_first():
    teacher = random_teacher("bert")
    with torch.no_grad():
        layer = teacher.bert.encoder.layer[1]
        layer.attention.output.dense.weight[:, :16] = layer.attention.output.dense.weight[:, 24:] = 0
        layer.output.dense.weight[:, :40] = 0
    importance = measure_importance(teacher, [random_batch(0)])
    assert importance.heads[1, 0] == 2 and set(importance.neurons[1, :8].tolist()) == set(range(40, 48))


@given(st.integers(0, 1000), st.integers(2, 11))
def test_targets_sum_to_zero_and_keep_distances(seed, width):
    coordinates = torch.randn(5, 12, generator=torch.Generator().manual_seed(seed))
    variances = torch.full((1, 12), width / (width - 1))
    targets = Importance(torch.zeros(1, 12), torch.eye(12), variances, *[torch.empty(0)] * 3).targets(
        coordinates, 0, width
    )
    assert targets.sum(dim=1).abs().max() < 1e-5
    assert torch.allclose(torch.pdist(targets), torch.pdist(coordinates[:, : width - 1]), atol=1e-5)


@given(st.integers(1, 24), st.integers(1, 16), st.sampled_from([8, 32, 64]))
def test_every_candidate_has_whole_heads_and_layers_of_the_teacher(depth, heads, head):
    full = Shape(layers=depth, width=heads * head, feed_forward=4 * heads * head)
    for shape in candidate_shapes(full, head, None, None, None):
        assert shape.width % head == 0 and shape.multiplications < full.multiplications
        sources = source_layers(depth, shape.layers)
        assert sources == sorted(set(sources)) and sources[0] >= 0 and sources[-1] == depth - 1
