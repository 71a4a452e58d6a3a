"""Organic search: a beam over the trie, then the backbone's rescoring. It reads no bid."""

from dataclasses import dataclass

import numpy as np

from gemrec.decoding.frontier import EncodedUsers, Frontier, Ranking
from gemrec.decoding.ragged import top
from gemrec.decoding.trie import Trie

BEAM = 64
FIRST_BEAM = 32  # first codes are the dearest to expand, and the unlikelier ones seldom hold a hit
_USER = 2**32


@dataclass(frozen=True)
class Pairs:
    """Some items for each user of a batch, one pair per element."""

    user: np.ndarray
    item: np.ndarray

    def __len__(self) -> int:
        return len(self.user)

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(np.append(self.user, other.user), np.append(self.item, other.item))

    @classmethod
    def none(cls) -> "Pairs":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

    @classmethod
    def for_all(cls, users: int, items: np.ndarray) -> "Pairs":
        return cls(np.arange(users).repeat(len(items)), np.tile(items, users))

    def __getitem__(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(self.user[chosen], self.item[chosen])

    def of_users(self, start: int, end: int) -> "Pairs":
        """Those of a slice of the batch, as a batch of its own."""
        part = self[(self.user >= start) & (self.user < end)]
        return Pairs(part.user - start, part.item)

    def is_in(self, others: "Pairs") -> np.ndarray:
        return np.isin(self.user * _USER + self.item, others.user * _USER + others.item)

    def holds(self, lists: np.ndarray) -> np.ndarray:
        """Whether each entry of [users, k] is among its user's items."""
        return np.isin(
            np.arange(len(lists))[:, None] * _USER + lists, self.user * _USER + self.item
        )

    def distinct(self) -> "Pairs":
        return Pairs(*np.divmod(np.unique(self.user * _USER + self.item), _USER))

    def by_user(self, users: int) -> list[np.ndarray]:
        if users == 1:
            return [self.item]
        order = self.user.argsort(kind="stable")
        return np.split(self.item[order], self.user[order].searchsorted(np.arange(1, users)))


def search_organic(
    trie: Trie, encoded: EncodedUsers, k: int, excluded: Pairs | None = None
) -> Ranking:
    """Each user's k best items. A list is short only if the catalogue has no more to give."""
    leaves = organic_beam(first_codes(trie, encoded), max(k, BEAM), excluded, max(k, FIRST_BEAM))
    return Ranking.of(leaves, leaves.log_p + encoded.rescore(leaves.user, leaves.item), k)


def first_codes(trie: Trie, encoded: EncodedUsers) -> Frontier:
    """Every first code, for every user."""
    return Frontier.root(trie, encoded, np.arange(len(encoded.ad_logit)), is_ad=False).expand()


def organic_beam(
    frontier: Frontier, width: int, excluded: Pairs | None = None, first_width: int | None = None
) -> Frontier:
    """The items that a beam reaches from `first_codes`."""
    trie = frontier.trie
    spent = _spent(trie, excluded) if excluded else {}
    while True:
        log_p = frontier.log_p
        if (barred := spent.get(frontier.level)) is not None:
            keys = trie.keys(frontier.user, frontier.node)
            log_p = np.where(
                barred.take(barred.searchsorted(keys), mode="clip") == keys, -np.inf, log_p
            )
        kept = first_width if first_width and frontier.level == 1 else width
        best = top(frontier.user, log_p, frontier.users, kept)
        frontier = frontier.keep(best[log_p[best] > -np.inf])
        if not frontier.levels_left:
            return frontier
        frontier = frontier.expand()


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
