"""Decide whether a log has baskets, and which events share one."""

from gemrec import sql
from gemrec.datasets.config import DataConfig

_DAY = 86_400


def find_baskets(db: sql.Database, config: DataConfig, *, is_sequence: bool) -> str | None:
    """Make `baskets` from `typed_events`. Returns what makes a basket: `order`, `time` or None.

    In a log that `is_sequence` (ratings, reviews, numbered events) equal times mean nothing.
    """
    by_order = by_time = False
    if config.baskets is not False:
        facts = sql.row(db, "read/basket_signs", day=_DAY)
        by_order = facts["has_orders"] and _is_shared(db, "order_id", f"floor(moment / {_DAY})")
        by_time = config.baskets or (facts["has_fine_times"] and not is_sequence)
    if not (by_order or (by_time and _is_shared(db, "floor(moment)"))):
        db.execute("create table baskets (file_order bigint, basket_key bigint)")
        return None
    sql.build(
        db,
        "read/baskets",
        by_order=by_order,
        by_time=by_time,
        gap=_DAY,
        shuffle_ties=config.shuffle_ties,
    )
    return "order" if by_order else "time"


def _is_shared(db: sql.Database, label: str, period: str = "0") -> bool:
    """Whether any user has two items under one label."""
    query = f"""
        select true from typed_events where dropped_as is null and {label} is not null
        group by hash(user_id, {label}, {period}) having min(hash(item_id)) < max(hash(item_id))
        limit 1
    """
    return bool(sql.scalar(db, query))
