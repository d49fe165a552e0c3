"""A series as users send it: JSON columns or a table, in local time and in their own units."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from trafolens.errors import InputError
from trafolens.files.table import Table, read_table
from trafolens.files.times import DateOrder, Times
from trafolens.schema import Schema
from trafolens.thermal import limits
from trafolens.thermal.clock import read_times, utc_seconds
from trafolens.thermal.iec import Array
from trafolens.thermal.quality import SeriesIssue, issue_at
from trafolens.thermal.screening import MEASURED, POSSIBLE
from trafolens.thermal.series import Series, clean_series

LoadUnit = Literal["pu", "percent", "kVA", "MVA"]
Readings = Annotated[list[float | None], Field(fail_fast=True, max_length=limits.SERIES_ROWS)]

_COLUMNS = {
    "time": ["timestamp", "date time", "time stamp", "time utc"],
    "date": [],
    "load_pu": ["load", "loading", "load factor", "load pct", "load percent", "load kva", "load mva"],
    "ambient_c": ["ambient", "ambient temperature", "ambient temp", "air temperature", "outside temperature"],
    "top_oil_c": ["top oil", "top oil temperature", "top oil temp", "oil temperature", "oil temp", "ot"],
    "hot_spot_c": ["hot spot", "hot spot temperature", "hot spot temp", "winding temperature"],
    "cooling_stage": ["stage", "fan stage"],
    "temperature": [],
}
_LOAD_UNITS: dict[str, LoadUnit] = {"%|pct|percent": "percent", "kva|kw": "kVA", "mva|mw": "MVA"}


class SeriesColumns(Schema):
    """Readings as columns of equal length, in any order. A null is a missing reading."""

    time: list[str | float | None] = Field(
        fail_fast=True,
        max_length=limits.SERIES_ROWS,
        description="ISO 8601, or seconds or milliseconds since 1970.",
    )
    load_pu: Readings | None = Field(default=None, description="Negative for reverse flow.")
    ambient_c: Readings | None = None
    top_oil_c: Readings | None = Field(default=None, description="Measured.")
    hot_spot_c: Readings | None = Field(default=None, description="Measured.")
    cooling_stage: Readings | None = Field(default=None, description="From 0, the lowest.")


class ReadingOptions(Schema):
    """How to read a series."""

    time_zone: str | None = Field(
        default=None,
        max_length=64,
        description="The zone of times without an offset, such as Europe/Brussels. Without it they count as "
        "UTC, and a daylight-saving change is recognised by its pattern.",
    )
    date_order: DateOrder | None = Field(default=None, description="For dates such as 01/02/2024.")
    load_unit: LoadUnit | None = Field(
        default=None, description="Default: what the heading says, or else per unit."
    )


def read_series(
    source: SeriesColumns | bytes, options: ReadingOptions, rated_power_mva: float | None
) -> Series:
    """Read and clean JSON columns, or the content of a CSV or XLSX file."""
    issues: list[SeriesIssue] = []
    load_unit = options.load_unit
    if isinstance(source, bytes):
        table = read_table(source, _COLUMNS)
        times, columns = _table_times(table, options.date_order), _table_columns(table, issues)
        load_unit = load_unit or _heading_unit(table)
    else:
        times = _json_times(source.time, options.date_order)
        columns = {
            name: _floats(values) for name in POSSIBLE if (values := getattr(source, name)) is not None
        }
    if "load_pu" in columns and load_unit not in (None, "pu"):
        columns["load_pu"] = columns["load_pu"] / _per_unit(load_unit, rated_power_mva)
    time_s = utc_seconds(times, columns, options.time_zone, issues)
    return clean_series(time_s, **columns, earlier_issues=issues)


def _floats(values: list[float | None]) -> Array:
    return pl.Series(values, dtype=pl.Float64).to_numpy()


def _per_unit(load_unit: LoadUnit | None, rated_power_mva: float | None) -> float:
    if load_unit == "percent":
        return 100.0
    if rated_power_mva is None:
        raise InputError(
            f"A load in {load_unit} needs the unit's rating. Add it.", "transformer.rated_power_mva"
        )
    return rated_power_mva * (1000 if load_unit == "kVA" else 1)


def _json_times(cells: list[str | float | None], date_order: DateOrder | None) -> Times:
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) > 1:
        raise InputError("Write all times as text, or all as numbers.", "series.time")
    if kinds != {str}:
        epoch = pl.Series(cells, dtype=pl.Float64).clip(-1e14, 1e14)
        scale = 1e3 if (epoch.abs() >= 1e11).any() else 1e6
        clock = (epoch * scale).round().cast(pl.Int64).cast(pl.Datetime("us")).to_numpy()
        return Times(clock, np.zeros(len(cells)), {})
    times = read_times(cells, "series.time", date_order)
    for row, problem in times.problems.items():
        raise InputError(problem, f"series.time.{row}")
    return times


def _table_times(table: Table, date_order: DateOrder | None) -> Times:
    if "date" not in table:
        table.require("time")
    date, time = table.text("date"), table.text("time")
    # Loggers often write the date and the time of day in two columns.
    of_day = time.str.contains(r"^\d{1,2}[:.]\d\d([:.]|$| )") & ~time.str.contains(r"^\d+\.\d+\.\d{4}")
    joined = date.str.replace(r"[ T]00:00(:00)?$", "") + " " + time
    text = pl.select(
        pl.when(of_day).then(joined).otherwise(time).fill_null(date if "time" not in table else time)
    )
    times = read_times(text.to_series(), "time", date_order)
    if len(times.problems) > max(2, len(table) / 20) or 0 < len(table) == len(times.problems):
        row, problem = next(iter(times.problems.items()))
        raise InputError(f"Row {table.row_numbers[row]}: {problem}", "time")
    return times


def _table_columns(table: Table, issues: list[SeriesIssue]) -> dict[str, Array]:
    sources = {name: name for name in POSSIBLE if name in table}
    if "temperature" in table and "ambient_c" not in table:
        if not any(name in table for name in MEASURED):
            raise InputError("Rename the column “temperature” to ambient_c, top_oil_c or hot_spot_c.", "file")
        sources["ambient_c"] = "temperature"
    columns = {}
    for name, source in sources.items():
        numbers = table.numbers(source)
        problems: Mapping[int, str] = {**numbers.problems, **table.problems}
        values = numbers.values.copy()
        values[list(problems)] = np.nan
        if problems:
            message = f"Row {table.row_numbers[min(problems)]}: {problems[min(problems)]}"
            if len(problems) > len(table) / 2:
                raise InputError(message, name)
            issues += issue_at("unreadable", name, values[list(problems)], f"{message} Taken as missing.")
        columns[name] = _celsius(values, table.header(source)) if name.endswith("_c") else values
    return columns


def _celsius(values: Array, heading: str) -> Array:
    if re.search(r"[(\[]\s*(°|deg)?\s*(f|fahrenheit)\s*[)\]]|℉", heading, re.IGNORECASE):
        return (values - 32) / 1.8
    return values - 273.15 if re.search(r"[(\[]\s*(k|kelvin)\s*[)\]]", heading, re.IGNORECASE) else values


def _heading_unit(table: Table) -> LoadUnit | None:
    heading = table.header("load_pu").lower() if "load_pu" in table else ""
    if re.search(r"[(\[]\s*(k?a|amps?)\s*[)\]]", heading):
        raise InputError(
            "The load is a current. Divide it by the rated current, and name it load_pu.", "load_pu"
        )
    return next((unit for pattern, unit in _LOAD_UNITS.items() if re.search(pattern, heading)), None)
