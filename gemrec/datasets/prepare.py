"""From a team's files to the canonical tables, with an account of every row."""

from bisect import bisect_left
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from gemrec import sql
from gemrec.columns import ITEM, TEST, TEXT, TRAIN
from gemrec.datasets.bids import keep_bids
from gemrec.datasets.config import DataConfig
from gemrec.datasets.events import read_events
from gemrec.datasets.items import read_items
from gemrec.datasets.source import Source
from gemrec.errors import DataError
from gemrec.files import write_json

_UNUSED_FILES_NAMED = 20


def prepare(source: Source, config: DataConfig, out: Path) -> None:
    """Write `interactions.parquet`, `items.parquet`, `account.json` and any `bids.parquet`."""
    with sql.connect() as db:
        columns = read_events(db, source.interactions, config)
        path = source.interactions[0]
        if "is_ad" in columns and not source.bids:
            raise DataError(
                f"{path}: the column {columns['is_ad']!r} marks real ads, which need a bids file. "
                "Give --bids, or ignore the column with --set data.columns.is_ad=."
            )
        rows_read, dropped = _filter(db, source, config, columns)
        splits = _split(db, path, config)
        sql.build(db, "prepare/catalogue")
        # Where the items have both a `sku` and a `product_id`, the events' own name tells which.
        config = replace(config, columns=replace(config.columns, item=columns["item"]))
        items, item_rows, text_columns = read_items(db, source.items, config)
        sql.export(
            db, "prepare/interactions", out / "interactions.parquet", has_ads="is_ad" in columns
        )
        users = sql.scalar(db, "select count(*) from steps where position = 0")
    pq.write_table(items, out / "items.parquet")
    account = {
        "name": source.name,
        "synthetic": source.synthetic,
        "users": users,
        "items": len(items),
        "interactions": sum(splits.values()),
        "rows_read": rows_read,
        "dropped": dropped,
        "items_without_text": items[TEXT].to_pylist().count(""),
        "item_rows": item_rows,
        "splits": splits,
        "columns": columns,
        "text_columns": text_columns,
        "unused_files": [path.name for path in source.unused[:_UNUSED_FILES_NAMED]],
    }
    if source.bids:
        account["bid_rows"] = keep_bids(source.bids, config, items[ITEM].to_pylist(), out)
    write_json(out / "account.json", account)


def _filter(
    db: sql.Database, source: Source, config: DataConfig, columns: dict[str, str]
) -> tuple[int, dict[str, int]]:
    """Make the table `steps`. Returns the rows read, and how many each filter dropped."""
    path = source.interactions[0]
    read = _count(db, "raw_events")
    complete = _count(db, "read_events where is_complete")
    if not complete:
        needed = (columns["user"], columns["item"], columns.get("position", columns.get("time")))
        raise DataError(f"{path}: no row has a value in each of {', '.join(filter(None, needed))}.")
    for name in ("user_keys", "item_keys", "keyed_events"):
        sql.build(db, f"prepare/{name}")
    db.execute("drop table raw_events")
    sql.build(db, "prepare/events")
    db.execute("drop table keyed_events")
    if {"position", "time"} <= columns.keys():
        _refuse_reused_positions(db, path)
    distinct = _count(db, "events")
    in_core = _core(db, config.core)
    if not in_core:
        largest = bisect_left(range(1, config.core), True, key=lambda k: not _core(db, k))
        raise DataError(
            f"{path}: no events are left once users and items with fewer than {config.core} are "
            f"dropped. The largest k that works is {largest}: use --set data.core={largest}."
        )
    db.execute("drop table events")
    stride = config.user_stride or source.user_stride
    sql.build(db, "prepare/steps", stride=stride, shuffle_ties=config.shuffle_ties)
    db.execute("drop table core")
    dropped = {
        "incomplete": read - complete,
        "duplicate": complete - distinct,
        "k_core": distinct - in_core,
    }
    if stride > 1:
        dropped["user_sample"] = in_core - _count(db, "steps")
    return read, dropped


def _count(db: sql.Database, rows: str) -> int:
    return sql.scalar(db, f"select count(*) from {rows}")


def _refuse_reused_positions(db: sql.Database, path: Path) -> None:
    """In many ad logs `position` is the slot on the page, which would scramble the histories."""
    if (position := sql.scalar(db, sql.text("prepare/reused_position"))) is not None:
        raise DataError(
            f"{path}: a user has position {position:g} at two different times, so the column is "
            "not the order of their events. Order by time with --set data.columns.position=."
        )


def _core(db: sql.Database, k: int) -> int:
    """Make the table `core`, in which every user and item has k events, and return its size."""
    db.execute("create or replace table core as from events")
    before, after = -1, _count(db, "core")
    while after != before:
        sql.build(db, "prepare/core", k=k)
        before, after = after, _count(db, "core")
    return after


def _split(db: sql.Database, path: Path, config: DataConfig) -> dict[str, int]:
    """Make `split_steps`, and return the number of steps in each split."""
    if config.split == "last":
        db.execute(f"create view split_steps as {sql.text('prepare/last_split')}")
    elif _count(db, "steps where moment is null"):
        raise DataError(f"{path}: data.split=time needs a time for every event.")
    else:
        sql.build(db, "prepare/time_split", share=config.held_out_share)
        db.execute("alter table time_split rename to split_steps")
    splits = dict(
        db.sql("select split, count(*) from split_steps group by 1 order by 1").fetchall()
    )
    if config.split == "time" and not {TRAIN, TEST} <= splits.keys():
        raise DataError(
            f"{path}: no user has a test event after the time split. "
            "Raise data.held_out_share, or use data.split=last."
        )
    return splits
