"""Data checks as tasks. They always run, whether or not the table came from the cache."""

from pathlib import Path

from gemrec.errors import DataError
from gemrec.tasks.artifacts import show
from gemrec.tasks.step import plain_task

_FILES = {
    "events": "interactions.parquet",
    "items": "items.parquet",
    "semantic_ids": "semantic_ids.parquet",
    "bids": "bids.parquet",
    "market_log": "log.parquet",
    "sweep": "sweep.csv",
}


@plain_task(name="check {table}")
def check(table: str, folder: Path, docs: Path) -> None:
    """Hold a step's table to its Great Expectations suite. A broken rule stops the run."""
    from gemrec.expectations import runner

    key = f"check-{table.replace('_', '-')}"
    try:
        result = runner.check(table, folder / _FILES[table], docs)
    except DataError as error:
        show(key, f"Data check failed: {table}", f"{error} Data Docs: {docs / 'index.html'}")
        raise
    rules = [{"Rule": rule, "Result": "holds"} for rule in result.rules]
    show(key, f"Data check passed: {table}", f"{result.rows:,} rows.", table=rules)
