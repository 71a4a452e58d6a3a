"""Copy what one file of events says into `raw_events`, as text."""

import re

from gemrec import sql
from gemrec.datasets import headers, item_text, row_filter
from gemrec.datasets.tables import Part
from gemrec.datasets.time_columns import time_of

RAW_EVENTS = """
    create table raw_events (
        part integer, user_id text, item_id text, written_time text, position text, is_ad text,
        order_id text, written_kind text, is_negative boolean, is_clicked boolean,
        is_wanted boolean, title text, cells text[]
    )
"""
_OPTIONAL = ("position", "is_ad", "order", "kind", "quantity", "is_clicked")
_NEGATIVE = r"^[-\x{2212}(]\s*[0.,]*[1-9]|\d-$"
_OPINIONS = ("rating", "overall", "reviewer_id", "unix_review_time", "review_text")


def append(
    part: Part, number: int, described: list[str | None], file_kind: str | None, notes: list[str]
) -> dict[str, str]:
    """Returns the column read for each field. `described` are the title's and the text's."""
    guests = part.config.guests
    found = {"user": part.find("user", required=guests == "drop")}
    found["item"] = part.find("item", required=True)
    time_columns, time = time_of(part, notes)
    found |= time_columns | {field: part.find(field) for field in _OPTIONAL}
    if not (time_columns or found["position"]) and part.config.columns.position is None:
        found["position"] = _order_numbers(part)
    if is_steam(part) and not part.config.columns.user:
        found["user"] = "username"
    user, item = part.ids(found["user"]), part.ids(found["item"])
    missing = sql.strings(part.config.missing_ids)
    if not is_steam(part):  # where None and - are people's names
        user = f"unless_among({user}, {missing})"
    if guests != "drop":
        found[guests] = part.find(guests, required=True)
        key = f"unless_among({part.ids(found[guests])}, {missing})"
        user = f"coalesce({user}, 'guest-{guests}-' || {key})"
    position, is_ad, order, kind, quantity, clicked = (
        f"given({part.text(found[field])})" for field in _OPTIONAL
    )
    if file_kind and not found["kind"]:
        kind = sql.string(file_kind)
    title, *cells = (f"given({part.text(name)})" for name in described)
    part.db.execute(f"""
        insert into raw_events
        select
            {number}, {user}, {item}, {time}, {position}, {is_ad}, {order}, {kind},
            regexp_matches({quantity}, '{_NEGATIVE}'), not says_no({clicked}),
            {row_filter.wanted(part)}, {title}, {f"[{', '.join(cells)}]" if cells else "null"}
        from part
    """)
    return {field: name for field, name in found.items() if name is not None}


def _order_numbers(part: Part) -> str | None:
    """The column that numbers each user's orders, which stands in for times as Instacart's does."""
    for name in headers.matching(part.header, "order_number"):
        if part.always(rf"regexp_full_match(coalesce({part.text(name)}, ''), '\d+')"):
            return name
    return None


def describing(part: Part, *, has_items: bool) -> list[str | None]:
    """The column of titles, or None, then the others that describe the item and not the event."""
    config = part.config
    if not has_items and (config.columns.title or config.text_columns):
        title = part.find("title") if config.columns.title else None
        return [title, *item_text.chosen(part.path, part.header, config.text_columns)]
    if holds_opinions(part) or config.columns.title == "":  # a review's title is not the item's
        return [None]
    return item_text.among_events(part.header)


def holds_opinions(part: Part) -> bool:
    """Whether these are ratings or reviews, as in MovieLens and Amazon's and Steam's files."""
    named = re.match(r"(ratings?|reviews?)(?![a-z])", part.path.name.lower())
    return bool(named) or is_steam(part) or any(headers.matching(part.header, n) for n in _OPINIONS)


def is_steam(part: Part) -> bool:
    """Every published Steam review has a `username`, but only some have a `user_id` too."""
    marked = "page_order" in part.header or part.path.name.startswith("steam")
    return marked and "username" in part.header
