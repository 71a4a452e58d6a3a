"""The settings for reading the files that come with a request."""

from collections.abc import Sequence

from gemrec.datasets.config import DataConfig
from gemrec.errors import SettingsError
from gemrec.settings import resolve

_READING = tuple(
    f"data.{name}"
    for name in (
        *("columns", "decimal", "encoding", "time_format", "header", "missing_ids"),
        *("kinds", "filter", "guests", "baskets", "keep_duplicates"),
    )
)


def reading_config(overrides: Sequence[str]) -> DataConfig:
    """Any other setting would do nothing here, so it is refused."""
    if idle := [text for text in overrides if not text.strip().startswith(_READING)]:
        raise SettingsError(f"{idle[0]!r} has no effect here. These do: {', '.join(_READING)}.")
    return resolve(overrides=overrides).data
