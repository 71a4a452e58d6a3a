"""The ranker as MLflow logs and serves it: a list of requests in, a screen for each out."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlflow.pyfunc import PythonModel, PythonModelContext
from pydantic import BaseModel, ConfigDict

from gemrec.errors import RequestError
from gemrec.serving import pyfunc
from gemrec.serving.messages import Strict
from gemrec.serving.ranker import load_ranker


class Candidate(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    item_id: str
    business: str | None = None
    score: float
    pctr: float | None = None
    bid: float | None = None


class Request(Strict):
    """The arguments of `Ranker.rank` if `candidates` are given, or else of `Ranker.screen`."""

    candidates: list[Candidate] | None = None
    bids: dict[str, float] | None = None
    context: dict[str, float] | None = None
    alpha: float | None = None
    reserve: float | None = None
    max_ads: int | None = None
    min_gap: int | None = None
    first_ad_position: int | None = None
    beam: int | None = None


class Placement(BaseModel):
    position: int
    item_id: str
    business: str
    price: float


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
        if request.candidates is None:
            screen = self._ranker.screen(request.steps, **request.options)
        elif request.bids is None:
            screen = self._ranker.rank(request.steps, **request.options)
        else:
            raise RequestError("Give candidates, each with its own bid, or bids; not both.")
        return {"screen": [asdict(placed) for placed in screen]}
