"""Organic search: a beam over the trie, then the backbone's rescoring. It reads no bid."""

from dataclasses import dataclass

import numpy as np

from gemrec.decoding.frontier import Frontier, Ranking, Reading
from gemrec.decoding.ragged import top
from gemrec.decoding.trie import Trie

BEAM = 64


@dataclass(frozen=True)
class Pairs:
    """Some items for each user of a batch, one pair per element."""

    user: np.ndarray
    item: np.ndarray

    def __len__(self) -> int:
        return len(self.user)

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(np.append(self.user, other.user), np.append(self.item, other.item))


def search_organic(trie: Trie, reading: Reading, k: int, excluded: Pairs | None = None) -> Ranking:
    """Each user's k best items. A list is short only if the catalogue has no more to give."""
    leaves = organic_beam(trie, reading, max(k, BEAM), excluded)
    return Ranking.of(leaves, leaves.log_p + reading.rescore(leaves.user, leaves.item), k)


def organic_beam(
    trie: Trie, reading: Reading, width: int, excluded: Pairs | None = None
) -> Frontier:
    frontier = Frontier.root(trie, reading, np.arange(len(reading.ad_logit)), is_ad=False)
    while frontier.levels_left:
        frontier = frontier.expand()
        if excluded and len(spent := _spent(trie, frontier.level, excluded)):
            keys = trie.keys(frontier.user, frontier.node)
            frontier = frontier.keep(spent.take(np.searchsorted(spent, keys), mode="clip") != keys)
        frontier = frontier.keep(top(frontier.user, frontier.log_p, frontier.users, width))
    return frontier


def _spent(trie: Trie, level: int, excluded: Pairs) -> np.ndarray:
    """The sorted keys of the nodes under which a user has nothing left."""
    users, items = np.divmod(np.unique(trie.keys(excluded.user, excluded.item)), len(trie))
    keys, counts = np.unique(trie.keys(users, trie.path[items, level]), return_counts=True)
    return keys[counts == trie.leaf_counts(level, keys % len(trie))]
