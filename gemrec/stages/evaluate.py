"""Rank the catalogue for every test user, beside the counting baselines."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from gemrec.bundles.recommender import Bundle
from gemrec.columns import ITEM, TEST, USER
from gemrec.errors import DataError
from gemrec.evaluation.accuracy import organic_lists
from gemrec.evaluation.baselines import counting_baselines
from gemrec.evaluation.metrics import Bootstrap, K, ndcg, rank_of, recall
from gemrec.files import write_json
from gemrec.models.catalogue import Catalogue
from gemrec.models.log import HIDDEN, HeldOut, Log
from gemrec.progress import Watcher, unwatched

PREDICTIONS = 30


def evaluate(model: Path, log: Path, out: Path, watch: Watcher = unwatched) -> None:
    """Write `predictions.parquet`, `accuracy.json`, and the lists that the sweep reuses."""
    backbone = Bundle.load(model).backbone
    catalogue = backbone.catalogue
    held_out = held_out_steps(log, catalogue)
    lists = organic_lists(backbone, held_out, PREDICTIONS, watch)
    save_file({"organic": lists.kept[:, :K].copy()}, out / "organic.safetensors")
    pq.write_table(_predictions(held_out, lists.kept, catalogue), out / "predictions.parquet")

    ranks, bootstrap = rank_of(lists.kept, held_out.intent), Bootstrap(len(held_out))
    is_scored = held_out.intent != HIDDEN
    baselines = counting_baselines(held_out, len(catalogue))
    accuracy = {
        "users": len(held_out),
        "scored_users": int(is_scored.sum()),
        "metrics": lists.metrics(held_out),
        "intervals": {
            "organic_recall_at_10": bootstrap.interval(recall(ranks), is_scored),
            "organic_ndcg_at_10": bootstrap.interval(ndcg(ranks), is_scored),
        },
        "baselines": {name: found.metrics(held_out) for name, found in baselines.items()},
    }
    write_json(out / "accuracy.json", accuracy)


def held_out_steps(log: Path, catalogue: Catalogue) -> HeldOut:
    """Each user's test step."""
    steps = Log.read(log, catalogue)
    held_out = steps.held_out(steps.is_in(TEST))
    if not held_out:
        raise DataError("No user has a test step: that takes at least two events.")
    if not len(held_out.steps.item):
        raise DataError("The model knows none of the items in these events.")
    return held_out


def read_organic(evaluated: Path) -> np.ndarray:
    """The organic lists of `held_out_steps`, in their order."""
    return load_file(evaluated / "organic.safetensors")["organic"]


def _predictions(held_out: HeldOut, lists: np.ndarray, catalogue: Catalogue) -> pa.Table:
    order = np.argsort(held_out.at)
    user, rank = np.nonzero(lists[order] >= 0)
    columns = {
        USER: held_out.log.user_id.take(held_out.at[order][user]),
        "rank": (rank + 1).astype(np.int32),
        ITEM: pa.array(catalogue.ids).take(lists[order[user], rank]),
    }
    return pa.table(columns)
