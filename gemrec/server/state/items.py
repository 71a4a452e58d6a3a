"""Items that were added, or marked in or out of stock, while serving."""

from typing import Any

import sqlalchemy as sa

from gemrec.server.state.database import State, next_revision, upsert
from gemrec.server.state.tables import items


def put(state: State, item_id: str, **columns: Any) -> None:
    """Set these columns, and leave the item's others as they are."""
    with state.writing() as db:
        upsert(db, items, [{"item_id": item_id, **columns, "revision": next_revision(db)}])


def changed(db: sa.Connection, since: int = 0) -> list[sa.Row]:
    return list(db.execute(items.select().where(items.c.revision > since).order_by("revision")))
