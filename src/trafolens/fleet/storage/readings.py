"""Storing readings. A later value for the same time replaces the first.

Each reading knows the file that brought it. What a file repeats or replaces goes into the journal, from where
it takes the place of a reading whose file is undone. A feed's readings cannot be undone.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import Connection, Select, insert, select

from trafolens.fleet.database import fetch_frame
from trafolens.fleet.series import traces
from trafolens.fleet.series.blocks import RAW, Blocks
from trafolens.fleet.series.packing import pack_held
from trafolens.fleet.series.signals import signals_of
from trafolens.fleet.series.traces import FEED
from trafolens.fleet.storage import journal
from trafolens.fleet.storage.keyed_readings import KEY, put, remove, remove_span, stored_at
from trafolens.fleet.storage.reading_changes import note_readings, note_rewritten
from trafolens.records.readings import split_signal
from trafolens.store.reading_tables import blocks, reading_files, readings

KIND = "readings"


def store_readings(
    connection: Connection, frame: pl.DataFrame, import_id: str | None, now: datetime
) -> tuple[int, pl.DataFrame]:
    """Store a `value` for each `KEY`, of a file or else of a feed. The caller holds their units.

    Return how many are new, and those that replace a `value_old`.
    """
    file = FEED
    if import_id:
        numbered = insert(reading_files).values(import_id=import_id).returning(reading_files.c.number)
        file = connection.execute(numbered).scalar_one()
    new = written = frame
    changed = frame.clear()
    if (stored := stored_at(connection, frame.select(KEY))).height:
        new = frame.join(stored, on=KEY, how="anti", maintain_order="left")
        known = frame.join(stored, on=KEY, suffix="_old", maintain_order="left")
        differs, of_a_file = pl.col("value") != pl.col("value_old"), pl.col("file") != FEED
        changed = known.filter(differs)
        if import_id:
            repeated = known.filter(~differs & of_a_file).select(*KEY, "value")
            journal.record(connection, KIND, repeated, import_id)
            _keep_versions(connection, changed.select(*KEY, "file", value="value_old"), file)
        written = pl.concat(
            [new, (changed if import_id else known.filter(differs | of_a_file))[frame.columns]]
        )
    if written.height:
        put(connection, written.with_columns(file=pl.lit(file, pl.Int64)), stored)
        note_readings(connection, written, now, is_feed=not import_id)
    return new.height, changed


def _keep_versions(connection: Connection, rows: pl.DataFrame, replaced_by: int = 0) -> None:
    """Journal readings under their files' imports. A feed's ranks just before the file that replaces it."""
    for (file,), own in rows.partition_by("file", as_dict=True).items():
        if file == FEED:
            journal.record(connection, KIND, own.select(*KEY, "value", rank=replaced_by - 0.5))
        else:
            owner = connection.scalar(select(reading_files.c.import_id).filter_by(number=file))
            journal.record(connection, KIND, own.select(*KEY, "value"), owner)


def _latest_versions(connection: Connection, keys: pl.DataFrame) -> pl.DataFrame:
    """Return the journal's latest reading for each of these keys that has one."""
    numbers = {row.import_id: row.number for row in connection.execute(select(reading_files))}
    latest = keys.select(*KEY, value=0.0, file=pl.lit(FEED, pl.Int64), rank=0.0).clear()
    for owner, rows in journal.owned_entries(connection, KIND, keys["asset_id"].unique()):
        file = numbers[owner] if owner else FEED
        rank = pl.lit(float(file)) if owner else pl.col("rank")
        own = rows.join(keys, on=KEY, how="semi").select(
            *KEY, "value", file=pl.lit(file, pl.Int64), rank=rank
        )
        latest = pl.concat([latest, own]).sort("rank", maintain_order=True).unique(KEY, keep="last")
    return latest


def _file_of(connection: Connection, import_id: str) -> int | None:
    file: int | None = connection.scalar(select(reading_files.c.number).filter_by(import_id=import_id))
    return file


def _blocks_of(file: int) -> Select[*tuple[Any, ...]]:
    return select(*blocks.c["asset_id", "quantity", "first_ms", "last_ms"]).where(
        blocks.c.step_ms == RAW, blocks.c.first_file <= file, blocks.c.last_file >= file
    )


def units_with_readings(connection: Connection, import_id: str) -> set[str]:
    """Return the units that may have readings of an import."""
    if (file := _file_of(connection, import_id)) is None:
        return set()
    # One statement sees one moment, so packing cannot hide a unit from it.
    fresh = select(readings.c.asset_id).filter_by(file=file)
    return set(connection.scalars(fresh.union(_blocks_of(file).with_only_columns(blocks.c.asset_id))))


def take_back_readings(connection: Connection, import_id: str, held: Collection[str]) -> set[str]:
    """Remove an import's readings, once its entries are out of the journal. Return their assets."""
    if (file := _file_of(connection, import_id)) is None:
        return set()
    holding, named = _blocks_of(file), set()
    for asset in set(fetch_frame(connection, holding)["asset_id"]).intersection(held):
        # A fresh reading may hide one of this file's.
        pack_held(connection, asset)
        spans = fetch_frame(connection, holding.filter_by(asset_id=asset)).group_by("quantity")
        for name, first_ms, last_ms in spans.agg(pl.min("first_ms"), pl.max("last_ms")).iter_rows():
            trace = Blocks(connection, asset, name).read(first_ms, last_ms)
            lost = traces.frame_of({(asset, name): trace[trace["tag"] == file]})
            named |= _replace_by_versions(connection, lost.with_columns(is_fresh=False))
    lost = fetch_frame(connection, select(readings).filter_by(file=file))
    return named | _replace_by_versions(connection, lost.with_columns(is_fresh=True))


def _replace_by_versions(connection: Connection, lost: pl.DataFrame) -> set[str]:
    if lost.is_empty():
        return set()
    versions = _latest_versions(connection, lost)
    remove(connection, lost)
    put(connection, versions, lost.clear())
    note_rewritten(connection, ids := set(lost["asset_id"].unique()))
    return ids


def erase_readings(
    connection: Connection, asset: str, quantity: str | None, first_ms: int, last_ms: int
) -> int:
    """Delete a span of a unit's readings, from the journal too, and count them."""
    doomed = (pl.col("asset_id") == asset) & pl.col("at_ms").is_between(first_ms, last_ms)
    if quantity:
        doomed &= pl.col("quantity").str.split(" ").list.first() == quantity
    journal.rewrite(connection, [asset], lambda kind, rows: rows.filter(~doomed) if kind == KIND else rows)
    count = 0
    for name, signal in signals_of(connection, asset).items():
        if quantity in (None, split_signal(name)[0]):
            count += int(signal.means(traces.HOUR_MS, first_ms, last_ms)["tag"].sum())
            remove_span(connection, signal.blocks, first_ms, last_ms)
    note_rewritten(connection, [asset])
    return count


def move_readings(connection: Connection, source: str, target: str, until_ms: int) -> None:
    """Move the readings from before a time, once the journal names the target for them.

    Where both units have one for a time, a feed's goes before a file's, and the target's feed first.
    """
    for name, signal in signals_of(connection, source).items():
        if (rows := traces.frame_of({(target, name): signal.between(0, until_ms - 1)})).is_empty():
            continue
        remove_span(connection, signal.blocks, 0, until_ms - 1)
        stored = stored_at(connection, rows.select(KEY))
        rows = rows.join(stored.filter(file=FEED), on=KEY, how="anti")
        if (rivals := rows.filter(pl.col("file") != FEED).join(stored, on=KEY, how="semi")).height:
            _keep_versions(connection, rivals)
            _keep_versions(connection, stored.join(rivals, on=KEY, how="semi"))
            latest = _latest_versions(connection, rivals).drop("rank")
            rows = pl.concat([rows.join(rivals, on=KEY, how="anti"), latest])
        put(connection, rows, stored)
    note_rewritten(connection, [source, target])
