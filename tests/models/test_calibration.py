from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gemrec.bundles.recommender import Bundle
from gemrec.files import read_json
from gemrec.models.calibration import fitted_ad_temperature
from gemrec.models.log import Log
from gemrec.settings import resolve
from tests.decoding import reference
from tests.pipeline import run_stages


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

    assert read_json(run.model / "model.json")["exclude_seen"] is False
    assert read_json(run.evaluated / "accuracy.json")["metrics"]["organic_ndcg_at_10"] > 0.6


def test_the_fit_finds_the_temperature_that_drew_the_ads(tiny_run):
    bundle, rng = Bundle.load(tiny_run.model), np.random.default_rng(0)
    backbone, codes = bundle.backbone, bundle.catalogue.codes
    log = Log.read(tiny_run.log, bundle.catalogue)
    held_out = log.held_out(log.is_in("validation"))
    backbone.config = replace(backbone.config, ad_temperature=1.0)
    logit_of = reference.logits_from(held_out.encoded_by(backbone.eval()), codes)
    items = log.item.copy()
    for user, row in enumerate(held_out.at):
        log_p = reference.log_probabilities(
            lambda *key: logit_of(*key) / 2, user, True, codes, range(len(codes))
        )
        items[row] = max(log_p, key=lambda item: log_p[item] + rng.gumbel())
    drawn = replace(held_out, log=replace(log, item=items))

    assert fitted_ad_temperature(backbone, drawn) == pytest.approx(2, rel=0.2)
    assert fitted_ad_temperature(backbone, drawn[:0]) == 1
