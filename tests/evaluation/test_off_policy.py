import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from prefect.settings import PREFECT_API_URL

import gemrec
from benchmarks import hotel_logs
from benchmarks import off_policy as world
from gemrec.cli import main
from gemrec.datasets.config import DataConfig
from gemrec.datasets.slate_log import read_log
from gemrec.errors import DataError
from gemrec.evaluation.off_policy import PLACEMENT, estimate, usable
from gemrec.stages.slates.estimate import estimate_policy

ROWS = world.searches(1500, 0)
LOG = world.randomised_log(ROWS, 0)
CHEAPEST = world.screens(ROWS, -ROWS.price)[[*PLACEMENT, "price"]]


def refusal(screens=CHEAPEST, exposures=LOG["exposures"], requests=LOG["requests"]):
    screens = screens[screens.request_id.isin(requests.request_id)]
    return estimate(requests, exposures, screens.assign(predicted=0.2)).clicks.refused


def test_both_estimators_by_hand():
    """Each request showed the ad a with a chance of 1/2, or else b. The policy always shows a."""
    ids = [f"r{number}" for number in range(400)]
    requests = pd.DataFrame({"request_id": ids, "user_id": ids})
    exposures = requests.assign(position=1, business="ad", price=1.0, propensity=0.5)
    exposures["item_id"] = ["a"] * 220 + ["b"] * 180
    exposures["is_clicked"] = exposures.index % 4 == 0
    screens = exposures[PLACEMENT].assign(item_id="a", price=3.0, predicted=0.1)
    found = estimate(requests, exposures, screens)
    assert found.clicks.effective_sample_size == pytest.approx(220)
    assert found.clicks.self_normalised.value == pytest.approx(55 / 220)
    assert found.clicks.doubly_robust.value == pytest.approx(0.1 + 2 * (55 - 22) / 400)
    assert found.revenue.self_normalised.value == pytest.approx(3 * 55 / 220)
    margin = 1.966 * (0.25 * 0.75 / 220) ** 0.5
    assert found.clicks.self_normalised.high == pytest.approx(0.25 + margin, rel=1e-3)
    assert found.logged_revenue.value == pytest.approx(0.25)

    same_user = requests.assign(user_id=[str(number % 40) for number in range(400)])
    assert estimate(same_user, exposures, screens).clicks.self_normalised.high > 0.25 + 2 * margin


def test_the_logging_policys_marginals_add_up():
    chances = world.marginals(np.random.default_rng(0).random((3, world.OFFERED)))
    assert chances.sum(1) == pytest.approx(1)


def test_intervals_cover_the_truth_even_with_a_poor_model():
    rows = ROWS[: 600 * world.OFFERED]
    screens = world.screens(rows, -rows.price).assign(predicted=0.5)
    truth, covered = screens.chance.sum() / 600, []
    for seed in range(20):
        log = world.randomised_log(rows, seed)
        found = estimate(
            log["requests"], log["exposures"], screens[[*PLACEMENT, "price", "predicted"]]
        ).clicks
        covered += [x.low < truth < x.high for x in (found.self_normalised, found.doubly_robust)]
    assert sum(covered) >= 35


def test_it_refuses_where_the_log_cannot_tell():
    exposures = LOG["exposures"]
    assert refusal() is None
    assert "effective sample size" in refusal(requests=LOG["requests"][:100])
    assert "could have shown only about 1" in refusal(exposures=exposures.assign(propensity=1.0))
    assert "could have shown" in refusal(exposures=exposures[exposures.position < 4])
    assert "times as often" in refusal(
        exposures=exposures.assign(propensity=exposures.propensity / 2)
    )
    assert "number of clicks" in refusal(exposures=exposures.assign(is_clicked=False))
    for propensity, message in ((np.nan, "no propensities"), (0.0, "above 0"), (25.0, "at most 1")):
        with pytest.raises(DataError, match=message):
            usable(LOG["requests"], exposures.assign(propensity=propensity))


@pytest.mark.parametrize("stage", ["first", "second"])
def test_a_model_of_either_stage_is_replayed_on_the_randomised_requests(
    stage, tiny_run, studied, tiny_config, tmp_path
):
    """Its own screens are logged with the organic items shuffled. Only its first is clicked."""
    folder = tiny_run.model if stage == "first" else studied / "model"
    ids, rng = gemrec.load(tiny_run.model).catalogue.ids, np.random.default_rng(0)
    offers = [{"item_id": item, "score": -n} for n, item in enumerate(ids[10:13])]
    if stage == "first":
        screen = gemrec.load(folder).screen(ids[:2], n=3)
        offers = [{"item_id": placed.item_id} for placed in screen]
    else:
        screen = gemrec.load_ranker(folder).rank(ids[:2], offers)
    best = [placed.item_id for placed in screen]
    requests = pd.DataFrame(
        {"request_id": range(160), "requested_at": 1.7e9, "history": ",".join(ids[:2])}
    )
    requests["is_randomised"] = requests.request_id < 140
    exposures = [
        (name, position, item, item == best[0], 1 / 3 if name < 140 else 1)
        for name in requests.request_id
        for position, item in enumerate(rng.permutation(best) if name < 140 else best, 1)
    ]
    log = {
        "requests": requests,
        "candidates": requests[["request_id"]].merge(pd.DataFrame(offers), how="cross"),
        "exposures": pd.DataFrame(exposures, columns=[*PLACEMENT[:3], "is_clicked", "propensity"]),
    }
    read_log(hotel_logs.write(log, tmp_path / "log"), DataConfig(), tmp_path, requests=999)
    found = estimate_policy(tmp_path, str(folder), {}, tiny_config)
    assert found.requests == 140
    assert found.clicks.self_normalised.low < 1 < found.clicks.self_normalised.high
    assert asdict(found.revenue.doubly_robust) == {"value": 0, "low": 0, "high": 0}


def test_the_command_estimates_a_file_of_screens(prefect_api, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PREFECT_API_URL", PREFECT_API_URL.value())
    log, out, file = (
        hotel_logs.write(LOG, tmp_path / "log"),
        tmp_path / "e.json",
        tmp_path / "s.csv",
    )
    CHEAPEST.to_csv(file, index=False)
    command = ["estimate", f"--log={log}", f"--screens={file}"]
    assert main([*command, f"--out={out}"]) == 0
    assert "Doubly robust" in capsys.readouterr().out
    for name, truth in world.true_values(ROWS).loc["cheapest"].items():
        found = json.loads(out.read_text())[name]["doubly_robust"]
        assert found["low"] < truth < found["high"]
    assert main([*command, f"--out={file}"]) == 1
    assert "would be overwritten" in capsys.readouterr().err
