"""Accuracy from the order of a history alone, which is all that the published models are given."""

from pathlib import Path

import numpy as np

from benchmarks.runs import LOG
from gemrec.bundles.recommender import Bundle
from gemrec.evaluation.metrics import Accuracy, K
from gemrec.serving.organic import organic_lists
from gemrec.stages.evaluate import held_out_steps


def main(run: Path) -> None:
    bundle = Bundle.load(run / "model")
    held_out, lists = held_out_steps(run / LOG, bundle.catalogue), []
    for batch in held_out.batches():
        past = batch.timelines.forgetting(*np.ones((2, len(batch)), bool))
        lists.append(organic_lists(bundle, past, K, past.seen)[0].item)
    recall, ndcg = Accuracy.of(np.concatenate(lists), held_out.wanted).means().values()
    print(f"With no times, and seen items removed: Recall@10 {recall:.4f}, NDCG@10 {ndcg:.4f}")
