"""Time and peak memory of reading, the k-core, the market and the checks on generated logs."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import Cost, alone
from gemrec import sql
from gemrec.datasets.config import DataConfig
from gemrec.datasets.prepare import prepare
from gemrec.datasets.source import locate
from gemrec.files import read_json
from gemrec.market_sim.config import MarketConfig
from gemrec.market_sim.simulate import build_market

LONG_HISTORY = 100_000
EVENTS_PER_USER = 10
EVENTS_PER_ITEM = 100

# Both tails are long enough for the k-core to take several rounds. Rows are in no order of user.
_EVENTS = """
    select
        if(n < $long, 'long', 'user-' || floor($users * draw(0, 'user', n) ** 2)::int) as user_id,
        'item-' || floor($items * -ln(1 - draw(0, 'item', n)) / 8)::int as item_id,
        timestamp '2024-01-01' + to_seconds(n) as event_time
    from range($events) as numbers (n)
"""
_ITEMS = (
    "select 'item-' || n as item_id, 'Product ' || n as title from range($items) as numbers (n)"
)
_SEMANTIC_IDS = """
    select
        item_id,
        floor(256 * draw(0, 'first', item_id))::int as code_1,
        floor(256 * draw(0, 'second', item_id))::int as code_2
    from read_parquet($items)
"""


def main(events: int = 20_000_000) -> None:
    print("| Events | Kept | Step | Seconds | CPU seconds | Peak GB |\n" + "| --- " * 6 + "|")
    small = _measure(events // 10)
    others = {
        "Ten times the events": _measure(events),
        f"One more user, with {LONG_HISTORY:,} events": _measure(events // 10, LONG_HISTORY),
    }
    print("\nReading, k-core and market, against the small log:")
    for label, cost in others.items():
        print(
            f"- {label}: {cost.seconds / small.seconds:.1f}× the time, "
            f"{cost.cpu_seconds / small.cpu_seconds:.1f}× the CPU time, {cost.gigabytes:.1f} GB"
        )


def _measure(events: int, long: int = 0) -> Cost:
    """Print each step's cost, and return that of preparing and simulating together."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        alone(_generate, folder, events, long)
        costs = {step.__name__[1:]: alone(step, folder) for step in (_prepare, _market, _checks)}
        kept = read_json(folder / "account.json")["interactions"]
    for step, cost in costs.items():
        print(
            f"| {events + long:,} | {kept:,} | {step} | {cost.seconds:.1f} "
            f"| {cost.cpu_seconds:.1f} | {cost.gigabytes:.2f} |",
            flush=True,
        )
    first, second = costs["prepare"], costs["market"]
    return Cost(
        first.seconds + second.seconds,
        first.cpu_seconds + second.cpu_seconds,
        max(first.gigabytes, second.gigabytes),
    )


def _write(query: str, path: Path, **parameters: object) -> None:
    with sql.connect() as db:
        statement = f"copy ({query}) to $path (format {path.suffix[1:]})"
        db.execute(statement, {"path": str(path), **parameters}).fetchall()


def _generate(folder: Path, events: int, long: int) -> None:
    users, items = events // EVENTS_PER_USER, events // EVENTS_PER_ITEM
    _write(
        _EVENTS, folder / "events.csv", events=events + long, long=long, users=users, items=items
    )
    _write(_ITEMS, folder / "items.csv", items=items)


def _prepare(folder: Path) -> None:
    prepare(locate(data=folder, downloads=folder), DataConfig(), folder)


def _market(folder: Path) -> None:
    _write(_SEMANTIC_IDS, folder / "semantic_ids.parquet", items=str(folder / "items.parquet"))
    build_market(folder, folder, MarketConfig(), 0, folder)


def _checks(folder: Path) -> None:
    from gemrec.expectations.runner import check  # its import would count in the others' memory

    check("events", folder / "interactions.parquet")
    check("market_log", folder / "log.parquet")
