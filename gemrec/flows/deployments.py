"""Register the work pools, the deployments, and the watch for runs whose worker has died."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from importlib.metadata import version
from typing import Any, cast

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.deployments.runner import RunnerDeployment
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.events.schemas.events import ResourceSpecification
from prefect.exceptions import ObjectAlreadyExists
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from gemrec.errors import GemrecError
from gemrec.flows.experiments import experiments
from gemrec.flows.gpu_step import gpu_step
from gemrec.flows.grid import grid, grid_cell
from gemrec.flows.retrain import retrain, trial
from gemrec.flows.score import score
from gemrec.flows.slates import slates
from gemrec.flows.sweep_champion import sweep_champion
from gemrec.runtime import home
from gemrec.tasks import pools
from gemrec.tasks.pools import CPU, GPU

_ON_DEMAND: tuple[Flow, ...] = (sweep_champion, grid, grid_cell, experiments, score, slates)
_TAG = "gemrec"
_QUEUE = "retrain"
_HEARTBEAT_SECONDS = 30
_CLIENT_RETRIES = 8  # with pauses that double, which outlast a restart of the server
_SILENCE = timedelta(minutes=5)


def schedule(cron: str, timezone: str) -> Schedule:
    try:
        return Cron(cron, timezone=timezone, slug="retrain")
    except ValueError:
        raise GemrecError(
            f"Cannot schedule {cron!r} in {timezone!r}. "
            "Write them like --cron '0 3 * * *' --timezone Europe/Paris."
        ) from None


def deploy(when: Schedule, parameters: Mapping[str, Any]) -> list[str]:
    """Register or update everything, and return the deployments' names.

    `when` and `parameters` are those of the scheduled retrain, from which a trial starts too.
    """
    with get_client(sync_client=True) as client:
        for pool in (CPU, GPU):
            _create_pool(client, pool)
        _create_queue(client)
        _watch_for_dead_runs(client)
    tried = {name: v for name, v in parameters.items() if name in trial.parameters.properties}
    return [
        _deploy(retrain, CPU, schedule=when, parameters=dict(parameters), work_queue_name=_QUEUE),
        _deploy(trial, CPU, parameters=tried),
        *(_deploy(flow, CPU) for flow in _ON_DEMAND),
        _deploy(gpu_step, GPU),
    ]


def pools_without_worker() -> list[str]:
    with get_client(sync_client=True) as client:
        return [pool for pool in (CPU, GPU) if not pools.has_worker(client, pool)]


def _deploy(flow: Flow, pool: str, **options: Any) -> str:
    environment = {
        **home.NO_TELEMETRY,
        pools.POOL_VARIABLE: pool,
        "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(_HEARTBEAT_SECONDS),
        "PREFECT_CLIENT_MAX_RETRIES": str(_CLIENT_RETRIES),
    }
    deployment = flow.to_deployment(
        flow.name,
        description=(flow.description or "").partition("\n")[0],
        tags=[_TAG],
        version=version("gemrec"),
        work_pool_name=pool,
        job_variables={"env": environment},
        entrypoint_type=EntrypointType.MODULE_PATH,
        concurrency_limit=None,
        **options,
    )
    cast(RunnerDeployment, deployment).apply()
    return pools.deployment(flow.name)


def _create_pool(client: SyncPrefectClient, name: str) -> None:
    """A pool that is there already stays as its owner has set it up."""
    template = ProcessWorker.get_default_base_job_template()
    with suppress(ObjectAlreadyExists):
        client.create_work_pool(
            WorkPoolCreate(name=name, type=ProcessWorker.type, base_job_template=template)
        )


def _create_queue(client: SyncPrefectClient) -> None:
    """One retrain at a time. A deployment's limit is a lease, which a server's restart loses."""
    with suppress(ObjectAlreadyExists):
        client.create_work_queue(_QUEUE, concurrency_limit=1, work_pool_name=CPU)


def _watch_for_dead_runs(client: SyncPrefectClient) -> None:
    """Without this, a run that dies along with its worker is Running for ever."""
    ends = {f"prefect.flow-run.{end}" for end in ("Completed", "Failed", "Cancelled", "Crashed")}
    watch = AutomationCore(
        name="gemrec: crash runs that have gone silent",
        trigger=EventTrigger(
            match_related=ResourceSpecification({"prefect.resource.id": f"prefect.tag.{_TAG}"}),
            after={"prefect.flow-run.heartbeat"},
            expect={"prefect.flow-run.heartbeat", *ends},
            for_each={"prefect.resource.id"},
            posture=Posture.Proactive,
            within=_SILENCE,
        ),
        actions=[
            ChangeFlowRunState(
                name=None,
                state=StateType.CRASHED,
                message="Its worker has gone silent.",
                force=False,
            )
        ],
    )
    if not client.read_automations_by_name(watch.name):
        client.create_automation(watch)
