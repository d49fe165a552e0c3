"""Noticing that a model was promoted or rolled back, so that no unit keeps another version's verdict."""

from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, delete, insert, select

from trafolens.fleet.assets import Change, mark_with
from trafolens.registry.folder import DEFAULT
from trafolens.registry.live import LiveModels
from trafolens.store.fleet_tables import assets, events, models_used


def follow_versions(engine: Engine, live: LiveModels[Any], now: datetime) -> None:
    """Ask for a new assessment of the units whose model is served in another version than when last seen."""
    kind = live.kind.name
    with engine.connect() as connection:
        seen = {row.name: row.version for row in connection.execute(select(models_used).filter_by(kind=kind))}
    for status in (status for status in live.statuses() if seen.get(status.name) != status.version):
        chosen = assets.c.nameplate[f"{kind}_model"].as_string()
        uses = chosen == status.name
        # A unit that names no thermal model has its heat run's, and not the default.
        if status.name == DEFAULT and kind != "thermal":
            uses |= chosen.is_(None)
        if kind == "oltc":
            uses &= assets.c.id.in_(select(events.c.asset_id).filter_by(kind="tap_change"))
        note = partial(_note_version, kind, status.name, status.version, status.name in seen)
        mark_with(engine, note, uses, Change.MODELS, now)


def _note_version(kind: str, name: str, version: str | None, was_seen: bool, connection: Connection) -> bool:
    connection.execute(delete(models_used).filter_by(kind=kind, name=name))
    connection.execute(insert(models_used).values(kind=kind, name=name, version=version))
    return was_seen
