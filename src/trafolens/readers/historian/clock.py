"""From the clock on the wall to UTC, across daylight-saving changes."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.errors import InputError
from trafolens.readers.times import Times
from trafolens.records.account import Problems

Floats = NDArray[np.float64]

SKIPPED = (
    "{} does not exist in this time zone, so the times ignore daylight saving. Leave time_zone out, or give "
    "a fixed one such as Etc/GMT-1."
)
_TWICE = "{} comes twice in this time zone, and no reading beside it shows which is meant. Add its offset."
_CONTEXT_S = 36 * 3600


def check_zone(time_zone: str | None) -> None:
    """Refuse the name of a zone that does not exist."""
    try:
        if time_zone is not None:
            pl.Series([0], dtype=pl.Datetime("us")).dt.replace_time_zone(time_zone or "?")
    except pl.exceptions.PolarsError:
        raise InputError("There is no such zone. Use a name such as Europe/Brussels.", "time_zone") from None


def utc_seconds(
    times: Times, time_zone: str | None, assets: pl.Series | None, columns: Mapping[str, Floats]
) -> tuple[Floats, NDArray[np.intp], Problems]:
    """Return seconds since 1970, the rows of an autumn hour's second pass, and those without a time.

    A time's own offset counts first, then the zone; without either it is UTC.
    """
    check_zone(time_zone)
    time_s, has_offset = times.clock_s(), ~np.isnan(times.utc_offset_s)
    np.subtract(time_s, times.utc_offset_s, out=time_s, where=has_offset)
    bare = ~has_offset & ~np.isnan(time_s)
    if time_zone is None or not bare.any():
        return time_s, np.arange(0), Problems()
    clock = pl.Series(times.clock)
    early_s, late_s = (
        _seconds(clock.dt.replace_time_zone(time_zone, ambiguous=which, non_existent="null"))
        for which in ("earliest", "latest")
    )
    twice = bare & (late_s > early_s)
    is_second = _passes(early_s, twice, assets, columns) if twice.any() else np.zeros(len(clock))
    unsure = twice & np.isnan(is_second)
    time_s = np.where(bare, np.where(is_second == 1, late_s, early_s), time_s)
    written = clock.dt.to_string("%F %T") if (unsure | (bare & np.isnan(early_s))).any() else None
    problems = Problems.where(bare & np.isnan(early_s), SKIPPED, written) + Problems.where(
        unsure, _TWICE, written
    )
    return np.where(unsure, np.nan, time_s), np.flatnonzero(is_second == 1), problems


def _seconds(clock: pl.Series) -> Floats:
    return np.asarray(clock.dt.epoch("us").to_numpy() / 1e6)


def _passes(
    early_s: Floats, twice: NDArray[np.bool_], assets: pl.Series | None, columns: Mapping[str, Floats]
) -> Floats:
    """Return 1 for a row of the second pass, 0 for one of the first, and NaN where nothing shows which.

    Each signal of each asset is followed on its own, since a file may give one after the other.
    """
    nights_s = np.unique(early_s[twice] // _CONTEXT_S) * _CONTEXT_S
    rows = pl.DataFrame({"early_s": early_s, "twice": twice}).with_row_index()
    rows = rows.with_columns(asset=pl.lit(0) if assets is None else assets)
    is_descending = np.nansum(np.sign(np.diff(early_s))) < 0
    passes = np.full(len(early_s), np.nan)
    for night_s in nights_s:
        near = np.abs(early_s - night_s - _CONTEXT_S / 2) < 1.5 * _CONTEXT_S
        for filled in [~np.isnan(values) for values in columns.values()] or [near]:
            for own in rows.filter(near & filled).partition_by("asset"):
                steps = np.sign(np.diff(own["early_s"].to_numpy())).sum()
                own = own.reverse() if steps < 0 or (steps == 0 and is_descending) else own
                index, found = (
                    own["index"].to_numpy(),
                    _one_night(own["early_s"].to_numpy(), own["twice"].to_numpy()),
                )
                passes[index] = np.where(np.isnan(passes[index]), found, passes[index])
    # A row without any value loses nothing in either pass.
    is_empty = np.logical_and.reduce([np.isnan(values) for values in columns.values()], initial=True)
    return np.where(twice & ~(is_empty & np.isnan(passes)), passes, 0)


def _one_night(early_s: Floats, twice: NDArray[np.bool_]) -> Floats:
    """Tell the passes of one signal, oldest first: by a step back of its clock, or by its neighbours."""
    passes, own_s = np.full(len(early_s), np.nan), early_s[twice]
    if not own_s.size:
        return passes
    steps_s = np.diff(own_s, prepend=-np.inf)
    if (steps_s <= 0).any():
        passes[twice] = np.logical_or.accumulate(steps_s < 0) | (steps_s == 0)
    elif not twice.all():
        passes[twice] = not (early_s < own_s[0]).any()
    return passes
