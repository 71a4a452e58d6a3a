"""Requests as padded tensors. They hold no bid, so no model that reads them can see one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

# Every model's business lines start with these two, so their numbers are fixed.
FIRST_BUSINESSES = ("organic", "ad")
ORGANIC, AD = 0, 1
EMPTY = -1  # no candidate: padding in a request, or the end of a short list
LEADERS = 10  # the top of a line, whose range of scores is the unit of `gap`
CHUNK_CANDIDATES = 25_000  # many requests are encoded in groups of about this many candidates

Index = Tensor | slice


@dataclass(frozen=True)
class Requests:
    history: Tensor  # [requests, past] catalogue row + 1, newest first; 0 is none
    context: Tensor  # [requests, context features] standardised
    # The rest are [requests, candidates], and the last two have an axis more.
    item: Tensor  # equal where two lines offer the same item; EMPTY is padding
    row: Tensor  # catalogue row + 1; 0 is outside the catalogue
    business: Tensor
    rank: Tensor  # by upstream score within the business line, from 0
    gap: Tensor  # upstream score behind the line's best, free of the score's unit
    pctr: Tensor  # 0 where there is none
    numbers: Tensor  # the log's own numeric features, standardised
    codes: Tensor  # and its categories, from 1

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, index: Index) -> "Requests":
        return Requests(**{name: value[index] for name, value in vars(self).items()})

    def to(self, device: torch.device) -> "Requests":
        return Requests(**{name: value.to(device) for name, value in vars(self).items()})

    @property
    def is_real(self) -> Tensor:
        return self.item != EMPTY

    @property
    def is_ad(self) -> Tensor:
        return self.business == AD

    def chunks(self, most: int = CHUNK_CANDIDATES) -> list[slice]:
        size = max(1, min(most, CHUNK_CANDIDATES // self.item.shape[1]))
        return [slice(start, start + size) for start in range(0, len(self), size)]

    def pick(self, chosen: Tensor) -> "Requests":
        """The same requests with only the `chosen` [requests, any] candidates, in that order."""
        columns = ("row", "business", "rank", "gap", "pctr", "numbers", "codes")
        picked = {name: take(getattr(self, name), chosen) for name in columns}
        return replace(self, item=take(self.item, chosen, EMPTY), **picked)


@dataclass(frozen=True)
class Candidates:
    """The candidates of any number of requests, one per element, in any order."""

    request: np.ndarray
    item: np.ndarray  # numbered in the order of the ids
    row: np.ndarray  # catalogue row, or -1
    business: np.ndarray
    score: np.ndarray  # NaN where there is none
    pctr: np.ndarray


def take(values: Tensor, chosen: Tensor, fill: int = 0) -> Tensor:
    """`values` [requests, candidates, ...] at `chosen` [requests, ...], and `fill` at EMPTY."""
    at = chosen.clamp(min=0).flatten(1)
    if values.ndim == 2:
        return values.gather(1, at).view(chosen.shape).masked_fill_(chosen == EMPTY, fill)
    at = at + values.shape[1] * torch.arange(len(at), device=at.device)[:, None]
    taken = values.flatten(0, 1).index_select(0, at.flatten())
    return taken.view(*chosen.shape, values.shape[2]).masked_fill_(
        (chosen == EMPTY)[..., None], fill
    )


def spread(values: np.ndarray, source: Tensor, fill: int = 0) -> Tensor:
    """One value or row per flat candidate, laid out as `arrange` laid out the candidates."""
    padding = np.full((1, *values.shape[1:]), fill, values.dtype)
    return torch.from_numpy(np.concatenate([values, padding])[source.numpy()])


def recent(histories: Sequence[Sequence[int]], past: int) -> Tensor:
    """`Requests.history` from catalogue rows, oldest first."""
    table = np.zeros((len(histories), past), np.int64)
    for line, rows in zip(table, histories, strict=True):
        line[: len(rows)] = np.add(rows[::-1][:past], 1)
    return torch.from_numpy(table)


def arrange(candidates: Candidates, history: Tensor, context: Tensor) -> tuple[Requests, Tensor]:
    """Sort and pad the candidates. Also gives each one's index in the input, or EMPTY.

    Each line's best come first, then each line's second, and so on, with ties by item id. That
    order depends on neither the input's order nor the bids, and the learned projections need it.
    Candidates with no score come last in their line, and share one rank.
    """
    request, business = candidates.request, candidates.business
    by_line = np.lexsort((candidates.item, -candidates.score, business, request))
    line = (request * (business.max() + 1) + business)[by_line]
    first, end = np.searchsorted(line, line), np.searchsorted(line, line, side="right")
    score, item = candidates.score[by_line], candidates.item[by_line]
    places = np.cumsum(np.diff(item, prepend=EMPTY) != 0)  # rival bids on one item share a rank
    places = places - places[first]
    scored = np.concatenate([[0], np.cumsum(~np.isnan(score))])
    scored = scored[end] - scored[first]
    unit = score[first] - score[first + scored.clip(1, LEADERS) - 1]
    gaps = np.tanh((score[first] - score) / np.where(unit > 0, unit, 1))
    rank, gap = np.empty_like(by_line), np.empty(len(line), np.float32)
    rank[by_line] = np.minimum(places, scored)
    gap[by_line] = np.where(np.isnan(score), scored > 0, gaps)

    order = np.lexsort((candidates.item, business, rank, request))
    slot = np.arange(len(order)) - np.searchsorted(request[order], request[order])
    table = np.full((len(history), slot.max() + 1), EMPTY)
    table[request[order], slot] = order
    source = torch.from_numpy(table)
    requests = Requests(
        history=history,
        context=context,
        item=spread(candidates.item, source, EMPTY),
        row=spread(candidates.row + 1, source),
        business=spread(business, source),
        rank=spread(rank, source),
        gap=spread(gap, source),
        pctr=spread(candidates.pctr, source),
        numbers=torch.zeros(*table.shape, 0),
        codes=torch.zeros(*table.shape, 0, dtype=torch.int16),
    )
    return requests, source
