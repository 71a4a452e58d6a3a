"""Read amounts of money as people write them: `$1,250.50` or `1.250,50 €`."""

import math
import re
from pathlib import Path

from gemrec.datasets import limits
from gemrec.errors import DataError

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


def amounts(path: Path, rows: list[tuple[str, str]], decimal: str | None) -> list[float]:
    """Each item's bid as a number. The column as a whole shows which mark is the decimal one."""
    marks = {decimal} if decimal else set(_NUMBERS)
    numbers, units = [], set()
    for item_id, cell in rows:
        amount = _AMOUNT.fullmatch(re.sub(r"[\s'\u2019]", "", cell))
        marks = {mark for mark in marks if amount and _NUMBERS[mark].fullmatch(amount["number"])}
        if not (amount and marks and math.isfinite(_value(amount["number"], min(marks)))):
            raise DataError(
                f"{path}: the bid for item {item_id or ''!r} is {cell[:40]!r}. It must be "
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
    values = [_value(number, mark) for number in numbers]
    for (item_id, _), value in zip(rows, values, strict=True):
        if value > limits.BID:
            raise DataError(
                f"{path}: the bid for item {item_id or ''!r} is {value:g}, past the limit of "
                f"{limits.BID:g}."
            )
    return values


def _value(number: str, mark: str) -> float:
    try:
        return float(number.replace("." if mark == "," else ",", "").replace(",", "."))
    except ValueError:
        return math.nan
