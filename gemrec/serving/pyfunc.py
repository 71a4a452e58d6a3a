"""The model as MLflow logs and serves it: a list of requests in, an answer for each out."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow.models import ModelSignature
from mlflow.pyfunc import PythonModel, PythonModelContext
from mlflow.types import ParamSchema, ParamSpec
from pydantic import BaseModel, ConfigDict

from gemrec.errors import RequestError
from gemrec.serving.recommender import Recommender, load
from gemrec.serving.requests import Ad

MAX_REQUESTS = 1000

_BUNDLE = "bundle"
_SCRIPT = Path(__file__).with_name("pyfunc_script.py")
# What serving imports. Listing them spares MLflow from loading the model to find out.
_REQUIREMENTS = ("gemrec", "mlflow", "numpy", "pyarrow", "safetensors", "torch", "transformers")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class PastAd(_Strict):
    ad: str


class Request(_Strict):
    """The arguments of `Recommender.recommend`, or of `feed` if `n` is given."""

    history: list[str | PastAd]
    bids: dict[str, float] | None = None
    n: int | None = None
    min_ad_gap: int | None = None
    k: int | None = None
    exclude_seen: bool | None = None
    exclude: list[str] | None = None
    eligible: list[str] | None = None
    seed: int | None = None
    lam: float | None = None
    lam_slot: float | None = None
    lam_item: float | None = None
    slot_offset: float | None = None
    pricing: str | None = None
    reserve: float | None = None
    bid_cap: float | None = None
    relevance_floor: float | None = None
    search: str | None = None
    beam: int | None = None


class GemRecModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self._model = load(context.artifacts[_BUNDLE])

    def predict(self, model_input: list[Request], params=None):
        try:
            return [_answer(self._model, request) for request in model_input]
        except RequestError as error:
            raise mlflow.MlflowException.invalid_parameter_value(str(error)) from None


def log_model(bundle: Path) -> str:
    """Log a bundle as a pyfunc model in the active run, and return the model's URI."""
    pins = [f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS]
    logged = mlflow.pyfunc.log_model(
        name="gemrec",
        python_model=str(_SCRIPT),
        artifacts={_BUNDLE: str(bundle)},
        pip_requirements=pins,
    )
    return logged.model_uri


def _answer(model: Recommender, request: Request) -> dict[str, Any]:
    history = [Ad(step.ad) if isinstance(step, PastAd) else step for step in request.history]
    options = request.model_dump(exclude={"history"}, exclude_none=True)
    slots = (
        model.feed(history, **options) if "n" in options else [model.recommend(history, **options)]
    )
    return {"slots": [asdict(slot) for slot in slots]}
