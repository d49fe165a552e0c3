"""What sources and outputs share: their row, and how they are doing."""

import secrets
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection, update

from trafolens.fleet.connectors.setup import settings
from trafolens.schema import Schema
from trafolens.store.source_tables import links
from trafolens.store.statements import upsert

State = Literal["disabled", "waiting", "connecting", "connected", "failing", "passive"]


class LinkState(Schema):
    """How a source or an output is doing."""

    state: State = Field(description="`waiting`: no connector runs it yet. `passive`: it only takes pushes.")
    error: str | None = Field(description="The latest. While it is connected, one that it has got over.")
    error_at: datetime | None
    offered_fingerprint: str | None = Field(description="OPC UA: of a certificate that was not trusted.")
    own_fingerprint: str | None = Field(description="OPC UA: of ours, which the other end has to trust.")


def state_of(row: Mapping[Any, Any], now: datetime) -> dict[str, Any]:
    """Return the fields of `LinkState`."""
    state = row["state"] if row["held_until"] and row["held_until"] > now else "waiting"
    return {
        "state": "disabled" if not row["enabled"] else "passive" if row["protocol"] == "push" else state,
        **{name: row[name] for name in ("error", "error_at")},
        **{name: row["notes"].get(name) for name in ("offered_fingerprint", "own_fingerprint")},
    }


def _restarted() -> dict[str, Any]:
    return {"revision": secrets.token_hex(8), "state": "connecting", "error": None, "error_at": None}


def save_link(connection: Connection, name: str, protocol: str, given: settings.Connection) -> None:
    """Add a link or replace its settings. Either way a connector starts it within seconds."""
    changed = _restarted() | {
        "protocol": protocol,
        "enabled": given.enabled,
        "settings": given.model_dump(mode="json", exclude={"tags"}),
    }
    first = {"token": secrets.token_hex(6), "notes": {}, "values_stored": 0, "values_rejected": 0}
    statement = upsert(connection, links).values(
        name=name, is_output=isinstance(given, settings.OutputSettings), **first, **changed
    )
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=changed))


def restart_link(connection: Connection, name: str) -> None:
    """Have a source read its tags again."""
    connection.execute(update(links).filter_by(name=name).values(_restarted()))
