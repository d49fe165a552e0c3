"""From a unit's stored tap changes to evidence: its latest verdicts, a stall, and drift."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, func, select

from trafolens.fleet.assess.work import WorkLog, events_count_from
from trafolens.fleet.database import EPOCH, among
from trafolens.health.evidence.tap_sound import TapDrift, TapSoundEvidence, TapStall
from trafolens.oltc.condition.drift import LEAST_DAYS, Observation, follow_drift
from trafolens.oltc.condition.ending import may_be_a_soft_stop
from trafolens.oltc.results import Measure
from trafolens.records.work import WorkDone, last_done
from trafolens.store.fleet_tables import events

_UNFINISHED = ("stalled", "ran_on")
_USUAL_STOPS = 3
_DRIFT_SPAN = timedelta(days=3 * 365)


def _stall(
    operations: Sequence[tuple[datetime, dict[str, Any]]], work: Sequence[WorkDone]
) -> TapStall | None:
    endings = [one.get("ending") for _, one in operations]
    soft = [may_be_a_soft_stop(one["findings"]) for _, one in operations]
    if sum(soft) >= _USUAL_STOPS and "finished" not in endings:
        # A drive that goes on from tap to tap and never ends otherwise has no audible stop.
        endings = ["finished" if is_soft else ending for is_soft, ending in zip(soft, endings, strict=True)]
    last = max((n for n, ending in enumerate(endings) if ending in _UNFINISHED), default=None)
    if last is None:
        return None
    at, operation = operations[last]
    return TapStall(
        at=at,
        finding=operation["findings"][0],
        finished_since=endings[last:].count("finished"),
        inspected=(last_done(work, "inspected") or EPOCH) > at,
    )


def tap_sound(
    recordings: Sequence[tuple[datetime, dict[str, Any]]], work: Sequence[WorkDone], drifts: list[TapDrift]
) -> TapSoundEvidence | None:
    """Sum up the verdicts of a unit's recordings, given oldest first."""
    operations = [(at, one) for at, verdict in recordings for one in verdict["operations"]]
    judged = [(at, one) for at, one in operations if one["verdict"] != "unknown"]
    if not judged:
        return None
    # A stall is a finding of its own.
    latest = [one for _, one in judged if one.get("ending") not in _UNFINISHED][-3:]
    abnormal = [one for one in latest if one["verdict"] == "abnormal"]
    return TapSoundEvidence(
        at=judged[-1][0],
        abnormal=[one["verdict"] == "abnormal" for one in latest],
        only_added_sound=sum(one.get("only_added_sound", False) for one in abnormal),
        findings=abnormal[-1]["findings"] if abnormal else [],
        stall=_stall(operations, work),
        drifts=drifts,
    )


def _observations(row: Row[*tuple[Any, ...]]) -> list[Observation]:
    found = []
    for one in row.verdict["operations"]:
        # Release 0.1.0 stored only these two values.
        values = {"run time": one["run_time_s"], "diverter transfer": one["diverter_transfer_ms"]}
        values |= one.get("times", {})
        measures = [
            Measure(
                name=name,
                unit="ms" if name == "diverter transfer" else "s",
                value=values[name],
                usual=usual,
                spread=0,
                tolerance=tolerance,
            )
            for name, (usual, tolerance) in one["usual"].items()
            if values.get(name) is not None
        ]
        found.append(Observation(row.at, one.get("reference"), measures, row.input.get("temperature_c")))
    return found


def tap_drifts(
    connection: Connection, ids: Collection[str], work: WorkLog, now: datetime
) -> dict[str, list[TapDrift]]:
    """Return the times that will soon reach their tolerance, from each day's last recording."""
    place = func.row_number().over(
        partition_by=[events.c.asset_id, func.date(events.c.at)], order_by=[events.c.at.desc(), events.c.id]
    )
    daily = (
        select(*events.c["asset_id", "at", "verdict", "input", "model"], place.label("place"))
        .filter_by(kind="tap_change", excluded=False)
        .where(among(connection, events.c.asset_id, ids), events.c.at > now - _DRIFT_SPAN)
        .subquery()
    )
    rows = defaultdict(list)
    for row in connection.execute(select(daily).where(daily.c.place == 1).order_by(daily.c.at)):
        if row.at >= (events_count_from(work.get(row.asset_id, []), "tap_change") or EPOCH):
            rows[row.asset_id].append(row)
    return {
        asset: [
            TapDrift(at=own[-1].at, message=drift.message, crosses_at=drift.crosses_at)
            for drift in follow_drift(
                [one for row in own if row.model == own[-1].model for one in _observations(row)]
            )
            if drift.warns and drift.crosses_at
        ]
        for asset, own in rows.items()
        if len(own) >= LEAST_DAYS
    }
