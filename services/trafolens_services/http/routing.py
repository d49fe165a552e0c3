"""The route class of every service: it checks the role, and reads JSON strictly whatever its content type."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from trafolens import limits
from trafolens.errors import InputError
from trafolens.keys import ROLE_RANK, Role
from trafolens.long_json import is_long, json_pieces, parse_long_json
from trafolens.schema import parse_json, to_json
from trafolens_services.http.access import Caller
from trafolens_services.http.bodies import raw_body
from trafolens_services.http.problems import problem

_INLINE_BYTES = 16_384


class _ParsedRequest(Request):
    """Hands FastAPI a body that is already validated; it accepts a model instance as it is."""

    parsed: BaseModel

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> BaseModel:
        return self.parsed


def _query_names(dependant: Dependant) -> list[str]:
    own = [parameter.alias for parameter in dependant.query_params]
    return list(
        dict.fromkeys([*own, *(name for inner in dependant.dependencies for name in _query_names(inner))])
    )


class Route(APIRoute):
    """A route of a stateless service, where every route only calculates."""

    @property
    def role(self) -> Role:
        """The least role that may call this route."""
        role: Role = (self.openapi_extra or {}).get("x-role", self._usual_role())
        return role

    @property
    def limit_bytes(self) -> int | None:
        """The largest body, where it is not the usual one."""
        return (self.openapi_extra or {}).get("x-max-body-bytes")

    def _usual_role(self) -> Role:
        return "read"

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler, role = super().get_route_handler(), self.role
        schema: Any = self.body_field.field_info.annotation if self.body_field else None
        limit_bytes = self.limit_bytes or limits.JSON_BYTES
        parameters = _query_names(self.dependant)

        async def handle(request: Request) -> Response:
            caller: Caller | None = request.state.caller
            # Only public paths get this far without a caller.
            if ROLE_RANK[caller.role if caller else "read"] < ROLE_RANK[role]:
                return problem(403, f"This route needs a key with the {role} role.", "Authorization")
            # A misspelt option would otherwise be dropped in silence. `_` only defeats caches.
            if unknown := [name for name in request.query_params if name not in parameters and name != "_"]:
                known = f"It takes: {', '.join(parameters)}." if parameters else "It takes none."
                raise InputError(f"This route has no such query parameter. {known}", unknown[0][:60])
            if schema is None:
                return await handler(request)
            async with raw_body(request, limit_bytes) as body:
                scope = request.scope
                scope["headers"] = [(b"content-type", b"application/json"), *scope["headers"]]
                parsed = _ParsedRequest(scope, request.receive)
                if body.size_bytes < _INLINE_BYTES:
                    parsed.parsed = parse_json(schema, body.file.read())
                else:
                    parsed.parsed = await run_in_threadpool(lambda: parse_long_json(schema, body.file.read()))
                return await handler(parsed)

        return handle


class StatefulRoute(Route):
    """A route of a service that stores things."""

    def _usual_role(self) -> Role:
        return "read" if self.methods == {"GET"} else "write"


def new_router(prefix: str, tag: str, *, stateful: bool = False) -> APIRouter:
    """Start a service's router."""
    return APIRouter(prefix=prefix, tags=[tag], route_class=StatefulRoute if stateful else Route)


def needs(role: Role) -> dict[str, Any]:
    """Set a route's least role, for its `openapi_extra`."""
    return {"x-role": role}


def body_limit(limit_bytes: int) -> dict[str, Any]:
    """Set a route's largest body, for its `openapi_extra`."""
    return {"x-max-body-bytes": limit_bytes}


def json_response(content: object) -> Response:
    """Send a result without validating it; declare `response_model` on the route."""
    return Response(b"".join(json_pieces(content)), media_type="application/json")


def long_json_response(content: object, option: int = 0) -> Response:
    """Send a result with very long columns while it is written, so that its text is never held whole."""
    if not is_long(content):
        return Response(to_json(content, option), media_type="application/json")
    return StreamingResponse(json_pieces(content, option), media_type="application/json")


async def _actor(request: Request) -> str:
    return str(request.state.caller.name)


Actor = Annotated[str, Depends(_actor)]
