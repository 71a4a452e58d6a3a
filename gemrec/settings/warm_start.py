"""Settings of when a night fine-tunes the champion, in place of training from scratch."""

from dataclasses import dataclass

from gemrec.options import option


@dataclass(frozen=True)
class WarmStartConfig:
    nights: int = option(6, "Most champions in a row to fine-tune; 0 always trains anew", ge=0)
    max_change: float = option(
        0.1, "Share of the training events that may come or go over those nights", ge=0, le=1
    )
