"""What any real log can tell of a ranker: how it orders, and how it predicts, the logged pages."""

import torch
from torch import Tensor

from gemrec.models.ugr.evaluator import ListEvaluator
from gemrec.models.ugr.log import LoggedScreens
from gemrec.models.ugr.losses import dcg
from gemrec.models.ugr.requests import EMPTY, take

DEPTH = 10


def page_ndcg(pages: LoggedScreens, scores: Tensor) -> Tensor:
    """[requests]: NDCG@10 of a page's own items in the order of `scores`, with feedback as gain.

    It is NaN for a page with no feedback. Ties are broken by a fixed shuffle.
    """
    shuffle = torch.randperm(pages.shown.shape[1], generator=torch.Generator().manual_seed(0))
    shown, gains = pages.shown[:, shuffle], pages.feedback[:, shuffle]
    listed = take(scores.double(), shown).masked_fill(shown == EMPTY, -torch.inf)
    order = listed.argsort(dim=1, descending=True, stable=True)[:, :DEPTH]
    return dcg(gains.gather(1, order)) / dcg(gains.sort(1, descending=True).values[:, :DEPTH])


@torch.inference_mode()
def page_losses(evaluator: ListEvaluator, pages: LoggedScreens) -> Tensor:
    """[requests]: −log P(which items were engaged with), per shown item."""
    chunks = pages.requests.chunks()
    chances = [evaluator.chances(pages.requests[c], pages.shown[c])[0] for c in chunks]
    return _losses(torch.cat(chances), pages)


def position_losses(earlier: LoggedScreens, pages: LoggedScreens) -> Tensor:
    """`page_losses` for a model that knows only each position's rate in `earlier`."""
    is_shown = earlier.shown != EMPTY
    usual = (earlier.engaged.sum() + 0.5) / (is_shown.sum() + 1)
    return _losses((earlier.engaged.sum(0) + 1) / (is_shown.sum(0) + 1 / usual), pages)


def _losses(chances: Tensor, pages: LoggedScreens) -> Tensor:
    chances, is_shown = chances.clamp(1e-6, 1 - 1e-6), pages.shown != EMPTY
    errors = -chances.where(pages.engaged, 1 - chances).log()
    return (errors * is_shown).sum(1) / is_shown.sum(1)
