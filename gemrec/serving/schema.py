"""The field types that every request is made of, whether it comes from Python or as JSON.

A fault becomes a `RequestError` of one line that names the field. Checking a value twice changes
nothing, so one entry point can pass a request on to another.
"""

import difflib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import islice
from numbers import Integral, Real
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, ValidationInfo

from gemrec.columns import KINDS
from gemrec.errors import RequestError
from gemrec.serving.inputs import Ad, Bid, Event, IndexedBids, Step

MAX_HISTORY = 10_000
MAX_LISTED = 1_000_000  # ids in `exclude` or `eligible`
MAX_BIDS = 5_000_000
MAX_AMOUNT = 1e100
_LATEST_SECONDS = 1e11  # a larger number is in milliseconds or finer

S = TypeVar("S", bound=BaseModel)


class Schema(BaseModel):
    """A request. An unknown field is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def parse(kind: type[S], /, **values: Any) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise RequestError(first_fault(error, kind)) from None


def first_fault(error: ValidationError, kind: type[BaseModel]) -> str:
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    place = ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
        close = difflib.get_close_matches(place[:60], list(kind.model_fields), n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        return f"This request has no option called {place!r:.60}.{hint}"
    reason = first["msg"].removeprefix("Value error, ")
    if isinstance(first.get("ctx", {}).get("error"), RequestError):
        return f"{place:.60}: {reason}" if len(first["loc"]) > 1 else reason
    return f"Bad {place or 'request':.60}: {reason}."


def number(name: str, value: Any, low: float = 0.0, high: float = MAX_AMOUNT) -> float:
    is_number = isinstance(value, float | Real | Decimal) and not isinstance(value, bool)
    if not (
        is_number and (isinstance(value, int) or math.isfinite(value)) and low <= value <= high
    ):
        raise RequestError(f"{name} is {_shown(value)}; it must be from {low:g} to {high:g}.")
    return float(value)


def whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise RequestError(
            f"{name} is {_shown(value)}; it must be a whole number from {low} to {high:,}."
        )
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise RequestError(f"{name} is {_shown(value)}; it must be true or false.")
    return bool(value)


def choice(name: str, value: Any, *allowed: str) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise RequestError(f"{name} is {_shown(value)}; use {' or '.join(allowed)}.")
    return value


def item_id(value: Any) -> str:
    """Ids are text. A whole number stands for its digits, also as the float that pandas makes."""
    if isinstance(value, str):
        return str(value)
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    if isinstance(value, bool) or not (is_whole or isinstance(value, Integral)):
        raise RequestError(f"{_shown(value)} is not an item id. Ids are text.")
    return str(int(value))


def seconds(name: str, value: Any) -> float | None:
    """A time as Unix seconds. pandas' marks for a missing one count as None."""
    if type(value) in (int, float) and abs(value) <= _LATEST_SECONDS:
        return float(value)
    moment = value
    if isinstance(moment, np.datetime64):
        moment = moment.astype("datetime64[us]").item()
    if moment is None or (isinstance(moment, float | datetime) and moment != moment):
        return None
    if isinstance(moment, str):
        with suppress(ValueError):
            moment = datetime.fromisoformat(moment)
    if isinstance(moment, datetime):
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if isinstance(moment, date):
        return datetime(moment.year, moment.month, moment.day, tzinfo=UTC).timestamp()
    with suppress(RequestError):
        return number(name, moment, -_LATEST_SECONDS, _LATEST_SECONDS)
    raise RequestError(f"{name} is {_shown(value)}; give a datetime, ISO text or Unix seconds.")


def listed(name: str, values: Any, limit: int) -> list[Any]:
    """A table is refused, since going through one gives its columns' names."""
    is_table = hasattr(values, "columns") or getattr(values, "ndim", 1) != 1
    if is_table or isinstance(values, str | bytes) or not isinstance(values, Iterable):
        given = "a table: give one column" if is_table else _shown(values)
        raise RequestError(f"{name} must be a list, not {given}.")
    if len(entries := list(islice(values, limit + 1))) > limit:
        raise RequestError(f"{name} is past the limit of {limit:,} entries.")
    return entries


def by_id(name: str, values: Any, meaning: str) -> dict[str, Any]:
    """A mapping or a pandas Series, in which no id stands twice."""
    if not hasattr(values, "items") or hasattr(values, "columns"):
        raise RequestError(f"{name} must map item ids to {meaning}.")
    pairs = [(key if type(key) is str else item_id(key), value) for key, value in values.items()]
    if len(found := dict(pairs)) < len(pairs):
        ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise RequestError(f"{twice!r:.60} is given twice in {name}.")
    return found


def amounts(name: str, values: Any) -> dict[str, float]:
    given = by_id(name, values, "amounts")
    for key, value in given.items():
        if not (type(value) is float and 0 <= value <= MAX_AMOUNT):  # the usual case, quickly
            given[key] = number(f"The bid on {key!r:.60}", value)
    return given


def bids(name: str, values: Any) -> IndexedBids | dict[str, float] | list[Bid]:
    """Indexed bids as they are, a mapping of ids to amounts, or a list of `Bid`s."""
    if isinstance(values, IndexedBids):
        return values
    if hasattr(values, "items") or isinstance(values, str) or not isinstance(values, Iterable):
        return amounts(name, values)
    found = [_bid(value) for value in listed(name, values, MAX_BIDS)]
    counts = Counter((bid.item_id, bid.advertiser, bid.campaign) for bid in found)
    for (item, *_), count in counts.most_common(1):
        if count > 1:
            raise RequestError(f"One advertiser's bid on {item!r:.60} is given twice in {name}.")
    return found


def history(name: str, values: Any) -> list[Step]:
    """Ids, `Ad`s and `Event`s, whose times are Unix seconds."""
    if isinstance(values, Mapping | set | frozenset):
        raise RequestError(f"{name} must be a list, oldest first.")
    return [_step(value) for value in listed(name, values, MAX_HISTORY)]


def ids(name: str, values: Any) -> list[str]:
    return [item_id(value) for value in listed(name, values, MAX_LISTED)]


def checked(check: Callable[..., Any], *bounds: Any, json: Any, needed: bool = False) -> Any:
    """A field's validator, from one of the checks above. None stays None unless it is `needed`."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        return None if value is None and not needed else check(info.field_name, value, *bounds)

    return PlainValidator(validate, json_schema_input_type=json)


def between(low: float, high: float) -> Any:
    return checked(number, low, high, json=float | None)


def counting(low: int, high: int) -> Any:
    return checked(whole, low, high, json=int | None)


# MLflow makes its signature from the first argument of each.
ItemId = Annotated[str, PlainValidator(item_id, json_schema_input_type=str)]
History = Annotated[list[Step], checked(history, json=list[str | dict[str, Any]], needed=True)]
Ids = Annotated[list[str] | None, checked(ids, json=list[str] | None)]
Flag = Annotated[bool | None, checked(flag, json=bool | None)]
Amount = Annotated[float | None, between(0, MAX_AMOUNT)]
Time = Annotated[float | str | None, checked(seconds, json=datetime | float | None)]
CheckedBids = IndexedBids | dict[str, float] | list[Bid] | None
Bids = Annotated[CheckedBids, checked(bids, json=dict[str, float] | list[dict[str, Any]] | None)]


def _step(value: Any) -> Step:
    if type(value) is str:
        return value
    if type(value) is not Event and isinstance(value, Mapping):
        fields = {"item_id" if key == "ad" else key: entry for key, entry in value.items()}
        try:
            value = (Ad if "ad" in value else Event)(**fields)
        except TypeError:
            raise RequestError(
                'history must be a list of ids, events such as {"item_id": id, "time": time, '
                '"kind": "cart"}, and past ads such as {"ad": id}.'
            ) from None
    if isinstance(value, Ad):
        return Ad(item_id(value.item_id), seconds("An ad's time", value.time))
    if isinstance(value, Event):
        kind = value.kind.strip().lower() if isinstance(value.kind, str) else value.kind
        kind = None if kind is None else choice("An event's kind", kind, *KINDS)
        return Event(item_id(value.item_id), seconds("An event's time", value.time), kind)
    return item_id(value)


def _bid(value: Any) -> Bid:
    with suppress(TypeError):
        value = Bid(**value) if isinstance(value, Mapping) else value
        value = Bid(*value) if isinstance(value, tuple) else value
    if not isinstance(value, Bid):
        raise RequestError(
            "bids must map item ids to amounts, or list bids that each have an item_id, an amount "
            "and perhaps an advertiser."
        )
    item, owners = item_id(value.item_id), (value.advertiser, value.campaign)
    amount = number(f"The bid on {item!r:.60}", value.amount)
    return Bid(item, amount, *(None if owner is None else item_id(owner) for owner in owners))


def _shown(value: Any) -> str:
    return f"{value!r:.40}"
