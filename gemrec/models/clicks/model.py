"""From a history to every item's chance of a click.

A small network scores the candidates. Any other item's chance is a function of its first code's
probability times one of its popularity, so that no search has to visit it.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gemrec.decoding.clicks import ClickProbabilities, Tail
from gemrec.decoding.frontier import EncodedUsers
from gemrec.decoding.ragged import sizes_and_starts
from gemrec.models.backbone import Backbone
from gemrec.models.catalogue import Catalogue
from gemrec.models.clicks.candidates import Candidates, candidates
from gemrec.models.clicks.counts import Counts
from gemrec.models.timelines import Timelines

PRIOR_BIAS = -1.0  # before any fit, the candidates hold about a third of the clicks
_HIGHEST_LOGIT = 12.0


@dataclass(frozen=True, eq=False)
class ClickWeights:
    """All that is fitted on validation. With none of it, the prior stands."""

    layers: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # weights, biases
    tail: np.ndarray | None = None  # of `tail_inputs`, then `branch_inputs`, then `item_inputs`

    def probabilities(self, found: Candidates) -> np.ndarray:
        logits = found.prior + PRIOR_BIAS
        if self.layers:
            x = found.features
            for weight, bias in self.layers[:-1]:
                x = np.maximum(x @ weight + bias, 0)
            logits += x @ self.layers[-1][0][:, 0] + self.layers[-1][1]
        return 1 / (1 + np.exp(-logits.clip(-5 * _HIGHEST_LOGIT, _HIGHEST_LOGIT)))


@dataclass(frozen=True, eq=False)
class ClickModel:
    backbone: Backbone
    counts: Counts
    weights: ClickWeights = field(default_factory=ClickWeights)

    @property
    def catalogue(self) -> Catalogue:
        return self.backbone.catalogue

    def candidates(self, past: Timelines, encoded: EncodedUsers | None = None) -> Candidates:
        config = self.backbone.config
        encoded = encoded or self.backbone.encode(past.latest(config.history))
        return candidates(self.catalogue, self.counts, config, encoded, past)

    def __call__(
        self, past: Timelines, encoded: EncodedUsers | None = None
    ) -> list[ClickProbabilities]:
        found = self.candidates(past, encoded)
        p = self.weights.probabilities(found)
        inputs = tail_inputs(found, p)
        tail = (
            prior_tail(inputs, self.catalogue) if self.weights.tail is None else self.weights.tail
        )
        branches = np.exp((inputs @ tail[:-4])[:, None] + branch_inputs(found) @ tail[-4:-2])
        branches = np.minimum(branches, 0.5 / self._tail.peak)
        sizes, starts = sizes_and_starts(found.user, len(past))
        return [
            ClickProbabilities(found.item[start:end], p[start:end], branch, self._tail)
            for start, end, branch in zip(starts, starts + sizes, branches, strict=True)
        ]

    @cached_property
    def _tail(self) -> Tail:
        weights = np.zeros(2) if self.weights.tail is None else self.weights.tail[-2:]
        return Tail(self.catalogue.trie, np.exp(item_inputs(self.catalogue.popularity) @ weights))


def tail_inputs(found: Candidates, p: np.ndarray) -> np.ndarray:
    """[users, inputs]: what tells how many of a user's clicks fall outside the candidates."""
    expected = np.bincount(found.user, p)
    return np.column_stack([np.ones_like(expected), np.log(expected), found.user_features])


def branch_inputs(found: Candidates) -> np.ndarray:
    """[users, first codes, 2]: the log-probability, as it is and with a floor under it."""
    log_p = found.branch_log_p
    return np.stack([log_p, np.logaddexp(log_p, -np.log(log_p.shape[1]))], -1)


def item_inputs(popularity: np.ndarray) -> np.ndarray:
    """[items, 2]. The second tells the items that have had next to no event."""
    return np.stack([np.log1p(popularity), 1 / (1 + popularity)], -1)


def prior_tail(inputs: np.ndarray, catalogue: Catalogue) -> np.ndarray:
    """A small share of the clicks, spread over the first codes as the backbone has it."""
    trie, weights = catalogue.trie, np.zeros(inputs.shape[1] + 4)
    weights[0], weights[-4] = np.log(0.1 * len(trie.code[1]) / len(trie)), 1.0
    return weights
