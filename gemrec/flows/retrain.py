"""The scheduled run, with parameters that a person can fill in."""

from prefect import flow
from prefect.runtime import flow_run

from gemrec.flows.parameters import AbsolutePath, Preset
from gemrec.flows.run import run
from gemrec.settings import resolve
from gemrec.tasks.pipeline import find_data


def _run_name() -> str:
    given = flow_run.parameters
    path = given.get("data") or given.get("interactions")
    name = str(path).rstrip("/").rpartition("/")[2] if path else given.get("dataset") or "demo"
    return f"{name}, {flow_run.scheduled_start_time:%Y-%m-%d %H:%M} UTC"


@flow(flow_run_name=_run_name)
def retrain(
    data: AbsolutePath | None = None,
    dataset: str | None = None,
    interactions: AbsolutePath | None = None,
    items: AbsolutePath | None = None,
    bids: AbsolutePath | None = None,
    preset: Preset = "default",
    config: AbsolutePath | None = None,
    overrides: list[str] | None = None,
    promote: bool = True,
    refit: bool = False,
    out: AbsolutePath | None = None,
) -> None:
    """Train on the latest data, and make the model the champion if it is not worse.

    Args:
        data: A folder of events and items. Give this, a dataset, or a file of interactions.
        dataset: A public dataset (beauty, sports, toys, steam), or demo for the synthetic shop.
        interactions: A file with one row per event.
        items: A file with one row per item.
        bids: A file of real bids, with the columns item_id and bid.
        preset: The settings to start from.
        config: A TOML file of settings, laid over the preset.
        overrides: Single settings, laid over both, each written like train.epochs=10.
        promote: Register the model, and move the champion alias to it if it passes the gate.
        refit: After the gate, train again on every event, and serve that model.
        out: A folder for the results. By default each run gets its own in GEMREC_HOME.
    """
    settings = resolve(preset, config, overrides or ())
    source = find_data(data, dataset, interactions, items, bids)
    run.fn(source, settings, out, promote=promote, refit=refit)
