"""Alerts for a feed whose readings are rejected. Telegraf and its like discard the answer that says so."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, select, update

from trafolens.fleet.alerts.following import raise_alerts
from trafolens.fleet.alerts.log import FEED_REJECTED
from trafolens.fleet.database import among
from trafolens.fleet.transactions import take_turn
from trafolens.store.fleet_tables import alerts, assets

_LIVE = timedelta(hours=6)
# A sender whose batches are good and bad by turns keeps one alert.
_RETURNS_WITHIN = timedelta(days=1)
_LATELY = select(*alerts.c["id", "asset_id", "cleared_at"]).where(
    alerts.c.kind == FEED_REJECTED,
    alerts.c.cleared_at.is_(None) | (alerts.c.cleared_at > bindparam("since")),
    alerts.c.source == bindparam("sender"),
)


def follow_push(
    connection: Connection,
    sender: str,
    taken: Collection[str],
    refused: Mapping[str | None, tuple[int, str]],
    now: datetime,
) -> None:
    """Raise an alert where a push brought nothing usable, and end it where one does.

    Args:
        taken: The assets that the push had a good reading of.
        refused: For each other name in it, how many values were rejected, and the first reason. Names
            that are no asset share one alert for the sender.
    """
    failing: dict[str | None, str] = {}
    if refused:
        named = among(connection, assets.c.id, [name for name in refused if name])
        fed_at = {
            row.id: row.fed_at for row in connection.execute(select(*assets.c["id", "fed_at"]).where(named))
        }
        for name, (count, reason) in refused.items():
            # One bad value in a live feed is everyday. If no good one follows, the feed falls quiet.
            if count > 1 or not fed_at.get(name) or now - fed_at[name] > _LIVE:
                whose = f" of “{name}”" if name and name not in fed_at else ""
                message = f"Every reading{whose} that {sender} pushed was rejected. {reason}"
                failing.setdefault(name if name in fed_at else None, message.replace("\0", ""))
    if failing:
        take_turn(connection, f"pushes of {sender}")
    for alert in connection.execute(_LATELY, {"sender": sender, "since": now - _RETURNS_WITHIN}).all():
        change = update(alerts).where(alerts.c.id == alert.id)
        if alert.asset_id in failing:
            connection.execute(change.values(cleared_at=None, message=failing.pop(alert.asset_id)))
        elif not alert.cleared_at and (alert.asset_id in taken if alert.asset_id else taken):
            connection.execute(change.values(cleared_at=now))
    same = {
        "kind": FEED_REJECTED,
        "source": sender,
        "severity": "warning",
        "level": 0,
        "due_at": now + timedelta(days=1),
    }
    action = "Correct the sender's settings, then send the lost readings again."
    raise_alerts(
        connection, [{"asset_id": a, "message": m, "action": action, **same} for a, m in failing.items()], now
    )
