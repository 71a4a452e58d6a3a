"""A synthetic shop: made-up products, and shoppers with habits that a model can learn.

A shopper works through a department's products in order (tent, then sleeping bag, ...), mostly
from one brand, and now and then moves to another department that they like.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gemrec.columns import ITEM, TIMESTAMP, TITLE, USER

SYNTHETIC_MARK = "SYNTHETIC.txt"

_DEPARTMENTS = {
    "Camping": ("Tent", "Sleeping Bag", "Camp Stove", "Lantern", "Hiking Backpack"),
    "Coffee": ("Espresso Machine", "Coffee Grinder", "Milk Frother", "Coffee Scale", "Mug"),
    "Running": ("Running Shoes", "Running Socks", "Running Jacket", "GPS Watch", "Foam Roller"),
    "Baking": ("Stand Mixer", "Mixing Bowl", "Cake Tin", "Cooling Rack", "Piping Set"),
    "Gardening": ("Raised Bed", "Trowel", "Watering Can", "Pruning Shears", "Compost Bin"),
    "Photography": ("Camera", "Zoom Lens", "Memory Card", "Tripod", "Camera Bag"),
    "Cycling": ("Road Bike", "Bike Helmet", "Bike Lock", "Bike Light", "Tyre Pump"),
    "Dogs": ("Dog Bed", "Dog Bowl", "Dog Lead", "Chew Toy", "Grooming Brush"),
    "Guitar": ("Electric Guitar", "Amplifier", "Guitar Tuner", "Effects Pedal", "Guitar Case"),
    "Painting": ("Easel", "Canvas", "Acrylic Paint Set", "Paint Brushes", "Palette"),
    "Office": ("Standing Desk", "Office Chair", "Monitor", "Keyboard", "Desk Lamp"),
    "Baby": ("Cot", "Baby Monitor", "Pushchair", "High Chair", "Picture Book"),
}
_BRANDS = (
    "Alderwick", "Brightfen", "Corvane", "Dunmarrow", "Elsmoor",
    "Fennick", "Galewood", "Harrowby", "Ivelle", "Junewell",
)  # fmt: skip
_STYLES = ("Classic", "Compact", "Everyday", "Pro", "Lightweight", "Deluxe", "Essential")
_COLOURS = ("black", "white", "navy", "forest green", "red", "grey", "sand", "teal")
SHELVES = [(name, product) for name, products in _DEPARTMENTS.items() for product in products]
STAGES = len(SHELVES) // len(_DEPARTMENTS)
OPENING_DAY = 1_704_067_200  # 2024-01-01
DAY = 86_400


def write_shop(folder: Path, *, seed: int = 0, users: int = 2_500, items: int = 600) -> None:
    """Write `interactions.parquet` (about 10 events a user) and `items.parquet` into `folder`."""
    rng = np.random.default_rng(seed)
    products = catalogue(rng, items)
    shopper, item, moment = _purchases(rng, users, items)
    user_ids = pa.array([f"shopper-{number:05}" for number in range(users)])
    events = {USER: user_ids.take(shopper), ITEM: products[ITEM].take(item), TIMESTAMP: moment}
    save(folder, products, pa.table(events), seed)


def save(folder: Path, products: pa.Table, events: pa.Table, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(products, folder / "items.parquet")
    pq.write_table(events, folder / "interactions.parquet", row_group_size=2**17)
    note = f"Synthetic data: gemrec's demo shop, generated from seed {seed}.\n"
    (folder / SYNTHETIC_MARK).write_text(note, encoding="utf-8")


def catalogue(rng: np.random.Generator, items: int) -> pa.Table:
    """Item n is on shelf n % shelves, in product line n // shelves; a line has one brand."""
    styles, colours = rng.choice(_STYLES, items), rng.choice(_COLOURS, items)
    prices = np.ceil(rng.lognormal(3.6, 0.6, items)) - 0.01
    rows = []
    for number in range(items):
        line, shelf = divmod(number, len(SHELVES))
        series, maker = divmod(line, len(_BRANDS))
        department, product = SHELVES[shelf]
        model = f" {series + 1}" if series else ""
        rows.append(
            {
                ITEM: f"P{number:04}",
                TITLE: f"{_BRANDS[maker]} {styles[number]} {product}{model}, {colours[number]}",
                "brand": _BRANDS[maker],
                "categories": [department, product],
                "price": round(prices[number], 2),
            }
        )
    return pa.Table.from_pylist(rows)


def _purchases(
    rng: np.random.Generator, users: int, items: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each purchase's shopper, item and time, one step at a time for all shoppers at once."""

    def popular_first(choices: int) -> np.ndarray:
        return (choices * rng.random(users) ** 1.5).astype(np.int64)

    lines = -(-items // len(SHELVES))
    length = 5 + rng.poisson(5, users)
    department, usual_line = popular_first(len(_DEPARTMENTS)), popular_first(lines)
    stage = rng.integers(STAGES, size=users)
    moment = OPENING_DAY + rng.integers(200 * DAY, size=users)
    steps = []
    for step in range(length.max()):
        line = np.where(rng.random(users) < 0.6, usual_line, popular_first(lines))
        item = (line * len(SHELVES) + department * STAGES + stage) % items
        active = np.flatnonzero(step < length)
        steps.append((active, item[active], moment[active]))
        moves = rng.random(users) < np.where(stage == STAGES - 1, 0.9, 0.1)
        department = (department + moves * (1 + popular_first(3))) % len(_DEPARTMENTS)
        stage = np.where(moves, popular_first(2), (stage + 1 + (rng.random(users) < 0.2)) % STAGES)
        moment = moment + rng.integers(3_600, 20 * DAY, size=users)
    shopper, bought, at = (np.concatenate(column) for column in zip(*steps, strict=True))
    return shopper, bought, at
