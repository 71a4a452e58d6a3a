"""Gather a run's results into the folder that the user sees."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gemrec.bundles.recommender import copy_bundle
from gemrec.datasets.bids import write_bids
from gemrec.files import read_json, write_json
from gemrec.reports.figures import run_figures
from gemrec.reports.run import Results, write_report
from gemrec.reports.sample_feeds import sample_feeds
from gemrec.serving.recommender import load
from gemrec.settings import Settings

FORMAT_VERSION = 1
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
    for name, source in tables.items():
        shutil.copyfile(source, out / name)
    copy_bundle(trained / "model", out / "model", swept, settings=settings.model_dump())
    model = load(out / "model")
    write_bids(model.bids, out / "bids.csv")

    results = Results(
        data=read_json(prepared / "account.json"),
        quantiser=read_json(tokenized / "quantiser.json"),
        market=read_json(market / "market.json"),
        training=read_json(trained / "training.json"),
        accuracy=read_json(evaluated / "accuracy.json"),
        sweep=read_json(swept / "sweep.json"),
        audit=read_json(audited / "audit.json"),
    )
    figures = run_figures(results.sweep, results.quantiser, results.training["curve"])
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
    point = results.default_point or {}
    at_default = ("ad_rate", "revenue_per_1000", "total_ndcg_at_10", "valid_rate")
    return {
        "format_version": FORMAT_VERSION,
        "data": results.data,
        "market": results.market,
        "stages": dict(stages),
        "metrics": {
            **results.accuracy["metrics"],
            **{name: point.get(name) for name in at_default},
        },
        "baselines": results.accuracy["baselines"],
        **{name: results.sweep[name] for name in ("left_out", "operating_point", "rollout")},
        "audit": results.audit,
        "settings": settings.model_dump(),
    }
