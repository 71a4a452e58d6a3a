"""Turn each failure into a status and one short line, which never quotes the request."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic_core import from_json
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException

from gemrec.errors import GemrecError, RequestError
from gemrec.server.campaigns import Campaign
from gemrec.server.events import Event, Events
from gemrec.server.guard import refusal
from gemrec.server.messages import ItemChange, ScreenRequest
from gemrec.server.state.database import reason

_log = logging.getLogger("gemrec.server")
_MESSAGES = (Campaign, Event, Events, ItemChange, ScreenRequest)
_NAMES = {"id", "after", "limit", "since", "until"}.union(*(m.model_fields for m in _MESSAGES))
# pydantic's messages quote nothing, but those of the model's own checks do.
_EXPECTED = {
    "history": 'should be a list of at most 10,000 ids, {"item_id", "time", "kind"} or {"ad"}',
    "exclude": "should be a list of ids",
    "eligible": "should be a list of ids",
    "exclude_seen": "should be true or false",
}


class JsonRoute(APIRoute):
    """Parses with pydantic's parser, which limits nesting and refuses broken Unicode and NaN."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle = super().get_route_handler()

        async def parsing(request: Request) -> Response:
            return await handle(_JsonRequest(request.scope, request.receive))

        return parsing


class _JsonRequest(Request):
    async def json(self) -> Any:
        try:
            return from_json(await self.body(), allow_inf_nan=False, cache_strings="keys")
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON: {error}.") from None


def explain_failures(app: FastAPI) -> None:
    def answer(explain: Callable[[Any], HTTPException]) -> Callable[..., Awaitable[Response]]:
        async def handler(_: Request, error: Exception) -> Response:
            return refusal(explain(error))

        return handler

    explanations: dict[type[Exception], Callable[[Any], HTTPException]] = {
        HTTPException: lambda error: error,
        RequestValidationError: _invalid,
        RequestError: lambda error: HTTPException(422, str(error)),
        GemrecError: lambda error: HTTPException(503, str(error)),
        SQLAlchemyError: _unavailable,
        Exception: lambda _: HTTPException(500, "The server failed. Its log says how."),
    }
    for kind, explain in explanations.items():
        app.add_exception_handler(kind, answer(explain))


def _invalid(error: RequestValidationError) -> HTTPException:
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    source, *path = first["loc"]
    if first["type"] == "extra_forbidden":
        path, problem = path[:-1], "has a field that /docs does not list"
    elif first["type"] == "value_error":
        problem = _EXPECTED.get(path[0] if path else "", "is not valid")
    else:
        problem = first["msg"]
    place = ".".join(str(part) for part in path if isinstance(part, int) or part in _NAMES)
    return HTTPException(422, f"{place or source}: {problem}.")


def _unavailable(error: SQLAlchemyError) -> HTTPException:
    _log.warning("The state cannot be used: %s", reason(error))
    return HTTPException(503, "The server's database cannot be used just now. Try again.")
