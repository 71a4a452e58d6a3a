"""Write the served log as Parquet: the slate log's three tables, and what training needs."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from gemrec import sql
from gemrec.errors import GemrecError
from gemrec.files import write_json
from gemrec.server.state import tables
from gemrec.server.state.database import State, reason

FORMAT_VERSION = 1

_ROWS_AT_ONCE = 10_000
_ARROW = {
    sa.Boolean: pa.bool_(),
    sa.Date: pa.date32(),
    sa.Double: pa.float64(),
    sa.Integer: pa.int32(),
    sa.BigInteger: pa.int64(),
}
_STORED = {
    "screens": tables.screens,
    "stored_events": tables.events,
    "stored_items": tables.items,
    "spend": tables.spend,
}


def export(location: str | Path | None, out: Path) -> dict[str, int]:
    """Write the state as it is at one moment, while servers go on. Returns each table's rows."""
    state = State(location, create=False)
    with TemporaryDirectory(prefix="gemrec-") as scratch, sql.connect() as db:
        try:
            with state.snapshot() as stored:
                for name, table in _STORED.items():
                    _copy(stored, table, Path(scratch, name))
                    sql.attach(db, name, Path(scratch, name))
        except SQLAlchemyError as error:
            raise GemrecError(f"Cannot read the state in {state.name}: {reason(error)}") from None
        finally:
            state.close()
        sql.build(db, "served/shown")
        paths = {name: out / name / "0.parquet" for name in ("requests", "candidates", "exposures")}
        paths |= {name: out / f"{name}.parquet" for name in ("events", "items", "delivery")}
        paths["charges"] = out / "charges.parquet"
        for name, path in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            sql.export(db, f"served/{name}", path)
    rows = {name: pq.read_metadata(path).num_rows for name, path in paths.items()}
    write_json(out / ".format.json", {"format_version": FORMAT_VERSION})
    return rows


def _copy(db: sa.Connection, table: sa.Table, path: Path) -> None:
    """JSON stays text, for DuckDB to parse."""
    columns = [sa.cast(c, sa.Text) if isinstance(c.type, sa.JSON) else c for c in table.columns]
    schema = pa.schema((c.name, _ARROW.get(type(c.type), pa.string())) for c in table.columns)
    query = sa.select(*columns).execution_options(yield_per=_ROWS_AT_ONCE)
    with pq.ParquetWriter(path, schema) as writer:
        for rows in db.execute(query).partitions():
            writer.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema=schema))
