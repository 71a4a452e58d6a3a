"""The ranker's versions in the MLflow registry. A bundle holds all that its challenger needs."""

from contextlib import suppress

import mlflow
from mlflow.exceptions import MlflowException

from gemrec.bundles.ranker import MODEL_NAME
from gemrec.promotion.gate import Verdict
from gemrec.promotion.registry import CHAMPION


def champion() -> str | None:
    """The number of the version that has the alias."""
    for model in mlflow.MlflowClient().search_registered_models(f"name = '{MODEL_NAME}'"):
        if CHAMPION in model.aliases:
            return str(model.aliases[CHAMPION])
    return None


def uri(version: str) -> str:
    return f"models:/{MODEL_NAME}/{version}"


def register(logged: str, run_id: str, verdict: Verdict) -> str:
    """Add a logged model as a version, move the alias if it was promoted, and give its number."""
    client = mlflow.MlflowClient()
    with suppress(MlflowException):  # it is there already, or the next call fails too
        client.create_registered_model(MODEL_NAME)
    version = client.create_model_version(
        MODEL_NAME,
        logged,
        run_id,
        {"promoted": str(verdict.promoted).lower()},
        description=verdict.reason,
        model_id=logged.removeprefix("models:/"),
    ).version
    if verdict.promoted:
        client.set_registered_model_alias(MODEL_NAME, CHAMPION, version)
    return str(version)
