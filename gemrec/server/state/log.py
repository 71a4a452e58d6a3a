"""The log of screens. A screen is written before it is sent, so every token has its row."""

from collections.abc import Collection, Mapping, Sequence
from typing import NotRequired, TypedDict

import sqlalchemy as sa

from gemrec.server.state import users
from gemrec.server.state.database import State
from gemrec.server.state.tables import events, screens
from gemrec.server.tokens import first_request_id

_PRUNED_AT_ONCE = 500


class Sale(TypedDict):
    """The terms on which an ad was shown."""

    campaign_id: str
    advertiser: str
    day: str  # the campaign's own, in ISO form
    budget: int
    bid: int  # as paced
    price: int


class Exposure(TypedDict):
    item_id: str
    business: str
    p: float  # the model's chance of a click at the top, before any fitted click rates
    predicted: float  # the chance of a click here
    propensity: NotRequired[float]
    sale: NotRequired[Sale]


class Screen(TypedDict):
    request_id: str
    requested_at: float
    user_id: str | None
    model_version: str
    ad_load: float | None
    is_randomised: bool
    history: list[str]
    exposures: list[Exposure]
    candidates: dict[str, list]  # the columns item_id, business, score and bid


def write(state: State, served: Sequence[Screen], given: Mapping[str, list[users.Step]]) -> None:
    """Log screens, and keep the histories that came with a user's id."""
    with state.writing() as db:
        db.execute(screens.insert(), served)
        users.replace(db, given)


def find(db: sa.Connection, request_ids: Collection[str]) -> dict[str, sa.Row]:
    """The lock makes an event wait for the deletion of its user, or the deletion for it."""
    if not request_ids:
        return {}
    columns = screens.c["request_id", "requested_at", "user_id", "exposures"]
    query = sa.select(*columns).where(screens.c.request_id.in_(request_ids))
    return {row.request_id: row for row in db.execute(query.with_for_update(read=True))}


def prune(state: State, before: float) -> int:
    """Delete some of the screens before a moment, with their impressions, and return how many."""
    old = sa.select(screens.c.request_id).where(screens.c.request_id < first_request_id(before))
    with state.reading() as db:
        ids = db.scalars(old.order_by(screens.c.request_id).limit(_PRUNED_AT_ONCE)).all()
    if ids:
        with state.writing() as db:
            db.execute(screens.delete().where(screens.c.request_id.between(ids[0], ids[-1])))
            theirs = events.c.key.between(ids[0], ids[-1] + "z")  # a key starts with its request
            db.execute(events.delete().where(theirs, events.c.type == "impression"))
    return len(ids)
