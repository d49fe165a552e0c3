"""The outermost layer, which every request passes: its id, access, metrics and the log."""

import itertools
import logging
import re
import secrets
from collections.abc import Mapping
from time import perf_counter

from fastapi import FastAPI, Response
from starlette.types import Message, Receive, Scope, Send

from trafolens import limits
from trafolens.logs import request_id
from trafolens_services.http.access import Guard
from trafolens_services.http.fastpath import FastPath
from trafolens_services.http.metrics import Metrics
from trafolens_services.http.problems import problem

logger = logging.getLogger(__name__)

_USABLE_ID = re.compile(rb"[\w.-]{1,64}")


class Edge:
    """A bare ASGI wrapper: FastAPI's own middleware would cost more than a diagnosis does."""

    def __init__(
        self, app: FastAPI, guard: Guard, metrics: Metrics, fast_paths: Mapping[str, FastPath], log_all: bool
    ) -> None:
        self.app = app
        self.guard = guard
        self._metrics = metrics
        self._fast_paths = fast_paths
        self._log_all = log_all
        self._id_prefix = secrets.token_hex(4).encode()
        self._in_hand = 0
        self._count = itertools.count()
        app.add_exception_handler(Exception, _unexpected)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started_s, headers, status = perf_counter(), dict(scope["headers"]), 500
        own_id = headers.get(b"x-request-id")
        if own_id is None or not _USABLE_ID.fullmatch(own_id):
            own_id = b"%s-%x" % (self._id_prefix, next(self._count))
        request_id.set(own_id.decode())

        async def send_tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", own_id),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        caller = self.guard.admit(scope["path"], headers)
        if self._in_hand >= limits.REQUESTS_AT_ONCE:
            caller = problem(503, "Too many requests are waiting. Try again shortly, or add a replica.")
        self._in_hand += 1
        try:
            if isinstance(caller, Response):
                await caller(scope, receive, send_tagged)
            else:
                fast = self._fast_paths.get(scope["path"]) if scope["method"] == "POST" else None
                unanswered = await fast.try_answer(scope, headers, receive, send_tagged) if fast else receive
                if unanswered:
                    scope.setdefault("state", {})["caller"] = caller
                    await self.app(scope, unanswered, send_tagged)
        except Exception:
            logger.exception("A request failed unexpectedly")
        finally:
            self._in_hand -= 1
        route = scope.get("route")
        self._account(scope, route.path if route else "other", status, perf_counter() - started_s)

    def _account(self, scope: Scope, route: str, status: int, duration_s: float) -> None:
        self._metrics.observe(scope["method"], route, status, duration_s)
        if self._log_all or status >= 400:
            fields = {"method": scope["method"], "path": scope["path"], "status": status}
            logger.info("Answered", extra={"fields": fields | {"duration_ms": round(duration_s * 1e3, 2)}})


async def _unexpected(_request: object, _error: Exception) -> Response:
    return problem(500, f"This is a fault of ours. The server's log has it under the id {request_id.get()}.")
