"""Data checks as tasks. They always run, whether or not the table came from the cache."""

from collections.abc import Callable
from pathlib import Path

from gemrec.errors import DataError
from gemrec.tasks.artifacts import show
from gemrec.tasks.step import plain_task

# Any other table is in a Parquet file of its own name.
_FILES = {"events": "interactions.parquet", "market_log": "log.parquet", "sweep": "sweep.csv"}


@plain_task(name="check {table}")
def check(table: str, folder: Path, docs: Path, suite: Callable[[], list] | None = None) -> None:
    """Hold a step's table to the suite of that name, or to `suite`. A broken rule stops the run."""
    from gemrec.expectations import runner

    key = f"check-{table.replace('_', '-')}"
    file = folder / _FILES.get(table, f"{table}.parquet")
    try:
        result = runner.check(table, file, docs, rules=suite() if suite else None)
    except DataError as error:
        show(key, f"Data check failed: {table}", f"{error} Data Docs: {docs / 'index.html'}")
        raise
    rules = [{"Rule": rule, "Result": "holds"} for rule in result.rules]
    show(key, f"Data check passed: {table}", f"{result.rows:,} rows.", table=rules)
