"""The distances, on made-up layers, against their textbook forms."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge as ReferenceRidge
from sklearn.preprocessing import StandardScaler

from core.emd.distances import (
    RIDGE_PENALTIES,
    AlignedLayers,
    AlignedText,
    Cka,
    Correlation,
    HeadSums,
    Ridge,
    SquaredError,
    States,
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def hidden(teacher, student):
    return [
        AlignedText(0, [], AlignedLayers(teacher, None, None, None), AlignedLayers(student, None, None, None), False)
    ]


def attention(teacher, student, student_sees=None):
    everything = torch.ones(teacher.shape[-2:], dtype=torch.bool)
    sees = everything if student_sees is None else student_sees
    return [
        AlignedText(
            0, [], AlignedLayers(None, teacher, everything, None), AlignedLayers(None, student, sees, None), False
        )
    ]


def distance(measure, batch):
    return measure.distance(measure.terms(batch).sum(axis=0))


def correlation(batch):
    pairing = HeadSums(mean_of_heads=False)
    pairing.add(batch[0])
    return Correlation(pairing)


def related_layers(tokens):
    student = torch.randn(2, tokens, 12) + 3
    noise = torch.tensor([0.3, 3.0, 10.0])[:, None, None] * torch.randn(3, tokens, 7)
    return States(student[[0, 1, 1]] @ torch.randn(12, 7) + noise, student)


def test_cka_on_its_own_reference_is_the_textbook_figure():
    states = related_layers(80)
    found = distance(Cka(states), hidden(*states))
    for (i, j), value in np.ndenumerate(found):
        x, y = (StandardScaler().fit_transform(layer.double()) for layer in (states.teacher[i], states.student[j]))
        cka = np.linalg.norm(x.T @ y) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)
        assert value == pytest.approx(1 - cka, abs=1e-5)


def test_wide_unrelated_layers_do_not_look_alike_on_few_tokens():
    reference, measured = (States(torch.randn(1, 40, 400), torch.randn(1, 40, 400)) for _ in range(2))
    assert distance(Cka(reference), hidden(*reference)) < 0.2  # the textbook figure is fooled
    assert distance(Cka(reference), hidden(*measured)) > 0.9


def test_a_huge_dimension_and_a_dead_one_change_nothing():
    teacher, student = related_layers(80)
    odd = torch.cat([student * torch.tensor([1000.0] + [1] * 11), torch.full((2, 80, 1), 0.3)], dim=2)
    plain = distance(Cka(States(teacher, student)), hidden(teacher, student))
    assert distance(Cka(States(teacher, odd)), hidden(teacher, odd)) == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize("raw_units", [False, True])
def test_ridge_agrees_with_scikit_learn_on_held_out_tokens(raw_units):
    states = related_layers(160)

    def part(start, end):
        return States(*(each[:, start:end] for each in states))

    ridge = Ridge(part(0, 20), [part(0, 25), part(25, 60)], [part(60, 110)], raw_units=raw_units)
    for (i, j), value in np.ndenumerate(distance(ridge, hidden(*part(110, 160)))):
        y, x = states.teacher[i].double().numpy(), states.student[j].double().numpy()
        x, y = x / x[:20].std(axis=0), y if raw_units else y / y[:20].std(axis=0)
        fits = [ReferenceRidge(alpha=60 * penalty).fit(x[:60], y[:60]) for penalty in RIDGE_PENALTIES]
        best = min(fits, key=lambda fit: np.square(fit.predict(x[60:110]) - y[60:110]).mean())
        error = np.square(best.predict(x[110:]) - y[110:]).mean()
        variance = 1 if raw_units else np.square(y[110:] - y[:60].mean(axis=0)).mean()
        assert value == pytest.approx(error / variance, rel=1e-3)


def test_one_head_gives_pearsons_correlation_of_centred_rows():
    teacher = torch.randn(1, 1, 9, 9)
    student = teacher + torch.randn(1, 1, 9, 9)
    centred = [(each - each.mean(dim=3, keepdim=True)).ravel() for each in (teacher, student)]
    batch = attention(teacher, student)
    assert distance(correlation(batch), batch) == pytest.approx(1 - np.corrcoef(*centred)[0, 1], abs=1e-5)


def test_heads_are_found_in_any_order_number_and_scale():
    teacher = torch.randn(3, 2, 12, 12)
    student = teacher[[2]][:, [1, 0, 0, 1]] * torch.tensor([5, 1, 0.1, 2])[:, None, None] + torch.randn(12, 1)
    batch = attention(teacher, student)
    found = distance(correlation(batch), batch)
    assert found[2, 0] == 0 and found[:2].min() > 0.7


def test_distances_from_stored_sums_equal_those_from_the_texts():
    fitted, measured = (attention(torch.randn(3, 4, 9, 9), torch.randn(2, 2, 9, 9)) for _ in range(2))
    sums = HeadSums(mean_of_heads=False)
    sums.add(measured[0])
    measure = correlation(fitted)
    assert measure.distance_of(HeadSums.total([sums, sums])) == pytest.approx(distance(measure, measured), abs=2e-6)


def test_heads_paired_by_chance_gain_nothing_on_other_texts():
    fitted, measured = (attention(torch.randn(1, 12, size, size), torch.randn(1, 12, size, size)) for size in (4, 40))
    assert distance(correlation(fitted), fitted) < 0.7
    assert distance(correlation(fitted), measured) == pytest.approx(1, abs=0.03)


def test_squared_error_counts_only_what_both_models_see():
    teacher, student, causal = torch.randn(3, 2, 6, 6), torch.randn(2, 2, 6, 6), torch.ones(6, 6).tril().bool()
    found = distance(SquaredError(mean_of_heads=False), attention(teacher, student, causal))
    for (i, j), value in np.ndenumerate(found):
        expected = torch.nn.functional.mse_loss(teacher[i][:, causal], student[j][:, causal])
        assert value == pytest.approx(expected.item(), abs=1e-5)
