"""Predicted clicks against real ones, over every user and item, by band of probability."""

import numpy as np

from gemrec.evaluation.screens.outcomes import Traffic

EDGES = np.array([0, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1])
_DRAWN = 128  # items for each user, which stand for all those that are not its candidates


def bands(traffic: Traffic, seed: int) -> list[dict[str, float]]:
    rng, items = np.random.default_rng(seed), len(traffic.bids.trie)
    predicted, real = np.zeros((2, len(EDGES) - 1))

    def by_band(p: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(EDGES[1:-1].searchsorted(p, "right"), weights, len(real))

    wanted = traffic.wanted.by_user(len(traffic.users))
    for clicks, own in zip(traffic.users, wanted, strict=True):
        if not len(own):
            continue
        drawn = rng.integers(items, size=_DRAWN)
        tail = clicks.of(
            drawn[clicks.item.take(clicks.item.searchsorted(drawn), mode="clip") != drawn]
        )
        predicted += by_band(clicks.p, clicks.p) + by_band(tail, tail) * items / _DRAWN
        real += by_band(clicks.of(own[own >= 0]), None)
    rows = zip(EDGES[:-1], EDGES[1:], predicted, real, strict=True)
    names = "low", "high", "predicted", "real"
    return [dict(zip(names, map(float, row), strict=True)) for row in rows if row[2] or row[3]]
