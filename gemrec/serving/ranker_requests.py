"""What a request to the ranker may hold, from Python or as JSON."""

import math
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from gemrec.limits import MAX_AMOUNT, MAX_CANDIDATES, MAX_POSITION, MAX_SCORE
from gemrec.serving.schema import Bids, Flag, History, Ids, ItemId, Schema, Time, counting, item_id

# A data frame's records have NaN where a value is missing.
NanIsNone = BeforeValidator(lambda v: None if isinstance(v, float) and math.isnan(v) else v)
Name = Annotated[
    str | None, BeforeValidator(lambda v: None if v is None else item_id(v)), NanIsNone
]


class Candidate(BaseModel):
    """Any other field is a feature."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    item_id: ItemId
    business: Annotated[str | None, NanIsNone] = None
    score: Annotated[float | None, Field(ge=-MAX_SCORE, le=MAX_SCORE), NanIsNone] = None
    pctr: Annotated[float | None, Field(ge=0, le=1), NanIsNone] = None
    bid: Annotated[float | None, Field(ge=0, le=MAX_AMOUNT), NanIsNone] = None
    advertiser: Name = None
    campaign: Name = None

    @model_validator(mode="after")
    def _only_ads_bid(self) -> Self:
        if self.business == "ad" and (self.pctr is None or self.bid is None):
            raise ValueError("an ad needs a pctr and a bid")
        if self.business != "ad" and self.bid:
            raise ValueError("only the business 'ad' can bid")
        return self

    @property
    def line(self) -> str:
        return self.business or "organic"


_CANDIDATES: TypeAdapter[Any] = TypeAdapter(
    Annotated[list[Candidate] | None, Field(max_length=MAX_CANDIDATES)]
)
_AsCandidates = PlainValidator(lambda given: _CANDIDATES.validate_python(given))


class Rules(Schema):
    """Each overrides the saved rule of its name, and `n` the length."""

    model_config = ConfigDict(allow_inf_nan=False)

    n: Annotated[int | None, counting(1, MAX_POSITION)] = None
    alpha: float | None = Field(None, ge=0, le=MAX_AMOUNT)
    ad_cost: float | None = Field(None, ge=-MAX_AMOUNT, le=MAX_AMOUNT)
    reserve: float | None = Field(None, ge=0)
    max_ads: int | None = Field(None, ge=0)
    min_gap: int | None = Field(None, ge=0)
    first_ad_position: int | None = Field(None, ge=1)
    beam: int | None = Field(None, ge=1, le=256)
    pricing: Annotated[str | None, Field(pattern="^(gsp|vcg)$")] = None


class UserRequest(Rules):
    history: History
    context: dict[str, Any] | None = None


class RankRequest(UserRequest):
    # Were the type `Candidate`, MLflow would refuse their features.
    candidates: Annotated[Any | None, _AsCandidates] = None

    @model_validator(mode="after")
    def _no_repeats(self) -> Self:
        offers = self.candidates or ()
        counts = Counter((o.item_id, o.line, o.advertiser, o.campaign) for o in offers)
        for (item, line, *_), count in counts.most_common(1):
            if count > 1:
                raise ValueError(f"{item!r} is a candidate of the {line} line twice")
        return self


class ScreenRequest(UserRequest):
    bids: Bids = None
    time: Time = None
    exclude: Ids = None
    eligible: Ids = None
    exclude_seen: Flag = None
