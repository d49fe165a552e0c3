"""Storing a utility's own limits, for the fleet, a group or one unit."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Engine, delete, insert, select, true

from trafolens.errors import InputError
from trafolens.fleet.assets import Change, Deleted, describe_change, find_asset, mark_with
from trafolens.fleet.database import among
from trafolens.fleet.transactions import hold
from trafolens.records.limits import OwnLimits, UnitLimits, unit_limits
from trafolens.records.nameplate import Nameplate
from trafolens.store import audit
from trafolens.store.fleet_tables import assets, own_limits
from trafolens.store.statements import Page, fetch_page

Scope = Literal["fleet", "group", "asset"]


class Owner(NamedTuple):
    """Whose limits they are."""

    scope: Scope
    name: str

    def __str__(self) -> str:
        return {"fleet": "the fleet", "group": f"the group {self.name}", "asset": "this unit"}[self.scope]


class StoredLimits(OwnLimits):
    """The limits of the fleet, a group or one unit."""

    scope: Scope
    name: str


def owner_of(group: str | None, asset: str | None) -> Owner:
    """Return the one that is named, or else the whole fleet."""
    if group is not None and asset is not None:
        raise InputError("Name a group or an asset, not both.", "group")
    return Owner("asset", asset) if asset else Owner("fleet", "") if group is None else Owner("group", group)


def _replace(engine: Engine, actor: str, owner: Owner, limits: OwnLimits | None, now: datetime) -> bool:
    """Store or remove an owner's limits, and tell whether it had any."""
    after = limits.model_dump(exclude_defaults=True) if limits else {}
    before: dict[str, Any] = {}

    def write(connection: Connection) -> bool:
        if owner.scope == "asset":
            hold(connection, [owner.name])
            find_asset(connection, owner.name)
        before.update(connection.scalar(select(own_limits.c.limits).filter_by(**owner._asdict())) or {})
        if after != before:
            connection.execute(delete(own_limits).filter_by(**owner._asdict()))
            if after:
                connection.execute(insert(own_limits).values(**owner._asdict(), limits=after))
            audit.record(
                connection, actor, "limits.set", f"{' '.join(owner)} {describe_change(before, after)}"
            )
        return after != before

    named = assets.c.id if owner.scope == "asset" else assets.c.nameplate["group"].as_string()
    mark_with(engine, write, true() if owner.scope == "fleet" else named == owner.name, Change.RECORDS, now)
    return bool(before)


def set_limits(engine: Engine, actor: str, owner: Owner, limits: OwnLimits, now: datetime) -> StoredLimits:
    """Replace an owner's limits, and have its units assessed again."""
    _replace(engine, actor, owner, limits, now)
    return StoredLimits(**owner._asdict(), **dict(limits))


def delete_limits(engine: Engine, actor: str, owner: Owner, now: datetime) -> Deleted:
    """Remove an owner's limits."""
    return Deleted(deleted=int(_replace(engine, actor, owner, None, now)))


def list_limits(engine: Engine, limit: int, offset: int) -> Page[StoredLimits]:
    """List every owner's limits."""
    with engine.connect() as connection:
        total, rows = fetch_page(
            connection, select(own_limits).order_by(*own_limits.primary_key), limit, offset
        )
    return Page(
        total=total, items=[StoredLimits(scope=r["scope"], name=r["name"], **r["limits"]) for r in rows]
    )


def limits_in_force(connection: Connection, units: Mapping[str, Nameplate]) -> dict[str, UnitLimits]:
    """Return each unit's limits: its own before its group's, and those before the fleet's."""
    names = {"", *units, *(unit.group for unit in units.values() if unit.group)}
    rows = connection.execute(select(own_limits).where(among(connection, own_limits.c.name, names)))
    stored = {Owner(row.scope, row.name): OwnLimits.model_validate(row.limits) for row in rows}

    @cache
    def merged(*owners: Owner) -> UnitLimits:
        return unit_limits({f"your limit for {owner}": stored[owner] for owner in owners})

    return {
        asset: merged(
            *filter(
                stored.__contains__,
                [Owner("fleet", ""), Owner("group", unit.group or ""), Owner("asset", asset)],
            )
        )
        for asset, unit in units.items()
    }
