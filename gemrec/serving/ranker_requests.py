"""What a request to the ranker may hold. Anything else is a `RequestError` that names the field."""

import math
from collections import Counter
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from gemrec.datasets.slate_columns import context_name
from gemrec.errors import RequestError
from gemrec.limits import MAX_AMOUNT, MAX_CANDIDATES, MAX_SCORE
from gemrec.models.ugr.config import ScreenConfig
from gemrec.serving.requests import MAX_HISTORY, Ad

# A data frame's records have NaN where a value is missing.
NanIsNone = BeforeValidator(lambda v: None if isinstance(v, float) and math.isnan(v) else v)
PastItem = Annotated[str, BeforeValidator(lambda v: v.item_id if isinstance(v, Ad) else v)]
Bid = Annotated[float, Field(ge=0, le=MAX_AMOUNT)]
Chance = Annotated[float, Field(ge=0, le=1)]


ContextName = Annotated[str, AfterValidator(lambda name: context_name(name) or name)]


class Checked(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class Candidate(Checked):
    item_id: str
    business: str = "organic"
    score: float = Field(ge=-MAX_SCORE, le=MAX_SCORE)
    pctr: Annotated[Chance | None, NanIsNone] = None
    bid: Annotated[Bid | None, NanIsNone] = None

    @model_validator(mode="after")
    def _only_ads_bid(self) -> Self:
        if self.business == "ad" and (self.pctr is None or self.bid is None):
            raise ValueError("an ad needs a pctr and a bid")
        if self.business != "ad" and self.bid:
            raise ValueError("only the business 'ad' can bid")
        return self


class RankRequest(Checked):
    history: list[PastItem] = Field(max_length=MAX_HISTORY)
    candidates: list[Candidate] = Field(max_length=MAX_CANDIDATES)
    context: dict[ContextName, Annotated[float | None, NanIsNone]]

    @model_validator(mode="after")
    def _no_repeats(self) -> Self:
        counts = Counter((offer.item_id, offer.business) for offer in self.candidates)
        for (item_id, business), count in counts.most_common(1):
            if count > 1:
                raise ValueError(f"{item_id!r} is a candidate of the {business} line twice")
        return self


class Rules(Checked):
    rules: ScreenConfig


Request = TypeVar("Request", bound=Checked)


def parse(kind: type[Request], **values: Any) -> Request:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "request"
        raise RequestError(f"Bad {place}: {first['msg'].removeprefix('Value error, ')}.") from None
