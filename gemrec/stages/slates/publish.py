"""Gather a slates run's results into the folder that the user sees."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from gemrec.datasets.bids import write_bids
from gemrec.files import read_json, write_json
from gemrec.reports.slates.page import write_report
from gemrec.settings import Settings

FORMAT_VERSION = 1


def publish(
    log: Path, studied: Path, settings: Settings, stages: dict[str, Any], out: Path
) -> None:
    results = {
        "format_version": FORMAT_VERSION,
        **read_json(studied / "results.json"),
        "stages": stages,
        "settings": settings.model_dump(include={"seed", "slates"}),
    }
    write_json(out / "slates.json", results)
    write_report(results, out / "report.html")
    shutil.copytree(studied / "model", out / "model")
    if results["simulated"]:
        (out / "log").mkdir()
        for table in log.glob("*.parquet"):
            shutil.copy(table, out / "log")
        offers = pd.read_parquet(log / "candidates.parquet", columns=["item_id", "bid"]).dropna()
        write_bids(offers.groupby("item_id").bid.mean().round(4).to_dict(), out / "bids.csv")
