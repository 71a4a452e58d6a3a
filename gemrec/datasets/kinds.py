"""Tell views, carts, purchases and returns apart, and both from rows that are no choice at all."""

import os
import re
from pathlib import Path

from gemrec import sql
from gemrec.columns import CART, KINDS, PURCHASE, RETURN, VIEW
from gemrec.datasets import headers
from gemrec.datasets.config import IGNORED, IMPRESSION, DataConfig, KindsConfig
from gemrec.errors import DataError

_SPELLINGS = {
    VIEW: "view viewed click clicked pv page_view detail detail_view detail_page_view view_item "
    "item_view product_view product_viewed view_product view_content select_item product_click "
    "product_clicked item_click ad_click browse visit tap open",
    CART: "cart add_to_cart added_to_cart add_cart cart_add add_to_basket add_to_bag basket atc "
    "product_added begin_checkout fav favorite favourite wishlist add_to_wishlist",
    PURCHASE: "purchase purchased buy bought order ordered transaction sale sold paid conversion "
    "order_completed order_placed purchase_complete checkout",
    RETURN: "return returned refund refunded order_refunded cancel cancelled canceled "
    "cancellation order_cancelled",
    IMPRESSION: "impression imp exposure exposed shown show view_item_list product_list_viewed "
    "ad_impression product_impression item_impression",
    IGNORED: "remove_from_cart removed_from_cart cart_remove product_removed",
}
_USUAL = {
    headers.key(word) + plural: kind
    for kind, words in _SPELLINGS.items()
    for word in words.split()
    for plural in ("", "s")
}
_MOST_SPELLINGS = 1_000


def usual(spelling: str) -> str | None:
    return _USUAL.get(headers.key(spelling))


def of_files(paths: tuple[Path, ...], config: DataConfig) -> list[str | None]:
    """Each part's kind, where their names differ in it, as `views.csv` and `orders.csv` do."""
    folder = os.path.commonpath(paths)
    words = [re.findall("[a-z]+", str(path.relative_to(folder)).lower()) for path in paths]
    named = [{kind for word in name if (kind := usual(word)) in KINDS} for name in words]
    kinds = [min(found) if len(found) == 1 else None for found in named]
    return kinds if len(set(kinds)) > 1 and config.columns.kind is None else [None] * len(paths)


def read_kinds(db: sql.Database, config: DataConfig, path: Path, column: str) -> list[str]:
    """Make `spelled_kinds`, the meaning of each `raw_events.written_kind`. Returns any notes.

    An unknown spelling is refused once a setting shows that kinds matter. Until then its rows
    count as choices, as every row of a log without kinds does.
    """
    query = "select distinct written_kind from raw_events where is_wanted and written_kind not null"
    written = [word for (word,) in db.sql(f"{query} order by 1 limit {_MOST_SPELLINGS}").fetchall()]
    named = {headers.key(word): kind for word, kind in config.kinds.meanings().items()}
    meanings = {word: named.get(headers.key(word)) or usual(word) for word in written}
    unknown = [word for word, kind in meanings.items() if kind is None]
    notes = []
    if unknown:
        question = (
            f"The column {column!r} of {path.name} has unknown kinds of event: "
            f"{headers.listed(unknown)}. Say what each is, "
            f"as in --set 'data.kinds.names={unknown[0][:40]}={VIEW}' "
            f"({', '.join((*KINDS, IMPRESSION))} or {IGNORED})."
        )
        if config.columns.kind or config.kinds != KindsConfig():
            raise DataError(question)
        if headers.key(column) == "type":  # may be the item's, where a show is no impression
            meanings = {}
        elif len(unknown) < len(written):
            meanings |= dict.fromkeys(unknown, VIEW)
        notes.append(f"{question} Until then their rows count as choices.")
    db.execute(
        "create table spelled_kinds as "
        "select unnest($words::text[]) as written_kind, unnest($kinds::text[]) as meaning",
        {"words": list(meanings), "kinds": list(meanings.values())},
    )
    return notes
