"""Organic search: a beam over the trie, then the backbone's rescoring. It reads no bid."""

from dataclasses import dataclass

import numpy as np

from gemrec.decoding.frontier import EncodedUsers, Frontier, Ranking
from gemrec.decoding.ragged import top
from gemrec.decoding.trie import Trie

BEAM = 64
FIRST_BEAM = 32  # first codes are the dearest to expand, and the unlikelier ones seldom hold a hit


@dataclass(frozen=True)
class Pairs:
    """Some items for each user of a batch, one pair per element."""

    user: np.ndarray
    item: np.ndarray

    def __len__(self) -> int:
        return len(self.user)

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(np.append(self.user, other.user), np.append(self.item, other.item))


def search_organic(
    trie: Trie, encoded: EncodedUsers, k: int, excluded: Pairs | None = None
) -> Ranking:
    """Each user's k best items. A list is short only if the catalogue has no more to give."""
    leaves = organic_beam(trie, encoded, max(k, BEAM), excluded, max(k, FIRST_BEAM))
    return Ranking.of(leaves, leaves.log_p + encoded.rescore(leaves.user, leaves.item), k)


def organic_beam(
    trie: Trie,
    encoded: EncodedUsers,
    width: int,
    excluded: Pairs | None = None,
    first_width: int | None = None,
) -> Frontier:
    frontier = Frontier.root(trie, encoded, np.arange(len(encoded.ad_logit)), is_ad=False)
    spent = _spent(trie, excluded) if excluded else {}
    while frontier.levels_left:
        frontier = frontier.expand()
        log_p = frontier.log_p
        if (barred := spent.get(frontier.level)) is not None:
            keys = trie.keys(frontier.user, frontier.node)
            log_p = np.where(
                barred.take(barred.searchsorted(keys), mode="clip") == keys, -np.inf, log_p
            )
        kept = first_width if first_width and frontier.level == 1 else width
        best = top(frontier.user, log_p, frontier.users, kept)
        frontier = frontier.keep(best[log_p[best] > -np.inf])
    return frontier


def _spent(trie: Trie, excluded: Pairs) -> dict[int, np.ndarray]:
    """By level, the sorted keys of the nodes under which a user has nothing left."""
    level, spent = trie.depth, {}
    keys = np.unique(trie.keys(excluded.user, trie.path[excluded.item, level]))
    while level and len(keys):
        spent[level] = keys
        users, nodes = np.divmod(keys, len(trie))
        parents = trie.ancestors(level, nodes, level - 1)
        level -= 1
        keys, first_child = trie.keys(users, parents), trie.first_child[level]
        gone = keys.searchsorted(keys, "right") - np.arange(len(keys))  # in full at a run's first
        keys = keys[gone == first_child[parents + 1] - first_child[parents]]
    return spent
