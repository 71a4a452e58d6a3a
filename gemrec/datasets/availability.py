"""Read stock and status columns, which say that an item must not be shown."""

import re

from gemrec.datasets.headers import key
from gemrec.datasets.tables import Part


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
_NO, _YES = _keys("false f no n"), _keys("true t yes y")
_UNAVAILABLE = _keys(
    "out_of_stock oos no_stock not_in_stock sold_out sold unavailable not_available discontinued "
    "inactive disabled archived draft deleted removed delisted unlisted unpublished hidden blocked "
    "banned suspended expired retired recalled withdrawn paused private trash"
)


def columns(part: Part) -> list[str]:
    if part.config.columns.is_available is not None:
        return list(filter(None, [part.find("is_available")]))
    return [name for name in part.header if key(name) in _STOCK | _REVERSED | _STATUS]


def allows(column: str, cell: str | None, *, is_chosen: bool) -> bool:
    """False where the cell plainly says that the item cannot be had. A blank does not."""
    word = key((cell or "").rpartition("schema.org/")[2])
    if word in _UNAVAILABLE:
        return False
    if re.fullmatch(r"-?\d+([.,]\d*)?", cell or ""):
        says_yes = float(str(cell).replace(",", ".")) > 0
    elif word in _NO | _YES:
        says_yes = word in _YES
    else:
        return True
    if key(column) in _STATUS and not is_chosen:
        return word not in _NO
    return says_yes != (key(column) in _REVERSED)
