"""A Prefect server on the home's SQLite file, which lives as long as the process that started it.

Prefect's own temporary server is stopped while task records still wait in its queues. This one
empties them first.
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from gemrec.errors import GemrecError
from gemrec.runtime import home
from gemrec.runtime.tether import tethered, when_released

_DRAIN_SECONDS = 30


@contextmanager
def local_server(port: int = 0, *, ui: bool = False) -> Iterator[str]:
    """Start a server and give its API's address at once; requests wait until it is ready.

    Only a server with the UI schedules runs. Port 0 is any free port.
    """
    with listen(port) as listener, log_file().open("ab") as log:
        api = f"http://{home.LOOPBACK}:{listener.getsockname()[1]}/api"
        environment = {
            **os.environ,
            "PREFECT_HOME": str(home.folder("prefect")),
            "PREFECT_API_URL": api,
            "PREFECT_UI_API_URL": "/api",
            "PREFECT_UI_STATIC_DIRECTORY": str(home.folder("prefect") / "ui"),
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(ui),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": api.removesuffix("/api"),
        }
        with tethered(
            __name__,
            *[str(listener.fileno()), "ui" if ui else "api"],
            pass_fds=[listener.fileno()],
            env=environment,
            stdout=log,
            stderr=subprocess.STDOUT,
        ):
            listener.close()  # so that requests fail, and do not hang, if the server dies
            yield api


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((home.LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise GemrecError(f"Cannot listen on port {port}: {error}") from None


def log_file() -> Path:
    return home.folder("logs") / "prefect.log"


def _serve(listener: socket.socket, *, ui: bool) -> None:
    import asyncio

    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface
    from prefect.server.utilities.messaging.memory import METRICS

    def drain_and_stop() -> None:
        deadline = time.monotonic() + _DRAIN_SECONDS
        while time.monotonic() < deadline and any(
            topic["consumed"] < topic["published"] for topic in list(METRICS.values())
        ):
            time.sleep(0.05)
        server.should_exit = True

    async def serve() -> None:
        with FileLock(home.lock_file("prefect")):  # two first runs would both create the tables
            await provide_database_interface().create_db()
        await server.serve([listener])

    app = create_app(ephemeral=not ui, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5))
    when_released(drain_and_stop)
    asyncio.run(serve())


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), ui=sys.argv[2] == "ui")
