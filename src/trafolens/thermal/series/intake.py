"""From readings as users send them to one unit's series, in per unit."""

from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from trafolens.errors import InputError
from trafolens.readers.historian.clock import SKIPPED
from trafolens.readers.historian.signals import NEEDS_POWER_FACTOR, WINDINGS_NEED_MVA, as_load, readings_of
from trafolens.readers.historian.table import read_reading_table
from trafolens.readers.options import ReadingOptions
from trafolens.readers.tables.headings import Meaning
from trafolens.readers.tables.sources import TableSource
from trafolens.readers.times import epoch_times, parse_times
from trafolens.records.account import Account, Problems
from trafolens.records.quantities import QUANTITIES
from trafolens.records.readings import Readings, signal_name
from trafolens.schema import Schema
from trafolens.thermal import limits
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.physics.unit import ThermalUnit
from trafolens.thermal.physics.windings import LOAD_COLUMNS, ThreeWindingUnit
from trafolens.thermal.series.cleaning import Series, clean_series
from trafolens.thermal.series.clock_changes import without_clock_changes
from trafolens.thermal.series.quality import SeriesIssue, issue_at
from trafolens.thermal.series.screening import LOADS, POSSIBLE

Values = Annotated[list[float | None], Field(fail_fast=True, max_length=limits.SERIES_ROWS)]

# On a smaller unit, a load of about 1 could as well be in MVA.
_LEAST_MVA_FOR_A_BARE_LOAD = 10
_NOT_THERMAL = {
    name for name in QUANTITIES if name not in POSSIBLE and not name.startswith(("load", "power"))
}
_MIXED_TIMES = "Write all times as text, or all as numbers."
_WINDING_OF = {column: name for name, column in LOAD_COLUMNS.items()}


class SeriesColumns(Schema):
    """Readings as columns of equal length, in any order. A null is a missing reading."""

    time: list[Annotated[str | float, Field(union_mode="left_to_right")] | None] = Field(
        fail_fast=True,
        max_length=limits.SERIES_ROWS,
        description="ISO 8601, or seconds or milliseconds since 1970.",
    )
    load_pu: Values | None = Field(default=None, description="Negative for reverse flow.")
    load_hv_pu: Values | None = Field(default=None, description="Of three windings: each of its own rating.")
    load_mv_pu: Values | None = None
    load_lv_pu: Values | None = None
    ambient_c: Values | None = None
    top_oil_c: Values | None = Field(default=None, description="Measured.")
    hot_spot_c: Values | None = Field(default=None, description="Measured.")
    cooling_stage: Values | None = Field(default=None, description="From 0, the lowest.")
    tap_position: Values | None = Field(default=None, description="For a unit with `tap_losses`.")


def long_column(pieces: Iterator[list[Any]]) -> pl.Series:
    """Join the pieces of a JSON column. As Python objects, ten years of minutes would take gigabytes."""
    try:
        parts = [pl.Series(piece, dtype=_type_of(piece)) for piece in pieces]
        dtype = next((part.dtype for part in parts if part.dtype != pl.Null), pl.Float64)
        parts = [part.cast(dtype) if part.dtype == pl.Null else part for part in parts]
        return pl.concat(parts, rechunk=dtype != pl.String)
    except (TypeError, pl.exceptions.PolarsError):
        raise InputError(_MIXED_TIMES, "series.time") from None


def _type_of(cells: list[Any]) -> type[pl.DataType]:
    first = next((cell for cell in cells if cell is not None), None)
    return pl.Null if first is None else pl.String if isinstance(first, str) else pl.Float64


def read_series(
    source: "SeriesColumns | TableSource",
    options: ReadingOptions,
    unit: ThermalUnit | ThreeWindingUnit | None,
) -> Series:
    """Read and clean JSON columns, or a table, for what this unit needs of them."""
    ratings_mva: Mapping[str, float | None] = (
        unit.ratings_mva
        if isinstance(unit, ThreeWindingUnit)
        else {"": unit.rated_power_mva if unit else None}
    )
    by_winding = "" not in ratings_mva
    if isinstance(source, SeriesColumns):
        readings = _of_columns(source, options, by_winding)
    else:
        is_small = any(mva and mva < _LEAST_MVA_FOR_A_BARE_LOAD for mva in ratings_mva.values())
        readings = read_reading_table(
            source, options, bare_load_unit=None if is_small else "pu", by_winding=by_winding
        )
    unused = _NOT_THERMAL if unit and unit.tap_losses else _NOT_THERMAL | {"tap_position"}
    issues = _issues(readings, unused)
    columns = {name: readings.columns[name] for name in readings.columns.keys() & POSSIBLE.keys() - unused}
    for winding, rating_mva in ratings_mva.items():
        if (load_pu := _load_pu(readings, winding, rating_mva)) is not None:
            columns[f"load_{winding}_pu" if winding else "load_pu"] = load_pu
    time_s = readings.time_s
    if readings.unzoned.any():
        if (~readings.unzoned & ~np.isnan(time_s)).any():
            raise InputError("Some times have an offset and some have none. Set time_zone.", "series.time")
        time_s = without_clock_changes(time_s, columns, issues)
    account = readings.account
    ignored = [*account.ignored_columns]
    ignored += [name for name, field in account.columns.items() if field.partition(" ")[0] in unused]
    return clean_series(time_s, **columns, earlier_issues=issues, ignored_columns=ignored)


def _load_pu(readings: Readings, winding: str, rating_mva: float | None) -> Array | None:
    """Return the load of the unit or of one winding. A reading in per unit goes before one in MVA."""
    load_pu, load_mva = (readings.columns.get(signal_name(name, winding)) for name in ("load_pu", "load_mva"))
    if load_mva is None or (rating_mva is None and load_pu is not None):
        return load_pu
    if rating_mva is None:
        raise InputError(
            "A load in MVA or kVA needs the unit's rating. Add it.", "transformer.rated_power_mva"
        )
    of_rating = load_mva / rating_mva
    return of_rating if load_pu is None else np.where(np.isnan(load_pu), of_rating, load_pu)


def _of_columns(source: SeriesColumns, options: ReadingOptions, by_winding: bool) -> Readings:
    # A long column comes as a series, which has one type.
    cells = source.time.drop_nulls().head(1) if isinstance(source.time, pl.Series) else source.time
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) > 1:
        raise InputError(_MIXED_TIMES, "series.time")
    if kinds == {str}:
        times = parse_times(pl.Series(source.time, dtype=pl.String), "series.time", options.date_order)
    else:
        times = epoch_times(pl.Series(source.time, dtype=pl.Float64))
    if times.problems:
        row, reason = times.problems.first()
        raise InputError(reason, f"series.time.{row}")
    columns = {}
    for name in POSSIBLE:
        if (values := getattr(source, name)) is not None:
            if len(values) != len(source.time):
                raise InputError(
                    f"It has {len(values)} readings for {len(source.time)} times.", f"series.{name}"
                )
            if name in LOADS and (name in _WINDING_OF) != by_winding:
                raise InputError(
                    "A transformer with windings takes load_hv_pu, load_mv_pu and load_lv_pu, and any other "
                    "takes load_pu.",
                    f"series.{name}",
                )
            meaning = as_load(Meaning("load_pu" if name in LOADS else name), options)
            if by_winding and meaning.field == "load_mw":
                raise InputError(WINDINGS_NEED_MVA, "load_unit")
            floats = pl.Series(values, dtype=pl.Float64).to_numpy()
            scale = QUANTITIES[meaning.field].units[meaning.unit].scale if meaning.unit else 1
            signal = signal_name(meaning.field, _WINDING_OF.get(name, ""))
            columns[signal] = floats if scale == 1 else floats * scale
    if "load_mw" in columns and options.power_factor is None:
        raise InputError(NEEDS_POWER_FACTOR, "power_factor")
    account = Account(np.arange(1, len(source.time) + 1), columns={name: name for name in columns})
    return readings_of(times, columns, options, account, errors=Problems(), bad_values={})


def _issues(readings: Readings, unused: Collection[str]) -> list[SeriesIssue]:
    """Report what the reader left out, and refuse a table that is mostly unreadable or of several units."""
    for labels in (readings.assets, readings.origins):
        if labels is not None and len(names := labels.drop_nulls().unique(maintain_order=True)) > 1:
            raise InputError(
                f"The table is of several units: “{names[0][:40]}” and “{names[1][:40]}”. Send one.", "file"
            )

    def worded(problems: Problems) -> str:
        row, reason = problems.first()
        return f"Row {readings.account.row_numbers[row]}: {reason}"

    count, timeless = len(readings), np.isnan(readings.time_s)
    if skipped := tuple(problem for problem in readings.errors.groups if problem.reason == SKIPPED):
        raise InputError(Problems(skipped).first()[1], "time_zone")
    no_time = Problems(tuple(one for one in readings.errors.among(timeless).groups if one.cells is not None))
    if len(no_time) > max(2, count / 20) or 0 < count == len(no_time):
        raise InputError(worded(no_time), "time")
    issues = issue_at(
        "daylight_saving",
        "time",
        readings.time_s[readings.second_pass],
        "The hour that came twice was kept twice.",
    )
    for name, problems in {**readings.bad_values, "row": readings.errors.among(~timeless)}.items():
        if problems and name.partition(" ")[0] not in unused:
            if name and len(problems) > count / 2:
                raise InputError(worded(problems), name)
            times_s = readings.time_s[problems.flags(count)]
            issues += issue_at(
                "unreadable", name or "value", times_s, f"{worded(problems)} Taken as missing."
            )
    if (totals := readings.account.skipped) is not None:
        message = f"Row {totals['row'][0]} is a total or a repeated header, and was left out."
        issues += issue_at("no_time", "time", np.full(totals.height, np.nan), message)
    return issues
