"""Small models of feedback: the list evaluator, and the pointwise ranker that is a baseline."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gemrec.models.ugr.features import Features
from gemrec.models.ugr.generator import mlp
from gemrec.models.ugr.requests import EMPTY, Requests

HIDDEN = 32


class ListEvaluator(nn.Module):
    """Expected feedback at each position, from its item, its place and its two neighbours."""

    def __init__(self, features: Features, *, length: int) -> None:
        super().__init__()
        self.features = features
        self.predict = mlp(features.width + length + 2, HIDDEN, 1)
        self.length = length

    def forward(self, requests: Requests, lists: Tensor) -> Tensor:
        """Log expected feedback for `lists` [requests, lists, length], in the same shape."""
        listed = requests.pick(lists.flatten(1))
        features = self.features(listed).unflatten(1, lists.shape[1:])
        texts = self.features.texts[listed.row].unflatten(1, lists.shape[1:])
        similarity = 3 * (texts[:, :, 1:] * texts[:, :, :-1]).sum(-1)
        neighbours = torch.stack([F.pad(similarity, (1, 0)), F.pad(similarity, (0, 1))], -1)
        places = torch.eye(self.length, device=lists.device).expand(*lists.shape, -1)
        return self.predict(torch.cat([features, neighbours, places], -1))[..., 0]

    def value(self, requests: Requests, lists: Tensor) -> Tensor:
        """[requests, lists]: the feedback that each whole list should get."""
        return (self(requests, lists).exp() * (lists != EMPTY)).sum(-1)


class PointwiseRanker(nn.Module):
    """Expected feedback from a candidate alone."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        self.features = features
        self.predict = mlp(features.width, HIDDEN, 1)

    def forward(self, requests: Requests) -> Tensor:
        """Log expected feedback, [requests, candidates]."""
        return self.predict(self.features(requests))[..., 0]
