"""Declare a setting on a plain dataclass, so that its owner need not import pydantic."""

from dataclasses import field
from typing import Any


def option(default: Any, description: str, **bounds: float) -> Any:
    """A dataclass field whose bounds (`ge`, `gt`, `le`, `lt`, `min_length`) `Settings` enforces."""
    return field(default=default, metadata={"description": description, **bounds})
