"""Logistic regression that sets its own shrinkage, so that it suits 300 requests and 40,000.

    P(y) = exp(−positions · decays) · σ(inputs · weights + intercept)

The weights of a group have a Student-t prior, whose scale maximises the evidence (MacKay's
updates): a few strong inputs are left alone while many weak ones shrink to nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

ROUNDS = 12  # of Fisher scoring
PRIOR_ROUNDS = 4  # updates of the prior in each
DEGREES = 3.0  # of freedom
FIRST_VARIANCE, LEAST_VARIANCE, MOST_VARIANCE = 0.05, 1e-5, 4.0
DECAY, DECAY_VARIANCE = 0.5, 0.1  # the prior of the power by which attention falls
DECAY_STEP_VARIANCE = 0.02  # and of its change from one stretch of positions to the next
LARGEST_STEP = 1.5  # in logits, as a root mean square
CURVATURE_ROWS = 40_000
EFFECT_VARIANCES = (1e-6, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Regression:
    weights: np.ndarray  # the intercept is last
    decays: np.ndarray
    logits: np.ndarray  # of the rows that it was fitted to
    attention: np.ndarray

    def effects(self, labels: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        """What each of `count` groups of rows adds to its logits, shrunk by empirical Bayes."""
        relevance = expit(self.logits)
        chances = (self.attention * relevance).clip(1e-6, 1 - 1e-6)
        slope = np.bincount(groups, (1 - relevance) * (labels - chances) / (1 - chances), count)
        curvature = np.bincount(groups, (1 - relevance) ** 2 * chances / (1 - chances), count)
        variance = max(
            EFFECT_VARIANCES,
            key=lambda v: np.sum(slope**2 / (curvature + 1 / v) - np.log1p(curvature * v)),
        )
        return slope / (curvature + 1 / variance)


def regress(
    inputs: np.ndarray,
    labels: np.ndarray,
    groups: Sequence[int],
    positions: np.ndarray | None = None,
) -> Regression:
    """`groups` are the widths of the runs of `inputs` [rows, inputs] that share a prior."""
    positions = np.zeros((len(labels), 0)) if positions is None else positions
    width, stretches = inputs.shape[1], positions.shape[1]
    group = np.repeat(np.arange(len(groups)), groups)
    scales, spreads = np.full(len(groups), FIRST_VARIANCE), np.ones(width)
    start = logit((labels.sum() + 0.5) / (len(labels) + 1))
    centre = np.concatenate([np.zeros(width), [start], np.full(stretches, DECAY)])
    prior = np.diag(np.concatenate([np.zeros(width), [0.1], np.zeros(stretches)]))
    prior[width + 1 :, width + 1 :] = _decay_precision(stretches)
    solution, stride = centre.copy(), 1 + len(labels) // CURVATURE_ROWS

    def predict(solution: np.ndarray) -> Regression:
        logits = inputs @ solution[:width].astype(inputs.dtype) + solution[width]
        decays = solution[width + 1 :]
        return Regression(solution[: width + 1], decays, logits, np.exp(-positions @ decays))

    for _ in range(ROUNDS if len(labels) else 0):
        fitted = predict(solution)
        slope, curvature = _derivatives(fitted, inputs, labels, positions, stride)
        for _ in range(PRIOR_ROUNDS):
            variances = scales[group] * spreads
            prior[np.arange(width), np.arange(width)] = 1 / variances
            covariance = np.linalg.inv(curvature + prior)
            step = covariance @ (slope - prior @ (solution - centre))
            squares, doubts = (solution + step)[:width] ** 2, covariance.diagonal()[:width]
            determined = np.bincount(group, 1 - doubts / variances, len(groups))
            scales = np.bincount(group, squares / spreads, len(groups)) / determined.clip(1e-6)
            scales = scales.clip(LEAST_VARIANCE, MOST_VARIANCE)
            spreads = (DEGREES + (squares + doubts) / scales[group]) / (DEGREES + 1)
        size = np.sqrt(np.mean((predict(solution + step).logits - fitted.logits) ** 2))
        solution = solution + step / max(1, size / LARGEST_STEP)
        solution[width + 1 :] = solution[width + 1 :].clip(0)
    return predict(solution)


def _derivatives(
    fitted: Regression, inputs: np.ndarray, labels: np.ndarray, positions: np.ndarray, stride: int
) -> tuple[np.ndarray, np.ndarray]:
    """The log-likelihood's gradient, and its Fisher information from a sample of the rows."""
    relevance = expit(fitted.logits).clip(1e-6, 1 - 1e-6)
    chances = fitted.attention * relevance
    errors = (labels - chances) / (1 - chances)
    by_logit = errors * (1 - relevance)
    slope = np.concatenate(
        [by_logit.astype(inputs.dtype) @ inputs, [by_logit.sum()], -errors @ positions]
    )
    # Rows run down each page in turn, so a plain stride could see only some positions.
    rows = np.random.default_rng(0).permutation(len(labels))[::stride]
    rest = 1 - relevance[rows, None]
    jacobian = np.hstack([rest * inputs[rows], rest, -positions[rows]])
    jacobian *= np.sqrt(chances / (1 - chances))[rows, None]
    curvature = stride * jacobian.T @ jacobian
    if stride > 1:  # a rare input's curvature would be missed by the sample, and its step too long
        weights = ((1 - relevance) ** 2 * chances / (1 - chances)).astype(inputs.dtype)
        exact = np.einsum("r,ri,ri->i", weights, inputs, inputs)
        at = np.arange(inputs.shape[1])
        curvature[at, at] = np.maximum(curvature[at, at], exact)
    return slope, curvature


def _decay_precision(stretches: int) -> np.ndarray:
    """A random walk from `DECAY`, so that positions which the log lacks follow those it has."""
    steps = np.eye(stretches) - np.eye(stretches, k=-1)
    variances = np.where(np.arange(stretches), DECAY_STEP_VARIANCE, DECAY_VARIANCE)
    return steps.T @ (steps / variances[:, None])
