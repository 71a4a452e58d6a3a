"""How long steps report their progress, without knowing who listens."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Progress:
    """`done` of `total` units of work, with any points to add to the training curves."""

    done: int
    total: int
    metrics: Mapping[str, float] = field(default_factory=dict)
    notice: str = ""  # a sentence for the user, shown once


Watcher = Callable[[Progress], None]


def unwatched(progress: Progress) -> None:
    """The watcher that ignores everything."""
