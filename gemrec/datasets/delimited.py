"""Find the header, the separator and the quoting of a CSV or TSV file, and have DuckDB read it."""

import csv
from contextlib import suppress
from itertools import islice
from pathlib import Path

import duckdb

from gemrec import sql
from gemrec.datasets import headers, limits, spool
from gemrec.datasets.config import DataConfig

_SEPARATORS = ",\t;|"
_MISSING = ["", "NULL", "#N/A"]  # unless quoted
# Ways of quoting, as a quote and its escape: spreadsheets', Spark's and none at all.
_DOUBLED, _BACKSLASHED, _UNQUOTED = ('"', '"'), ('"', "\\"), ("", "")
# MovieLens files that have no header: their separator and columns.
_HEADERLESS = {
    "ratings.dat": ("::", ["user_id", "item_id", "rating", "timestamp"]),
    "movies.dat": ("::", ["item_id", "title", "genres"]),
    "u.data": ("\t", ["user_id", "item_id", "rating", "timestamp"]),
    "u.item": ("|", ["item_id", "title", *[""] * 22]),
}


def read(
    db: sql.Database, path: Path, config: DataConfig, copy: Path
) -> tuple[list[str], duckdb.DuckDBPyRelation]:
    """The header of `path` and the rows under it, read from its UTF-8 `copy`."""
    name = path.name.lower().removesuffix(".gz")
    skip, separator, header = _header(path, copy, config)
    if name in _HEADERLESS and not headers.candidates(header, "catalogue_item", config.columns):
        skip, (separator, header) = 0, _HEADERLESS[name]
    columns = [f"c{index}" for index in range(len(header))]

    def rows(quoting: tuple[str, str]) -> duckdb.DuckDBPyRelation:
        return db.read_csv(
            sql.literal(copy),
            auto_detect=False,
            header=False,
            skiprows=skip,
            delimiter=separator,
            quotechar=quoting[0],
            escapechar=quoting[1],
            columns=dict.fromkeys(columns, "text"),
            na_values=_MISSING if quoting == _BACKSLASHED else [*_MISSING, "\\N"],
            allow_quoted_nulls=False,
            null_padding=True,
            parallel=False,
            hive_partitioning=False,
            max_line_size=4 * limits.LINE_CHARACTERS,
        )

    def parses(quoting: tuple[str, str]) -> bool:
        with suppress(duckdb.Error):
            return bool(rows(quoting).count("*").fetchall())
        return False

    if name in _HEADERLESS or name.endswith((".inter", ".item")):
        quoting = _UNQUOTED
    else:
        ways = (_DOUBLED, _BACKSLASHED, *([_UNQUOTED] if separator == "\t" else []))
        quoting = next(filter(parses, ways), _DOUBLED)
    # Neither an empty row nor a repeat of the header, as in files joined with cat, is data.
    cells = duckdb.SQLExpression(f"concat({', '.join(columns)}).replace(' ', '')")
    names = "".join(header)
    not_data = ("", names, "\ufeff" + names, spool.LAST_ROW)
    squeezed = (duckdb.ConstantExpression(text.replace(" ", "")) for text in not_data)
    return header, rows(quoting).filter(cells.isnotin(*squeezed))


def _header(path: Path, copy: Path, config: DataConfig) -> tuple[int, str, list[str]]:
    """The line number, separator and names of the row that looks most like a header."""

    def likeness(row: tuple[int, str, list[str]]) -> tuple[int, bool]:
        names = row[2]
        headers.check_width(path, names)
        fields = ("user", "catalogue_item", "time", "title", "bid")
        known = sum(bool(headers.candidates(names, field, config.columns)) for field in fields)
        return known, len(names) > 1

    with copy.open(encoding="utf-8") as file:
        rows = (
            (number, separator, _split(line, separator))
            for number, line in enumerate(islice(file, limits.HEADER_LINES), start=1)
            if line.strip(_SEPARATORS + " \n") not in ("", spool.LAST_ROW)
            and (number == 1 or len(line) < limits.COLUMNS)
            for separator in _SEPARATORS
        )
        return max(rows, key=likeness, default=(1, ",", [""]))


def _split(line: str, separator: str) -> list[str]:
    cells = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(cells)]
