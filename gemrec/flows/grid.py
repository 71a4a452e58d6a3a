"""Datasets × seeds × settings, spread over the workers and gathered in one MLflow comparison."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

from prefect import flow
from pydantic import Field

from gemrec.errors import SettingsError
from gemrec.flows.parameters import Preset
from gemrec.flows.run import run
from gemrec.runtime.uris import is_uri, located
from gemrec.settings import resolve
from gemrec.tasks import pools
from gemrec.tasks.pipeline import find_data
from gemrec.tasks.results import compare_children
from gemrec.tasks.tracked import tracked_run

_MOST_CELLS = 100  # the link that compares them names each one


@flow(flow_run_name="grid")
def grid(
    datasets: list[str],
    seeds: list[int] | None = None,
    variants: list[str] | None = None,
    preset: Preset = "default",
    overrides: list[str] | None = None,
    at_once: Annotated[int, Field(ge=1)] = 2,
) -> str:
    """Run every combination of dataset, seed and variant, and compare them in MLflow.

    Args:
        datasets: Names (beauty, sports, toys, steam, demo), or whole paths of data folders.
        seeds: The seeds to try. By default, the one in the settings.
        variants: The settings to compare, each written like train.epochs=10; model.width=64.
        preset: The settings to start from.
        overrides: Single settings for every run, each written like sweep.lambdas=0,1,10.
        at_once: How many runs may be under way together.
    """
    settings = resolve(preset, None, overrides or ())
    cells: dict[str, dict[str, Any]] = {}
    for data, seed, variant in product(datasets, seeds or [settings.seed], variants or [""]):
        varied = [part.strip() for part in variant.split(";") if part.strip()]
        own = [*(overrides or ()), *varied, f"seed={seed}"]
        resolve(preset, None, own)  # a bad setting stops the grid before any run starts
        name = ", ".join([data, f"seed {seed}", *varied])
        cells[name] = {"dataset": data, "preset": preset, "overrides": own}
    if not 0 < len(cells) <= _MOST_CELLS:
        raise SettingsError(f"A grid has 1 to {_MOST_CELLS} runs, and this has {len(cells):,}.")

    with tracked_run(settings) as parent:
        cells = {name: cell | {"parent": parent.id} for name, cell in cells.items()}
        if pools.current():
            pools.run_children(pools.deployment(grid_cell.name), cells, at_once)
        else:
            for name, cell in cells.items():
                literal = name.replace("{", "{{").replace("}", "}}")  # run names are templates
                grid_cell.with_options(flow_run_name=literal)(**cell)
        return compare_children(parent)


@flow(name="grid-cell")
def grid_cell(dataset: str, preset: Preset, overrides: list[str], parent: str) -> None:
    """Make one run of a grid. The grid starts this; people need not.

    Args:
        dataset: A name, or the whole path of a data folder.
        preset: The settings to start from.
        overrides: Single settings, laid over the preset.
        parent: The id of the grid's MLflow run.
    """
    is_folder = is_uri(dataset) or Path(dataset).is_absolute()
    source = find_data(data=located(dataset)) if is_folder else find_data(dataset=dataset)
    run.fn(source, resolve(preset, None, overrides), tags={"mlflow.parentRunId": parent})
