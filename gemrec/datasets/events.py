"""Read the files of events into the view `read_events`, one row per row read."""

from pathlib import Path

from gemrec import sql
from gemrec.datasets import headers, limits, times
from gemrec.datasets.config import DataConfig
from gemrec.datasets.tables import Part, opened
from gemrec.errors import DataError

ROUNDED_ID = r"-?\d([.,]\d+)?[eE]\+\d\d"  # what a spreadsheet or a float leaves of a long number

_AD = ["true", "t", "1", "1.0", "yes", "y", "ad", "sponsored"]
_ORGANIC = ["false", "f", "0", "0.0", "no", "n", "organic"]
_OPTIONAL = ("time", "position", "is_ad")
# Each column of read/event_faults.sql: the cells to show, and what is wrong with them.
_FAULTS = {
    "long_id": (
        "user_id, item_id",
        f"an id is past the limit of {limits.ID_CHARACTERS:,} characters",
    ),
    "rounded_id": ("user_id, item_id", "an id was rounded to a float; export ids as text"),
    "rounded_time": ("written_time", "the time was rounded; export it with every digit"),
    "bad_position": ("position", "the position is not a number"),
    "bad_flag": ("is_ad", "is_ad must be true or false, 1 or 0, or yes or no"),
}


def read_events(db: sql.Database, paths: tuple[Path, ...], config: DataConfig) -> dict[str, str]:
    """Make the view, and return the name of the column that was read for each field."""
    db.execute(
        "create table raw_events (part integer, user_id text, item_id text, "
        "written_time text, position text, is_ad text)"
    )
    columns: dict[str, str] = {}
    for number, path in enumerate(paths):
        with opened(db, path, config) as part:
            found = _append(part, number)
        columns = columns or found
        if odd := sorted(columns.keys() ^ found.keys()):
            raise DataError(
                f"{path}: only one of this file and {paths[0].name} has a {odd[0]} column."
            )
    if not db.table("raw_events").shape[0]:
        raise DataError(f"{paths[0]}: the file has a header but no rows.")
    _refuse_faults(db, paths)
    order = "position" if "position" in columns else "written_time" if "time" in columns else "part"
    is_ad = f"coalesce(lower(is_ad) in {tuple(_AD)}, false)"
    moment = times.seconds(db, config.time_format, paths)
    db.execute(f"""
        create view read_events as
        select
            raw_events.rowid as file_order, user_id, item_id, {moment} as moment,
            position::double as position, {is_ad} as is_ad,
            user_id is not null and item_id is not null and raw_events.{order} is not null
                as is_complete
        from raw_events left join spelled_times using (written_time)
    """)
    return columns


def _append(part: Part, number: int) -> dict[str, str]:
    found = {field: part.find(field, required=True) for field in ("user", "item")}
    found |= {field: part.find(field) for field in _OPTIONAL}
    if _is_steam(part) and not part.config.columns.user:
        found["user"] = "username"
    user, item = part.ids(found["user"]), part.ids(found["item"])
    time, position, is_ad = (part.text(found[field]) for field in _OPTIONAL)
    clock = headers.matching(part.header, "time")
    if clock and headers.key(found["time"] or "").endswith("date") and not part.config.columns.time:
        time = f"{time} || coalesce(' ' || {part.text(clock[0])}, '')"
    part.db.execute(
        f"insert into raw_events select {number}, {user}, {item}, given({time}), "
        f"given({position}), given({is_ad}) from part"
    )
    return {field: name for field, name in found.items() if name is not None}


def _is_steam(part: Part) -> bool:
    """Every published Steam review has a `username`, but only some have a `user_id` too."""
    marked = "page_order" in part.header or part.path.name.startswith("steam")
    return marked and "username" in part.header


def _refuse_faults(db: sql.Database, paths: tuple[Path, ...]) -> None:
    first_rows = sql.row(
        db,
        "read/event_faults",
        longest_id=limits.ID_CHARACTERS,
        rounded=ROUNDED_ID,
        flags=_AD + _ORGANIC,
    )
    for fault, row in first_rows.items():
        if row is not None:
            cells, problem = _FAULTS[fault]
            query = f"select part, {cells} from raw_events where rowid = {row}"
            ((part, *values),) = db.sql(query).fetchall()
            shown = headers.listed([value or "" for value in values])
            raise DataError(f"{paths[part]}: {problem} (in the row with {shown}).")
