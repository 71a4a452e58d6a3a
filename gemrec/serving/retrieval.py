"""The first stage: candidates from GEM-Rec's organic and ad heads, and trending cards."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gemrec.models.ugr.features import USER_SPAN, unit_texts, user_embedding
from gemrec.models.ugr.requests import recent
from gemrec.serving.recommender import Recommender
from gemrec.settings.slates import CandidatesConfig

TRENDING_SHARE = 0.05  # the most popular items, which are the ones that have a trending card


@dataclass(frozen=True)
class Retrieved:
    """One business line's candidates, one per element."""

    request: np.ndarray
    row: np.ndarray
    score: np.ndarray


@dataclass(frozen=True)
class Retriever:
    model: Recommender
    config: CandidatesConfig

    def __call__(
        self, histories: Sequence[Sequence[str]], advertised: Collection[str]
    ) -> dict[str, Retrieved]:
        """Each line's unseen candidates, at λ = 0: who bids matters, and never how much."""
        row_of = self.model.catalogue.row_of
        seen = [[row_of[item] for item in history if item in row_of] for history in histories]
        embeddings = user_embedding(self.texts, recent(seen, USER_SPAN))
        lines = {"organic": self.model.retrieve(histories, self.config.organic)}
        if advertised and self.config.ads:
            # The ad head learnt from past auctions, so its scores carry old bids. Drop them.
            rows, _ = self.model.retrieve(histories, self.config.ads, ads=True, among=advertised)
            lines["ad"] = rows, (self.texts[rows + 1] @ embeddings[..., None])[..., 0].numpy()
        if self.config.trending:
            affinity = embeddings @ self.texts[self.trending + 1].T
            scores, best = affinity.topk(min(self.config.trending, len(self.trending)))
            lines["trending"] = self.trending[best].numpy(), scores.numpy()
        return {business: _unseen(*line, seen) for business, line in lines.items()}

    @cached_property
    def texts(self) -> Tensor:
        return unit_texts(self.model.catalogue.features)

    @cached_property
    def trending(self) -> Tensor:
        popularity = torch.tensor(self.model.catalogue.popularity)
        count = max(self.config.trending, round(TRENDING_SHARE * len(popularity)))
        return popularity.argsort(descending=True, stable=True)[:count]


def _unseen(rows: np.ndarray, scores: np.ndarray, seen: list[list[int]]) -> Retrieved:
    is_new = np.array([~np.isin(line, [-1, *past]) for line, past in zip(rows, seen, strict=True)])
    return Retrieved(is_new.nonzero()[0], rows[is_new], scores[is_new].astype(np.float64))
