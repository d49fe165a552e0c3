"""Finding, writing and removing readings by their key, be they fresh or packed.

Frames here have the columns of `KEY`, and where they carry values, `value` and `file`.
"""

from functools import cache
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    Select,
    Text,
    bindparam,
    cast,
    column,
    delete,
    func,
    literal,
    literal_column,
    select,
    true,
    update,
)

from trafolens.fleet.database import among, among_listed, append, fetch_frame, listed
from trafolens.fleet.series import traces
from trafolens.fleet.series.blocks import Blocks, Head
from trafolens.store.reading_tables import heads, readings

SIGNAL = ["asset_id", "quantity"]
KEY = [*SIGNAL, "at_ms"]

# Values this close together are looked up as one span for all units, which is cheaper than one for each.
_NEAR_MS = 5 * 60_000
_STRETCHES = 16
# From so many values of one signal on, blocks are quicker to write than rows.
_BULK_ROWS = 1_000
_STORED = pl.Schema(
    {
        **dict.fromkeys(SIGNAL, pl.String),
        "at_ms": pl.Int64,
        "value": pl.Float64,
        "file": pl.Int64,
        "is_fresh": pl.Boolean,
    }
)
_SPANS = select(*heads.c["asset_id", "quantity", "first_ms", "last_ms"])
_SAME_READING = [readings.c[name] == bindparam(f"old_{name}") for name in KEY]


@cache
def _fresh_between(dialect: str) -> Select[*tuple[Any, ...]]:
    span = readings.c.at_ms.between(bindparam("first"), bindparam("last"))
    return select(readings).where(among_listed(dialect, readings.c.asset_id), span)


@cache
def _heads_since(dialect: str) -> Select[*tuple[Any, ...]]:
    return _SPANS.where(among_listed(dialect, heads.c.asset_id), heads.c.last_ms >= bindparam("first"))


def stored_at(connection: Connection, keys: pl.DataFrame) -> pl.DataFrame:
    """Return the readings that have these keys, with `is_fresh`."""
    times_ms = keys["at_ms"].to_numpy()
    first_ms, last_ms = int(times_ms.min()), int(times_ms.max())
    if last_ms - first_ms > _NEAR_MS:
        fresh = fetch_frame(connection, _within(connection, keys))
    else:
        given = {"ids": listed(connection, keys["asset_id"].unique()), "first": first_ms, "last": last_ms}
        fresh = fetch_frame(connection, _fresh_between(connection.dialect.name), given)
    found = _STORED.to_frame()
    if fresh.height:
        found = fresh.select(*KEY, "value", pl.col("file").fill_null(traces.FEED), is_fresh=True)
        found = found.join(keys, on=KEY, how="semi")
        keys = keys.join(found, on=KEY, how="anti")
    packed = {
        key: _packed_at(connection, key, head, at_ms) for key, head, at_ms in _in_blocks(connection, keys)
    }
    return pl.concat([found, traces.frame_of(packed).with_columns(is_fresh=False)]) if packed else found


def _within(connection: Connection, keys: pl.DataFrame) -> Select[*tuple[Any, ...]]:
    """Cover each unit's times with a few stretches, so that a late value is looked up on its own."""

    def matching(asset: Any, first_ms: Any, last_ms: Any) -> Select[*tuple[Any, ...]]:
        return select(readings).where(
            readings.c.asset_id == asset, readings.c.at_ms.between(first_ms, last_ms)
        )

    at_ms = pl.col("at_ms")
    width_ms = ((at_ms.max() - at_ms.min()) // _STRETCHES).clip(_NEAR_MS).over("asset_id")
    parts = keys.select("asset_id", at_ms, part=at_ms // width_ms).group_by("asset_id", "part")
    stretches = parts.agg(first_ms=at_ms.min(), last_ms=at_ms.max()).drop("part")
    text = literal(stretches.write_json(), Text)
    if connection.dialect.name == "sqlite":
        item = func.json_each(text).table_valued("value").c.value
        return matching(*(func.json_extract(item, f"$.{name}") for name in stretches.columns))
    fields: list[Any] = [*map(column, stretches.columns, (Text, BigInteger, BigInteger))]
    rows = func.json_to_recordset(cast(text, JSON)).table_valued(*fields).render_derived(with_types=True)
    # OFFSET 0 keeps the planner from joining by a scan of the whole table.
    found = matching(*rows.c).offset(literal_column("0")).lateral()
    return select(found).select_from(rows.join(found, true()))


def _in_blocks(connection: Connection, keys: pl.DataFrame) -> list[tuple[tuple[str, str], Head, Any]]:
    """Return each signal that has keys within the span of its blocks, with its head and their times."""
    if keys.is_empty():
        return []
    given = {"ids": listed(connection, keys["asset_id"].unique()), "first": keys["at_ms"].min()}
    spans = fetch_frame(connection, _heads_since(connection.dialect.name), given)
    if spans.is_empty():
        return []
    inside = keys.join(spans, on=SIGNAL).filter(pl.col("at_ms").is_between("first_ms", "last_ms"))
    wanted = traces.traces_by_signal(inside.select(*KEY, value=0.0, file=traces.FEED))
    query = _SPANS.add_columns(heads.c.tail).where(
        among(connection, heads.c.asset_id, {asset for asset, _ in wanted})
    )
    return [
        (key, Head.of(row), wanted[key]["at_ms"])
        for row in connection.execute(query).all()
        if (key := (row.asset_id, row.quantity)) in wanted
    ]


def _packed_at(connection: Connection, key: tuple[str, str], head: Head, at_ms: Any) -> traces.Trace:
    near = head.tail
    if len(early_ms := at_ms[at_ms < near["at_ms"][0]]):
        near = traces.joined([Blocks(connection, *key).read(int(early_ms[0]), int(early_ms[-1])), near])
    rows = near["at_ms"].searchsorted(at_ms).clip(max=len(near) - 1)
    return np.asarray(near[rows[near["at_ms"][rows] == at_ms]])


def put(connection: Connection, rows: pl.DataFrame, stored: pl.DataFrame) -> None:
    """Write readings, in the place of those that `stored_at` has found."""
    rows = rows.select(*KEY, "value", pl.when(pl.col("file") != traces.FEED).then("file"))
    if stored.height and (fresh := stored.filter("is_fresh")).height:
        if (known := rows.join(fresh, on=KEY, how="semi")).height:
            connection.execute(update(readings).where(*_SAME_READING), _as_parameters(known))
        rows = rows.join(fresh, on=KEY, how="anti", maintain_order="left")
    if (
        rows.height >= _BULK_ROWS
        and (is_bulk := rows.select(pl.len().over(SIGNAL))["len"] >= _BULK_ROWS).any()
    ):
        for key, trace in traces.traces_by_signal(rows.filter(is_bulk)).items():
            Blocks(connection, *key).add(trace)
        rows = rows.filter(~is_bulk)
    append(connection, readings, rows)


def remove(connection: Connection, stored: pl.DataFrame) -> None:
    """Delete readings that have `is_fresh`, and any packed ones that they hide."""
    if (fresh := stored.filter("is_fresh")).height:
        connection.execute(delete(readings).where(*_SAME_READING), _as_parameters(fresh.select(KEY)))
    for key, _, at_ms in _in_blocks(connection, stored.select(KEY)):
        Blocks(connection, *key).remove(int(at_ms[0]), int(at_ms[-1]), np.ascontiguousarray(at_ms))


def remove_span(connection: Connection, blocks: Blocks, first_ms: int, last_ms: int) -> None:
    """Delete a signal's readings from one time up to and including another."""
    own = delete(readings).filter_by(asset_id=blocks.asset, quantity=blocks.name)
    connection.execute(own.where(readings.c.at_ms.between(first_ms, last_ms)))
    blocks.remove(first_ms, last_ms)


def _as_parameters(rows: pl.DataFrame) -> list[dict[str, Any]]:
    return rows.rename({name: f"old_{name}" for name in KEY}).to_dicts()
