"""One generative recommender for feeds that mix organic items with ads."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gemrec.errors import BundleError, DataError, GemrecError, RequestError, SettingsError
from gemrec.serving.inputs import Ad, Bid, Event

if TYPE_CHECKING:
    from gemrec.serving.bid_book import BidBook
    from gemrec.serving.click_bids import ClickBids
    from gemrec.serving.ranker import Ranker, load_ranker
    from gemrec.serving.recommender import Recommender, load
    from gemrec.serving.responses import Explanation, Placement, PriceExplanation, Slot
    from gemrec.serving.screens import UserScores

__all__ = [
    "Ad",
    "Bid",
    "BidBook",
    "BundleError",
    "ClickBids",
    "DataError",
    "Event",
    "Explanation",
    "GemrecError",
    "Placement",
    "PriceExplanation",
    "Ranker",
    "Recommender",
    "RequestError",
    "SettingsError",
    "Slot",
    "UserScores",
    "load",
    "load_ranker",
]

# torch would send some CUDA products to Triton, which needs a C compiler that slim images lack.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")

# These load torch, so each is imported when it is first used.
_SERVING = {
    "bid_book": ("BidBook",),
    "recommender": ("Recommender", "load"),
    "responses": ("Explanation", "Placement", "PriceExplanation", "Slot"),
    "click_bids": ("ClickBids",),
    "screens": ("UserScores",),
    "ranker": ("Ranker", "load_ranker"),
}


def __getattr__(name: str) -> Any:
    for module, names in _SERVING.items():
        if name in names:
            return getattr(import_module(f"gemrec.serving.{module}"), name)
    raise AttributeError(f"module 'gemrec' has no attribute {name!r}")
