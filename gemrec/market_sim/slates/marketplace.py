"""The staged system and the simulated user, as queries over one database.

The database holds `requests` and `candidates`, and for the simulated user `intents` (each request's
real next item) and `directions` (the items' texts). No model ever reads the last two.
"""

from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from gemrec import sql
from gemrec.market_sim.slates.config import LoggingConfig, UserConfig
from gemrec.models.ugr.config import ScreenConfig

HIDDEN = "hidden"  # the folder of a simulated log that holds the simulated user's tables
HIDDEN_TABLES = ("intents", "directions")
# The feedback that the same screens would have had without neighbour effects.
NO_NEIGHBOURS = Path(HIDDEN, "exposures_without_neighbours.parquet")


def write_log(
    db: sql.Database,
    logging: LoggingConfig,
    rules: ScreenConfig,
    user: UserConfig,
    seed: int,
    out: Path,
) -> None:
    """Draw the bids of `retrieved` around `mean_bids`, blend the screens and draw the feedback."""
    sql.build(db, "slates/candidates", seed=seed, spread=logging.bid_spread)
    db.table("candidates").to_parquet(str(out / "candidates.parquet"))
    positions = sql.scalar(db, "select count(*) from requests") * rules.length
    sql.build(db, "slates/line_order", seed=seed, noise=logging.rank_noise)
    blend(db, logging, rules, round(logging.ad_load * positions), seed)
    worlds = {Path("exposures.parquet"): user, NO_NEIGHBOURS: no_neighbours(user)}
    for name, world in worlds.items():
        sql.build(db, "slates/responses", **asdict(world))
        sql.export(db, "slates/exposures", out / name, seed=seed)


def blend(
    db: sql.Database, policy: LoggingConfig, rules: ScreenConfig, ads: int, seed: int
) -> None:
    """Make `screens` from `line_order`, with `ads` ads in all if that many are eligible."""
    sql.build(
        db,
        "slates/placed_ads",
        seed=seed,
        noise=policy.ad_noise,
        ads=ads,
        length=rules.length,
        reserve=rules.reserve,
        max_ads=rules.max_ads,
        min_gap=rules.min_gap,
        first_ad_position=rules.first_ad_position,
    )
    sql.build(
        db,
        "slates/placed_cards",
        seed=seed,
        length=rules.length,
        position=policy.trending_position,
        share=policy.trending_share,
    )
    sql.build(db, "slates/screens", length=rules.length)


def prefer(db: sql.Database, lists: pd.DataFrame) -> None:
    """Put the items of a ranker's `lists` at the head of `line_order`, whose places exceed 0."""
    _store(db, "lists", lists)
    db.execute(
        "update line_order set place = -1 / lists.position from lists "
        "where (line_order.request_id, line_order.item_id, line_order.business) "
        "= (lists.request_id, lists.item_id, lists.business)"
    ).fetchall()


def is_simulated(log: Path) -> bool:
    return (log / HIDDEN).is_dir()


def no_neighbours(user: UserConfig) -> UserConfig:
    return replace(user, competition=0.0, complement=0.0)


def _store(db: sql.Database, table: str, frame: pd.DataFrame) -> None:
    db.execute(f"drop table if exists {table}").fetchall()
    db.from_df(frame).create(table)


def open_log(db: sql.Database, folder: Path, requests: pd.DataFrame) -> None:
    """Set up the database to replay some of a simulated log's requests."""
    _store(db, "requests", requests[["request_id", "user_id"]])
    sql.attach(db, "all_candidates", folder / "candidates.parquet")
    query = "from all_candidates semi join requests using (request_id)"
    db.sql(query).create("candidates")
    for table in HIDDEN_TABLES:
        sql.attach(db, table, folder / HIDDEN / f"{table}.parquet")


def outcomes(db: sql.Database, screens: pd.DataFrame, user: UserConfig, seed: int) -> pd.DataFrame:
    """Each user's expected clicks, purchases, GMV and ad spend from `screens`."""
    _store(db, "screens", screens)
    sql.build(db, "slates/responses", **asdict(user))
    sql.build(db, "slates/outcomes", seed=seed)
    return db.table("outcomes").df().set_index("user_id")
