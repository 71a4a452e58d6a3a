"""Experiment 3: three systems replay the test requests before the simulated user.

Outcomes are the user model's expected values, so arms differ by their screens and not by luck.
"""

from dataclasses import replace
from typing import Any

import pandas as pd

from gemrec import sql
from gemrec.evaluation.slates.auction import Policy
from gemrec.market_sim.slates import marketplace
from gemrec.market_sim.slates.config import LoggingConfig, UserConfig
from gemrec.models.ugr.log import SlateLog
from gemrec.models.ugr.requests import AD, FIRST_BUSINESSES, ORGANIC
from gemrec.models.ugr.search import generate_among

OUTCOMES = ("clicks", "purchases", "gmv", "ad_spend")
COMPARISONS = (("blended", "staged"), ("unified", "staged"), ("unified", "blended"))
Z_95 = 1.96


def arms(
    db: sql.Database, log: SlateLog, policy: Policy, logging: LoggingConfig, seed: int
) -> dict[str, pd.DataFrame]:
    """Each arm's screens. The blender admits as many ads as unified UGR shows.

    The staged system runs without the noise that it logs with, which would only handicap it.
    """
    requests, rules = log.test.requests, policy.rules
    unified = log.rows(policy(log.test))
    ads = int((unified.business == FIRST_BUSINESSES[AD]).sum())

    def blend() -> pd.DataFrame:
        marketplace.blend(db, replace(logging, ad_noise=0.0), rules, ads, seed)
        return db.table("screens").df()

    sql.build(db, "slates/line_order", seed=seed, noise=0.0)
    staged = blend()
    is_organic = requests.is_real & (requests.business == ORGANIC)
    organic = generate_among(
        policy.generator, policy.evaluator, requests, log.test.bids, rules, is_organic
    )
    marketplace.prefer(db, log.rows(organic))
    return {"staged": staged, "blended": blend(), "unified": unified}


def compare(
    db: sql.Database, screens: dict[str, pd.DataFrame], user: UserConfig, seed: int
) -> dict[str, Any]:
    """Each arm's outcomes per screen, and the lifts between arms."""
    users = {arm: marketplace.outcomes(db, rows, user, seed) for arm, rows in screens.items()}
    return {
        "arms": {arm: per_screen(table) for arm, table in users.items()},
        "lifts": {
            f"{arm}_vs_{base}": {
                name: lift(users[arm][name], users[base][name]) for name in OUTCOMES
            }
            for arm, base in COMPARISONS
        },
    }


def per_screen(users: pd.DataFrame) -> dict[str, float]:
    totals = users.sum()
    shares = {
        "ad_load": totals.ads / totals.positions,
        "card_load": totals.cards / totals.positions,
    }
    return shares | {name: totals[name] / totals.screens for name in OUTCOMES}


def lift(arm: pd.Series, base: pd.Series) -> dict[str, float] | None:
    """Σ arm / Σ base − 1 over the same users, with its 95% interval by the delta method."""
    if not base.sum():
        return None
    ratio = arm.sum() / base.sum()
    margin = Z_95 * (arm - ratio * base).sem() / base.mean()
    return {"lift": ratio - 1, "low": ratio - 1 - margin, "high": ratio - 1 + margin}
