"""Routes that list, draw, correct and delete samples and readings."""

from typing import Annotated

from fastapi import Body, Path, Query, Response

from trafolens.dga.report.plots import Diagram
from trafolens.fleet.assets import Deleted
from trafolens.fleet.history import readings, samples
from trafolens.fleet.views import trends
from trafolens.fleet.views.oil import OilTrend, oil_trends
from trafolens.records.nameplate import Label
from trafolens.records.quantities import Signal
from trafolens.store.statements import Page
from trafolens_services.fleet.parameters import AssetQuery, Instant, Now
from trafolens_services.http.routing import Actor, needs, new_router
from trafolens_services.http.stateful import AppBackend, Limit, Offset

router = new_router("/v1/fleet", "fleet", stateful=True)

SampleId = Annotated[
    str, Path(pattern=r"^(latest|[0-9]{1,16})$", description="An id, or `latest`.", examples=["latest"])
]
DoomedSampleId = Annotated[
    str, Path(pattern=r"^[0-9]{1,16}$", description="An id. `latest` deletes nothing.", examples=["0"])
]
RequiredTime = Annotated[Instant, Query(examples=["2024-10-15T00:00:00Z"])]


@router.get("/readings")
def list_readings(
    asset: AssetQuery,
    backend: AppBackend,
    quantity: Signal | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[readings.StoredReading]:
    """List an asset's readings by quantity, latest first. To correct one, push it again."""
    return readings.list_readings(backend.engine, asset, quantity, (start, end), limit, offset)


@router.delete("/readings", openapi_extra=needs("admin"))
def delete_readings(
    asset: AssetQuery,
    start: RequiredTime,
    end: RequiredTime,
    backend: AppBackend,
    actor: Actor,
    now: Now,
    quantity: Signal | None = None,
) -> Deleted:
    """Delete the readings from `start` up to and including `end`."""
    return readings.delete_readings(backend.engine, actor, asset, quantity, (start, end), now)


@router.get("/samples")
def list_samples(
    asset: AssetQuery, backend: AppBackend, limit: Limit = 100, offset: Offset = 0
) -> Page[samples.StoredSample]:
    """List the laboratory's samples of all an asset's compartments, latest first."""
    return samples.list_samples(backend.engine, asset, limit, offset)


@router.patch("/samples/{id}")
def correct_sample(
    id: SampleId,
    asset: AssetQuery,
    correction: Annotated[samples.SampleCorrection, Body(examples=[{"c2h2": 8}])],
    backend: AppBackend,
    actor: Actor,
    now: Now,
) -> samples.StoredSample:
    """Correct a sample, or exclude it. Importing the old row again changes nothing."""
    return samples.correct_sample(backend.engine, actor, asset, id, correction, now)


@router.delete("/samples/{id}", openapi_extra=needs("admin"))
def delete_sample(
    id: DoomedSampleId, asset: AssetQuery, backend: AppBackend, actor: Actor, now: Now
) -> Deleted:
    """Delete a sample. A later import may bring it back; excluding it lasts."""
    return samples.delete_sample(backend.engine, actor, asset, id, now)


@router.get("/trends/gases")
def get_gas_trends(asset: AssetQuery, backend: AppBackend) -> list[trends.GasTrend]:
    """Give each compartment's and monitor's gases over time, with the status on each day."""
    return trends.gas_trends(backend.engine, asset)


@router.get("/trends/oil")
def get_oil_trends(asset: AssetQuery, backend: AppBackend, now: Now) -> list[OilTrend]:
    """Give each compartment's oil results over time, with the verdict on the latest."""
    return oil_trends(backend.engine, asset, now)


@router.get("/trends/duval", response_class=Response, responses={200: {"content": {"image/svg+xml": {}}}})
def draw_duval_history(
    asset: AssetQuery, backend: AppBackend, diagram: Diagram = "duval_triangle_1", part: Label | None = None
) -> Response:
    """Draw the latest samples in a Duval triangle or pentagon."""
    return Response(trends.duval_picture(backend.engine, asset, diagram, part), media_type="image/svg+xml")


@router.get("/trends/temperatures")
def get_thermal_trend(
    asset: AssetQuery, backend: AppBackend, days: Annotated[int, Query(ge=1, le=3660)] = 14
) -> trends.ThermalTrend:
    """Give the last days of load and temperatures, beside what the unit's thermal model expects."""
    return trends.thermal_trend(backend.engine, backend.context.models, asset, days)
