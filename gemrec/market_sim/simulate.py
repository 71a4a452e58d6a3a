"""The market log: simulated ads, a real ad log passed through, or no ads at all."""

from pathlib import Path
from typing import Any

from gemrec import sql
from gemrec.columns import IS_AD
from gemrec.errors import SettingsError
from gemrec.files import write_json
from gemrec.market_sim.config import MarketConfig

_TRIAL_STEPS = 500_000  # a target density is solved on about this many steps,
_TRIAL_LENGTH = 2_000  # and on no more than this many of one user's
_BISECTIONS = 14


def build_market(
    prepared: Path,
    tokenized: Path,
    config: MarketConfig,
    seed: int,
    out: Path,
    *,
    threads: int | None = None,
) -> None:
    """Write `log.parquet`, `bids.parquet` and `market.json` into `out`."""
    with sql.connect(threads) as db:
        sql.attach(db, "interactions", prepared / "interactions.parquet")
        log = out / "log.parquet"
        if not config.enabled:
            db.execute("create table bids (item_id text, bid double)")
            sql.export(db, "market/organic_log", log)
            facts: dict[str, Any] = {"kind": "none", "bid_scale": 1.0}
        elif IS_AD in db.table("interactions").columns:
            facts = {"kind": "logged", "bid_scale": _real_bids(db, prepared, config)}
            sql.export(db, "market/real_log", log)
        else:
            sql.attach(db, "semantic_ids", tokenized / "semantic_ids.parquet")
            facts = _simulate(db, prepared, config, seed)
            sql.export(db, "market/simulated_log", log)
        db.sql("select item_id, bid from bids").write_parquet(str(out / "bids.parquet"))
        sql.attach(db, "market_log", log)
        write_json(out / "market.json", facts | sql.row(db, "market/rates"))


def _real_bids(db: sql.Database, prepared: Path, config: MarketConfig) -> float:
    """Take the user's own bids as the inventory, and return their scale."""
    sql.attach(db, "bids", prepared / "bids.parquet")
    return config.bid_scale or sql.scalar(db, "select max(bid) from bids")


def _simulate(db: sql.Database, prepared: Path, config: MarketConfig, seed: int) -> dict[str, Any]:
    """Make the tables `bids` and `winners`, and return the figures that they were made with."""
    if (prepared / "bids.parquet").exists():
        scale = _real_bids(db, prepared, config)
    else:
        scale = 1.0
        sql.build(
            db, "market/bids", seed=seed, share=config.sponsored_share, spread=config.bid_spread
        )
    sql.build(db, "market/lots", temperature=config.temperature * scale)
    sql.build(db, "market/relevant_auctions")
    probability = config.show_probability
    if config.target_density is not None:
        probability = _solve_probability(db, config.target_density, config.recovery, seed)
    sql.build(db, "market/chances", seed=seed, show_probability=probability)
    sql.build(db, "market/ad_steps", show_probability=probability, recovery=config.recovery)
    db.execute("drop table chances")
    sql.build(db, "market/winners", seed=seed)
    return {
        "kind": "simulated",
        "bid_scale": scale,
        "show_probability": probability,
        "recovery": config.recovery,
    }


def _solve_probability(db: sql.Database, target: float, recovery: float, seed: int) -> float:
    """The p that gives the target density, by bisection on a sample of users."""
    share = _TRIAL_STEPS / sql.scalar(db, "select count(*) from interactions")
    sql.build(db, "market/trial_steps", seed=seed, share=share, longest=_TRIAL_LENGTH)
    db.execute("alter table trial_steps rename to chances")

    def density(probability: float) -> float:
        sql.build(db, "market/ad_steps", show_probability=probability, recovery=recovery)
        return sql.scalar(db, "select (select count(*) from ad_steps) / count(*) from chances")

    if (highest := density(1.0)) < target:
        raise SettingsError(
            f"market.target_density={target} is out of reach: this data gives at most "
            f"{highest:.3f}. Lower it, or raise market.recovery or market.sponsored_share."
        )
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if density(middle) < target else (low, middle)
    return high
