"""What webhooks and email share: where a message may go, and when it is tried again."""

import ipaddress
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Table, or_

from trafolens.errors import InputError
from trafolens.fleet.limits import SENDING_ATTEMPTS
from trafolens.store.leases import has_come

_FIRST_RETRY_S, _LONGEST_RETRY_S = 5, 6 * 3600


def check_host(host: str, field: str) -> None:
    """Refuse the addresses at which no receiver can be, and a cloud's metadata service is."""
    with suppress(ValueError):
        address = ipaddress.ip_address(host.strip("[]"))
        if address.is_link_local or address.is_multicast or address.is_unspecified:
            raise InputError(
                "A link-local, multicast or unspecified address is never called. Give the server's own.",
                field,
            )


def _wait(failures: int) -> timedelta:
    return timedelta(seconds=min(_FIRST_RETRY_S * 3 ** (failures - 1), _LONGEST_RETRY_S) if failures else 0)


def is_due(outbox: Table, now: datetime) -> ColumnElement[bool]:
    """Select the messages whose next attempt has come."""
    sent = outbox.c
    waits = [(sent.attempts == n) & has_come(sent.due_at, now, _wait(n)) for n in range(SENDING_ATTEMPTS)]
    return sent.due_at.is_not(None) & or_(*waits)


def after_attempt(earlier_attempts: int, error: str | None, now: datetime) -> dict[str, Any]:
    """Return what a message's row says after one more attempt."""
    attempts = earlier_attempts + 1
    return {
        "attempts": attempts,
        "error": error,
        "delivered_at": None if error else now,
        "due_at": now + _wait(attempts) if error and attempts < SENDING_ATTEMPTS else None,
    }
