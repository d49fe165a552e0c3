"""Assets: making and finding them, and noting that they need a new assessment."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from enum import IntEnum
from functools import cache
from typing import Any

import orjson
import polars as pl
from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    Row,
    Select,
    Update,
    bindparam,
    case,
    false,
    literal,
    select,
    true,
    update,
)

from trafolens.errors import NotFoundError
from trafolens.fleet.database import EPOCH, among, among_listed, append, listed
from trafolens.fleet.transactions import (
    NEW_NAMES,
    SETTINGS,
    changing,
    hold_named,
    take_turn,
    unheld,
    writing,
)
from trafolens.health.cnaim.formulas import band_of
from trafolens.health.index import UNKNOWN_SCORE
from trafolens.limits import ASSET_ID_CHARACTERS
from trafolens.records.nameplate import ID_PATTERN
from trafolens.schema import Schema
from trafolens.store.database import DOWN_OR_BUSY
from trafolens.store.fleet_tables import assets
from trafolens.store.tables import UtcTime

BAD_ID = f"The equipment number is missing, unprintable or over {ASSET_ID_CHARACTERS} characters long."

_ID = re.compile(ID_PATTERN)
READINGS_DELAY = timedelta(minutes=15)


class Change(IntEnum):
    """What an asset's next assessment has to take in."""

    NONE = 0
    READINGS = 1
    GASES = 2
    RECORDS = 3
    MODELS = 4


def is_asset_id(text: object) -> bool:
    """Tell whether a value can be an equipment number."""
    return isinstance(text, str) and len(text) <= ASSET_ID_CHARACTERS and bool(_ID.fullmatch(text))


@cache
def _existing(dialect: str) -> Select[str]:
    return select(assets.c.id).where(among_listed(dialect, assets.c.id))


def existing_assets(connection: Connection, ids: Collection[str]) -> set[str]:
    """Return those of these assets that exist."""
    return set(connection.scalars(_existing(connection.dialect.name), {"ids": listed(connection, ids)}).all())


def ensure_assets(connection: Connection, ids: Collection[str], simulated: bool = False) -> list[str]:
    """Make the assets that do not exist yet, and return their ids. All of them are then held."""
    if new := sorted(set(ids) - existing_assets(connection, ids)):
        take_turn(connection, NEW_NAMES)
        new = sorted(set(new) - existing_assets(connection, new))
    hold_named(connection, set(ids).difference(new))
    if new:
        blank = {
            "nameplate": "{}", "simulated": simulated, "revision": 0, "pending": int(Change.RECORDS),
            "due_at": "1970-01-01 00:00:03.000000", "rank_by_health": -UNKNOWN_SCORE, "rank_by_risk": 0.0,
            "band": band_of(UNKNOWN_SCORE), "criticality": "C2", "data": "none",
        }  # fmt: skip
        frame = pl.DataFrame({"id": new, "search_text": [asset.casefold() for asset in new]})
        append(
            connection, assets, frame.with_columns(**{name: pl.lit(value) for name, value in blank.items()})
        )
    return new


def marking(change: Change, is_urgent: ColumnElement[bool]) -> Update:
    """Return the statement of `mark_changed`. Units that are not urgent wait until its parameter `soon`."""
    # Those that are due longest go first: what may be dangerous, then records, then new models.
    at_once = literal(EPOCH + timedelta(seconds=change), UtcTime)
    due_at = case((is_urgent, at_once), else_=bindparam("soon", type_=UtcTime))
    return update(assets).values(
        revision=assets.c.revision + 1,
        pending=case((assets.c.pending < int(change), int(change)), else_=assets.c.pending),
        due_at=case((assets.c.due_at > due_at, due_at), else_=assets.c.due_at),
        pressing_revision=case((is_urgent, assets.c.revision + 1), else_=assets.c.pressing_revision),
    )


@cache
def _marking_alike(change: Change, is_urgent: bool) -> Update:
    return marking(change, true() if is_urgent else false())


def mark_changed(
    connection: Connection,
    ids: Collection[str] | pl.Series,
    change: Change,
    now: datetime,
    *,
    is_urgent: bool = False,
) -> int:
    """Ask for a new assessment of these assets. A steady feed gets one every 15 minutes."""
    statement = _marking_alike(change, is_urgent or change >= Change.RECORDS)
    statement = statement.where(among(connection, assets.c.id, ids))
    return connection.execute(statement, {"soon": now + READINGS_DELAY}).rowcount


def mark_with(
    engine: Engine,
    write: Callable[[Connection], bool],
    chosen: ColumnElement[bool],
    change: Change,
    now: datetime,
) -> int:
    """Write a setting and, if that returns True, mark the units that it applies to. Return how many.

    Those that another transaction holds are marked afterwards, as they come free. Waiting for one with all
    the others in hand would stop the fleet.
    """
    units = select(assets.c.id).where(chosen)

    def mark_free(connection: Connection, found: Select[str]) -> set[str]:
        mark_changed(connection, free := set(connection.scalars(unheld(found)).all()), change, now)
        return free

    with writing(engine, SETTINGS) as connection:
        if not write(connection):
            return 0
        marked = mark_free(connection, units)
    # The setting stands by now. A unit that cannot be marked takes it in with its daily assessment.
    with suppress(*DOWN_OR_BUSY):
        with engine.connect() as connection:
            rest = set(connection.scalars(units).all()) - marked
        while rest:
            with changing(engine, waited_for := min(rest)) as connection:
                marked |= mark_free(connection, units.where(among(connection, assets.c.id, rest)))
            rest -= marked | {waited_for}
    return len(marked)


def find_asset(connection: Connection, asset: str) -> Row[*tuple[Any, ...]]:
    """Return an asset's row."""
    row = connection.execute(select(assets).where(assets.c.id == asset)).first()
    if row is None:
        raise NotFoundError("There is no such asset. GET /v1/fleet/assets lists them.", "asset")
    return row


def matching(
    search: str | None, text: ColumnElement[str] = assets.c.search_text
) -> list[ColumnElement[bool]]:
    """Select the assets that have every word of a search."""
    return [text.contains(word, autoescape=True) for word in (search or "").casefold().split()]


def stored_nameplates(connection: Connection, ids: Collection[str]) -> dict[str, dict[str, Any]]:
    """Return the fields that are set, by asset."""
    query = select(assets.c.id, assets.c.nameplate).where(among(connection, assets.c.id, ids))
    return {row.id: row.nameplate for row in connection.execute(query)}


def describe_change(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    """Give the old and the new value of each field that differs, for the audit log."""
    names = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    return orjson.dumps({str(name): [before.get(name), after.get(name)] for name in names}).decode()


class Deleted(Schema):
    """How much was deleted."""

    deleted: int
