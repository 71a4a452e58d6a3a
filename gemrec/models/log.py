"""A market log in terms of a model's catalogue, and its held-out steps as cases to score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from gemrec.columns import INTENT, IS_AD, ITEM, POSITION, SPLIT, USER
from gemrec.decoding.frontier import EncodedUsers
from gemrec.decoding.organic import Pairs
from gemrec.decoding.ragged import spread
from gemrec.models.backbone import Backbone
from gemrec.models.catalogue import Catalogue
from gemrec.models.sequences import Histories, Steps

BATCH = 64  # users decoded together
UNKNOWN = -2  # an item outside the catalogue; no list holds it, not even as padding
HIDDEN = -3  # the intent behind a real ad


@dataclass(frozen=True)
class Log:
    """One element per step, in user and then time order."""

    user_id: pa.ChunkedArray
    split: pa.ChunkedArray
    user: np.ndarray
    item: np.ndarray
    is_ad: np.ndarray
    intent: np.ndarray

    @classmethod
    def read(cls, path: Path, catalogue: Catalogue) -> "Log":
        table = pq.read_table(path, columns=[USER, POSITION, ITEM, IS_AD, INTENT, SPLIT])
        ids = pa.array(catalogue.ids, pa.string())
        item, intent = (
            pc.index_in(table[name], ids).fill_null(UNKNOWN).to_numpy().astype(np.int64)
            for name in (ITEM, INTENT)
        )
        intent[table[INTENT].is_null().to_numpy()] = HIDDEN
        user = (table[POSITION].to_numpy() == 0).cumsum() - 1
        return cls(table[USER], table[SPLIT], user, item, table[IS_AD].to_numpy(), intent)

    def is_in(self, split: str) -> np.ndarray:
        return pc.equal(self.split, split).to_numpy()

    def held_out(self, mask: np.ndarray) -> "HeldOut":
        """These steps, shortest history first so that batches need little padding."""
        is_known = self.item >= 0
        known_before = is_known.cumsum() - is_known
        at = np.flatnonzero(mask)
        first, end = known_before[np.searchsorted(self.user, self.user[at])], known_before[at]
        order = np.argsort(end - first, kind="stable")
        steps = Steps.of(self.item[is_known], self.is_ad[is_known])
        return HeldOut(self, steps, at[order], first[order], end[order])


@dataclass(frozen=True)
class HeldOut:
    """Steps to predict. Each one's history is `steps[first:end]`."""

    log: Log
    steps: Steps
    at: np.ndarray
    first: np.ndarray
    end: np.ndarray

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, chosen: np.ndarray | slice) -> "HeldOut":
        return replace(self, at=self.at[chosen], first=self.first[chosen], end=self.end[chosen])

    @property
    def item(self) -> np.ndarray:
        return self.log.item[self.at]

    @property
    def is_ad(self) -> np.ndarray:
        return self.log.is_ad[self.at]

    @property
    def intent(self) -> np.ndarray:
        return self.log.intent[self.at]

    @property
    def seen(self) -> Pairs:
        user, step = spread(self.first, self.end)
        return Pairs(user, self.steps.item.numpy()[step])

    def histories(self, span: int) -> Histories:
        return self.steps.histories(torch.tensor(self.first), torch.tensor(self.end), span)

    def encoded_by(self, backbone: Backbone) -> EncodedUsers:
        return backbone.encode(self.histories(backbone.config.history))

    def sampled(self, count: int, seed: int) -> np.ndarray:
        return np.sort(np.random.default_rng(seed).permutation(len(self))[:count])

    def sample(self, count: int, seed: int) -> "HeldOut":
        return self[self.sampled(count, seed)]

    def batches(self) -> Iterator["HeldOut"]:
        return (self[start : start + BATCH] for start in range(0, len(self), BATCH))
