"""The filled cells of results under each other, each with its test, place, scale and nameplate value."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens import limits
from trafolens.errors import LimitError
from trafolens.readers.electrical.columns import said_of
from trafolens.readers.electrical.headings import Said, said_by_row, unit_spelled
from trafolens.readers.tables.header import Column
from trafolens.readers.tables.labels import meanings
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problem, Problems
from trafolens.records.electrical import TESTS, ElectricalTest

_DESCRIBED = pl.Schema(
    dict.fromkeys(["test", "part", "phase", "tap", "problem"], pl.String)
    | dict.fromkeys(["scale", "least", "most"], pl.Float64)
    | {"is_corrected": pl.Boolean, "rated_column": pl.Int64, "rated_unit": pl.String}
)


def _unit_of_a_result(written: str) -> str:
    return written if written in ("A", "W", ":1") else unit_spelled(written)


def stacked_cells(table: Table, columns: list[Column]) -> tuple[pl.DataFrame, Problems]:
    """Put the filled cells under each other. In a long table, a row without its value counts as one."""
    is_long, parts, problems, start = len(columns) == 1, [], Problems(), 0
    units = [pl.Series(dtype=pl.String)]
    for index, column in enumerate(columns):
        if not is_long and not table.raw(column).count():
            continue
        numbers, own_units = table.numbers_with_units(column, _unit_of_a_result)
        is_filled = is_long | ~np.isnan(numbers.values) | numbers.problems.flags(len(table))
        rows = np.flatnonzero(is_filled)
        problems += numbers.problems.moved(np.where(is_filled, start + is_filled.cumsum() - 1, -1))
        own = (numbers.values, numbers.below, numbers.above, numbers.percent)
        parts.append((rows, np.full(len(rows), index), *(one[rows] for one in own)))
        units.append(own_units.gather(rows))
        start += len(rows)
    kinds = {"row": np.intp, "column": np.intp, "value": float, "below": bool, "above": bool, "percent": bool}
    stacked = {
        name: np.concatenate([np.zeros(0, kind), *(part[at] for part in parts)])
        for at, (name, kind) in enumerate(kinds.items())
    }
    headings = pl.Series([None if is_long else one.heading[:60] for one in columns], dtype=pl.String)
    labels = {"heading": headings.gather(stacked["column"]), "own_unit": pl.concat(units)}
    return pl.DataFrame(stacked | labels, nan_to_null=True), problems


class _Nameplates:
    """Finds the column that holds a result's nameplate value. One may serve all phases, but only one test."""

    def __init__(self, columns: list[Column], results: list[Said]) -> None:
        self._by_place = defaultdict[tuple[str, str, str], list[tuple[int, Said]]](list)
        for index, said in enumerate(map(said_of, columns)):
            self._by_place[said.part, said.phase, said.tap].append((index, said))
        kinds = {replace(said, part="", phase="", tap="", role="") for said in results}
        self._has_one_test = len(kinds) == 1
        self._has_one_part = len({said.part for said in results}) == 1
        self._has_one_tap = len({said.tap for said in results}) == 1

    def of(self, headed: Said, result: Said) -> tuple[int | None, str]:
        """Return the column's index and its unit, which is the result's unless its heading states one."""
        places = product(
            (headed.part, "") if self._has_one_part else (headed.part,),
            (headed.phase, ""),
            (headed.tap, "") if self._has_one_tap else (headed.tap,),
        )
        for index, rated in (one for place in places for one in self._by_place.get(place, ())):
            if rated.quantity or rated.unit:
                of = rated.of or (result.of if headed.of != "c2" else "")
                fits = replace(result, quantity=rated.quantity, unit=rated.unit, of=of).test == result.test
            else:
                fits = self._has_one_test
            if fits:
                return index, rated.unit or result.unit
        return None, ""


def described(table: Table, columns: list[Column], rated: list[Column], cells: pl.DataFrame) -> pl.DataFrame:
    """Work out each cell's test, place and scale, once for each distinct heading and row of words."""
    headed = [*map(said_of, columns)]
    nameplates = _Nameplates(rated, headed)

    def describe(column: str, own_unit: str, test: str, *others: str) -> tuple[object, ...]:
        beside = said_by_row(test, *others)
        said = Said(unit=own_unit) | headed[int(column)] | (beside or Said())
        if beside is None or beside.role == "nameplate" or (found := said.test) is None:
            return None, "", "", "", test or None, None, None, None, False, None, ""
        quantity, scale = TESTS[found], said.scale(found)
        return (
            *(found, *said.place(found), None if scale else said.unit),
            *(scale, quantity.least, quantity.most, said.role == "corrected"),
            *nameplates.of(headed[int(column)], said),
        )

    words = [cells["column"].cast(pl.String), cells["own_unit"]]
    words += [table.text(field).gather(cells["row"]) for field in ("test", "part", "phase", "tap", "measure")]
    if pl.DataFrame({str(at): one for at, one in enumerate(words)}).n_unique() > limits.ELECTRICAL_NAMES:
        raise LimitError(
            f"A table may name {limits.ELECTRICAL_NAMES:,} tests, parts and taps. Split it.", "file"
        )
    distinct, which = meanings(describe, *words)
    return pl.DataFrame(distinct, _DESCRIBED, orient="row").select(pl.all().gather(pl.Series(which)))


def nameplate_values(table: Table, rated: list[Column], found: pl.DataFrame) -> tuple[pl.Series, Problems]:
    """Return each described cell's nameplate value in its test's own unit, or null."""

    def scale(test: ElectricalTest, unit: str) -> float:
        return Said(unit=unit).scale(test) or np.nan

    values, problems = np.full(len(found), np.nan), Problems()
    served = found.with_row_index().drop_nulls("rated_column")
    for (index,), cells in served.group_by("rated_column", maintain_order=True):
        numbers, own_units = table.numbers_with_units(rated[index], _unit_of_a_result)
        (written, unreadable), rows = numbers.exact(), cells["row"].to_numpy()
        units = own_units.gather(rows).fill_null(cells["rated_unit"])
        scales, which = meanings(scale, cells["test"], units)
        at, factors = cells["index"].to_numpy().astype(np.intp), np.array(scales)[which]
        values[at] = written[rows] * factors
        unfit = Problems.where(np.isnan(factors) & (written[rows] > 0), "It is not measured in {}.", units)
        problems += (for_each_cell(unreadable, rows) + unfit).moved(at).about("nameplate")
    return pl.Series(values, nan_to_null=True).replace(0, None), problems


def for_each_cell(problems: Problems, source_rows: NDArray[np.intp]) -> Problems:
    """Give a row's problem to each of its cells."""
    groups = []
    for one in problems.groups:
        cells = np.flatnonzero(np.isin(source_rows, one.rows))
        order = np.argsort(one.rows)
        own = order[np.searchsorted(one.rows, source_rows[cells], sorter=order)]
        groups.append(Problem(one.reason, cells, None if one.cells is None else one.cells.gather(own)))
    return Problems(tuple(one for one in groups if one.rows.size))
