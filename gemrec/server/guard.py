"""What a request must pass before a route sees it: a key, room in the queue, and a small body."""

import asyncio
import hmac
import time
from collections import Counter
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gemrec.server.keys import Keys, is_loopback
from gemrec.server.metrics import Metrics

MAX_BODY = 2**20
BODY_SECONDS = 10

_OPEN = ("/health", "/docs", "/openapi.json")
_SERVING = ("/v1/screens", "/v1/events", "/metrics")


def refusal(error: HTTPException) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
    return JSONResponse(
        {"error": error.detail}, error.status_code, error.headers or headers.get(error.status_code)
    )


class Guard:
    """Screens, events and the rest each have their own queue, so a flood of one stops no other."""

    def __init__(self, app: ASGIApp, keys: Keys | None, queue: int, metrics: Metrics) -> None:
        self._app, self._keys, self._queue, self._metrics = app, keys, queue, metrics
        self._waiting: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, started = scope["path"], time.perf_counter()
        lane = path if path in _OPEN + _SERVING else "other"

        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.answered(lane, message["status"], time.perf_counter() - started)
            await send(message)

        headers = Headers(scope=scope)
        self._waiting[lane] += 1
        try:
            self._admit(path, headers)
            if self._waiting[lane] > self._queue:
                raise HTTPException(503, "The server is busy. Try again shortly.")
            body = await _body(headers, receive)
        except HTTPException as error:
            await refusal(error)(scope, receive, counting)
        else:
            # Every body is JSON, whatever `curl -d` says of it.
            others = [pair for pair in scope["headers"] if pair[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]
            await self._app(scope, _replay(body, receive), counting)
        finally:
            self._waiting[lane] -= 1

    def _admit(self, path: str, headers: Headers) -> None:
        if self._keys is None:
            # A page in the operator's browser can reach loopback too, but under its own names.
            host = headers.get("host", "localhost")
            origin = headers.get("origin", f"http://{host}")
            if origin != f"http://{host}" or not _names_loopback(origin):
                raise HTTPException(403, "With no keys set, only loopback addresses are served.")
        elif path not in _OPEN:
            scheme, _, key = headers.get("authorization", "").partition(" ")
            given = key.strip().encode() if scheme.lower() == "bearer" else b""
            if hmac.compare_digest(given, self._keys.admin.encode()):
                return
            if not hmac.compare_digest(given, self._keys.serve.encode()):
                raise HTTPException(401, "Send a key, as Authorization: Bearer KEY.")
            if path not in _SERVING:
                raise HTTPException(403, "This needs the admin key.")


def _names_loopback(origin: str) -> bool:
    try:
        return is_loopback(urlsplit(origin).hostname)
    except ValueError:
        return False


async def _body(headers: Headers, receive: Receive) -> bytes:
    too_large = HTTPException(413, f"The body is past the limit of {MAX_BODY:,} bytes.")
    if int(headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    body, more = bytearray(), True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise HTTPException(400, "The body was cut off.")
                body += message.get("body", b"")
                more = message.get("more_body", False)
                if len(body) > MAX_BODY:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"The body took over {BODY_SECONDS} seconds to arrive.") from None
    return bytes(body)


def _replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again
