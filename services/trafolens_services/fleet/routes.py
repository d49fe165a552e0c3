"""The fleet service: its routes, and its work in the background."""

from datetime import datetime

from fastapi import APIRouter

from trafolens.dga.kind import KIND as DGA
from trafolens.fleet.assessing import assess_due
from trafolens.fleet.webhooks import deliver_due
from trafolens_services.fleet import alerts, health, history, ingestion
from trafolens_services.http.service import Service
from trafolens_services.http.stateful import Backend, Duty

# Well within the shortest lease.
_TURN_S = 3

router = APIRouter()
for part in (ingestion, health, alerts, history):
    router.include_router(part.router)


def _assess(backend: Backend, now: datetime) -> None:
    assess_due(backend.engine, backend.context.models, now, _TURN_S)


SERVICE = Service(
    "fleet",
    "Keep each transformer's history, and rank the fleet.",
    router,
    kinds=[DGA],
    stateful=True,
    duties=[
        Duty("assess", 1.0, _assess),
        Duty("webhooks", 1.0, lambda backend, _: deliver_due(backend.engine)),
    ],
)
