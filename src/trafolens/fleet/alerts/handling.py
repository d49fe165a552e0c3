"""What people do with alerts: acknowledge, annotate, shelve and delete them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Connection, Engine, RowMapping, delete, select, update

from trafolens.errors import InputError, LimitError, NotFoundError
from trafolens.fleet import limits
from trafolens.fleet.alerts.log import LATEST_FIRST, STANDS, Alert, AlertNote, alert_from_row
from trafolens.fleet.assets import Deleted
from trafolens.fleet.database import among
from trafolens.fleet.transactions import hold, take_turn, writing
from trafolens.health.finding import midnight
from trafolens.limits import PAGE_ITEMS
from trafolens.records.nameplate import Note
from trafolens.schema import Schema
from trafolens.store import audit
from trafolens.store.fleet_tables import alerts
from trafolens.store.statements import Page

RECORD_ID_PATTERN = r"^(latest|[0-9a-f]{1,32})$"


class Acknowledgement(Schema):
    """A person has seen an alert."""

    note: Note | None = None


class Handling(Acknowledgement):
    """Several alerts, and a note for each."""

    ids: list[Annotated[str, Field(pattern=RECORD_ID_PATTERN)]] = Field(
        min_length=1, max_length=PAGE_ITEMS, description="Of alerts, or of events for all their alerts."
    )


class Annotation(Handling):
    """A note for the thread of each."""

    note: Note = Field(min_length=1)


class Shelving(Handling):
    """Alerts to put aside. One that gets materially worse comes back at once."""

    until: date | None = Field(
        default=None, description="The day on which they come back. Default: in 30 days."
    )


def _find(connection: Connection, ids: Sequence[str], *, with_events: bool = False) -> list[RowMapping]:
    query = select(alerts).order_by(*LATEST_FIRST)
    if "latest" in ids:
        latest = connection.scalar(query.with_only_columns(alerts.c.id).where(STANDS).limit(1))
        ids = [latest or "" if one == "latest" else one for one in ids]
    chosen = among(connection, alerts.c.id, ids)
    if with_events:
        chosen |= among(connection, alerts.c.event, ids) & STANDS
    rows = connection.execute(query.where(chosen)).mappings().all()
    if set(ids).difference(row[name] for row in rows for name in ("id", "event")):
        raise NotFoundError("There is no such alert. GET /v1/fleet/alerts lists them.", "id")
    return list(rows)


def _handle(
    engine: Engine,
    actor: str,
    ids: Sequence[str],
    text: str | None,
    now: datetime,
    change: Callable[[Mapping[Any, Any]], dict[str, Any]],
) -> Page[Alert]:
    """Change each alert and add to its thread. A request that is repeated adds nothing."""
    handled = []
    with writing(engine) as connection:
        hold(connection, {row["asset_id"] for row in _find(connection, ids, with_events=True)} - {None})
        take_turn(connection, "notes on alerts")
        for row in _find(connection, ids, with_events=True):
            values, notes = change(row), row["notes"] or []
            if text and not (notes and (notes[-1]["by"], notes[-1]["text"]) == (actor, text)):
                if len(notes) >= limits.ALERT_NOTES:
                    raise LimitError(f"An alert may have {limits.ALERT_NOTES} notes.", "note")
                values["notes"] = [*notes, AlertNote(at=now, by=actor, text=text).model_dump(mode="json")]
            if values:
                connection.execute(update(alerts).filter_by(id=row["id"]).values(values))
            handled.append(alert_from_row({**row, **values}))
    return Page(total=len(handled), items=handled)


def acknowledge(
    engine: Engine, actor: str, ids: Sequence[str], note: str | None, now: datetime
) -> Page[Alert]:
    """Record who saw alerts. The first acknowledgement stands, and every note is kept."""
    seen = {"acknowledged_at": now, "acknowledged_by": actor, "note": note, "shelved_until": None}
    return _handle(engine, actor, ids, note, now, lambda row: {} if row["acknowledged_at"] else dict(seen))


def annotate(engine: Engine, actor: str, annotation: Annotation, now: datetime) -> Page[Alert]:
    """Add a note, and change nothing else."""
    return _handle(engine, actor, annotation.ids, annotation.note, now, lambda _: {})


def shelve(engine: Engine, actor: str, shelving: Shelving, now: datetime) -> Page[Alert]:
    """Put alerts aside, to be acknowledged when they come back."""
    until = shelving.until or now.date() + timedelta(days=30)
    if not now.date() < until <= now.date() + timedelta(days=limits.SHELF_DAYS):
        raise InputError(f"Choose one of the next {limits.SHELF_DAYS} days.", "until")
    aside = {"shelved_until": midnight(until), "acknowledged_at": None, "acknowledged_by": None, "note": None}
    text = f"Shelved until {until}. {shelving.note or ''}".rstrip()
    return _handle(engine, actor, shelving.ids, text, now, lambda _: dict(aside))


def delete_alert(engine: Engine, actor: str, alert: str) -> Deleted:
    """Delete an alert. If its cause still holds, the next assessment raises it again."""
    with writing(engine) as connection:
        (row,) = _find(connection, [alert])
        hold(connection, {row["asset_id"]} - {None})
        connection.execute(delete(alerts).filter_by(id=row["id"]))
        audit.record(connection, actor, "alert.delete", f"{row['asset_id']}: {row['message']}")
    return Deleted(deleted=1)
