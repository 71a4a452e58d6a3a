"""The fit, on simulated screens whose click rates are known."""

import numpy as np
import pytest

from gemrec.models.position_bias import Cells, fit_clicks

POSITIONS = np.arange(1, 11)


def cells(weights, screens, randomised, seed=0):
    """The best items stand at the top, and are better there than the model's p says."""
    rng, rows = np.random.default_rng(seed), []
    for is_randomised, count in ((False, screens), (True, randomised)):
        for position in POSITIONS:
            for rank in POSITIONS if is_randomised else [position]:
                shown = count // 10 if is_randomised else count
                hidden = np.where(POSITIONS <= 2, 1.5, 1.0)[rank - 1]
                for level in (0.01, 0.04) if count else ():
                    p = level / np.sqrt(rank)
                    chance = weights[position - 1] * 0.9 * p**0.8 * hidden
                    clicks = rng.binomial(shown, chance)
                    rows.append((position, False, is_randomised, np.log(p), shown, clicks))
    return Cells(*map(np.array, zip(*rows, strict=True)))


@pytest.mark.parametrize(
    "weights", [1 / POSITIONS, 0.8 ** (POSITIONS - 1), np.repeat([1, 0.4], 5)], ids=str
)
def test_randomised_screens_give_the_weights_that_the_rest_would_hide(weights):
    fit = fit_clicks(cells(weights, 1_000_000, 200_000))
    assert fit.is_randomised
    assert fit.position_weights == pytest.approx(weights, rel=0.1)

    confounded = fit_clicks(cells(weights, 1_000_000, 0))
    assert not confounded.is_randomised
    assert confounded.position_weights != pytest.approx(weights, rel=0.2)


def test_the_click_model_and_the_label_are_found():
    position, is_ad, p = (a.ravel() for a in np.meshgrid(POSITIONS, [False, True], [0.002, 0.05]))
    clicks = np.round(1e7 * 2 * p**1.2 / position * np.where(is_ad, 0.7, 1))
    fit = fit_clicks(Cells(position, is_ad, ~is_ad, np.log(p), np.full(len(p), 1e7), clicks))
    assert (fit.scale, fit.exponent, fit.ad_label) == pytest.approx((2, 1.2, 0.7), rel=0.01)


def test_a_few_clicks_fit_nothing():
    assert fit_clicks(cells(1 / POSITIONS, 100, 100)) is None
