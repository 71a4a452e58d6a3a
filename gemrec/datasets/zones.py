"""Turn the abbreviations of time zones into offsets. DuckDB alone takes BST for Bangladesh's."""

from pathlib import Path

from gemrec import sql
from gemrec.datasets import headers
from gemrec.errors import DataError

_ZONED = r"^(.*:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?([A-Z]{3,4})$"
_HOURS = {
    "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "IDT": 3, "SAST": 2, "HKT": 8, "SGT": 8, "AWST": 8, "JST": 9, "KST": 9,
    "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3,
    "ADT": -3, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "AKST": -9, "AKDT": -8, "HST": -10,
}  # fmt: skip
# Names that several zones share, told apart by the name for the rest of the year. Under None is
# the usual meaning, taken only where every time has this name, so that no order can be wrong.
_SHARED: dict[str, dict[str | None, float]] = {
    "BST": {None: 1, "GMT": 1},
    "IST": {None: 5.5, "GMT": 1, "IDT": 2},
    "CST": {None: -6, "CDT": -6},
    "AST": {None: -4, "ADT": -4},
}


def to_offsets(db: sql.Database, path: Path) -> bool:
    """Rewrite `raw_events.written_time`, and return whether any time had such a name."""
    names = [name for (name,) in db.execute(sql.text("read/zones"), {"zoned": _ZONED}).fetchall()]
    if not {*names} - {"UTC", "GMT"} or (len(names) == 1 and names[0] not in _HOURS | _SHARED):
        return False
    for name in names:
        others = [other for other in names if other != name] or [None]
        meanings = [hours for other, hours in _SHARED.get(name, {}).items() if other in others]
        hours = _HOURS.get(name, meanings[0] if len(meanings) == 1 else None)
        if hours is None:
            raise DataError(
                f"{path}: cannot tell which time zone {name} is, among {headers.listed(names)}. "
                "Write offsets such as +01:00, or times in UTC."
            )
        whole, minutes = divmod(round(abs(hours) * 60), 60)
        db.execute(
            "update raw_events set written_time = regexp_replace(written_time, $zoned, $offset) "
            "where regexp_extract(written_time, $zoned, 2) = $name",
            {
                "zoned": _ZONED,
                "offset": rf"\1{'-' if hours < 0 else '+'}{whole:02}:{minutes:02}",
                "name": name,
            },
        )
    return True
