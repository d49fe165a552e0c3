"""Readings as a historian exports them: a table with a column for each quantity."""

import numpy as np
import polars as pl

from trafolens.dga.lab_table import date_text
from trafolens.errors import InputError
from trafolens.files.table import read_table
from trafolens.files.times import DateOrder, Times, parse_times
from trafolens.fleet.assets import BAD_ID, is_asset_id
from trafolens.fleet.pushes import ASSET_KEYS, SCHEMA, Push, is_good
from trafolens.fleet.quantities import headings, signal_named
from trafolens.fleet.reports import ignored_columns

_LABELS = {
    "asset": [*ASSET_KEYS[1:], "equipment", "unit"],
    "time": ["timestamp", "datetime", "time utc"],
    "date": [],
    "quality": ["good"],
}


def read_table_push(
    content: bytes, asset: str | None, date_order: DateOrder | None = None, time_zone: str | None = None
) -> Push:
    """Read a table with a time, and perhaps an asset and a quality. A bare time is in `time_zone`."""
    table = read_table(content, {**_LABELS, **headings()})
    table.require(*([] if "date" in table else ["time"]), *([] if asset else ["asset"]))
    signals = {name: signal_named(table.header(name)) for name in table.positions if name not in _LABELS}
    if not signals:
        raise InputError("Add a column of readings, such as load_pu, ambient_c or top_oil_c.", "file")
    times, quality = parse_times(date_text(table), "time", date_order), table.text("quality")
    ids = table.text("asset").fill_null(asset or "")
    at_ms = _in_utc(times, ids, time_zone)
    unusable = {
        BAD_ID: ~ids.is_in([name for name in ids.unique() if is_asset_id(name)]),
        "The time is missing, or does not exist in that time zone.": at_ms.is_null(),
        "Its quality is not good.": quality.is_in(
            [q for q in quality.drop_nulls().unique() if not is_good(q)]
        ),
    }
    reasons = {row: reason for reason, rows in unusable.items() for row in rows.arg_true()}
    reasons |= {**times.problems, **table.problems}
    usable = np.ones(len(table), dtype=np.bool_)
    usable[list(reasons)] = False
    rejected = [(int(table.row_numbers[row]), reason) for row, reason in reasons.items()]
    base = pl.DataFrame({"row": table.row_numbers, "asset_id": ids, "at_ms": at_ms})
    frames = []
    for name, signal in signals.items():
        numbers = table.numbers(name)
        values = numbers.values * signal.scale + signal.offset
        frame = base.with_columns(quantity=pl.lit(signal.quantity), value=values)
        frames.append(frame.filter(usable & ~np.isnan(values)).select(*SCHEMA))
        rejected += [
            (int(table.row_numbers[row]), f"{signal.quantity}: {reason}")
            for row, reason in numbers.problems.items()
            if usable[row]
        ]
    return Push(pl.concat(frames), rejected, live=False, ignored_columns=ignored_columns(table))


def _in_utc(times: Times, ids: pl.Series, time_zone: str | None) -> pl.Series:
    """Return milliseconds since 1970. Of the hour that autumn repeats, the first mention is the earlier."""
    frame = pl.DataFrame({"asset": ids, "utc": times.utc, "is_local": np.isnan(times.utc_offset_s)})
    which = (
        pl.when(pl.struct("asset", "utc").is_first_distinct())
        .then(pl.lit("earliest"))
        .otherwise(pl.lit("latest"))
    )
    try:
        local = pl.col("utc").dt.replace_time_zone(time_zone or "UTC", ambiguous=which, non_existent="null")
        at_ms = pl.when("is_local").then(local.dt.epoch("ms")).otherwise(pl.col("utc").dt.epoch("ms"))
        return frame.select(at_ms).to_series()
    except pl.exceptions.ComputeError:
        raise InputError("There is no such zone. Write it like Europe/Brussels.", "time_zone") from None
