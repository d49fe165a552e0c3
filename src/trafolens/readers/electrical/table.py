"""Results of electrical tests from a table: a row for each, a column for each, or anything between."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens import limits
from trafolens.errors import LimitError
from trafolens.readers.electrical.cells import (
    described,
    for_each_cell,
    nameplate_values,
    stacked_cells,
)
from trafolens.readers.electrical.columns import ask_about_labels, holds_units, value_columns
from trafolens.readers.electrical.headings import electrical_vocabulary
from trafolens.readers.options import TableOptions
from trafolens.readers.tables.files import Remembered
from trafolens.readers.tables.headings import unit_named
from trafolens.readers.tables.labels import with_one_id, yes_or_no
from trafolens.readers.tables.sources import TableSource, read_table
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problems
from trafolens.records.electrical import PLACE, TESTS, ElectricalResults
from trafolens.records.quantities import QUANTITIES

_TEMPERATURE = QUANTITIES["oil_c"]


def read_tests(
    source: TableSource, options: TableOptions, remembered: Remembered | None = None
) -> ElectricalResults:
    """Read every filled cell of a result. A bad one is rejected, and the rest of its row is kept."""
    table = read_table(source, electrical_vocabulary(), options, remembered=remembered, join_sheets=True)
    table = table.reread({one: "measure" for one in table.columns("unit") if holds_units(table, one)})
    table, ids_are_serials = with_one_id(table, "name")
    table, columns, rated = value_columns(table)
    ask_about_labels(table, columns, options)
    if sum(table.raw(column).count() for column in columns) > limits.ELECTRICAL_RESULTS:
        raise LimitError(f"A table may have {limits.ELECTRICAL_RESULTS:,} results. Split it.", "file")
    labels, of_rows = _row_labels(table, options)
    cells, of_cells = stacked_cells(table, columns)
    source_rows = cells["row"].to_numpy()
    found = pl.concat([cells, labels[source_rows], described(table, columns, rated, cells)], how="horizontal")
    nameplates, of_nameplates = nameplate_values(table, rated, found)
    serving = set(found["rated_column"].unique())
    table = table.reread({one: None for index, one in enumerate(rated) if index not in serving})
    found = found.with_columns(
        value=pl.col("value") * pl.col("scale"),
        nameplate=nameplates,
        temperature_c=pl.when(~pl.col("is_corrected")).then("temperature_c"),
    )
    problems = for_each_cell(table.problems + of_rows, source_rows) + of_cells + of_nameplates
    problems += _unusable(found)
    problems = problems.first_of_each_row(len(found))
    repeated, superseded = _repeats(found, ~problems.flags(len(found)))
    problems += Problems.where(
        superseded, "{} gives way to a later value for that day and place.", found["value"]
    )
    kept = ~problems.flags(len(found)) & ~repeated
    account = table.account.of_rows(source_rows)
    rows = found.filter(kept).select("asset", "site", *PLACE, "value", "nameplate", "temperature_c")
    _check_places(rows)
    return ElectricalResults(
        rows=rows,
        account=account.of_rows(np.flatnonzero(kept)),
        rejected=_with_headings(account.listing(problems, ids=found["heading"])),
        repeated=int(repeated.sum()),
        empty_rows=len(table) - cells["row"].n_unique(),
        ids_are_serials=ids_are_serials,
    )


def _row_labels(table: Table, options: TableOptions) -> tuple[pl.DataFrame, Problems]:
    times = table.times("date", options.date_order)
    problems = times.problems + Problems.where(np.isnat(times.clock), "The date is missing.")
    if "id" in table:
        problems += Problems.where(table.text("id").is_null(), "The row names no unit.")
    if "excluded" in table:
        problems += Problems.where(yes_or_no(table.text("excluded"))[0], "The row is marked as excluded.")
    temperature_c, of_temperatures = _temperatures_c(table)
    labels = {"asset": table.text("id"), "site": table.text("site"), "at": times.clock}
    frame = pl.DataFrame(labels | {"temperature_c": temperature_c}, nan_to_null=True)
    return frame.with_columns(date=pl.col("at").dt.date()), problems + of_temperatures.about("temperature_c")


def _temperatures_c(table: Table) -> tuple[NDArray[np.float64], Problems]:
    if not (columns := table.columns("temperature_c")):
        return np.full(len(table), np.nan), Problems()
    numbers, units = table.numbers_with_units(
        columns[0], lambda written: unit if (unit := unit_named(written)) in ("°C", "°F") else None
    )
    values, problems = numbers.exact()
    usual = "°F" if re.search(r"(?i)[°(\[ _]f\b", columns[0].heading) else "°C"
    scale, offset = _TEMPERATURE.units["°F"]
    values = np.where((units.fill_null(usual) == "°F").to_numpy(), values * scale + offset, values)
    impossible = (values < _TEMPERATURE.least) | (values > _TEMPERATURE.most)
    return values, problems + Problems.where(impossible, f"{{}} is not within {_TEMPERATURE.span}.", values)


def _unusable(found: pl.DataFrame) -> Problems:
    value, test = found["value"], found["test"]
    # An insulation tester shows “more than” for the best of results.
    is_bound = found["below"] | (found["above"] & (test != "insulation_resistance_megohm"))
    known = ", ".join(TESTS)
    problems = (
        Problems.where(test.is_null() & found["problem"].is_null(), "The row names no test.")
        + Problems.where(
            test.is_null(), f"“{{}}” is not a test that is known. Use: {known}.", found["problem"]
        )
        + Problems.where(found["scale"].is_null(), "This test is not measured in {}.", found["problem"])
        + Problems.where(value.is_null(), "The row holds no value.")
        + Problems.where(value == 0, "0 is taken as not measured.")
        + Problems.where(is_bound, "Only a bound of {} is given.", value)
        + Problems.where(found["percent"] & ~test.str.ends_with("percent"), "{}% is not in its unit.", value)
    )
    for name, label in (("value", ""), ("nameplate", "nameplate: ")):
        least = found["least"] if name == "value" else found["least"].clip(1e-9)
        outside = ~found[name].is_between(least, found["most"])
        problems += Problems.where(outside, f"{label}{{}} is no possible result of this test.", found[name])
    return problems


def _repeats(found: pl.DataFrame, usable: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Of several values for one day and place the last counts. Flag those equal to it, and the others."""
    ranked = found.with_row_index().filter(usable).sort("at", "row", "column")
    flags = ranked.select(
        "index",
        is_extra=~pl.struct("asset", "site", *PLACE).is_last_distinct(),
        is_same=pl.col("value") == pl.col("value").last().over("asset", "site", *PLACE),
    ).filter("is_extra")
    repeated, superseded = np.zeros((2, len(found)), dtype=np.bool_)
    repeated[flags.filter("is_same")["index"].to_numpy()] = True
    superseded[flags.filter(~pl.col("is_same"))["index"].to_numpy()] = True
    return repeated, superseded


def _check_places(rows: pl.DataFrame) -> None:
    counts = rows.group_by("asset", "test").agg(
        pl.struct("part", "phase").n_unique(), pl.col("tap").n_unique()
    )
    if not counts.filter(pl.max_horizontal("part", "tap") > limits.ELECTRICAL_PLACES).is_empty():
        raise LimitError(
            f"A unit may have {limits.ELECTRICAL_PLACES} parts and as many taps for one test. Check that the "
            "columns asset, part, phase and tap hold what their headings say.",
            "file",
        )


def _with_headings(listing: pl.DataFrame) -> pl.DataFrame:
    """Name the column of each rejected cell of a wide sheet. It goes with the cell, so reasons repeat."""
    reason, has_cell = pl.col("reason"), pl.col("reason").str.contains("{}", literal=True)
    pieces = reason.str.splitn("{}", 2).struct
    is_wide = pl.col("id").is_not_null()
    named = "Under “" + pl.col("id") + "”: "
    return listing.with_columns(
        reason=pl.when(~is_wide)
        .then(reason)
        .otherwise("{}" + pl.when(has_cell).then(pieces[1]).otherwise(reason)),
        cell=pl.when(~is_wide)
        .then("cell")
        .when(has_cell)
        .then(named + pieces[0] + pl.col("cell"))
        .otherwise(named),
    ).drop("id")
