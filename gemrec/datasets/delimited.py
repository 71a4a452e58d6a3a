"""Find the quoting of a CSV or TSV file, and have DuckDB read it."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import duckdb

from gemrec import sql
from gemrec.datasets import limits, spool
from gemrec.datasets.config import DataConfig
from gemrec.datasets.layout import layout
from gemrec.errors import DataError

_BATCH = 2_048
_MISSING = ["", "NULL", "#N/A"]  # unless quoted
# Ways of quoting, as a quote and its escape: spreadsheets', Spark's and none at all.
_DOUBLED, _BACKSLASHED, _UNQUOTED = ('"', '"'), ('"', "\\"), ("", "")


def read(
    db: sql.Database, path: Path, config: DataConfig, copy: Path
) -> tuple[list[str], duckdb.DuckDBPyRelation]:
    """The header of `path` and the rows under it, read from its UTF-8 `copy`."""
    skip, separator, header, may_quote = layout(path, copy, config)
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
            parallel=quoting == _UNQUOTED,
            hive_partitioning=False,
            max_line_size=4 * limits.LINE_CHARACTERS,
        )

    def parses(quoting: tuple[str, str]) -> bool:
        with suppress(duckdb.Error):
            broken = rows(quoting).filter(f"contains(concat({', '.join(columns)}), chr(10))")
            broken.create_view("broken_rows")
            stray, result = None, db.execute("from broken_rows")
            while batch := result.fetchmany(_BATCH):
                stray = stray or next((row for row in batch if _swallows(row, separator)), None)
            if stray and separator != "\t":
                raise DataError(
                    f"{path}: a stray quote in the row of {(stray[0] or '')[:40]!r} swallows the "
                    'rows after it. Put that cell in quotes, and double each " inside it.'
                )
            return not stray
        return False

    if may_quote and _has_quotes(copy):
        ways = (_DOUBLED, _BACKSLASHED, *([_UNQUOTED] if separator == "\t" else []))
        quoting = next(filter(parses, ways), _DOUBLED)
    else:
        quoting = _UNQUOTED
    # Neither an empty row nor a repeat of the header, as in files joined with cat, is data.
    cells = duckdb.SQLExpression(f"concat({', '.join(columns)}).replace(' ', '')")
    names = "".join(header)
    not_data = ("", names, "\ufeff" + names, spool.LAST_ROW)
    squeezed = (duckdb.ConstantExpression(text.replace(" ", "")) for text in not_data)
    return header, rows(quoting).filter(cells.isnotin(*squeezed))


def _has_quotes(copy: Path) -> bool:
    """Beyond the one in `spool.LAST_ROW`."""
    with copy.open("rb") as file:
        return sum(block.count(b'"') for block in iter(partial(file.read, 2**22), b"")) > 1


def _swallows(row: tuple[str | None, ...], separator: str) -> bool:
    """Whether a cell of several lines is really whole rows, between two stray quotes."""

    def shape(cell: str) -> str | int:
        return (
            re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", cell))
            if re.search(r"\d", cell)
            else len(cell)
        )

    for place, cell in enumerate(row):
        first, *middle = [line.split(separator) for line in (cell or "").split("\n")]
        if not middle or len(row) == 1:
            continue
        last = middle.pop()
        fits = len(first) == len(row) - place and place < len(last) <= len(row)
        own_id = (row[0] or "") if place else first[0]
        if (
            fits
            and all(len(line) == len(row) for line in middle)
            and (
                separator == "\t"
                or all(shape(line[0]) == shape(own_id) for line in [*middle, last])
            )
        ):
            return True
    return False
