"""Assets: making and finding them, and noting that they need a new assessment."""

import re
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from enum import IntEnum
from functools import cache
from typing import Any

import orjson
import polars as pl
from sqlalchemy import (
    ColumnElement,
    Connection,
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
from trafolens.fleet.database import EPOCH, among, among_listed, append, hold, listed, take_turn
from trafolens.health.cnaim.formulas import band_of
from trafolens.health.index import UNKNOWN_SCORE
from trafolens.limits import ASSET_ID_CHARACTERS
from trafolens.records.nameplate import ID_PATTERN
from trafolens.schema import Schema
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
        take_turn(connection, "new names")
        new = sorted(set(new) - existing_assets(connection, new))
    hold(connection, ids)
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
    ids: Collection[str] | pl.Series | None,
    change: Change,
    now: datetime,
    *,
    is_urgent: bool = False,
) -> int:
    """Ask for a new assessment of these assets, or of all. A steady feed gets one every 15 minutes."""
    statement = _marking_alike(change, is_urgent or change >= Change.RECORDS)
    if ids is not None:
        statement = statement.where(among(connection, assets.c.id, ids))
    return connection.execute(statement, {"soon": now + READINGS_DELAY}).rowcount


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
