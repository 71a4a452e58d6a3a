"""Users' steps as flat tensors, and the padded histories that a backbone reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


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

    def then(self, item: Tensor, is_ad: Tensor, span: int) -> "Histories":
        """The histories one step later. A full one loses its oldest step."""
        at = torch.arange(min(self.item.shape[1] + 1, span)) + (self.length >= span)[:, None]
        items, flags = (
            F.pad(past, (0, 1)).scatter(1, self.length[:, None], new.long()[:, None]).gather(1, at)
            for past, new in ((self.item, item), (self.is_ad, is_ad))
        )
        gap = torch.where(is_ad, 1, self.gap + 1)
        return Histories(items, flags, (self.length + 1).clamp(max=span), gap)

    def to(self, device: torch.device) -> "Histories":
        return Histories(*(tensor.to(device) for tensor in vars(self).values()))


@dataclass(frozen=True)
class Steps:
    """Every user's steps, one user after another."""

    item: Tensor
    is_ad: Tensor

    @classmethod
    def of(cls, item: np.ndarray, is_ad: np.ndarray, device: torch.device | None = None) -> "Steps":
        return cls(
            torch.tensor(item, dtype=torch.long, device=device),
            torch.tensor(is_ad, dtype=torch.long, device=device),
        )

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
    """What to train on: each example's targets are the steps from `start` up to `end`."""

    steps: Steps
    first: Tensor  # the first step of the example's user
    start: Tensor
    end: Tensor

    @classmethod
    def cut(cls, steps: Steps, lengths: np.ndarray, targets: int) -> "Examples":
        """Runs of at most `targets` steps, counted back from each user's last."""
        runs = -(-lengths // targets)
        user = np.repeat(np.arange(len(lengths)), runs)
        end = lengths.cumsum()[user] - targets * (runs.cumsum()[user] - 1 - np.arange(len(user)))
        first = (lengths.cumsum() - lengths)[user]
        columns = first, np.maximum(end - targets, first), end
        return cls(steps, *(torch.tensor(column, device=steps.item.device) for column in columns))

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        at = torch.as_tensor(chosen, device=self.end.device)
        return Examples(self.steps, self.first[at], self.start[at], self.end[at])

    def batches(self, targets: int, rng: np.random.Generator) -> list[np.ndarray]:
        """One pass in random batches of about `targets`, each of examples of like length."""
        sizes = (self.end - self.start).cpu().numpy()
        order = np.lexsort((rng.random(len(sizes)), sizes))
        batch = (sizes[order].cumsum() - 1) // targets
        batches = np.split(order, np.flatnonzero(np.diff(batch)) + 1)
        return [batches[index] for index in rng.permutation(len(batches))]
