"""The experiments' charts and report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gemrec.reports.charts import GREY, INK, chart, png
from gemrec.reports.experiments.tables import TABLES, Rows, cells
from gemrec.reports.page import write_page
from gemrec.reports.run import duel

_NDCG, _REVENUE = "total_ndcg_at_10", "first_price_revenue_per_1000"
_MARKETS = {"main": "Main market", "high": "High-ad market"}
_CURVES = {
    "ad_rate": "Ad rate",
    "organic_ndcg_at_10": "Organic NDCG@10",
    "ad_prefix_depth": "Codes that an ad shares with the intent",
}


def write_report(results: Mapping[str, Any], out: Path) -> None:
    """Write `report.html` and `figures/`."""
    tables, figures = results["tables"], {}
    (out / "figures").mkdir()
    for name, (title, axes) in _charts(tables).items():
        figures[title] = png(axes)
        (out / "figures" / f"{name}.png").write_bytes(figures[title])
    write_page(
        "experiments.html",
        out / "report.html",
        results=results,
        figures=figures,
        tables=[(TABLES[name], cells(name, rows)) for name, rows in tables.items()],
        duels=[duel(blender, tables["main"]) for blender in tables["staged"]],
    )


def _charts(tables: Mapping[str, Rows]) -> dict[str, tuple[str, Axes]]:
    frontier = chart("Total NDCG@10", "First-price revenue per 1,000 slots")
    _line(frontier, tables["main"], _NDCG, _REVENUE, "GEM-Rec")
    _line(frontier, tables["staged"], _NDCG, _REVENUE, "Staged blender", color=GREY, linestyle="--")
    _line(frontier, tables["tiger"], _NDCG, _REVENUE, "No ads", color=INK, linestyle="none")
    drawn = {"frontier": ("Revenue against relevance, in the main market", frontier)}
    for metric, title in _CURVES.items():
        drawn[metric] = title, (axes := chart("λ", title))
        for market, label in _MARKETS.items():
            _line(axes, tables[market], "lambda", metric, label)
        axes.set_ylim(bottom=0)
    drawn["bid_shock"] = "Bid shock", (axes := chart("λ", "The shocked items' share of ads"))
    _line(axes, tables["bid_shock"], "lambda", "shocked_share", "Here")
    _line(axes, tables["bid_shock"], "lambda", "paper_shocked_share", "The paper", color=GREY)
    drawn["shading"] = "What each rule earns", (axes := chart("λ", "Revenue per 1,000 slots"))
    for metric, (label, _) in list(TABLES["shading"].columns.items())[:3]:
        _line(axes, tables["shading"], "lambda", metric, label)
    return drawn


def _line(axes: Axes, rows: Rows, x: str, y: str, label: str, **style: Any) -> None:
    """Bars are one standard deviation over seeds."""
    xs, ys, x_sd, y_sd = (
        np.array([row.get(name) for row in rows], float) for name in (x, y, f"{x}_sd", f"{y}_sd")
    )
    axes.errorbar(xs, ys, y_sd, x_sd, marker="o", markersize=3.5, label=label, **style)
