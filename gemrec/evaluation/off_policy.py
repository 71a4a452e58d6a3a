"""Another policy's clicks and revenue, from a log that says how likely each placement was.

Both estimators take a click to depend on the request, the item, its line and its position, and on
no other item. A placement of the policy's has the weight w = 1 / propensity where the log made the
same one, and 0 elsewhere. With v = 1 for clicks or the policy's price for revenue, it counts as

    self-normalised:  w · v · click / mean(w), the mean taken apart for ads and for the rest
    doubly robust:    v · (q + w · (click − q)), where q is a model's chance of the click
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import t

from gemrec.errors import DataError

PLACEMENT = ["request_id", "position", "item_id", "business"]
FEWEST_EFFECTIVE = 100
FEWEST_CLICKS = 10
FEWEST_USERS = 30
SUPPORT = 0.97  # the least share of the policy's placements that the log could have made
DEVIATIONS = 4  # of the mean weight, before it counts against that
FEWEST_AT_POSITION = 20


@dataclass(frozen=True)
class Interval:
    value: float
    low: float  # of the 95% interval
    high: float


@dataclass(frozen=True)
class Estimate:
    """Per screen. Where the log cannot tell, `refused` says why and there are no intervals."""

    effective_sample_size: float  # in placements
    self_normalised: Interval | None = None
    doubly_robust: Interval | None = None
    refused: str | None = None


@dataclass(frozen=True)
class Estimates:
    requests: int
    clicks: Estimate
    revenue: Estimate
    logged_clicks: Interval  # what the same requests really got
    logged_revenue: Interval | None  # none if the log has no prices


def usable(requests: pd.DataFrame, exposures: pd.DataFrame) -> pd.DataFrame:
    """The requests to estimate from. Where some screens were left to chance, only those count."""
    chances = exposures.groupby("request_id").propensity
    if not (is_known := chances.count() == chances.size()).any():
        raise DataError(
            "The log has no propensities. Give each exposure a `propensity`: the chance that this "
            "item was at this position. `gemrec serve` logs them."
        )
    if len(odd := exposures.propensity[(exposures.propensity <= 0) | (exposures.propensity > 1)]):
        raise DataError(f"The propensity {odd.iloc[0]:g} must be above 0 and at most 1.")
    kept = requests[requests.request_id.map(is_known)]
    is_fixed = kept.is_randomised.eq(False).fillna(False) & (
        kept.request_id.map(chances.min()) == 1
    )
    return kept if is_fixed.all() else kept[~is_fixed]


def estimate(requests: pd.DataFrame, exposures: pd.DataFrame, screens: pd.DataFrame) -> Estimates:
    """`screens` has the policy's placements for `requests`, each with its `price` and `predicted`
    chance of a click. `predicted` is NaN for an item that was no candidate."""
    users = requests.user_id.fillna("request " + requests.request_id).set_axis(requests.request_id)
    logged = exposures[exposures.request_id.isin(users.index)]
    rows = screens.merge(logged[[*PLACEMENT, "is_clicked", "propensity"]], how="left")
    rows = rows.assign(
        weight=(1 / rows.propensity).fillna(0),
        click=rows.is_clicked.eq(True).astype(float),
        is_ad=rows.business == "ad",
        # How many items the log might have put at a position, which sets the weights' variance.
        choices=rows.position.map((1 / logged.propensity).groupby(logged.position).mean()).fillna(
            1
        ),
    )
    paid = logged.price.where(logged.business == "ad", 0.0) * logged.is_clicked
    return Estimates(
        requests=len(users),
        clicks=_estimate(rows, 1.0, users, "items"),
        revenue=_estimate(rows[rows.is_ad], rows.price[rows.is_ad], users, "ads"),
        logged_clicks=_interval(logged.is_clicked.astype(float), logged.request_id, users),
        logged_revenue=None if paid.isna().any() else _interval(paid, logged.request_id, users),
    )


def _estimate(
    rows: pd.DataFrame, value: pd.Series | float, users: pd.Series, kind: str
) -> Estimate:
    if rows.empty:
        return Estimate(0.0, Interval(0, 0, 0), Interval(0, 0, 0))
    weight, reward = rows.weight, value * rows.click
    effective = float(weight.sum() ** 2 / (weight**2).sum()) if weight.any() else 0.0
    if refused := _refusal(rows, effective, users, kind):
        return Estimate(effective, refused=refused)
    # A handful of ads, none of which the log showed, is weighed along with the other items.
    strata = rows.is_ad & bool(weight.groupby(rows.is_ad).sum().all())
    mean_weight = weight.groupby(strata).transform("mean")
    mean = (weight * reward).groupby(strata).transform("mean") / mean_weight
    predicted = rows.predicted.fillna(rows.predicted.mean())
    return Estimate(
        effective,
        self_normalised=_interval(
            mean + weight / mean_weight * (reward - mean), rows.request_id, users
        ),
        doubly_robust=_interval(
            value * (predicted + weight * (rows.click - predicted)), rows.request_id, users
        ),
    )


def _refusal(rows: pd.DataFrame, effective: float, users: pd.Series, kind: str) -> str | None:
    if (unknown := rows.predicted.isna().mean()) > 1 - SUPPORT:
        return f"{unknown:.0%} of the policy's {kind} were not among the logged candidates."
    # The mean weight is the share of the placements that the log could have made.
    at_positions = [(f" at position {k}", part) for k, part in rows.groupby("position")]
    for where, part in [("", rows), *at_positions]:
        if len(part) < FEWEST_AT_POSITION:
            continue
        excess = (part.weight - part.weight.mean()).groupby(part.request_id).sum()
        error = np.sqrt(max((excess**2).sum(), (part.choices - 1).sum())) / len(part)
        if (share := part.weight.mean()) + DEVIATIONS * error < SUPPORT:
            return (
                f"The log could have shown only about {share:.0%} of the policy's {kind}{where} "
                "where the policy does. Randomise more widely, or ask about a nearer policy."
            )
        if share - DEVIATIONS * error > 1 / SUPPORT:
            return (
                f"The log shows the policy's {kind}{where} {share:.2f} times as often as its "
                "propensities say. Each must be the chance of that item at that position."
            )
    clicks = int((rows.click * (rows.weight > 0)).sum())
    for count, fewest, name in (
        (effective, FEWEST_EFFECTIVE, f"The effective sample size of its {kind}"),
        (clicks, FEWEST_CLICKS, f"The number of clicks on {kind} that it places as the log did"),
        (users.nunique(), FEWEST_USERS, "The number of users"),
    ):
        if count < fewest:
            return f"{name} is {count:.0f}, and an estimate needs {fewest}. Log more screens."
    return None


def _interval(terms: pd.Series, request_ids: pd.Series, users: pd.Series) -> Interval:
    """The mean per screen of `terms`. One user's screens are not taken to be independent."""
    screens = terms.groupby(request_ids).sum().reindex(users.index, fill_value=0)
    value, by_user = float(screens.mean()), (screens - screens.mean()).groupby(users).sum()
    count = max(2, len(by_user))
    error = np.sqrt((by_user**2).sum() * count / (count - 1)) / len(screens)
    margin = float(t.ppf(0.975, count - 1) * error)
    return Interval(value, value - margin, value + margin)
