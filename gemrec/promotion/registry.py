"""The registered model's versions, and what each keeps so that it can be challenged later.

The run that registers a version holds, under `held-out/`, the model as it was before any refit,
the log that it was trained on, its settings, the account of its export and its Semantic IDs. The
first release kept neither of the last two. None of this depends on the cache.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException

from gemrec.errors import GemrecError
from gemrec.promotion.gate import Verdict
from gemrec.runtime import tracking
from gemrec.settings import Settings

MODEL = "gemrec"
CHAMPION = "champion"

_HELD_OUT = "held-out"
_MOST_PREDECESSORS = 3


@dataclass(frozen=True)
class Challenger:
    uri: str  # of a logged model
    run_id: str
    fingerprint: str  # of the model and its serving defaults
    inputs: str  # a fingerprint of the data, settings and code
    terms: str  # a fingerprint of the champion and the gate that it is judged under
    data_check: str  # passed, accepted or none
    figures: Mapping[str, str]  # for the registry's list
    refitted: bool = False


@dataclass(frozen=True)
class Version:
    number: str
    run_id: str
    tags: dict[str, str]
    description: str

    @property
    def refitted(self) -> bool:
        return self.tags.get("refitted") == "true"

    @property
    def promoted(self) -> bool:
        return self.tags.get("promoted") == "true"

    @property
    def is_vouched_for(self) -> bool:
        """Whether its export was found to be like an earlier champion's."""
        return self.tags.get("data_check") == "passed"

    @property
    def uri(self) -> str:
        return f"models:/{MODEL}/{self.number}"

    @property
    def link(self) -> str:
        return f"{tracking.ui_url()}/#/models/{MODEL}/versions/{self.number}"


def champion() -> Version | None:
    client = mlflow.MlflowClient()
    for model in client.search_registered_models(f"name = '{MODEL}'"):
        if CHAMPION in model.aliases:
            return _version(client.get_model_version(MODEL, model.aliases[CHAMPION]))
    return None


def lineage(current: Version) -> Iterator[Version]:
    """The champion and, while nothing vouches for their data, a few of those before it."""
    yield current
    earlier = [v for v in _tagged("promoted", "true") if int(v.number) < int(current.number)]
    for version in earlier[:_MOST_PREDECESSORS]:
        if current.is_vouched_for:
            return
        yield (current := version)


def settled(fingerprint: str, inputs: str, terms: str, current: Version | None) -> Version | None:
    """The version that makes judging this candidate again pointless, or would undo a rollback."""
    same = [*_tagged("fingerprint", fingerprint), *_tagged("inputs", inputs)]
    for version in sorted(same, key=lambda version: -int(version.number)):
        is_current = current is not None and version.number == current.number
        was_rolled_back = (
            current is not None
            and version.promoted
            and (int(version.number) > int(current.number) or not current.promoted)
        )
        was_refused = not version.promoted and version.tags.get("terms") == terms
        if is_current or was_rolled_back or was_refused:
            return version
    return None


def keep_held_out(run_id: str, kept: Mapping[str, Path], settings: Settings) -> None:
    """`kept` has files under their own names, and folders under any."""
    client = mlflow.MlflowClient()
    for name, path in kept.items():
        if path.is_dir():
            client.log_artifacts(run_id, str(path), f"{_HELD_OUT}/{name}")
        else:
            client.log_artifact(run_id, str(path), _HELD_OUT)
    client.log_dict(run_id, settings.model_dump(mode="json"), f"{_HELD_OUT}/settings.json")


def fetch_held_out(version: Version, into: Path) -> Path:
    """A folder with `model/`, `log.parquet` and `settings.json`, at least."""
    if "refitted" not in version.tags:
        raise GemrecError(
            f"The champion, {version.uri}, was not registered by a gemrec run, so nothing says "
            f"what it was trained on. Move the {CHAMPION} alias to another version, or delete it."
        )
    into.mkdir(parents=True, exist_ok=True)
    return Path(mlflow.MlflowClient().download_artifacts(version.run_id, _HELD_OUT, str(into)))


def register(candidate: Challenger, verdict: Verdict) -> Version:
    """Add a version, and move the alias to it if it was promoted."""
    client = mlflow.MlflowClient()
    with suppress(MlflowException):  # it is there already, or the next call fails too
        client.create_registered_model(MODEL)
    tags = {
        **candidate.figures,
        "promoted": str(verdict.promoted).lower(),
        "refitted": str(candidate.refitted).lower(),
        "data_check": candidate.data_check,
        "terms": candidate.terms,
    }
    version = _version(
        client.create_model_version(
            MODEL,
            candidate.uri,
            candidate.run_id,
            tags,
            description=verdict.reason,
            model_id=candidate.uri.removeprefix("models:/"),
        )
    )
    if verdict.promoted:
        client.set_registered_model_alias(MODEL, CHAMPION, version.number)
    # Last, so that a run that is killed before the alias has moved is judged again.
    for name in ("fingerprint", "inputs"):
        client.set_model_version_tag(MODEL, version.number, name, getattr(candidate, name))
    return version


def _tagged(name: str, value: str) -> list[Version]:
    """The latest first."""
    wanted = f"name = '{MODEL}' and tag.{name} = '{value}'"
    found = mlflow.MlflowClient().search_model_versions(wanted, order_by=["version_number DESC"])
    return list(map(_version, found))


def _version(found: mlflow.entities.model_registry.ModelVersion) -> Version:
    return Version(str(found.version), found.run_id, dict(found.tags), found.description or "")
