"""Number each user's events, hold some out, and write them."""

from pathlib import Path
from typing import Any

from gemrec import sql
from gemrec.columns import BASKET, IN_CORE, IS_AD, IS_TARGET, KIND, TEST, TRAIN
from gemrec.datasets.config import DataConfig
from gemrec.datasets.events import EventLog
from gemrec.errors import DataError


def write_interactions(
    db: sql.Database, log: EventLog, config: DataConfig, out: Path
) -> dict[str, Any]:
    """Write the core's steps. Returns the size of each split, and any cuts in time."""
    facts = {}
    sql.build(db, "prepare/steps", everyone=False, shuffle_ties=config.shuffle_ties)
    if config.split == "time":
        if sql.scalar(db, "select count(*) from steps where moment is null"):
            raise DataError(f"{log.path}: data.split=time needs a time for every event.")
        sql.build(db, "prepare/cuts", share=config.held_out_share)
        facts["cuts"] = db.table("cuts").to_arrow_table().to_pylist()[0]
    splits = _write(db, log, config, out / "interactions.parquet", everyone=False)
    if config.split == "time" and not {TRAIN, TEST} <= splits.keys():
        raise DataError(
            f"{log.path}: no user has a test event after the time split. "
            "Raise data.held_out_share, or use data.split=last."
        )
    return {"splits": splits, **facts}


def write_traffic(db: sql.Database, log: EventLog, config: DataConfig, out: Path) -> dict[str, int]:
    """Write every distinct event, split as the core is. Returns the size of each split."""
    sql.build(db, "prepare/steps", everyone=True, shuffle_ties=config.shuffle_ties)
    return _write(db, log, config, out / "traffic.parquet", everyone=True)


def _write(
    db: sql.Database, log: EventLog, config: DataConfig, path: Path, *, everyone: bool
) -> dict[str, int]:
    if config.split == "last":
        sql.view(db, "prepare/last_split", "split_steps")
    else:
        sql.view(db, "prepare/periods")
        sql.build(db, "prepare/time_split", everyone=everyone, has_baskets=bool(log.baskets))
        db.execute("create or replace view split_steps as from time_split")
    is_written = {
        IS_AD: IS_AD in log.columns,
        BASKET: bool(log.baskets),
        KIND: log.has_kinds,
        IS_TARGET: log.has_kinds,
        IN_CORE: everyone,
    }
    left_out = [column for column, is_there in is_written.items() if not is_there]
    sql.export(db, "prepare/interactions", path, left_out=left_out)
    db.execute("drop table steps; drop table if exists time_split")
    sql.attach(db, "written", path)
    return dict(db.sql("select split, count(*) from written group by 1 order by 1").fetchall())
