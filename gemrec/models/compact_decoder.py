"""How the compact backbone answers a search: in NumPy on the CPU, wherever it was trained.

A single request's time goes on the number of array operations and not on their size. NumPy's cost a
fraction of torch's, and whatever depends on the weights alone is worked out once.
"""

from dataclasses import dataclass

import numpy as np

from gemrec.decoding.frontier import Choices
from gemrec.models.catalogue import Catalogue
from gemrec.models.co_occurrence import DECAY
from gemrec.models.config import ModelConfig
from gemrec.models.frozen_transformer import Affine, FrozenTransformer, feed_forward, normalised

SIGNALS = ("co_occurrence", "text_similarity", "seen_bonus")  # the settings that weigh them
_FAINT = 0.05  # older steps are not worth looking up
_DENSE_SHARE = 0.05  # of all user-item pairs, past which scoring them all is the quicker way


@dataclass(frozen=True)
class Frozen:
    vectors: np.ndarray  # [items, width]
    lengths: np.ndarray
    flags: np.ndarray
    opening: np.ndarray
    input_norm: Affine  # a gain and a shift
    transformer: FrozenTransformer
    flag_head: Affine
    gap: np.ndarray
    query: Affine
    repeat: np.ndarray  # [flag, age]
    modes: np.ndarray
    prefixes: list[np.ndarray]  # by level, what each code adds to the context
    heads: list[tuple[Affine, Affine, np.ndarray]]  # a feed-forward layer, then the codes
    catalogue: Catalogue
    config: ModelConfig

    def encode(
        self, item: np.ndarray, is_ad: np.ndarray, length: np.ndarray, gap: np.ndarray
    ) -> "CompactUsers":
        """The arguments are the fields of `Histories`."""
        gain, shift = self.input_norm
        inputs = np.empty((len(item), item.shape[1] + 1, len(gain)), np.float32)
        inputs[:, 0] = self.opening
        inputs[:, 1:] = normalised(self.vectors[item] + self.flags[is_ad]) * gain + shift
        state = self.transformer.state_at(inputs, length)
        ad_logit = (state @ self.flag_head[0] + self.flag_head[1])[:, 0].astype(np.float64)
        ad_logit += self.gap[np.minimum(gap, len(self.gap) - 1)]
        query = state @ self.query[0] + self.query[1]
        query /= np.sqrt(np.vecdot(query, query))[:, None] * self.config.temperature + 1e-12
        age = length[:, None] - 1 - np.arange(item.shape[1])
        seen, recency = np.where(age >= 0, item, -1), DECAY**age * ((age >= 0) & (is_ad == 0))
        return CompactUsers(self, state, ad_logit, query, seen, self.repeat[is_ad, age], recency)


@dataclass(frozen=True)
class CompactUsers:
    model: Frozen
    state: np.ndarray  # [users, width]
    ad_logit: np.ndarray
    query: np.ndarray
    seen: np.ndarray  # [users, steps], padded with -1
    repeat_bias: np.ndarray
    recency: np.ndarray  # each organic step's weight

    def decoder_state(self, users: np.ndarray, *, is_ad: bool) -> "CompactState":
        context = self.state[users] + self.model.modes[int(is_ad)]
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
        table = self.model.catalogue.co_occurrence
        counts = table.between(self.seen[users[pair], step], items[pair])
        return np.bincount(pair, counts * self.recency[users[pair], step], len(items))

    def similarities(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The mean cosine between an item's text and the history's, the latest counting most."""
        texts = self.model.catalogue.unit_features
        weights = self.recency / (self.recency.sum(1, keepdims=True) + 1e-12)
        embeddings = (weights[:, None].astype(texts.dtype) @ texts[self.seen])[:, 0]
        return np.vecdot(embeddings.take(users, 0), texts.take(items, 0))

    def item_scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        vectors = self.model.vectors
        if len(items) > _DENSE_SHARE * len(self.seen) * len(vectors):
            products = (self.query @ vectors.T)[users, items]
        else:
            products = np.vecdot(self.query.take(users, 0), vectors.take(items, 0))
        scores = products / self.model.lengths[items]
        pair, step = (self.seen.take(users, 0) == items[:, None]).nonzero()
        return scores + np.bincount(pair, self.repeat_bias[users[pair], step], len(items))


@dataclass(frozen=True)
class CompactState:
    encoded: CompactUsers
    level: int
    user: np.ndarray
    context: np.ndarray
    temperature: float

    def extend(self, rows: np.ndarray, codes: np.ndarray) -> "CompactState":
        prefixes, context = self.encoded.model.prefixes, self.context
        if self.level < len(prefixes):
            context = context.take(rows, 0)
            context += prefixes[self.level].take(codes, 0)
        user = self.user[rows]
        return CompactState(self.encoded, self.level + 1, user, context, self.temperature)

    def logits(self, choices: Choices) -> np.ndarray:
        logits = self._trained_logits(choices)
        return logits if self.temperature == 1 else logits / self.temperature

    def _trained_logits(self, choices: Choices) -> np.ndarray:
        if choices.item is not None:
            return self.encoded.item_scores(self.user[choices.rows][choices.owner], choices.item)
        is_all = len(choices.rows) == len(self.user)
        context = self.context if is_all else self.context.take(choices.rows, 0)
        up, down, codes = self.encoded.model.heads[self.level]
        logits = feed_forward(context, up, down) @ codes
        return logits.take(choices.owner * logits.shape[1] + choices.code).astype(np.float64)
