"""Recall of items that join the catalogue after training. The quantiser has seen their text."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.runs import organic_log, trained
from gemrec.bundles.recommender import Bundle
from gemrec.columns import TEST
from gemrec.evaluation.accuracy import organic_lists
from gemrec.evaluation.metrics import K
from gemrec.models.backbone import restore_backbone, weights_of
from gemrec.models.catalogue import Catalogue

NEW_SHARE = 0.05


def main(run: Path) -> None:
    saved = Bundle.load(run / "model").catalogue
    order = np.random.default_rng(0).permutation(len(saved))
    old = round(len(saved) * (1 - NEW_SHARE))
    before, after = _rows(saved, order[:old]), _rows(saved, order)
    backbone = trained(before, organic_log(run, before))
    after = replace(after, co_occurrence=backbone.catalogue.co_occurrence)
    grown = restore_backbone(backbone.config, after, weights_of(backbone))
    log = organic_log(run, after)
    for name, chosen in (("New", log.item >= old), ("Old", log.item < old)):
        held_out = log.held_out(log.is_in(TEST) & chosen)
        recall, ndcg, *_ = organic_lists(grown, held_out, K).metrics(held_out).values()
        print(f"{name} items, {len(held_out):,} steps: Recall@10 {recall:.4f}, NDCG@10 {ndcg:.4f}")
    print(f"A random list would recall {K / len(after):.4f}.")


def _rows(catalogue: Catalogue, rows: np.ndarray) -> Catalogue:
    ids = [catalogue.ids[row] for row in rows]
    arrays = {name: getattr(catalogue, name)[rows] for name in ("codes", "features", "popularity")}
    return replace(catalogue, ids=ids, titles=ids, **arrays)
