"""The report of a simulated day."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import PercentFormatter

from gemrec.reports.charts import GREY, chart, png
from gemrec.reports.figures import Facts
from gemrec.reports.page import amount, show, write_page

POLICIES = {"paced": "Pacing", "no_pacing": "No pacing", "throttled": "Random throttling"}


def write_day(day: Facts, out: Path) -> None:
    """Write `day.html` and, if any campaign was short of budget, `spend.png`."""
    figure = _spend_chart(day["curves"]) if day["curves"] else None
    if figure:
        (out / "spend.png").write_bytes(figure)
    write_page("day.html", out / "day.html", day=day, rows=policy_rows(day), figure=figure)


def policy_rows(day: Facts) -> list[dict[str, str]]:
    return [
        {
            "Policy": POLICIES[name],
            "Of hindsight": show(policy["value_of_hindsight"], ".1%"),
            "Budgets spent": show(policy["budget_spent"], ".1%"),
            "From the plan": show(policy["plan_distance"], ".1%"),
            "All value": amount(policy["value"]),
            "Revenue": amount(policy["revenue"]),
            "Ad load": show(policy["ad_load"], ".1%"),
        }
        for name, policy in day["policies"].items()
    ]


def _spend_chart(curves: Facts) -> bytes:
    axes = chart("Hour", "Budgets spent")
    hours = np.arange(len(curves["plan"]) + 1) / 4
    for name, label in POLICIES.items():
        axes.plot(hours, [0, *curves[name]], label=label)
    axes.plot(hours, [0, *curves["plan"]], label="The plan", color=GREY, linestyle=":")
    axes.set_xticks(range(0, 25, 6))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return png(axes)
