"""The values that a caller builds a request from. Importing them loads no heavy library."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeAlias

Time: TypeAlias = datetime | str | float  # UTC if naive; or ISO text; or Unix seconds


@dataclass(frozen=True)
class Ad:
    """Marks a step of a history as an ad."""

    item_id: str
    time: Time | None = None


@dataclass(frozen=True)
class Event:
    """A step of a history, with when it happened and its kind: view, cart, purchase or return."""

    item_id: str
    time: Time | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Bid:
    """An amount per click. With no advertiser, the item is its own."""

    item_id: str
    amount: float
    advertiser: str | None = None
    campaign: str | None = None


class IndexedBids(ABC):
    """Bids that were checked when they were indexed, and that a request takes as they are."""

    @abstractmethod
    def __iter__(self) -> Iterator[Any]: ...


Step: TypeAlias = str | Ad | Event
History: TypeAlias = Sequence[Step]
AnyBids: TypeAlias = Mapping[str, float] | Iterable[Bid] | IndexedBids
