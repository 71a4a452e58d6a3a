"""From a finished run to a trained UGR ranker and its experiments."""

from dataclasses import dataclass
from pathlib import Path

from prefect import flow

from gemrec.flows.parameters import AbsolutePath, Preset
from gemrec.settings import resolve
from gemrec.stages.slates.folders import check_folders
from gemrec.tasks import slates as steps
from gemrec.tasks.tracked import tracked_run


@dataclass(frozen=True)
class Outcome:
    out: Path
    data_docs: Path
    comparison: str  # the link to MLflow's view of the variants
    model_uri: str


@flow(flow_run_name="slates on {from_run.name}")
def slates(
    from_run: AbsolutePath,
    log: AbsolutePath | None = None,
    preset: Preset = "default",
    config: AbsolutePath | None = None,
    overrides: list[str] | None = None,
    out: AbsolutePath | None = None,
) -> Outcome:
    """Train UGR to rank whole screens on top of a finished run, and run its experiments.

    Args:
        from_run: The results folder of a run.
        log: A folder with your own slate log. Without one, a log is simulated.
        preset: The settings to start from.
        config: A TOML file of settings, laid over the preset.
        overrides: Single settings, laid over both, each written like slates.screen.length=6.
        out: A folder for the results. By default each run gets its own in GEMREC_HOME.
    """
    settings = resolve(preset, config, overrides or ())
    check_folders(from_run, log, out)
    ugr, seed, model = settings.slates, settings.seed, from_run / "model"
    with tracked_run(settings, {"simulated": str(log is None).lower()}) as run:
        if log:
            tables = steps.read_log(log, settings.data, steps.for_log(ugr))
        else:
            events = from_run / "interactions.parquet"
            retrieved = steps.retrieve(model, events, ugr.candidates, ugr.log.requests)
            tables = steps.simulate(retrieved, steps.for_log(ugr), seed)
        steps.check(tables, run.data_docs)

        trained = steps.train_ugr(tables, model, steps.for_training(ugr), seed)
        made = steps.Folders(tables, trained, steps.experiments(tables, model, trained, ugr, seed))
        out = out or run.folder
        steps.publish(made, settings, run, out)
        return Outcome(out, run.data_docs, *steps.log_results(made, run, out))
