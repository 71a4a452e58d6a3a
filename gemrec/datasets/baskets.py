"""Decide whether a log has baskets, and which events share one."""

from gemrec import sql
from gemrec.datasets.config import DataConfig

_DAY = 86_400


def basket_rules(
    db: sql.Database, config: DataConfig, notes: list[str], *, is_sequence: bool
) -> list[str]:
    """What makes a basket of `typed_events`: `order`, `time`, both in that order, or nothing.

    In a log that `is_sequence` (ratings, reviews, numbered events) equal times mean nothing.
    """
    if config.baskets is False:
        return []
    signs = sql.row(db, "read/basket_signs", day=_DAY)
    by_time = config.baskets or (signs["has_fine_times"] and not is_sequence)
    if signs["has_orders"] and _is_shared(db, "order_id", f"floor(moment / {_DAY})"):
        return ["order", "time"] if by_time else ["order"]
    if (is_sequence and not by_time) or not _is_shared(db, "floor(moment)"):
        return []
    if not by_time:
        notes.append(
            "Some users have several items on one day, which are taken one by one. If a day's "
            "items are one order, use --set data.baskets=true."
        )
    return ["time"] if by_time else []


def group_baskets(db: sql.Database, rules: list[str], config: DataConfig) -> None:
    """Make the table `baskets`, which is empty where there is no rule."""
    if not rules:
        db.execute("create table baskets (file_order bigint, basket_key bigint)")
        return
    sql.build(
        db,
        "read/baskets",
        by_order="order" in rules,
        by_time="time" in rules,
        gap=_DAY,
        shuffle_ties=config.shuffle_ties,
    )


def _is_shared(db: sql.Database, label: str, period: str = "0") -> bool:
    """Whether any user has two items under one label."""
    query = f"""
        select true from typed_events where dropped_as is null and {label} is not null
        group by hash(user_id, {label}, {period}) having min(hash(item_id)) < max(hash(item_id))
        limit 1
    """
    return bool(sql.scalar(db, query))
