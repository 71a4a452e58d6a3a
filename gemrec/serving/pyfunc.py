"""The model as MLflow logs and serves it: a list of requests in, an answer for each out."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow.pyfunc import PythonModel, PythonModelContext
from mlflow.types import DataType, ParamSchema, ParamSpec

from gemrec.errors import RequestError
from gemrec.serving.messages import Answer, Request, refusal
from gemrec.serving.recommender import load

MAX_SLOTS_PER_CALL = 1000

_BUNDLE = "bundle"
_SCRIPT = Path(__file__).with_name("pyfunc_script.py")
# What serving imports. Listing them spares MLflow from loading the model to find out.
_REQUIREMENTS = ("gemrec", "mlflow", "numpy", "pyarrow", "safetensors", "torch", "transformers")


def log_model(bundle: Path) -> str:
    """Log a bundle as a pyfunc model in the active run, and return the model's URI."""
    logged = mlflow.pyfunc.log_model(
        name="gemrec",
        python_model=str(_SCRIPT),
        artifacts={_BUNDLE: str(bundle)},
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _REQUIREMENTS],
    )
    # MLflow drops undeclared params with only a warning. These are declared to be refused.
    fields = logged.signature.inputs.inputs[0].type.properties
    kinds = {field.name: field.dtype for field in fields if isinstance(field.dtype, DataType)}
    kinds["lambda"] = kinds["lam"]
    logged.signature.params = ParamSchema([ParamSpec(*kind, None) for kind in kinds.items()])
    mlflow.models.set_signature(logged.model_uri, logged.signature)
    return logged.model_uri


class GemRecModel(PythonModel):
    """MLflow takes the signature from the type hints of `predict`, and checks input by them."""

    def load_context(self, context: PythonModelContext) -> None:
        self._model = load(context.artifacts[_BUNDLE])

    def predict(
        self, model_input: list[Request], params: dict[str, Any] | None = None
    ) -> list[Answer]:
        if given := [name for name, value in (params or {}).items() if value is not None]:
            raise refusal(f"Put options inside each request, and not in params: {given[0]}.")
        if sum(max(request.n or 1, 1) for request in model_input) > MAX_SLOTS_PER_CALL:
            raise refusal(f"The call is past the limit of {MAX_SLOTS_PER_CALL:,} slots.")
        return [self._answer(index, request) for index, request in enumerate(model_input)]

    def _answer(self, index: int, request: Request) -> Any:
        options = request.model_dump(exclude={"history"}, exclude_none=True)
        try:
            if request.n is None:
                slots = [self._model.recommend(request.steps, **options)]
            else:
                slots = self._model.feed(request.steps, **options)
        except RequestError as error:
            raise refusal(f"inputs[{index}]: {error}") from None
        return {"slots": [asdict(slot) for slot in slots]}
