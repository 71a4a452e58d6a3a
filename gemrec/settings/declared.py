"""The part of the settings that a step has declared. Its cache key holds nothing else."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any, TypeVar, cast

S = TypeVar("S")


class UndeclaredSettingError(Exception):
    """A bug in a step: its result would be reused after this setting had changed."""


class Declared:
    """Stands in for a tree of settings. A section that is declared whole is the real one."""

    __slots__ = ("__dict__", "_path")

    def __init__(self, settings: Any, keys: Iterable[str], path: str = "") -> None:
        self._path = path
        inner: dict[str, list[str]] = {}
        for key in keys:
            name, _, rest = key.partition(".")
            inner.setdefault(name, []).append(rest)
        for name, rests in inner.items():
            value = attrgetter(name)(settings)
            vars(self)[name] = value if "" in rests else Declared(value, rests, f"{path}{name}.")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # copy and others probe for these
            raise AttributeError(name)
        raise UndeclaredSettingError(
            f"This step reads the setting {self._path}{name}, which its `reads` does not declare."
        )

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        """Dotted keys and their values, as `Settings` itself gives its sections."""
        for name, value in vars(self).items():
            if isinstance(value, Declared):
                yield from ((f"{name}.{key}", inner) for key, inner in value)
            else:
                yield name, value


def only(settings: S, *keys: str) -> S:
    """`settings`, on which reading anything but these sections or dotted keys is an error."""
    return cast(S, Declared(settings, keys))
