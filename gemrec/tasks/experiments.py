"""The steps that the experiments add to those of a run."""

from pathlib import Path

import mlflow

from gemrec.errors import DataError
from gemrec.files import read_json
from gemrec.runtime import tracking
from gemrec.runtime.outputs import delivering
from gemrec.settings import Settings
from gemrec.tasks.artifacts import show, show_image
from gemrec.tasks.pipeline import LOG, MODEL
from gemrec.tasks.results import Folders
from gemrec.tasks.step import Job, plain_task, step
from gemrec.tasks.tracked import Run

ARMS = {"tiger": "no ads", "main": "main market", "high": "high-ad market"}  # by stored name

Seeds = dict[int, tuple[dict[str, Folders], Path]]  # each arm's folders, and the trials'


@plain_task()
def refuse_real_ads(prepared: Path) -> None:
    if "is_ad" in read_json(prepared / "account.json")["columns"]:
        raise DataError(
            "The experiments vary a simulated market, and this log has real ads. To simulate one "
            "over its events, use --set data.columns.is_ad=."
        )


@step("gemrec.stages.trials", reads={"settings": ("seed", "auction", "sweep.users")})
def trials(job: Job, main: list[Path], ad_free: list[Path], settings: Settings) -> None:
    """Change the bids and the blender. Each arm is its trained, market and evaluated folders."""
    from gemrec.stages.trials import Arm, trials

    first, second = (Arm(arm[0] / MODEL, arm[1] / LOG, arm[2]) for arm in (main, ad_free))
    trials(first, second, settings, job.out, job.watch)


@plain_task()
def summarise(seeds: Seeds, settings: Settings, out: Path) -> None:
    """Write the tables, the figures and the report into `out`."""
    from gemrec.stages.summarise import Seed, summarise

    folders = {
        seed: Seed({name: vars(made) for name, made in arms.items()}, tried)
        for seed, (arms, tried) in seeds.items()
    }
    with delivering(out, "experiments") as staged:
        summarise(folders, settings, staged)


@plain_task("log to MLflow")
def log_experiments(run: Run, seeds: Seeds, out: Path) -> str:
    """Log the tables, the figures and a run per model. Returns the link that compares those."""
    from gemrec.reports.experiments.tables import TABLES, cells

    client = mlflow.MlflowClient()
    client.log_artifacts(run.id, str(out / "figures"), "figures")
    for name in ("experiments.json", "report.html"):
        client.log_artifact(run.id, str(out / name))
    for name, rows in read_json(out / "experiments.json")["tables"].items():
        shown = cells(name, rows)
        columns = {heading: [row[heading] for row in shown] for heading in shown[0]}
        client.log_table(run.id, columns, f"tables/{name}.json")
        show(name.replace("_", "-"), TABLES[name].title, TABLES[name].note, table=shown)
    show_image("frontier", out / "figures" / "frontier.png", "Revenue against relevance")
    children = [
        tracking.log_child(
            run.id,
            f"{ARMS[arm]}, seed {seed}",
            {"arm": arm, "seed": seed},
            read_json(made.evaluated / "accuracy.json")["metrics"],
            read_json(made.trained / "training.json")["curve"],
        )
        for seed, (arms, _) in seeds.items()
        for arm, made in arms.items()
    ]
    return tracking.compare_link(children)
