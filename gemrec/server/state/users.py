"""Each user's history: a list of steps, oldest first."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from gemrec.limits import KEPT_HISTORY
from gemrec.server.state.database import State, insert, upsert
from gemrec.server.state.tables import events, screens, users


class Step(NamedTuple):
    item_id: str
    time: float | None = None
    kind: str | None = None
    is_ad: bool = False


def histories(db: sa.Connection, user_ids: Collection[str]) -> dict[str, list[Step]]:
    if not user_ids:
        return {}
    rows = db.execute(users.select().where(users.c.user_id.in_(user_ids)))
    return {user_id: [Step(*step) for step in history] for user_id, history in rows}


def replace(db: sa.Connection, given: Mapping[str, list[Step]]) -> None:
    rows = [{"user_id": name, "history": given[name][-KEPT_HISTORY:]} for name in sorted(given)]
    upsert(db, users, rows)


def extend(db: sa.Connection, steps: Mapping[str, list[Step]]) -> None:
    """Add steps that have times. A late one goes before those that happened after it."""
    if not steps:
        return
    # A conflict that updates takes the row's lock, in the one order that every writer keeps.
    locking = insert(db, users).on_conflict_do_update(
        index_elements=[users.c.user_id], set_={"history": users.c.history}
    )
    db.execute(locking, [{"user_id": name, "history": []} for name in sorted(steps)])
    found = histories(db, list(steps))
    for user_id, history in found.items():
        for step in steps[user_id]:
            at = len(history)
            while at and (history[at - 1].time or 0) > (step.time or 0):
                at -= 1
            history.insert(at, step)
    replace(db, found)


def forget(state: State, user_id: str) -> None:
    """Screens and charges stay, with no user and no history. A later click names no one."""
    theirs = events.c.user_id == user_id
    with state.writing() as db:
        blank = {"user_id": None, "history": None}
        db.execute(screens.update().where(screens.c.user_id == user_id).values(blank))
        db.execute(events.delete().where(theirs, events.c.request_id.is_(None)))
        db.execute(events.update().where(theirs).values(user_id=None, order_id=None))
        db.execute(users.delete().where(users.c.user_id == user_id))
