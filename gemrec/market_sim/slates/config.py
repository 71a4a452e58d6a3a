"""The simulated staged system, and the simulated user before whom it puts its screens."""

from dataclasses import dataclass

from gemrec.options import option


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
    """The simulated user. Strengths are in logits; similarity is a cosine of texts."""

    click_rate: float = option(0.1, "Chance to click an unrelated item at the top", gt=0, lt=1)
    purchase_rate: float = option(0.1, "Chance to buy an unrelated item once clicked", gt=0, lt=1)
    preference: float = option(4.0, "Click strength of similarity to the real next item", ge=0)
    intent: float = option(2.0, "Purchase strength of similarity to the real next item", ge=0)
    position_bias: float = option(0.5, "Attention falls as position to this power", ge=0)
    competition: float = option(1.0, "What a near-duplicate neighbour takes away", ge=0)
    complement: float = option(0.5, "What a related neighbour adds", ge=0)
    duplicate_similarity: float = option(0.8, "Least similarity of near-duplicates", ge=0, le=1)
    complement_similarity: float = option(0.4, "Least similarity of related items", ge=0, le=1)
