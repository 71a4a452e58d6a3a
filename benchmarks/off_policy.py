"""How often off-policy intervals cover the truth, and whether they put five policies in order.

The logs are simulated. Each search shows 4 of its 8 hotels, two of which are ads, drawn by a
Plackett-Luce policy whose chance of each hotel at each position is computed exactly.
"""

import itertools
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from scipy.stats import kendalltau

from benchmarks import hotel_logs as hotels
from gemrec.evaluation.off_policy import PLACEMENT, estimate
from gemrec.settings import resolve
from gemrec.stages.slates.estimate import with_predictions

LOGS, REQUESTS, OFFERED, LENGTH = 100, 2000, 8, 4
TRUTH_REQUESTS = 200_000
POLICIES = {
    "truth": lambda rows: rows.truth,
    "cheapest": lambda rows: -rows.price,
    "ads first": lambda rows: rows.truth * (1 + 20 * rows.bid.fillna(0)),
    "nearest": lambda rows: -rows.distance,
    "worst": lambda rows: -rows.truth,
}
_ORDERS = np.array(list(itertools.permutations(range(OFFERED), LENGTH - 1)))


def searches(count: int, seed: int) -> pd.DataFrame:
    rows = hotels.searches(count, seed, personal=True, page=OFFERED)
    is_ad = rows.index % OFFERED < 2
    bids = np.random.default_rng([seed, 1]).lognormal(0, 0.4, len(rows))
    return rows.assign(
        business=np.where(is_ad, "ad", "organic"),
        bid=np.where(is_ad, bids, np.nan),
        pctr=np.where(is_ad, 0.2, np.nan),
    )


def screens(rows: pd.DataFrame, scores: pd.Series | np.ndarray) -> pd.DataFrame:
    """The best hotels by `scores`. An ad pays four fifths of its bid."""
    places = (-np.asarray(scores)).reshape(-1, OFFERED).argsort(1).argsort(1).flatten() + 1
    shown = rows.assign(position=places, price=0.8 * rows.bid.fillna(0))[places <= LENGTH]
    return shown.assign(chance=shown.truth * shown.position**-hotels.POSITION_BIAS)


def marginals(weights: np.ndarray) -> np.ndarray:
    """[requests, items, positions] under Plackett-Luce, by summing over every prefix."""
    found = []
    for step in range(LENGTH):
        prefixes = np.unique(_ORDERS[:, :step], axis=0) if step else _ORDERS[:1, :0]
        chosen = weights[:, prefixes]
        left = weights.sum(1)[:, None, None] - chosen.cumsum(2) + chosen
        chance = (chosen / left).prod(2) / (weights.sum(1)[:, None] - chosen.sum(2))
        found.append(weights * (chance @ ~(prefixes[..., None] == np.arange(OFFERED)).any(1)))
    return np.stack(found, 2)


def randomised_log(rows: pd.DataFrame, seed: int) -> dict[str, pd.DataFrame]:
    rng, weights = np.random.default_rng([seed, 2]), np.exp(0.25 * rows.stars.to_numpy())
    shown = screens(rows, np.log(weights) + rng.gumbel(size=len(rows)))
    chances = marginals(weights.reshape(-1, OFFERED)).reshape(len(rows), LENGTH)
    exposures = shown[[*PLACEMENT, "price"]].assign(
        is_clicked=rng.random(len(shown)) < shown.chance,
        is_purchased=False,
        dwell_seconds=np.nan,
        propensity=chances[shown.index, shown.position - 1],
    )
    requests = hotels.tables(rows)["requests"]
    numbers = rows[hotels.OFFERED].select_dtypes(["number", "bool"]).astype(float)
    return {
        "requests": requests.assign(
            nights=requests.nights.astype(float),
            history=[[]] * len(requests),
            user_id=requests.request_id,
        ),
        "candidates": rows[
            ["request_id", "item_id", "business", "pctr", "bid", "kind", "country"]
        ].assign(score=np.nan, **numbers),
        "exposures": exposures,
    }


def true_values(rows: pd.DataFrame) -> pd.DataFrame:
    """Clicks and revenue per screen, by policy."""
    shown = {name: screens(rows, scores(rows)) for name, scores in POLICIES.items()}
    totals = {
        n: {"clicks": s.chance.sum(), "revenue": s.chance @ s.price} for n, s in shown.items()
    }
    return pd.DataFrame(totals).T * OFFERED / len(rows)


def estimates(seed: int, requests: int = REQUESTS) -> list[dict[str, object]]:
    rows = searches(requests, seed)
    log = randomised_log(rows, seed)
    made = pd.concat(
        screens(rows, scores(rows))[[*PLACEMENT, "price"]].assign(policy=name)
        for name, scores in POLICIES.items()
    )
    with TemporaryDirectory() as scratch:
        for name, table in log.items():
            table.to_parquet(Path(scratch, f"{name}.parquet"), index=False)
        made = with_predictions(Path(scratch), made, resolve().slates)
    return [
        {"log": seed, "policy": policy, "of": of, "by": by, **vars(interval)}
        for policy, part in made.groupby("policy")
        for found in [estimate(log["requests"], log["exposures"], part)]
        for of in ("clicks", "revenue")
        for by in ("self_normalised", "doubly_robust")
        if (interval := getattr(getattr(found, of), by))
    ]


def main() -> None:
    torch.set_num_threads(1)
    truth = true_values(searches(TRUTH_REQUESTS, LOGS))
    found = pd.DataFrame([row for seed in range(LOGS) for row in estimates(seed)])
    found["truth"] = truth.stack()[pd.MultiIndex.from_frame(found[["policy", "of"]])].to_numpy()
    found["covers"] = (found.low <= found.truth) & (found.truth <= found.high)
    print(f"True values per screen, simulated\n{truth.round(3)}\n")
    print(f"Of {LOGS} logs: intervals that cover the truth, and that were given")
    print(found.pivot_table("covers", "policy", ["of", "by"], ["sum", "count"]).to_string())
    taus = found.groupby(["of", "by", "log"]).apply(lambda x: kendalltau(x.value, x.truth)[0])
    summary = {
        "mean Kendall's τ": taus.groupby(["of", "by"]).mean(),
        "lowest": taus.groupby(["of", "by"]).min(),
        "exact orders": (taus > 0.999).groupby(["of", "by"]).sum(),
        "mean half-width": ((found.high - found.low) / 2).groupby([found.of, found.by]).mean(),
    }
    print(pd.DataFrame(summary).round(3))


if __name__ == "__main__":
    main()
