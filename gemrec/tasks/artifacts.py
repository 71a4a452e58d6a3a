"""What the Prefect UI shows of a run. Every piece of text is escaped, so it stays text."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast
from urllib.parse import quote
from uuid import UUID

from prefect import artifacts, get_run_logger

from gemrec.progress import Progress, Watcher
from gemrec.runtime.console import progress_bar, say

_UPDATE_SECONDS = 5


def escaped(text: object) -> str:
    """Markdown that renders as `text`, on one line."""
    line = " ".join(str(text).split())
    return re.sub(r"[!-/:-@\[-`{-~]", lambda mark: f"&#{ord(mark[0])};", line)


def show(
    key: str,
    title: str,
    text: str = "",
    *,
    table: Sequence[Mapping[str, object]] = (),
    links: Mapping[str, str] | None = None,
) -> None:
    """One artifact: a title, then any text, table and links. `key` allows only `[a-z0-9-]`."""
    blocks = [f"### {escaped(title)}", escaped(text)]
    if table:
        rows = [map(escaped, table[0]), ["---"] * len(table[0])]
        rows += [map(escaped, row.values()) for row in table]
        blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in rows))
    for label, url in (links or {}).items():
        blocks.append(f"[{escaped(label)}]({quote(url, safe=':/#?&=%,')})")
    artifacts.create_markdown_artifact("\n\n".join(filter(None, blocks)), key, escaped(title))


def warn(text: str) -> None:
    say(f"  Warning: {text}", "yellow")
    get_run_logger().warning("%s", text)


def show_image(key: str, png: Path, description: str) -> None:
    """Kept in the active MLflow run, since Prefect prints an image's whole address under it."""
    from gemrec.runtime import tracking

    url = tracking.log_image(png)
    artifacts.create_image_artifact(url, key=key, description=escaped(description))


@contextmanager
def watching(label: str) -> Iterator[Watcher]:
    """A watcher for the terminal and for Prefect, where a step that takes a while gets a bar."""
    logger = get_run_logger()
    artifact: UUID | None = None
    updated_at = time.monotonic()

    def watch(progress: Progress) -> None:
        nonlocal artifact, updated_at
        bar(progress)
        if progress.notice:
            logger.info("%s", progress.notice)
        if progress.metrics:
            values = ", ".join(f"{name} {value:.4f}" for name, value in progress.metrics.items())
            logger.info("%s of %s: %s", f"{progress.done:,}", f"{progress.total:,}", values)
        if progress.total and time.monotonic() - updated_at >= _UPDATE_SECONDS:
            percent = min(100.0, 100 * progress.done / progress.total)
            if artifact is None:
                made = artifacts.create_progress_artifact(percent, description=escaped(label))
                artifact = cast(UUID, made)
            else:
                artifacts.update_progress_artifact(artifact, percent)
            updated_at = time.monotonic()

    with progress_bar(label) as bar:
        yield watch
    if artifact:
        artifacts.update_progress_artifact(artifact, 100.0)
