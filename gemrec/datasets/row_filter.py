"""`data.filter`: conditions on the columns of an events file, such as `rating >= 4`."""

import re

from gemrec import sql
from gemrec.datasets import headers
from gemrec.datasets.config import condition_parts
from gemrec.datasets.tables import Part
from gemrec.errors import DataError

_NUMBER = re.compile(r"[-+]?\d*\.?\d+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def wanted(part: Part) -> str:
    """SQL for whether a row of `part` meets every condition."""
    return " and ".join(_met(part, condition) for condition in part.config.filter) or "true"


def _met(part: Part, condition: str) -> str:
    name, operator, value = condition_parts(condition)
    if not (found := headers.chosen_columns(part.header, name)):
        raise DataError(
            f"{part.path}: no {name!r} column for data.filter among {headers.listed(part.header)}."
        )
    cell = part.text(found[0])
    if operator in ("=", "!="):
        choices = (".*".join(map(_escaped, one.strip().split("*"))) for one in value.split("|"))
        pattern = sql.string(rf"(?is)({'|'.join(choices)})(\.0+)?")
        return f"regexp_full_match(coalesce({cell}, ''), {pattern}) {operator} true"
    if _NUMBER.fullmatch(value):
        written = f"replace({cell}, ',', '.')" if part.config.decimal == "," else cell
        reading, bound, expected = f"try_cast({written} as double)", value, "a number"
    elif _DATE.fullmatch(value):
        reading = f"nullif(regexp_extract({cell}, '^{_DATE.pattern}'), '')"
        bound, expected = sql.string(value), "a date like 2024-01-31"
    else:
        raise DataError(f"data.filter: {condition!r} needs a number, or a date like 2024-01-31.")
    unread = f"select {cell} from part where given({cell}) not null and {reading} is null limit 1"
    if (example := sql.scalar(part.db, unread)) is not None:
        raise DataError(f"{part.path}: for {condition!r}, {example[:40]!r} must be {expected}.")
    return f"coalesce({reading} {operator} {bound} and given({cell}) not null, false)"


def _escaped(text: str) -> str:
    return re.sub(r"[\\.+?()\[\]{}^$]", r"\\\g<0>", text)
