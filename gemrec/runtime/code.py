"""A step's version: the source files and libraries that its module imports, however indirectly."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

# It imports every config file, and only carries values, which are in a step's key already.
_SETTINGS_TREE = "settings/__init__.py"


@cache
def code_digest(module: str, package: Path = PACKAGE) -> str:
    files, libraries = imported(module, package)
    total = hashlib.sha256(repr(library_versions(libraries)).encode())
    for path in sorted(files):
        total.update(path.relative_to(package).as_posix().encode() + path.read_bytes())
    return total.hexdigest()


def library_versions(names: Iterable[str]) -> dict[str, str]:
    """Without the build, such as `+cpu`, so that the cpu and gpu pools agree."""
    found = {}
    for name in sorted(names):
        with suppress(PackageNotFoundError):
            found[name] = version(name).partition("+")[0]
    return found


def imported(module: str, package: Path = PACKAGE) -> tuple[set[Path], set[str]]:
    """The files and libraries behind `module`, found without importing it.

    A package brings its queries.
    """
    files: set[Path] = set()
    libraries: set[str] = set()
    waiting = [_file(module, package)]
    if waiting == [None]:
        raise ModuleNotFoundError(module)
    while waiting:
        path = waiting.pop()
        if path and path not in files and path != package / _SETTINGS_TREE:
            files.add(path)
            for origin, name in _imports(path, package):
                waiting.append(_file(f"{origin}.{name}", package) or _file(origin, package))
                libraries.add(origin.partition(".")[0])
            if path.name == "__init__.py" and path.parent != package:
                files.update(path.parent.rglob("*.sql"))
    return files, libraries - sys.stdlib_module_names - {package.name}


@cache
def _imports(path: Path, package: Path) -> list[tuple[str, str]]:
    return list(_names(ast.parse(path.read_bytes()), path.relative_to(package.parent).parts))


def _names(tree: ast.AST, place: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each imported module, with the name that is taken from it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "*") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = place[: -node.level] if node.level else ()
            origin = ".".join(filter(None, (*above, node.module)))
            yield from ((origin, alias.name) for alias in node.names)


def _file(module: str, package: Path) -> Path | None:
    top, *inner = module.split(".")
    if top != package.name:
        return None
    stem = package.joinpath(*inner)
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)
