"""Fill the next slot for every user in a file, a batch at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gemrec import sql
from gemrec.bundles.scores import SCHEMA, writing_scores
from gemrec.columns import IS_AD, USER
from gemrec.datasets.config import DataConfig
from gemrec.datasets.events import read_events
from gemrec.datasets.source import parts
from gemrec.errors import DataError, RequestError
from gemrec.progress import Progress, Watcher, unwatched
from gemrec.serving import requests
from gemrec.serving.recommender import Recommender
from gemrec.serving.requests import MAX_HISTORY, Ad, History

HISTORY = "history"
_BATCH = 2048


@dataclass(frozen=True)
class Scored:
    """The account of a batch."""

    users: int
    ads: int
    revenue: float
    unknown_items: int  # steps that were skipped, since the model does not know their items
    incomplete_rows: int  # events that were dropped for having no user, item or time


def score_users(
    model: Recommender,
    users: Path,
    out: Path,
    bids: Mapping[str, float],
    config: DataConfig,
    seed: int | None = None,
    watch: Watcher = unwatched,
    **options: Any,
) -> Scored:
    """Write a row for each user. `options` are those of `Recommender.recommend_many`."""
    book = model.bid_book(bids)
    model.recommend([], book, seed=seed, **options)  # a bad option fails before any reading
    seeds = np.random.default_rng(seed)
    done, ads, revenue, unknown = 0, 0, 0.0, 0
    with _histories(users, config) as (files, incomplete), writing_scores(out) as writer:
        total = sum(pq.read_metadata(path).num_rows for path in files)
        for ids, histories in _batches(files):
            draw = int(seeds.integers(2**63))
            slots = model.recommend_many(histories, book, seed=draw, **options)
            columns = {name: [getattr(slot, name) for slot in slots] for name in SCHEMA.names[1:]}
            writer.write_table(pa.table({USER: ids, **columns}, SCHEMA))
            done += len(slots)
            ads += sum(slot.is_ad for slot in slots)
            revenue += sum(slot.price for slot in slots)
            unknown += sum(len(slot.skipped) for slot in slots)
            watch(Progress(done, total))
        if not done:
            raise DataError(f"{users}: there is no user to score.")
    return Scored(done, ads, revenue, unknown, incomplete)


@contextmanager
def _histories(users: Path, config: DataConfig) -> Iterator[tuple[tuple[Path, ...], int]]:
    """Parquet files with one row per user, and how many events were too incomplete to use."""
    files = parts(users)
    if all(HISTORY in _parquet_columns(path) for path in files):
        yield files, 0
        return
    with TemporaryDirectory(prefix="gemrec-") as scratch:
        grouped = Path(scratch) / "histories.parquet"
        with sql.connect() as db:
            read_events(db, files, config)
            sql.export(db, "score/histories", grouped, longest=MAX_HISTORY)
            incomplete = sql.scalar(db, "select count(*) from read_events where not is_complete")
        yield (grouped,), incomplete


def _parquet_columns(path: Path) -> list[str]:
    try:
        return pq.read_schema(path).names
    except pa.ArrowInvalid:
        return []


def _batches(files: tuple[Path, ...]) -> Iterator[tuple[list[str], list[History]]]:
    for path in files:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(_BATCH, columns=[USER, HISTORY, IS_AD]):
                rows = batch.to_pylist()
                if any(type(row.get(USER)) not in (str, int) for row in rows):
                    raise DataError(f"{path}: every row needs a {USER}, as text or a whole number.")
                yield [str(row[USER]) for row in rows], [_history(path, row) for row in rows]


def _history(path: Path, row: dict[str, Any]) -> History:
    try:
        listed = requests.listed(HISTORY, row[HISTORY] or [], MAX_HISTORY)
        items = [requests.item_id(item) for item in listed]
        flags = requests.listed(IS_AD, row.get(IS_AD) or [False] * len(items), MAX_HISTORY)
        if len(flags) != len(items) or any(flag not in (True, False) for flag in flags):
            raise RequestError(f"{IS_AD} needs a true or false for each item of the history.")
    except RequestError as error:
        raise DataError(f"{path}, user {row[USER]!r}: {error}") from None
    return [Ad(item) if is_ad else item for item, is_ad in zip(items, flags, strict=True)]
