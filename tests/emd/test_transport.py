import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from core.emd import solve_flow
from core.emd.transport import Weights, learned_weights, mean_cost, one_to_one, renewed_weights
from core.errors import InputError


@given(st.integers(1, 13), st.integers(1, 13), st.integers(0, 999), st.sampled_from([0.2, 1, 7]), st.integers(-9, 9))
def test_flows_meet_their_constraints_and_match_a_linear_program(rows, columns, seed, ratio, magnitude):
    rng = np.random.default_rng(seed)
    distances = rng.random((rows, columns))
    teacher, student = rng.dirichlet(np.ones(rows)) * ratio, rng.dirichlet(np.ones(columns))
    teacher[1:2] = 0
    total = min(teacher.sum(), student.sum())

    flow = solve_flow(distances * 10.0**magnitude, teacher, student)

    assert flow.min() >= 0
    assert (flow.sum(axis=1) <= teacher + 1e-12).all() and (flow.sum(axis=0) <= student + 1e-12).all()
    assert flow.sum() == pytest.approx(total)
    sums = np.vstack([np.kron(np.eye(rows), np.ones(columns)), np.kron(np.ones(rows), np.eye(columns))])
    best = linprog(distances.ravel(), sums, np.append(teacher, student), np.ones((1, flow.size)), [total])
    assert mean_cost(flow, distances) == pytest.approx(best.fun / total, abs=1e-7)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_costs_that_are_not_finite_never_reach_pot(bad, monkeypatch):
    monkeypatch.setattr(ot, "emd", lambda *args, **kwargs: pytest.fail("POT was called"))
    with pytest.raises(InputError, match="NaN or infinite"):
        solve_flow([[0.1, bad], [0.3, 0.2]])


@pytest.mark.parametrize("weights", [[0, 0], [1, -1], [1, np.nan], [1, np.inf], [1], [1, 1, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match=r"teacher's weights must be|teacher has 2 layers"):
        solve_flow(np.ones((2, 2)), weights)


def test_skip_and_last():
    def partners(teacher, student):
        return {name: (plan.argmax(axis=0) + 1).tolist() for name, plan in one_to_one(teacher, student).items()}

    assert partners(12, 4) == {"skip": [3, 6, 9, 12], "last": [9, 10, 11, 12]}
    assert partners(12, 5)["skip"] == [2, 4, 7, 9, 12]
    assert partners(4, 6) == {}


HIDDEN = np.array([[1.0, 9], [2, 4], [9, 2]])
ATTENTION = np.array([[1.0, 9], [1, 1], [9, 1]])
FLOW = np.array([[2, 0], [1, 1], [0, 2]]) / 6


def test_a_cost_attention_update_worked_by_hand():
    assert solve_flow(HIDDEN) == pytest.approx(FLOW)
    renewed = renewed_weights(Weights.uniform(3, 2), [HIDDEN, ATTENTION], [FLOW, FLOW])
    # Hidden: the teacher's unit costs are 1, 3 and 2, so its raw weights are 6, 2 and 3. The student's unit costs
    # are 4/3 and 8/3, and its raw weights 3 and 1.5. Attention: every unit cost is 1.
    assert renewed.teacher == pytest.approx((np.array([6, 2, 3]) / 11 + 1 / 3) / 2)
    assert renewed.student == pytest.approx((np.array([2, 1]) / 3 + 1 / 2) / 2)

    soft = renewed_weights(Weights.uniform(3, 2), [HIDDEN], [FLOW], normalisation="softmax", tau=2)
    assert soft.teacher == pytest.approx(np.exp([3, 1, 1.5]) / np.exp([3, 1, 1.5]).sum())


@pytest.mark.parametrize("normalisation", ["sum", "softmax"])
def test_zero_costs_and_zero_weights_leave_usable_weights(normalisation):
    assert learned_weights([1 - np.eye(3)], updates=3, normalisation=normalisation).teacher == pytest.approx(1 / 3)
    for weights in learned_weights([HIDDEN - 1], updates=5, normalisation=normalisation, tau=0.01):
        assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
