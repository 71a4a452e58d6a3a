"""Bring the experiments' seeds together as `experiments.json` and a report."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gemrec.files import read_json, write_json
from gemrec.reports.experiments.page import write_report
from gemrec.reports.experiments.tables import Rows, over_seeds
from gemrec.settings import Settings

FORMAT_VERSION = 1
_MODELS = {
    "tiger": "GEM-Rec, no ads",
    "main": "GEM-Rec, main market",
    "high": "GEM-Rec, high-ad market",
}
_MARKET_FACTS = ("ad_density", "test_ad_rate", "show_probability")


@dataclass(frozen=True)
class Seed:
    """The folders of one seed: each arm's by the name of the stage's result, and the trials'."""

    arms: Mapping[str, Mapping[str, Path]]
    tried: Path


def summarise(seeds: Mapping[int, Seed], settings: Settings, out: Path) -> None:
    arms = [arm for seed in seeds.values() for arm in seed.arms.values()]
    results = {
        "format_version": FORMAT_VERSION,
        "data": read_json(arms[0]["prepared"] / "account.json"),
        "seeds": list(seeds),
        "audits_passed": all(read_json(arm["audited"] / "audit.json")["passed"] for arm in arms),
        "tables": over_seeds([_tables(seed) for seed in seeds.values()]),
        "settings": settings.model_dump(),
    }
    write_json(out / "experiments.json", results)
    write_report(results, out)


def _tables(seed: Seed) -> dict[str, Rows]:
    accuracy = {name: read_json(seed.arms[name]["evaluated"] / "accuracy.json") for name in _MODELS}
    baselines = accuracy["tiger"]["baselines"]
    tables = read_json(seed.tried / "trials.json")
    tables["accuracy"] = [
        {"model": "Popularity", **baselines["popularity"]},
        {"model": "Markov chain", **baselines["markov"]},
        *({"model": label, **accuracy[name]["metrics"]} for name, label in _MODELS.items()),
    ]
    tables["markets"] = []
    for name in ("main", "high"):
        tables[name] = read_json(seed.arms[name]["swept"] / "sweep.json")["rows"]
        market = read_json(seed.arms[name]["market"] / "market.json")
        tables["markets"].append({"market": name, **{key: market[key] for key in _MARKET_FACTS}})
    return tables
