"""Which of a log's columns become features, and what a ranker then does with them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gemrec
from benchmarks import hotel_logs
from gemrec.datasets.slate_log import read_log
from gemrec.errors import DataError, RequestError
from gemrec.evaluation.slates.offline import pointwise_scores
from gemrec.evaluation.slates.pages import page_losses
from gemrec.files import read_json
from gemrec.models.ugr.config import EvaluatorConfig
from gemrec.settings.slates import FeaturesConfig
from gemrec.stages.slates.evaluator_fit import fit_evaluator
from gemrec.stages.slates.leaks import BID, OUTCOME
from gemrec.stages.slates.logs import load_log
from gemrec.stages.slates.variants import open_log
from tests.slate_run import HOTEL_SETTINGS

CONFIG = HOTEL_SETTINGS.slates


def read(tables, folder):
    (out := folder / "out").mkdir()
    read_log(hotel_logs.write(tables, folder / "log"), HOTEL_SETTINGS.data, out, requests=5000)
    return out


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    rows, rng = hotel_logs.searches(200, 0, personal=True), np.random.default_rng(0)
    is_ad, noise, is_shown = rows.rooms > 300, rng.random(len(rows)), rows.position <= 15
    bid, pctr = pd.Series(rng.lognormal(size=len(rows))).where(is_ad), (noise / 4)
    rows["is_clicked"] &= is_shown
    tables, business = hotel_logs.tables(rows), np.where(is_ad, "ad", "organic")
    tables["candidates"] = tables["candidates"].assign(
        business=business, bid=bid, pctr=pctr, quality=pctr**2, past_click_rate=noise,
        MaxCPC=noise, click_bool=noise, a=100 * bid, b=np.log(bid * pctr), c=rows.is_clicked,
        d=rows.price.where(rows.is_purchased), e=rows.is_clicked & (noise < 0.3),
        f=np.where(rows.is_clicked, "opened", "skipped"), g=rows.position - 1,
        h=np.where(is_shown, noise, None), i=rows.is_clicked + noise / 2,
        cost=[f"${price}" for price in rows.price], note=rows.item_id + "!", shop=1,
    )  # fmt: skip
    tables["exposures"] = tables["exposures"].assign(business=business, scrolled=1)[is_shown]
    opened = rows.groupby("request_id").is_clicked.sum().to_numpy()
    tables["requests"] = tables["requests"].assign(
        j=opened, region_id=opened * 0 + np.arange(200) % 20
    )
    return read(tables, tmp_path_factory.mktemp("leaky"))


def test_bids_and_outcomes_are_left_out_under_any_name_and_the_rest_is_used(leaky):
    schema = load_log(leaky, None, CONFIG).schema
    reasons = {name.partition(".")[2]: reason for name, reason in schema.left_out.items()}
    kinds = {column.name: column.is_number for column in schema.columns}
    own = {*hotel_logs.ASKED, *hotel_logs.OFFERED, "quality", "past_click_rate", "region_id"}
    assert kinds.keys() == own
    assert {name for name in kinds if not kinds[name]} == {
        *("segment", "home", "kind", "country", "region_id")
    }
    assert {name for name in reasons if reasons[name] == BID} == {"max_cpc", "a", "b"}
    assert {name for name in reasons if reasons[name] == OUTCOME} == {"click_bool", *"cdefhij"}
    assert "logged position" in reasons["g"]
    assert "is not a number" in reasons["cost"]
    assert {"note", "shop", "scrolled"} <= reasons.keys()
    assert [(a.name, b.name) for a, b in schema.matches if not a.is_number] == [("home", "country")]


def test_settings_leave_a_column_out_or_make_it_a_category(leaky):
    config = replace(CONFIG, features=FeaturesConfig(exclude=("Price",), categorical=("stars",)))
    columns = {column.name: column for column in load_log(leaky, None, config).schema.columns}
    assert "price" not in columns
    assert not columns["stars"].is_number
    with pytest.raises(DataError, match="names 'prize'"):
        load_log(leaky, None, replace(CONFIG, features=FeaturesConfig(exclude=("prize",))))


def test_the_networks_learn_tastes_that_the_regression_cannot(tmp_path):
    rows = hotel_logs.searches(1500, 0, personal=True)
    log, architecture = open_log(read(hotel_logs.tables(rows), tmp_path), None, CONFIG)
    test, losses = log.pages[log.parts[2]], []
    for steps in (1, 250):
        config = EvaluatorConfig(
            members=3, epochs=1, min_steps=steps, batch_size=400 * (1 + 99 * (steps == 1))
        )
        evaluator, _ = fit_evaluator(architecture, log.pages[log.parts[0]], config, 0)
        losses.append(page_losses(evaluator, test).mean())
    assert losses[1] < losses[0] - 0.003
    truth = rows.set_index("item_id").truth[log.item_ids[test.requests.item.flatten()]]
    assert np.corrcoef(pointwise_scores(evaluator, test).flatten(), truth)[0, 1] > 0.8


@pytest.fixture(scope="module")
def ranker(hotels):
    return gemrec.load_ranker(hotels[1] / "model")


def order(ranker, candidates, **options):
    return [placed.item_id for placed in ranker.rank([], candidates, **options)]


def test_a_ranker_with_no_first_stage_ranks_by_the_logs_features(hotels, ranker):
    results = read_json(hotels[1] / "results.json")
    assert results["features"]["used"]["items.kind"] == "category"
    assert results["features"]["left_out"] == {"candidates.booked": OUTCOME}
    assert results["shipped"]["refitted"]
    candidates = [
        {"item_id": "dear", "stars": 2, "price": 300.0},
        {"item_id": "fair", "stars": 3, "price": 120.0, "review": None},
        {"item_id": "H1", "stars": 5, "price": 60.0},
    ]
    assert order(ranker, candidates) == ["H1", "fair", "dear"]
    typed = [
        {"item_id": c["item_id"], "Stars": str(c["stars"]), "PRICE": c["price"]} for c in candidates
    ]
    for same in (typed, pd.DataFrame(candidates).assign(booked=1).to_dict("records")):
        found = [[p.click_probability for p in ranker.rank([], x)] for x in (same, candidates)]
        assert found[0] == pytest.approx(found[1])


def test_rank_reads_a_request_as_training_read_the_log(hotels, ranker):
    log = load_log(hotels[0], None, CONFIG)
    request = log.requests.iloc[0]
    offers = pd.read_parquet(hotels[0] / "candidates.parquet").query(
        "request_id == @request.request_id"
    )
    screen = ranker.rank(
        [], offers.to_dict("records"), context=request[hotel_logs.ASKED].to_dict(), n=20
    )
    slots = pd.Index(log.item_ids[log.pages.requests.item[0]]).get_indexer(
        [p.item_id for p in screen]
    )
    _, clicks = ranker.evaluator.chances(
        log.pages.requests[:1], log.pages.shown.new_tensor(slots)[None]
    )
    assert [placed.click_probability for placed in screen] == pytest.approx(
        clicks[0].tolist(), rel=1e-4
    )


def test_a_wrong_feature_is_never_passed_over_in_silence(ranker):
    with pytest.warns(UserWarning, match="no feature called 'star'"):
        order(ranker, [{"item_id": "a", "star": 4}])
    for value in ("cheap", [1, 2]):
        with pytest.raises(RequestError, match="The feature price is"):
            order(ranker, [{"item_id": "a", "price": value}])
    with pytest.raises(RequestError, match="Unknown context feature 'mood'"):
        order(ranker, [], context={"mood": 1})
    with pytest.raises(RequestError, match="no first stage"):
        ranker.screen([])
