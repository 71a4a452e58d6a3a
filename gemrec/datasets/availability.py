"""Read stock and status columns, which say that an item or a bid must not be shown."""

import re
import unicodedata

from gemrec import sql
from gemrec.datasets.headers import key, listed
from gemrec.datasets.tables import Part
from gemrec.errors import DataError


def _keys(words: str) -> frozenset[str]:
    return frozenset(map(key, words.split()))


# Flags and counts, where no, 0 or less is unavailable.
_STOCK = _keys(
    "is_available available availability in_stock is_in_stock stock stock_quantity stock_qty "
    "stock_level stock_count units_in_stock quantity_in_stock quantity_available qty_on_hand "
    "on_hand inventory inventory_quantity inventory_count variant_inventory_qty stock_status "
    "is_active active is_enabled enabled is_published published"
)
_REVERSED = _keys(
    "out_of_stock is_out_of_stock sold_out is_sold_out discontinued is_discontinued deleted "
    "is_deleted archived is_archived blocked is_blocked hidden is_hidden"
)
# Shops number their statuses in different ways, so only words count here.
_STATUS = _keys("status product_status item_status listing_status")
_COUNT = re.compile(r"(\+|(?P<minus>[-−]))?(?P<digits>[.,]?\d[\d.,' ]*)([eE][+-]?\d+)?")
_NO, _YES = _keys("false f no n"), _keys("true t yes y")
_UNAVAILABLE = _keys(
    "out_of_stock oos no_stock not_in_stock sold_out sold unavailable not_available discontinued "
    "inactive disabled archived draft deleted removed delisted unlisted unpublished hidden blocked "
    "banned suspended expired retired recalled withdrawn paused private trash"
)
_BID_STATE = re.compile(
    r"(bid|ad|adgroup|campaign|serving|delivery|effective|approval)?(state|status)(informationalonly)?"
    r"|(is)?(active|enabled|live|paused|archived|deleted)"
)
_LIVE = _keys("enabled enable active live running on delivering serving eligible approved learning")
_STOPPED = _UNAVAILABLE | _keys(
    "pause disable off stopped ended completed finished cancelled canceled rejected disapproved "
    "pending scheduled in_review under_review not_eligible ineligible not_delivering out_of_budget"
)


def columns(part: Part) -> list[str]:
    if part.config.columns.is_available is not None:
        return list(filter(None, [part.find("is_available")]))
    return [name for name in part.header if is_stock(name)]


def is_stock(name: str) -> bool:
    return key(name) in _STOCK | _REVERSED | _STATUS


def is_live(part: Part) -> str:
    """SQL for whether a row of bids is live, by every column of states that the file has."""
    chosen = part.config.columns.bid_state
    names = [name for name in part.header if _BID_STATE.fullmatch(key(name))]
    conditions = ["true"]
    for name in names if chosen is None else filter(None, [part.find("bid_state")]):
        cell = part.text(name)
        query = f"select distinct {cell} as state from part where state is not null order by 1"
        states = [state for (state,) in part.db.sql(query).fetchall()]
        meanings = {state: _is_running(name, state) for state in states}
        unknown = [state for state, meaning in meanings.items() if meaning is None]
        if unknown and (chosen or len(unknown) < len(states)):  # else it may be Ohio and Texas
            raise DataError(
                f"{part.path}: cannot tell whether the {name} {listed(unknown)} means a live bid. "
                "Write enabled or paused, or ignore the column with --set data.columns.bid_state=."
            )
        stopped = sql.strings(state for state, meaning in meanings.items() if meaning is False)
        conditions.append(f"not coalesce({cell} in {stopped}, false)")
    return " and ".join(conditions)


def _is_running(column: str, state: str) -> bool | None:
    word = {"1": "yes", "1.0": "yes", "0": "no", "0.0": "no"}.get(state, key(state))
    if word in _YES | _NO:
        return (word in _YES) != key(column).endswith(("paused", "archived", "deleted"))
    if word in _STOPPED or word.endswith(("paused", "archived", "removed")):
        return False
    return True if word in _LIVE else None


def allows(column: str, cell: str | None, *, is_chosen: bool) -> bool:
    """False where the cell plainly says that the item cannot be had. A blank does not."""
    word = key((cell or "").rpartition("schema.org/")[2])
    if word in _UNAVAILABLE:
        return False
    if count := _COUNT.fullmatch(unicodedata.normalize("NFKC", cell or "")):
        says_yes = not count["minus"] and bool(re.search("[1-9]", count["digits"]))
    elif word in _NO | _YES:
        says_yes = word in _YES
    else:
        return True
    if key(column) in _STATUS and not is_chosen:
        return word not in _NO
    return says_yes != (key(column) in _REVERSED)
