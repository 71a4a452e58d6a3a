"""Generated logs of hotel searches, whose true click model is known. They have no histories."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

SEGMENTS = ["business", "couple", "family", "solo"]
KINDS = ["apartment", "chain", "hostel", "resort", "villa"]
COUNTRIES = ["de", "es", "fr", "it", "uk", "us"]
TASTES = np.array([[0, 1, -1, 0, -1], [0, 0, -1, 1, 0], [1, 0, -1, 0, 1], [0, 0, 1, -1, -1]])
POSITION_BIAS = 0.6


def searches(count: int, seed: int, *, personal: bool, page: int = 20) -> pd.DataFrame:
    """One row per search and hotel, with its chance of a click at the top as `truth`.

    In a `personal` log, what is clicked depends on the user's own features.
    """
    rng, size = np.random.default_rng(seed), count * page
    users = pd.DataFrame(
        {
            "request_id": [f"s{seed}-{number:06}" for number in range(count)],
            "requested_at": 1.7e9 + 60 * np.arange(count),
            "budget": rng.lognormal(4.7, 0.5, count).round(),
            "segment": rng.choice(SEGMENTS, count),
            "home": rng.choice(COUNTRIES, count),
            "nights": rng.integers(1, 15, count),
        }
    )
    stars = rng.integers(1, 6, size)
    rows = users.loc[users.index.repeat(page)].reset_index(drop=True)
    rows = rows.assign(
        item_id=[f"H{number}" for number in rng.permutation(size)],
        stars=stars,
        price=(np.exp(4.1 + 0.2 * stars + 0.4 * rng.normal(size=size))).round(2),
        review=rng.normal(3 + 0.2 * stars, 0.5).round(1),
        distance=rng.exponential(3, size).round(1),
        kind=rng.choice(KINDS, size),
        country=rng.choice(COUNTRIES, size),
        rooms=rng.integers(5, 400, size),
        has_pool=rng.random(size) < 0.3,
    )
    dearness = np.log(rows.price) - 4.7
    logits = 0.3 * (stars - 3) - 0.9 * dearness + 0.5 * (rows.review - 3.6) - 0.08 * rows.distance
    if personal:
        taste = TASTES[
            pd.Index(SEGMENTS).get_indexer(rows.segment), pd.Index(KINDS).get_indexer(rows.kind)
        ]
        logits += (
            0.9 * taste
            + 0.6 * (rows.home == rows.country)
            + 0.8 * (rows.has_pool & (rows.nights > 7))
        )
        logits += 0.5 - 1.5 * np.log(rows.price / rows.budget).clip(lower=0)
    rows["truth"] = expit(logits - 1.3)
    rows["review"] = rows.review.mask(rng.random(size) < 0.1)
    merit = pd.Series(0.3 * stars - 0.1 * rows.distance + rng.normal(size=size))
    rows["position"] = merit.groupby(rows.request_id).rank(ascending=False).astype(int)
    rows["is_clicked"] = rng.random(size) < rows.truth * rows.position**-POSITION_BIAS
    rows["is_purchased"] = rows.is_clicked & (rng.random(size) < 0.2)
    return rows


ASKED = ["budget", "segment", "home", "nights"]
OFFERED = ["stars", "price", "review", "distance", "kind", "country", "rooms", "has_pool"]


def tables(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "requests": rows[["request_id", "requested_at", *ASKED]].drop_duplicates("request_id"),
        "candidates": rows[["request_id", "item_id", *OFFERED]],
        "exposures": rows[["request_id", "position", "item_id", "is_clicked", "is_purchased"]],
    }


def write(log: dict[str, pd.DataFrame], folder: Path) -> Path:
    folder.mkdir(parents=True)
    for name, table in log.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


def true_clicks(rows: pd.DataFrame, scores: np.ndarray, length: int = 4) -> float:
    """Per screen of the `length` best hotels by `scores`."""
    places = pd.Series(scores).groupby(rows.request_id).rank(ascending=False, method="first")
    return (rows.truth * places**-POSITION_BIAS)[places <= length].sum() / rows.request_id.nunique()
