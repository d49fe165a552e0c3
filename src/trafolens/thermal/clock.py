"""From the clock on the wall to UTC, across daylight-saving changes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.errors import InputError
from trafolens.files.times import DateOrder, Times, parse_times
from trafolens.thermal.iec import Array
from trafolens.thermal.quality import SeriesIssue, instant, issue_at

_HOUR_S = 3600
_PIECE_ROWS = 100_000
# The Sundays on which clocks change in Europe, North America, Australia and New Zealand, as month and first
# possible day, by the shift that undoes the change.
_SUNDAYS = {-_HOUR_S: [(3, 25), (3, 8), (10, 1), (9, 24)], _HOUR_S: [(10, 25), (11, 1), (4, 1)]}


def read_times(cells: pl.Series | Sequence[Any], field: str, date_order: DateOrder | None) -> Times:
    """Read a column of text; ten times faster where it is all ISO 8601."""
    clock, offset_s = np.empty(len(cells), dtype="datetime64[us]"), np.empty(len(cells))
    # In pieces that fit the processor's cache, so that ten years cost no more per row than one.
    for start in range(0, len(cells), _PIECE_ROWS):
        rows = slice(start, start + _PIECE_ROWS)
        if (piece := _iso_times(pl.Series(cells[rows], dtype=pl.String))) is None:
            return parse_times(pl.Series(cells, dtype=pl.String), field, date_order)
        clock[rows], offset_s[rows] = piece.clock, piece.utc_offset_s
    return Times(clock, offset_s, {})


def _iso_times(text: pl.Series) -> Times | None:
    between = "T" if "T" in (text[0] or "") else " "
    whole_seconds = text.str.head(19).str.to_datetime(f"%Y-%m-%d{between}%H:%M:%S", strict=False, cache=False)
    if whole_seconds.has_nulls():
        return None
    # What follows the seconds, a fraction and an offset, is read once for each distinct ending.
    endings = text.str.slice(19)
    distinct = endings.unique()
    few = distinct.str.len_bytes().sum() < 100
    read = _remembered_endings(tuple(distinct)) if few else _endings(distinct)
    if read.problems:
        return None
    which = endings.cast(pl.Enum(distinct)).to_physical().to_numpy()
    fraction = read.clock - np.datetime64(0, "us")
    return Times(whole_seconds.to_numpy() + fraction[which], read.utc_offset_s[which], {})


def _endings(endings: Iterable[str]) -> Times:
    return parse_times("1970-01-01T00:00:00" + pl.Series(endings, dtype=pl.String), "time")


# A historian sends the same one or two endings for ever, and reading them is half of a small request's cost.
_remembered_endings = lru_cache(maxsize=64)(_endings)


def utc_seconds(
    times: Times, columns: Mapping[str, Array], time_zone: str | None, issues: list[SeriesIssue]
) -> Array:
    """Return seconds since 1970. A time's own offset counts first, then the zone, then the pattern."""
    clock = pl.Series(times.clock).cast(pl.Datetime("us"))
    if time_zone is not None:
        _check_zone(time_zone)
    clock_s = _seconds(clock)
    bare = np.isnan(times.utc_offset_s) & ~np.isnan(clock_s)
    offset_s = np.nan_to_num(times.utc_offset_s)
    if not bare.any():
        return np.asarray(clock_s - offset_s)
    if time_zone is not None:
        return np.where(bare, _in_zone(clock, time_zone, issues), clock_s - offset_s)
    if not np.isnan(times.utc_offset_s).all():
        raise InputError("Some times have an offset and some have none. Set time_zone.", "series.time")
    # Some exports put the newest row first.
    order = np.flatnonzero(bare)
    order = order[::-1] if clock_s[order[0]] > clock_s[order[-1]] else order
    if len(changes := _clock_changes(clock_s, order, columns)):
        shift_s = np.zeros(len(order))
        shift_s[changes[:, 0] + 1] = changes[:, 1]
        message = "The clock changed by an hour; later times were moved to match. Set time_zone to be sure."
        issues += issue_at("daylight_saving", "time", clock_s[order[changes[:, 0]]], message)
        clock_s[order] += shift_s.cumsum()
    return clock_s


def _seconds(clock: pl.Series) -> Array:
    return np.asarray(clock.dt.epoch("us").to_numpy() / 1e6)


def _check_zone(time_zone: str) -> None:
    try:
        pl.Series([0], dtype=pl.Datetime("us")).dt.replace_time_zone(time_zone or "?")
    except pl.exceptions.PolarsError:
        raise InputError("There is no such zone. Use a name such as Europe/Brussels.", "time_zone") from None


def _in_zone(clock: pl.Series, time_zone: str, issues: list[SeriesIssue]) -> Array:
    early_s, late_s = (
        _seconds(clock.dt.replace_time_zone(time_zone, ambiguous=which, non_existent="null"))
        for which in ("earliest", "latest")
    )
    if (skipped := np.isnan(early_s) & clock.is_not_null().to_numpy()).any():
        raise InputError(
            f"{clock[int(skipped.argmax())]} does not exist in {time_zone}, so the times ignore daylight "
            "saving. Leave time_zone out, or give a fixed one such as Etc/GMT-1.",
            "time_zone",
        )
    twice = np.flatnonzero(late_s > early_s)
    twice = twice[::-1] if early_s[0] > early_s[-1] else twice
    second_pass, latest_s = np.zeros(len(clock), dtype=np.bool_), -np.inf
    for row in twice:
        second_pass[row] = early_s[row] <= latest_s < early_s[row] + _HOUR_S
        latest_s = latest_s if second_pass[row] else early_s[row]
    issues += issue_at(
        "daylight_saving", "time", late_s[second_pass], "The hour that came twice was kept twice."
    )
    return np.where(second_pass, late_s, early_s)


def _clock_changes(clock_s: Array, order: NDArray[np.intp], columns: Mapping[str, Array]) -> NDArray[np.intp]:
    """Find where steady steps jump by an hour when clocks do: rows of place and shift."""
    steps_s = np.diff(clock_s[order])
    if len(steps_s) < 3 or not 0 < (usual_s := np.median(steps_s[:: len(steps_s) // 5_000 + 1])) <= _HOUR_S:
        return np.empty((0, 2), dtype=np.intp)
    changes: list[tuple[int, int]] = []
    for place in np.flatnonzero(np.abs(np.abs(steps_s - usual_s) - _HOUR_S) < usual_s / 2)[:10_000]:
        shift_s = _HOUR_S if steps_s[place] < usual_s else -_HOUR_S
        due_s = clock_s[order[place]] + usual_s
        if not 0 < due_s < 7e9:
            continue
        due = instant(due_s)
        on_the_day = any(due.month == month and 0 <= due.day - day < 7 for month, day in _SUNDAYS[shift_s])
        in_season = on_the_day and due.weekday() == 6 and 1 <= due.hour <= (4 if shift_s > 0 else 3)
        # Rows that were only sent again have the same readings.
        twin = order[max(place + 1 - round(_HOUR_S / usual_s), 0)]
        resent = shift_s > 0 and all(
            len(c) == len(clock_s) and np.array_equal(c[twin], c[order[place + 1]], equal_nan=True)
            for c in columns.values()
        )
        alternates = not changes or changes[-1][1] != shift_s
        if in_season and due_s % _HOUR_S < usual_s and alternates and not resent:
            changes.append((place, shift_s))
    return np.array(changes, dtype=np.intp).reshape(-1, 2)
