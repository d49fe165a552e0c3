"""What a person does to a unit as a whole: edit, rename, merge and delete it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Engine, delete

from trafolens.errors import ConflictError, InputError, NotFoundError
from trafolens.fleet.assets import (
    BAD_ID,
    Deleted,
    describe_change,
    ensure_assets,
    existing_assets,
    find_asset,
    is_asset_id,
)
from trafolens.fleet.ingest.identities import NearIds, asset_named
from trafolens.fleet.series.traces import FOR_EVER_MS
from trafolens.fleet.storage.aliases import present_name
from trafolens.fleet.storage.moving import absorb
from trafolens.fleet.storage.nameplates import change_nameplates
from trafolens.fleet.storage.replay import erase
from trafolens.fleet.storage.tags import hold_with_tags
from trafolens.fleet.transactions import HISTORY, NEW_NAMES, retried, writing
from trafolens.records.nameplate import AssetId, Nameplate
from trafolens.schema import Schema, parse_json
from trafolens.store import audit
from trafolens.store.fleet_tables import aliases


class Renaming(Schema):
    """A unit's new equipment number. Files and feeds with the old one still reach it."""

    asset: AssetId
    to: AssetId


class Merger(Schema):
    """Two numbers that are one unit. Where their records differ, the later input counts."""

    asset: AssetId = Field(description="The number that goes.")
    into: AssetId


def _checked_fields(fields: Mapping[str, Any], now: datetime) -> dict[str, Any]:
    unit = parse_json(Nameplate, fields)
    for name in ("year_built", "tap_changer_year"):
        if (getattr(unit, name) or 0) > now.year + 1:
            raise InputError("That year is in the future. Correct it.", name)
    return unit.model_dump(exclude_unset=True)


@retried
def change_asset(
    engine: Engine,
    actor: str,
    asset: str,
    changes: Mapping[str, Any],
    now: datetime,
    near_ids: NearIds | None = None,
) -> str:
    """Set these fields of an asset, which is made if it is new. None clears a field. Return its id."""
    if not is_asset_id(asset):
        raise InputError(BAD_ID, "asset")
    changes = _checked_fields(changes, now)
    with writing(engine) as connection:
        asset = asset_named(connection, asset, near_ids)
        is_new = ensure_assets(connection, [asset])
        changed = change_nameplates(connection, [(asset, "set", changes)], now)
        if changed and not is_new:
            audit.record(connection, actor, "asset.correct", f"{asset} {describe_change(*changed[asset])}")
    return asset


@retried
def delete_asset(engine: Engine, actor: str, asset: str) -> Deleted:
    """Delete an asset with all its history and alerts."""
    with writing(engine, HISTORY) as connection:
        hold_with_tags(connection, [asset])
        find_asset(connection, asset)
        audit.record(connection, actor, "asset.delete", asset)
        erase(connection, [asset])
    return Deleted(deleted=1)


def check_free(connection: Connection, name: str, asset: str, field: str) -> None:
    """Refuse to give an asset a name that is a former one of another."""
    if (holder := present_name(connection, name)) not in (name, asset):
        raise ConflictError(f"“{name}” is a former number of “{holder}”. Release it there first.", field)


@retried
def rename_asset(engine: Engine, actor: str, renaming: Renaming, now: datetime) -> None:
    """Give a unit another equipment number."""
    with writing(engine, HISTORY) as connection:
        hold_with_tags(connection, [renaming.asset], NEW_NAMES)
        find_asset(connection, renaming.asset)
        if existing_assets(connection, [renaming.to]):
            raise ConflictError(
                f"There is a unit “{renaming.to}” already. If it is this one, merge them.", "to"
            )
        check_free(connection, renaming.to, renaming.asset, "to")
        absorb(connection, renaming.asset, renaming.to, now)
        audit.record(connection, actor, "asset.rename", f"{renaming.asset} to {renaming.to}")


@retried
def merge_assets(engine: Engine, actor: str, merger: Merger, now: datetime) -> None:
    """Make one unit of two. Two known serial numbers show that they are not one."""
    if merger.asset == merger.into:
        raise InputError("Name another unit.", "into")
    with writing(engine, HISTORY) as connection:
        hold_with_tags(connection, [merger.asset, merger.into])
        serials = [
            find_asset(connection, asset).nameplate.get("serial") for asset in (merger.asset, merger.into)
        ]
        if (
            all(serials)
            and serials[0] != serials[1]
            and not {merger.asset, merger.into}.intersection(serials)
        ):
            raise ConflictError(
                f"Their serial numbers differ: “{serials[0]}” and “{serials[1]}”. Correct one first.", "into"
            )
        absorb(connection, merger.asset, merger.into, now)
        audit.record(connection, actor, "asset.merge", f"{merger.asset} into {merger.into}")


def release_name(engine: Engine, actor: str, name: str) -> Deleted:
    """Let a former number make a new unit again."""
    with writing(engine, HISTORY) as connection:
        if not connection.execute(delete(aliases).filter_by(name=name, until_ms=FOR_EVER_MS)).rowcount:
            raise NotFoundError("That is no former number of any unit.", "id")
        audit.record(connection, actor, "asset.release", name)
    return Deleted(deleted=1)
