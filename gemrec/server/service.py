"""One replica: its models, and its copy of the campaigns and items that the state holds."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
import sqlalchemy as sa

from gemrec.errors import GemrecError
from gemrec.server import stock, tokens, versions
from gemrec.server.auction import Auction
from gemrec.server.delivery import Delivery
from gemrec.server.events import Event
from gemrec.server.messages import ItemChange, ScreenRequest
from gemrec.server.metrics import Metrics
from gemrec.server.money import units
from gemrec.server.screens import Screens, as_history, as_steps
from gemrec.server.state import billing, campaigns, items, log, users
from gemrec.server.state.database import State, revision
from gemrec.server.traffic import Traffic
from gemrec.serving.ranker import Ranker, load_ranker
from gemrec.serving.recommender import Recommender, load

_log = logging.getLogger("gemrec.server")


@dataclass(frozen=True)
class Options:
    model: str
    ranker: str | None = None
    traffic: Traffic = Traffic()  # noqa: RUF009
    randomise: float = 0.0  # the share of screens
    seed: int | None = None


class Service:
    """Any thread may call it. The lock covers the models and all that is known of campaigns."""

    def __init__(
        self, state: State, options: Options, clock: Callable[[], float] = time.time
    ) -> None:
        self.state, self.options, self.clock, self.metrics = state, options, clock, Metrics()
        self._lock, self._embedding = Lock(), Lock()
        self._delivery = Delivery(options.traffic)
        self._random = np.random.default_rng(options.seed)
        self._revision = 0
        self._saved: dict[str, float] = {}
        self._versions: dict[str, versions.Version] = {}
        self._ranker: Ranker | None = None
        self.follow_model()
        self.follow_ranker()
        with self._lock, state.reading() as db:
            self._catch_up(db)
            self._delivery.observe(campaigns.recent_spend(db, clock()), clock(), is_past=True)

    @property
    def model(self) -> Recommender:
        return self._auction.model

    @property
    def version(self) -> str:
        """The model's, and after a plus the ranker's."""
        return "+".join(version.name for version in self._versions.values())

    def screens(self, asked: Sequence[ScreenRequest]) -> list[dict[str, Any] | Exception]:
        """An answer or an error for each request. The answers are in the log when it returns."""
        with self._lock:
            with self.state.reading() as db:
                self._catch_up(db)
                unsaid = {one.user_id for one in asked if one.user_id and one.history is None}
                kept = users.histories(db, unsaid)
            histories = [
                as_history(kept.get(one.user_id or "", [])) if one.history is None else one.history
                for one in asked
            ]
            screens = Screens(self._auction, self._ranker, self.version, self.clock(), self._random)
            filled = screens.fill(asked, histories, self.options.randomise)
        served = [screen for screen in filled if not isinstance(screen, Exception)]
        given = {
            one.user_id: as_steps(one.history)
            for one, screen in zip(asked, filled, strict=True)
            if one.user_id and one.history is not None and not isinstance(screen, Exception)
        }
        if served:
            log.write(self.state, served, given)
            self.metrics.served(served)
        return [one if isinstance(one, Exception) else self._answer(one) for one in filled]

    def record(self, events: Sequence[Event]) -> list[billing.Receipt]:
        receipts, totals = billing.record(self.state, events, self.clock())
        if totals:
            with self._lock:
                self._delivery.observe(totals, self.clock())
        for event, receipt in zip(events, receipts, strict=True):
            self.metrics.events.labels(event.type, receipt.status).inc()
        self.metrics.charged.inc(units(sum(receipt.charge for receipt in receipts)))
        return receipts

    def put_item(self, item_id: str, change: ItemChange) -> bool:
        """Whether it was added."""
        columns: dict[str, Any] = {}
        with self._embedding:
            self.catch_up()
            is_described = bool(change.text or change.title or change.embedding)
            if is_new := is_described and item_id not in self.model.catalogue.row_of:
                columns = stock.describe(self.model, item_id, change)
            if change.in_stock is not None:
                columns["is_available"] = change.in_stock
            items.put(self.state, item_id, **columns)
            self.catch_up()
        return is_new

    def multiplier(self, name: str) -> float:
        with self._lock:
            return self._delivery.multiplier(name, self.clock())

    def catch_up(self) -> None:
        """Take in changed campaigns and items, and the budgets that other replicas used up."""
        with self.state.reading() as db:
            exhausted = campaigns.recent_spend(db, self.clock(), exhausted=True)
        with self._lock, self.state.reading() as db:
            self._catch_up(db)
            self._delivery.observe(exhausted, self.clock())

    def pace(self) -> None:
        with self.state.reading() as db:
            spend = campaigns.recent_spend(db, self.clock())
        with self._lock:
            self._delivery.observe(spend, self.clock())
            self._delivery.pace(self.clock())
            now = {name: one.pacer.multiplier for name, one in self._delivery.accounts.items()}
        moved = {name: value for name, value in now.items() if value != self._saved.get(name, 1.0)}
        campaigns.save_multipliers(self.state, moved)
        self._saved = now

    def follow_model(self) -> None:
        """Load what the location holds now, if that is new. Until it works, the old one serves."""
        version = versions.current(self.options.model)
        if version != self._versions.get("model"):
            model = load(version.location)
            stocked_at = self._stock(model)
            model.score([[]])[0].screen(model.click_bids({}), 1)
            with self._lock:
                self._auction = Auction(model, self._delivery)
                self._adopt("model", version, stocked_at)

    def follow_ranker(self) -> None:
        if self.options.ranker is None:
            return
        version = versions.current(self.options.ranker)
        if version != self._versions.get("ranker"):
            ranker = load_ranker(version.location)
            if ranker.first_stage is None:
                raise GemrecError("This ranker has no first stage. Train it with --from.")
            stocked_at = self._stock(ranker.first_stage)
            ranker.screen([])
            with self._lock:
                self._ranker = ranker
                self._adopt("ranker", version, stocked_at)

    def _stock(self, model: Recommender) -> int:
        with self.state.reading() as db:
            at, rows = revision(db), items.changed(db)
        stock.apply(model, rows)
        return at

    def _adopt(self, part: str, version: versions.Version, stocked_at: int) -> None:
        if part in self._versions:
            _log.info("Now serving %s %s.", part, version.name)
        self._versions = self._versions | {part: version}
        self._revision = min(self._revision, stocked_at)
        self.metrics.model.info({"version": self.version})

    def _catch_up(self, db: sa.Connection) -> None:
        if (latest := revision(db)) == self._revision:
            return
        rows = items.changed(db, self._revision)
        stock.apply(self.model, rows)
        if self._ranker and self._ranker.first_stage:
            stock.apply(self._ranker.first_stage, rows)
        for name, campaign, multiplier in campaigns.changed(db, self._revision):
            self._auction.put(name, campaign, self.clock(), multiplier)
        self._revision = latest

    def _answer(self, screen: log.Screen) -> dict[str, Any]:
        request_id = screen["request_id"]
        shown = [
            {
                "position": position,
                "item_id": exposure["item_id"],
                "business": exposure["business"],
                "price": units(exposure["sale"]["price"]) if "sale" in exposure else 0.0,
                "token": tokens.sign(self.state.secret, request_id, position),
            }
            for position, exposure in enumerate(screen["exposures"], start=1)
        ]
        return {"request_id": request_id, "model_version": screen["model_version"], "items": shown}
