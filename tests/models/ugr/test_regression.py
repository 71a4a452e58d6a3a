import numpy as np
import pytest
from scipy.special import expit

from gemrec.models.ugr.columns import Column, label
from gemrec.models.ugr.evaluator import position_inputs
from gemrec.models.ugr.regression import regress


def test_it_finds_strong_weights_and_position_bias_and_shrinks_noise():
    rng = np.random.default_rng(1)
    inputs, position = rng.normal(size=(8000, 30)), rng.integers(10, size=8000)
    chances = (position + 1) ** -0.8 * expit(inputs[:, :2] @ [1.0, -0.5] + 0.3)
    positions = position_inputs(10).numpy()[position]
    fitted = regress(inputs, rng.random(8000) < chances, (2, 28), positions)
    assert fitted.weights[[0, 1, -1]] == pytest.approx([1, -0.5, 0.3], abs=0.2)
    assert np.abs(fitted.weights[2:-1]).mean() < 0.015
    assert fitted.attention[position == 9][0] == pytest.approx(10**-0.8, rel=0.2)


@pytest.mark.parametrize("labels", [[], [False] * 50, [True] * 50, [True, False] * 25])
def test_no_rows_one_outcome_or_a_perfect_input_give_finite_weights(labels):
    labels = np.array(labels, bool)
    assert np.abs(regress(np.c_[labels, 0 * labels].astype(float), labels, (2,)).weights).max() < 20


def test_groups_get_effects_only_where_they_differ():
    rng = np.random.default_rng(1)
    groups, effects = rng.integers(40, size=8000), rng.normal(0, 0.7, 40)
    for scale in (0, 1):
        labels = rng.random(8000) < expit(scale * effects[groups] - 1)
        found = regress(np.zeros((8000, 0)), labels, ()).effects(labels, groups, 40)
        assert np.abs(found - scale * (effects - effects.mean())).mean() < 0.03 + 0.15 * scale


def test_a_columns_inputs_by_hand():
    column = Column.of_numbers("stars", "items", np.array([1.0, 3, 5] * 5 + [np.nan]))
    values = np.array([5, np.nan, 1e300])
    deviation = (40 / 14) ** 0.5
    assert column.numbers(values)[0].tolist() == pytest.approx([2 / deviation, 0, 5])
    assert column.numbers(values)[-1].tolist() == [0, 1, 0]
    assert column.codes(values).tolist() == [3, 0, 0]
    assert {label(value) for value in (3, 3.0, "03", " 3.0")} == {"3"}
