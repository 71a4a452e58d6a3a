"""A trained GEM-Rec model that answers requests under live bids."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Unpack
from weakref import WeakValueDictionary

import numpy as np

from gemrec.bundles.locations import bundle_folder
from gemrec.bundles.recommender import Bundle
from gemrec.decoding.auction import Auctions
from gemrec.decoding.bids import Bids, BidTree, Overlay
from gemrec.decoding.config import AuctionRules
from gemrec.decoding.organic import Pairs, search_organic
from gemrec.errors import BundleError
from gemrec.models.catalogue import Catalogue
from gemrec.serving import requests
from gemrec.serving.bid_book import BidBook
from gemrec.serving.new_items import Description, with_items
from gemrec.serving.requests import History, Steering, Users
from gemrec.serving.responses import Slot, slots_of
from gemrec.serving.slots import fill_slots

_BATCH = 64


def load(location: str | os.PathLike[str]) -> "Recommender":
    """Open a saved model: its folder, or an MLflow URI such as `models:/gemrec@champion`."""
    return Recommender(Bundle.load(bundle_folder(location)))


class Recommender:
    """Requests change nothing in it, so threads can share one."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._books: WeakValueDictionary[int, BidBook] = WeakValueDictionary()

    @property
    def catalogue(self) -> Catalogue:
        return self.bundle.catalogue

    @property
    def bids(self) -> dict[str, float]:
        """The bids that it was trained under. A request uses only the bids that it is given."""
        amounts = self.bundle.bids
        return {self.catalogue.ids[row]: float(amounts[row]) for row in np.flatnonzero(amounts)}

    def bid_book(self, bids: Mapping[str, float]) -> BidBook:
        """Check and index bids once, for many requests."""
        book = BidBook(self.catalogue, bids)
        self._books[id(book)] = book
        return book

    def recommend(
        self,
        history: History,
        bids: Mapping[str, float] | None = None,
        *,
        k: int = 10,
        exclude_seen: bool = True,
        exclude: Iterable[str] = (),
        eligible: Iterable[str] | None = None,
        seed: int | None = None,
        **steering: Unpack[Steering],
    ) -> Slot:
        """Fill the next slot. `history` is oldest first, and `Ad(id)` marks a past ad.

        `exclude` bars items from the slot and the organic list, and `eligible` limits the ads.
        `seed` fixes the slot draw, whatever the bids are. For `steering`, see `Steering`.
        """
        draws = requests.draws(seed, 1)[None]
        options = bids, k, exclude_seen, exclude, eligible, steering
        return next(self._fill([history], draws, *options))[0]

    def feed(
        self,
        history: History,
        n: int,
        bids: Mapping[str, float] | None = None,
        *,
        min_ad_gap: int = 0,
        k: int = 10,
        exclude_seen: bool = True,
        exclude: Iterable[str] = (),
        eligible: Iterable[str] | None = None,
        seed: int | None = None,
        **steering: Unpack[Steering],
    ) -> list[Slot]:
        """Fill `n` slots in turn with no repeats, and `min_ad_gap` organic ones between ads."""
        draws = requests.draws(seed, requests.whole("n", n, 1, requests.MAX_SLOTS))[:, None]
        gap = requests.whole("min_ad_gap", min_ad_gap, 0, requests.MAX_HISTORY)
        options = bids, k, exclude_seen, exclude, eligible, steering
        slots = self._fill([history], draws, *options, min_ad_gap=gap)
        return [slot for (slot,) in slots if slot.item_id is not None]

    def recommend_many(
        self,
        histories: Sequence[History],
        bids: Mapping[str, float] | None = None,
        *,
        k: int = 10,
        exclude_seen: bool = True,
        seed: int | None = None,
        **steering: Unpack[Steering],
    ) -> list[Slot]:
        """`recommend` for each history, in batches. The seed gives each its own draw."""
        draws = requests.draws(seed, len(histories))[None]
        options = self._book(bids), k, exclude_seen, (), None, steering
        slots = []
        for start in range(0, len(histories), _BATCH):
            batch = slice(start, start + _BATCH)
            slots += next(self._fill(histories[batch], draws[:, batch], *options))
        return slots

    def add_items(
        self, items: Mapping[str, Description], titles: Mapping[str, str] | None = None
    ) -> None:
        """Add items by their text, or their vector. They can be recommended and bid on at once."""
        self.bundle = with_items(self.bundle, items, titles or {})
        for book in list(self._books.values()):
            book.tree(self.catalogue)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model, with any added items, to a new or empty folder."""
        path = Path(folder).expanduser()
        if path.exists() and (path.is_file() or any(path.iterdir())):
            raise BundleError(f"{path} is in use. Save the model to a new folder.")
        self.bundle.save(path)

    def retrieve(
        self,
        histories: Sequence[History],
        k: int,
        ads: bool = False,
        among: Iterable[str] | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the second stage: the catalogue rows and scores of the best items, or ads at λ = 0.

        Both are [users, k], and rows of -1 pad them. `among` names the items that can be ads.
        """
        backbone, catalogue = self.bundle.backbone, self.catalogue
        rows, scores = np.full((len(histories), k), -1), np.full((len(histories), k), -np.inf)
        bids = self.bundle.bids
        if among is not None:
            bids = np.isin(
                np.arange(len(catalogue)), requests.known_rows("among", among, catalogue)
            )
        tree = BidTree(catalogue.trie, bids)
        for start in range(0, len(histories), _BATCH):
            batch = histories[start : start + _BATCH]
            encoded = backbone.encode(Users.of(batch, catalogue, backbone.config.history).histories)
            if ads:
                result = next(Auctions(encoded, tree, AuctionRules()).run([AuctionRules()], k))
                users, ranking = result.users, result.ranking
            else:
                users, ranking = np.arange(len(batch)), search_organic(catalogue.trie, encoded, k)
            rows[start + users], scores[start + users] = ranking.item, ranking.score
        return rows, scores

    def _book(self, bids: Mapping[str, float] | None) -> BidBook:
        if isinstance(bids, BidBook):
            return bids
        return BidBook(self.catalogue, {} if bids is None else bids)

    def _fill(
        self,
        histories: Sequence[History],
        draws: np.ndarray,
        bids: Mapping[str, float] | None,
        k: int,
        exclude_seen: bool,
        exclude: Iterable[str],
        eligible: Iterable[str] | None,
        steering: Steering,
        min_ad_gap: int = 0,
    ) -> Iterator[list[Slot]]:
        """Each slot in turn, for every user. `exclude` and `eligible` are the first user's."""
        backbone = self.bundle.backbone
        catalogue = backbone.catalogue
        rules = requests.steer(self.bundle.rules, steering)
        k = requests.whole("k", k, 1, requests.MAX_K)
        users = Users.of(histories, catalogue, backbone.config.history)
        barred = requests.known_rows("exclude", exclude, catalogue)
        excluded = Pairs(np.zeros_like(barred), barred)
        tree = self._book(bids).tree(catalogue)
        live: Bids = tree
        if eligible is not None:
            rows = requests.known_rows("eligible", eligible, catalogue)
            live = Overlay(catalogue.trie, None, np.zeros_like(rows), rows, tree.of(rows))
        for filled in fill_slots(
            backbone,
            users.histories,
            live,
            rules,
            draws,
            k=k,
            excluded=excluded + users.seen if exclude_seen else excluded,
            ad_wait=min_ad_gap - users.since_ad,
            min_ad_gap=min_ad_gap,
        ):
            yield slots_of(filled, catalogue.ids, users.skipped)
