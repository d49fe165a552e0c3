"""Giving one asset's records to another, as if they had always named it."""

from datetime import datetime

import polars as pl
from sqlalchemy import Connection, delete, insert, select, update

from trafolens.fleet.assets import find_asset
from trafolens.fleet.database import from_ms, to_ms
from trafolens.fleet.series.traces import FOR_EVER_MS
from trafolens.fleet.storage import journal
from trafolens.fleet.storage.nameplates import search_text
from trafolens.fleet.storage.readings import move_readings
from trafolens.fleet.storage.replay import erase, replay
from trafolens.fleet.storage.tags import move_tags
from trafolens.store.fleet_tables import (
    alerts,
    aliases,
    assessments,
    assets,
    events,
    own_limits,
    work,
)

# Besides those of the journal and the readings. Each is dated by its column `at`.
_DATED = (events, work)


def move_records(
    connection: Connection, source: str, target: str, now: datetime, until: datetime | None = None
) -> None:
    """Move a unit's records from before `until`, or else all of them with its nameplate."""
    until_ms = to_ms(until) if until else FOR_EVER_MS

    def renamed(_kind: str, rows: pl.DataFrame) -> pl.DataFrame:
        is_early = pl.col("at_ms") < until_ms if "at_ms" in rows else until is None
        return rows.with_columns(
            asset_id=pl.when((pl.col("asset_id") == source) & is_early)
            .then(pl.lit(target))
            .otherwise("asset_id")
        )

    journal.rewrite(connection, [source], renamed)
    move_readings(connection, source, target, until_ms)
    for table in _DATED:
        early = [table.c.at < from_ms(until_ms)] if until else []
        connection.execute(update(table).where(table.c.asset_id == source, *early).values(asset_id=target))
    connection.execute(
        update(aliases)
        .where(aliases.c.asset_id == source, aliases.c.until_ms <= until_ms)
        .values(asset_id=target)
    )
    connection.execute(delete(aliases).filter_by(name=target, asset_id=target, until_ms=FOR_EVER_MS))
    connection.execute(delete(aliases).filter_by(name=source, until_ms=until_ms))
    connection.execute(insert(aliases).values(name=source, until_ms=until_ms, asset_id=target))
    replay(connection, [source, target], now)


def absorb(connection: Connection, source: str, target: str, now: datetime) -> None:
    """Make one unit of two, or rename `source` where there is no `target` yet."""
    own = find_asset(connection, source)
    other = connection.execute(select(assets).filter_by(id=target)).first()
    if other is None:
        connection.execute(
            insert(assets).values(
                {**own._mapping, "id": target, "search_text": search_text(target, own.nameplate)}
            )
        )
        connection.execute(update(assessments).filter_by(asset_id=source).values(asset_id=target))
    else:
        fed_at = max(filter(None, (own.fed_at, other.fed_at)), default=None)
        connection.execute(
            update(assets).filter_by(id=target).values(fed_at=fed_at, origin=other.origin or own.origin)
        )
    if not connection.scalar(select(own_limits.c.name).filter_by(scope="asset", name=target)):
        connection.execute(update(own_limits).filter_by(scope="asset", name=source).values(name=target))
    connection.execute(update(alerts).filter_by(asset_id=source).values(asset_id=target))
    move_tags(connection, source, target)
    move_records(connection, source, target, now)
    erase(connection, [source])
