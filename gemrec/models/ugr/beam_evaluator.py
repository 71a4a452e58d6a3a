"""The list evaluator in a ranker of format 1, which picks one of the beam's lists by feedback."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gemrec.models.ugr.features import Features
from gemrec.models.ugr.generator import mlp
from gemrec.models.ugr.requests import EMPTY, Requests

HIDDEN = 32


class BeamEvaluator(nn.Module):
    def __init__(self, features: Features, *, length: int) -> None:
        super().__init__()
        self.features = features
        self.predict = mlp(features.width + length + 2, HIDDEN, 1)
        self.length = length

    def forward(self, requests: Requests, lists: Tensor) -> Tensor:
        """[requests, lists]: the feedback that each of `lists` [requests, lists, length] gets."""
        listed = requests.pick(lists.flatten(1))
        features = self.features(listed).unflatten(1, lists.shape[1:])
        texts = self.features.texts[listed.row].unflatten(1, lists.shape[1:])
        similarity = 3 * (texts[:, :, 1:] * texts[:, :, :-1]).sum(-1)
        neighbours = torch.stack([F.pad(similarity, (1, 0)), F.pad(similarity, (0, 1))], -1)
        places = torch.eye(self.length, device=lists.device)[: lists.shape[2]]
        inputs = torch.cat([features, neighbours, places.expand(*lists.shape, -1)], -1)
        return (self.predict(inputs)[..., 0].exp() * (lists != EMPTY)).sum(-1)
