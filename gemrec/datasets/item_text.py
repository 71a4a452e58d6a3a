"""Turn an item's columns into one text, the most telling first: embedders read only its start."""

import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from gemrec.datasets.headers import key

_KEPT_CHARACTERS = 4_000
_KEPT_TITLE_CHARACTERS = 500

_FIRST = (
    "text", "brand", "store", "developer", "author", "artist", "maincategory", "maincat",
    "categories", "category", "genres", "genre", "class", "price", "tags",
)  # fmt: skip
_LAST = ("features", "feature", "description")
# Ids, links and pictures say nothing in words; sales figures and co-purchases leak the future.
_NOT_DESCRIPTIVE = re.compile(
    r"asin|url|link|image|thumb|video|^(sku|ean|upc|isbn|gtin|index|bid|unnamed\d*|tech\d|fit"
    r"|details|date|timestamp|createdat|updatedat|indexlevel\d|appname|related|similaritem"
    r"|alsobuy|alsoview|boughttogether|(sales)?rank|averagerating|ratingnumber|earlyaccess|)$"
)
_ID = re.compile(r"(^|[\W_])(?i:id)(:token)?$|[a-z]I[dD]$")
_MARKUP = re.compile(r"</?(a|b|br|div|em|h\d|i|img|li|ol|p|span|strong|t[dhr]|table|ul)\b[^<>]*>")
_ENTITY = re.compile(r"&#?\w{1,30};")


def descriptive(header: Sequence[str]) -> list[str]:
    """The columns that describe an item in words, in the order in which they are embedded."""

    def place(name: str) -> tuple[int, str]:
        order = (*_FIRST, None, *_LAST)
        return order.index(key(name) if key(name) in order else None), key(name)

    kept = (name for name in header if not (_NOT_DESCRIPTIVE.search(key(name)) or _ID.search(name)))
    return sorted(kept, key=place)


def title_of(cell: str | None) -> str:
    return _unescaped(cell or "")[:_KEPT_TITLE_CHARACTERS].strip()


def text_of(title: str, cells: Mapping[str, str | None]) -> str:
    """`Title. Brand: X. Categories: Y, Z`. A column named `text` is taken as it is."""
    pieces = [" ".join(title.split())]
    for name, cell in cells.items():
        if key(name) == "text":
            whole = (cell or "").strip()
            pieces = (
                [whole] if whole.startswith(pieces[0]) and len(pieces) == 1 else [*pieces, whole]
            )
        elif words := _words(cell):
            pieces.append(f"{key(name).capitalize()}: {words}")
    return ". ".join(filter(None, pieces))[:_KEPT_CHARACTERS].strip()


def _unescaped(text: str) -> str:
    """Only whole entities: `html.unescape` alone would also rewrite `R&reg` and `a&copy=1`."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _words(cell: str | None) -> str:
    value: Any = cell
    if cell and cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = list(_leaves(json.loads(cell)))
    text = ", ".join(dict.fromkeys(_leaves(value)))[: 2 * _KEPT_CHARACTERS]
    return " ".join(_unescaped(_MARKUP.sub(" ", text)).replace("|", ", ").split())


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif value is not None and str(value).strip():
        yield str(value)
