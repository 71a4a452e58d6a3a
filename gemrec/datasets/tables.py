"""Show a file in any supported format to DuckDB as one view, `part`."""

import csv
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from gemrec import sql
from gemrec.datasets import headers, limits, spool
from gemrec.datasets.config import DataConfig
from gemrec.errors import DataError

_SEPARATORS = ",\t;|"
_MISSING = ["", "NULL", "\\N", "#N/A"]  # unless quoted
# MovieLens files that have no header: their separator and columns.
_HEADERLESS = {
    "ratings.dat": ("::", ["user_id", "item_id", "rating", "timestamp"]),
    "movies.dat": ("::", ["item_id", "title", "genres"]),
    "u.data": ("\t", ["user_id", "item_id", "rating", "timestamp"]),
    "u.item": ("|", ["item_id", "title", *[""] * 22]),
}


@dataclass(frozen=True)
class Part:
    """The file behind the view `part`, whose columns are `c0`, `c1`, ... whatever the header."""

    path: Path
    header: list[str]
    types: list[str]
    config: DataConfig

    def find(self, field: str, *, required: bool = False) -> str | None:
        return headers.find(self.path, self.header, field, self.config.columns, required=required)

    def text(self, name: str | None) -> str:
        """SQL for a column as trimmed text: null if blank, and JSON if it is nested."""
        if name is None:
            return "null::text"
        index = self.header.index(name)
        column, kind = f"c{index}", self.types[index]
        if kind in ("FLOAT", "DOUBLE"):
            return f"float_text({column}, {24 if kind == 'FLOAT' else 53})"
        if kind.endswith(("]", ")")) and not kind.startswith(("DECIMAL", "ENUM")):
            return f"to_json({column})::text"
        return f"tidy({column}::text)"


@contextmanager
def opened(db: sql.Database, path: Path, config: DataConfig) -> Iterator[Part]:
    """While this is open the view exists, and a failure to read it names the file."""
    with TemporaryDirectory(prefix="gemrec-") as scratch:
        copy = Path(scratch) / "part"
        try:
            header, relation = _read(db, path, config, copy)
            names = (f"#{index + 1} as c{index}" for index in range(len(header)))
            relation.project(", ".join(names)).create_view("part")
            yield Part(path, header, [str(kind) for kind in relation.types], config)
        except spool.DAMAGED as error:
            raise DataError(f"{path}: the gzip file is cut off or damaged ({error}).") from None
        except OSError as error:
            raise DataError(f"{path}: {error.strerror}.") from None
        except duckdb.Error as error:
            raise DataError(f"{path}: {_reason(error, copy)}") from None


def _read(
    db: sql.Database, path: Path, config: DataConfig, copy: Path
) -> tuple[list[str], duckdb.DuckDBPyRelation]:
    with spool.open_bytes(path) as stream:
        magic = stream.read(4)
        if magic == b"PAR1":
            stream.seek(0)
            with copy.open("wb") as file:
                shutil.copyfileobj(stream, file)
            relation = db.read_parquet(sql.literal(copy), hive_partitioning=False)
            return relation.columns, relation
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path}: a workbook or a zip archive. Save it as CSV, or unpack it.")
    if spool.copy_text(path, config.encoding, copy):
        return _records(db, path, copy)
    return _delimited(db, path, config, copy)


def _records(db: sql.Database, path: Path, copy: Path) -> tuple[list[str], duckdb.DuckDBPyRelation]:
    """JSON records, with every value as text so that no digit is lost."""
    with copy.open(encoding="utf-8") as file:
        is_array = next(line for line in file if line.strip()).lstrip().startswith("[")
    layout = "array" if is_array else "newline_delimited"
    sql.build(db, "read/record_keys", path=sql.literal(copy), layout=layout)
    keys = [key for (key,) in db.table("record_keys").limit(limits.COLUMNS + 1).fetchall()]
    if not keys:
        raise DataError(f"{path}: the file holds no records.")
    _check_width(path, keys)
    # Records may spell a key differently; the spellings make one column.
    spellings: dict[str, list[str]] = {}
    for index, name in enumerate(keys):
        spellings.setdefault(headers.key(name) or name, []).append(f"fields[{index + 1}]")
    pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in keys]
    fields = duckdb.FunctionExpression(
        "json_extract_string", duckdb.ColumnExpression("json"), duckdb.ConstantExpression(pointers)
    )
    relation = db.table_function("read_json_objects", [sql.literal(copy)]).select(
        fields.alias("fields")
    )
    columns = ", ".join(f"coalesce({', '.join(group)})" for group in spellings.values())
    return list(spellings), relation.project(columns)


def _delimited(
    db: sql.Database, path: Path, config: DataConfig, copy: Path
) -> tuple[list[str], duckdb.DuckDBPyRelation]:
    name = path.name.lower().removesuffix(".gz")
    skip, separator, header = _header(copy, config)
    if name in _HEADERLESS and not headers.candidates(header, "item", config.columns):
        skip, (separator, header) = 0, _HEADERLESS[name]
    _check_width(path, header)
    quote = "" if name in _HEADERLESS or name.endswith((".inter", ".item")) else '"'
    columns = [f"c{index}" for index in range(len(header))]
    relation = db.read_csv(
        sql.literal(copy),
        auto_detect=False,
        header=False,
        skiprows=skip,
        delimiter=separator,
        quotechar=quote,
        escapechar=quote,
        columns=dict.fromkeys(columns, "text"),
        na_values=_MISSING,
        allow_quoted_nulls=False,
        null_padding=True,
        parallel=False,
        hive_partitioning=False,
        max_line_size=4 * limits.LINE_CHARACTERS,
    )
    # Neither an empty row nor a repeat of the header, as in files joined with cat, is data.
    cells = duckdb.SQLExpression(f"trim(concat({', '.join(columns)}))")
    not_data = (duckdb.ConstantExpression(text) for text in ("", "".join(header)))
    return header, relation.filter(cells.isnotin(*not_data))


def _header(copy: Path, config: DataConfig) -> tuple[int, str, list[str]]:
    """The line number, separator and names of the row that looks most like a header."""

    def known(names: list[str]) -> int:
        fields = ("user", "item", "time", "title", "bid")
        return sum(bool(headers.candidates(names, field, config.columns)) for field in fields)

    with copy.open(encoding="utf-8") as file:
        lines = list(islice(file, limits.HEADER_LINES))
    rows = [
        (number, separator, _split(line, separator))
        for number, line in enumerate(lines, start=1)
        if line.strip(_SEPARATORS + " \n") and (number == 1 or len(line) < 10_000)
        for separator in _SEPARATORS
    ]
    return max(rows, key=lambda row: (known(row[2]), len(row[2]) > 1), default=(1, ",", [""]))


def _split(line: str, separator: str) -> list[str]:
    cells = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(cells)]


def _check_width(path: Path, header: list[str]) -> None:
    if len(header) > limits.COLUMNS:
        raise DataError(f"{path}: past the limit of {limits.COLUMNS:,} columns.")


def _reason(error: duckdb.Error, copy: Path) -> str:
    """DuckDB's account of a bad file on one line, without its advice on DuckDB's own options."""
    message = re.split(r"\n\s*(?:Possible|LINE \d)|\n\n|Try auto", str(error))[0]
    message = re.sub(r"(?s)Original Line: .*\n", "", message)
    message = re.sub(rf"""( in)? file ["']{re.escape(str(copy))}["'],?""", " the file", message)
    return " ".join(message.partition("Error: ")[2].split())[:300].rstrip(". ") + "."
