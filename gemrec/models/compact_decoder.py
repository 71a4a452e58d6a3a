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
from gemrec.models.catalogue import Catalogue
from gemrec.models.config import ModelConfig
from gemrec.models.devices import array, tensor

SIGNALS = ("co_occurrence", "text_similarity", "seen_bonus")  # the settings that weigh them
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
    catalogue: Catalogue
    config: ModelConfig


@dataclass(frozen=True)
class CompactUsers:
    model: Frozen
    state: Tensor  # [users, width]
    ad_logit: np.ndarray
    query: Tensor
    seen: np.ndarray  # [users, steps], padded with -1
    repeat_bias: np.ndarray
    recency: np.ndarray  # each organic step's weight

    def decoder_state(self, users: np.ndarray, *, is_ad: bool) -> "CompactState":
        context = _rows(self.state, users) + self.model.modes[int(is_ad)]
        temperature = self.model.config.ad_temperature if is_ad else 1.0
        return CompactState(self, 0, users, context, temperature)

    def rescore(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        config = self.model.config
        extra = np.array([getattr(config, name) for name in SIGNALS]) @ self.signals(users, items)
        return config.rescoring * self.item_scores(users, items) + extra

    def signals(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[SIGNALS, pairs]. A seen item has only the last: it would match the history by itself."""
        is_new = (self.seen[users] != items[:, None]).all(1)
        together, alike = self.co_occurrences(users, items), self.similarities(users, items)
        return np.array([np.log1p(together) * is_new, alike * is_new, ~is_new])

    def co_occurrences(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """With the history's latest organic items."""
        pair, step = (self.recency > _FAINT)[users].nonzero()
        counts = self.model.catalogue.co_occurrence.between(
            self.seen[users[pair], step], items[pair]
        )
        return np.bincount(pair, counts * self.recency[users[pair], step], len(items))

    def similarities(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The mean cosine between an item's text and the history's, the latest counting most."""
        texts = self.model.catalogue.unit_features
        weights = self.recency / (self.recency.sum(1, keepdims=True) + 1e-12)
        embeddings = (weights[:, None].astype(texts.dtype) @ texts[self.seen])[:, 0]
        return np.vecdot(embeddings.take(users, 0), texts.take(items, 0))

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
class CompactState:
    encoded: CompactUsers
    level: int
    user: np.ndarray
    context: Tensor
    temperature: float

    def extend(self, rows: np.ndarray, codes: np.ndarray) -> "CompactState":
        prefixes, context = self.encoded.model.prefixes, self.context
        if self.level < len(prefixes):
            context = _rows(context, rows).add_(_rows(prefixes[self.level], codes))
        return CompactState(
            self.encoded, self.level + 1, self.user[rows], context, self.temperature
        )

    def logits(self, choices: Choices) -> np.ndarray:
        logits = self._trained_logits(choices)
        return logits if self.temperature == 1 else logits / self.temperature

    def _trained_logits(self, choices: Choices) -> np.ndarray:
        if choices.item is not None:
            return self.encoded.item_scores(self.user[choices.rows][choices.owner], choices.item)
        is_all = len(choices.rows) == len(self.user)
        context = self.context if is_all else _rows(self.context, choices.rows)
        logits = code_logits(context, self.encoded.model.heads[self.level]).cpu().numpy()
        return logits.take(choices.owner * logits.shape[1] + choices.code).astype(np.float64)


def _rows(table: Tensor, rows: np.ndarray) -> Tensor:
    return table.index_select(0, tensor(rows, table.device))
