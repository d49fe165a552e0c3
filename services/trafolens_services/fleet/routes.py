"""The fleet service: its routes, and its work in the background."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from fastapi import APIRouter

from trafolens.dga.model.kind import KIND as DGA
from trafolens.fleet.alerts.webhooks import deliver_due
from trafolens.fleet.assess.assessing import assess_a_share
from trafolens.fleet.assess.versions import follow_versions
from trafolens.fleet.learning.thermal import ThermalLearner
from trafolens.fleet.mail.outbox import send_due
from trafolens.fleet.series.packing import pack_due
from trafolens.inrush.advice.energisation import simulate
from trafolens.inrush.model.kind import KIND as INRUSH
from trafolens.inrush.requests import Energisation
from trafolens.oltc.model.kind import KIND as OLTC
from trafolens.registry.kinds import Kind
from trafolens.thermal.model.kind import KIND as THERMAL
from trafolens.thermal.operation.warming import warm_up as thermal_warm_up
from trafolens_services.fleet import (
    alerts,
    answers,
    dashboard,
    electrical,
    events,
    health,
    history,
    ingestion,
    limits,
    settings,
    sources,
    tap_sound,
    units,
    work,
)
from trafolens_services.http.service import Service
from trafolens_services.http.stateful import Backend, Duty

# A process that is told to stop waits for the turn's end.
_TURN_S = 3
_KINDS: list[Kind[Any]] = [DGA, OLTC, THERMAL]
_learner = lru_cache(4)(ThermalLearner)

router = APIRouter()
for part in (
    ingestion,
    health,
    answers,
    units,
    alerts,
    work,
    limits,
    events,
    tap_sound,
    history,
    electrical,
    sources,
    settings,
    dashboard,
):
    router.include_router(part.router)


def _assess(backend: Backend, now: datetime) -> None:
    assess_a_share(backend.engine, backend.context.models, now, _TURN_S)


def _follow_models(backend: Backend, now: datetime) -> None:
    for kind in _KINDS:
        follow_versions(backend.engine, backend.context.models(kind), now)


def _fit_thermal_models(backend: Backend, now: datetime) -> None:
    settings = backend.context.settings
    learner = _learner(backend.engine, backend.context.models, settings.uploads_dir, settings.job_lease_s)
    if job := learner.next_job(now):
        backend.tell_workers(job.id)


def _warm_up() -> None:
    thermal_warm_up()
    simulate(Energisation(transformer="reference", residual_flux_pu=[0, 0, 0], closing_angle_deg=0))


SERVICE = Service(
    "fleet",
    "Keep each transformer's history, and rank the fleet.",
    router,
    kinds=[*_KINDS, INRUSH],
    public_paths=dashboard.PUBLIC_PATHS,
    stateful=True,
    warm_up=_warm_up,
    duties=[
        Duty("assess", 0.5, _assess, is_shared=True),
        Duty("pack", 2.0, lambda backend, now: pack_due(backend.engine, now, _TURN_S), is_shared=True),
        Duty("versions", 1.0, _follow_models),
        Duty("references", 2.0, tap_sound.learn_references),
        Duty("thermal", 15.0, _fit_thermal_models),
        Duty("webhooks", 1.0, lambda backend, _: deliver_due(backend.engine)),
        Duty("mail", 5.0, lambda backend, now: send_due(backend.engine, backend.context.settings, now)),
    ],
)
