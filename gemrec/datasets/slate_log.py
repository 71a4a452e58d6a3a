"""Read a team's own slate log into the tables that the simulator also writes."""

from pathlib import Path

from gemrec import sql
from gemrec.datasets import headers, limits, times
from gemrec.datasets.config import DataConfig
from gemrec.datasets.events import ROUNDED_ID
from gemrec.datasets.slate_columns import context_name
from gemrec.datasets.source import parts
from gemrec.datasets.tables import Part, opened
from gemrec.errors import DataError
from gemrec.limits import KEPT_HISTORY, MAX_CANDIDATES

MAX_BUSINESSES = 32

# For each kind of column: SQL that is null where the cell cannot be read, and what it must be.
_KINDS = {
    "id": (
        f"if(length(@) > {limits.ID_CHARACTERS} or regexp_full_match(@, '{ROUNDED_ID}'), null, @)",
        f"an id of at most {limits.ID_CHARACTERS:,} characters, and not one rounded to a float",
    ),
    "name": ("lower(@)", "a name"),
    "time": ("@", "a time"),
    "number": ("finite(@)", "a number (for a decimal comma, set data.decimal)"),
    "whole": (r"try_cast(regexp_extract(@, '^(\d+)(\.0)?$', 1) as integer)", "a whole number"),
    "flag": (r"try_cast(regexp_replace(@, '\.0$', '') as boolean)", "true or false, or 1 or 0"),
    "ids": ("id_list(@)", 'a list of ids, such as ["A", "B"] or A,B'),
}
# For each table and column: its kind, and SQL for a missing value. With none it is required.
_TABLES: dict[str, dict[str, tuple[str, str | None]]] = {
    "requests": {
        "request_id": ("id", None),
        "requested_at": ("time", None),
        "history": ("ids", "[]"),
    },
    "candidates": {
        "request_id": ("id", None),
        "item_id": ("id", None),
        "business": ("name", "'organic'"),
        "score": ("number", None),
        "pctr": ("number", "null"),
        "bid": ("number", "null"),
    },
    "exposures": {
        "request_id": ("id", None),
        "position": ("whole", None),
        "item_id": ("id", None),
        "business": ("name", "'organic'"),
        "is_clicked": ("flag", None),
        "dwell_seconds": ("number", "null"),
        "is_purchased": ("flag", "false"),
    },
}
# Each column of slates/log_faults.sql, and what it means.
_FAULTS = {
    "crowded": f"request {{!r}} is past the limit of {MAX_CANDIDATES:,} candidates",
    "businesses": f"{{}} business lines are past the limit of {MAX_BUSINESSES}",
    "bidding_line": "candidates of the line {!r} have bids. Give ads the business 'ad'",
    "ecpm_score": "the ads' scores are their eCPMs. Give a score free of bids, such as the pCTR",
    "unknown_request": "the exposures name a request {!r} that is not among the requests",
    "not_offered": "request {!r} shows an item that is not its candidate in that business line",
    "gap": "the positions of request {!r} do not run 1, 2, 3, ...",
    "longest": "a screen has {0} positions. Use --set slates.screen.length={0}",
}


def read_log(folder: Path, data: DataConfig, out: Path, *, length: int, requests: int) -> None:
    """Write the log's latest requests that showed a screen, in time order, with their rows."""
    files = {table: _files(folder, table) for table in _TABLES}
    with sql.connect() as db:
        db.execute(sql.text("slates/cell_macros"))
        for table, paths in files.items():
            for number, path in enumerate(paths):
                with opened(db, path, data) as part:
                    _append(db, table, part, number)
            if not db.table(table).shape[0]:
                raise DataError(f"{paths[0]}: the file has a header but no rows.")
        _refuse_faults(db, folder, length)

        db.execute(
            "create table raw_events as select *, requested_at as written_time from requests"
        )
        moment = times.seconds(db, data.time_format, files["requests"])
        db.execute(
            f"create table moments as select request_id, {moment} as moment "
            "from raw_events left join spelled_times using (written_time)"
        )
        sql.build(db, "slates/kept", requests=requests, history=KEPT_HISTORY)
        db.table("kept").to_parquet(str(out / "requests.parquet"))
        for table in ("candidates", "exposures"):
            rows = f"select * exclude (part) from {table} semi join kept using (request_id)"
            db.sql(f"{rows} order by all").to_parquet(str(out / f"{table}.parquet"))


def _files(folder: Path, table: str) -> tuple[Path, ...]:
    """The files whose name, or whose subfolder's name, starts with the table's."""
    found = tuple(
        path for path in parts(folder) if str(path.relative_to(folder)).lower().startswith(table)
    )
    if not found:
        raise DataError(f"{folder}: no {table} file. A slate log has {', '.join(_TABLES)}.")
    return found


def _append(db: sql.Database, table: str, part: Part, number: int) -> None:
    columns = dict(_TABLES[table])
    if table == "requests":
        names = filter(None, map(context_name, part.header))
        columns |= dict.fromkeys(names, ("number", "null"))
    values = [
        f"{_column(db, part, name, *spec)} as {sql.quoted(name)}" for name, spec in columns.items()
    ]
    start = f"insert into {table} by name" if number else f"create table {table} as"
    db.execute(f"{start} select {', '.join(values)}, {number} as part from part").fetchall()


def _column(db: sql.Database, part: Part, name: str, kind: str, default: str | None) -> str:
    """SQL for one column's values, once every cell is known to be readable."""
    found = headers.matching(part.header, name)
    if len(found) > 1 or (not found and default is None):
        raise DataError(f"{part.path}: expected one {name!r} among {headers.listed(part.header)}.")
    cell = part.text(found[0] if found else None)
    if kind != "id":
        cell = f"given({cell})"
    reading, expected = _KINDS[kind]
    has_comma = kind == "number" and part.config.decimal == ","
    value = reading.replace("@", f"replace({cell}, ',', '.')" if has_comma else cell)
    is_needed = "true" if default is None else f"{cell} is not null"
    unread = f"select coalesce({cell}, '') from part where {value} is null and {is_needed} limit 1"
    if (example := sql.scalar(db, unread)) is not None:
        raise DataError(f"{part.path}: the {name} {example[:40]!r} must be {expected}.")
    return f"coalesce({value}, {default or 'null'})"


def _refuse_faults(db: sql.Database, folder: Path, length: int) -> None:
    faults = sql.row(
        db, "slates/log_faults", most=MAX_CANDIDATES, lines=MAX_BUSINESSES, length=length
    )
    for fault, example in faults.items():
        if example is not None:
            raise DataError(f"{folder}: {_FAULTS[fault].format(example)}.")
