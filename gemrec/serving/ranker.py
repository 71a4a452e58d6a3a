"""The saved UGR ranker, as a Python object."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from gemrec.bundles import ranker as bundle
from gemrec.bundles.locations import bundle_folder
from gemrec.errors import RequestError
from gemrec.models.ugr.architecture import Architecture
from gemrec.models.ugr.click_curve import ClickCurve
from gemrec.models.ugr.config import ScreenConfig
from gemrec.models.ugr.requests import EMPTY, Candidates, arrange, recent, spread
from gemrec.models.ugr.search import generate
from gemrec.serving.ranker_requests import RankRequest, Rules, parse
from gemrec.serving.recommender import load
from gemrec.serving.requests import History
from gemrec.serving.retrieval import Retriever


@dataclass(frozen=True)
class Placement:
    position: int  # from 1
    item_id: str
    business: str
    price: float  # per click; 0 unless the business is "ad"


def load_ranker(location: str | os.PathLike[str]) -> "Ranker":
    """Open a ranker saved by `gemrec slates`: its folder, or its MLflow URI."""
    return Ranker(bundle_folder(location))


class Ranker:
    """Generates and prices whole screens. Every call may override the saved `rules`."""

    def __init__(self, folder: Path) -> None:
        self.description = saved = bundle.describe(folder)
        self.rules = saved.screen
        first_stage = load(folder / bundle.RETRIEVER)
        self.catalogue = first_stage.catalogue
        self._retriever = Retriever(first_stage, saved.candidates)
        architecture = Architecture(saved.model, self.rules.length, saved.inputs, self.catalogue)
        self._generator, self._evaluator = architecture.generator(), architecture.evaluator()
        bundle.load_weights(folder, nn.ModuleList([self._generator, self._evaluator]))

    def rank(
        self,
        history: History,
        candidates: Sequence[Mapping[str, Any]],
        *,
        context: Mapping[str, float | None] | None = None,
        **rules: Any,
    ) -> list[Placement]:
        """The screen for these candidates, which is short if the legal ones run out.

        A candidate has an `item_id`, a `business`, a `score` and, if it is an ad, `pctr` and `bid`.
        """
        request = parse(RankRequest, history=history, candidates=candidates, context=context or {})
        return self._place(request, self._amended(rules))

    def screen(
        self,
        history: History,
        bids: Mapping[str, float] | None = None,
        *,
        context: Mapping[str, float | None] | None = None,
        **rules: Any,
    ) -> list[Placement]:
        """The screen from GEM-Rec's own retrieval. `bids` are per click; with none, no ads."""
        request = parse(RankRequest, history=history, candidates=[], context={})
        book = self._retriever.model.bid_book({} if bids is None else bids)
        reserve = self._amended(rules).reserve
        advertised = [item for item, bid in book.items() if bid > 0 and bid >= reserve]
        candidates = []
        for business, line in self._retriever([request.history], advertised).items():
            for row, score in zip(line.row, line.score, strict=True):
                item_id = self.catalogue.ids[row]
                offer = {"item_id": item_id, "business": business, "score": score}
                if business == "ad":
                    offer |= {"pctr": self._click_curve()(score), "bid": book[item_id]}
                if business in self.description.inputs.businesses:
                    candidates.append(offer)
        return self.rank(request.history, candidates, context=context, **rules)

    def _place(self, request: RankRequest, rules: ScreenConfig) -> list[Placement]:
        offers, inputs, row_of = request.candidates, self.description.inputs, self.catalogue.row_of
        self._check(request)
        if not offers:
            return []
        number = {item: n for n, item in enumerate(sorted({offer.item_id for offer in offers}))}
        flat = Candidates(
            request=np.zeros(len(offers), np.int64),
            item=np.array([number[offer.item_id] for offer in offers]),
            row=np.array([row_of.get(offer.item_id, -1) for offer in offers]),
            business=np.array([inputs.businesses.index(offer.business) for offer in offers]),
            score=np.array([offer.score for offer in offers]),
            pctr=np.array([offer.pctr or 0.0 for offer in offers]),
        )
        past = [row_of[item] for item in request.history if item in row_of]
        context = np.array([[request.context.get(name) for name in inputs.contexts]], float)
        requests, source = arrange(
            flat, recent([past], self.description.model.history), inputs.standardise(context)
        )
        bids = spread(np.array([offer.bid or 0.0 for offer in offers]), source)
        screen = generate(self._generator, self._evaluator, requests, bids, rules)
        chosen = [offers[source[0, slot]] for slot in screen.lists[0].tolist() if slot != EMPTY]
        return [
            Placement(step + 1, offer.item_id, offer.business, float(screen.prices[0, step]))
            for step, offer in enumerate(chosen)
        ]

    def _check(self, request: RankRequest) -> None:
        inputs = self.description.inputs
        lines = {offer.business for offer in request.candidates}
        for kind, given, known in (
            ("business line", lines, inputs.businesses),
            ("context feature", set(request.context), inputs.contexts),
        ):
            if unknown := given.difference(known):
                choices = ", ".join(known) or "none"
                raise RequestError(f"Unknown {kind} {min(unknown)!r}. This ranker has: {choices}.")
        if "ad" in lines:
            self._click_curve()

    def _click_curve(self) -> ClickCurve:
        if self.description.click_curve is None:
            raise RequestError("This ranker was trained on a log with no ads, so it takes none.")
        return self.description.click_curve

    def _amended(self, changes: Mapping[str, Any]) -> ScreenConfig:
        adjustable = [field.name for field in fields(ScreenConfig) if field.name != "length"]
        if unknown := changes.keys() - adjustable:
            raise RequestError(
                f"Unknown rule {min(unknown)!r}. Choose from: {', '.join(adjustable)}."
            )
        given = {name: value for name, value in changes.items() if value is not None}
        return parse(Rules, rules=asdict(self.rules) | given).rules
