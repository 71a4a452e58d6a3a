"""Settings of the UGR stage."""

from dataclasses import dataclass
from typing import Any

from gemrec.options import option

MAX_CANDIDATES = 1000
MAX_LENGTH = 20
MAX_AMOUNT = 1e15  # of a bid or α, so that their product stays finite
MAX_SCORE = 1e300  # of an upstream score, so that differences stay finite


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
class CandidatesConfig:
    """How many candidates each business line sends."""

    organic: int = option(32, "Organic items retrieved for a request", ge=1)
    ads: int = option(12, "Ads retrieved for a request", ge=0)
    trending: int = option(4, "Trending cards retrieved for a request", ge=0)

    def __post_init__(self) -> None:
        if self.organic + self.ads + self.trending > MAX_CANDIDATES:
            raise ValueError(f"a request has at most {MAX_CANDIDATES:,} candidates")


@dataclass(frozen=True)
class LoggingConfig:
    """The simulated staged system that writes the log."""

    ad_load: float = option(0.15, "Share of the positions that the blender gives ads", ge=0, le=1)
    trending_position: int = option(3, "Where the blender puts a trending card", ge=1)
    trending_share: float = option(0.5, "Share of the screens with a trending card", ge=0, le=1)
    rank_noise: float = option(0.5, "Scale of the Gumbel noise on log upstream rank", ge=0)
    ad_noise: float = option(0.1, "Scale of the Gumbel noise on log eCPM", ge=0)
    bid_spread: float = option(0.3, "Deviation of a log bid between requests", ge=0, le=3)


@dataclass(frozen=True)
class UserConfig:
    """The simulator's hidden user. Strengths are in logits; similarity is a cosine of texts."""

    click_rate: float = option(0.1, "Chance to click an unrelated item at the top", gt=0, lt=1)
    purchase_rate: float = option(0.1, "Chance to buy an unrelated item once clicked", gt=0, lt=1)
    preference: float = option(4.0, "Click strength of similarity to the real next item", ge=0)
    intent: float = option(2.0, "Purchase strength of similarity to the real next item", ge=0)
    position_bias: float = option(0.5, "Attention falls as position to this power", ge=0)
    competition: float = option(1.0, "What a near-duplicate neighbour takes away", ge=0)
    complement: float = option(0.5, "What a related neighbour adds", ge=0)
    duplicate_similarity: float = option(0.8, "Least similarity of near-duplicates", ge=0, le=1)
    complement_similarity: float = option(0.4, "Least similarity of related items", ge=0, le=1)


@dataclass(frozen=True)
class LogConfig:
    requests: int = option(40_000, "Most requests to use; the latest are kept", ge=1)
    validation_share: float = option(0.1, "Share of the requests to validate on", gt=0, lt=1)
    test_share: float = option(0.15, "Share of the requests, the latest, to test on", gt=0, lt=1)

    def __post_init__(self) -> None:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")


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


@dataclass(frozen=True)
class ExperimentsConfig:
    seeds: int = option(3, "Times that each variant is trained, from `seed` upwards", ge=1, le=20)
    ablations: bool = option(True, "Also train the model without each of its parts")
    alphas: tuple[float, ...] = option(
        (0, 1, 2, 3, 4, 6, 8), "The α grid, in logits for an ad of mean eCPM", max_length=64
    )
    organic_counts: tuple[int, ...] = option(
        (4, 8, 16), "Numbers of organic candidates to try, besides all", max_length=64
    )

    def __post_init__(self) -> None:
        if min(self.alphas, default=0) < 0 or min(self.organic_counts, default=1) < 1:
            raise ValueError("alphas cannot be negative, and organic_counts start at 1")


@dataclass(frozen=True)
class SlatesConfig:
    screen: ScreenConfig = ScreenConfig()
    candidates: CandidatesConfig = CandidatesConfig()
    logging: LoggingConfig = LoggingConfig()
    user: UserConfig = UserConfig()
    log: LogConfig = LogConfig()
    model: GeneratorConfig = GeneratorConfig()
    train: FitConfig = FitConfig()
    experiments: ExperimentsConfig = ExperimentsConfig()


# What the presets of the same names change under `slates`.
PAPER: dict[str, Any] = {
    "candidates": {"organic": 500, "ads": 300, "trending": 200},
    "model": {"width": 256, "heads": 8, "hidden": 512, "history": 20, "text_width": 128},
    "train": {"epochs": 10, "batch_size": 128, "learning_rate": 1e-3},
    "experiments": {"organic_counts": (30, 50, 100, 200)},
}
SMOKE: dict[str, Any] = {
    "candidates": {"organic": 12, "ads": 4, "trending": 2},
    "log": {"requests": 600},
    "model": {"width": 16, "hidden": 16},
    "train": {"min_steps": 8, "batch_size": 48},
    "experiments": {"seeds": 1, "alphas": (0, 1, 8), "organic_counts": (4,)},
}
