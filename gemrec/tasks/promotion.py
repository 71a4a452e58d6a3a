"""The tasks that fetch the champion, compare a candidate with it, and register the candidate."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from gemrec.bundles.locations import bundle_folder
from gemrec.promotion import gate, registry
from gemrec.promotion.gate import Entrant, Verdict
from gemrec.promotion.registry import Challenger, Version
from gemrec.runtime.console import say
from gemrec.settings import Settings
from gemrec.tasks.artifacts import show
from gemrec.tasks.pipeline import LOG, MODEL
from gemrec.tasks.results import Folders
from gemrec.tasks.step import plain_task

_PREDICTIONS = "predictions.parquet"


@plain_task()
def fetch_champion(champion: Version, into: Path, *, as_served: bool = False) -> Path:
    """The champion's log, settings and model: as it was before any refit, or else as served."""
    folder = registry.fetch_held_out(champion, into)
    if as_served:
        shutil.rmtree(folder / MODEL)
        shutil.copytree(bundle_folder(champion.uri), folder / MODEL)
    return folder


@plain_task()
def compare(made: Folders, fetched: Path, evaluated: Path, name: str, *, refitted: bool) -> Verdict:
    """Judge the candidate against a champion that has been `evaluated` on the candidate's log."""
    candidate = Entrant(made.market / LOG, made.evaluated / _PREDICTIONS)
    champion = Entrant(fetched / LOG, evaluated / _PREDICTIONS)
    return gate.judge(gate.compare(candidate, champion, refitted=refitted), name)


@plain_task()
def log_refit(refitted: Path, swept: Path, settings: Settings) -> str:
    """Log the refitted model, with the sweep's operating point, and return its URI."""
    from gemrec.bundles.recommender import copy_bundle
    from gemrec.serving.pyfunc import log_model

    with TemporaryDirectory() as scratch:
        copy_bundle(refitted / MODEL, Path(scratch) / MODEL, swept, settings.model_dump())
        return log_model(Path(scratch) / MODEL)


@plain_task()
def register(candidate: Challenger, verdict: Verdict, made: Folders, settings: Settings) -> Version:
    """Add a version, along with what the next candidate will be compared with."""
    registry.keep_held_out(candidate.run_id, made.trained / MODEL, made.market / LOG, settings)
    return registry.register(candidate, verdict)


def announce(version: Version, headline: str, reason: str) -> None:
    show("promotion", headline, reason, links={f"Version {version.number} in MLflow": version.link})
    say(f"{headline}. {reason}")
