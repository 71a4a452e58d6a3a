"""The JSON of the server's requests and answers."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BaseModel, Field, model_validator

from gemrec.datasets.limits import ID_CHARACTERS
from gemrec.server.campaigns import Campaign, Message, Name, fault
from gemrec.serving import schema

MAX_POSITIONS = 100

Text = Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=0, le=MAX_POSITIONS, strict=True)]
Position = Annotated[int, Field(ge=1, le=MAX_POSITIONS, strict=True)]


class ScreenRequest(Message):
    """What is left out takes the model's saved value."""

    history: schema.History | None = Field(
        default=None, description="Oldest first. With a user_id, it replaces the one that is kept."
    )
    user_id: Name | None = None
    n: Position = 10
    ad_load: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    exclude: schema.Ids = None
    eligible: schema.Ids = Field(default=None, description="The only items that may be ads")
    exclude_seen: schema.Flag = None
    max_ads: Count | None = None
    min_gap: Count | None = None
    first_ad_position: Position | None = None

    @model_validator(mode="after")
    def _is_for_someone(self) -> Self:
        if self.history is None and self.user_id is None:
            raise fault("give a history, which may be empty, or a user_id")
        ids = (step if isinstance(step, str) else step.item_id for step in self.history or ())
        if max(map(len, ids), default=0) > ID_CHARACTERS:
            raise fault(f"an id in the history is past the limit of {ID_CHARACTERS:,} characters")
        return self


class Shown(BaseModel):
    position: int
    item_id: str
    business: str
    price: float = Field(description="Per click; 0 unless the business is ad")
    token: str


class Screen(BaseModel):
    request_id: str
    model_version: str
    items: list[Shown]


class Result(BaseModel):
    id: str | None
    status: Literal["accepted", "duplicate", "rejected"]
    charge: float = Field(description="What this call billed")
    reason: str | None


class Results(BaseModel):
    accepted: int
    duplicate: int
    rejected: int
    charged: float
    results: list[Result]


class CampaignNow(Campaign):
    id: str
    day: date = Field(description="Today, in its time zone")
    spend_today: float
    clicks_today: int
    mean_price_today: float | None
    multiplier: float = Field(description="What scales its bids on this replica; 0 if it is out")
    unknown_items: list[str] = Field(description="Bids that are set aside until the item is known")


class Campaigns(BaseModel):
    campaigns: list[CampaignNow]


class Spend(BaseModel):
    spend: float
    impressions: int
    clicks: int
    mean_price: float | None
    capped_clicks: int = Field(description="Billed under their price: past the budget, or late")
    unbilled: float


class CampaignDay(Spend):
    campaign_id: str
    day: date
    budget: float


class Advertiser(Spend):
    advertiser: str
    days: list[CampaignDay]


class ItemChange(Message):
    """A new item needs its text, or its embedding if the model was trained on your own."""

    text: Text | None = None
    title: Text | None = None
    embedding: list[float] | None = Field(default=None, max_length=10_000)
    in_stock: bool | None = Field(
        default=None, validation_alias=AliasChoices("in_stock", "is_available", "available")
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.title or self.embedding) and self.in_stock is None:
            raise fault("give a text, an embedding or in_stock")
        return self


class ItemNow(BaseModel):
    item_id: str
    added: bool = Field(description="False if it was known already, and so keeps its text")
    in_catalogue: bool


class Past(BaseModel):
    item_id: str
    time: float | None
    kind: str | None
    is_ad: bool


class User(BaseModel):
    user_id: str
    history: list[Past]


class Health(BaseModel):
    status: str
    model_version: str


class Problem(BaseModel):
    error: str
