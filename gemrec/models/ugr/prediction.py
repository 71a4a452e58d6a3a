"""How a user would take any list of some candidates, and what each list is then worth."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from gemrec.models.ugr.requests import EMPTY, take


@dataclass(frozen=True)
class Prediction:
    logits: Tensor  # [requests, candidates] of engagement, with full attention and no neighbour
    neighbours: Tensor  # [requests, candidates, candidates] what the second adds to the first's
    attention: Tensor  # [positions]
    clicks: Tensor  # [requests, candidates] per engagement
    feedback: Tensor  # [requests, candidates] per engagement

    def __getitem__(self, requests: slice) -> "Prediction":
        names = ("logits", "neighbours", "clicks", "feedback")
        return replace(self, **{name: getattr(self, name)[requests] for name in names})

    def chances(self, lists: Tensor) -> Tensor:
        """The chance of engagement at each place of `lists` [requests, ..., length]."""
        padded = F.pad(lists, (1, 1), value=EMPTY)
        logits = self.beside(lists, padded[..., :-2]) + self._effect(lists, padded[..., 2:])
        return self.attention[: lists.shape[-1]] * logits.sigmoid() * (lists != EMPTY)

    def click_chances(self, lists: Tensor) -> Tensor:
        return self.chances(lists) * take(self.clicks, lists)

    def beside(self, items: Tensor, neighbours: Tensor) -> Tensor:
        """The logits of `items` with one neighbour each."""
        return take(self.logits, items) + self._effect(items, neighbours)

    def effects_on(self, items: Tensor) -> Tensor:
        """[requests, lists, candidates]: what each candidate would add to `items`' logits."""
        return take(self.neighbours, items)

    def effects_of(self, items: Tensor) -> Tensor:
        """[requests, lists, candidates]: what `items` would add to each candidate's logit."""
        return take(self._transposed, items)

    @cached_property
    def _transposed(self) -> Tensor:
        return self.neighbours.mT.contiguous()

    def _effect(self, on: Tensor, by: Tensor) -> Tensor:
        pairs = (on * self.logits.shape[1] + by).masked_fill((on == EMPTY) | (by == EMPTY), EMPTY)
        return take(self.neighbours.flatten(1), pairs)


@dataclass(frozen=True)
class Worth:
    """A list's worth is the sum over its items of chance of engagement × value − cost."""

    prediction: Prediction
    values: Tensor  # [requests, candidates] the user's feedback, plus α · clicks · bid
    costs: Tensor  # [requests, candidates] of showing an ad

    def total(self, lists: Tensor) -> Tensor:
        gains = self.prediction.chances(lists) * take(self.values, lists)
        return (gains - take(self.costs, lists)).sum(-1)

    def placing(self, positions: Tensor, above: Tensor, below: Tensor | None = None) -> Tensor:
        """[requests, lists, candidates]: what each candidate adds in an empty place of each list.

        `positions` [lists] count from 0. `above` and `below` [requests, lists, 2] hold the two
        items on that side of the place, the nearer first.
        """
        predict, logits = self.prediction, self.prediction.logits[:, None]
        others: Tensor | float = 0.0
        attention = F.pad(predict.attention, (0, 1))
        for side, offset in ((above, -1), (below, 1)):
            if side is None:
                continue
            near, far = side.unbind(-1)
            alone = predict.beside(near, far)[..., None]
            change = (alone + predict.effects_on(near)).sigmoid() - alone.sigmoid()
            value = attention[positions + offset] * take(self.values, near)
            logits, others = logits + predict.effects_of(near), others + change * value[..., None]
        own = attention[positions, None] * logits.sigmoid() * self.values[:, None]
        return own + others - self.costs[:, None]

    def replacing(self, lists: Tensor) -> Tensor:
        """[requests, length, candidates]: `placing` at each place of one list for each request."""
        around = F.pad(lists, (2, 2), value=EMPTY).unfold(1, 5, 1)
        positions = torch.arange(lists.shape[1], device=lists.device)
        return self.placing(positions, around[..., :2].flip(-1), around[..., 3:])

    def at(self, lists: Tensor, step: int) -> Tensor:
        """[requests, candidates]: `replacing`, at one place only."""
        around = F.pad(lists, (2, 2), value=EMPTY)[:, None, step : step + 5]
        return self.placing(lists.new_full((1,), step), around[..., :2].flip(-1), around[..., 3:])[
            :, 0
        ]

    def appending(self, prefixes: Tensor) -> Tensor:
        """[requests, lists, candidates]: what each candidate adds at the end of each prefix."""
        above = F.pad(prefixes, (2, 0), value=EMPTY)[..., -2:].flip(-1)
        return self.placing(prefixes.new_full(prefixes.shape[1:2], prefixes.shape[2]), above)
