"""Read and write files of bids: one amount per sponsored item, in any one currency unit."""

import csv
import math
import re
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gemrec import sql
from gemrec.columns import BID, ITEM
from gemrec.datasets import limits
from gemrec.datasets.config import DataConfig
from gemrec.datasets.events import ROUNDED_ID
from gemrec.datasets.items import unjoined
from gemrec.datasets.source import parts
from gemrec.datasets.tables import opened
from gemrec.errors import DataError

# A spreadsheet would run these ids as formulas, so bids.csv puts an apostrophe before them.
_FORMULA = re.compile(r"'*(?!-\d+\Z)[=+\-@\t\r]")
_UNIT = r"[A-Z]{0,2}[$€£¥₹₩]|[A-Z]{3}"
_AMOUNT = re.compile(
    rf"(?P<before>{_UNIT})?\+?(?P<number>[\d.,]+([eE][+-]?\d+)?)(?P<after>{_UNIT})?"
)
# A number as written with each decimal mark; the other mark may group thousands.
_NUMBERS = {
    mark: re.compile(
        rf"([1-9]\d{{0,2}}([{other}]\d\d\d?)*[{other}]\d{{3}}|\d*)([{mark}]\d*)?([eE].*)?"
    )
    for mark, other in (".,", ",.")
}


def read_bids(path: Path, config: DataConfig = DataConfig()) -> dict[str, float]:  # noqa: B008
    """Each item's bid, from a file in any supported format or a folder of them."""
    return _read(parts(path), config)[0]


def keep_bids(
    paths: tuple[Path, ...], config: DataConfig, ids: list[str], out: Path
) -> dict[str, int]:
    """Write the bids on `ids` to `out/bids.parquet`, and return what became of the rows read."""
    bids, rows_read = _read(paths, config)
    if not any(bids.values()):
        raise DataError(f"{paths[0]}: the file has no bid above 0.")
    kept = {item_id: bids[item_id] for item_id in ids if bids.get(item_id)}
    if not kept:
        raise unjoined(paths[0], list(bids), ids)
    pq.write_table(pa.table({ITEM: list(kept), BID: list(kept.values())}), out / "bids.parquet")
    zero = sum(bid == 0 for bid in bids.values())
    return {
        "read": rows_read,
        "duplicate": rows_read - len(bids),
        "zero": zero,
        "outside_catalogue": len(bids) - zero - len(kept),
    }


def _read(paths: tuple[Path, ...], config: DataConfig) -> tuple[dict[str, float], int]:
    """The bids, and the number of rows that they were read from."""
    bids: dict[str, float] = {}
    rows_read = 0
    with sql.connect() as db:
        for path in paths:
            with opened(db, path, config) as part:
                item = part.ids(part.find("catalogue_item", required=True))
                bid = part.text(part.find("bid", required=True))
                rows = db.sql(f"select {item}, {bid} from part").fetchall()
            rows_read += len(rows)
            for (written_id, _), amount in zip(rows, _amounts(path, rows, config), strict=True):
                item_id = _item_id(path, written_id, amount)
                if bids.setdefault(item_id, amount) != amount:
                    raise DataError(
                        f"{path}: item {item_id!r} has two bids, {bids[item_id]} and {amount}."
                    )
    return bids, rows_read


def write_bids(bids: Mapping[str, float], path: Path) -> None:
    """Write a CSV file that `read_bids` reads back unchanged, and that holds no formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"{ITEM},{BID}\n")
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(
            ("'" + item_id if _FORMULA.match(item_id) else item_id, float(bid))
            for item_id, bid in bids.items()
        )


def _item_id(path: Path, written: str | None, amount: float) -> str:
    if written is None:
        raise DataError(f"{path}: the bid {amount} has no item id.")
    if len(written) > limits.ID_CHARACTERS:
        raise DataError(f"{path}: an id is past the limit of {limits.ID_CHARACTERS:,} characters.")
    if re.fullmatch(ROUNDED_ID, written):
        raise DataError(f"{path}: the id {written} was rounded to a float; export ids as text.")
    return written.removeprefix("'") if _FORMULA.match(written) else written


def _amounts(path: Path, rows: list[tuple[str, str | None]], config: DataConfig) -> list[float]:
    """The bids as numbers. The column as a whole shows which mark is the decimal one."""
    marks = {config.decimal} if config.decimal else set(_NUMBERS)
    numbers, units = [], set()
    for item_id, cell in rows:
        amount = _AMOUNT.fullmatch(re.sub(r"[\s'\u2019]", "", cell or ""))
        marks = {mark for mark in marks if amount and _NUMBERS[mark].fullmatch(amount["number"])}
        if not (amount and marks and math.isfinite(_value(amount["number"], min(marks)))):
            raise DataError(
                f"{path}: the bid for item {item_id or ''!r} is {(cell or '')[:40]!r}. It must be "
                "a number, 0 or more, with the same decimal mark as the other bids."
            )
        numbers.append(amount["number"])
        units |= {amount["before"], amount["after"]} - {None}
    if len(units) > 1:
        raise DataError(f"{path}: the bids mix {' and '.join(sorted(units))}. Use one currency.")
    if len(marks) > 1 and (unclear := next((number for number in numbers if "," in number), None)):
        raise DataError(
            f"{path}: cannot tell whether the comma in the bid {unclear} marks decimals or "
            "thousands. Give the decimal mark: --set data.decimal=, or --set data.decimal=."
        )
    mark = "." if "." in marks else ","
    return [_value(number, mark) for number in numbers]


def _value(number: str, mark: str) -> float:
    try:
        return float(number.replace("." if mark == "," else ",", "").replace(",", "."))
    except ValueError:
        return math.nan
