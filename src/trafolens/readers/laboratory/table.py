"""Samples from a laboratory's table."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.errors import InputError
from trafolens.readers.laboratory.results import in_range, read_gases, read_oil_tests, states_astm_methods
from trafolens.readers.nameplates import nameplate_columns, years
from trafolens.readers.options import DateOrder, LabOptions, TableOptions
from trafolens.readers.places import compartment_named, fluid_named, is_outside_the_tank, is_phase
from trafolens.readers.tables.doubts import ask_about_missing_gases, ask_about_words, counts_rows
from trafolens.readers.tables.files import Remembered
from trafolens.readers.tables.header import Column, how_to_map
from trafolens.readers.tables.headings import Vocabulary
from trafolens.readers.tables.labels import ID_FIELDS, meanings, with_one_id, yes_or_no
from trafolens.readers.tables.row_units import with_row_units
from trafolens.readers.tables.sources import TableSource, read_table
from trafolens.readers.tables.table import Table
from trafolens.readers.time_spellings import YearInDoubtError
from trafolens.readers.times import parse_sure_times, parse_times
from trafolens.records.account import Problems
from trafolens.records.designs import design_named
from trafolens.records.gases import (
    FAULT_GASES,
    SCOPE_OF,
    STATUS_GASES,
    Samples,
    names_bushing,
    sampled_compartment,
)
from trafolens.records.laboratory import LabSamples, iso_dates
from trafolens.records.oil import OilResults
from trafolens.records.quantities import GASES, OIL_TESTS, RATINGS

_LABELS = (
    *(*ID_FIELDS, "name", "sample", "site", "date", "time", "apparatus", "compartment", "phase", "fluid"),
    *("design", "age_years", "year_built", "excluded", "degassed"),
)
_NAMEPLATE = ("site", "year_built", "manufacturer", "voltage_kv", "rating_mva")
_PART = "part"


@cache
def lab_vocabulary(*further: str) -> Vocabulary:
    """Return the headings of gases, of what describes a sample, and of any further fields."""
    return Vocabulary([*GASES, *further, *_LABELS])


def export_vocabulary() -> Vocabulary:
    """Return the headings of all that `read_export` reads."""
    return lab_vocabulary(*OIL_TESTS, *_NAMEPLATE, "method")


def read_gas_table(source: TableSource, options: LabOptions) -> LabSamples:
    """Read a table for its gases alone. Dates that cannot be read come back as written."""
    table = read_table(source, lab_vocabulary(), options, join_sheets=True)
    if not table.columns(*STATUS_GASES):
        table.require(*FAULT_GASES)
    return samples_of(table, options)


@cache
def _oil_vocabulary() -> Vocabulary:
    # The oil tests come first, since a refusal gives the first fields as its examples.
    return Vocabulary([*OilResults.model_fields, *GASES, "voltage_kv", "method", *_LABELS])


def read_oil_table(source: TableSource, options: TableOptions) -> LabSamples:
    """Read a table for the tests of its oil's condition, and each unit's voltage."""
    table = read_table(source, _oil_vocabulary(), options, join_sheets=True)
    if not table.columns(*(OilResults.model_fields.keys() - {"oil_c"})):
        raise table.lacks("of an oil test, such as water_ppm or breakdown_kv", "water_ppm")
    gases = table.columns(*GASES)
    # Where phases stand side by side, it is their gases that show them.
    unused = table.columns("age_years", "year_built", "design") + gases * (not any(c.part for c in gases))
    reading = LabOptions(date_order=options.date_order)
    return samples_of(table.reread(dict.fromkeys(unused)), reading, with_nameplates=True)


def read_export(content: bytes, options: LabOptions, remembered: Remembered | None = None) -> LabSamples:
    """Read a laboratory's export whole: gases, oil tests, and what it says of each unit's nameplate."""
    table = read_table(content, export_vocabulary(), options, remembered=remembered, join_sheets=True)
    if not table.columns(*GASES, *(OIL_TESTS.keys() - {"oil_c"})):
        looks_like = "a historian's readings" if table.columns("date", "time") else "a register"
        raise InputError(
            f"No column holds gases or oil tests: this looks like {looks_like}. Send it as that, or name its "
            "columns with the option columns.",
            "file",
        )
    if not len(table):
        raise InputError("The table has a header and no rows. Send the whole export.", "file")
    return samples_of(table, options, with_nameplates=True)


def samples_of(table: Table, options: LabOptions, *, with_nameplates: bool = False) -> LabSamples:
    """Read a table of `lab_vocabulary`. A row with a bad gas has an error; a bad oil test is left out."""
    ask_about_missing_gases(table)
    if "apparatus" not in table:
        ask_about_words(table, "compartment", is_outside_the_tank)
    ask_about_words(
        table, "fluid", lambda cell: len(cell) > 2 and fluid_named(cell) not in (None, "mineral", "other")
    )
    table, ids_are_serials = with_one_id(with_row_units(table, bool(options.gas_unit)), "name")
    table = _a_row_for_each_part(table)
    if "method" in table and not states_astm_methods(table):
        table = table.reread(dict.fromkeys(table.columns("method")))
    gases_ppm, errors, warnings = read_gases(table, options.gas_unit)
    oil, oil_warnings = read_oil_tests(table, options.furan_unit)
    age_years, age_errors = _age_years(table, options.date_order)
    labels, obstacle = _identities(table)
    labels |= _places(table)
    for name in ("excluded", "degassed"):
        if name in table:
            flags, unclear = yes_or_no(table.text(name))
            labels[name], warnings = flags.fill_null(False), warnings + unclear.about(name)
    record = LabSamples(
        gases=Samples.from_columns(len(table), gases_ppm | {"age_years": age_years}),
        labels=labels,
        sampled_at=np.full(len(table), "NaT", dtype="datetime64[ms]"),
        account=table.account,
        errors=(table.problems + errors + age_errors).first_of_each_row(len(table)),
        oil=oil,
        warnings=warnings + oil_warnings,
        nameplates=nameplate_columns(table, _NAMEPLATE)[0] if with_nameplates else {},
        ids_are_serials=ids_are_serials,
        history_obstacle=obstacle,
    )
    return _dated(_with_scope(record), table, options)


def _a_row_for_each_part(table: Table) -> Table:
    """Where phases or compartments stand side by side, give each of them its own rows."""
    parts = list(dict.fromkeys(column.part for column in table.columns(*GASES)))
    if not any(parts):
        return table
    measured = table.columns(*GASES, *OIL_TESTS)
    firsts = {column.field: column for column in reversed(measured)}
    if unlike := [column for column in measured if column.unit != firsts[column.field].unit]:
        raise InputError(
            f"“{unlike[0].heading[:60]}” is in another unit than its like. Head them alike.", "file"
        )
    blocks, rows = [], pl.int_range(len(table), eager=True)
    unfilled = table.cells.select(pl.all_horizontal(pl.col(str(one.position)).is_null() for one in measured))
    for part in parts:
        own = {one.field: table.text(one) for one in measured if one.part == part}
        filled = pl.DataFrame(own).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        if "" not in parts:
            own = {one.field: table.text(one) for one in measured if not one.part} | own
        cells = {str(one.position): own.get(field, pl.lit(None, pl.String)) for field, one in firsts.items()}
        block = table.cells.with_columns(**cells, row=rows, part=pl.lit(part))
        blocks.append(block.filter(filled | (unfilled.to_series() & (part == parts[0]))))
    cells_by_part = pl.concat(blocks).sort("row", maintain_order=True)
    source = cells_by_part["row"].to_numpy()
    columns = [one for one in table.header.columns if one not in measured] + list(firsts.values())
    overfull = Problems()
    for problem in table.problems.groups:
        overfull += Problems.where(np.isin(source, problem.rows), problem.reason)
    header = replace(table.header, columns=columns)
    return Table(header, cells_by_part, table.account.of_rows(source), overfull, table.decimal_mark)


def _identities(table: Table) -> tuple[dict[str, pl.Series], InputError | None]:
    labels = {name: table.text(name) for name in ("id", "site", "sample") if name in table}
    if "id" in table:
        return labels, None
    if table.account.sheets is not None:
        return {"id": table.account.sheets} | labels, None
    first_gas = min((column.position for column in table.columns(*GASES, *OIL_TESTS)), default=0)
    unknown = [(name, position) for name, position in table.unknown() if position < first_gas]
    if not unknown:
        return labels, None

    def is_constant(position: int) -> bool:
        return table.raw(position).drop_nulls().n_unique() == 1

    name, position = min(unknown, key=lambda one: (is_constant(one[1]), counts_rows(table, one[1])))
    doubt = InputError(
        f"No column is known to name the unit. Set {how_to_map(name, 'id')} if “{name}” does, or with null "
        "if it does not.",
        "columns",
    )
    return {"id": table.text(position)} | labels, None if is_constant(position) else doubt


def _places(table: Table) -> dict[str, pl.Series]:
    def place(apparatus: str, tank: str, sheet: str = "", phase: str = "", part: str = "") -> tuple[str, str]:
        apparatus = "bushing" if not (apparatus or tank) and names_bushing(sheet) else apparatus
        kind, label = compartment_named(apparatus, f"{tank} {part}", sheet)
        if (
            not is_phase(phase)
            or (own := compartment_named(None, phase)[1].removeprefix("fase ")) in label.split()
        ):
            return kind, label
        return kind, own if label == "main" else f"{label} {own}"

    labels, sheets = {}, table.account.sheets
    if table.columns("apparatus", "compartment", "phase") or sheets is not None or _PART in table.cells:
        nothing = table.text("nothing")
        words = (table.text("apparatus"), table.text("compartment"), nothing if sheets is None else sheets)
        places, which = meanings(
            place, *words, table.text("phase"), table.cells.get_column(_PART, default=nothing)
        )
        if table.columns("apparatus", "compartment") or any(label != "main" for _, label in places):
            for index, name in enumerate(("compartment", "part")):
                labels[name] = pl.Series([one[index] for one in places], dtype=pl.String).gather(which)
    if "fluid" in table:
        fluids, which = meanings(fluid_named, table.text("fluid"))
        labels["fluid"] = pl.Series(fluids, dtype=pl.String).gather(which)
    if "design" in table:
        designs, which = meanings(design_named, table.text("design"))
        labels["design"] = pl.Series(designs, dtype=pl.String).gather(which)
    return labels


def _with_scope(record: LabSamples) -> LabSamples:
    if "compartment" not in record.labels and "fluid" not in record.labels:
        return record

    def scope(compartment: str, part: str, fluid: str) -> int:
        return SCOPE_OF[sampled_compartment(compartment, part), fluid or "mineral"]

    scopes, which = meanings(scope, *map(record.label, ("compartment", "part", "fluid")))
    return replace(record, gases=replace(record.gases, scope=np.array(scopes, dtype=np.intp)[which]))


def _dated(record: LabSamples, table: Table, options: LabOptions) -> LabSamples:
    if not table.columns("date", "time"):
        return replace(record, history_obstacle=table.lacks("date", "date"))
    cells = table.time_cells()
    times, doubt = parse_sure_times(cells, "date", options.date_order)
    zoned = not np.isnan(times.utc_offset_s).all()
    sampled_at = times.utc.astype("datetime64[ms]")
    return replace(
        record,
        labels={**record.labels, "date": iso_dates(sampled_at, zoned).fill_null(cells.cast(pl.String))},
        sampled_at=sampled_at,
        zoned=zoned,
        date_problems=times.problems,
        history_obstacle=doubt or record.history_obstacle,
    )


def _age_years(table: Table, date_order: DateOrder | None) -> tuple[NDArray[np.float64] | None, Problems]:
    ages: list[Column] = table.columns("age_years")
    if ages:
        numbers = table.quantity(ages[0])
        values, impossible = in_range(numbers.values, "age_years")
        return values, (numbers.problems + impossible).about("age_years")
    if "year_built" not in table or not table.columns("date", "time"):
        return None, Problems()
    cells = table.time_cells()
    try:
        clock = parse_times(cells, "date", date_order).clock
    except YearInDoubtError:
        raise
    except InputError:
        # The year is the same whether the day or the month comes first.
        one, other = (parse_times(cells, "date", order).clock for order in ("day_first", "month_first"))
        clock = np.where(np.isnat(one), other, one)
    built = years(table, table.text("year_built"))
    age = clock.astype("datetime64[Y]").astype(np.float64) + 1970 - built
    return np.where((age >= 0) & (age <= RATINGS["age_years"].most), age, np.nan), Problems()
