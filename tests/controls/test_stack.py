import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from core.controls import stack
from core.controls.plan import Hyperparameters, validation_steps
from core.controls.spec import Shape
from core.controls.training import Layout, Routine, train

LAYOUT = Layout.of(200, 100, 100, outputs=3)
PLAIN = Routine(batch_size=16, early_stopping=False, start_at_base_rate=False)
CAREFUL = Routine(batch_size=16, early_stopping=True, start_at_base_rate=True)
SHAPES = [Shape("linear"), Shape("low_rank", 1, 2), Shape("mlp", 1, 8), Shape("mlp", 3, 5)]
_rng = np.random.default_rng(0)
X = _rng.normal(size=(400, 12)).astype(np.float32)
Y = (X[:, :3] + 0.5 * _rng.normal(size=(400, 3))).argmax(axis=1).astype(np.int32)
RANDOM_Y = _rng.permutation(Y)


def scores(probes, steps, routine=PLAIN, labels=None):
    labels = np.tile(Y, (len(probes), 1)) if labels is None else np.array(labels)
    return dict(train(probes, X, labels, LAYOUT, steps, routine))


def with_autograd(probe, steps):
    """The same probe from torch.nn and torch.optim. Only the random numbers are shared."""
    sizes = probe.shape.layer_sizes(12, 3)
    layers = [torch.nn.Linear(inputs, outputs) for outputs, inputs in sizes]
    for layer, (weight, bias) in zip(layers, stack.initial_weights(probe, sizes), strict=True):
        layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    weights = {"params": [layer.weight for layer in layers], "weight_decay": probe.weight_decay}
    optimiser = torch.optim.Adam([weights, {"params": [layer.bias for layer in layers]}], lr=probe.learning_rate)
    masks, batches = stack.DropoutMasks(probe), stack.batches(probe, PLAIN.batch_size)

    def forward(values, drop):
        for number, layer in enumerate(layers):
            hidden = number > 0 and probe.shape.kind == "mlp"
            values = values.relu() if hidden else values
            if drop and (hidden or number == 0):
                values = values * torch.tensor(masks.draw(*values.shape))
            values = layer(values)
        return values

    inputs, labels = torch.tensor(X), torch.tensor(Y).long()
    for _ in range(steps):
        rows = next(batches)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(forward(inputs[rows], probe.dropout), labels[rows]).backward()
        optimiser.step()
    logits = forward(inputs, False).detach()
    return torch.nn.functional.cross_entropy(logits, labels, reduction="none") / np.log(2), logits.argmax(1) == labels


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_stacked_probes_match_plain_pytorch(shape):
    probes = [
        Hyperparameters(shape, 0, 200, 0.0, 0.01, 0.0),
        Hyperparameters(shape, 0, 200, 0.0, 0.003, 0.1),
        Hyperparameters(shape, 0, 200, 0.3, 0.01, 0.01),
        Hyperparameters(shape, 7, 10, 0.1, 0.02, 0.0),
    ]
    stacked = scores(probes, [40])[40]
    for number, probe in enumerate(probes):
        bits, hits = with_autograd(probe, 40)
        np.testing.assert_allclose(stacked.bits[number], bits, atol=2e-4, rtol=1e-4)
        np.testing.assert_array_equal(stacked.hits[number], hits)


members = st.tuples(
    st.integers(0, 2),
    st.sampled_from([None, 30]),
    st.sampled_from([0, 0.2, 0.5]),
    st.sampled_from([0.001, 0.02]),
    st.sampled_from([0, 0.1]),
)


@settings(max_examples=12)
@given(st.sampled_from(SHAPES), st.lists(members, min_size=2, max_size=5), st.sampled_from([PLAIN, CAREFUL]))
def test_a_stacked_probe_equals_the_same_probe_alone(shape, fields, routine):
    probes = [Hyperparameters(shape, *each) for each in fields]
    labels = [(Y, RANDOM_Y)[number % 2] for number in range(len(probes))]
    stacked = scores(probes, [5, 20, 37], routine, labels)[37]
    for number, probe in enumerate(probes):
        alone = scores([probe], [37], routine, [labels[number]])[37]
        np.testing.assert_allclose(stacked.bits[number], alone.bits[0], atol=1e-4)
        assert stacked.best_step[number] == alone.best_step[0]


@pytest.mark.parametrize("routine", [PLAIN, CAREFUL])
@pytest.mark.parametrize("rate", [100, 1e30])
def test_a_diverged_mate_is_marked_and_harms_nobody(rate, routine):
    sound = Hyperparameters(Shape("mlp", 2, 8), learning_rate=0.01)
    stacked = scores([sound._replace(learning_rate=rate), sound], [4], routine)[4]
    assert stacked.diverged.tolist() == [True, False]
    np.testing.assert_allclose(stacked.bits[1], scores([sound], [4], routine)[4].bits[0], atol=1e-5)


def test_a_linear_probe_converges_to_logistic_regression():
    probe = Hyperparameters(Shape("linear"), learning_rate=0.02, weight_decay=0.05)
    found = scores([probe], [600], PLAIN._replace(batch_size=200))[600]
    peer = LogisticRegression(C=1 / (0.05 * 200), tol=1e-8).fit(X[:200], Y[:200])
    expected = log_loss(Y[300:], peer.predict_proba(X[300:])) / np.log(2)
    assert found.bits[0, 300:].mean() == pytest.approx(expected, abs=1e-3)
    assert found.hits[0, 300:].mean() == peer.score(X[300:], Y[300:])


def test_early_stopping_keeps_the_lowest_dev_loss_and_still_shows_memorising():
    probe = Hyperparameters(Shape("mlp", 1, 128), learning_rate=0.01)
    free = scores([probe] * 2, sorted(validation_steps(512)), CAREFUL._replace(early_stopping=False), [Y, RANDOM_Y])
    stopped = scores([probe] * 2, [512], CAREFUL, [Y, RANDOM_Y])[512]
    best = min(free, key=lambda step: free[step].bits[0, LAYOUT.dev].mean())
    assert stopped.best_step.tolist() == [best, 0]
    assert best < 512
    np.testing.assert_array_equal(stopped.bits[0], free[best].bits[0])
    assert stopped.bits[1].mean() == pytest.approx(np.log2(3), abs=0.02)
    assert stopped.last_train_accuracy[1] > 0.95
