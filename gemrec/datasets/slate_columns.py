"""The names of a slate log's columns, which a request to the ranker spells the same way."""

from gemrec.datasets import headers


def context_name(column: str) -> str | None:
    """One spelling for a context feature's column, as `context_hourofday`; None for any other."""
    before, prefix, name = headers.key(column).partition("context")
    return f"context_{name}" if prefix and not before else None
