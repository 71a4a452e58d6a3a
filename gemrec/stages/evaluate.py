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
from gemrec.models.log import HIDDEN, Cases, Log
from gemrec.progress import Watcher, unwatched

PREDICTIONS = 30


def evaluate(model: Path, log: Path, out: Path, watch: Watcher = unwatched) -> None:
    """Write `predictions.parquet`, `accuracy.json`, and the lists that the sweep reuses."""
    backbone = Bundle.load(model).backbone
    catalogue = backbone.catalogue
    cases = held_out_cases(log, catalogue)
    lists = organic_lists(backbone, cases, PREDICTIONS, watch)
    save_file({"organic": lists.kept[:, :K].copy()}, out / "organic.safetensors")
    pq.write_table(_predictions(cases, lists.kept, catalogue), out / "predictions.parquet")

    ranks, bootstrap = rank_of(lists.kept, cases.intent), Bootstrap(len(cases))
    is_scored = cases.intent != HIDDEN
    baselines = counting_baselines(cases, len(catalogue))
    accuracy = {
        "users": len(cases),
        "scored_users": int(is_scored.sum()),
        "metrics": lists.metrics(cases),
        "intervals": {
            "organic_recall_at_10": bootstrap.interval(recall(ranks), is_scored),
            "organic_ndcg_at_10": bootstrap.interval(ndcg(ranks), is_scored),
        },
        "baselines": {name: found.metrics(cases) for name, found in baselines.items()},
    }
    write_json(out / "accuracy.json", accuracy)


def held_out_cases(log: Path, catalogue: Catalogue) -> Cases:
    """Each user's test step."""
    steps = Log.read(log, catalogue)
    cases = steps.cases(steps.is_in(TEST))
    if not cases:
        raise DataError("No user has a test step: that takes at least two events.")
    if not len(cases.steps.item):
        raise DataError("The model knows none of the items in these events.")
    return cases


def read_organic(evaluated: Path) -> np.ndarray:
    """The organic lists of `held_out_cases`, in their order."""
    return load_file(evaluated / "organic.safetensors")["organic"]


def _predictions(cases: Cases, lists: np.ndarray, catalogue: Catalogue) -> pa.Table:
    order = np.argsort(cases.at)
    user, rank = np.nonzero(lists[order] >= 0)
    columns = {
        USER: cases.log.user_id.take(cases.at[order][user]),
        "rank": (rank + 1).astype(np.int32),
        ITEM: pa.array(catalogue.ids).take(lists[order[user], rank]),
    }
    return pa.table(columns)
