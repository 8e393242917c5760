import numpy as np
import pytest
import torch

from core.training.loop import Budget, DivergedError, Objective, train


class Scripted(Objective):
    """Its one weight rises by the learning rate at every step, and its held-out figures are given."""

    def __init__(self, figures):
        self.module, self.figures, self.weights = torch.nn.Linear(1, 1, bias=False), iter(figures), []
        torch.nn.init.zeros_(self.module.weight)

    def parameter_groups(self):
        return [{"params": self.module.parameters(), "lr": 0.5, "weight_decay": 0.0}]

    def losses(self, step):
        return {"total": -self.module.weight.sum()}

    def evaluate(self):
        self.weights.append(self.module.weight.item())
        return dict(zip(("score", "loss"), next(self.figures), strict=False))


def test_patience_stops_early_at_a_constant_rate_and_a_tie_goes_to_the_lower_loss():
    objective = Scripted([(0.5, 1), (0.7, 0.9), (0.7, 0.8), (0.7, 0.85), (0.6, 0.1), (1, 0)])
    history = train(objective, Budget(steps=30, evaluations=10, patience=2), seed=0)
    assert objective.weights == pytest.approx([1.5, 3, 4.5, 6, 7.5])
    assert (history.steps, history.best["step"]) == (15, 9)
    assert objective.module.weight.item() == pytest.approx(4.5)


def test_without_patience_the_rate_rises_and_falls():
    objective = Scripted([(0.5,)] * 100)
    train(objective, Budget(steps=100, evaluations=100), seed=0)
    expected = np.interp(np.arange(100) + 0.5, [0, 6, 100], [0, 0.5, 0])
    assert np.diff(objective.weights, prepend=0) == pytest.approx(expected, abs=1e-4)
    assert objective.module.weight.item() == objective.weights[-1]


@pytest.mark.parametrize("epochs", [22, 30, 49])
def test_evaluations_fall_on_the_ends_of_epochs(epochs):
    history = train(Scripted([(0.5,)] * epochs), Budget(steps=2 * epochs, evaluations=epochs), seed=0)
    assert [line["step"] for line in history.log if "held_out" in line] == list(range(2, 2 * epochs + 1, 2))


def test_a_score_that_is_no_number_is_explained():
    with pytest.raises(DivergedError, match="Lower the learning rate"):
        train(Scripted([(np.nan,)]), Budget(steps=4, evaluations=2), seed=0)
