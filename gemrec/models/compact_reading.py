"""How the compact backbone answers a search.

A single request's time goes on the number of tensor operations and not on their size, so whatever
depends on the weights alone is worked out once.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gemrec.decoding.frontier import Choices
from gemrec.models.companions import Companions
from gemrec.models.config import ModelConfig
from gemrec.models.devices import array, tensor

_FAINT = 0.05  # older steps are not worth looking up
_DENSE_SHARE = 0.05  # of all user-item pairs, past which scoring them all is the quicker way


def code_logits(context: Tensor, head: list[Tensor]) -> Tensor:
    """A residual `feed_forward` and the tied code embeddings, on state + mode + prefix."""
    gain, shift, up, up_bias, down, down_bias, codes = head
    hidden = F.linear(torch.layer_norm(context, gain.shape, gain, shift), up, up_bias).relu_()
    return F.linear(context + F.linear(hidden, down, down_bias), codes)


@dataclass(frozen=True)
class Frozen:
    heads: list[list[Tensor]]
    prefixes: tuple[Tensor, ...]  # by level, what each code adds to the context
    modes: tuple[Tensor, ...]
    vectors: Tensor  # [items, width]
    lengths: np.ndarray
    repeat: np.ndarray  # [flag, age]
    companions: Companions
    config: ModelConfig


@dataclass(frozen=True)
class CompactReading:
    model: Frozen
    state: Tensor  # [users, width]
    ad_logit: np.ndarray
    query: Tensor
    seen: np.ndarray  # [users, steps], padded with -1
    repeat_bias: np.ndarray
    recency: np.ndarray  # each organic step's weight

    def cursor(self, users: np.ndarray, *, is_ad: bool) -> "CompactCursor":
        context = _rows(self.state, users) + self.model.modes[int(is_ad)]
        return CompactCursor(self, 0, users, context)

    def rescore(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        config = self.model.config
        scores = config.rescoring * self.item_scores(users, items)
        return scores + config.co_occurrence * np.log1p(self.co_occurrences(users, items))

    def co_occurrences(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """With the history's latest items. A seen item gets none: it was counted with them."""
        seen = self.seen[users]
        pair, step = (self.recency > _FAINT)[users].nonzero()
        counts = self.model.companions.between(seen[pair, step], items[pair])
        total = np.bincount(pair, counts * self.recency[users[pair], step], len(items))
        return total * (seen != items[:, None]).all(1)

    def item_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        vectors = self.model.vectors
        if len(items) > _DENSE_SHARE * len(self.seen) * len(self.model.lengths):
            products = array(self.query @ vectors.T)[users, items]
        else:
            products = array(torch.linalg.vecdot(_rows(self.query, users), _rows(vectors, items)))
        scores = products / self.model.lengths[items]
        pair, step = (self.seen[users] == items[:, None]).nonzero()
        return scores + np.bincount(pair, self.repeat_bias[users[pair], step], len(items))


@dataclass(frozen=True)
class CompactCursor:
    reading: CompactReading
    level: int
    user: np.ndarray
    context: Tensor

    def extend(self, rows: np.ndarray, codes: np.ndarray) -> "CompactCursor":
        prefixes, context = self.reading.model.prefixes, self.context
        if self.level < len(prefixes):
            context = _rows(context, rows).add_(_rows(prefixes[self.level], codes))
        return CompactCursor(self.reading, self.level + 1, self.user[rows], context)

    def logits(self, choices: Choices) -> np.ndarray:
        if choices.item is not None:
            return self.reading.item_scores(self.user[choices.rows][choices.owner], choices.item)
        is_all = len(choices.rows) == len(self.user)
        context = self.context if is_all else _rows(self.context, choices.rows)
        logits = code_logits(context, self.reading.model.heads[self.level]).cpu().numpy()
        return logits.take(choices.owner * logits.shape[1] + choices.code).astype(np.float64)


def _rows(table: Tensor, rows: np.ndarray) -> Tensor:
    return table.index_select(0, tensor(rows, table.device))
