"""The steps of a slates run, and the handing over of its results."""

from dataclasses import dataclass, replace
from pathlib import Path

from gemrec.datasets.config import DataConfig
from gemrec.files import read_json
from gemrec.reports.slates import tables
from gemrec.runtime import tracking
from gemrec.runtime.outputs import delivering
from gemrec.settings import Settings
from gemrec.settings.slates import CandidatesConfig, ExperimentsConfig, SlatesConfig
from gemrec.tasks import checks
from gemrec.tasks.artifacts import show
from gemrec.tasks.step import GPU, Job, plain_task, step
from gemrec.tasks.tracked import Run


@dataclass(frozen=True)
class Folders:
    """Where the cache holds each step's result."""

    log: Path
    trained: Path
    studied: Path


def for_log(config: SlatesConfig) -> SlatesConfig:
    """Only the settings that shape a log, so that changing another does not make it again."""
    screen = replace(config.screen, alpha=None)
    return SlatesConfig(screen=screen, logging=config.logging, user=config.user, log=config.log)


def for_training(config: SlatesConfig) -> SlatesConfig:
    variants = ExperimentsConfig(config.experiments.seeds, config.experiments.ablations)
    return replace(for_log(config), model=config.model, train=config.train, experiments=variants)


@step("gemrec.stages.slates.simulate")
def retrieve(job: Job, model: Path, events: Path, config: CandidatesConfig, requests: int) -> None:
    """Retrieve each business line's candidates at the steps that GEM-Rec was not trained on."""
    from gemrec.stages.slates.simulate import retrieve

    retrieve(model, events, config, requests, job.out, job.watch)


@step("gemrec.stages.slates.simulate")
def simulate(job: Job, retrieved: Path, config: SlatesConfig, seed: int) -> None:
    """Blend the screens as a staged system would, and draw the simulated user's feedback."""
    from gemrec.stages.slates.simulate import simulate

    simulate(retrieved, config, seed, job.out)


@step("gemrec.datasets.slate_log")
def read_log(job: Job, folder: Path, data: DataConfig, config: SlatesConfig) -> None:
    """Read a team's own slate log."""
    from gemrec.datasets.slate_log import read_log

    read_log(folder, data, job.out, length=config.screen.length, requests=config.log.requests)


def check(log: Path, docs: Path) -> None:
    from gemrec.expectations.slates import SUITES

    for table, suite in SUITES.items():
        checks.check(table, log, docs, suite)


@step("gemrec.stages.slates.variants", pool=GPU)
def train_ugr(job: Job, log: Path, model: Path, config: SlatesConfig, seed: int) -> None:
    """Train the generator, its ablations, the list evaluator and the pointwise ranker."""
    from gemrec.stages.slates.variants import train

    train(log, model, config, seed, job.out, job.checkpoint, job.watch)


@step("gemrec.stages.slates.experiments")
def experiments(
    job: Job, log: Path, model: Path, trained: Path, config: SlatesConfig, seed: int
) -> None:
    """Run the experiments and the audit on the test requests, and save the ranker."""
    from gemrec.stages.slates.experiments import run_experiments

    run_experiments(log, model, trained, config, seed, job.out)


@plain_task()
def publish(made: Folders, settings: Settings, run: Run, out: Path) -> None:
    """Write the results, the report, the ranker and a simulated log into `out`."""
    from gemrec.stages.slates.publish import publish

    with delivering(out, kind="slates") as staged:
        publish(made.log, made.studied, settings, run.stages, staged)


@plain_task("log to MLflow")
def log_results(made: Folders, run: Run, out: Path) -> tuple[str, str]:
    """Log a child run per variant and per α, and the ranker. Gives their link and its URI."""
    import mlflow

    from gemrec.serving.slates_pyfunc import log_model
    from gemrec.stages.slates.variants import Trained

    results, curve = read_json(out / "slates.json"), Trained(made.trained).curve
    variants = []
    for name, found in results["offline"].items():
        metrics = {key: value for key, value in found.items() if key != "seeds"}
        variants.append(tracking.log_child(run.id, name, {"variant": name}, metrics, curve(name)))
    for row in results["alpha_sweep"]:
        tracking.log_child(run.id, f"α = {row['alpha']:.3g}", {"alpha": row["alpha"]}, row)
    mlflow.log_metrics(tables.headline(results), run_id=run.id)
    for name in ("slates.json", "report.html"):
        mlflow.log_artifact(str(out / name), run_id=run.id)
    link = tracking.compare_link(variants)
    links = {"Compare the variants in MLflow": link}
    show(
        "slates", "UGR offline", tables.origin(results), table=tables.offline(results), links=links
    )
    return link, log_model(out / "model")
