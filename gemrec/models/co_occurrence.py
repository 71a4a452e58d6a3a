"""Which items the training data has close together in a history."""

from dataclasses import dataclass

import numpy as np

DECAY = 0.7  # per step between two items, and per step into the past of a request's history
_WINDOW = 5
_BACKWARD = 0.5  # what "a, then b" counts for as "b, then a"
_MOST_EVENTS = 3_000_000  # the table takes about 100 bytes an event
_ROW = 2**32


@dataclass(frozen=True, eq=False)
class CoOccurrence:
    """A sparse table of weighted counts. Its first key stands for no pair, and weighs nothing."""

    keys: np.ndarray
    counts: np.ndarray

    @classmethod
    def count(cls, user: np.ndarray, item: np.ndarray) -> "CoOccurrence":
        """From organic steps, in user and then time order."""
        user, item = user[:_MOST_EVENTS], item[:_MOST_EVENTS]
        keys, weights = [np.array([-1])], [np.zeros(1)]
        for distance in range(1, _WINDOW + 1):
            together = user[distance:] == user[:-distance]
            earlier, later = item[:-distance][together], item[distance:][together]
            for key, share in ((earlier * _ROW + later, 1.0), (later * _ROW + earlier, _BACKWARD)):
                keys.append(key)
                weights.append(np.full(len(key), share * DECAY ** (distance - 1)))
        distinct, index = np.unique(np.concatenate(keys), return_inverse=True)
        return cls(distinct, np.bincount(index, np.concatenate(weights)).astype(np.float32))

    def between(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        wanted = earlier * _ROW + later
        at = self.keys.searchsorted(wanted, "right") - 1
        return self.counts[at] * (self.keys[at] == wanted)


NO_CO_OCCURRENCE = CoOccurrence(np.array([-1]), np.zeros(1, np.float32))
