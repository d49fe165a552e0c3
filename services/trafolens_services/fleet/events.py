"""Routes of tap changes, energisations and infrared surveys."""

from typing import Annotated

from fastapi import Body, Query, Response

from trafolens.fleet.assess.tap_models import tap_changer_model
from trafolens.fleet.assets import Deleted
from trafolens.fleet.history import events
from trafolens.fleet.history.verdicts import (
    EnergisationRecord,
    EventCorrection,
    EventKind,
    FleetEvent,
    InfraredRecord,
)
from trafolens.fleet.limits import RECORD_FILE_BYTES
from trafolens.limits import JSON_BYTES
from trafolens.oltc.limits import POSITIONS_LENGTH
from trafolens.records.nameplate import Label
from trafolens.schema import parse_json
from trafolens.store.statements import Page
from trafolens_services.fleet.parameters import (
    EXAMPLE_ASSET,
    AssetQuery,
    DoomedId,
    Instant,
    NearIdsQuery,
    Now,
    RecordId,
)
from trafolens_services.http.bodies import Upload, file_body
from trafolens_services.http.openapi import schema_ref
from trafolens_services.http.routing import Actor, body_limit, needs, new_router
from trafolens_services.http.stateful import AppBackend, Limit, Offset

router = new_router("/v1/fleet", "fleet", stateful=True)

_ENERGISATION = {"asset": EXAMPLE_ASSET, "time": "2024-05-02T06:30:00Z", "peak_current_pu": 3.4}
_FINDING = (schema_ref(InfraredRecord), {"delta_k": 9, "basis": "like_parts"})
_FILE_LIMIT = body_limit(RECORD_FILE_BYTES)


@router.post("/energisations")
def add_energisation(
    record: Annotated[EnergisationRecord, Body(examples=[_ENERGISATION])],
    backend: AppBackend,
    now: Now,
    near_ids: NearIdsQuery = None,
) -> FleetEvent:
    """Store an energisation with its measured peak, or with the closing of /v1/inrush/simulate."""
    return events.store_event(
        backend.engine, record.asset, record.time, events.judge_energisation(record), now, near_ids=near_ids
    )


@router.post("/infrared", openapi_extra=file_body(json=_FINDING) | _FILE_LIMIT)
def add_infrared_survey(
    asset: AssetQuery,
    time: Annotated[Instant, Query(examples=["2024-07-09T10:00:00Z"])],
    component: Annotated[Label, Query(min_length=1, examples=["HV bushing, phase b"])],
    upload: Upload,
    backend: AppBackend,
    now: Now,
    air_c: Annotated[
        float | None, Query(ge=-60, le=60, description="Lets a picture's connections be graded.")
    ] = None,
    near_ids: NearIdsQuery = None,
) -> FleetEvent:
    """Store a thermographer's finding as JSON, or a thermal picture, whose finding counts as provisional."""
    if upload.is_json():
        judged = events.judge_finding(component, parse_json(InfraredRecord, upload.read(JSON_BYTES)))
    else:
        judged = events.judge_picture(component, upload.read(), air_c)
    return events.store_event(backend.engine, asset, time, judged, now, near_ids=near_ids)


@router.post("/tap-changes", openapi_extra=file_body(required=False) | _FILE_LIMIT)
def add_tap_change(
    asset: AssetQuery,
    time: Annotated[Instant, Query(examples=["2024-10-01T08:15:00Z"])],
    upload: Upload,
    backend: AppBackend,
    now: Now,
    positions: Annotated[str | None, Query(max_length=POSITIONS_LENGTH, description="Such as `7,8`.")] = None,
    previous_position: Annotated[str | None, Query(max_length=8)] = None,
    channel: Annotated[int | None, Query(ge=1, le=1024)] = None,
    temperature_c: Annotated[
        float | None,
        Query(ge=-60, le=150, description="Of the oil, or else the air. Tells weather from drift."),
    ] = None,
    simulated_example: Annotated[
        bool, Query(description="Without a file, store a simulated one, as excluded.", examples=[True])
    ] = False,
    near_ids: NearIdsQuery = None,
) -> FleetEvent:
    """Judge a recording with the unit's `oltc_model`, and store both."""
    from trafolens.oltc.demo import example_recording

    simulated = simulated_example and upload.is_absent
    audio = example_recording().getvalue() if simulated else upload.read()
    given = {
        "positions": positions,
        "previous_position": previous_position,
        "channel": channel,
        "temperature_c": temperature_c,
        "simulated": simulated or None,
    }
    predictor = tap_changer_model(backend.engine, backend.context.models, asset)
    judged = events.judge_recording(
        predictor, audio, {name: value for name, value in given.items() if value not in (None, "")}
    )
    return events.store_event(backend.engine, asset, time, judged, now, excluded=simulated, near_ids=near_ids)


@router.get("/events")
def list_events(
    asset: AssetQuery,
    backend: AppBackend,
    kind: EventKind | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[FleetEvent]:
    """List an asset's tap changes, energisations and infrared surveys, latest first."""
    return events.list_events(backend.engine, asset, kind, limit, offset)


@router.get(
    "/events/{id}/file",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def get_event_file(id: RecordId, backend: AppBackend) -> Response:
    """Download an event's recording or picture, as it was sent."""
    headers = {"content-disposition": "attachment"}
    return Response(events.event_file(backend.engine, id), 200, headers, "application/octet-stream")


@router.patch("/events/{id}")
def correct_event(
    id: RecordId,
    correction: Annotated[EventCorrection, Body(examples=[{"excluded": True}])],
    backend: AppBackend,
    actor: Actor,
    now: Now,
) -> FleetEvent:
    """Correct an event's time, or exclude it."""
    return events.correct_event(backend.engine, actor, id, correction, now)


@router.delete("/events/{id}", openapi_extra=needs("admin"))
def delete_event(id: DoomedId, backend: AppBackend, actor: Actor, now: Now) -> Deleted:
    """Delete an event and its file."""
    return events.delete_event(backend.engine, actor, id, now)
