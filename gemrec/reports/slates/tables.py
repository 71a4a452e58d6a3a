"""The results of a slates run as rows of text, for the terminal, Prefect and the report."""

from collections.abc import Iterable
from typing import Any

from gemrec.reports.page import show

Results = dict[str, Any]
Rows = list[dict[str, str]]

VARIANTS = {
    "full": "Full UGR",
    "ntp_only": "NTP only",
    "no_wsft": "No WSFT",
    "no_permpo": "No PermPO",
    "no_tower": "No tower",
    "pointwise": "Pointwise ranker",
    "upstream": "Upstream order",
}
ARMS = {"staged": "Staged", "blended": "UGR, then the blender", "unified": "Unified UGR"}
# Each figure's heading and format.
COLUMNS = {
    "ipv_ndcg": ("IPV NDCG", ".4f"),
    "ipv_map": ("IPV MAP", ".4f"),
    "ipv_auc": ("IPV AUC", ".4f"),
    "cvr_ndcg": ("CVR NDCG", ".4f"),
    "cvr_map": ("CVR MAP", ".4f"),
    "cvr_auc": ("CVR AUC", ".4f"),
    "hit_rate": ("Hit rate", ".4f"),
    "bid": ("With the bid", "+.3f"),
    "ecpm": ("With eCPM", "+.3f"),
    "alpha": ("α", ".3g"),
    "ad_load": ("Ad load", ".1%"),
    "card_load": ("Trending cards", ".1%"),
    "clicks": ("Clicks", ".4f"),
    "purchases": ("Purchases", ".4f"),
    "gmv": ("GMV", ".3f"),
    "ad_spend": ("Ad spend", ".4f"),
    "predicted_spend": ("Spend at pCTR", ".4f"),
    "clipped_to_reserve": ("Clipped to the reserve", ".1%"),
    "clipped_to_bid": ("Clipped to the bid", ".1%"),
}
_OFFLINE = ("ipv_ndcg", "ipv_map", "ipv_auc", "cvr_ndcg", "cvr_map", "cvr_auc", "hit_rate")


def origin(results: Results) -> str:
    kind = "a simulated slate log" if results["simulated"] else "your slate log"
    return f"Measured on the latest {results['log']['test']:,} requests of {kind}."


def cells(values: Results, names: Iterable[str] = ()) -> dict[str, str]:
    """The named figures under their headings; by default, all that have a heading."""
    names = names or [name for name in values if name in COLUMNS]
    return {COLUMNS[name][0]: show(values[name], COLUMNS[name][1]) for name in names}


def offline(results: Results, metrics: Iterable[str] = _OFFLINE) -> Rows:
    return [
        {"Variant": VARIANTS[name]} | cells(found, metrics)
        for name, found in results["offline"].items()
    ]


def bid_bias(results: Results) -> Rows:
    rows = {f"{VARIANTS[name]}: logit": found for name, found in results["bid_bias"].items()}
    if "true_bias" in results:
        rows["The simulated user's preference"] = results["true_bias"]
    return [{"Correlation of": label} | cells(found) for label, found in rows.items()]


def alpha_sweep(results: Results) -> Rows:
    return [cells(row) for row in results["alpha_sweep"]]


def arms(test: Results) -> Rows:
    return [{"Per screen": ARMS[arm]} | cells(found) for arm, found in test["arms"].items()]


def lifts(test: Results) -> Rows:
    def interval(lift: dict[str, float] | None) -> str:
        return "{lift:+.1%} ({low:+.1%} to {high:+.1%})".format(**lift) if lift else "–"

    return [
        {"Lift (95% interval)": " against ".join(pair.split("_vs_")).capitalize()}
        | {COLUMNS[name][0]: interval(lift) for name, lift in found.items()}
        for pair, found in test["lifts"].items()
    ]


def headline(results: Results) -> dict[str, float]:
    """The served model's figures, flat, for the parent run in MLflow."""
    found = {"alpha": results["alpha"], **results["offline"]["full"], **results["audit"]}
    for world, test in results.get("ab_test", {}).items():
        for name, lift in test["lifts"]["unified_vs_staged"].items():
            found[f"{world}.{name}_lift"] = lift and lift["lift"]
    return {name: value for name, value in found.items() if isinstance(value, float)}
