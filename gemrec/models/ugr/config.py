"""Sizes and schedules of UGR, and the rules of its screens."""

from dataclasses import dataclass

from gemrec.limits import MAX_AMOUNT, MAX_LENGTH
from gemrec.options import option


@dataclass(frozen=True)
class ScreenConfig:
    """The rules that every screen obeys, and the saved model's defaults."""

    length: int = option(4, "Positions on a screen", ge=1, le=MAX_LENGTH)
    beam: int = option(4, "Lists that the search keeps", ge=1, le=256)
    max_ads: int = option(2, "Most ads on a screen", ge=0)
    min_gap: int = option(1, "Fewest other items between two ads", ge=0)
    first_ad_position: int = option(2, "Earliest position of an ad, from 1", ge=1)
    reserve: float = option(0.0, "Lowest eligible bid, and lowest price, per click", ge=0)
    alpha: float | None = option(
        None, "Weight of eCPM; unset, it keeps the log's ad load", ge=0, le=MAX_AMOUNT
    )


@dataclass(frozen=True)
class GeneratorConfig:
    width: int = option(32, "Hidden size", ge=2)
    heads: int = option(2, "Attention heads", ge=1)
    hidden: int = option(64, "Size of the candidate MLP and the feed-forward layers", ge=1)
    summaries: int | None = option(8, "Rank of the candidate attention; none is full", ge=1)
    history: int = option(8, "Past items that the model sees", ge=1, le=500)
    session: int = option(2, "Latest items that the decoder starts from", ge=1)
    text_width: int = option(32, "Principal components of an item's text that are read", ge=1)
    id_width: int = option(8, "Size of an item's own embedding", ge=1)

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        if self.session > self.history:
            raise ValueError("session is longer than history")


@dataclass(frozen=True)
class FitConfig:
    wsft: float = option(1.0, "Weight of the feedback-weighted loss", ge=0)
    permpo: float = option(15.0, "Weight of the permutation preference loss", ge=0)
    tower: bool = option(True, "Train with the debiasing tower")
    epochs: int = option(1, "Passes over the training requests", ge=1)
    min_steps: int = option(150, "Small logs get more passes, to reach this many steps", ge=1)
    batch_size: int = option(64, "Requests per step", ge=1)
    learning_rate: float = option(1e-2, "AdamW's peak learning rate", gt=0)
    weight_decay: float = option(0.1, "AdamW's weight decay, on matrices", ge=0)
