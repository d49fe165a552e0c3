"""Bringing the stored records in line with a journal that has changed."""

from collections.abc import Collection, Sequence
from datetime import datetime

import polars as pl
from sqlalchemy import Connection, delete, select

from trafolens.fleet.assets import Change, mark_changed
from trafolens.fleet.database import among
from trafolens.fleet.series.signals import HAS_READINGS
from trafolens.fleet.storage import electrical, journal, nameplates, readings, samples
from trafolens.fleet.transactions import hold
from trafolens.store.fleet_tables import assets, events, own_limits, work
from trafolens.store.source_tables import tags

# By the kind of entry: what makes its records anew for some assets.
_REPLAYS = {
    nameplates.KIND: nameplates.replay_nameplates,
    samples.KIND: samples.replay_samples,
    electrical.KIND: electrical.replay_results,
}
# The tables whose rows keep an asset alive though the journal does not name it, besides its readings.
_UNJOURNALLED = (events, work, tags)


def replay(connection: Connection, ids: Collection[str], now: datetime) -> None:
    """Make anew all that the journal holds of these assets, but for their readings."""
    for one in _REPLAYS.values():
        one(connection, ids, now)
    mark_changed(connection, ids, Change.RECORDS, now)


def take_back(
    connection: Connection, owner: str, now: datetime, touched: Collection[str] = ()
) -> tuple[set[str], list[str]]:
    """Make it as if an import or some work had never come. Return its assets, and those that go with it."""
    # In this order, since a later file may meanwhile move a reading into the journal.
    reached = readings.units_with_readings(connection, owner)
    hold(connection, reached | journal.units_named_by(connection, owner))
    named = set(touched)
    for kind, frame in journal.take_out(connection, owner):
        named.update(ids := frame["asset_id"].unique())
        if kind != readings.KIND:
            _REPLAYS[kind](connection, ids, now)
    named |= readings.take_back_readings(connection, owner, reached)
    mark_changed(connection, named, Change.RECORDS, now)
    bare = select(assets.c.id).where(
        among(connection, assets.c.id, named - journal.named_assets(connection, named)),
        ~HAS_READINGS,
        *(
            ~select(table.c.asset_id).where(table.c.asset_id == assets.c.id).exists()
            for table in _UNJOURNALLED
        ),
    )
    erase(connection, gone := connection.scalars(bare).all())
    return named, list(gone)


def erase(connection: Connection, ids: Sequence[str]) -> None:
    """Delete assets with all their records, from the journal too."""
    if ids:
        journal.rewrite(connection, ids, lambda _, rows: rows.filter(~pl.col("asset_id").is_in(ids)))
        connection.execute(
            delete(own_limits).where(own_limits.c.scope == "asset", among(connection, own_limits.c.name, ids))
        )
        connection.execute(delete(assets).where(among(connection, assets.c.id, ids)))
