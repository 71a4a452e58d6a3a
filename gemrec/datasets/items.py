"""Read the files of items into the catalogue: a title, a text and perhaps a vector for each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from gemrec import sql
from gemrec.columns import EMBEDDING, ITEM, TEXT, TITLE
from gemrec.datasets import headers, item_text, limits
from gemrec.datasets.config import DataConfig
from gemrec.datasets.tables import Part, opened
from gemrec.errors import DataError

_BATCH = 2_048


@dataclass(frozen=True)
class _Item:
    title: str = ""
    text: str = ""
    vector: np.ndarray | None = None

    def filled_from(self, later: "_Item") -> "_Item":
        """An id's first row wins, and later rows fill its gaps: vectors may have their own file."""
        vector = later.vector if self.vector is None else self.vector
        return _Item(self.title or later.title, self.text or later.text, vector)


def read_items(
    db: sql.Database, paths: tuple[Path, ...], config: DataConfig
) -> tuple[pa.Table, dict[str, int], list[str]]:
    """The items of the table `catalogue`, what became of the rows read, and the columns of text."""
    found: dict[str, _Item] = {}
    text_columns: dict[str, None] = {}
    rows = Counter(read=0, incomplete=0, duplicate=0, without_events=0)
    for path in paths:
        with opened(db, path, config) as part:
            names = _text_columns(part)
            title = None if config.text_columns else part.find("title")
            text_columns |= dict.fromkeys(filter(None, [title, *names]))
            for item_id, item in _items(part, names, rows):
                rows["duplicate"] += item_id in found
                found[item_id] = found.get(item_id, _Item()).filled_from(item)
    wanted = [item_id for (item_id,) in db.sql("from catalogue order by item_id").fetchall()]
    if paths and not rows["read"]:
        raise DataError(f"{paths[0]}: the file has a header but no rows.")
    if paths and found.keys().isdisjoint(wanted):
        theirs = db.sql(
            "select item_id from raw_items where item_id is not null limit 3"
        ).fetchall()
        raise unjoined(paths[0], [item_id for (item_id,) in theirs], wanted)
    ids = sorted({*wanted, *found})
    items = [found.get(item_id, _Item()) for item_id in ids]
    columns = {
        ITEM: ids,
        TITLE: [item.title or item_id for item_id, item in zip(ids, items, strict=True)],
        TEXT: [item.text for item in items],
    }
    if any(item.vector is not None for item in items):
        columns[EMBEDDING] = _vectors(paths[0], ids, items)
    return pa.table(columns), dict(rows), list(text_columns)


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
    db.execute(f"""
        create or replace table raw_items as
        select
            {part.ids(item)} as item_id,
            coalesce({part.text(title)}, {part.text(spare_title)}) as title,
            [{", ".join(f"given({part.text(name)})" for name in names)}]::text[] as cells,
            {part.text(vector)} as vector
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
        for item_id, written_title, cells, numbers in batch:
            shown = item_text.title_of(written_title)
            lead = "" if shown == item_id or part.config.text_columns else shown
            text = item_text.text_of(lead, dict(zip(names, cells, strict=True)))
            yield item_id, _Item(shown, text, _vector(part.path, item_id, numbers))


def _text_columns(part: Part) -> list[str]:
    if not part.config.text_columns:
        taken = [part.find(field) for field in ("catalogue_item", "title", "embedding")]
        return item_text.descriptive(
            [name for name in dict.fromkeys(part.header) if name not in taken]
        )
    names = []
    for chosen in dict.fromkeys(part.config.text_columns):
        if not (found := headers.matching(part.header, chosen)):
            raise DataError(
                f"{part.path}: no {chosen!r} column for data.text_columns "
                f"among {headers.listed(part.header)}."
            )
        names.append(found[0])
    return names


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
