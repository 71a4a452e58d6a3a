"""The ranker as MLflow logs and serves it: a list of requests in, a screen for each out."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlflow.pyfunc import PythonModel, PythonModelContext
from pydantic import BaseModel

from gemrec.errors import RequestError
from gemrec.serving import pyfunc
from gemrec.serving.messages import Placement, Refusing
from gemrec.serving.ranker import load_ranker
from gemrec.serving.ranker_requests import RankRequest, ScreenRequest

_OF_SCREEN = ScreenRequest.model_fields.keys() - RankRequest.model_fields.keys()


class Request(Refusing, RankRequest, ScreenRequest):
    """The arguments of `Ranker.rank` if `candidates` are given, or else of `Ranker.screen`."""


class Answer(BaseModel):
    screen: list[Placement]


def log_model(bundle: Path) -> str:
    """Log a ranker's bundle as a pyfunc model in the active run, and return the model's URI."""
    return pyfunc.log_model(bundle, "ugr", Path(__file__).with_name("ranker_script.py"))


class RankerModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self._ranker = load_ranker(context.artifacts[pyfunc.BUNDLE])

    def predict(
        self, model_input: list[Request], params: dict[str, Any] | None = None
    ) -> list[Answer]:
        return pyfunc.answer_each(model_input, params, self._answer)

    def _answer(self, request: Request) -> dict[str, Any]:
        others = [name for name in _OF_SCREEN if getattr(request, name) is not None]
        if request.candidates is not None and others:
            raise RequestError(f"Give candidates, each with any bid, or {min(others)}; not both.")
        return {"screen": [asdict(placed) for placed in self._ranker.answer(request)]}
