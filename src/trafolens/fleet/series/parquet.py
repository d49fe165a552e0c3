"""A trace as Parquet, without any loss. What is written here stays in users' databases and backups.

Times are kept as differences. So are values that have few decimals, as whole numbers. Converting a unit of
measure leaves such a value a few bits off, so `bits_off` holds the rest, which is mostly 0.
"""

import io
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.fleet.series.traces import Trace, trace_of

_SCALES = 10.0 ** np.arange(9)
_CHANGE = "change_at_decimal_"
_SAMPLED, _LEAST_SHARE = 200, 0.9


def to_parquet(trace: Trace) -> bytes:
    """Write a trace that is not empty."""
    columns = {"step_ms": np.diff(trace["at_ms"], prepend=0), "tag": np.ascontiguousarray(trace["tag"])}
    file, values = io.BytesIO(), np.ascontiguousarray(trace["value"])
    pl.DataFrame(columns | _narrowest(values)).write_parquet(file, statistics=False)
    return file.getvalue()


def _narrowest(values: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
    scaled = values[:: len(values) // _SAMPLED + 1, None] * _SCALES
    is_whole = np.abs(scaled - np.rint(scaled)) <= 1e-14 * np.abs(scaled)
    fitting = (is_whole.mean(axis=0) >= _LEAST_SHARE) & (np.abs(values).max() * _SCALES < 2**30)
    if not fitting.any():
        single = values.astype(np.float32)
        return {"value": single if (single == values).all() else values}
    decimals = int(fitting.argmax())
    whole = np.rint(values * _SCALES[decimals]).astype(np.int32)
    bits_off = values.view(np.int64) - (whole / _SCALES[decimals]).view(np.int64)
    changes = {f"{_CHANGE}{decimals}": np.diff(whole, prepend=np.int32(0))}
    return changes | {"bits_off": bits_off} if bits_off.any() else changes


def from_parquet(content: bytes) -> Trace:
    """Undo `to_parquet`."""
    step_ms, tag, stored, *bits_off = pl.read_parquet(content, parallel="none").get_columns()
    values = stored.to_numpy()
    if stored.name.startswith(_CHANGE):
        values = values.cumsum() / _SCALES[int(stored.name.removeprefix(_CHANGE))]
    if bits_off:
        values = (values.view(np.int64) + bits_off[0].to_numpy()).view(np.float64)
    return trace_of(step_ms.to_numpy().cumsum(), values, tag.to_numpy())
