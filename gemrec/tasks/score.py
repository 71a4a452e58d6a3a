"""The task of a batch of recommendations."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from gemrec.datasets.bids import read_bids
from gemrec.datasets.config import DataConfig
from gemrec.serving.batch import Scored, score_users
from gemrec.serving.recommender import load
from gemrec.tasks.artifacts import show, watching
from gemrec.tasks.step import plain_task


@plain_task(retry=True)
def recommend_for_all(
    model: str, users: Path, bids: Path | None, out: Path, config: DataConfig, **options: Any
) -> Scored:
    """Never cached: the champion moves, and without a seed each run draws its slots afresh."""
    offers = read_bids(bids, config) if bids else {}
    with watching("score") as watch:
        scored = score_users(load(model), users, out, offers, config, watch=watch, **options)
    show("scores", f"Scores in {out}", f"From {model}.", table=[asdict(scored)])
    return scored
