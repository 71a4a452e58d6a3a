"""The rules of the auction."""

from dataclasses import dataclass
from typing import Literal

from gemrec.options import option

MAX_LAMBDA = 1000.0
MAX_BEAM = 1000


@dataclass(frozen=True)
class AuctionConfig:
    """The rules of the sweep, and the saved model's defaults."""

    search: Literal["exact", "beam"] = option("exact", "Ad search; the beam is not monotone")
    beam: int = option(10, "Width of the ad beam", ge=1, le=MAX_BEAM)
    pricing: Literal["first_price", "critical"] = option("first_price", "What the winner pays")
    reserve: float = option(0.0, "Lowest eligible bid, and lowest price", ge=0)
    bid_cap: float | None = option(None, "Higher bids count as this much", gt=0)
    relevance_floor: float = option(
        0.0, "An ad must be this many times as likely for the user as a random item", ge=0
    )

    def __post_init__(self) -> None:
        if self.bid_cap is not None and self.bid_cap < self.reserve:
            raise ValueError("bid_cap is below the reserve")
        if self.search == "beam" and self.pricing == "critical":
            raise ValueError("critical pricing needs exact search")


@dataclass(frozen=True)
class AuctionRules(AuctionConfig):
    """The auction's rules at one operating point."""

    lam_slot: float = 0.0
    lam_item: float = 0.0
    slot_offset: float = 0.0
    bid_scale: float = 1.0  # the bid that counts as 1 in log(1 + bid)
