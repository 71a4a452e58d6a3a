"""What α does to the screens, the α that keeps an ad load, and an audit of the prices."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from gemrec.evaluation.slates.metrics import offline_metrics
from gemrec.models.ugr.config import ScreenConfig
from gemrec.models.ugr.evaluator import ListEvaluator
from gemrec.models.ugr.generator import Generator
from gemrec.models.ugr.log import SlateLog
from gemrec.models.ugr.requests import EMPTY, LoggedScreens, take
from gemrec.models.ugr.search import Screens, generate, logits_along, step_scores

LARGEST_BOOST = 32.0  # in logits for an ad of mean eCPM: α is sought below this
SOLVER_STEPS = 10
SOLVER_REQUESTS = 2000
BISECTIONS = 50
PRICE_TOLERANCE = 1e-4  # as a share of the bid
RAISE = 1.25  # the audit multiplies a shown ad's bid by this


@dataclass(frozen=True)
class Policy:
    """Everything that decides a screen."""

    generator: Generator
    evaluator: ListEvaluator
    rules: ScreenConfig

    def at(self, alpha: float) -> "Policy":
        return replace(self, rules=replace(self.rules, alpha=alpha))

    def __call__(self, log: LoggedScreens) -> Screens:
        return generate(self.generator, self.evaluator, log.requests, log.bids, self.rules)


def ad_load(log: LoggedScreens, lists: Tensor) -> float:
    """The share of the filled positions that hold an ad."""
    return float(take(log.requests.is_ad, lists).sum() / (lists != EMPTY).sum())


def calibrated(policy: Policy, log: SlateLog) -> Policy:
    """`policy` with its own α, or else the one that gives the logged ad load on validation."""
    if policy.rules.alpha is not None:
        return policy
    if not log.mean_ecpm:
        return policy.at(0.0)
    sample = log.validation[:SOLVER_REQUESTS]
    target = ad_load(sample, sample.shown)
    low, high = 0.0, LARGEST_BOOST / log.mean_ecpm
    for _ in range(SOLVER_STEPS):
        middle = (low + high) / 2
        is_short = ad_load(sample, policy.at(middle)(sample).lists) < target
        low, high = (middle, high) if is_short else (low, middle)
    return policy.at((low + high) / 2)


def describe(log: LoggedScreens, screens: Screens) -> dict[str, float]:
    """Ad load, spend per screen at the upstream pCTR, and how often a price was clipped."""
    is_ad = take(log.requests.is_ad, screens.lists)
    prices, thresholds = screens.prices[is_ad], screens.thresholds[is_ad]
    metrics = offline_metrics(log, screens.lists, log.requests.rank)
    return {
        "ad_load": ad_load(log, screens.lists),
        "predicted_spend": float((take(log.requests.pctr, screens.lists) * screens.prices).sum())
        / len(log),
        "ipv_ndcg": float(metrics["ipv_ndcg"].nanmean()),
        "clipped_to_reserve": float((thresholds < prices).double().mean()),
        "clipped_to_bid": float((thresholds > prices).double().mean()),
    }


def audit(policy: Policy, log: LoggedScreens, screens: Screens) -> dict[str, Any]:
    """Check every screen's rules and prices, and replay it with one ad's bid raised."""
    rules, lists = policy.rules, screens.lists
    is_ad, bids = take(log.requests.is_ad, lists), take(log.bids, lists)
    is_in_range = (screens.prices >= rules.reserve) & (screens.prices <= bids)
    errors = (screens.prices - _lowest_winning_bids(policy, log, lists)).abs()
    faults = {
        "screens_breaking_rules": int(_breaks_rules(log, lists, rules).sum()),
        "prices_out_of_range": int((is_ad & ~is_in_range).sum()),
        "prices_off_threshold": int((is_ad & (errors > PRICE_TOLERANCE * bids)).sum()),
    }
    counts = {"passed": not any(faults.values()), "screens": len(log), "ads": int(is_ad.sum())}
    return counts | faults | (_after_a_raise(policy, log, lists) if is_ad.any() else {})


def _breaks_rules(log: LoggedScreens, lists: Tensor, rules: ScreenConfig) -> Tensor:
    is_ad, items = take(log.requests.is_ad, lists), take(log.requests.item, lists, EMPTY)
    places = torch.arange(rules.length)
    distance = places[None] - places[:, None]
    repeats = (items[:, :, None] == items[:, None]) & (items != EMPTY)[:, None]
    crowded = is_ad[:, :, None] & is_ad[:, None] & (distance <= rules.min_gap)
    return (
        ((repeats | crowded) & (distance > 0)).any((1, 2))
        | (is_ad.sum(1) > rules.max_ads)
        | is_ad[:, : rules.first_ad_position - 1].any(1)
    )


def _lowest_winning_bids(policy: Policy, log: LoggedScreens, lists: Tensor) -> Tensor:
    """[requests, length]: by bisection between the reserve and the bid, with no price formula."""
    logits = logits_along(policy.generator, log.requests, lists)
    found = log.bids.new_zeros(lists.shape)
    for step, is_ad in enumerate(take(log.requests.is_ad, lists).T):
        part, own = log[is_ad], lists[is_ad, step, None]
        state = logits[is_ad, step, None], lists[is_ad, None, :step], part.requests
        high = part.bids.gather(1, own)
        low = torch.full_like(high, policy.rules.reserve)
        for _ in range(BISECTIONS if is_ad.any() else 0):
            middle = (low + high) / 2
            scores = step_scores(*state, part.bids.scatter(1, own, middle), policy.rules)[:, 0]
            wins = scores.gather(1, own) >= scores.amax(1, keepdim=True)
            low, high = torch.where(wins, low, middle), torch.where(wins, middle, high)
        found[is_ad, step] = high[:, 0]
    # Where a bid adds nothing to the score, it cannot buy the step: the price is the reserve.
    matters = (policy.rules.alpha or 0.0) * take(log.requests.pctr, lists) > 0
    return found.where(matters, policy.rules.reserve)


def _after_a_raise(policy: Policy, log: LoggedScreens, lists: Tensor) -> dict[str, float]:
    """Of each screen's first ad: the shares that a higher bid takes off the screen, or down it."""
    is_ad = take(log.requests.is_ad, lists)
    has_ad = is_ad.any(1)
    part, before = log[has_ad], is_ad[has_ad].byte().argmax(1)
    own = lists[has_ad].gather(1, before[:, None])
    raised = replace(part, bids=part.bids.scatter(1, own, RAISE * part.bids.gather(1, own)))
    is_own = policy(raised).lists == own
    return {
        "raise": RAISE,
        "dropped_after_raise": float((~is_own.any(1)).double().mean()),
        "lower_after_raise": float((is_own.byte().argmax(1) > before).double().mean()),
    }
