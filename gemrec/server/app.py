"""The HTTP application, and the routes that a shop's front end calls."""

from collections import Counter
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json

from gemrec.server import messages
from gemrec.server.admin import admin_routes
from gemrec.server.batching import Batcher
from gemrec.server.events import Events
from gemrec.server.guard import Guard
from gemrec.server.keys import Keys
from gemrec.server.money import units
from gemrec.server.problems import JsonRoute, explain_failures
from gemrec.server.service import Service
from gemrec.server.state.database import revision

QUEUE = 256


def create_app(service: Service, keys: Keys | None = None, queue: int = QUEUE) -> FastAPI:
    problem: dict[str, Any] = {"model": messages.Problem, "description": "Refused"}
    app = FastAPI(
        title="gemrec",
        version=version("gemrec"),
        summary="Screens of organic items and ads, with campaigns, pacing and billing",
        redoc_url=None,
        responses={"4XX": problem, "5XX": problem},
    )
    app.include_router(_serving_routes(service))
    app.include_router(admin_routes(service))
    explain_failures(app)
    app.add_middleware(Guard, keys=keys, queue=queue, metrics=service.metrics)
    if keys:  # so that /docs asks for one
        described = app.openapi()
        described["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        described["security"] = [{"key": []}]
    return app


def _serving_routes(service: Service) -> APIRouter:
    routes = APIRouter(tags=["serving"], route_class=JsonRoute)
    batcher = Batcher(service.screens)

    @routes.post("/v1/screens", response_model=messages.Screen)
    async def screen(request: messages.ScreenRequest) -> Response:
        """Fill and price a screen under the running campaigns."""
        return Response(to_json(await batcher.ask(request)), media_type="application/json")

    @routes.post("/v1/events")
    def events(body: Events) -> messages.Results:
        """Record events, and bill clicks on ads. Sending one again is always safe."""
        receipts = service.record(body.events)
        counts = Counter(receipt.status for receipt in receipts)
        return messages.Results(
            **{status: counts[status] for status in ("accepted", "duplicate", "rejected")},
            charged=units(sum(receipt.charge for receipt in receipts)),
            results=[
                messages.Result(
                    id=event.id, status=r.status, charge=units(r.charge), reason=r.reason
                )
                for event, r in zip(body.events, receipts, strict=True)
            ],
        )

    @routes.get("/health")
    def health() -> messages.Health:
        """200 once a model is loaded, for as long as the state can be read."""
        with service.state.reading() as db:
            revision(db)
        return messages.Health(status="ok", model_version=service.version)

    @routes.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return routes
