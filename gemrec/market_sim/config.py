"""The simulated ad market."""

from dataclasses import dataclass

from gemrec.options import option


@dataclass(frozen=True)
class MarketConfig:
    enabled: bool = option(True, "False trains on organic events only, which is TIGER")
