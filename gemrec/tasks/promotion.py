"""The tasks that measure a candidate beside its rival, and register it."""

import shutil
from pathlib import Path

from gemrec.bundles.locations import bundle_folder
from gemrec.columns import TEST
from gemrec.promotion import gate, registry, scores
from gemrec.promotion.gate import Finding, Verdict
from gemrec.promotion.registry import Challenger, Version
from gemrec.runtime.console import say
from gemrec.settings import Settings
from gemrec.settings.gate import GateConfig
from gemrec.tasks.artifacts import show
from gemrec.tasks.pipeline import INVENTORY, LOG, MODEL
from gemrec.tasks.results import Folders
from gemrec.tasks.rival import ACCOUNT, IDS
from gemrec.tasks.step import plain_task

SERVED = "served.parquet"
_DELIVERY_USERS = 1000


@plain_task()
def fetch_champion(champion: Version, into: Path) -> Path:
    """The champion's log, settings and model, as it was before any refit."""
    return registry.fetch_held_out(champion, into)


@plain_task()
def fetch_as_served(version: Version, into: Path) -> Path:
    """A folder whose `model/` is the one that services load."""
    shutil.copytree(bundle_folder(version.uri), into / MODEL)
    return into


@plain_task()
def compare_with_baselines(made: Folders, config: GateConfig) -> Finding:
    names = config.baselines or ["showing_nothing"]  # which has no lists, and scores 0
    found = scores.against_baselines(made.market / LOG, made.evaluated / SERVED, names)
    return gate.on_baselines(found)


@plain_task()
def measure_ads(model: Path, market: Path, scratch: Path) -> dict[str, float]:
    """What a served model would deliver to tonight's latest users under tonight's bids."""
    from gemrec.bundles.recommender import Bundle
    from gemrec.evaluation.delivery import delivery
    from gemrec.models.log import Log
    from gemrec.stages.train import bid_array

    bundle = Bundle.load(model)
    scores.write_next_requests(market / LOG, scratch / "requests.parquet", _DELIVERY_USERS)
    log = Log.read(scratch / "requests.parquet", bundle.catalogue)
    bids = bid_array(market / INVENTORY, bundle.catalogue)
    return delivery(bundle, log.held_out(log.is_in(TEST)), bids)


@plain_task()
def log_refit(model: Path) -> str:
    from gemrec.serving.pyfunc import log_model

    return log_model(model)


@plain_task()
def register(candidate: Challenger, verdict: Verdict, made: Folders, settings: Settings) -> Version:
    """Add a version, along with what the next candidate will be compared with."""
    kept = {
        MODEL: made.trained / MODEL,
        IDS: made.tokenized,
        LOG: made.market / LOG,
        ACCOUNT: made.prepared / ACCOUNT,
    }
    registry.keep_held_out(candidate.run_id, kept, settings)
    return registry.register(candidate, verdict)


def announce(headline: str, reason: str, version: Version | None = None) -> str:
    links = {f"Version {version.number} in MLflow": version.link} if version else {}
    show("promotion", headline, reason, links=links)
    say(f"{headline}. {reason}")
    return f"{headline}. {reason}"
