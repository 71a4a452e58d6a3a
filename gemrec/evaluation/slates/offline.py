"""Experiment 1: each variant's lists at α = 0, against the logged feedback."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gemrec.evaluation.slates.metrics import offline_metrics
from gemrec.limits import MAX_CANDIDATES
from gemrec.models.ugr.config import ScreenConfig
from gemrec.models.ugr.evaluator import PointwiseRanker
from gemrec.models.ugr.generator import Generator
from gemrec.models.ugr.requests import ORGANIC, LoggedScreens
from gemrec.models.ugr.search import generate, generate_among, logits_along, search

Metrics = dict[str, float]


def of_generator(generator: Generator, log: LoggedScreens, rules: ScreenConfig) -> Metrics:
    """The beam's best list. AUC ranks the shown items by their logits for the first position."""
    lists = generate(generator, None, log.requests, log.bids, replace(rules, alpha=0.0)).lists
    return _means(log, lists, logits_along(generator, log.requests, log.shown)[:, 0])


def of_pointwise(ranker: PointwiseRanker, log: LoggedScreens, rules: ScreenConfig) -> Metrics:
    scores = torch.cat([ranker(log.requests[chunk]) for chunk in log.requests.chunks()])
    return _of_scores(scores, log, rules)


def of_upstream(log: LoggedScreens, rules: ScreenConfig) -> Metrics:
    """Organic items by upstream score. Lines' scores do not compare, so the others come after."""
    places = log.requests.rank + MAX_CANDIDATES * (log.requests.business != ORGANIC)
    return _of_scores(-places.float(), log, rules)


def over_seeds(runs: list[Metrics]) -> dict[str, Any]:
    """Each metric's mean, and each seed's own values."""
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]} | {"seeds": runs}


def organic_sweep(
    generator: Generator, log: LoggedScreens, rules: ScreenConfig, counts: tuple[int, ...]
) -> list[Metrics]:
    """The list metrics when a request keeps only its best organic candidates. No retraining."""
    requests, rules = log.requests, replace(rules, alpha=0.0)
    is_other = requests.business != ORGANIC
    most = int((requests.is_real & ~is_other).sum(1).max())
    rows = []
    for count in sorted({min(count, most) for count in (*counts, most)}):
        is_kept = requests.is_real & (is_other | (requests.rank < count))
        lists = generate_among(generator, None, requests, log.bids, rules, is_kept).lists
        metrics = _means(log, lists, requests.rank)
        rows.append({"organic": count} | {name: metrics[name] for name in ("ipv_ndcg", "cvr_ndcg")})
    return rows


def _of_scores(scores: Tensor, log: LoggedScreens, rules: ScreenConfig) -> Metrics:
    """The best legal candidate for each position in turn."""
    greedy = replace(rules, alpha=0.0, beam=1)
    lists, _ = search(lambda _: scores[:, None], log.requests, log.bids, greedy)
    return _means(log, lists[:, 0], scores)


def _means(log: LoggedScreens, lists: Tensor, scores: Tensor) -> Metrics:
    return {name: float(v.nanmean()) for name, v in offline_metrics(log, lists, scores).items()}
