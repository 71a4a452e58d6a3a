"""The cache: one folder per result of a step, named by everything that the result depends on.

A result is built beside its place, renamed into it, and checked against its manifest at each use.
"""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, ReadWriteLock, Timeout

from gemrec.errors import GemrecError
from gemrec.files import digest, read_json, write_json
from gemrec.progress import Progress, Watcher, unwatched
from gemrec.runtime import home

FORMAT_VERSION = 1
_MANIFEST = ".manifest.json"


@dataclass(frozen=True)
class Job:
    """What a step is handed: an empty folder to fill, and a file that outlives a crash."""

    out: Path
    checkpoint: Path
    watch: Watcher


def fingerprint(value: Any) -> str:
    """A digest of plain data, dataclasses and settings. A path counts by what it holds."""
    plain = json.loads(json.dumps(value, default=_plain), parse_int=float)  # 1 is 1.0
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:20]


def entry(step: str, depends_on: Any) -> Path:
    return home.folder("cache") / f"{step}-{fingerprint([FORMAT_VERSION, depends_on])}"


def holds(folder: Path) -> bool:
    """Whether the result is there and whole. Asking counts as using it."""
    if whole := _is_whole(folder):
        folder.touch()
    return whole


def latest(step: str) -> Iterator[Path]:
    """The step's whole results, the last used first."""
    found = (path for path in home.folder("cache").glob(f"{step}-*") if not path.suffix)
    return filter(_is_whole, sorted(found, key=lambda path: -path.stat().st_mtime))


def duplicate(result: Path, folder: Path) -> None:
    """Keep a small result under a second name too."""

    def copy(job: Job) -> None:
        shutil.copytree(result, job.out, dirs_exist_ok=True)

    fill(folder, copy)


def fill(folder: Path, build: Callable[[Job], None], watch: Watcher = unwatched) -> bool:
    """Build the result unless it is there, or another run gets there first. True if built."""
    with _exclusively(folder, watch):
        if holds(folder):
            return False
        job = Job(folder.with_suffix(".partial"), folder.with_suffix(".checkpoint"), watch)
        _remove(folder)
        _remove(job.out)
        job.out.mkdir()
        try:
            build(job)
            write_json(job.out / _MANIFEST, _manifest(job.out))
            job.out.rename(folder)
        finally:
            _remove(job.out)
        _remove(job.checkpoint)
        return True


@contextmanager
def in_use() -> Iterator[None]:
    """Keep `clean` away while a run is under way."""
    with ReadWriteLock(home.lock_file("home"), is_singleton=False).read_lock():
        yield


def clean(days: float, *, dry_run: bool = False) -> dict[Path, int]:
    """Remove cached results and run folders unused for `days`, and return their sizes in bytes."""
    cutoff = time.time() - days * 86_400
    try:
        with ReadWriteLock(home.lock_file("home"), is_singleton=False).write_lock(blocking=False):
            stale = {
                path: sum(file.lstat().st_size for file in _files(path))
                for name in ("cache", "runs")
                for path in sorted(home.folder(name).iterdir())
                if path.lstat().st_mtime <= cutoff
            }
            if not dry_run:
                for path in stale:
                    _remove(path)
    except Timeout:
        raise GemrecError(f"A run is using {home.root()}. Clean once it has finished.") from None
    return stale


@contextmanager
def _exclusively(folder: Path, watch: Watcher) -> Iterator[None]:
    lock = FileLock(home.lock_file(folder.name))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        watch(Progress(0, 0, notice="Waiting for another run, which is at the same step"))
        held = lock.acquire()
    with held:
        yield


def _is_whole(folder: Path) -> bool:
    try:
        return read_json(folder / _MANIFEST) == _manifest(folder)
    except (OSError, ValueError):
        return False


def _plain(value: Any) -> Any:
    if not isinstance(value, Path):
        return vars(value)
    return _digests(value) if value.is_dir() else {value.name: digest(value)}


def _manifest(folder: Path) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "files": _digests(folder)}


def _digests(folder: Path) -> dict[str, str]:
    files = (file for file in _files(folder) if file.name != _MANIFEST)
    return {file.relative_to(folder).as_posix(): digest(file) for file in files}


def _files(path: Path) -> list[Path]:
    return [file for file in (path, *path.rglob("*")) if file.is_file()]


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
