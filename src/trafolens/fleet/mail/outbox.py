"""Queueing messages, and sending them until they arrive."""

import logging
import secrets
import smtplib
import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Engine, Row, delete, insert, select, update

from trafolens.fleet.alerts.log import STANDS, alert_from_row
from trafolens.fleet.alerts.sending import after_attempt, is_due
from trafolens.fleet.database import among
from trafolens.fleet.mail.letters import Letter, alert_letter, digest_letter
from trafolens.fleet.mail.server import MailSettings, connected, mail_settings, message
from trafolens.fleet.settings import read_setting, write_setting
from trafolens.fleet.transactions import SETTINGS, writing
from trafolens.schema import Schema
from trafolens.settings import Settings
from trafolens.store.fleet_tables import alerts, assets, mail

logger = logging.getLogger(__name__)

_WEEK, _KEPT = timedelta(days=7), timedelta(days=90)
_DIGEST_HOUR = 5
_TURN_S = 5


class MailTrial(Schema):
    """Whether the server took a message for every recipient."""

    sent: bool
    error: str | None = None


def send_due(engine: Engine, settings: Settings, now: datetime) -> None:
    """Queue new alerts and any digest that is due, and send what waits."""
    with engine.connect() as connection:
        if (server := mail_settings(connection)) is None or not server.enabled:
            return
        has_alerts = connection.scalar(select(alerts.c.id).filter_by(to_mail=True).limit(1))
        digest_at = datetime.fromisoformat(read_setting(connection, "digest_at"))
    if has_alerts:
        _queue_alerts(engine, server, now)
    monday = (now - timedelta(days=now.weekday())).replace(
        hour=_DIGEST_HOUR, minute=0, second=0, microsecond=0
    )
    # A date that is ahead was set by a clock that ran fast.
    if digest_at < monday <= now or digest_at > now + _WEEK:
        letter = digest_letter(engine, min(digest_at, now - _WEEK), _url(server), now)
        with writing(engine, SETTINGS) as connection:
            write_setting(connection, "digest_at", now.isoformat())
            connection.execute(delete(mail).where(mail.c.created_at < now - _KEPT))
            for recipient in (one for one in server.recipients if one.digest):
                _queue(connection, recipient.address, letter, now)
    with engine.connect() as connection:
        waiting = connection.execute(
            select(mail).where(is_due(mail, now)).order_by(mail.c.attempts, mail.c.created_at).limit(50)
        ).all()
    if waiting:
        _send(engine, server, settings, waiting, now)


def _url(server: MailSettings) -> str | None:
    return str(server.dashboard_url) if server.dashboard_url else None


def _queue(connection: Connection, recipient: str, letter: Letter, now: datetime) -> None:
    row = {
        "id": secrets.token_hex(12),
        "recipient": recipient,
        "created_at": now,
        "attempts": 0,
        "due_at": now,
    }
    connection.execute(insert(mail), row | letter._asdict())


def _queue_alerts(engine: Engine, server: MailSettings, now: datetime) -> None:
    """Put all that are new into one message, so that a first import sends no hundred."""
    query = select(alerts, assets.c.simulated).outerjoin_from(alerts, assets)
    with writing(engine) as connection:
        # One that an assessment is changing goes into the next message.
        new = select(alerts.c.id).where(alerts.c.to_mail).with_for_update(key_share=True, skip_locked=True)
        taken = among(connection, alerts.c.id, connection.scalars(new).all())
        query = query.where(taken, STANDS)
        rows = (
            connection.execute(query.order_by(alerts.c.severity, assets.c.rank_by_health, alerts.c.asset_id))
            .mappings()
            .all()
        )
        connection.execute(update(alerts).where(taken).values(to_mail=None))
        for recipient in server.recipients:
            if own := [row for row in rows if recipient.alerts in ("warning", row["severity"])]:
                letter = alert_letter(
                    [*map(alert_from_row, own)], _url(server), any(row["simulated"] for row in own)
                )
                _queue(connection, recipient.address, letter, now)


def _reason(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return f"The server refused {', '.join(error.recipients)}."
    if isinstance(error, smtplib.SMTPResponseException):
        return f"The server answered {error.smtp_code}."
    return f"{type(error).__name__}: {error}"[:300].replace("\0", "")


def _send(
    engine: Engine,
    server: MailSettings,
    settings: Settings,
    waiting: Sequence[Row[*tuple[Any, ...]]],
    now: datetime,
) -> None:
    def settle(row: Row[*tuple[Any, ...]], error: str | None) -> None:
        if error:
            logger.warning("A message to %s was not sent: %s", row.recipient, error)
        with engine.begin() as connection:
            connection.execute(
                update(mail).filter_by(id=row.id).values(after_attempt(row.attempts, error, now))
            )

    left, deadline_s = list(waiting), time.monotonic() + _TURN_S
    try:
        with connected(server, settings) as session:
            while left and (len(left) == len(waiting) or time.monotonic() < deadline_s):
                row, refusal = left[0], None
                try:
                    session.send_message(
                        message(server, row.id, row.recipient, row.subject, row.body, row.created_at)
                    )
                except (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError) as error:
                    refusal = _reason(error)
                settle(left.pop(0), refusal)
    # smtplib sends names and passwords as ASCII.
    except (OSError, UnicodeError) as error:
        for row in left:
            settle(
                row, _reason(error) if isinstance(error, OSError) else "The name and password must be ASCII."
            )


def send_trial(engine: Engine, settings: Settings, now: datetime) -> MailTrial:
    """Send this week's digest to every recipient at once, and say what the server made of it."""
    with engine.connect() as connection:
        server = mail_settings(connection)
    if server is None or not server.enabled or not server.recipients:
        return MailTrial(sent=False, error="Email is off, or has no recipient.")
    letter = digest_letter(engine, now - _WEEK, _url(server), now)
    try:
        with connected(server, settings) as session:
            for recipient in server.recipients:
                session.send_message(message(server, secrets.token_hex(12), recipient.address, *letter, now))
    except (OSError, UnicodeError) as error:
        return MailTrial(sent=False, error=_reason(error))
    return MailTrial(sent=True)
