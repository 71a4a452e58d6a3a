"""Users' steps as flat tensors, and the padded histories that a backbone reads."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Histories:
    """The latest steps of some users, oldest first and padded on the right."""

    item: Tensor  # [users, steps]
    is_ad: Tensor  # [users, steps]
    length: Tensor
    gap: Tensor  # steps since the last ad, or since the user's first step

    @property
    def is_real(self) -> Tensor:
        return torch.arange(self.item.shape[1], device=self.item.device) < self.length[:, None]

    def to(self, device: torch.device) -> "Histories":
        return Histories(*(tensor.to(device) for tensor in vars(self).values()))


@dataclass(frozen=True)
class Steps:
    """Every user's steps, one user after another."""

    item: Tensor
    is_ad: Tensor

    @classmethod
    def of(cls, item: np.ndarray, is_ad: np.ndarray, device: torch.device | None = None) -> "Steps":
        return cls(*(torch.tensor(x, dtype=torch.long, device=device) for x in (item, is_ad)))

    def histories(self, first: Tensor, end: Tensor, span: int) -> Histories:
        """At most `span` steps before each `end`, for users whose steps begin at `first`."""
        length = (end - first).clamp(max=span)
        offsets = torch.arange(int(length.max()), device=end.device)
        at = ((end - length)[:, None] + offsets).clamp(max=len(self.item) - 1)
        is_real = offsets < length[:, None]
        gap = self.gap(first, end)
        return Histories(self.item[at] * is_real, self.is_ad[at] * is_real, length, gap)

    def gap(self, first: Tensor, at: Tensor) -> Tensor:
        return at - torch.maximum(self._last_ad_before[at], first)

    @cached_property
    def _last_ad_before(self) -> Tensor:
        ads = torch.arange(len(self.item), device=self.item.device) * self.is_ad
        return torch.cat([ads.new_zeros(1), ads]).cummax(0).values


@dataclass(frozen=True)
class Examples:
    """What to train on: each example's targets are among the steps from `start` up to `end`.

    A step is predicted from those before its `origin`, the first step of its basket.
    """

    steps: Steps
    origin: Tensor  # for each step
    is_target: Tensor  # for each step
    first: Tensor  # the first step of the example's user
    start: Tensor
    end: Tensor

    @classmethod
    def cut(
        cls,
        steps: Steps,
        lengths: np.ndarray,
        targets: int,
        basket: np.ndarray | None = None,
        is_target: np.ndarray | None = None,
    ) -> "Examples":
        """Runs of baskets that open within `targets` steps, counted back from each user's last.

        With `targets` 1, each step is an example of its own.
        """
        rows, user = np.arange(lengths.sum()), np.arange(len(lengths)).repeat(lengths)
        origin = rows if basket is None else basket.searchsorted(basket)
        is_target = np.ones(len(rows), bool) if is_target is None else is_target
        if targets > 1:  # the rest of a huge basket would make a huge window
            is_target = is_target & (rows - origin < targets)
        run = (origin[lengths.cumsum()[user] - 1] - origin) // targets if targets > 1 else rows
        rows, run = rows[is_target], (user * len(rows) + run)[is_target]
        start, end = rows[np.diff(run, prepend=-1) != 0], rows[np.diff(run, append=-1) != 0] + 1
        columns = origin, is_target, (lengths.cumsum() - lengths)[user[start]], start, end
        return cls(steps, *(torch.tensor(column, device=steps.item.device) for column in columns))

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        at = torch.as_tensor(chosen, device=self.end.device)
        return replace(self, first=self.first[at], start=self.start[at], end=self.end[at])

    def batches(self, targets: int, rng: np.random.Generator) -> list[np.ndarray]:
        """One pass in random batches of about `targets`, each of examples of like length."""
        sizes = (self.end - self.start).cpu().numpy()
        order = np.lexsort((rng.random(len(sizes)), sizes))
        batch = (sizes[order].cumsum() - 1) // targets
        batches = np.split(order, np.flatnonzero(np.diff(batch)) + 1)
        return [batches[index] for index in rng.permutation(len(batches))]
