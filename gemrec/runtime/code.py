"""A step's version: the digest of our source files that its module imports, however indirectly."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


@cache
def code_digest(module: str, package: Path = PACKAGE) -> str:
    total = hashlib.sha256()
    for path in sorted(source_files(module, package)):
        total.update(path.relative_to(package).as_posix().encode() + path.read_bytes())
    return total.hexdigest()


def source_files(module: str, package: Path = PACKAGE) -> set[Path]:
    """The files behind `module`, found without importing it. A package brings its queries."""
    found: set[Path] = set()
    waiting = [_file(module, package)]
    if waiting == [None]:
        raise ModuleNotFoundError(module)
    while waiting:
        path = waiting.pop()
        if path and path not in found:
            found.add(path)
            waiting += _imports(path, package)
            if path.name == "__init__.py" and path.parent != package:
                found.update(path.parent.rglob("*.sql"))
    return found


def _imports(path: Path, package: Path) -> Iterator[Path | None]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (_file(alias.name, package) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = path.relative_to(package.parent).parts[: -node.level] if node.level else ()
            origin = ".".join(filter(None, (*above, node.module)))
            for alias in node.names:
                yield _file(f"{origin}.{alias.name}", package) or _file(origin, package)


def _file(module: str, package: Path) -> Path | None:
    top, *inner = module.split(".")
    if top != package.name:
        return None
    stem = package.joinpath(*inner)
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)
