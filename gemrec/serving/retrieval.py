"""The first stage: candidates from GEM-Rec's organic and ad heads, and trending cards."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gemrec.models.ugr.features import USER_SPAN, unit_texts, user_embedding
from gemrec.models.ugr.requests import recent
from gemrec.serving.inputs import History
from gemrec.serving.recommender import Recommender
from gemrec.settings.slates import CandidatesConfig

TRENDING_SHARE = 0.05  # the most popular items, which are the ones that have a trending card


@dataclass(frozen=True)
class Retrieved:
    """One business line's candidates, one per element."""

    request: np.ndarray
    row: np.ndarray
    score: np.ndarray


class Retriever:
    def __init__(self, model: Recommender, config: CandidatesConfig) -> None:
        self.model, self.config, self._texts = model, config, torch.empty(0)

    def __call__(
        self,
        histories: Sequence[History],
        advertised: Collection[str],
        extra: int = 0,
        *,
        keeps_seen: bool = False,
    ) -> dict[str, Retrieved]:
        """Each line's unseen candidates, at λ = 0: who bids matters, and never how much.

        `extra` more organic items are retrieved, for a caller who needs more or will drop some.
        """
        seen = [self.rows(history) for history in histories]
        embeddings = user_embedding(self.texts, recent(seen, USER_SPAN))
        lines = {"organic": self.model.retrieve(histories, self.config.organic + extra)}
        if advertised and self.config.ads:
            # The ad head learnt from past auctions, so its scores carry old bids. Drop them.
            rows, _ = self.model.retrieve(histories, self.config.ads, ads=True, among=[*advertised])
            lines["ad"] = rows, (self.texts[rows + 1] @ embeddings[..., None])[..., 0].numpy()
        if self.config.trending:
            cards = self.trending[self.model.bundle.is_available[self.trending.numpy()]]
            affinity = embeddings @ self.texts[cards + 1].T
            scores, best = affinity.topk(min(self.config.trending, len(cards)))
            lines["trending"] = cards[best].numpy(), scores.numpy()
        barred = [[] for _ in seen] if keeps_seen else seen
        return {business: _unseen(*line, barred) for business, line in lines.items()}

    def rows(self, history: History) -> list[int]:
        row_of = self.model.catalogue.row_of
        ids = (getattr(step, "item_id", step) for step in history)
        return [row_of[item] for item in ids if item in row_of]

    def affinities(self, history: History, rows: Sequence[int]) -> np.ndarray:
        """The score that these items would have as ads."""
        embedding = user_embedding(self.texts, recent([self.rows(history)], USER_SPAN))[0]
        return (self.texts[np.add(rows, 1)] @ embedding).numpy().astype(np.float64)

    def is_available(self, item: str) -> bool:
        return bool(self.model.bundle.is_available[self.model.catalogue.row_of[item]])

    @property
    def texts(self) -> Tensor:
        """They are made again once items have been added."""
        if len(self._texts) <= len(self.model.catalogue):
            self._texts = unit_texts(self.model.catalogue.features)
        return self._texts

    @cached_property
    def trending(self) -> Tensor:
        popularity = torch.tensor(self.model.catalogue.popularity)
        count = max(self.config.trending, round(TRENDING_SHARE * len(popularity)))
        return popularity.argsort(descending=True, stable=True)[:count]


def _unseen(rows: np.ndarray, scores: np.ndarray, seen: list[list[int]]) -> Retrieved:
    is_new = np.array([~np.isin(line, [-1, *past]) for line, past in zip(rows, seen, strict=True)])
    return Retrieved(is_new.nonzero()[0], rows[is_new], scores[is_new].astype(np.float64))
