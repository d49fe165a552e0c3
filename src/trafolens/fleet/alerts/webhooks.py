"""Sending alerts to the addresses that an administrator set: signed, and retried until they arrive."""

import base64
import hmac
import logging
import secrets
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

import orjson
import urllib3
from pydantic import AnyHttpUrl, Field
from sqlalchemy import Engine, Row, delete, func, insert, select, update

from trafolens.errors import InputError, LimitError, NotFoundError
from trafolens.fleet import limits
from trafolens.fleet.alerts.log import Severity, alert_from_row
from trafolens.fleet.alerts.sending import after_attempt, check_host, is_due
from trafolens.fleet.assets import Deleted
from trafolens.fleet.transactions import SETTINGS, writing
from trafolens.schema import Schema
from trafolens.store import audit
from trafolens.store.fleet_tables import alerts, assets, deliveries, webhooks
from trafolens.store.statements import Page, fetch_page, find_row

logger = logging.getLogger(__name__)

_SECRET_PREFIX = "whsec_"
_TURN_S = 5


class WebhookRequest(Schema):
    """Where to send alerts that are raised from now on."""

    url: AnyHttpUrl = Field(max_length=2000)
    least_severity: Severity = "warning"
    enabled: bool = True


class Webhook(Schema):
    """A receiver, and how it is doing."""

    id: str
    url: str
    least_severity: Severity
    enabled: bool
    created_at: datetime
    secret: str | None = Field(default=None, description="Signs each message. Shown only when it is made.")
    delivered: int = 0
    waiting: int = 0
    given_up: int = 0
    last_error: str | None = Field(default=None, description="Of a message that has not arrived.")


def add_webhook(engine: Engine, actor: str, request: WebhookRequest, now: datetime) -> Webhook:
    """Add a receiver with a new secret."""
    if request.url.username or request.url.password:
        raise InputError("Leave out the name and password. Check each message's signature instead.", "url")
    check_host(request.url.host or "", "url")
    row = request.model_dump(mode="json") | {
        "id": secrets.token_hex(8),
        "secret": _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode(),
        "created_at": now,
    }
    with writing(engine, SETTINGS) as connection:
        if connection.execute(select(func.count()).select_from(webhooks)).scalar_one() >= limits.WEBHOOKS:
            raise LimitError(f"There may be {limits.WEBHOOKS} webhooks. Delete one first.")
        connection.execute(insert(webhooks).values(row))
        audit.record(connection, actor, "webhook.create", f"{row['id']} {request.url.host}")
    return Webhook(**row)


def list_webhooks(engine: Engine, limit: int, offset: int) -> Page[Webhook]:
    """List the receivers, latest first, without their secrets."""
    sent = deliveries.c
    query = (
        select(
            *(column for column in webhooks.c if column.name != "secret"),
            func.count(sent.delivered_at).label("delivered"),
            func.count(sent.due_at).label("waiting"),
            (func.count(sent.alert_id) - func.count(sent.delivered_at) - func.count(sent.due_at)).label(
                "given_up"
            ),
            func.max(sent.error).label("last_error"),
        )
        .outerjoin_from(webhooks, deliveries)
        .group_by(webhooks.c.id)
        .order_by(webhooks.c.created_at.desc())
    )
    with engine.connect() as connection:
        total, rows = fetch_page(connection, query, limit, offset)
    return Page(total=total, items=[Webhook(**row) for row in rows])


def delete_webhook(engine: Engine, actor: str, webhook: str) -> Deleted:
    """Delete a receiver and the messages that wait for it."""
    with writing(engine, SETTINGS) as connection:
        row = find_row(connection, webhooks, webhook)
        if row is None:
            raise NotFoundError("There is no such webhook. GET /v1/fleet/webhooks lists them.", "id")
        connection.execute(delete(webhooks).where(webhooks.c.id == row["id"]))
        audit.record(connection, actor, "webhook.delete", row["id"])
    return Deleted(deleted=1)


def signature_headers(secret: str, message_id: str, body: bytes, now: datetime) -> dict[str, str]:
    """Sign as Standard Webhooks does: HMAC-SHA256 of the id, the time and the body."""
    timestamp = str(int(now.timestamp()))
    key = base64.b64decode(secret.removeprefix(_SECRET_PREFIX))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return {"webhook-id": message_id, "webhook-timestamp": timestamp, "webhook-signature": signature}


def deliver_due(engine: Engine, clock: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
    """Send the messages that are due, each receiver on its own thread so that a dead one delays no other."""
    waiting = select(deliveries.c.webhook_id).where(is_due(deliveries, clock()))
    with engine.connect() as connection:
        receivers = connection.execute(select(webhooks).where(webhooks.c.id.in_(waiting))).all()
    if receivers:
        with ThreadPoolExecutor(len(receivers)) as pool:
            list(pool.map(lambda receiver: _deliver_to(engine, receiver, clock), receivers))


def _deliver_to(engine: Engine, receiver: Row[*tuple[Any, ...]], clock: Callable[[], datetime]) -> None:
    ours, started = deliveries.c.webhook_id == receiver.id, clock()
    query = (
        select(alerts, deliveries.c.attempts, assets.c.simulated)
        .select_from(deliveries.join(alerts).outerjoin(assets))
        .where(ours, is_due(deliveries, started))
        .order_by(deliveries.c.attempts, alerts.c.severity, alerts.c.raised_at)
        .limit(200)
    )
    with engine.connect() as connection:
        messages = connection.execute(query).mappings().all()
    with urllib3.PoolManager(retries=False, timeout=urllib3.Timeout(total=limits.SENDING_TIMEOUT_S)) as http:
        for message in messages:
            error, now = _post(http, receiver, message, clock()), clock()
            outcome = after_attempt(message["attempts"], error, now)
            with engine.begin() as connection:
                connection.execute(
                    update(deliveries).where(ours, deliveries.c.alert_id == message["id"]).values(outcome)
                )
            if error:
                logger.warning("Webhook %s did not take an alert: %s", receiver.id, error)
            if error or (now - started).total_seconds() > _TURN_S:
                return


def _post(
    http: urllib3.PoolManager, receiver: Row[*tuple[Any, ...]], row: Mapping[Any, Any], now: datetime
) -> str | None:
    """Return why a message did not arrive, or None."""
    data = alert_from_row(row).model_dump(mode="json") | {"simulated": bool(row["simulated"])}
    body = orjson.dumps({"type": f"alert.{row['kind']}", "timestamp": data["raised_at"], "data": data})
    headers = {"content-type": "application/json", **signature_headers(receiver.secret, row["id"], body, now)}
    try:
        response = http.request(
            "POST", receiver.url, body=body, headers=headers, redirect=False, preload_content=False
        )
    except urllib3.exceptions.HTTPError as error:
        return f"No answer ({type(error).__name__})."
    response.close()
    return None if 200 <= response.status < 300 else f"It answered {response.status}."
