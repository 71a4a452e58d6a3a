"""Live bids by the user's own item ids, kept ready for search."""

from collections.abc import Iterator, Mapping, MutableMapping
from threading import Lock
from typing import Any

import numpy as np

from gemrec.decoding.bids import BidTree
from gemrec.errors import RequestError
from gemrec.models.catalogue import Catalogue
from gemrec.serving.requests import item_id, number


class BidBook(MutableMapping[str, float]):
    """A mapping from item id to bid. Setting or deleting one touches only that item's branch.

    A bid of 0 is no bid. Make a book with `Recommender.bid_book`.
    """

    def __init__(self, catalogue: Catalogue, bids: Mapping[str, float]) -> None:
        if not hasattr(bids, "items"):
            raise RequestError("bids must map item ids to amounts.")
        self._lock = Lock()
        self._index(catalogue, bids)

    def __getitem__(self, key: str) -> float:
        return self._bids[item_id(key)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._bids)

    def __len__(self) -> int:
        return len(self._bids)

    def __setitem__(self, key: str, value: float) -> None:
        with self._lock:
            name, row, bid = _checked(self._catalogue, key, value)
            self._bids[name] = bid
            self._tree.set(row, bid)

    def __delitem__(self, key: str) -> None:
        with self._lock:
            del self._bids[item_id(key)]
            self._tree.set(self._catalogue.row_of[item_id(key)], 0.0)

    def tree(self, catalogue: Catalogue) -> BidTree:
        """The bids on this catalogue's trie. They are indexed again only for a new catalogue."""
        with self._lock:
            if catalogue is not self._catalogue:
                self._index(catalogue, self._bids)
            return self._tree

    def _index(self, catalogue: Catalogue, bids: Mapping[str, float]) -> None:
        entries = [_checked(catalogue, key, value) for key, value in bids.items()]
        amounts = np.zeros(len(catalogue))
        amounts[[row for _, row, _ in entries]] = [bid for _, _, bid in entries]
        self._bids = {name: bid for name, _, bid in entries}
        self._catalogue, self._tree = catalogue, BidTree(catalogue.trie, amounts)


def _checked(catalogue: Catalogue, key: Any, value: Any) -> tuple[str, int, float]:
    name = item_id(key)
    if name not in catalogue.row_of:
        raise RequestError(f"There is a bid on {name!r:.60}, which is not in the catalogue.")
    return name, catalogue.row_of[name], number(f"The bid on {name!r}", value)
