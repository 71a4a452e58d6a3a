"""Fill a batch of screens, and describe each as the log keeps it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gemrec.errors import RequestError
from gemrec.limits import KEPT_HISTORY
from gemrec.server.auction import Auction
from gemrec.server.messages import ScreenRequest
from gemrec.server.money import millionths
from gemrec.server.state import log, users
from gemrec.server.tokens import new_request_id
from gemrec.serving.inputs import Ad, Bid, Event, Step
from gemrec.serving.ranker import Ranker
from gemrec.serving.responses import Placement
from gemrec.serving.screens import UserScores

SPARE = 10  # organic items past the screen's end, and ads, that are logged as candidates

_RANKED_BIDS = 100
_OPTIONS = ("ad_load", "exclude", "eligible", "exclude_seen", "max_ads", "min_gap")


def as_history(steps: Sequence[users.Step]) -> list[Step]:
    return [Ad(item, at) if is_ad else Event(item, at, kind) for item, at, kind, is_ad in steps]


def as_steps(history: Sequence[Any]) -> list[users.Step]:
    """From a history that has been checked, and so has its times in seconds."""
    return [
        users.Step(step)
        if isinstance(step, str)
        else users.Step(step.item_id, step.time, getattr(step, "kind", None), isinstance(step, Ad))
        for step in history
    ]


@dataclass(frozen=True)
class Screens:
    """What one batch is served with."""

    auction: Auction
    ranker: Ranker | None
    version: str
    now: float
    random: np.random.Generator

    def fill(
        self, asked: Sequence[ScreenRequest], histories: Sequence[list[Step]], randomise: float
    ) -> list[log.Screen | Exception]:
        """A request that cannot be answered fails alone."""
        scored = self.auction.model.score(histories, [self.now] * len(asked))
        filled: list[log.Screen | Exception] = []
        for request, history, scores in zip(asked, histories, scored, strict=True):
            try:
                filled.append(self._one(request, history, scores, self.random.random() < randomise))
            except RequestError as error:
                filled.append(error)
        return filled

    def _one(
        self, request: ScreenRequest, history: list[Step], scores: UserScores, is_randomised: bool
    ) -> log.Screen:
        model, bids = self.auction.model, self.auction.bids(self.now)
        options = {name: getattr(request, name) for name in (*_OPTIONS, "first_ad_position")}
        options = {name: value for name, value in options.items() if value is not None}
        organic = _organic(request, scores)
        if self.ranker:
            offers = _offers(request, scores, bids, _RANKED_BIDS)
            placed = self._ranked(self.ranker, history, offers, request.n, options)
        else:
            offers = _offers(request, scores, bids, SPARE)
            placed = scores.screen(bids, request.n, **options)
        propensity = None
        if is_randomised:
            placed, propensity = _redrawn(placed, organic, self.random)

        # The first bid on an item stands for it: the winning one, or else the highest.
        lines: dict[tuple[str, str], Bid | None] = {(p.item_id, p.business): p.bid for p in placed}
        for item in organic:
            lines.setdefault((item, "organic"), None)
        for offer in offers:
            lines.setdefault((offer.item_id, "ad"), offer)
        items = [item for item, _ in lines]
        rows = np.array([model.catalogue.row_of.get(item, -1) for item in items], np.int64)
        raw = scores.clicks.of(rows) * (rows >= 0)  # a ranker has a catalogue of its own
        at_top, weights = model.click_rates.calibrated(raw), model.click_rates.weights(request.n)

        exposures = []
        for one, p, chance, weight in zip(
            placed, raw.tolist(), at_top.tolist(), weights, strict=False
        ):
            predicted = weight * chance if one.click_probability is None else one.click_probability
            shown = log.Exposure(
                item_id=one.item_id, business=one.business, p=p, predicted=predicted
            )
            if sale := self.auction.sale(one):
                shown["sale"] = sale
            elif propensity and one.business == "organic":
                shown["propensity"] = propensity
            exposures.append(shown)
        return log.Screen(
            request_id=new_request_id(self.now),
            requested_at=self.now,
            user_id=request.user_id,
            model_version=self.version,
            ad_load=options.get("ad_load", None if self.ranker else model.default_ad_load),
            is_randomised=is_randomised,
            history=[s if isinstance(s, str) else s.item_id for s in history[-KEPT_HISTORY:]],
            exposures=exposures,
            candidates={
                "item_id": items,
                "business": [business for _, business in lines],
                "score": at_top.tolist(),
                "bid": [bid and millionths(bid.amount) for bid in lines.values()],
                "advertiser": [bid and bid.advertiser for bid in lines.values()],
                "campaign": [bid and bid.campaign for bid in lines.values()],
            },
        )

    def _ranked(
        self, ranker: Ranker, history: list[Step], bids: list[Bid], n: int, options: dict[str, Any]
    ) -> list[Placement]:
        """A ranker has no table of ad loads, so a request's is a limit on its ads."""
        options = dict(options)
        if options.pop("exclude_seen", None) is not None:
            raise RequestError("exclude_seen cannot be set while a ranker fills the screens.")
        if (load := options.pop("ad_load", None)) is not None:
            options["max_ads"] = min(math.ceil(round(load * n, 9)), options.get("max_ads", n))
        known = [bid for bid in bids if bid.item_id in ranker.catalogue.row_of]
        return ranker.screen(history, known, n, time=self.now, **options)


def _offers(request: ScreenRequest, scores: UserScores, bids: Any, count: int) -> list[Bid]:
    """The best bids by probability × amount, less those that the request rules out."""
    offers, _ = scores.best_ads(bids, count)
    barred, eligible = set(request.exclude or ()), request.eligible
    if eligible is not None:
        barred |= {offer.item_id for offer in offers}.difference(eligible)
    return [offer for offer in offers if offer.item_id not in barred]


def _organic(request: ScreenRequest, scores: UserScores) -> list[str]:
    count = request.n + SPARE
    if not request.exclude and request.exclude_seen is None:
        return scores.best(count)[0]
    ad_free = scores.screen(None, count, exclude=request.exclude, exclude_seen=request.exclude_seen)
    return [placed.item_id for placed in ad_free]


def _redrawn(
    placed: list[Placement], organic: list[str], random: np.random.Generator
) -> tuple[list[Placement], float | None]:
    """Draw the organic positions evenly from their own items and the spare ones.

    Ads stay where they won, so their prices hold. Also returns each drawn item's propensity.
    """
    shown = {one.item_id for one in placed}
    pool = [one.item_id for one in placed if one.business == "organic"]
    pool += [item for item in organic if item not in shown][:SPARE]
    drawn = (pool[at] for at in random.permutation(len(pool)))
    redrawn = [
        replace(one, item_id=next(drawn), click_probability=None, bid=None)
        if one.business == "organic"
        else one
        for one in placed
    ]
    return redrawn, 1 / len(pool) if pool else None
