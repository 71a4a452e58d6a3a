"""Tie a flow run to an MLflow run, with a link each way."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from prefect.runtime import flow_run

from gemrec.runtime import home, store, tracking
from gemrec.runtime.failures import full_disk_explained
from gemrec.settings import Settings, describe
from gemrec.tasks.artifacts import show
from gemrec.tasks.step import Stages, recording


@dataclass(frozen=True)
class Run:
    id: str  # MLflow's
    folder: Path  # in the home, for what the user named no place for
    stages: Stages  # filled in as the steps finish
    link: str  # to the flow run in the Prefect UI

    @property
    def data_docs(self) -> Path:
        return self.folder / "data-docs"


@contextmanager
def tracked_run(settings: Settings, tags: Mapping[str, str] | None = None) -> Iterator[Run]:
    """Inside a flow: an active MLflow run that has the flow run's name and these settings."""
    parameters = {key: value for key, value, _ in describe(settings)}
    links = {
        "prefect.flow": flow_run.flow_name,
        "prefect.flow_run_id": flow_run.id,
        "mlflow.note.content": f"[This run in Prefect]({flow_run.ui_url})",
    }
    with (
        full_disk_explained(),
        store.in_use(),
        recording() as stages,
        tracking.open_run(flow_run.name, parameters, {**links, **(tags or {})}) as run_id,
    ):
        show("mlflow-run", "MLflow", links={"This run in MLflow": tracking.run_link(run_id)})
        folder = home.folder("runs") / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{run_id[:8]}"
        yield Run(run_id, folder, stages, flow_run.ui_url)
