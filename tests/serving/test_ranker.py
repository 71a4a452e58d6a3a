import json
import random
import shutil

import pandas as pd
import pytest

import gemrec
from gemrec.errors import BundleError, RequestError
from gemrec.files import read_json


@pytest.fixture(scope="module")
def ranker(studied):
    return gemrec.load_ranker(studied / "model")


@pytest.fixture(scope="module")
def ids(ranker):
    return ranker.catalogue.ids


def organic(ids):
    return [{"item_id": item, "score": -rank} for rank, item in enumerate(ids)]


def ads(ids, bid=2.0):
    return [
        {"item_id": item, "business": "ad", "score": 0.0, "pctr": 0.1, "bid": bid} for item in ids
    ]


def test_the_saved_ranker_gives_the_screen_that_the_experiments_measured(
    ranker, simulated, studied
):
    results = read_json(studied / "results.json")
    request = pd.read_parquet(simulated / "requests.parquet").iloc[-results["log"]["test"]]
    candidates = pd.read_parquet(simulated / "candidates.parquet")
    offers = candidates[candidates.request_id == request.request_id].to_dict("records")
    screen, measured = ranker.rank(request.history, offers), results["samples"][0]["unified"]
    assert [(p.item_id, p.business) for p in screen] == [
        (m["item_id"], m["business"]) for m in measured
    ]
    assert [p.price for p in screen] == pytest.approx([m["price"] for m in measured], abs=1e-3)


def test_a_shuffle_changes_no_screen_and_at_alpha_zero_nor_do_bids(ranker, ids):
    offers = organic(ids[:20]) + ads(ids[15:25])
    shuffled = random.Random(0).sample(offers, len(offers))
    assert ranker.rank(ids[:3], shuffled, alpha=9) == ranker.rank(ids[:3], offers, alpha=9)
    richer = organic(ids[:20]) + ads(ids[15:25], bid=1e9)
    assert ranker.rank(ids[:3], richer, alpha=0) == ranker.rank(ids[:3], offers, alpha=0)


def test_a_call_can_change_the_rules(ranker, ids):
    def ad_positions(**rules):
        screen = ranker.rank([], organic(ids[:9]) + ads(ids[9:14]), alpha=1000, **rules)
        return [placed.position for placed in screen if placed.business == "ad"]

    assert ad_positions() == [2, 4]
    assert ad_positions(min_gap=0, max_ads=4, first_ad_position=1) == [1, 2, 3, 4]
    assert ad_positions(reserve=2.5) == ad_positions(max_ads=0) == []


def test_few_candidates_give_a_short_screen(ranker, ids):
    assert ranker.rank(ids[:2], []) == []
    assert ranker.rank(ids[:2], ads(ids[:3])) == []  # the first position takes no ad
    assert {p.item_id for p in ranker.rank(ids[:2], organic(ids[:2]))} == set(ids[:2])


def test_a_thousand_candidates_outside_the_catalogue_are_ranked_and_one_more_is_refused(ranker):
    screen = ranker.rank(["unknown"], organic(range(1000)))
    assert len({placed.item_id for placed in screen}) == 4
    with pytest.raises(RequestError, match="at most 1000"):
        ranker.rank([], organic(range(1001)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"history": "a,b"}, "Bad history"),
        ({"candidates": [{"item_id": "a"}]}, r"candidates\.0\.score"),
        ({"candidates": organic("aa")}, "'a' is a candidate of the organic line twice"),
        ({"candidates": ads("a", bid=-1)}, r"candidates\.0\.bid"),
        ({"candidates": ads("a", bid=float("inf"))}, r"candidates\.0\.bid"),
        ({"candidates": ads("a", bid=float("nan"))}, "an ad needs a pctr and a bid"),
        ({"candidates": [ads("a")[0] | {"business": "organic"}]}, "only the business 'ad'"),
        ({"candidates": [organic("a")[0] | {"business": "live"}]}, "organic, ad, trending"),
        ({"context": {"context_hour": 3}}, "Unknown context feature"),
        ({"alpha": -1}, "alpha"),
        ({"reserve": float("nan")}, "reserve"),
        ({"lam": 1}, "Unknown rule 'lam'"),
    ],
)
def test_a_bad_request_names_its_fault(ranker, changes, message):
    with pytest.raises(RequestError, match=message):
        ranker.rank(**{"history": [], "candidates": []} | changes)


def test_a_screen_from_retrieval_is_unseen_and_priced_from_the_live_bids(ranker, ids):
    history, bids = ids[:3], {item: 1.0 + n for n, item in enumerate(ids[:40])}
    screen = ranker.screen(history, bids, alpha=1000, reserve=5)
    assert len({placed.item_id for placed in screen} - set(history)) == 4
    assert [5 <= p.price <= bids[p.item_id] for p in screen if p.business == "ad"] == [True, True]
    for past in (history, [], ["unknown"]):
        assert [placed.price for placed in ranker.screen(past, alpha=1000)] == [0] * 4


def rewrite(path, **changes):
    path.write_text(json.dumps(read_json(path) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: shutil.copy(f / "retriever" / "manifest.json", f), "not a ugr model"),
        (lambda f: rewrite(f / "manifest.json", format_version=2), "version 2.*Upgrade"),
        (lambda f: shutil.rmtree(f / "retriever"), "not a saved model"),
        (lambda f: (f / "weights.safetensors").write_bytes(b"cut"), "damaged"),
    ],
)
def test_a_bad_bundle_is_refused(studied, tmp_path, damage, message):
    damage(shutil.copytree(studied / "model", tmp_path / "model"))
    with pytest.raises(BundleError, match=message):
        gemrec.load_ranker(tmp_path / "model")
