"""Samples from a laboratory's table."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.dga.lab_words import (
    DESCRIPTIVE_COLUMNS,
    GAS_COLUMNS,
    PPM_PER_PERCENT,
    compartment_named,
    fluid_named,
    ppm_per_unit,
)
from trafolens.dga.limits import MOST_AGE_YEARS, MOST_PPM
from trafolens.dga.sample import FAULT_GASES, GASES, Samples
from trafolens.errors import InputError
from trafolens.files.table import SHEET, Aliases, Table, read_table
from trafolens.files.times import DateOrder, Times, parse_times

MeaningT = TypeVar("MeaningT")

_ONLY_PPM = r"(?i)^(ppmv?|[uµμ]l/l)$"
_DASHES = ["-", "--", "–", "—"]
_NO = ["0", "0.0", "0,0", "false", "no", "n", "f", "nein", "non", "-"]


@dataclass(frozen=True)
class LabTable:
    """A laboratory's rows. Every array has one entry for each.

    Attributes:
        table: The cells, for any further columns.
        samples: "Not detected" is 0. An empty or unusable cell is NaN.
        errors: Rows that cannot be used, by index, with the reason. A row without gases is not one of them.
        ids: The equipment's id as written; null where there is none.
        compartments: Values of `Compartment`.
        compartment_labels: Tell one unit's compartments apart, such as `main`, `div` and `sel`.
        fluids: Values of `Fluid`.
        excluded: Rows that the laboratory marked as not to be used.
        degassed: Rows marked as following an oil treatment.
    """

    table: Table
    samples: Samples
    errors: dict[int, str]
    ids: pl.Series
    compartments: NDArray[np.object_]
    compartment_labels: NDArray[np.object_]
    fluids: NDArray[np.object_]
    excluded: NDArray[np.bool_]
    degassed: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.table)

    @property
    def has_gases(self) -> NDArray[np.bool_]:
        """Rows with a reading of any gas that has limits."""
        return np.asarray((self.samples.gases_ppm[:, :7] >= 0).any(axis=1))

    def times(self, date_order: DateOrder | None = None) -> Times:
        """Return when each sample was taken, or say that day and month cannot be told apart."""
        return parse_times(date_text(self.table), "date", date_order)


def read_lab_table(content: bytes, further: Aliases | None = None, ranked: Collection[str] = ()) -> LabTable:
    """Read a CSV file or a workbook.

    Args:
        further: More columns to recognise, for `LabTable.table`.
        ranked: Those of them for which the earliest alias wins, as in `read_table`.
    """
    columns = {**GAS_COLUMNS, **DESCRIPTIVE_COLUMNS, **(further or {})}
    read = partial(
        read_table, content, ranked=[*DESCRIPTIVE_COLUMNS, *ranked], sideways=GASES, join_sheets=True
    )
    table = read(columns)
    if table.text("id").str.contains(_ONLY_PPM).mean() == 1:
        # That “Unit” is the unit of measurement.
        others = [alias for alias in columns["id"] if not alias.startswith("unit")]
        table = read(columns | {"id": others})
    errors = dict(table.problems)
    numbers: dict[str, Any] = {gas: _gas_ppm(table, gas, errors) for gas in GASES if gas in table}
    if (skipped := _not_analysed(table)).any():
        numbers = {gas: np.where(skipped, np.nan, own) for gas, own in numbers.items()}
    numbers["age_years"] = _age_years(table, errors)
    places, place_of_row = _meanings(compartment_named, *map(table.text, ("apparatus", "compartment", SHEET)))
    kinds, labels = np.array(places, dtype=object).reshape(-1, 2)[place_of_row].T
    fluid_kinds, fluid_of_row = _meanings(fluid_named, table.text("fluid"))
    fluids = np.array(fluid_kinds, dtype=object)[fluid_of_row]
    return LabTable(
        table=table,
        samples=Samples.from_columns(len(table), numbers | {"compartment": kinds, "fluid": fluids}),
        errors=errors,
        ids=table.text("id"),
        compartments=kinds,
        compartment_labels=labels,
        fluids=fluids,
        excluded=_ticked(table.text("exclude")),
        degassed=_ticked(table.text("degassed")),
    )


def date_text(table: Table) -> pl.Series:
    """Return each row's date as written, with its time of day if that has a column of its own."""
    if "date" not in table or "time" not in table:
        return table.text("date" if "date" in table else "time")
    date, time = pl.lit(table.text("date")), pl.lit(table.text("time"))
    apart = time.str.contains(r"^\d\d?:\d\d") & ~date.str.contains(":")
    return pl.select(pl.when(apart).then(date + " " + time).otherwise(date)).to_series()


def _meanings(meaning: Callable[..., MeaningT], *columns: pl.Series) -> tuple[list[MeaningT], NDArray[Any]]:
    """Interpret each distinct row of words once. Return the meanings, and each row's position among them."""
    words = pl.DataFrame({str(position): column.fill_null("") for position, column in enumerate(columns)})
    distinct = words.unique(maintain_order=True)
    positions = words.join(distinct.with_row_index(), on=words.columns, maintain_order="left")["index"]
    return [meaning(*row) for row in distinct.iter_rows()], positions.to_numpy()


def _ticked(text: pl.Series) -> NDArray[np.bool_]:
    return (~text.str.to_lowercase().is_in(_NO)).fill_null(False).to_numpy()


def _gas_ppm(table: Table, gas: str, errors: dict[int, str]) -> NDArray[np.float64]:
    numbers = table.numbers(gas)
    factor = ppm_per_unit(table.header(gas)) or 1.0
    if gas in FAULT_GASES and factor == PPM_PER_PERCENT:
        raise InputError(f"“{table.header(gas)}” is in percent. Give dissolved fault gases in ppm.", "file")
    values_ppm = np.where(numbers.not_detected, 0.0, numbers.values * factor)
    return _within(values_ppm, MOST_PPM, "ppm", gas, numbers.problems, errors)


def _not_analysed(table: Table) -> NDArray[np.bool_]:
    """Find rows of nothing but dashes, in a table that never writes a dash for “not detected”.

    They must include CO2 or N2, which every oil holds.
    """
    if "co2" not in table and "n2" not in table:
        return np.zeros(len(table), dtype=np.bool_)
    dashes = np.array(
        [table.text(gas).is_in(_DASHES).fill_null(False).to_numpy() for gas in GASES if gas in table]
    )
    return np.asarray(dashes.all(axis=0) & (dashes == dashes[0]).all())


def _age_years(table: Table, errors: dict[int, str]) -> NDArray[np.float64] | None:
    if "age_years" in table:
        numbers = table.numbers("age_years")
        return _within(numbers.values, MOST_AGE_YEARS, "years", "age_years", numbers.problems, errors)
    if "year_built" not in table:
        return None
    # The year is the same whether the day or the month comes first.
    one, other = (parse_times(date_text(table), "date", order).clock for order in get_args(DateOrder))
    clock = np.where(np.isnat(one), other, one)
    years = clock.astype("datetime64[Y]").astype(np.float64) + 1970 - table.numbers("year_built").values
    return np.where((years >= 0) & (years <= MOST_AGE_YEARS), years, np.nan)


def _within(
    values: NDArray[np.float64],
    most: float,
    unit: str,
    name: str,
    problems: dict[int, str],
    errors: dict[int, str],
) -> NDArray[np.float64]:
    """Blank impossible values, and add them and the column's problems to the rows' errors."""
    impossible = (values < 0) | (values > most)
    for row, problem in problems.items():
        errors.setdefault(row, f"{name}: {problem}")
    for row in np.flatnonzero(impossible).tolist():
        errors.setdefault(row, f"{name}: {values[row]:g} is not within 0 to {most:,.0f} {unit}.")
    return np.where(impossible, np.nan, values)
