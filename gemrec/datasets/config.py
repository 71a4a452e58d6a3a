"""How to read, filter and split a team's files."""

from dataclasses import dataclass

from gemrec.options import option


@dataclass(frozen=True)
class DataConfig:
    core: int = option(5, "Drop users and items with fewer events, repeatedly", ge=1)
