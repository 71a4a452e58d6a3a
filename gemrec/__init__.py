"""One generative recommender for feeds that mix organic items with ads."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gemrec.errors import BundleError, DataError, GemrecError, RequestError, SettingsError
from gemrec.serving.inputs import Ad, Bid, Event

if TYPE_CHECKING:
    from gemrec.serving.bid_book import BidBook
    from gemrec.serving.ranker import Placement, Ranker, load_ranker
    from gemrec.serving.recommender import Recommender, load
    from gemrec.serving.responses import Explanation, Slot

__all__ = [
    "Ad",
    "Bid",
    "BidBook",
    "BundleError",
    "DataError",
    "Event",
    "Explanation",
    "GemrecError",
    "Placement",
    "Ranker",
    "Recommender",
    "RequestError",
    "SettingsError",
    "Slot",
    "load",
    "load_ranker",
]

# These load torch, so each is imported when it is first used.
_SERVING = {
    "bid_book": ("BidBook",),
    "recommender": ("Recommender", "load"),
    "responses": ("Explanation", "Slot"),
    "ranker": ("Placement", "Ranker", "load_ranker"),
}


def __getattr__(name: str) -> Any:
    for module, names in _SERVING.items():
        if name in names:
            return getattr(import_module(f"gemrec.serving.{module}"), name)
    raise AttributeError(f"module 'gemrec' has no attribute {name!r}")
