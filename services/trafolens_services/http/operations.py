"""The routes that every service has for its operators."""

from typing import Literal

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import Field

from trafolens.registry.live import ModelStatus
from trafolens.schema import Schema
from trafolens_services.http.context import AppContext
from trafolens_services.http.routing import new_router

router = new_router("", "operations")


class Liveness(Schema):
    """The process answers."""

    status: Literal["alive"]


class Readiness(Schema):
    """The process can do its work."""

    status: Literal["ready", "degraded"] = Field(description="`degraded`: a promoted model was refused.")
    models: list[ModelStatus] = Field(description="Empty for a caller without a key, where keys are needed.")


@router.get("/healthz")
async def liveness() -> Liveness:
    """Say that the process is alive."""
    return Liveness(status="alive")


@router.get("/readyz")
def readiness(request: Request, context: AppContext) -> Readiness:
    """Say which models are served and which were refused. Answers 503 while a needed database is down."""
    for check in context.readiness_checks:
        check()
    models = context.statuses()
    degraded = any(model.refused for model in models)
    return Readiness(
        status="degraded" if degraded else "ready", models=models if request.state.caller else []
    )


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """Give metrics in Prometheus's text format."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
