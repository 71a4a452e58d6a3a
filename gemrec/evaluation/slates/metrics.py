"""How a generated list compares with a logged one. Each metric gives one value per request.

An item that the log did not show gains 0. A request on which a metric is undefined gives NaN.
"""

import torch
from torch import Tensor

from gemrec.models.ugr.log import LoggedScreens
from gemrec.models.ugr.losses import dcg
from gemrec.models.ugr.requests import EMPTY, take


def matches(log: LoggedScreens, lists: Tensor) -> Tensor:
    """[requests, generated position, logged position]: whether both hold the same item."""
    generated, logged = (take(log.requests.item, side, EMPTY) for side in (lists, log.shown))
    return (generated[:, :, None] == logged[:, None, :]) & (logged != EMPTY)[:, None, :]


def ndcg(hits: Tensor, positives: Tensor) -> Tensor:
    """The DCG of the hits, over that of a list with every positive on top.

    >>> ndcg(torch.tensor([[False, True, False]]), torch.tensor([2]))  # 0.631 / (1 + 0.631)
    tensor([0.3869], dtype=torch.float64)
    """
    return dcg(hits) / dcg(torch.arange(hits.shape[1], device=hits.device) < positives[:, None])


def average_precision(hits: Tensor, positives: Tensor) -> Tensor:
    """The precision at each hit, summed, over the number of positives.

    >>> average_precision(torch.tensor([[True, False, True]]), torch.tensor([3]))  # (1 + 2/3) / 3
    tensor([0.5556])
    """
    precision = hits.cumsum(1) / torch.arange(1, hits.shape[1] + 1, device=hits.device)
    return (precision * hits).sum(1) / positives


def auc(scores: Tensor, is_positive: Tensor, is_negative: Tensor) -> Tensor:
    """The share of (positive, negative) pairs in the right order, a tie counting half.

    >>> is_positive = torch.tensor([[True, False, False]])
    >>> auc(torch.tensor([[2.0, 2.0, 1.0]]), is_positive, ~is_positive)
    tensor([0.7500])
    """
    pairs = is_positive[:, :, None] & is_negative[:, None, :]
    wins = (1 + (scores[:, :, None] - scores[:, None, :]).sign()) / 2
    return (wins * pairs).sum((1, 2)) / pairs.sum((1, 2))


def offline_metrics(log: LoggedScreens, lists: Tensor, scores: Tensor) -> dict[str, Tensor]:
    """Every metric of `lists`. AUC ranks the shown items by `scores` [requests, candidates]."""
    is_shown, is_same = log.shown != EMPTY, matches(log, lists)
    metrics = {"hit_rate": is_same.sum((1, 2)) / is_shown.sum(1)}
    for name, labels in (("ipv", log.engaged), ("cvr", log.purchased)):
        hits = (is_same & labels[:, None, :]).any(2)
        metrics[f"{name}_ndcg"] = ndcg(hits, labels.sum(1))
        metrics[f"{name}_map"] = average_precision(hits, labels.sum(1))
        metrics[f"{name}_auc"] = auc(take(scores, log.shown), labels, is_shown & ~labels)
    return metrics
