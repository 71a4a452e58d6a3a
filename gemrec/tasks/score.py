"""The task of a batch of recommendations."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from gemrec.datasets.bids import read_bids, read_click_bids
from gemrec.serving.batch import Scored, score_users, screen_users
from gemrec.serving.file_settings import reading_config
from gemrec.serving.inputs import Bid
from gemrec.serving.recommender import load
from gemrec.tasks.artifacts import show, watching
from gemrec.tasks.step import plain_task


@plain_task(retry=True)
def recommend_for_all(
    model: str, users: Path, bids: Path | None, out: Path, overrides: list[str], **options: Any
) -> Scored:
    """Never cached: the champion moves, and without a seed each run draws its slots afresh."""
    loaded, config = load(model), reading_config(overrides)
    with watching("score") as watch:
        if "n" in options:
            per_click = [Bid(*bid) for bid in read_click_bids(bids, config)] if bids else []
            scored = screen_users(loaded, users, out, per_click, config, watch, **options)
        else:
            offers = read_bids(bids, config) if bids else {}
            scored = score_users(loaded, users, out, offers, config, watch=watch, **options)
    show("scores", f"Scores in {out}", f"From {model}.", table=[asdict(scored)])
    return scored
