"""Send flow runs to a work pool, and stay with them until they end."""

import os
import time
from collections.abc import Mapping
from typing import Any, cast
from uuid import UUID

from prefect import get_run_logger
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import FlowRun, WorkerStatus
from prefect.deployments import run_deployment
from prefect.states import Cancelling

from gemrec.errors import GemrecError

CPU, GPU = "cpu", "gpu"
POOL_VARIABLE = "GEMREC_POOL"  # each deployment sets it for its runs

_POLL_SECONDS = 2.0
_WORKER_WAIT_SECONDS = 600


def current() -> str | None:
    """The pool that this process works for, or None if no worker started it."""
    return os.environ.get(POOL_VARIABLE)


def deployment(flow: str) -> str:
    """The full name of a flow's deployment."""
    return f"{flow}/{flow}"


def has_worker(client: SyncPrefectClient, pool: str) -> bool:
    workers = client.read_workers_for_work_pool(pool)
    return any(worker.status == WorkerStatus.ONLINE for worker in workers)


def no_worker(pool: str) -> str:
    return f"The {pool} pool has no worker. Start one with `prefect worker start --pool {pool}`."


def run_children(deployment: str, children: Mapping[str, dict[str, Any]], at_once: int = 1) -> None:
    """Run `deployment` once for each name and its parameters. The first failure ends them all."""
    waiting = list(children.items())
    running: list[UUID] = []
    with get_client(sync_client=True) as client:
        pool = _Pool(client, client.read_deployment_by_name(deployment).work_pool_name or "")
        try:
            while waiting or running:
                while waiting and len(running) < at_once:
                    name, values = waiting.pop(0)
                    child = run_deployment(
                        deployment, parameters=values, flow_run_name=name, timeout=0
                    )
                    running.append(cast(FlowRun, child).id)
                pool.expect_worker()
                time.sleep(_POLL_SECONDS)
                for child in map(client.read_flow_run, list(running)):
                    if child.state and child.state.is_final():
                        running.remove(child.id)
                        if not child.state.is_completed():
                            cause = child.state.message or "no reason was given."
                            raise GemrecError(
                                f"{child.name} on the {pool.name} pool ended as "
                                f"{child.state.name}: {cause}"
                            )
        finally:
            for child_id in running:
                client.set_flow_run_state(child_id, Cancelling(message="Its parent has stopped."))


class _Pool:
    """Says at once when a pool has no worker, and gives up when that goes on too long."""

    def __init__(self, client: SyncPrefectClient, name: str) -> None:
        self.client = client
        self.name = name
        self.patience = float(os.environ.get("GEMREC_WORKER_WAIT_SECONDS", _WORKER_WAIT_SECONDS))
        self.empty_since: float | None = None

    def expect_worker(self) -> None:
        if has_worker(self.client, self.name):
            self.empty_since = None
        elif self.empty_since is None:
            self.empty_since = time.monotonic()
            get_run_logger().warning("%s Waiting %g s.", no_worker(self.name), self.patience)
        elif time.monotonic() - self.empty_since > self.patience:
            raise GemrecError(no_worker(self.name))
