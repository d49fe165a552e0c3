"""Stored assessments: the ranked list, the risk matrix, one unit, and the plan's input."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import orjson
from pydantic import Field
from sqlalchemy import Engine, Select, delete, func, select

from trafolens.fleet.alerts.log import in_state
from trafolens.fleet.assets import Change, Deleted, find_asset, matching
from trafolens.fleet.database import among
from trafolens.fleet.settings import currency_of
from trafolens.fleet.storage.aliases import former_names
from trafolens.fleet.transactions import changing
from trafolens.health.cnaim.consequence import Criticality
from trafolens.health.cnaim.formulas import Band
from trafolens.health.evidence.unit import Evidence
from trafolens.health.index import DataQuality, Health, HealthSummary, assess_health
from trafolens.health.outlook import Outlook
from trafolens.health.plan import Plan, PlanLimits, plan_maintenance
from trafolens.records.nameplate import Nameplate
from trafolens.schema import Schema
from trafolens.store import audit
from trafolens.store.fleet_tables import assessments, assets
from trafolens.store.statements import Page, fetch_page

Order = Literal["health", "risk"]

CURRENT = (assessments.c.asset_id == assets.c.id) & (assessments.c.at == assets.c.assessed_at)
_BASE = ("id", "nameplate", "simulated", "criticality", "assessed_at")


class AssetBase(Schema):
    """One equipment number with all its compartments."""

    id: str
    nameplate: Nameplate
    simulated: bool
    criticality: Criticality
    assessed_at: datetime | None
    pending: bool = Field(description="Some of its data is newer than this assessment.")


class RankedAsset(AssetBase):
    """A line of the ranking."""

    health: HealthSummary


class Asset(AssetBase):
    """A unit with its whole assessment, and that assessment's input."""

    health: Health
    evidence: Evidence
    former_ids: list[str] = Field(description="Files and feeds with these numbers still reach it.")


class Assessment(Schema):
    """A verdict with its input. Gas verdicts name their model's version."""

    since: datetime = Field(description="When this verdict was first given.")
    at: datetime = Field(description="When it was last given.")
    nameplate: Nameplate
    evidence: Evidence
    health: Health


class MatrixCell(Schema):
    """How many units share a band and a criticality."""

    band: Band
    criticality: Criticality
    assets: int


class FleetOverview(Schema):
    """The fleet in numbers."""

    assets: int
    out_of_service: int = Field(description="Of the whole fleet, whatever was asked for.")
    currency: str
    simulated: int
    old_data: int
    no_data: int
    pending: int = Field(description="Units whose new records are not assessed yet.")
    risk: float = Field(description="The expected cost of a year's failures.")
    unacknowledged_alerts: int
    matrix: list[MatrixCell]


@dataclass(frozen=True)
class AssetFilter:
    """Which units to rank, and by what."""

    search: str | None = None
    band: Band | None = None
    criticality: Criticality | None = None
    data: DataQuality | None = None
    in_service: bool | None = None
    order: Order = "health"


def ranking_query(chosen: AssetFilter) -> Select[*tuple[Any, ...]]:
    """Select the units' rows, worst first."""
    equal = {
        name: value
        for name in ("band", "criticality", "data", "in_service")
        if (value := getattr(chosen, name)) is not None
    }
    return (
        select(assets)
        .filter_by(**equal)
        .where(*matching(chosen.search))
        .order_by(assets.c[f"rank_by_{chosen.order}"], assets.c.id)
    )


def _base(row: Mapping[Any, Any]) -> dict[str, Any]:
    return {name: row[name] for name in _BASE} | {"pending": row["pending"] > Change.NONE}


def _unassessed(now: datetime) -> Health:
    health = assess_health("", Nameplate(), Evidence(), now)[0]
    return health.model_copy(update={"drivers": ["Not assessed yet."], "action": "Look again shortly."})


def ranked_page(
    engine: Engine, chosen: AssetFilter, limit: int, offset: int, now: datetime
) -> dict[str, Any]:
    """Return a `Page[RankedAsset]`, worst first, for orjson to write."""
    with engine.connect() as connection:
        # Skipping to a late page then reads only the index.
        total, page = fetch_page(
            connection, ranking_query(chosen).with_only_columns(assets.c.id), limit, offset
        )
        on_page = among(connection, assets.c.id, [row["id"] for row in page])
        shown = ranking_query(AssetFilter(order=chosen.order)).with_only_columns(
            *assets.c[(*_BASE, "pending", "summary")]
        )
        rows = connection.execute(shown.where(on_page)).mappings().all()
    waiting = "" if all(row["summary"] for row in rows) else summary_json(_unassessed(now))
    return {
        "total": total,
        "items": [_base(row) | {"health": orjson.Fragment(row["summary"] or waiting)} for row in rows],
    }


def summary_json(health: Health) -> str:
    """Write the part of an assessment that the ranking shows."""
    return orjson.dumps({name: getattr(health, name) for name in HealthSummary.model_fields}).decode()


def get_asset(engine: Engine, asset: str, now: datetime) -> Asset:
    """Return one unit."""
    query = select(assessments.c.health, assessments.c.evidence).where(CURRENT, assets.c.id == asset)
    with engine.connect() as connection:
        row, current = find_asset(connection, asset), connection.execute(query).first()
        fields = _base(row._mapping) | {"former_ids": former_names(connection, asset)}
    if current is None:
        return Asset(**fields, health=_unassessed(now), evidence=Evidence())
    return Asset(**fields, health=orjson.loads(current.health), evidence=orjson.loads(current.evidence))


def list_assessments(engine: Engine, asset: str, limit: int, offset: int) -> Page[Assessment]:
    """List each change of a unit's verdict, latest first."""
    query = select(assessments).where(assessments.c.asset_id == asset).order_by(assessments.c.since.desc())
    with engine.connect() as connection:
        total, rows = fetch_page(connection, query, limit, offset)
    documents = ("nameplate", "evidence", "health")
    items = [
        Assessment(since=r["since"], at=r["at"], **{n: orjson.loads(r[n]) for n in documents}) for r in rows
    ]
    return Page(total=total, items=items)


def delete_past_assessments(engine: Engine, actor: str, asset: str) -> Deleted:
    """Delete a unit's assessments but for the current one."""
    with changing(engine, asset) as connection:
        past = assessments.c.at != find_asset(connection, asset).assessed_at
        count = connection.execute(delete(assessments).where(assessments.c.asset_id == asset, past)).rowcount
        audit.record(connection, actor, "assessments.delete", f"{count} of {asset}")
    return Deleted(deleted=count)


def overview(engine: Engine, now: datetime, in_service: bool | None = None) -> FleetOverview:
    """Count the fleet, or the units that are or are not in service."""
    unit = assets.c
    counts = {
        "assets": func.count(),
        "simulated": func.count().filter(unit.simulated),
        "old_data": func.count().filter(unit.data == "old"),
        "no_data": func.count().filter(unit.data == "none"),
        "pending": func.count().filter(unit.pending >= int(Change.RECORDS)),
        "risk": -func.sum(unit.rank_by_risk),
    }
    query = select(unit.band, unit.criticality, *(count.label(name) for name, count in counts.items()))
    query = query if in_service is None else query.where(unit.in_service == in_service)
    with engine.connect() as connection:
        cells = connection.execute(query.group_by(unit.band, unit.criticality)).all()
        unseen = connection.execute(select(func.count()).where(in_state("unacknowledged", now))).scalar_one()
        retired = connection.execute(select(func.count()).where(~unit.in_service)).scalar_one()
        currency = currency_of(connection).code
    return FleetOverview(
        **{name: sum(getattr(cell, name) for cell in cells) for name in counts},
        out_of_service=retired,
        currency=currency,
        unacknowledged_alerts=unseen,
        matrix=[
            MatrixCell(band=cell.band, criticality=cell.criticality, assets=cell.assets) for cell in cells
        ],
    )


def outlooks(engine: Engine) -> list[Outlook]:
    """Return what a plan needs of each assessed transformer in service."""
    query = select(assessments.c.outlook).where(CURRENT).order_by(assets.c.id)
    with engine.connect() as connection:
        # A demo that was left in place must not take a real fleet's budget.
        if connection.scalar(select(assets.c.id).where(~assets.c.simulated).limit(1)):
            query = query.where(~assets.c.simulated)
        return [Outlook(**fields) for fields in map(orjson.loads, connection.scalars(query)) if fields]


def plan_of(engine: Engine, limits: PlanLimits, now: datetime) -> Plan:
    """Make the maintenance plan from the stored assessments."""
    with engine.connect() as connection:
        currency = currency_of(connection).code
    return plan_maintenance(outlooks(engine), limits, now.year, currency)
