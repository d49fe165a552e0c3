"""The time of each row of a table, which may stand in pieces, and the zone that the table states."""

import re
from dataclasses import replace

import numpy as np

from trafolens.errors import InputError
from trafolens.readers.options import DateOrder, ReadingOptions
from trafolens.readers.tables.headings import UTC_OFFSET
from trafolens.readers.tables.labels import meanings
from trafolens.readers.tables.table import Table
from trafolens.readers.times import Times, parse_times, with_time_of_day

_OF_A_DATE = ("year", "month", "day")
PIECES = (*_OF_A_DATE, "hour", "minute")

# CET or EST may or may not mean that the clock follows daylight saving, and IST is three zones.
_NAMED_ZONE = re.compile(r"\b([A-Z]{2,4}T|MES?Z|MSK|МСК|[A-Z][a-z]+/[A-Z]\w+)\b(?=[)\]])")


def with_times(table: Table, options: ReadingOptions) -> tuple[Table, Times]:
    """Return the times, and the table without the pieces of a time that it did not need."""
    times, used = _clock(table, options.date_order)
    unused = table.columns(*(piece for piece in PIECES if piece not in used))
    return table.reread(dict.fromkeys(unused)), _in_stated_zone(times, table, options.time_zone)


def _clock(table: Table, date_order: DateOrder | None) -> tuple[Times, tuple[str, ...]]:
    used: tuple[str, ...] = ()
    if "date" not in table and all(piece in table for piece in _OF_A_DATE):
        year, month, day = (table.text(piece).str.zfill(2) for piece in _OF_A_DATE)
        dates, date_order, used = year + "-" + month + "-" + day, "year_first", _OF_A_DATE
        hour = "time" if "time" in table else "hour"
    elif all(field in table for field in ("date", "time", "minute")):
        dates, hour = table.text("date"), "time"
    else:
        times = table.times("time", date_order)
        if "hour" not in table or (times.clock > times.clock.astype("datetime64[D]")).any():
            return times, ()
        dates, hour = table.text("date" if "date" in table else "time"), "hour"
    of_day = table.text(hour)
    if "minute" in table:
        with_minute = of_day + ":" + table.text("minute").str.zfill(2)
        of_day = with_minute.zip_with(of_day.str.len_chars() <= 2, of_day)
    return parse_times(with_time_of_day(dates, of_day), "time", date_order), (*used, hour, "minute")


def _offset_s(zone: str) -> float:
    """Return the offset of `UTC`, `GMT-05:00` or `+8`, and NaN for anything else."""
    found = UTC_OFFSET.fullmatch(zone) or UTC_OFFSET.fullmatch(f"UTC{zone}")
    if not zone or not found:
        return np.nan
    sign, hours, minutes = found.groups(default="0")
    return (-1 if sign in "-−" else 1) * (3600 * int(hours) + 60 * int(minutes))


def _in_stated_zone(times: Times, table: Table, time_zone: str | None) -> Times:
    """Give times without an offset that of their heading, or of a column of zones."""
    headings = " ".join(column.heading[:200] for column in table.columns("date", "time", "hour"))
    if "time_zone" in table:
        zones, which = meanings(str, table.text("time_zone"))
    elif stated := UTC_OFFSET.search(headings) or _NAMED_ZONE.search(headings):
        zones, which = [stated[0]], 0
    else:
        return times
    offsets_s = np.array([*map(_offset_s, zones)], dtype=np.float64)
    is_bare = np.isnan(times.utc_offset_s)
    names = [zone for zone, offset_s in zip(zones, offsets_s, strict=True) if zone and np.isnan(offset_s)]
    if names and time_zone is None and (is_bare & ~np.isnat(times.clock)).any():
        raise InputError(
            f"The times are in “{names[0][:40]}”. Set time_zone, such as Europe/Berlin, or Etc/GMT-1 for a "
            "clock that stays an hour ahead of UTC.",
            "time_zone",
        )
    return replace(times, utc_offset_s=np.where(is_bare, offsets_s[which], times.utc_offset_s))
