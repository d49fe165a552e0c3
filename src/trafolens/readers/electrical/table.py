"""Results of electrical tests from a table: a row for each, a column for each, or anything between."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.readers.electrical.headings import (
    LABELS,
    Said,
    electrical_vocabulary,
    is_unit,
    said_by,
    said_by_row,
)
from trafolens.readers.options import TableOptions
from trafolens.readers.tables.files import Remembered
from trafolens.readers.tables.header import Column, how_to_map, name_of
from trafolens.readers.tables.headings import unit_named
from trafolens.readers.tables.labels import meanings, with_one_id, yes_or_no
from trafolens.readers.tables.sources import TableSource, read_table
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problem, Problems
from trafolens.records.electrical import PLACE, TESTS, ElectricalResults
from trafolens.records.quantities import QUANTITIES

_DESCRIBED = pl.Schema(
    dict.fromkeys(["test", "part", "phase", "tap", "problem"], pl.String)
    | dict.fromkeys(["scale", "least", "most"], pl.Float64)
)
_TEMPERATURE = QUANTITIES["oil_c"]


def read_tests(
    source: TableSource, options: TableOptions, remembered: Remembered | None = None
) -> ElectricalResults:
    """Read every filled cell of a result. A bad one is rejected, and the rest of its row is kept."""
    table = read_table(source, electrical_vocabulary(), options, remembered=remembered, join_sheets=True)
    table = table.reread({one: "measure" for one in table.columns("unit") if _holds_units(table, one)})
    table, ids_are_serials = with_one_id(table, "name")
    table, columns = _value_columns(table)
    _ask_about_labels(table, columns, options)
    if sum(table.raw(column).count() for column in columns) > limits.ELECTRICAL_RESULTS:
        raise LimitError(f"A table may have {limits.ELECTRICAL_RESULTS:,} results. Split it.", "file")
    labels, of_rows = _row_labels(table, options)
    cells, of_cells = _cells(table, columns)
    source_rows = cells["row"].to_numpy()
    found = pl.concat([cells, labels[source_rows], _described(table, columns, cells)], how="horizontal")
    found = found.with_columns(pl.col("value", "nameplate") * pl.col("scale"))
    problems = _for_each_cell(table.problems + of_rows, source_rows) + of_cells + _unusable(found)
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


def _holds_units(table: Table, column: Column) -> bool:
    """Tell a column “Unit” of units of measure from one of transformers, which may be named A or MA."""
    cells = table.text(column).drop_nulls().unique(maintain_order=True).head(50).to_list()
    spelled = sum(is_unit(cell) or (len(cell) > 1 and bool(unit_named(cell))) for cell in cells)
    if table.columns("id", "serial", "name"):
        return spelled > 0 or {"A", "W"}.issuperset(cells)
    return 0 < len(cells) <= 2 * spelled


def _said(column: Column) -> Said:
    """A column that the user has mapped keeps the unit in its heading."""
    ending = re.findall(r"[(\[]([^)\]]*)[)\]]|([^\s_]+)$", column.heading[:200])
    stated = [said_by(unit) for unit in map("".join, ending) if is_unit(unit)]
    said = said_by(column.field) or Said()
    unit = (said_by(column.heading) or next(filter(None, stated), Said())).unit
    return replace(said, unit=unit or column.unit or "")


def _value_columns(table: Table) -> tuple[Table, list[Column]]:
    """Choose the columns of results. One headed just `A` or `H1` is one only where the rows say the rest."""
    columns = [
        one for one in table.header.columns if one.field == "value" or one.field not in (*LABELS, "measure")
    ]
    vague = [
        one
        for one in columns
        if not (_said(one).test or "test" in table or ("part" in table and _said(one).quantity))
    ]
    if len(vague) == len(columns):
        raise InputError(
            "No column is known to hold an electrical test. Give the columns asset, date, test, part, phase, "
            "tap and value, or head each result with its test and place, as in “turns ratio H-X A tap 3”. "
            f"The header has: {', '.join(filter(None, table.header.headings))[:300]}.",
            "file",
        )
    if not len(table):
        raise InputError("The table has a header and no rows. Send the whole export.", "file")
    columns = [one for one in columns if one not in vague]
    # One nameplate value cannot hold for the columns of several tests or taps.
    if len({replace(_said(one), phase="") for one in columns}) > 1:
        vague += table.columns("nameplate")
    return table.reread(dict.fromkeys(vague)), columns


def _ask_about_labels(table: Table, columns: list[Column], options: TableOptions) -> None:
    """Refuse two columns for one result, and an unknown column that may name the units."""
    headings, first = table.header.headings, {one.field: one for one in columns}
    for position in table.header.ignored if not options.columns else ():
        meaning = electrical_vocabulary().meaning(headings[position])
        if meaning and meaning.field in first and meaning.field != "value":
            _ask_about_picofarads(meaning.field, [first[meaning.field].heading, headings[position]])
            raise InputError(
                f"The columns “{first[meaning.field].heading[:60]}” and “{headings[position][:60]}” "
                f"both mean {meaning.field}. Remove one, or set "
                f"{how_to_map(name_of(headings, position), None)}.",
                "columns",
            )
    for name, position in table.unknown() if "id" not in table else ():
        if position < columns[0].position and table.raw(position).drop_nulls().n_unique() > 1:
            raise InputError(
                f"No column is known to name the unit. Set {how_to_map(name, 'asset')} if “{name}” does, or "
                "with null if all rows are of one unit.",
                "columns",
            )


def _ask_about_picofarads(field: str, headings: list[str]) -> None:
    """In capitals, pF reads as PF. Dropping the other column would take a capacitance for a power factor."""
    in_capitals = [one for one in headings if "PF" in one and "%" not in one]
    if len(in_capitals) == 1:
        capacitance = field.replace("power_factor_percent", "capacitance_pf")
        raise InputError(
            f"“{in_capitals[0][:60]}” reads as a power factor, which another column gives too. If PF means "
            f"picofarads, write it pF in every heading, or set {how_to_map(in_capitals[0], capacitance)}.",
            "columns",
        )


def _row_labels(table: Table, options: TableOptions) -> tuple[pl.DataFrame, Problems]:
    times = table.times("date", options.date_order)
    problems = times.problems + Problems.where(np.isnat(times.clock), "The date is missing.")
    if "id" in table:
        problems += Problems.where(table.text("id").is_null(), "The row names no unit.")
    if "excluded" in table:
        problems += Problems.where(yes_or_no(table.text("excluded"))[0], "The row is marked as excluded.")
    numbers = {}
    for field in ("nameplate", "temperature_c"):
        numbers[field], unreadable = table.numbers(field).exact()
        problems += unreadable.about(field)
    if any(re.search(r"(?i)[°(\[ _]f\b", one.heading) for one in table.columns("temperature_c")):
        scale, offset = _TEMPERATURE.units["°F"]
        numbers["temperature_c"] = numbers["temperature_c"] * scale + offset
    temperature_c = numbers["temperature_c"]
    impossible = (temperature_c < _TEMPERATURE.least) | (temperature_c > _TEMPERATURE.most)
    problems += Problems.where(
        impossible, f"temperature_c: {{}} is not within {_TEMPERATURE.span}.", temperature_c
    )
    labels = {"asset": table.text("id"), "site": table.text("site"), "at": times.clock, **numbers}
    frame = pl.DataFrame(labels, nan_to_null=True)
    return frame.with_columns(pl.col("nameplate").replace(0, None), date=pl.col("at").dt.date()), problems


def _cells(table: Table, columns: list[Column]) -> tuple[pl.DataFrame, Problems]:
    """Put the filled cells under each other. In a long table, a row without its value counts as one."""
    is_long, parts, problems, start = len(columns) == 1, [], Problems(), 0
    for index, column in enumerate(columns):
        if not is_long and not table.raw(column).count():
            continue
        numbers = table.numbers(column)
        is_filled = is_long | ~np.isnan(numbers.values) | numbers.problems.flags(len(table))
        rows = np.flatnonzero(is_filled)
        problems += numbers.problems.moved(np.where(is_filled, start + is_filled.cumsum() - 1, -1))
        own = (numbers.values, numbers.below, numbers.above, numbers.percent)
        parts.append((rows, np.full(len(rows), index), *(one[rows] for one in own)))
        start += len(rows)
    kinds = {"row": np.intp, "column": np.intp, "value": float, "below": bool, "above": bool, "percent": bool}
    stacked = {
        name: np.concatenate([np.zeros(0, kind), *(part[at] for part in parts)])
        for at, (name, kind) in enumerate(kinds.items())
    }
    headings = pl.Series([None if is_long else one.heading[:60] for one in columns], dtype=pl.String)
    return pl.DataFrame(stacked | {"heading": headings.gather(stacked["column"])}, nan_to_null=True), problems


def _described(table: Table, columns: list[Column], cells: pl.DataFrame) -> pl.DataFrame:
    """Work out each cell's test, place and scale, once for each distinct heading and row of words."""
    headed = [*map(_said, columns)]

    def described(column: str, test: str, *others: str) -> tuple[object, ...]:
        beside = said_by_row(test, *others)
        said = headed[int(column)] | (beside or Said())
        if beside is None or (found := said.test) is None:
            return None, "", "", "", test or None, None, None, None
        quantity, scale = TESTS[found], said.scale(found)
        return found, *said.place(found), None if scale else said.unit, scale, quantity.least, quantity.most

    words = [table.text(field).gather(cells["row"]) for field in ("test", "part", "phase", "tap", "measure")]
    if (
        pl.DataFrame({str(at): one for at, one in enumerate([cells["column"], *words])}).n_unique()
        > limits.ELECTRICAL_NAMES
    ):
        raise LimitError(
            f"A table may name {limits.ELECTRICAL_NAMES:,} tests, parts and taps. Split it.", "file"
        )
    distinct, which = meanings(described, cells["column"].cast(pl.String), *words)
    return pl.DataFrame(distinct, _DESCRIBED, orient="row").select(pl.all().gather(pl.Series(which)))


def _for_each_cell(problems: Problems, source_rows: NDArray[np.intp]) -> Problems:
    """Give a row's problem to each of its cells."""
    groups = []
    for one in problems.groups:
        cells = np.flatnonzero(np.isin(source_rows, one.rows))
        order = np.argsort(one.rows)
        own = order[np.searchsorted(one.rows, source_rows[cells], sorter=order)]
        groups.append(Problem(one.reason, cells, None if one.cells is None else one.cells.gather(own)))
    return Problems(tuple(one for one in groups if one.rows.size))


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
