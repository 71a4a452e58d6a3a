import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from gemrec.evaluation.slates import auction, offline
from gemrec.evaluation.slates.abtest import lift
from gemrec.evaluation.slates.bias import bid_bias
from gemrec.evaluation.slates.metrics import offline_metrics
from gemrec.models.ugr.config import FitConfig, ScreenConfig
from gemrec.models.ugr.log import SlateLog
from gemrec.models.ugr.requests import ORGANIC, LoggedScreens, take
from gemrec.models.ugr.search import generate, generate_among
from gemrec.stages.slates.fitting import Fitter
from tests.models.ugr.toys import scrambled, toy_log, toy_requests

RULES = ScreenConfig(alpha=3.0, reserve=0.8)


def slate_log(screens):
    return SlateLog(None, screens, screens, screens, None, None)


@pytest.fixture
def policy(architecture):
    return auction.Policy(
        scrambled(architecture.generator()), scrambled(architecture.evaluator()), RULES
    )


@pytest.fixture
def log():
    return toy_log([(0, 1, 0, 0)] * 60, (6, 5, 1))


def test_offline_metrics_by_hand():
    log = toy_log([(1, 3, 0, 1), (0, 0, 0, 0)], (6, 0, 0))  # candidates 0 to 3 were shown
    scores = torch.tensor([[4.0, 1, 2, 3, 9, 9]] * 2)
    found = offline_metrics(log, torch.tensor([[5, 1, 2, 0]] * 2), scores)
    second, fourth = 1 / math.log2(3), 1 / math.log2(5)
    assert {name: float(values[0]) for name, values in found.items()} == pytest.approx(
        {
            "hit_rate": 3 / 4,
            "ipv_ndcg": (second + fourth) / (1 + second + 1 / 2),
            "ipv_map": (1 / 2 + 2 / 4) / 3,
            "ipv_auc": 2 / 3,
            "cvr_ndcg": second,
            "cvr_map": 1 / 2,
            "cvr_auc": 0,
        }
    )
    assert [name for name, values in found.items() if not values[1].isnan()] == ["hit_rate"]


def test_the_upstream_order_is_the_organic_line_by_score():
    found = offline.of_upstream(toy_log([(0, 0, 1, 0)], (6, 0, 0)), RULES)
    assert (found["hit_rate"], found["ipv_ndcg"]) == (1, 1 / 2)


def test_dropping_candidates_equals_never_sending_them(policy, log):
    is_kept = log.requests.business == ORGANIC
    networks = policy.generator, policy.evaluator
    among = generate_among(*networks, log.requests, log.bids, RULES, is_kept).lists
    sent = is_kept.nonzero()[:, 1].view(len(log), -1)
    alone = generate(*networks, log.requests.pick(sent), take(log.bids, sent), RULES).lists
    assert torch.equal(among, sent.gather(1, alone))


def test_alpha_is_solved_for_the_logged_ad_load(policy, log):
    logged = replace(log, shown=policy.at(1.0)(log).lists)
    unset = replace(policy, rules=replace(RULES, alpha=None))
    solved = auction.calibrated(unset, slate_log(logged))
    target = auction.ad_load(log, logged.shown)
    assert auction.ad_load(log, policy.at(0.0)(log).lists) < target - 0.05
    assert auction.ad_load(log, solved(log).lists) == pytest.approx(target, abs=0.02)
    assert auction.calibrated(policy, slate_log(logged)) is policy


def test_the_audit_passes_true_screens_and_catches_each_kind_of_fault(policy, log):
    screens = policy(log)
    found = auction.audit(policy, log, screens)
    assert found["passed"]
    assert found["ads"] > 50
    for factor, fault in ((0.99, "prices_off_threshold"), (100, "prices_out_of_range")):
        mispriced = replace(screens, prices=factor * screens.prices)
        assert auction.audit(policy, log, mispriced)[fault] == found["ads"]
    for limit in ({"max_ads": 1}, {"min_gap": 2}, {"first_ad_position": 3}):
        stricter = replace(policy, rules=replace(RULES, **limit))
        assert auction.audit(stricter, log, screens)["screens_breaking_rules"] > 0
    repeated = replace(screens, lists=screens.lists[:, [0, 1, 0, 3]])
    assert auction.audit(policy, log, repeated)["screens_breaking_rules"] == len(log)


def test_a_lifts_interval_agrees_with_a_bootstrap():
    rng = np.random.default_rng(0)
    base = pd.Series(rng.exponential(size=800))
    arm = base * rng.normal(1.1, 0.4, 800)
    draws = rng.integers(800, size=(4000, 800))
    lifts = arm.to_numpy()[draws].sum(1) / base.to_numpy()[draws].sum(1) - 1
    found = lift(arm, base)
    assert [found["low"], found["high"]] == pytest.approx(
        np.quantile(lifts, [0.025, 0.975]), abs=0.003
    )
    assert lift(arm, 0 * base) is None


def test_the_tower_takes_the_bids_out_of_the_generator(architecture):
    """Each item has its own level of bid, and the log favours a high eCPM for second place."""
    requests, _ = toy_requests([(4, 6, 0)] * 512)
    torch.manual_seed(0)
    bids = (torch.randn(61)[requests.row] / 2 + torch.randn(512, 10) / 2).exp() * requests.is_ad
    is_free = requests.item != requests.item[:, :1]
    shown = torch.full((512, 4), -1)
    shown[:, 0], shown[:, 1] = 0, ((requests.pctr * bids * is_free) ** 2).multinomial(1)[:, 0]
    none = torch.zeros(512, 4, dtype=torch.bool)
    log = LoggedScreens(requests, bids.double(), shown, none, none)
    found = {}
    for tower in (False, True):
        config = FitConfig(tower=tower, min_steps=300, batch_size=32, learning_rate=0.05)
        generator, _ = Fitter(architecture, slate_log(log), config, RULES, seed=0).generator()
        found[tower] = bid_bias([generator], log, RULES)["bid"]
    assert found[False] > 0.3
    assert abs(found[True]) < found[False] / 2
