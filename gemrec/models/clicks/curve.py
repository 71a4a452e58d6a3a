"""A rising curve from the network's logit to a calibrated one, which changes no order.

The network is fitted where most clicks are, and is too sure that its unlikeliest items get none.
"""

import numpy as np

KNOTS = np.array([-60.0, -14, -11, -9, -7, -5, -3.5, -2, -0.5, 1.5, 12])
_PENALTY = 10  # on a knot's squared shift, so that a few clicks move it little
_LEAST_SLOPE = 0.05
_ROUNDS = 8  # of Newton's method


def fitted_curve(logits: np.ndarray, is_hit: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The values at the `KNOTS`, by logistic regression. The outermost move with the next ones."""
    knots = np.arange(len(KNOTS) - 2)
    shares = np.maximum(1 - np.abs(np.interp(logits, KNOTS[1:-1], knots) - knots[:, None]), 0)
    shifts = np.zeros(len(knots))
    for _ in range(_ROUNDS):
        p = 1 / (1 + np.exp(-logits - shifts @ shares))
        slope = shares @ (weight * (is_hit - p)) - _PENALTY * shifts
        curvature = (shares * (weight * p * (1 - p))) @ shares.T + _PENALTY * np.eye(len(knots))
        shifts += np.linalg.solve(curvature, slope).clip(-1, 1)
    values = KNOTS + np.pad(shifts, 1, "edge") - _LEAST_SLOPE * KNOTS
    return np.minimum.accumulate(values[::-1])[::-1] + _LEAST_SLOPE * KNOTS
