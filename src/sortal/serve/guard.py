"""What every request passes first: who may ask, how much at once, and the count of it all."""

import asyncio
import hmac
import logging
import re
import time
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)

BODY_SECONDS = 30
_OPEN = {("GET", "/"), ("GET", "/health")}
_LOCAL = re.compile(rb"(([\w-]+\.)*localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_KINDS = {401: "unauthorized", 403: "unauthorized", 429: "overloaded", 500: "backend"}
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


@dataclass(frozen=True)
class Rules:
    api_key: str | None
    open_to_all: bool
    max_body: int
    max_batch: int
    max_queue: int


def refusal(status: int, fault: str) -> JSONResponse:
    """In the form that Text Embeddings Inference gives."""
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    error = {"error": fault.encode(errors="replace").decode()}
    return JSONResponse({**error, "error_type": _KINDS.get(status, "validation")}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, rules: Rules, registry: CollectorRegistry) -> None:
        self.app, self.rules, self.in_hand = app, rules, 0
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "sortal_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "sortal_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=_BUCKETS,
            registry=registry,
        )
        queue = Gauge("sortal_queue", "Requests in hand.", registry=registry)
        queue.set_function(lambda: self.in_hand)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 0

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        posting = scope["method"] == "POST"
        self.in_hand += posting
        try:
            if refused := self._refusal(scope):
                await refused(scope, receive, sending)
            elif posting:
                await self._post(scope, receive, sending)
            else:
                await self.app(scope, receive, sending)
        except Exception as error:  # Its message could quote a text, so that is not logged.
            log.error("A request failed with %s.", type(error).__name__)
            if not status:
                await refusal(500, "The server failed.")(scope, receive, sending)
        finally:
            self.in_hand -= posting
        route = getattr(scope.get("route"), "path", "other")  # Never a path of the caller's own.
        self.requests.labels(route, status).inc()
        self.seconds.labels(route).observe(time.perf_counter() - began)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, rules = dict(scope["headers"]), self.rules
        if rules.api_key:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            right = hmac.compare_digest(given.strip(), rules.api_key.encode())
            if not (right and scheme.lower() == b"bearer"):
                wanted = 'This server needs the header "Authorization: Bearer KEY".'
                return None if (scope["method"], scope["path"]) in _OPEN else refusal(401, wanted)
        elif not rules.open_to_all:
            # Else a web page could reach this machine's server through the user's browser.
            origin = headers.get(b"origin", b"//localhost").partition(b"//")[2]
            if not all(map(_LOCAL.fullmatch, (headers.get(b"host", b"localhost"), origin))):
                return refusal(403, "Without --api-key or --no-api-key, only localhost is served.")
        if int(headers.get(b"content-length", 0)) > rules.max_body:
            return self._too_large()
        if scope["method"] == "POST" and self.in_hand > rules.max_queue:
            return refusal(429, f"The queue is full, with {rules.max_queue:,} requests.")
        return None

    def _too_large(self) -> JSONResponse:
        return refusal(413, f"The body is past the limit of {self.rules.max_body:,} bytes.")

    async def _post(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Read the whole body within the limits, and pass it on as JSON whatever it claims."""
        body, more = bytearray(), True
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while more and len(body) <= self.rules.max_body:
                    message = await receive()
                    body += message.get("body", b"")
                    more = message.get("more_body", False)
        except TimeoutError:
            return await refusal(408, "The body came too slowly.")(scope, receive, send)
        if len(body) > self.rules.max_body:
            return await self._too_large()(scope, receive, send)

        async def whole() -> Message:
            return {"type": "http.request", "body": bytes(body)}

        scope["headers"] = [(b"content-type", b"application/json")]
        await self.app(scope, whole, send)
