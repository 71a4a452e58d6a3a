"""A synthetic shop whose customers view, fill carts, order several items at once and come back.

Each customer has staples, which they buy again at their own pace, and explores a few departments.
Every department has a season. Some purchases are returned, and a few products are out of stock.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from gemrec.columns import CART, ITEM, KIND, PURCHASE, RETURN, TIMESTAMP, USER, VIEW
from gemrec.datasets.demo import DAY, OPENING_DAY, SHELVES, STAGES, catalogue, save

_YEAR = 365


def write_basket_shop(folder: Path, *, seed: int = 0, users: int = 1_500, items: int = 600) -> None:
    """Write `interactions.parquet` (about 6 orders a user) and `items.parquet` into `folder`."""
    rng = np.random.default_rng(seed)
    products = catalogue(rng, items).append_column("in_stock", [rng.random(items) > 0.03])
    ids = products[ITEM].to_pylist()
    appeal = rng.lognormal(0, 0.8, items)
    rows = [
        {
            USER: f"shopper-{user:05}",
            ITEM: ids[item],
            TIMESTAMP: OPENING_DAY + moment,
            KIND: kind,
            "order_id": order and f"{user:05}-{order}",
        }
        for user in range(users)
        for item, moment, kind, order in _events(rng, appeal)
    ]
    rows.sort(key=lambda row: row[TIMESTAMP])
    save(folder, products, pa.Table.from_pylist(rows), seed)


def _events(
    rng: np.random.Generator, appeal: np.ndarray
) -> Iterator[tuple[int, int, str, str | None]]:
    """One customer's events: the item, the seconds since opening, the kind and the order."""
    items, departments = len(appeal), len(SHELVES) // STAGES
    department = np.arange(items) % len(SHELVES) // STAGES
    taste = appeal * (0.01 + rng.dirichlet(np.full(departments, 0.25)))[department]
    staples = rng.choice(items, 2 + rng.poisson(2), replace=False, p=taste / taste.sum())
    lasts = rng.uniform(15, 90, len(staples))  # days
    bought_on = np.full(len(staples), -np.inf)
    day, pace = _YEAR * rng.random() ** 2, rng.uniform(20, 70)
    while day < _YEAR:
        moment, order = int(day * DAY), f"{int(day):03}"
        wish = taste * np.exp(1.2 * np.cos(2 * np.pi * (day / _YEAR - department / departments)))
        viewed = rng.choice(items, 1 + rng.poisson(1), replace=False, p=wish / wish.sum())
        is_due = rng.random(len(staples)) < 0.8 * (1 - np.exp(-(day - bought_on) / lasts))
        bought_on[is_due] = day
        basket = list(staples[is_due])
        for item in viewed:
            moment += int(rng.integers(20, 200))
            yield item, moment, VIEW, None
            if rng.random() < 0.5:
                yield item, moment + 10, CART, None
                if rng.random() < 0.8:
                    basket.append(item)
                if rng.random() < 0.4:  # what goes with it: the department's next product
                    basket.append((item - item % STAGES + (item + 1) % STAGES) % items)
        for item in rng.permutation(sorted(set(basket))):
            yield item, moment + 300, PURCHASE, order
            if rng.random() < 0.03 and day < _YEAR - 5:
                yield item, moment + 4 * DAY, RETURN, f"{order}-return"
        day += 1 + rng.gamma(3, pace / 3)
