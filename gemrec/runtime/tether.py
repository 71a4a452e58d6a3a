"""Child processes that end with their parent, even when it is killed.

The parent holds the child's standard input open. The system closes it however the parent ends.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_SHUTDOWN_SECONDS = 60


@contextmanager
def tethered(module: str, *arguments: str, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Run a module that calls `when_released`. It does not hear Ctrl-C, so it stops after us."""
    command = [sys.executable, "-P", "-m", module, *arguments]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)
    try:
        yield child
    finally:
        try:
            if child.returncode is None:
                child.communicate(timeout=_SHUTDOWN_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def when_released(stop: Callable[[], None]) -> None:
    """In the child: call `stop`, from another thread, once the parent lets go or dies."""

    def wait() -> None:
        os.read(0, 1)
        stop()

    threading.Thread(target=wait, daemon=True).start()


def _supervise(command: Sequence[str]) -> int:
    """Tether a program that knows nothing of this, along with its own children."""
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def stop() -> None:
        os.killpg(child.pid, signal.SIGTERM)
        time.sleep(_SHUTDOWN_SECONDS / 2)  # less than our own parent will wait for us
        os.killpg(child.pid, signal.SIGKILL)

    when_released(stop)
    return child.wait()


if __name__ == "__main__":
    raise SystemExit(_supervise(sys.argv[1:]))
