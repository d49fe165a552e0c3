"""What new readings ask of the next assessment: how soon it comes, and how much it does again."""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cache

import orjson
import polars as pl
from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    DateTime,
    Text,
    bindparam,
    case,
    cast,
    column,
    func,
    update,
)
from sqlalchemy.sql.dml import ReturningUpdate

from trafolens.fleet.assets import READINGS_DELAY, Change, mark_changed, marking
from trafolens.fleet.database import DAY_MS, EPOCH, among, to_ms
from trafolens.fleet.series.packing import FRESH_FOR
from trafolens.records.quantities import GASES
from trafolens.records.readings import split_signal
from trafolens.store.fleet_tables import assets
from trafolens.store.tables import UtcTime

_BACKFILL_MS = 2 * DAY_MS
# Of one unit: about what a live feed brings between two packings.
_MANY_VALUES = 300
# Old values among the fresh ones make every reader pass over the hourly means since then.
_LATE_STAY = timedelta(seconds=10)
# Not the epoch itself, which marks a unit that was never packed.
_LONG_DUE = EPOCH + timedelta(seconds=10)


def midnight_ms(now: datetime) -> int:
    """Return the start of the day in UTC. Ageing and duty take in the readings before it."""
    return to_ms(now) // DAY_MS * DAY_MS


@cache
def _marking_each(dialect: str, is_feed: bool) -> ReturningUpdate[str, str | None]:
    """Make the one statement that a push needs for its units.

    `spans` gives each one's `newest` time, and as `past_ms` its first time if that is of a past day.
    """
    spans, is_sqlite = bindparam("spans", type_=Text), dialect == "sqlite"
    pairs = func.json_each(spans if is_sqlite else cast(spans, JSON))
    each = pairs.table_valued("key", column("value", JSON))
    at = each.c.value["newest"].as_string()
    at = at if is_sqlite else cast(at, DateTime)
    past_ms, known_ms = cast(each.c.value["past_ms"].as_string(), BigInteger), assets.c.changed_from_ms
    is_first = assets.c.watch.is_(None) & (assets.c.pending < int(Change.RECORDS))
    return (
        marking(Change.READINGS, is_first)
        .where(assets.c.id == each.c.key)
        .values(
            pack_at=func.coalesce(assets.c.pack_at, bindparam("packing", type_=UtcTime)),
            changed_from_ms=case((past_ms < known_ms, past_ms), else_=func.coalesce(known_ms, past_ms)),
            pressing_revision=case(
                (is_first | past_ms.is_not(None), assets.c.revision + 1), else_=assets.c.pressing_revision
            ),
            **({"fed_at": case((assets.c.fed_at > at, assets.c.fed_at), else_=at)} if is_feed else {}),
        )
        .returning(assets.c.id, assets.c.watch)
    )


def note_readings(connection: Connection, written: pl.DataFrame, now: datetime, *, is_feed: bool) -> None:
    """Mark the units of readings that have been written."""
    newest = pl.from_epoch(pl.max("at_ms"), "ms").dt.strftime("%F %T%.6f")
    spans = written.group_by("asset_id").agg(pl.len(), first_ms=pl.min("at_ms"), newest=newest)
    today_ms = midnight_ms(now)
    by_unit = {
        asset: {"newest": newest, "past_ms": first_ms if first_ms <= today_ms else None}
        for asset, _, first_ms, newest in spans.iter_rows()
    }
    times = {
        "spans": orjson.dumps(by_unit).decode(),
        "soon": now + READINGS_DELAY,
        "packing": now + FRESH_FOR,
    }
    marked = connection.execute(_marking_each(connection.dialect.name, is_feed), times).all()
    watches = {asset: watch for asset, watch in marked if watch}
    names = written["quantity"].unique().to_list()
    if gases := [name for name in names if split_signal(name)[0] in GASES]:
        gassing = written.filter(pl.col("quantity").is_in(gases))["asset_id"].unique()
        mark_changed(connection, gassing, Change.GASES, now)
    if watches and (alarming := _past_their_watch(written, watches)):
        mark_changed(connection, alarming, Change.READINGS, now, is_urgent=True)
    if written.height >= _MANY_VALUES and len(ids := spans.filter(pl.col("len") >= _MANY_VALUES)["asset_id"]):
        _pack_soon(connection, ids, now)
    if len(backfilled := spans["asset_id"].filter(spans["first_ms"] < to_ms(now) - _BACKFILL_MS)):
        mark_changed(connection, backfilled, Change.RECORDS, now)
        _pack_soon(connection, backfilled, now)


def _pack_soon(connection: Connection, ids: pl.Series, now: datetime) -> None:
    chosen = (among(connection, assets.c.id, ids), assets.c.pack_at > now + _LATE_STAY)
    connection.execute(update(assets).where(*chosen).values(pack_at=now + _LATE_STAY))


def _past_their_watch(written: pl.DataFrame, watches: dict[str, str]) -> set[str]:
    """Find the units with a reading above their watch, or of a signal that they never had."""
    # Most units share their watch with others, and most values are below every one.
    parsed, size = {text: orjson.loads(text) for text in set(watches.values())}, pl.col("value").abs().max()
    highest = written.group_by("quantity").agg(size).rows()
    if all(peak <= watch.get(name, -1) for watch in parsed.values() for name, peak in highest):
        return set()
    return {
        asset
        for asset, name, peak in written.group_by("asset_id", "quantity").agg(size).iter_rows()
        if asset in watches and peak > parsed[watches[asset]].get(name, -1)
    }


def note_rewritten(connection: Connection, ids: Collection[str]) -> None:
    """Have the next assessment of these units pack their readings, and take all of them in again."""
    connection.execute(
        update(assets).where(among(connection, assets.c.id, ids)).values(changed_from_ms=0, pack_at=_LONG_DUE)
    )
