"""The k-core: the users and items that have enough events to train on.

It takes many rounds of counting by key, which arrays do far faster than a database's hash tables.
"""

from bisect import bisect_left
from pathlib import Path

import numpy as np
import pyarrow as pa

from gemrec import sql
from gemrec.errors import DataError


def keep_core(db: sql.Database, path: Path, k: int, stride: int) -> dict[str, int]:
    """Make `core_users` and `core_items` from `events`, and return how many events they drop.

    Of the core's users, in order of first appearance, every `stride`-th is kept.
    """
    order = ", file_order" if stride > 1 else ""
    events = db.sql(f"select user_key, item_key{order} from events").to_arrow_table()
    users, items = events["user_key"].to_numpy(), events["item_key"].to_numpy()
    if not (rows := _core(users, items, k)).size:
        largest = bisect_left(range(1, k), True, key=lambda n: not _core(users, items, n).size)
        raise DataError(
            f"{path}: no events are left once users and items with fewer than {k} are "
            f"dropped. The largest k that works is {largest}: use --set data.core={largest}."
        )
    dropped = {"k_core": len(users) - len(rows)}
    if stride > 1:
        in_file_order = users[rows[np.argsort(events["file_order"].to_numpy()[rows])]]
        first_rows = np.sort(np.unique(in_file_order, return_index=True)[1])
        is_sampled = np.isin(users[rows], in_file_order[first_rows[::stride]])
        dropped["user_sample"] = int((~is_sampled).sum())
        rows = rows[is_sampled]
    for name, keys in (("user", users), ("item", items)):
        kept = np.flatnonzero(np.bincount(keys[rows])).astype(keys.dtype)
        db.register(f"core_{name}s", pa.table({f"{name}_key": kept}))
    return dropped


def _core(users: np.ndarray, items: np.ndarray, k: int) -> np.ndarray:
    """The rows left once users and items with fewer than `k` are dropped, again and again."""
    rows = np.arange(len(users))
    while True:
        stays = (np.bincount(users) >= k)[users] & (np.bincount(items) >= k)[items]
        if stays.all():
            return rows
        rows, users, items = rows[stays], users[stays], items[stays]
