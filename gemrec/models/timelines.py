"""Users' whole histories with their times, as evaluation and requests both hand them to a model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from gemrec.columns import KINDS
from gemrec.decoding.organic import Pairs
from gemrec.decoding.ragged import sizes_and_starts
from gemrec.models.sequences import Histories

NO_KIND = len(KINDS)  # the other values of `kind` are places in KINDS
_PER_EVENT = ("user", "item", "is_ad", "kind", "time")


@dataclass(frozen=True)
class Timelines:
    """One element per event, in user and then time order. A time that is not known is NaN."""

    user: np.ndarray
    item: np.ndarray
    is_ad: np.ndarray
    kind: np.ndarray
    time: np.ndarray  # Unix seconds
    now: np.ndarray  # [users]: when the request is made

    def __len__(self) -> int:
        return len(self.now)

    @property
    def seen(self) -> Pairs:
        return Pairs(self.user, self.item)

    def latest(self, span: int) -> Histories:
        """What a backbone reads."""
        sizes, starts = sizes_and_starts(self.user, len(self))
        length, end = np.minimum(sizes, span), starts + sizes
        offsets = np.arange(length.max())
        at = np.minimum((end - length)[:, None] + offsets, len(self.item) - 1)
        is_real = offsets < length[:, None]
        ads = np.concatenate([[0], self.is_ad.nonzero()[0]])
        gap = end - np.maximum(ads[np.maximum(ads.searchsorted(end) - 1, 0)], starts)
        fields = self.item[at] * is_real, (self.is_ad[at] & is_real).astype(np.int64), length, gap
        return Histories(*map(torch.from_numpy, fields))

    def then(self, item: np.ndarray, is_ad: np.ndarray) -> "Timelines":
        """One more step for each user, taken now."""
        _, starts = sizes_and_starts(self.user, len(self) + 1)
        added: tuple[Any, ...] = np.arange(len(self)), item, is_ad, NO_KIND, self.now
        pairs = zip(_PER_EVENT, added, strict=True)
        return replace(self, **{n: np.insert(getattr(self, n), starts[1:], x) for n, x in pairs})

    def forgetting(self, times: np.ndarray, now: np.ndarray) -> "Timelines":
        """As plain ids for the users in the mask `times`, and with no `now` for those in that."""
        return replace(
            self,
            kind=np.where(times[self.user], NO_KIND, self.kind),
            time=np.where(times[self.user], np.nan, self.time),
            now=np.where(now, np.nan, self.now),
        )
