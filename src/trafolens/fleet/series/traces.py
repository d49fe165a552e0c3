"""One signal's values in order of time, each time once, and their means over steps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.records.readings import split_signal

QUARTER_HOUR_MS, HOUR_MS = 900_000, 3_600_000
FOR_EVER_MS = 2**62
MEAN_DECIMALS = 4

# A reading's `tag` is the number of the file that brought it, or `FEED`. A mean's is how many it is made of.
TRACE = np.dtype([("at_ms", "<i8"), ("value", "<f8"), ("tag", "<i4")])
FEED = 0
Trace = NDArray[Any]
EMPTY: Trace = np.empty(0, TRACE)


def trace_of(at_ms: Any, value: Any, tag: Any) -> Trace:
    """Put columns together."""
    trace = np.empty(len(at_ms), TRACE)
    trace["at_ms"], trace["value"], trace["tag"] = at_ms, value, tag
    return trace


def joined(traces: Sequence[Trace]) -> Trace:
    """Join traces that follow each other."""
    if len(traces := [trace for trace in traces if len(trace)]) < 2:
        return traces[0] if traces else EMPTY
    # As bytes, since NumPy copies records field by field.
    return np.frombuffer(b"".join(np.ascontiguousarray(trace).data for trace in traces), TRACE)


def between(trace: Trace, first_ms: int, last_ms: int) -> Trace:
    """Return the values from one time up to and including another."""
    start, stop = trace["at_ms"].searchsorted((first_ms, last_ms + 1))
    return trace[start:stop]


def without(trace: Trace, at_ms: NDArray[np.int64]) -> Trace:
    """Leave out the values of these times."""
    return trace[~np.isin(trace["at_ms"], at_ms)]


def overlaid(older: Trace, newer: Trace) -> Trace:
    """Merge two traces. Where both have a time, the newer one's value counts."""
    if not len(older) or not len(newer) or older["at_ms"][-1] < newer["at_ms"][0]:
        return joined([older, newer])
    both = joined([without(older, newer["at_ms"]), newer])
    return both[both["at_ms"].argsort(kind="stable")]


def step_end_ms(at_ms: Any, step_ms: int) -> Any:
    """Return the end of the step that holds a time. A step includes its end and not its start."""
    return -(-at_ms // step_ms) * step_ms


def _step_starts(trace: Trace, step_ms: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    steps = (trace["at_ms"] - 1) // step_ms
    edges = np.flatnonzero(np.concatenate([[True], steps[1:] != steps[:-1], [True]]))
    return edges[:-1], edges[1:]


def means_of(signal: str, readings: Trace, step_ms: int) -> Trace:
    """Return each step's mean, dated by its last reading."""
    if not len(readings):
        return EMPTY
    values = readings["value"]
    # Reverse flow heats as much, and must not cancel out.
    values = np.abs(values) if split_signal(signal)[0].startswith("load_") else values
    starts, stops = _step_starts(readings, step_ms)
    means = np.add.reduceat(values, starts) / (stops - starts)
    return trace_of(readings["at_ms"][stops - 1], means.round(MEAN_DECIMALS), stops - starts)


def coarser(means: Trace, step_ms: int) -> Trace:
    """Make the means of longer steps from those of shorter ones."""
    if not len(means):
        return EMPTY
    starts, stops = _step_starts(means, step_ms)
    counts = np.add.reduceat(means["tag"], starts)
    values = np.add.reduceat(means["value"] * means["tag"], starts) / counts
    return trace_of(means["at_ms"][stops - 1], values.round(MEAN_DECIMALS), counts)


def side_by_side(
    columns: Mapping[str, tuple[NDArray[np.int64], NDArray[np.float64]]],
) -> tuple[NDArray[np.int64], dict[str, NDArray[np.float64]]]:
    """Put times and values on the times of them all, with NaN where one has none. Empty ones are left out."""
    columns = {name: column for name, column in columns.items() if len(column[0])}
    at_ms = max((own_ms for own_ms, _ in columns.values()), key=len, default=EMPTY["at_ms"])
    if others := [own_ms for own_ms, _ in columns.values() if not np.array_equal(own_ms, at_ms)]:
        at_ms = np.sort(np.concatenate([at_ms, *others]), kind="stable")
        at_ms = at_ms[np.append(True, at_ms[1:] != at_ms[:-1])]
    aligned = {}
    for name, (own_ms, values) in columns.items():
        aligned[name] = np.full(len(at_ms), np.nan)
        aligned[name][slice(None) if len(own_ms) == len(at_ms) else at_ms.searchsorted(own_ms)] = values
    return at_ms, aligned


def traces_by_signal(frame: pl.DataFrame) -> dict[tuple[str, str], Trace]:
    """Split rows of `asset_id`, `quantity`, `at_ms`, `value` and `file` by their asset and signal."""
    if frame.is_empty():
        return {}
    frame = frame.sort("asset_id", "quantity", "at_ms")
    whole = trace_of(frame["at_ms"], frame["value"], frame["file"].fill_null(FEED))
    sizes = frame.group_by("asset_id", "quantity", maintain_order=True).len()
    stops = sizes["len"].cum_sum().to_list()
    return {
        (asset, name): whole[stop - size : stop]
        for (asset, name, size), stop in zip(sizes.iter_rows(), stops, strict=True)
    }


def frame_of(traces: dict[tuple[str, str], Trace]) -> pl.DataFrame:
    """Undo `traces_by_signal`."""
    names = pl.DataFrame(list(traces), dict.fromkeys(["asset_id", "quantity"], pl.String), orient="row")
    whole = joined(list(traces.values()))
    rows = np.repeat(np.arange(len(traces)), [len(trace) for trace in traces.values()] or 0)
    columns = {"at_ms": whole["at_ms"], "value": whole["value"], "file": whole["tag"].astype(np.int64)}
    return names[rows].hstack(pl.DataFrame(columns))
