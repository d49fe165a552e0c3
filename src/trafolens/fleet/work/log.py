"""The work log."""

import secrets
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import Connection, Engine, Row, delete, insert, select

from trafolens.dga.standards.faults import Fault
from trafolens.errors import ConflictError, InputError, NotFoundError
from trafolens.fleet.assets import Change, Deleted, ensure_assets, existing_assets, find_asset, mark_changed
from trafolens.fleet.database import checked_time, to_ms
from trafolens.fleet.storage.aliases import present_name
from trafolens.fleet.storage.moving import move_records
from trafolens.fleet.storage.nameplates import PlateChange, change_nameplates
from trafolens.fleet.storage.replay import take_back
from trafolens.fleet.transactions import HISTORY, NEW_NAMES, hold, hold_named, retried, writing
from trafolens.fleet.units import check_free
from trafolens.records.nameplate import (
    POSITION_FIELDS,
    AssetId,
    Label,
    Nameplate,
    Note,
    Year,
    describes_successor,
)
from trafolens.records.work import WorkKind
from trafolens.schema import Moment, Schema
from trafolens.store import audit
from trafolens.store.fleet_tables import samples, work
from trafolens.store.statements import Page, fetch_page

FoundFault = Literal[Fault, "none"]

# The register's grades have no date, so only recent work can be taken to have come after them.
_RECENT = timedelta(days=365)
_GRADES: dict[WorkKind, list[str]] = {
    "tap_changer_overhauled": [
        name
        for name in Nameplate.model_fields
        if name.startswith("tap_") and name.endswith(("condition", "discharge"))
    ],
    "bushing_replaced": ["bushing_condition"],
    "cooling_repaired": ["cooler_condition"],
}


class WorkRequest(Schema):
    """Work that was done. The last three fields are for `unit_replaced` alone."""

    asset: AssetId
    time: Moment
    kind: WorkKind
    part: Label | None = Field(
        default=None, description="The compartment or component. Default: all that fit."
    )
    note: Note | None = None
    fault: FoundFault | None = Field(
        default=None, description="For `inspected`: what was found inside, which makes a case for training."
    )
    serial: Label | None = Field(default=None, description="That of the transformer that came.")
    year_built: Year | None = Field(default=None, description="Its year. Default: that of the work.")
    moved_to: AssetId | None = Field(default=None, description="Where the one that left takes its history.")

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind != "unit_replaced" and (self.serial or self.year_built or self.moved_to):
            raise ValueError("serial, year_built and moved_to are for unit_replaced alone")
        if self.kind != "inspected" and self.fault:
            raise ValueError("fault is for inspected alone")
        return self


class LoggedWork(Schema):
    """An entry of the work log."""

    id: str
    asset: str
    time: datetime
    kind: WorkKind
    part: str | None
    note: str | None
    fault: FoundFault | None
    moved_to: str | None
    by: str
    recorded_at: datetime


def logged_work(row: Any) -> LoggedWork:
    """Build an entry from its row in the table."""
    same = {name: row[name] for name in ("id", "kind", "part", "note", "fault", "moved_to")}
    return LoggedWork(
        asset=row["asset_id"], time=row["at"], by=row["actor"], recorded_at=row["created_at"], **same
    )


@retried
def add_work(
    engine: Engine, actor: str, request: WorkRequest, now: datetime, replaces: str | None = None
) -> LoggedWork:
    """Record work, in the place of the entry that it `replaces`. Sending it twice records it once."""
    time = checked_time(request.time, now)
    turns = [HISTORY, NEW_NAMES] if request.moved_to else [HISTORY] if replaces else []
    with writing(engine, *turns) as connection:
        asset = find_asset(connection, present_name(connection, request.asset, time)).id
        hold_named(connection, {asset, *existing_assets(connection, [request.moved_to or asset])})
        row = {
            "asset_id": asset,
            "at": time,
            "kind": request.kind,
            "part": request.part or None,
            "note": request.note or None,
            "fault": request.fault,
            "moved_to": request.moved_to,
        }
        wrong = _find(connection, replaces) if replaces else None
        if wrong is None and (known := connection.execute(select(work).filter_by(**row)).mappings().first()):
            return logged_work(known)
        row |= {"id": secrets.token_hex(8), "actor": actor, "created_at": now}
        # The new entry goes in first, since it may be all that keeps its asset in the fleet.
        connection.execute(insert(work), row)
        if wrong:
            _remove(connection, actor, wrong, now)
        _change_nameplate(connection, actor, asset, str(row["id"]), request, time, now)
        mark_changed(connection, [asset], Change.RECORDS, now)
    return logged_work(row)


def _change_nameplate(
    connection: Connection,
    actor: str,
    asset: str,
    work_id: str,
    request: WorkRequest,
    time: datetime,
    now: datetime,
) -> None:
    changes: list[PlateChange] = []
    if request.kind == "unit_replaced":
        if (request.year_built or 0) > time.year:
            raise InputError("That is after the work. Correct it.", "year_built")
        if request.moved_to:
            _move_predecessor(connection, actor, asset, request.moved_to, request.serial, time, now)
        changes = [
            (
                asset,
                "succeed",
                {"year": time.year, "serial": request.serial, "year_built": request.year_built},
            )
        ]
    elif request.kind in _GRADES and now - time < _RECENT:
        changes = [(asset, "set", dict.fromkeys(_GRADES[request.kind]))]
    change_nameplates(connection, changes, now, work_id)


def _move_predecessor(
    connection: Connection,
    actor: str,
    asset: str,
    target: str,
    serial: str | None,
    time: datetime,
    now: datetime,
) -> None:
    if target == asset or present_name(connection, target) == asset:
        raise InputError("Name another unit, or leave it out.", "moved_to")
    check_free(connection, target, asset, "moved_to")
    if connection.scalar(
        select(samples.c.id).filter_by(asset_id=target).where(samples.c.at_ms < to_ms(time)).limit(1)
    ):
        raise ConflictError(
            f"“{target}” has another transformer's history. Record that one's leaving first.", "moved_to"
        )
    plate = find_asset(connection, asset).nameplate
    own = (
        {}
        if describes_successor(plate, time.year, serial)
        else {name: plate.get(name) for name in Nameplate.model_fields if name not in POSITION_FIELDS}
    )
    changes: list[PlateChange] = [
        (target, "set", own),
        (target, "fill", {name: plate.get(name) for name in ("voltage_kv", "secondary_kv", "rating_mva")}),
    ]
    if not existing_assets(connection, [target]):
        ensure_assets(connection, [target])
        changes.append((target, "set", {"in_service": False}))
    change_nameplates(connection, changes, now)
    move_records(connection, asset, target, now, until=time)
    audit.record(connection, actor, "asset.move", f"{asset} until {time.isoformat()} to {target}")


def list_work(engine: Engine, asset: str | None, limit: int, offset: int) -> Page[LoggedWork]:
    """List the work on one asset or on all, latest first."""
    query = select(work).order_by(work.c.at.desc(), work.c.id)
    with engine.connect() as connection:
        total, rows = fetch_page(
            connection, query if asset is None else query.filter_by(asset_id=asset), limit, offset
        )
    return Page(total=total, items=[*map(logged_work, rows)])


def _find(connection: Connection, work_id: str) -> Row[*tuple[Any, ...]]:
    query = select(work).order_by(work.c.created_at.desc()).limit(1)
    if (
        row := connection.execute(query if work_id == "latest" else query.filter_by(id=work_id)).first()
    ) is None:
        raise NotFoundError("There is no such work. GET /v1/fleet/work lists it.", "id")
    return row


def _remove(connection: Connection, actor: str, row: Row[*tuple[Any, ...]], now: datetime) -> None:
    if row.moved_to:
        raise ConflictError(
            f"This moved a history to “{row.moved_to}”. To take that back, merge the two units.", "id"
        )
    hold(connection, [row.asset_id])
    connection.execute(delete(work).filter_by(id=row.id))
    audit.record(
        connection, actor, "work.delete", logged_work(row._mapping).model_dump_json(exclude_none=True)
    )
    mark_changed(connection, [row.asset_id], Change.RECORDS, now)
    take_back(connection, row.id, now, [row.asset_id])


@retried
def delete_work(engine: Engine, actor: str, work_id: str, now: datetime) -> Deleted:
    """Delete an entry, which brings back the findings that it ended."""
    with writing(engine, HISTORY) as connection:
        _remove(connection, actor, _find(connection, work_id), now)
    return Deleted(deleted=1)
