"""Judging and storing tap changes, energisations and infrared surveys. Sending one twice stores it once."""

import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Engine, delete, insert, select, update

from trafolens.errors import InputError, ModelError, NotFoundError
from trafolens.fleet.assets import (
    Change,
    Deleted,
    describe_change,
    ensure_assets,
    mark_changed,
)
from trafolens.fleet.database import EPOCH, among, checked_time
from trafolens.fleet.history.verdicts import (
    EnergisationRecord,
    EnergisationVerdict,
    EventCorrection,
    EventKind,
    FleetEvent,
    InfraredRecord,
    InfraredVerdict,
    TapChangeVerdict,
    TapOperationVerdict,
    Verdict,
)
from trafolens.fleet.ingest.identities import NearIds, asset_named
from trafolens.fleet.models import Models
from trafolens.fleet.transactions import changing, hold, retried, writing
from trafolens.infrared.findings import neta_priority
from trafolens.inrush.advice.energisation import simulate
from trafolens.oltc.model.kind import KIND as OLTC
from trafolens.oltc.model.predictor import OltcPredictor
from trafolens.oltc.results import Operation
from trafolens.oltc.steps import parse_steps
from trafolens.schema import ModelRef
from trafolens.store import audit
from trafolens.store.fleet_tables import events
from trafolens.store.statements import Page, fetch_page

_LISTED = select(
    *(column for column in events.c if column.name not in ("file", "file_digest")),
    events.c.file.is_not(None).label("has_file"),
)
_LATEST_FIRST = (events.c.at.desc(), events.c.id)


@dataclass(frozen=True)
class Judged:
    """An input and its verdict, ready to store."""

    input: dict[str, Any]
    verdict: Verdict
    model: ModelRef | None = None
    file: bytes | None = None


@dataclass(frozen=True)
class ModelChoice:
    """The model that judges a unit's recordings, from its last overhaul on."""

    name: str
    since: datetime | None


def tap_change_verdict(operations: Sequence[Operation], problems: Sequence[str] = ()) -> TapChangeVerdict:
    """Keep what the fleet shows of a recording's operations."""
    verdicts = [
        TapOperationVerdict(
            verdict=operation.condition.verdict,
            findings=operation.condition.findings,
            only_added_sound=operation.condition.only_added_sound,
            ending=operation.ending,
            reference=operation.condition.reference,
            times={one.name: one.value for one in operation.condition.measures if one.unit != "dB"},
            run_time_s=operation.run_time_s,
            diverter_transfer_ms=operation.diverter_transfer_ms,
            usual={
                measure.name: (measure.usual, measure.tolerance) for measure in operation.condition.measures
            },
        )
        for operation in operations
    ]
    return TapChangeVerdict(operations=verdicts, problems=list(problems))


def judge_recording(predictor: OltcPredictor, audio: bytes, options: dict[str, Any]) -> Judged:
    """Judge a tap changer's sound. `options` are the OLTC service's positions and channel."""
    steps = parse_steps(options.get("positions"), options.get("previous_position"))
    heard = predictor.classify(io.BytesIO(audio), steps, options.get("channel"))
    problems = [problem.message for problem in heard.recording.problems]
    return Judged(options, tap_change_verdict(heard.operations, problems), heard.model, audio)


def judge_energisation(record: EnergisationRecord) -> Judged:
    """Take the measured peak, or simulate the closing."""
    verdict = EnergisationVerdict(peak_current_pu=record.peak_current_pu or 0, source="measured")
    if record.closing:
        verdict = EnergisationVerdict(
            peak_current_pu=simulate(record.closing).peak_current_pu, source="simulated"
        )
    return Judged(record.model_dump(mode="json", exclude={"asset", "time"}, exclude_none=True), verdict)


def judge_finding(component: str, record: InfraredRecord) -> Judged:
    """Grade a thermographer's finding."""
    verdict = InfraredVerdict(
        component=component, priority=neta_priority(record.delta_k, record.basis), **dict(record)
    )
    return Judged({"component": component, **record.model_dump()}, verdict)


def judge_picture(component: str, picture: bytes, air_c: float | None) -> Judged:
    """Find what stands out in a thermal picture. Nobody has marked its parts, so it is provisional."""
    from trafolens.infrared.inspection import InfraredRequest, inspect, read_thermogram

    request = InfraredRequest(air_c=air_c)
    findings = inspect(read_thermogram(request, picture), request).findings
    worst = findings[0].model_dump(include={"priority", "delta_k", "basis"}) if findings else {}
    verdict = InfraredVerdict(component=component, provisional=True, **worst)
    return Judged({"component": component, "air_c": air_c}, verdict, file=picture)


def _event(row: Mapping[Any, Any]) -> FleetEvent:
    fields = dict(row)
    return FleetEvent(asset=fields.pop("asset_id"), time=fields.pop("at"), **fields)


def _outcome(judged: Judged) -> dict[str, Any]:
    return {
        "verdict": judged.verdict.model_dump(mode="json"),
        "model": judged.model and asdict(judged.model),
    }


@retried
def store_event(
    engine: Engine,
    asset: str,
    time: datetime,
    judged: Judged,
    now: datetime,
    excluded: bool = False,
    near_ids: NearIds | None = None,
) -> FleetEvent:
    """Store an event, or return the one that is stored already."""
    time, kind = checked_time(time, now), judged.verdict.kind
    digest = judged.file and hashlib.sha256(judged.file).hexdigest()
    with writing(engine) as connection:
        asset = asset_named(connection, asset, near_ids, time)
        ensure_assets(connection, [asset])
        identity = orjson.dumps([asset, kind, time, judged.input], option=orjson.OPT_SORT_KEYS)
        event_id = hashlib.sha256(identity + (judged.file or b"")).hexdigest()[:24]
        # The id finds an event whose time was corrected, and the rest one whose asset was renamed.
        alike = (events.c.asset_id == asset) & (events.c.at == time) & (events.c.file_digest == digest)
        for row in connection.execute(
            select(*events.c["id", "input"]).where((events.c.id == event_id) | alike)
        ).all():
            if row.id == event_id or row.input == judged.input:
                return _find(connection, row.id)
        new = {
            "id": event_id,
            "asset_id": asset,
            "kind": kind,
            "at": time,
            "excluded": excluded,
            "earlier": [],
        }
        connection.execute(
            insert(events).values(
                **new, input=judged.input, file=judged.file, file_digest=digest, **_outcome(judged)
            )
        )
        mark_changed(connection, [asset], Change.RECORDS, now)
        return _find(connection, event_id)


def judge_again(
    engine: Engine, models: Models, units: Mapping[str, ModelChoice]
) -> Iterator[tuple[str, str]]:
    """Give these units' recordings to their model, keeping the old verdicts. Yields problems."""
    with engine.connect() as connection:
        chosen = (
            among(connection, events.c.asset_id, units),
            events.c.kind == "tap_change",
            events.c.file.is_not(None),
        )
        recordings = [*map(_event, connection.execute(_LISTED.where(*chosen)).mappings())]
    for event in (one for one in recordings if one.time >= (units[one.asset].since or EPOCH)):
        try:
            predictor = models(OLTC).get(units[event.asset].name)
            if predictor.model == event.model:
                continue
            judged = judge_recording(predictor, event_file(engine, event.id), event.input)
        except (InputError, ModelError, NotFoundError) as error:
            yield event.asset, f"A recording keeps its old verdict. {error.message}"
            continue
        old = event.model_dump(mode="json")
        earlier = [*old["earlier"], {"verdict": old["verdict"], "model": old["model"]}]
        with changing(engine, event.asset) as connection:
            connection.execute(
                update(events).where(events.c.id == event.id).values(earlier=earlier, **_outcome(judged))
            )


def _find(connection: Connection, event: str, *conditions: ColumnElement[bool]) -> FleetEvent:
    query = (
        _LISTED.order_by(*_LATEST_FIRST).limit(1)
        if event == "latest"
        else _LISTED.where(events.c.id == event)
    )
    if (row := connection.execute(query.where(*conditions)).mappings().first()) is None:
        raise NotFoundError("There is no such event. GET /v1/fleet/events lists them.", "id")
    return _event(row)


def find_recording(engine: Engine, event: str) -> FleetEvent:
    """Find a tap change that has its sound, by its id, or `latest`."""
    with engine.connect() as connection:
        return _find(connection, event, events.c.kind == "tap_change", events.c.file.is_not(None))


def list_events(
    engine: Engine, asset: str, kind: EventKind | None, limit: int, offset: int
) -> Page[FleetEvent]:
    """List an asset's events, latest first."""
    query = _LISTED.where(events.c.asset_id == asset, *([events.c.kind == kind] if kind else []))
    with engine.connect() as connection:
        total, rows = fetch_page(connection, query.order_by(*_LATEST_FIRST), limit, offset)
    return Page(total=total, items=[*map(_event, rows)])


def event_file(engine: Engine, event: str) -> bytes:
    """Return the recording or picture, as it was sent."""
    with engine.connect() as connection:
        content: bytes | None = connection.scalar(
            select(events.c.file).where(events.c.id == _find(connection, event).id)
        )
    if content is None:
        raise NotFoundError("This event has no file.", "id")
    return content


def _held(connection: Connection, event: str) -> FleetEvent:
    found = _find(connection, event)
    hold(connection, [found.asset])
    return _find(connection, found.id)


def correct_event(
    engine: Engine, actor: str, event: str, correction: EventCorrection, now: datetime
) -> FleetEvent:
    """Move an event in time, or exclude it."""
    with writing(engine) as connection:
        found = _held(connection, event)
        before = {"at": found.time, "excluded": found.excluded}
        after = {
            "at": checked_time(correction.time, now) if correction.time else found.time,
            "excluded": found.excluded if correction.excluded is None else correction.excluded,
        }
        if after != before:
            connection.execute(update(events).where(events.c.id == found.id).values(after))
            audit.record(
                connection,
                actor,
                "event.correct",
                f"{found.asset} {found.id} {describe_change(before, after)}",
            )
            mark_changed(connection, [found.asset], Change.RECORDS, now)
        return _find(connection, found.id)


def delete_event(engine: Engine, actor: str, event: str, now: datetime) -> Deleted:
    """Delete an event and its file."""
    with writing(engine) as connection:
        found = _held(connection, event)
        connection.execute(delete(events).where(events.c.id == found.id))
        audit.record(
            connection, actor, "event.delete", f"{found.asset} {found.kind} {found.time.isoformat()}"
        )
        mark_changed(connection, [found.asset], Change.RECORDS, now)
    return Deleted(deleted=1)
