"""The JSON of the MLflow model. A request is checked by the schemas that Python's calls use."""

from collections.abc import Callable
from typing import Any, Self

from mlflow import MlflowException
from pydantic import BaseModel, ValidationError, model_validator

from gemrec.serving.requests import FeedOptions, ScreenOptions, UserRequest
from gemrec.serving.schema import Flag, first_fault


def refusal(message: str) -> MlflowException:
    """What MLflow's server answers with a 400."""
    return MlflowException.invalid_parameter_value(message)


class Refusing(BaseModel):
    @model_validator(mode="wrap")
    @classmethod
    def _refuse_in_one_line(cls, given: Any, parse: Callable[[Any], Self]) -> Self:
        """Left to MLflow, the message would list every field's definition."""
        try:
            return parse(given)
        except ValidationError as error:
            raise refusal(first_fault(error, cls)) from None


class Request(Refusing, UserRequest, FeedOptions, ScreenOptions):
    """The arguments of `recommend`; of `feed` if `n` is given; of `screen` if `screen` is true."""

    screen: Flag = None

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


class Bid(BaseModel):
    item_id: str
    amount: float
    advertiser: str | None = None
    campaign: str | None = None


class PriceExplanation(BaseModel):
    score: float
    displaced: str
    rival: str
    score_to_beat: float
    threshold: float


class Placement(BaseModel):
    position: int
    item_id: str
    business: str
    price: float
    click_probability: float | None = None
    bid: Bid | None = None
    explanation: PriceExplanation | None = None


class Answer(BaseModel):
    """It has one of the two."""

    slots: list[Slot] | None = None
    screen: list[Placement] | None = None
