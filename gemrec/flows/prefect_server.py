"""The Prefect server that `runtime.servers` starts, on a socket that is open already.

Prefect's own temporary server is stopped while task records still wait in its queues. This one
empties them first.
"""

import asyncio
import socket
import sys
import time

import uvicorn
from filelock import FileLock
from prefect.server.api.server import create_app
from prefect.server.database import provide_database_interface
from prefect.server.utilities.messaging.memory import METRICS

from gemrec.runtime import home
from gemrec.runtime.tether import when_released

_DRAIN_SECONDS = 30


def _serve(listener: socket.socket, *, ui: bool) -> None:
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
