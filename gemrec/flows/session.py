"""Run flows from a command or a script, with no server to start first."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from gemrec.errors import GemrecError
from gemrec.runtime import home, servers
from gemrec.runtime.failures import full_disk_explained

_ANSWER_SECONDS = 20
_FLUSH_SECONDS = 30


@contextmanager
def session(*preload: str) -> Iterator[None]:
    """Point Prefect at `PREFECT_API_URL`, or else at a server of our own for the while.

    Import flows inside the block: Prefect reads its environment when it is first imported.
    The `preload` modules are imported while the server starts.
    """
    home.quieten()
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    logging.captureWarnings(True)
    # When a store fails we say so once. Prefect and MLflow would each print their own account.
    logging.raiseExceptions = False
    logging.getLogger("mlflow.store.db.utils").addFilter(lambda _: False)
    with full_disk_explained(), ExitStack() as stack:
        if api := os.environ.get("PREFECT_API_URL"):
            _greet(api)
        else:
            server = stack.enter_context(servers.prefect())
            os.environ["PREFECT_HOME"] = str(home.folder("prefect"))
            for module in preload:
                import_module(module)
            server.wait_until_ready()
            stack.enter_context(_pointing_at(server.url))
        yield


@contextmanager
def _pointing_at(api: str) -> Iterator[None]:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, temporary_settings

    ui = os.environ.get("PREFECT_UI_URL", f"http://{home.LOOPBACK}:{home.PREFECT_PORT}/v2")
    with temporary_settings({PREFECT_API_URL: api, PREFECT_UI_URL: ui}):
        try:
            yield
        finally:
            for sender in (EventsWorker, APILogWorker):
                sender.drain_all(timeout=_FLUSH_SECONDS, at_exit=False)


def _greet(api: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True, httpx_settings={"timeout": _ANSWER_SECONDS}) as client:
        if error := client.api_healthcheck():
            raise GemrecError(
                f"The Prefect server at {home.without_password(api)} does not answer. "
                "Start it, or unset PREFECT_API_URL."
            ) from error
