"""Assessing one batch of units, and storing the verdicts with their alerts."""

import dataclasses
import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson
from sqlalchemy import Connection, Engine, Row, bindparam, delete, insert, select, update
from sqlalchemy.exc import SQLAlchemyError

from trafolens.errors import UnavailableError
from trafolens.fleet.alerts.following import follow_findings
from trafolens.fleet.assess.ranking import CURRENT, summary_json
from trafolens.fleet.assets import READINGS_DELAY, Change
from trafolens.fleet.database import among
from trafolens.fleet.models import Models
from trafolens.fleet.own_limits import limits_in_force
from trafolens.fleet.series.packing import NEVER_PACKED
from trafolens.fleet.series.signals import HAS_READINGS
from trafolens.fleet.settings import currency_of
from trafolens.fleet.transactions import hold, writing
from trafolens.health.actions import actions_of
from trafolens.health.evidence.gases import MONITOR
from trafolens.health.evidence.unit import Evidence, deadlines
from trafolens.health.finding import Finding
from trafolens.health.index import Health, assess_health
from trafolens.records.currency import Currency
from trafolens.records.limits import UnitLimits
from trafolens.records.nameplate import Nameplate
from trafolens.schema import to_json
from trafolens.store.fleet_tables import assessments, assets, electrical_tests

logger = logging.getLogger(__name__)

ROUTINE = timedelta(days=1)
UNIT = (
    *assets.c[
        "id", "nameplate", "revision", "pending", "changed_from_ms", "fed_at", "assessed_at", "pack_at"
    ],
    HAS_READINGS.label("has_readings"),
    NEVER_PACKED.label("never_packed"),
    select(electrical_tests.c.id)
    .where(electrical_tests.c.asset_id == assets.c.id)
    .exists()
    .label("has_tests"),
)
_AFTER_FAILURE = timedelta(minutes=10)

UnitRow = Row[*tuple[Any, ...]]


@dataclasses.dataclass(frozen=True)
class _Result:
    unit: UnitRow
    ranking: dict[str, Any]
    record: dict[str, Any]
    findings: list[Finding]


def assess_batch(engine: Engine, models: Models, units: Sequence[UnitRow], now: datetime) -> None:
    """Keep one unit's failure from the others. That unit keeps its last assessment, marked as pending."""
    # It brings in every subject's library, which a command that finds nothing due should not wait for.
    from trafolens.fleet.assess.ageing import store_ageing
    from trafolens.fleet.assess.gathering import Subject, gather_evidence

    try:
        plates = {unit.id: Nameplate.model_validate(unit.nameplate) for unit in units}
        with engine.connect() as connection:
            limits, currency = limits_in_force(connection, plates), currency_of(connection)
        subjects = {
            unit.id: Subject(
                plates[unit.id],
                limits[unit.id],
                Change(unit.pending),
                unit.changed_from_ms,
                unit.assessed_at is not None and unit.assessed_at.date() == now.astimezone(UTC).date(),
                unit.has_readings,
                unit.has_tests,
                unit.fed_at,
            )
            for unit in units
        }
        gathered = gather_evidence(engine, models, subjects, now)
        results = [
            _assess(unit, plates[unit.id], limits[unit.id], gathered.evidence[unit.id], currency, now)
            for unit in units
        ]
    except (SQLAlchemyError, UnavailableError):
        raise
    except Exception:
        if len(units) > 1:
            for half in (units[: len(units) // 2], units[len(units) // 2 :]):
                assess_batch(engine, models, half, now)
            return
        logger.exception("Asset %r could not be assessed", units[0].id)
        later = {"due_at": now + _AFTER_FAILURE, "pending": max(units[0].pending, int(Change.RECORDS))}
        with writing(engine) as connection:
            connection.execute(
                update(assets).filter_by(id=units[0].id).values(later | {"claimed_until": None})
            )
        return
    with writing(engine) as connection:
        hold(connection, subjects)
        stored = _store(connection, results, gathered.watches, now)
        store_ageing(connection, {asset: one for asset, one in gathered.ageing.items() if asset in stored})


def _rank(health: Health) -> float:
    """Put danger before wear. Among equal indices the gravest finding decides, whose score may pass 10."""
    alerts = [finding for finding in health.findings if finding.severity != "routine"]
    is_critical = any(finding.severity == "critical" for finding in alerts)
    return -(100 * is_critical + health.index + 1e-4 * max((finding.score for finding in alerts), default=0))


def _assess(
    row: UnitRow, unit: Nameplate, limits: UnitLimits, evidence: Evidence, currency: Currency, now: datetime
) -> _Result:
    health, outlook = assess_health(row.id, unit, evidence, now, limits, currency)
    ranking = {
        "asset": row.id,
        "due_at": min([now + ROUTINE, *deadlines(unit, evidence, now)]),
        "rank_by_health": _rank(health),
        "rank_by_risk": -health.risk if unit.in_service else 0.0,
        "band": health.band,
        "criticality": health.consequence.criticality,
        "data": health.data,
        "summary": summary_json(health),
        "actions": to_json(actions_of(health.findings, evidence, now)).decode() if unit.in_service else None,
    }
    planned = unit.in_service and not evidence.only_other_equipment
    record = {
        "asset_id": row.id,
        "at": now,
        "digest": _digest(row.nameplate, evidence, health),
        "nameplate": orjson.dumps(row.nameplate).decode(),
        "evidence": evidence.model_dump_json(exclude_defaults=True),
        "health": health.model_dump_json(),
        "outlook": orjson.dumps(outlook if planned else None).decode(),
    }
    return _Result(row, ranking, record, health.findings if unit.in_service else [])


def _digest(nameplate: dict[str, Any], evidence: Evidence, health: Health) -> str:
    """Sum up a verdict, leaving out what drifts from day to day, so that the history holds only changes."""
    drifting = {"history_read_at", "life", "cooling", "peak_load_pu", "taps_per_day", "gases", "problems"}
    drifting |= {"loading", "signals", "fed_at"}
    gases = [
        (gas.status, gas.fault, gas.model, None if gas.source.startswith(MONITOR) else (gas.at, gas.excess))
        for gas in evidence.gases
    ]
    findings = [(finding.kind, finding.source, finding.severity) for finding in health.findings]
    parts = [
        nameplate,
        evidence.model_dump(exclude=drifting),
        gases,
        findings,
        health.band,
        int(health.index * 2),
    ]
    return hashlib.blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=16).hexdigest()


def _still_to_do(row: UnitRow, result: _Result, now: datetime) -> dict[str, Any]:
    """Keep what has come while a unit was being assessed. A feed that never pauses gets its usual delay."""
    if (row.pressing_revision or 0) > result.unit.revision:
        return {name: getattr(row, name) for name in ("pending", "due_at", "changed_from_ms", "last_import")}
    done = {"pending": int(Change.NONE), "changed_from_ms": None, "last_import": None}
    if row.revision == result.unit.revision:
        return done
    due_at = min(result.ranking["due_at"], now + READINGS_DELAY)
    return done | {
        "pending": min(row.pending, int(Change.GASES)),
        "due_at": due_at,
        "last_import": row.last_import,
    }


def _store(
    connection: Connection, results: list[_Result], watches: Mapping[str, object], now: datetime
) -> Collection[str]:
    """Store the verdicts that no other process has given first, and return their units."""
    query = (
        select(
            *assets.c["id", "revision", "pending", "due_at", "assessed_at", "last_import"],
            *assets.c["pressing_revision", "changed_from_ms"],
            *assessments.c["digest", "since"],
        )
        .outerjoin_from(assets, assessments, CURRENT)
        .where(among(connection, assets.c.id, [result.unit.id for result in results]))
    )
    present = {row.id: row for row in connection.execute(query)}
    rankings, records, replaced, findings = [], [], [], {}
    for result in results:
        row = present.get(result.unit.id)
        # The unit was deleted meanwhile, or another replica was quicker.
        if row is None or row.assessed_at != result.unit.assessed_at:
            continue
        # A clock that is behind another replica's must not put this verdict before the last one.
        at = max(now, row.assessed_at + timedelta(microseconds=1)) if row.assessed_at else now
        watch = orjson.dumps(watches[row.id]).decode() if row.id in watches else None
        state = {"assessed_at": at, "claimed_until": None, "watch": watch, **_still_to_do(row, result, now)}
        same = row.digest == result.record["digest"]
        rankings.append(result.ranking | state)
        records.append(result.record | {"at": at, "since": row.since if same else at})
        replaced += [{"asset": row.id, "old": row.since}] if same else []
        findings[row.id] = result.findings
    if replaced:
        old = (assessments.c.asset_id == bindparam("asset"), assessments.c.since == bindparam("old"))
        connection.execute(delete(assessments).where(*old), replaced)
    if records:
        connection.execute(insert(assessments), records)
        connection.execute(update(assets).where(assets.c.id == bindparam("asset")), rankings)
        follow_findings(connection, findings, {asset: present[asset].last_import for asset in findings}, now)
    return findings
