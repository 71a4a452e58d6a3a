"""Hand a run's results over: to the user's folder, to MLflow and to the Prefect UI."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from gemrec.files import read_json
from gemrec.runtime import tracking
from gemrec.runtime.console import sweep_rows
from gemrec.runtime.outputs import delivering
from gemrec.settings import Settings
from gemrec.tasks.artifacts import show, show_image, warn
from gemrec.tasks.step import plain_task
from gemrec.tasks.tracked import Run

_IDS = ("semantic_ids.parquet", "quantiser.json", "quantiser.safetensors")
_OF_A_SYSTEM = ("system", "target_load", "positions")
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
    screened: Path | None = None
    served: Path | None = None  # what was fitted on the ad server's log


@plain_task()
def publish(made: Folders, settings: Settings, run: Run, out: Path) -> None:
    """Write the tables, the report and the model into `out`."""
    from gemrec.stages.publish import publish

    folders = {name: folder for name, folder in vars(made).items() if name != "embedded"}
    with delivering(out) as staged:
        publish(**folders, settings=settings, stages=run.stages, out=staged)
        for name in _IDS:
            shutil.copyfile(made.tokenized / name, staged / name)
    for warning in read_json(out / "summary.json")["warnings"]:
        warn(warning)


def ids_in(out: Path | None, scratch: Path) -> Path | None:
    """A copy of the Semantic IDs among the results that a run is about to replace, if any."""
    if not (out and all((out / name).is_file() for name in ("summary.json", *_IDS))):
        return None
    (scratch / "ids").mkdir()
    for name in _IDS:
        shutil.copyfile(out / name, scratch / "ids" / name)
    return scratch / "ids"


def ready_to_serve(made: Folders, settings: Settings, into: Path) -> Path:
    """The trained model with its serving defaults."""
    from gemrec.bundles.recommender import copy_bundle

    model, log = made.trained / "model", made.market / "log.parquet"
    copy_bundle(model, into, made.swept, settings.model_dump(), made.screened, log)
    return into


@plain_task("log to MLflow")
def log_results(run: Run, out: Path, trained: Path) -> str:
    """Log the metrics, curves, figures and model, and return the model's URI."""
    from gemrec.serving.pyfunc import log_model

    tracking.log_results(run.id, out, trained)
    links = {"Open the report": tracking.artifact_link(run.id, "report.html")}
    show("report", "The report", f"It is also in {out / 'report.html'}", links=links)
    return log_model(out / "model")


@plain_task()
def log_screens(run: Run, screened: Path, out: Path) -> None:
    """Log one MLflow run per system and ad load, and show the screens' frontier."""
    from gemrec.reports.screens import SYSTEMS, table

    facts, children = read_json(screened / "screens.json"), []
    for row in facts["rows"]:
        load = f" at {row['target_load']:.0%} ads" if row["target_load"] else ""
        parameters = {key: row[key] for key in _OF_A_SYSTEM if key in row}
        metrics = {key: value for key, value in row.items() if key not in _OF_A_SYSTEM}
        name = SYSTEMS[row["system"]] + load
        children.append(tracking.log_child(run.id, name, parameters, metrics))
    tracking.log_file(run.id, screened / "screens.csv")
    links = {"Compare the screens in MLflow": tracking.compare_link(children)}
    show("screens", "Screens, by ad load", table=table(facts), links=links)
    show_image("screens-frontier", out / "figures" / "screens.png", "Revenue against ad load")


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
