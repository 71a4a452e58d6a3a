import random
from dataclasses import replace
from functools import partial
from itertools import count
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gemrec.errors import SettingsError
from gemrec.files import read_json
from gemrec.market_sim.config import MarketConfig
from gemrec.market_sim.simulate import build_market
from tests.market_sim import reference

MAIN = MarketConfig()
HIGH_AD = MarketConfig(show_probability=1, recovery=0.5)
# Few enough bidders that some items fall back to their first code, and some have no candidate.
CODES = {f"i{n:03}": (n % 40, n // 40 % 3) for n in range(240)}


def histories(users, length=12):
    items = np.random.default_rng(0).choice(list(CODES), users * length)
    splits = ["train"] * (length - 2) + ["validation", "test"]
    return {
        "user_id": [f"u{user:05}" for user in range(users) for _ in range(length)],
        "item_id": items.tolist(),
        "position": list(range(length)) * users,
        "timestamp": list(range(length)) * users,
        "split": splits * users,
    }


@pytest.fixture
def market(tmp_path):
    numbers = count()

    def build(steps, config=MAIN, *, seed=0, threads=None, bids=None):
        inputs, out = (tmp_path / f"it's [{next(numbers)}]" for _ in range(2))
        inputs.mkdir()
        out.mkdir()
        first, second = zip(*CODES.values(), strict=True)
        tables = {
            "interactions": steps,
            "semantic_ids": {"item_id": list(CODES), "code_1": first, "code_2": second},
        }
        if bids:
            tables["bids"] = {"item_id": list(bids), "bid": list(bids.values())}
        for name, columns in tables.items():
            # Each row group may go to another thread.
            pq.write_table(pa.table(columns), inputs / f"{name}.parquet", row_group_size=10_000)
        build_market(inputs, inputs, config, seed, out, threads=threads)
        log = pq.read_table(out / "log.parquet").to_pydict()
        return SimpleNamespace(
            log=log,
            ads=[
                item if ad else None for item, ad in zip(log["item_id"], log["is_ad"], strict=True)
            ],
            bids=dict(zip(*pq.read_table(out / "bids.parquet").to_pydict().values(), strict=True)),
            facts=read_json(out / "market.json"),
        )

    return build


def in_python(steps, bids, config, uniform):
    rows = zip(steps["user_id"], steps["position"], steps["item_id"], strict=True)
    return reference.simulate(rows, CODES, bids, config, uniform)


@pytest.mark.parametrize("config", [MAIN, HIGH_AD], ids=["main", "high-ad"])
def test_with_the_same_draws_every_step_matches_plain_python(market, config):
    steps = histories(500)
    made = market(steps, config, seed=3)
    assert made.ads == in_python(steps, made.bids, config, partial(reference.draw, 3))
    assert made.log["intent_id"] == steps["item_id"]
    assert made.facts["ads"] == sum(made.log["is_ad"]) > 200


@pytest.mark.parametrize("config", [MAIN, HIGH_AD], ids=["main", "high-ad"])
def test_with_pythons_own_draws_the_rates_match(market, config):
    steps, rng = histories(5_000), random.Random(0)
    made = market(steps, config)
    ads = in_python(steps, made.bids, config, lambda name, key: rng.random())
    # Each margin is about four standard errors of the difference.
    assert made.facts["ad_density"] == pytest.approx(fmean(map(bool, ads)), abs=0.008)
    assert made.facts["test_ad_rate"] == pytest.approx(fmean(map(bool, ads[11::12])), abs=0.03)
    ours, theirs = (fmean(made.bids[ad] for ad in log if ad) for log in (made.ads, ads))
    assert ours == pytest.approx(theirs, abs=0.02)


def test_the_log_depends_on_the_seed_and_not_on_the_threads(market):
    steps = histories(12_000)  # more rows than one of DuckDB's own row groups
    one, two = (market(steps, threads=threads) for threads in (1, 2))
    assert one == two
    assert market(histories(100), seed=1).bids != one.bids


def test_a_fifth_of_the_items_bid_from_a_tenth_to_one(market):
    bids = market(histories(10)).bids
    assert (len(bids), min(bids.values()), max(bids.values())) == (48, 0.1, 1.0)


@pytest.mark.parametrize(
    "config", [HIGH_AD, replace(MAIN, target_density=0.045)], ids=["p", "target"]
)
def test_test_items_change_no_earlier_step(market, config):
    steps = histories(500)
    others = ["i000" if n % 12 == 11 else item for n, item in enumerate(steps["item_id"])]
    before, after = market(steps, config), market(steps | {"item_id": others}, config)
    assert before.ads != after.ads
    assert before.bids == after.bids
    assert [n % 12 for n, ad in enumerate(before.ads) if ad != after.ads[n] and n % 12 < 11] == []


def test_a_target_density_is_met_or_refused(market):
    steps = histories(2_000)
    made = market(steps, replace(HIGH_AD, target_density=0.15))
    assert made.facts["ad_density"] == pytest.approx(0.15, abs=0.005)
    with pytest.raises(SettingsError, match="out of reach"):
        market(steps, replace(MAIN, target_density=0.5))


def test_with_no_market_every_step_is_organic(market):
    steps = histories(10)
    made = market(steps, MarketConfig(enabled=False))
    assert (made.log["item_id"], made.bids, made.facts["ad_density"]) == (steps["item_id"], {}, 0)


def test_the_unit_of_real_bids_does_not_change_the_simulated_ads(market):
    steps, dollars = histories(200), {item: 1.0 + n % 7 for n, item in enumerate(CODES)}
    cents = {item: 100 * bid for item, bid in dollars.items()}
    in_dollars, in_cents = (market(steps, bids=bids) for bids in (dollars, cents))
    assert any(in_dollars.ads)
    assert in_dollars.ads == in_cents.ads
    assert (in_cents.bids, in_cents.facts["bid_scale"]) == (cents, 700)


def test_a_real_log_passes_through_with_no_intent_behind_its_ads(market):
    steps = histories(1, length=3) | {"item_id": ["a", "b", "c"], "is_ad": [False, True, False]}
    made = market(steps, MarketConfig(bid_scale=50), bids={"b": 120.0})
    assert (made.ads, made.log["intent_id"]) == ([None, "b", None], ["a", None, "c"])
    assert (made.facts["kind"], made.facts["bid_scale"]) == ("logged", 50)
