"""Recall of items that join the catalogue after training. The quantiser has seen their text."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.runs import organic_log, trained, with_click_model
from gemrec.bundles.recommender import Bundle
from gemrec.columns import TEST
from gemrec.evaluation.accuracy import lists_for
from gemrec.models.catalogue import Catalogue
from gemrec.serving.new_items import grown

NEW_SHARE = 0.05


def main(run: Path) -> None:
    saved = Bundle.load(run / "model")
    order = np.random.default_rng(0).permutation(len(saved.catalogue))
    old = round(len(order) * (1 - NEW_SHARE))
    before, after = (_rows(saved.catalogue, rows) for rows in (order[:old], order))
    log = organic_log(run, before)
    bundle = with_click_model(saved, trained(before, log), log)
    counted = bundle.catalogue
    popularity = np.pad(counted.popularity, (0, len(after) - old))
    bundle = grown(
        bundle, replace(after, popularity=popularity, co_occurrence=counted.co_occurrence)
    )
    log, recalls = organic_log(run, after), []
    for name, chosen in (("New", log.item >= old), ("Old", log.item < old)):
        held_out = log.held_out(log.is_in(TEST) & chosen)
        recall, ndcg, *_ = lists_for(bundle, held_out).metrics(held_out.wanted).values()
        print(f"{name} items, {len(held_out):,} steps: Recall@10 {recall:.4f}, NDCG@10 {ndcg:.4f}")
        recalls.append(recall)
    print(f"New items have {recalls[0] / recalls[1]:.0%} of the others' recall.")


def _rows(catalogue: Catalogue, rows: np.ndarray) -> Catalogue:
    ids = [catalogue.ids[row] for row in rows]
    arrays = {name: getattr(catalogue, name)[rows] for name in ("codes", "features", "popularity")}
    return replace(catalogue, ids=ids, titles=ids, **arrays)
