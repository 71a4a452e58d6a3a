"""Find the column by which a file of items or bids joins the events."""

from pathlib import Path

from gemrec import sql
from gemrec.datasets import headers
from gemrec.datasets.config import DataConfig
from gemrec.datasets.tables import Part, opened
from gemrec.errors import DataError


def join_column(part: Part, known: str) -> str:
    """Of the columns named like an item's id, the one that holds the ids in the table `known`."""
    columns = part.config.columns
    named = part.find("catalogue_item", required=True)
    assert named is not None
    others = [name for name in headers.item_ids(part.header) if name != named]
    if not others or named in headers.chosen_columns(part.header, columns.catalogue_item):
        return named
    matches = {name: _matches(part, name, known) for name in (named, *others)}
    rivals = [name for name, count in matches.items() if count > max(matches.values()) / 2]
    if len(rivals) < 2:
        return (rivals or [named])[0]
    first, second = rivals[:2]
    is_alike = ("sku" in headers.key(columns.item or first)) == ("sku" in headers.key(first))
    differ = f"select true from part where {part.ids(first)} != {part.ids(second)} limit 1"
    if not (first == named and is_alike) and sql.scalar(part.db, differ):
        raise DataError(
            f"{part.path}: both {first!r} and {second!r} hold ids that the events use. "
            "Say which joins them with --set data.columns.catalogue_item=NAME."
        )
    return first


def listed_ids(
    db: sql.Database, paths: tuple[Path, ...], config: DataConfig, ids: list[str]
) -> set[str]:
    """Those of `ids` that a file of items lists."""
    listed = set()
    for path in paths:
        with opened(db, path, config) as part:
            if named := headers.candidates(part.header, "catalogue_item", config.columns):
                query = f"select {part.text(named[0])} as id from part where id in $ids"
                listed |= {item_id for (item_id,) in db.execute(query, {"ids": ids}).fetchall()}
    return listed


def unjoined(path: Path, theirs: list[str], events: list[str]) -> DataError:
    return DataError(
        f"{path}: none of its item ids ({headers.listed(theirs, 3)}) is among those of the "
        f"events ({headers.listed(events, 3)}). If another column has them, name it with "
        "--set data.columns.catalogue_item=NAME."
    )


def _matches(part: Part, name: str, known: str) -> int:
    ids = part.ids(name, may_be_nested=True)
    return sql.scalar(
        part.db, f"select count(*) from {known} where item_id in (select {ids} from part)"
    )
