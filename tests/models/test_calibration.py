from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from gemrec.bundles.recommender import Bundle
from gemrec.files import read_json
from gemrec.models.calibration import fitted_ad_temperature
from gemrec.models.log import Log
from gemrec.models.rescoring import fit_weights
from gemrec.settings import resolve
from tests.decoding import reference
from tests.pipeline import run_stages

START = torch.tensor([4.0, 10.0, 0.0]).double()


def test_the_fit_finds_the_weights_that_drew_the_hits():
    torch.manual_seed(0)
    base, signals = 3 * torch.randn(4000, 8).double(), torch.randn(4000, 8, 3).double()
    true = torch.tensor([1.0, -2.0, 3.0]).double()
    hit = (0.4 * (base + signals @ true)).softmax(1).multinomial(1)[:, 0]
    assert fit_weights(base, signals, hit, START).tolist() == pytest.approx(true.tolist(), abs=0.2)


def test_with_no_hit_the_settings_stand():
    nothing = torch.zeros(0, 8, 3).double()
    assert fit_weights(nothing[..., 0], nothing, torch.zeros(0).long(), START).equal(START)


def test_a_shop_of_repeat_purchases_gets_them_recommended(tmp_path):
    """Each user buys their own three items again and again."""
    rng, shop = np.random.default_rng(0), tmp_path / "shop"
    shop.mkdir()
    items = np.concatenate([rng.choice(rng.permutation(200)[:3], 12) for _ in range(300)])
    events = pd.DataFrame({"user_id": np.arange(300).repeat(12), "item_id": items})
    events.to_parquet(shop / "interactions.parquet")
    vectors = pd.DataFrame({"item_id": range(200), "embedding": list(rng.normal(size=(200, 16)))})
    vectors.to_parquet(shop / "items.parquet")
    settings = resolve("smoke", overrides=["market.enabled=false", "model.seen_bonus=-12"])

    run = run_stages(tmp_path / "run", None, settings, data=shop)

    assert read_json(run.model / "model.json")["model"]["seen_bonus"] > -8
    assert read_json(run.evaluated / "accuracy.json")["metrics"]["organic_ndcg_at_10"] > 0.6


def test_the_fit_finds_the_temperature_that_drew_the_ads(tiny_run):
    bundle, rng = Bundle.load(tiny_run.model), np.random.default_rng(0)
    backbone, codes, sponsored = bundle.backbone, bundle.catalogue.codes, bundle.bids > 0
    log = Log.read(tiny_run.log, bundle.catalogue)
    held_out = log.held_out(log.is_in("validation"))
    backbone.config = replace(backbone.config, ad_temperature=1.0)
    logit_of = reference.logits_from(held_out.encoded_by(backbone.eval()), codes)
    items = log.item.copy()
    for user, row in enumerate(held_out.at):
        log_p = reference.log_probabilities(
            lambda *key: logit_of(*key) / 2, user, True, codes, np.flatnonzero(sponsored)
        )
        items[row] = max(log_p, key=lambda item: log_p[item] + rng.gumbel())
    drawn = replace(held_out, log=replace(log, item=items))

    assert fitted_ad_temperature(backbone, drawn, sponsored) == pytest.approx(2, rel=0.2)
    assert fitted_ad_temperature(backbone, drawn[:0], sponsored) == 1
