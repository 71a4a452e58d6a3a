"""The JSON of a request over HTTP and of its answer. `Recommender` checks the values."""

from collections.abc import Callable
from typing import Any, Self

from mlflow import MlflowException
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from gemrec.serving.requests import Ad, History


def refusal(message: str) -> MlflowException:
    """What MLflow's server answers with a 400."""
    return MlflowException.invalid_parameter_value(message)


class PastAd(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    ad: str


class Strict(BaseModel):
    """A request about one user. A field that is unknown or of the wrong type is refused."""

    model_config = ConfigDict(extra="forbid", strict=True)

    history: list[str | PastAd]

    @property
    def steps(self) -> History:
        return [Ad(step.ad) if isinstance(step, PastAd) else step for step in self.history]

    @property
    def options(self) -> dict[str, Any]:
        """The other fields that were given."""
        return self.model_dump(exclude={"history"}, exclude_none=True)

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_in_one_line(cls, given: Any, parse: Callable[[Any], Self]) -> Self:
        """Left to MLflow, the message would list every field's definition."""
        try:
            return parse(given)
        except ValidationError as error:
            first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        name = first["loc"][0]
        if name not in cls.model_fields:
            known = ", ".join(cls.model_fields)
            raise refusal(f"A request has no option called {name!r}. It takes {known}.")
        if name == "history":
            raise refusal('history must be a list of ids as text, with a past ad as {"ad": id}.')
        raise refusal(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")


class Request(Strict):
    """The arguments of `Recommender.recommend`, or of `feed` if `n` is given."""

    bids: dict[str, float] | None = None
    n: int | None = None
    min_ad_gap: int | None = None
    k: int | None = None
    exclude_seen: bool | None = None
    exclude: list[str] | None = None
    eligible: list[str] | None = None
    seed: int | None = None
    lam: float | None = None
    lam_slot: float | None = None
    lam_item: float | None = None
    slot_offset: float | None = None
    pricing: str | None = None
    reserve: float | None = None
    bid_cap: float | None = None
    relevance_floor: float | None = None
    search: str | None = None
    beam: int | None = None

    @model_validator(mode="after")
    def _gap_needs_a_feed(self) -> Self:
        if self.min_ad_gap is not None and self.n is None:
            raise refusal("min_ad_gap is for a feed. Give n too; it may be 1.")
        return self


class Explanation(BaseModel):
    bid: float
    base_score: float
    bid_boost: float
    runner_up: str | None = None
    runner_up_score: float | None = None
    price: float


class Slot(BaseModel):
    is_ad: bool
    item_id: str | None = None
    price: float
    ad_probability: float
    organic: list[str]
    explanation: Explanation | None = None
    skipped: list[str]


class Answer(BaseModel):
    slots: list[Slot]
