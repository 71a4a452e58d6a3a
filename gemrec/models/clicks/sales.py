"""What was selling before a given day. The day itself never counts, so a target cannot."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

DAY = 86_400
WINDOWS = np.array([3, 14, 60, 240])  # days
_EDGES = np.append(WINDOWS[::-1], 0)
_TRENDING_DAYS = 28
_TRENDING = 40
_DAYS = 2**23  # keys are item * this + day, with room for days before 1970
_ORIGIN = _DAYS // 2


@dataclass(frozen=True, eq=False)
class Sales:
    """Events by item and day, in that order. The first key stands for none."""

    keys: np.ndarray
    totals: np.ndarray  # the events up to and including each key

    @classmethod
    def count(cls, item: np.ndarray, time: np.ndarray) -> "Sales":
        is_dated = np.isfinite(time)
        keys, counts = np.unique(item[is_dated] * _DAYS + _day(time[is_dated]), return_counts=True)
        return cls(np.append(-1, keys), np.append(0, counts.cumsum()))

    def without(self, is_gone: np.ndarray) -> "Sales":
        is_kept = np.append(True, ~is_gone[self.keys[1:] // _DAYS])
        return Sales(self.keys[is_kept], np.diff(self.totals, prepend=0)[is_kept].cumsum())

    def __bool__(self) -> bool:
        return len(self.keys) > 1

    def day_of(self, time: float) -> int:
        """A time past the table's end counts as the day after it: nothing newer is known."""
        return min(int(time // DAY) + _ORIGIN, int(self._by_day[0][-1]) + 1)

    def before(self, item: np.ndarray, day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each item's events in the `WINDOWS` before `day`, and the days since its last one."""
        edges = (item * _DAYS + day)[:, None] - _EDGES  # rising, which the search is quick on
        at = self.keys.searchsorted(edges) - 1
        totals = self.totals[at]
        idle = np.minimum(edges[:, -1] - self.keys[at[:, -1]], WINDOWS[-1])
        return totals[:, -1:] - totals[:, -2::-1], idle

    @cached_property
    def market(self) -> Callable[[int], tuple[np.ndarray, np.ndarray]]:
        """From a day to all items' events in the `WINDOWS` before it, and the best sellers."""
        days, items, counts = self._by_day
        totals = np.append(0, counts.cumsum())

        def before(day: int) -> tuple[np.ndarray, np.ndarray]:
            edges = day - np.array([0, _TRENDING_DAYS, *WINDOWS])
            end, start, *starts = days.searchsorted(edges.astype(days.dtype))
            sold, index = np.unique(items[start:end], return_inverse=True)
            best = np.argsort(-np.bincount(index, counts[start:end]), kind="stable")[:_TRENDING]
            return totals[end] - totals[starts], sold[best].astype(np.int64)

        return lru_cache(maxsize=8192)(before)

    @cached_property
    def _by_day(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        days = (self.keys[1:] % _DAYS).astype(np.int32)
        order = days.argsort(kind="stable")
        items = (self.keys[1:] // _DAYS).astype(np.int32)[order]
        return days[order], items, np.diff(self.totals).astype(np.int32)[order]


def _day(time: np.ndarray) -> np.ndarray:
    return (time // DAY).astype(np.int64) + _ORIGIN
