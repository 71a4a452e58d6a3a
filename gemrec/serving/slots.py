"""Fill slots for a batch of users, each slot becoming history for the next."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from gemrec.decoding.auction import Auctions, Result
from gemrec.decoding.bids import Bids, Overlay
from gemrec.decoding.config import AuctionRules
from gemrec.decoding.organic import Pairs, search_organic
from gemrec.models.backbone import Backbone
from gemrec.models.sequences import Histories


@dataclass(frozen=True)
class Filled:
    """One slot for each user."""

    item: np.ndarray  # -1 if the catalogue has run out
    is_ad: np.ndarray
    price: np.ndarray
    ad_probability: np.ndarray
    organic: np.ndarray  # [users, k], padded with -1
    auctions: Result | None  # of the slots that are ads


def fill_slots(
    backbone: Backbone,
    histories: Histories,
    bids: Bids,
    rules: AuctionRules,
    draws: np.ndarray,
    *,
    k: int,
    excluded: Pairs,
    ad_wait: np.ndarray | int = 0,
    min_ad_gap: int = 0,
) -> Iterator[Filled]:
    """A slot for each row of `draws` [slots, users]. No item is shown twice.

    A user's first `ad_wait` slots are organic, and so are the `min_ad_gap` after each ad.
    """
    trie = backbone.catalogue.trie
    for draw in draws:
        encoded = backbone.encode(histories)
        organic = search_organic(trie, encoded, k, excluded).item
        auctions = Auctions(encoded, _without(bids, excluded), rules)
        probability = auctions.ad_probability(rules) * (ad_wait <= 0)
        is_ad, item, price = draw < probability, organic[:, 0].copy(), np.zeros(len(draw))
        result = next(auctions.run([rules], k=2, among=is_ad)) if is_ad.any() else None
        if result:
            item[is_ad], price[is_ad] = result.winner, result.price(draw[is_ad])
        yield Filled(item, is_ad, price, probability, organic, result)

        shown = torch.from_numpy(item.clip(0))
        histories = histories.then(shown, torch.from_numpy(is_ad), backbone.config.history)
        excluded += Pairs(np.flatnonzero(item >= 0), item[item >= 0])
        ad_wait = np.where(is_ad, min_ad_gap, ad_wait - 1)


def _without(bids: Bids, excluded: Pairs) -> Bids:
    trie = bids.trie
    is_ad = bids.best(trie.depth, excluded.user, trie.path[excluded.item, -1]) > 0
    if not is_ad.any():
        return bids
    return Overlay(trie, bids, excluded.user[is_ad], excluded.item[is_ad], np.zeros(is_ad.sum()))
