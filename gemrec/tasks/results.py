"""Hand a run's results over: to the user's folder, to MLflow and to the Prefect UI."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gemrec.runtime import tracking
from gemrec.runtime.console import sweep_rows
from gemrec.runtime.outputs import delivering
from gemrec.settings import Settings
from gemrec.tasks.artifacts import show, show_image
from gemrec.tasks.step import plain_task
from gemrec.tasks.tracked import Run

_ACCURACY = {"organic_ndcg_at_10": "Organic NDCG@10", "organic_recall_at_10": "Organic Recall@10"}


@dataclass(frozen=True)
class Folders:
    """Where the cache holds each step's result."""

    prepared: Path
    embedded: Path
    tokenized: Path
    market: Path
    trained: Path
    evaluated: Path
    swept: Path
    audited: Path


@plain_task()
def publish(made: Folders, settings: Settings, run: Run, out: Path) -> None:
    """Write the tables, the report and the model into `out`."""
    from gemrec.stages.publish import publish

    folders = {name: folder for name, folder in vars(made).items() if name != "embedded"}
    with delivering(out) as staged:
        publish(**folders, settings=settings, stages=run.stages, out=staged)


@plain_task("log to MLflow")
def log_results(run: Run, out: Path, trained: Path) -> str:
    """Log the metrics, curves, figures and model, and return the model's URI."""
    from gemrec.serving.pyfunc import log_model

    tracking.log_results(run.id, out, trained)
    return log_model(out / "model")


@plain_task()
def log_sweep(run: Run, swept: Path) -> str:
    """Log one MLflow run per λ, show the frontier, and return the link that compares the runs."""
    from gemrec.reports.figures import frontier_png

    link = tracking.log_sweep(run.id, swept / "sweep.csv")
    rows = sweep_rows(tracking.read_sweep(swept / "sweep.csv"))
    show("sweep", "The λ sweep", table=rows, links={"Compare the λ runs in MLflow": link})
    with TemporaryDirectory() as scratch:
        png = Path(scratch) / "frontier.png"
        frontier_png(swept, png)
        tracking.log_figure(run.id, png)
        show_image("frontier", png, "Revenue against relevance, as λ rises")
    return link


@plain_task()
def compare_children(run: Run) -> str:
    """Show the accuracy of the runs under this one, and return the link that compares them."""
    found = tracking.children(run.id)
    link = tracking.compare_link([child.info.run_id for child in found])
    rows = [
        {"Run": child.info.run_name}
        | {label: f"{child.data.metrics[key]:.4f}" for key, label in _ACCURACY.items()}
        for child in found
    ]
    show("grid", "The grid", table=rows, links={"Compare the runs in MLflow": link})
    return link
