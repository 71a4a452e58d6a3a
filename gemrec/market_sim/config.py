"""The simulated ad market."""

from dataclasses import dataclass

from gemrec.options import option


@dataclass(frozen=True)
class MarketConfig:
    enabled: bool = option(True, "False trains on the events as they are, with no ads")
    sponsored_share: float = option(0.2, "The share of items that bid", gt=0, le=1)
    bid_spread: float = option(0.2, "The σ of the log-normal bids, before scaling", ge=0, le=10)
    temperature: float = option(0.1, "The auction draws from softmax(bid / this)", gt=0)
    show_probability: float = option(0.4, "p: the highest chance of an ad at a step", ge=0, le=1)
    recovery: float = option(0.05, "r: the share of p that returns per step after an ad", gt=0)
    target_density: float | None = option(
        None, "Solve for p so that this share of steps are ads", gt=0, lt=1
    )
    bid_scale: float | None = option(
        None, "The real bid that counts as 1 in log(1 + bid); by default the highest", gt=0
    )
