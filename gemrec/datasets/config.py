"""How to read, filter and split a team's files."""

from dataclasses import dataclass
from typing import Literal

from gemrec.options import option


@dataclass(frozen=True)
class ColumnsConfig:
    """Your names for the columns. Unset finds the usual names; empty ignores the column."""

    user: str | None = option(None, "The column of user ids")
    item: str | None = option(None, "The column of item ids in the events")
    catalogue_item: str | None = option(None, "The column of item ids in items and bids files")
    time: str | None = option(None, "The column of event times; empty for file order")
    position: str | None = option(None, "The column that orders a user's events; empty for none")
    is_ad: str | None = option(None, "The column that marks real ads; empty to simulate ads")
    title: str | None = option(None, "The column of item titles")
    embedding: str | None = option(None, "The column of item vectors; empty to embed the text")
    bid: str | None = option(None, "The column of bids")


@dataclass(frozen=True)
class DataConfig:
    core: int = option(5, "Drop users and items with fewer events, repeatedly", ge=1)
    split: Literal["last", "time"] = option(
        "last", "Hold out each user's last two events, or all events after a moment"
    )
    held_out_share: float = option(
        0.1, "With split=time, the share of events for test, and again for validation", gt=0, lt=0.5
    )
    user_stride: int | None = option(
        None, "Keep every n-th user after the k-core; 7 for --dataset steam, else 1", ge=1
    )
    shuffle_ties: bool = option(False, "Shuffle a user's events that have the same time")
    keep_all_items: bool = option(False, "Keep every item of the items file, even with no events")
    text_columns: tuple[str, ...] = option((), "The columns of item text; by default all that fit")
    time_format: str | None = option(None, "How times are written, such as %d/%m/%Y %H:%M")
    decimal: Literal[".", ","] | None = option(None, "The decimal mark in bids, where unclear")
    encoding: str = option("utf-8", "The encoding of text files, such as cp1252 or utf-16")
    columns: ColumnsConfig = ColumnsConfig()
