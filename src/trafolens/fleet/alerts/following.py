"""Keeping alerts in step with findings: raised once, reworded with them, and raised again when worse."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from trafolens.fleet.alerts.log import FEED_REJECTED
from trafolens.fleet.database import among
from trafolens.fleet.settings import read_setting
from trafolens.health.evidence.gases import MONITOR
from trafolens.health.finding import Finding
from trafolens.store.fleet_tables import alerts, deliveries, webhooks

AlertRow = Row[*tuple[Any, ...]]

# An alert's `level` is the least gravity that its finding has had since it was raised, in these steps.
_STEPS = 100
# A slow fault takes a monitor across its limit several times in a few days.
_RETURNS_WITHIN = timedelta(days=3)
_ONE = update(alerts).where(alerts.c.id == bindparam("alert"))


def follow_findings(
    connection: Connection,
    findings: Mapping[str, Sequence[Finding]],
    causes: Mapping[str, str | None],
    now: datetime,
) -> None:
    """Bring these assets' alerts up to date with their findings, which come gravest first.

    Args:
        causes: The import that each asset's assessment has taken in, if any.
    """
    lately = alerts.c.source.startswith(MONITOR) & (alerts.c.cleared_at > now - _RETURNS_WITHIN)
    query = select(alerts).where(
        among(connection, alerts.c.asset_id, findings),
        alerts.c.kind != FEED_REJECTED,
        alerts.c.cleared_at.is_(None)
        | (lately & alerts.c.kind.startswith("gas") & alerts.c.withdrawn.is_(None)),
    )
    # After a merger or an undone import, one finding may have several alerts.
    known = defaultdict[tuple[str, str, str | None], list[AlertRow]](list)
    for row in connection.execute(query.order_by(alerts.c.raised_at)):
        known[row.asset_id, row.kind, row.source].append(row)
    raised, changed, ended = [], [], list[AlertRow]()
    for asset, own in findings.items():
        for finding in (finding for finding in own if finding.severity != "routine"):
            fields = _fields(finding)
            # An alert of an earlier release names no source.
            rivals = known.pop((asset, finding.kind, finding.source), None) or known.pop(
                (asset, finding.kind, None), []
            )
            rivals = [one for one in rivals if not one.cleared_at] or rivals[-1:]
            alert = next((one for one in rivals if not _is_worse(fields, one)), None)
            ended += [one for one in rivals if one is not alert]
            if alert is None:
                raised.append(
                    {"asset_id": asset, "kind": finding.kind, "raised_by_import": causes[asset], **fields}
                )
                continue
            if alert.source is not None:
                fields["level"] = min(fields["level"], alert.level)
            fields |= {"cleared_at": None, "withdrawn": None}
            if any(getattr(alert, name) != value for name, value in fields.items()):
                changed.append({"alert": alert.id, **fields})
    if changed:
        connection.execute(_ONE, changed)
    ended += [alert for own_alerts in known.values() for alert in own_alerts]
    if rows := [
        {"alert": one.id, "cleared_at": now, "ended_by_import": causes[one.asset_id]}
        for one in ended
        if not one.cleared_at
    ]:
        connection.execute(_ONE, rows)
    if withdrawn := [one.id for one in ended if one.withdrawn]:
        unsent = (among(connection, deliveries.c.alert_id, withdrawn), deliveries.c.delivered_at.is_(None))
        connection.execute(delete(deliveries).where(*unsent))
    raise_alerts(connection, raised, now)


def _fields(finding: Finding) -> dict[str, Any]:
    fields = finding.model_dump(include={"source", "severity", "message", "action", "due_at"})
    return fields | {
        "level": round(_STEPS * finding.gravity),
        "limit_used": finding.limit,
        "evidence_at": finding.at,
    }


def _is_worse(fields: Mapping[str, Any], alert: AlertRow) -> bool:
    has_grown = alert.source is not None and fields["level"] >= alert.level + _STEPS
    return bool(has_grown or (fields["severity"], alert.severity) == ("critical", "warning"))


def reconsider_alerts(
    connection: Connection, import_id: str, imported_at: datetime, ids: Collection[str]
) -> None:
    """Prepare for the assessments that follow an undone import.

    The alerts that it ended stand again, with their notes. Those raised since are withdrawn, unless their
    finding holds without it.
    """
    ours = (among(connection, alerts.c.asset_id, ids), alerts.c.kind != FEED_REJECTED)
    since = (alerts.c.raised_at >= imported_at) & alerts.c.cleared_at.is_(None)
    connection.execute(
        update(alerts).where(*ours, since | (alerts.c.raised_by_import == import_id)).values(withdrawn=True)
    )
    connection.execute(
        update(alerts)
        .where(*ours, alerts.c.ended_by_import == import_id, alerts.c.withdrawn.is_(None))
        .values(cleared_at=None, ended_by_import=None)
    )


def _event(alert: Mapping[str, Any]) -> str | None:
    at = alert.get("evidence_at")
    return at and hashlib.blake2b(f"{alert['asset_id']} {at:%Y-%m-%d}".encode(), digest_size=10).hexdigest()


def raise_alerts(connection: Connection, fields: Sequence[Mapping[str, Any]], now: datetime) -> None:
    """Store new alerts. Their messages are queued in the same transaction, so that none goes unsent."""
    if not fields:
        return
    to_mail = (read_setting(connection, "email") or {}).get("enabled") or None
    raised = [
        {"id": secrets.token_hex(8), "raised_at": now, "event": _event(own), "to_mail": to_mail, **own}
        for own in fields
    ]
    connection.execute(insert(alerts), raised)
    # A webhook that is being deleted is waited for, and one that is read here waits for us.
    hooks = select(webhooks).where(webhooks.c.enabled).with_for_update(read=True, key_share=True)
    outbox = [
        {"webhook_id": hook.id, "alert_id": alert["id"], "attempts": 0, "due_at": now}
        for hook in connection.execute(hooks)
        for alert in raised
        if hook.least_severity == "warning" or alert["severity"] == "critical"
    ]
    if outbox:
        connection.execute(insert(deliveries), outbox)
