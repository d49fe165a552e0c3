"""Former names. Laboratories and historians go on using one long after a unit was renamed or moved."""

from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from trafolens.fleet.database import to_ms
from trafolens.fleet.series.traces import FOR_EVER_MS
from trafolens.fleet.transactions import read_aliases
from trafolens.store.fleet_tables import aliases


def followed(
    connection: Connection, ids: pl.Series, at_ms: pl.Series | NDArray[np.int64] | None = None
) -> pl.Series:
    """Give each row the asset that its name stood for at its time, or that it stands for now."""
    # There are few, and reading them all is quicker than naming an input's thousands of units.
    if not (known := read_aliases(connection)):
        return ids
    rows = pl.DataFrame({"name": ids}).with_columns(
        at_ms=FOR_EVER_MS - 1 if at_ms is None else pl.Series(at_ms)
    )
    former = pl.DataFrame([*map(tuple, known)], ["name", "until_ms", "asset_id"], orient="row")
    found = (
        rows.with_row_index()
        .join(former, on="name")
        .filter(pl.col("at_ms") < pl.col("until_ms"))
        .sort("until_ms")
        .unique("index", keep="first")
    )
    return ids.clone().scatter(found["index"], found["asset_id"]) if found.height else ids


def present_name(connection: Connection, asset: str, time: datetime | None = None) -> str:
    """Follow one name."""
    return str(followed(connection, pl.Series([asset]), pl.Series([to_ms(time)]) if time else None)[0])


def former_names(connection: Connection, asset: str) -> list[str]:
    """List the names that now stand for an asset."""
    query = select(aliases.c.name).filter_by(asset_id=asset, until_ms=FOR_EVER_MS).order_by(aliases.c.name)
    return list(connection.scalars(query))
