"""The items that a log showed, as the flat rows that models of feedback learn from."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gemrec.models.ugr.evaluator import ListEvaluator
from gemrec.models.ugr.log import LoggedScreens
from gemrec.models.ugr.requests import EMPTY, take

MAX_VALUES = 60_000_000  # shown items × inputs; a larger log gives its latest requests


@dataclass(frozen=True)
class ShownItems:
    """One row for each item that a log showed, in the order of the pages."""

    inputs: Tensor
    pairs: Tensor
    request: Tensor
    position: Tensor  # from 0
    row: Tensor
    engaged: Tensor
    clicked: Tensor
    purchased: Tensor

    @classmethod
    @torch.no_grad()
    def of(cls, evaluator: ListEvaluator, pages: LoggedScreens) -> "ShownItems":
        inputs, pairs, is_shown = [], [], pages.shown != EMPTY
        for chunk in pages.requests.chunks():
            requests, shown = pages.requests[chunk], pages.shown[chunk]
            inputs.append(take(evaluator.inputs(requests), shown)[is_shown[chunk]])
            pairs.append(evaluator.pair_inputs(requests, shown)[is_shown[chunk]])
        rest = take(pages.requests.row, pages.shown), pages.engaged, pages.clicked, pages.purchased
        places = is_shown.nonzero(as_tuple=True)
        return cls(torch.cat(inputs), torch.cat(pairs), *places, *(x[is_shown] for x in rest))


def affordable(evaluator: ListEvaluator, pages: LoggedScreens) -> LoggedScreens:
    """The latest requests, as many as `ShownItems` can hold."""
    width = len(evaluator.means) + len(evaluator.pair_weights)
    values = width * (pages.shown != EMPTY).sum(1).flip(0).cumsum(0)
    return pages[-max(1, int((values <= MAX_VALUES).sum())) :]
