"""Settings of the UGR stage."""

from dataclasses import dataclass

from gemrec.limits import MAX_CANDIDATES
from gemrec.market_sim.slates.config import LoggingConfig, UserConfig
from gemrec.models.ugr.config import EvaluatorConfig, FitConfig, GeneratorConfig, ScreenConfig
from gemrec.options import option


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
class LogConfig:
    requests: int = option(40_000, "Most requests to use; the latest are kept", ge=1)
    validation_share: float = option(0.1, "Share of the requests to validate on", gt=0, lt=1)
    test_share: float = option(0.15, "Share of the requests, the latest, to test on", gt=0, lt=1)
    refit_below: int = option(
        2000, "Once measured, the evaluator learns all of your log if it has fewer requests", ge=0
    )

    def __post_init__(self) -> None:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")


@dataclass(frozen=True)
class FeaturesConfig:
    """Every other column of a log's requests, candidates and items is a feature, if it can be."""

    exclude: tuple[str, ...] = option((), "Columns to leave out", max_length=5000)
    categorical: tuple[str, ...] = option(
        (), "Numbers that are codes of categories", max_length=200
    )


@dataclass(frozen=True)
class ExperimentsConfig:
    seeds: int = option(3, "Times that each variant is trained, from `seed` upwards", ge=1, le=20)
    ablations: bool = option(True, "Also train the model without each of its parts")
    alphas: tuple[float, ...] = option(
        (0, 1, 2, 3, 4, 6, 8), "The α grid: mean feedbacks that a mean eCPM is worth", max_length=64
    )
    organic_counts: tuple[int, ...] = option(
        (4, 8, 16), "Numbers of organic candidates to try, besides all", max_length=64
    )
    misreports: int = option(10_000, "False bids that test the truthful prices", ge=1, le=10**6)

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
    features: FeaturesConfig = FeaturesConfig()
    evaluator: EvaluatorConfig = EvaluatorConfig()
