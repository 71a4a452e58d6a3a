"""Read the files of items into the catalogue: a title, a text and perhaps a vector for each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from gemrec import sql
from gemrec.columns import EMBEDDING, IS_AVAILABLE, ITEM, TEXT, TITLE
from gemrec.datasets import availability, headers, item_text, limits
from gemrec.datasets.config import DataConfig
from gemrec.datasets.tables import Part, opened
from gemrec.errors import DataError

_BATCH = 2_048


@dataclass(frozen=True)
class Catalogue:
    table: pa.Table
    rows: dict[str, int]  # what became of the rows read
    text_columns: list[str]
    notes: list[str]


@dataclass
class _Item:
    title: str = ""
    cells: dict[str, str | None] = field(default_factory=dict)
    vector: np.ndarray | None = None
    stock: dict[str, bool] = field(default_factory=dict)  # whether each column allows showing it

    def fill(self, later: "_Item") -> None:
        """An id's first row wins, and later rows fill its gaps. One row in stock is enough."""
        self.title = self.title or later.title
        self.vector = later.vector if self.vector is None else self.vector
        self.cells |= {name: self.cells.get(name) or cell for name, cell in later.cells.items()}
        self.stock |= {name: self.stock.get(name) or ok for name, ok in later.stock.items()}

    def text(self, item_id: str, config: DataConfig) -> str:
        if config.text_columns:
            return item_text.text_of("", self.cells)
        cells = {name: self.cells[name] for name in item_text.in_order(self.cells)}
        return item_text.text_of("" if self.title == item_id else self.title, cells)


def read_items(
    db: sql.Database, paths: tuple[Path, ...], config: DataConfig, described: list[list[str | None]]
) -> Catalogue:
    """The items of the table `catalogue`. `described` names the columns of `event_items`."""
    found: dict[str, _Item] = {}
    text_columns: dict[str | None, None] = {}
    rows = Counter(read=0, incomplete=0, duplicate=0, without_events=0)
    notes: list[str] = []
    for path in paths:
        with opened(db, path, config) as part:
            names = _text_columns(part)
            title = None if config.text_columns else part.find("title")
            text_columns |= dict.fromkeys([title, *names])
            for item_id, item in _items(part, names, rows):
                rows["duplicate"] += item_id in found
                found.setdefault(item_id, _Item()).fill(item)
    wanted = [item_id for (item_id,) in db.sql("from catalogue order by item_id").fetchall()]
    if paths and not rows["read"]:
        raise DataError(f"{paths[0]}: the file has a header but no rows.")
    if paths and found.keys().isdisjoint(wanted):
        theirs = db.sql(
            "select item_id from raw_items where item_id is not null limit 3"
        ).fetchall()
        raise unjoined(paths[0], [item_id for (item_id,) in theirs], wanted)
    items = {item_id: found.get(item_id) or _Item() for item_id in sorted({*wanted, *found})}
    query = "from event_items semi join catalogue using (item_id) order by item_id"
    for item_id, number, title, cells in db.sql(query).fetchall():
        item = items[item_id]
        if not (item.title or any(item.cells.values())):
            text_columns |= dict.fromkeys(described[number])
            named = zip(filter(None, described[number][1:]), cells or [], strict=True)
            item.fill(_Item(item_text.title_of(title), dict(named)))
    columns = {
        ITEM: list(items),
        TITLE: [item.title or item_id for item_id, item in items.items()],
        TEXT: [item.text(item_id, config) for item_id, item in items.items()],
    }
    if any(item.vector is not None for item in items.values()):
        columns[EMBEDDING] = _vectors(paths[0], list(items), list(items.values()))
    table = pa.table(columns)
    if not all(is_available := _availability(items, config, notes)):
        table = table.append_column(IS_AVAILABLE, [is_available])
    return Catalogue(table, dict(rows), list(filter(None, text_columns)), notes)


def _availability(items: dict[str, _Item], config: DataConfig, notes: list[str]) -> list[bool]:
    blocked = set(config.blocklist)
    hidden = Counter(name for item in items.values() for name, ok in item.stock.items() if not ok)
    for name, count in list(hidden.items()):
        if count == len(items) and not config.columns.is_available:
            notes.append(f"The column {name!r} would hide every item, so it is not used.")
            del hidden[name]
        else:
            notes.append(f"The column {name!r} marks {count:,} of the items as unavailable.")
    if absent := sorted(blocked - items.keys()):
        notes.append(f"Blocked, but not in the catalogue: {headers.listed(absent)}.")
    is_available = [
        item_id not in blocked and all(item.stock.get(name, True) for name in hidden)
        for item_id, item in items.items()
    ]
    if not any(is_available):
        raise DataError("No item can be shown: each is out of stock or in data.blocklist.")
    return is_available


def unjoined(path: Path, theirs: list[str], events: list[str]) -> DataError:
    return DataError(
        f"{path}: none of its item ids ({headers.listed(theirs, 3)}) is among those of the "
        f"events ({headers.listed(events, 3)})."
    )


def _items(part: Part, names: list[str], rows: Counter[str]) -> Iterator[tuple[str, _Item]]:
    """The part's wanted items, in file order. Counts the rows that are left out."""
    db = part.db
    item = part.find("catalogue_item", required=True)
    title, vector = part.find("title"), part.find("embedding")
    spare_title = next(iter(headers.matching(part.header, "app_name")), None)  # in Steam's files
    stock, is_chosen = availability.columns(part), bool(part.config.columns.is_available)
    db.execute(f"""
        create or replace table raw_items as
        select
            {part.ids(item)} as item_id,
            coalesce({part.text(title)}, {part.text(spare_title)}) as title,
            [{", ".join(f"given({part.text(name)})" for name in names)}]::text[] as cells,
            {part.text(vector)} as vector,
            [{", ".join(map(part.text, stock))}]::text[] as stock
        from part
    """)
    keep_all = part.config.keep_all_items
    counts = sql.row(
        db,
        "read/item_counts",
        keep_all=keep_all,
        longest_id=limits.ID_CHARACTERS,
        longest_text=limits.ITEM_TEXT_CHARACTERS,
    )
    if (too_long := counts.pop("too_long")) is not None:
        raise DataError(
            f"{part.path}: item {too_long[:40]!r} is past the limit of {limits.ID_CHARACTERS:,} "
            f"characters for an id or {limits.ITEM_TEXT_CHARACTERS:,} for its text."
        )
    rows.update(counts)
    result = db.execute(sql.text("read/wanted_items"), {"keep_all": keep_all})
    while batch := result.fetchmany(_BATCH):
        for item_id, written_title, cells, numbers, states in batch:
            allowed = {
                name: availability.allows(name, cell, is_chosen=is_chosen)
                for name, cell in zip(stock, states, strict=True)
                if cell is not None
            }
            shown, named = item_text.title_of(written_title), dict(zip(names, cells, strict=True))
            yield item_id, _Item(shown, named, _vector(part.path, item_id, numbers), allowed)


def _text_columns(part: Part) -> list[str]:
    if part.config.text_columns:
        return item_text.chosen(part.path, part.header, part.config.text_columns)
    taken = [part.find(field) for field in ("catalogue_item", "title", "embedding")]
    taken += availability.columns(part)
    return item_text.descriptive([name for name in dict.fromkeys(part.header) if name not in taken])


def _vector(path: Path, item_id: str, numbers: str | None) -> np.ndarray | None:
    """`[0.1, 0.2]`, or the numbers with only spaces between them, as numpy and RecBole write."""
    if numbers is None:
        return None
    try:
        vector = np.array(numbers.strip("[]").replace(",", " ").split(), dtype=np.float32)
    except ValueError:
        vector = np.array([np.nan])
    if not (vector.size and np.isfinite(vector).all()):
        raise DataError(
            f"{path}: the embedding of item {item_id!r} is not a list of finite numbers."
        )
    return vector


def _vectors(path: Path, ids: list[str], items: list[_Item]) -> pa.Array:
    sizes = [0 if item.vector is None else item.vector.size for item in items]
    longest = max(sizes)
    for item_id, size in zip(ids, sizes, strict=True):
        if size != longest:
            raise DataError(
                f"{path}: item {item_id!r} has an embedding of {size} numbers, and others have "
                f"{longest}. Give each item one, or embed the text instead with "
                "--set data.columns.embedding=."
            )
    return pa.array([item.vector for item in items], pa.list_(pa.float32()))
