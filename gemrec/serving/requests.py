"""Check what a caller sends, and put it in the model's terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

import numpy as np
import torch

from gemrec.decoding.config import MAX_BEAM, MAX_LAMBDA, AuctionRules
from gemrec.decoding.organic import Pairs
from gemrec.errors import RequestError
from gemrec.models.catalogue import Catalogue
from gemrec.models.sequences import Histories
from gemrec.serving.inputs import Ad, History
from gemrec.serving.schema import (
    MAX_AMOUNT,
    MAX_HISTORY,
    MAX_LISTED,
    item_id,
    listed,
    number,
    whole,
)

MAX_K = 1000
MAX_SLOTS = 200


class Steering(TypedDict, total=False):
    """What a request may change of the saved operating point and rules. None leaves it as saved."""

    lam: float | None
    lam_slot: float | None
    lam_item: float | None
    slot_offset: float | None
    pricing: Literal["first_price", "critical"] | None
    reserve: float | None
    bid_cap: float | None
    relevance_floor: float | None
    search: Literal["exact", "beam"] | None
    beam: int | None


_CHOICES = {"pricing": ("first_price", "critical"), "search": ("exact", "beam")}
_RANGES = {
    **dict.fromkeys(("lam", "lam_slot", "lam_item"), (0.0, MAX_LAMBDA)),
    **dict.fromkeys(("reserve", "relevance_floor"), (0.0, MAX_AMOUNT)),
    "bid_cap": (1 / MAX_AMOUNT, MAX_AMOUNT),
    "slot_offset": (-MAX_LAMBDA, MAX_LAMBDA),
}


def steer(saved: AuctionRules, steering: Steering) -> AuctionRules:
    """`lam` replaces the whole operating point: both λs, and the slot offset with 0."""
    if unknown := steering.keys() - Steering.__annotations__.keys():
        raise RequestError(f"A request has no option called {min(unknown)!r}.")
    changes: dict[str, Any] = {name: value for name, value in steering.items() if value is not None}
    for name, value in changes.items():
        if name in _RANGES:
            changes[name] = number(name, value, *_RANGES[name])
        elif name == "beam":
            changes[name] = whole(name, value, 1, MAX_BEAM)
        elif value not in _CHOICES[name]:
            raise RequestError(f"{name} is {_shown(value)}; use {' or '.join(_CHOICES[name])}.")
    if (lam := changes.pop("lam", None)) is not None:
        changes = {"lam_slot": lam, "lam_item": lam, "slot_offset": 0.0} | changes
    try:
        return replace(saved, **changes)
    except ValueError as error:
        raise RequestError(f"These options conflict: {error}.") from None


def known_rows(name: str, ids: Iterable[str], catalogue: Catalogue) -> np.ndarray:
    rows = (catalogue.row_of.get(item_id(value), -1) for value in listed(name, ids, MAX_LISTED))
    return np.array([row for row in rows if row >= 0], np.int64)


def draws(seed: int | None, count: int) -> np.ndarray:
    """The slot draws. They depend on the seed alone, and a longer run starts as a shorter one."""
    checked = None if seed is None else whole("seed", seed, 0, 2**64 - 1)
    return np.random.default_rng(checked).random(count)


@dataclass(frozen=True)
class Users:
    """A batch of histories, less the items that the model does not know."""

    histories: Histories
    seen: Pairs
    since_ad: np.ndarray  # organic steps since the last ad, or infinity if there has been none
    skipped: list[list[str]]

    @classmethod
    def of(cls, histories: Sequence[History], catalogue: Catalogue, span: int) -> "Users":
        item, is_ad = np.zeros((2, len(histories), span), np.int64)
        length, gap = np.zeros((2, len(histories)), np.int64)
        since_ad, seen, skipped = np.full(len(histories), np.inf), [], []
        for user, history in enumerate(histories):
            if isinstance(history, Mapping | set | frozenset):
                raise RequestError("history must be a list, oldest first.")
            steps = [
                (item_id(step.item_id), True) if isinstance(step, Ad) else (item_id(step), False)
                for step in listed("history", history, MAX_HISTORY)
            ]
            known = [(catalogue.row_of[name], ad) for name, ad in steps if name in catalogue.row_of]
            skipped.append([name for name, _ in steps if name not in catalogue.row_of])
            seen += [(user, row) for row, _ in known]
            if latest := known[-span:]:
                length[user] = len(latest)
                item[user, : len(latest)], is_ad[user, : len(latest)] = zip(*latest, strict=True)
            gap[user] = len(known) - max((at for at, (_, ad) in enumerate(known) if ad), default=0)
            ads = (at for at, (_, ad) in enumerate(reversed(steps)) if ad)
            since_ad[user] = next(ads, np.inf)
        columns = item[:, : length.max()], is_ad[:, : length.max()], length, gap
        pairs = Pairs(*np.array(seen, np.int64).reshape(-1, 2).T)
        return cls(Histories(*map(torch.from_numpy, columns)), pairs, since_ad, skipped)


def _shown(value: Any) -> str:
    return f"{value!r:.40}"
