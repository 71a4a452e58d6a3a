"""The registered model's versions, and what each keeps so that it can be challenged later.

The run that registers a version holds, under `held-out/`, the model as it was before any refit,
the log that it was trained on, and its settings. None of this depends on the cache.
"""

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


@dataclass(frozen=True)
class Challenger:
    uri: str  # of a logged model
    run_id: str
    fingerprint: str
    refitted: bool = False


@dataclass(frozen=True)
class Version:
    number: str
    run_id: str
    tags: dict[str, str]

    @property
    def refitted(self) -> bool:
        return self.tags.get("refitted") == "true"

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


def find(fingerprint: str) -> Version | None:
    """The version that has been judged already with this fingerprint."""
    wanted = f"name = '{MODEL}' and tag.fingerprint = '{fingerprint}'"
    return next(map(_version, mlflow.MlflowClient().search_model_versions(wanted)), None)


def keep_held_out(run_id: str, model: Path, log: Path, settings: Settings) -> None:
    client = mlflow.MlflowClient()
    client.log_artifacts(run_id, str(model), f"{_HELD_OUT}/{model.name}")
    client.log_artifact(run_id, str(log), _HELD_OUT)
    client.log_dict(run_id, settings.model_dump(mode="json"), f"{_HELD_OUT}/settings.json")


def fetch_held_out(version: Version, into: Path) -> Path:
    """A folder with `model/`, `log.parquet` and `settings.json`."""
    if "refitted" not in version.tags:
        raise GemrecError(
            f"The champion, {version.uri}, was not registered by a gemrec run, so nothing says "
            f"what it was trained on. Move the {CHAMPION} alias to another version, or delete it."
        )
    return Path(mlflow.MlflowClient().download_artifacts(version.run_id, _HELD_OUT, str(into)))


def register(candidate: Challenger, verdict: Verdict) -> Version:
    """Add a version, and move the alias to it if it was promoted."""
    client = mlflow.MlflowClient()
    with suppress(MlflowException):  # it is there already, or the next call fails too
        client.create_registered_model(MODEL)
    tags = {"promoted": str(verdict.promoted).lower(), "refitted": str(candidate.refitted).lower()}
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
    client.set_model_version_tag(MODEL, version.number, "fingerprint", candidate.fingerprint)
    return version


def _version(found: mlflow.entities.model_registry.ModelVersion) -> Version:
    return Version(str(found.version), found.run_id, dict(found.tags))
