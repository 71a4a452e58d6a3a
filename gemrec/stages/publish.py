"""Gather a run's results into the folder that the user sees."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from gemrec.bundles.recommender import copy_bundle
from gemrec.columns import BID, ITEM
from gemrec.datasets.bids import write_bids
from gemrec.files import read_json, write_json
from gemrec.reports.accuracy import warnings
from gemrec.reports.figures import run_figures
from gemrec.reports.run import Results, write_report
from gemrec.reports.sample_feeds import sample_feeds
from gemrec.serving.recommender import load
from gemrec.settings import Settings

FORMAT_VERSION = 1
_OF_SCREENS = ("ad_load", "revenue_per_1000", "added_value_per_1000", "ndcg_change")
_SAMPLE_AD_RATE = 0.3  # with no target, the sample feeds take the λ nearest this, to show some ads


def publish(
    *,
    prepared: Path,
    tokenized: Path,
    market: Path,
    trained: Path,
    evaluated: Path,
    swept: Path,
    audited: Path,
    settings: Settings,
    stages: Mapping[str, Any],
    out: Path,
    screened: Path | None = None,
    served: Path | None = None,
) -> None:
    """Write the tables, `model/`, `figures/`, `report.html` and `summary.json`."""
    tables = {
        "interactions.parquet": prepared / "interactions.parquet",
        "items.parquet": prepared / "items.parquet",
        "semantic_ids.parquet": tokenized / "semantic_ids.parquet",
        "market_log.parquet": market / "log.parquet",
        "predictions.parquet": evaluated / "predictions.parquet",
        "sweep.csv": swept / "sweep.csv",
    }
    if screened:
        tables["screens.csv"] = screened / "screens.csv"
    if served:
        tables["served.json"] = served / "served.json"
    for name, source in tables.items():
        shutil.copyfile(source, out / name)
    copy_bundle(
        trained / "model",
        out / "model",
        swept,
        settings.model_dump(),
        screened,
        market / "log.parquet",
    )
    model = load(out / "model")
    inventory = pq.read_table(market / "inventory.parquet").to_pydict()
    write_bids(dict(zip(inventory[ITEM], inventory[BID], strict=True)), out / "bids.csv")

    results = Results(
        data=read_json(prepared / "account.json"),
        quantiser=read_json(tokenized / "quantiser.json"),
        market=read_json(market / "market.json"),
        training=read_json(trained / "training.json"),
        accuracy=read_json(evaluated / "accuracy.json"),
        sweep=read_json(swept / "sweep.json"),
        audit=read_json(audited / "audit.json"),
        screens=read_json(screened / "screens.json") if screened else None,
        served=read_json(served / "served.json") if served else None,
    )
    figures = run_figures(
        results.sweep, results.quantiser, results.training["curve"], results.screens
    )
    (out / "figures").mkdir()
    for name, png in figures.items():
        (out / "figures" / f"{name}.png").write_bytes(png)
    feeds = sample_feeds(model, market / "log.parquet", _sample_lambda(results), settings.seed)
    write_report(results, figures, feeds, settings, stages, out / "report.html")
    write_json(out / "summary.json", _summary(results, settings, stages))


def _sample_lambda(results: Results) -> float | None:
    if results.sweep["operating_point"]:
        return None
    return min(results.sweep["rows"], key=lambda row: abs(row["ad_rate"] - _SAMPLE_AD_RATE))[
        "lambda"
    ]


def _summary(results: Results, settings: Settings, stages: Mapping[str, Any]) -> dict[str, Any]:
    point, screen = results.default_point or {}, (results.screens or {}).get("default", {})
    at_default = ("ad_rate", "revenue_per_1000", "total_ndcg_at_10", "valid_rate")
    return {
        "format_version": FORMAT_VERSION,
        "data": results.data,
        "market": results.market,
        "stages": dict(stages),
        "metrics": {
            **results.accuracy["metrics"],
            **{name: point.get(name) for name in at_default},
            "served_ndcg_at_10": results.accuracy["served"]["gemrec"]["ndcg_at_10"],
            **{f"screens.{name}": screen.get(name) for name in _OF_SCREENS if screen},
        },
        "baselines": results.accuracy["baselines"],
        **{name: results.accuracy[name] for name in ("served", "groups", "completion")},
        "exclude_seen": results.accuracy["exclude_seen"],
        "warnings": warnings(results.accuracy),
        "screens": results.screens,
        **{name: results.sweep[name] for name in ("left_out", "operating_point", "rollout")},
        "audit": results.audit,
        "settings": settings.model_dump(),
    }
