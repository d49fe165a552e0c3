"""Any number of stored readings as a wide table, a page at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Connection, Engine, Select, select, union

from trafolens.fleet.series import traces
from trafolens.fleet.series.blocks import Blocks
from trafolens.fleet.series.packing import NEVER_PACKED, pack_units
from trafolens.fleet.series.signals import Signals, load_signals
from trafolens.records.quantities import GASES, SIGNALS
from trafolens.records.readings import split_signal
from trafolens.store.fleet_tables import assets
from trafolens.store.reading_tables import heads, readings

_PAGE_VALUES, _UNITS_AT_ONCE = 500_000, 200


def reading_pages(
    engine: Engine, ids: Select[*tuple[Any, ...]], first_ms: int, last_ms: int
) -> Iterator[pl.DataFrame]:
    """Give one or more frames of `asset_id`, `at_ms` and each signal, in order of asset and time.

    No connection is held between pages, so a slow reader holds nothing up.
    """
    chosen = ids.subquery().c.id
    fresh = select(*readings.c["asset_id", "quantity"]).where(readings.c.at_ms.between(first_ms, last_ms))
    packed = select(*heads.c["asset_id", "quantity"]).where(
        heads.c.first_ms <= last_ms, heads.c.last_ms >= first_ms
    )
    query = union(*(one.where(one.selected_columns.asset_id.in_(select(chosen))) for one in (fresh, packed)))
    with engine.connect() as connection:
        found = connection.execute(query).all()
        unpacked = connection.scalars(
            select(assets.c.id).where(NEVER_PACKED, assets.c.id.in_(select(chosen)))
        ).all()
    # Just after an upgrade, years of rows would not fit in memory.
    pack_units(engine, unpacked)
    order = [*SIGNALS, *GASES]
    names = sorted({name for _, name in found}, key=lambda name: (order.index(split_signal(name)[0]), name))
    schema = pl.Schema({"asset_id": pl.String, "at_ms": pl.Int64, **dict.fromkeys(names, pl.Float64)})
    units = sorted({asset for asset, _ in found})
    if not units:
        yield schema.to_frame()
    for start in range(0, len(units), _UNITS_AT_ONCE):
        with engine.connect() as connection:
            signals = load_signals(connection, units[start : start + _UNITS_AT_ONCE])
            pages = list(_pages(signals, first_ms, last_ms))
        for page in pages:
            with engine.connect() as connection:
                frames = [_wide(connection, signals[asset], schema, *span) for asset, *span in page]
            yield pl.concat([schema.to_frame(), *frames], rechunk=True)


def _pages(
    signals: dict[str, Signals], first_ms: int, last_ms: int
) -> Iterator[Sequence[tuple[str, int, int]]]:
    """Give each page's assets with their spans: several small assets, or a stretch of a large one."""
    page, size = list[tuple[str, int, int]](), 0
    for asset, own in signals.items():
        hours = traces.joined([signal.means(traces.HOUR_MS, first_ms, last_ms) for signal in own.values()])
        hours = hours[hours["at_ms"].argsort()]
        filled, start_ms = (size + hours["tag"].cumsum()) // _PAGE_VALUES, first_ms
        for end_ms in np.unique(hours["at_ms"][np.diff(filled, prepend=0) > 0]).tolist():
            yield [*page, (asset, start_ms, end_ms)]
            page, start_ms = [], end_ms + 1
        page.append((asset, start_ms, last_ms))
        size = (size + int(hours["tag"].sum())) % _PAGE_VALUES
    yield page


def _wide(
    connection: Connection, signals: Signals, schema: pl.Schema, first_ms: int, last_ms: int
) -> pl.DataFrame:
    asset = next(iter(signals.values())).blocks.asset
    own = {
        name: replace(signal, blocks=Blocks(connection, asset, name)).between(first_ms, last_ms)
        for name, signal in signals.items()
        if name in schema
    }
    at_ms, columns = traces.side_by_side({name: (one["at_ms"], one["value"]) for name, one in own.items()})
    missing = np.full(len(at_ms), np.nan)
    values = {name: columns.get(name, missing) for name in schema.names()[2:]}
    frame = pl.DataFrame({"at_ms": at_ms, **values}, nan_to_null=True)
    return frame.select(pl.repeat(asset, len(at_ms), dtype=pl.String).alias("asset_id"), pl.all())
