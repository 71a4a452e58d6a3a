"""Settings of the UGR stage."""

from dataclasses import dataclass

from gemrec.options import option


@dataclass(frozen=True)
class SlatesConfig:
    length: int = option(4, "Positions on a screen", ge=1)
