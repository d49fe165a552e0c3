"""What new readings ask of the next assessment: how soon it comes, and how much it does again."""

from collections.abc import Collection
from datetime import datetime

import orjson
import polars as pl
from sqlalchemy import Connection, bindparam, func, select, update

from trafolens.fleet.assets import Change, mark_changed
from trafolens.fleet.database import DAY_MS, among, to_ms
from trafolens.records.quantities import GASES
from trafolens.records.readings import split_signal
from trafolens.store.fleet_tables import assets

_BACKFILL_MS = 2 * DAY_MS
_FROM = bindparam("from_ms", type_=assets.c.changed_from_ms.type)
_CHANGED_FROM = (
    update(assets)
    .where(assets.c.id == bindparam("asset"), func.coalesce(assets.c.changed_from_ms > _FROM, True))
    .values(changed_from_ms=_FROM)
)


def midnight_ms(now: datetime) -> int:
    """Return the start of the day in UTC. Ageing and duty take in the readings before it."""
    return to_ms(now) // DAY_MS * DAY_MS


def note_readings(connection: Connection, written: pl.DataFrame, spans: pl.DataFrame, now: datetime) -> None:
    """Mark the units of these readings. `spans` has each one's `first_ms`."""
    mark_changed(connection, spans["asset_id"], Change.READINGS, now)
    peaks = written.group_by("asset_id", "quantity").agg(pl.col("value").abs().max())
    if gases := [name for name in peaks["quantity"].unique() if split_signal(name)[0] in GASES]:
        mark_changed(connection, peaks.filter(pl.col("quantity").is_in(gases))["asset_id"], Change.GASES, now)
    if alarming := _past_their_watch(connection, peaks, spans["asset_id"]):
        mark_changed(connection, alarming, Change.READINGS, now, is_urgent=True)
    if (earlier := spans.filter(pl.col("first_ms") <= midnight_ms(now))).is_empty():
        return
    connection.execute(_CHANGED_FROM, earlier.select(asset="asset_id", from_ms="first_ms").to_dicts())
    named = among(connection, assets.c.id, earlier["asset_id"])
    connection.execute(update(assets).where(named).values(pressing_revision=assets.c.revision))
    if (backfilled := earlier.filter(pl.col("first_ms") < to_ms(now) - _BACKFILL_MS)).height:
        mark_changed(connection, backfilled["asset_id"], Change.RECORDS, now)


def _past_their_watch(connection: Connection, peaks: pl.DataFrame, ids: pl.Series) -> set[str]:
    query = select(assets.c.id, assets.c.watch).where(
        among(connection, assets.c.id, ids), assets.c.watch.is_not(None)
    )
    watches = {asset: orjson.loads(watch) for asset, watch in connection.execute(query)}
    return {
        asset
        for asset, name, peak in (peaks.iter_rows() if watches else ())
        if asset in watches and peak > watches[asset].get(name, peak)
    }


def note_rewritten(connection: Connection, ids: Collection[str]) -> None:
    """Have the next assessment of these units take in all their readings again."""
    connection.execute(update(assets).where(among(connection, assets.c.id, ids)).values(changed_from_ms=0))
