"""Read and write files of bids: an amount per item and advertiser, in any one currency unit."""

import csv
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gemrec import sql
from gemrec.columns import BID, ITEM
from gemrec.datasets import availability, headers, limits
from gemrec.datasets.amounts import amounts
from gemrec.datasets.config import DataConfig
from gemrec.datasets.events import ROUNDED_ID
from gemrec.datasets.joining import join_column, unjoined
from gemrec.datasets.source import parts
from gemrec.datasets.tables import Part, opened
from gemrec.errors import DataError
from gemrec.runtime.uris import Uri

# A spreadsheet would run these ids as formulas, so bids.csv puts an apostrophe before them.
_FORMULA = re.compile(r"'*(?!-\d+\Z)[=+\-@\t\r]")
_NO_BID = (None, "-", "--", "–", "—", "N/A", "n/a", "NA", "None", "null")

_Offers = dict[tuple[str, str | None], float]  # by item and advertiser


def read_bids(path: Path | Uri, config: DataConfig = DataConfig()) -> dict[str, float]:  # noqa: B008
    """Each item's highest live bid, from a file in any supported format or a folder of them."""
    return _highest(_read(parts(path), config)[0])


def read_click_bids(
    path: Path | Uri,
    config: DataConfig = DataConfig(),  # noqa: B008
) -> list[tuple[str, float, str | None]]:
    """Each live bid's item, amount and advertiser, which is None where the file names none."""
    offers = _read(parts(path), config)[0]
    return [(item_id, bid, advertiser) for (item_id, advertiser), bid in offers.items()]


def keep_bids(
    paths: tuple[Path, ...], config: DataConfig, ids: list[str], out: Path
) -> dict[str, int]:
    """Write the bids on `ids` to `out/bids.parquet`, and return what became of the rows read."""
    offers, rows = _read(paths, config, ids)
    bids = _highest(offers)
    if not any(bids.values()):
        raise DataError(f"{paths[0]}: the file has no bid above 0 that is live.")
    kept = {item_id: bids[item_id] for item_id in ids if bids.get(item_id)}
    if not kept:
        raise unjoined(paths[0], list(bids), ids)
    pq.write_table(pa.table({ITEM: list(kept), BID: list(kept.values())}), out / "bids.parquet")
    zero = sum(bid == 0 for bid in bids.values())
    rows["outbid"] = len(offers) - len(bids)
    return {
        "duplicate": 0,
        **+rows,
        "zero": zero,
        "outside_catalogue": len(bids) - zero - len(kept),
    }


def write_bids(bids: Mapping[str, float], path: Path) -> None:
    """Write a CSV file that `read_bids` reads back unchanged, and that holds no formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"{ITEM},{BID}\n")
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(
            ("'" + item_id if _FORMULA.match(item_id) else item_id, float(bid))
            for item_id, bid in bids.items()
        )


def _highest(offers: _Offers) -> dict[str, float]:
    bids: dict[str, float] = {}
    for (item_id, _), bid in offers.items():
        bids[item_id] = max(bid, bids.get(item_id, 0.0))
    return bids


def _read(
    paths: tuple[Path, ...], config: DataConfig, ids: list[str] | None = None
) -> tuple[_Offers, Counter[str]]:
    """The live bids, and what became of the rows read. `ids` show which column holds the items."""
    offers: _Offers = {}
    counts: Counter[str] = Counter()
    currencies: set[str] = set()
    with sql.connect() as db:
        db.register("known_items", pa.table({ITEM: pa.array(ids or [], pa.string())}))
        for path in paths:
            with opened(db, path, config) as part:
                rows = _live_rows(part, counts)
            currencies |= {headers.key(unit).upper() or unit for *_, unit in rows if unit}
            if len(currencies) > 1:
                mixed = headers.listed(sorted(currencies))
                raise DataError(f"{path}: the bids mix {mixed}. Use one currency.")
            numbers = amounts(path, [row[:2] for row in rows], config.decimal)
            for (written, _, advertiser, _), amount in zip(rows, numbers, strict=True):
                key = written_id(path, written, amount), advertiser
                counts["duplicate"] += key in offers
                if offers.setdefault(key, amount) != amount:
                    raise DataError(
                        f"{path}: item {key[0]!r} has two bids, {offers[key]} and {amount}. "
                        "Keep one, or name each one's advertiser in a column."
                    )
    return offers, counts


def _live_rows(part: Part, counts: Counter[str]) -> list[tuple]:
    """The item, amount, advertiser and currency of each live bid, as written."""
    item = part.ids(join_column(part, "known_items"))
    bid = part.text(part.find("bid", required=True))
    advertiser, currency = part.ids(part.find("advertiser")), part.text(part.find("currency"))
    query = (
        f"select {availability.is_live(part)}, {item}, {bid}, {advertiser}, {currency} from part"
    )
    rows = part.db.sql(query).fetchall()
    live = [row[1:] for row in rows if row[0]]
    priced = [row for row in live if row[1] not in _NO_BID]
    counts.update(read=len(rows), not_live=len(rows) - len(live), blank=len(live) - len(priced))
    return priced


def written_id(path: Path, written: str | None, amount: float) -> str:
    if written is None:
        raise DataError(f"{path}: the bid {amount} has no item id.")
    if len(written) > limits.ID_CHARACTERS:
        raise DataError(f"{path}: an id is past the limit of {limits.ID_CHARACTERS:,} characters.")
    if re.fullmatch(ROUNDED_ID, written):
        raise DataError(f"{path}: the id {written} was rounded to a float; export ids as text.")
    return written.removeprefix("'") if _FORMULA.match(written) else written
