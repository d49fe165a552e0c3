"""Readings as a historian exports them: a column for each signal, or a row for each tag and time."""

import copy
from collections.abc import Collection
from functools import lru_cache

import numpy as np
import polars as pl

from trafolens.errors import InputError
from trafolens.readers.historian.clock import Floats
from trafolens.readers.historian.qualities import distrusted, says_bad
from trafolens.readers.historian.signals import (
    MEASURED,
    NEEDS_POWER_FACTOR,
    OF_A_LABORATORY,
    TAGGED,
    WINDINGS_NEED_MVA,
    as_load,
    by_signal,
    readings_of,
    split_tag,
    take_tags,
    vocabulary,
)
from trafolens.readers.historian.stamps import with_times
from trafolens.readers.historian.states import state_of
from trafolens.readers.options import LoadUnit, ReadingOptions
from trafolens.readers.places import compartment_named
from trafolens.readers.tables.doubts import ask_about_missing_gases, ask_about_words
from trafolens.readers.tables.files import Remembered
from trafolens.readers.tables.header import Column
from trafolens.readers.tables.headings import LOADS, Meaning, Vocabulary, key_of, unit_in_brackets
from trafolens.readers.tables.labels import holds_units, meanings, with_one_id
from trafolens.readers.tables.row_units import with_row_units
from trafolens.readers.tables.sources import TableSource, read_table
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problems
from trafolens.records.gases import FAULT_GASES
from trafolens.records.quantities import GASES, POWERS
from trafolens.records.readings import Readings, signal_name
from trafolens.records.tags import ADDRESS_CHARACTERS, IS_A_STATE

_TEMPERATURES = ("top_oil_c", "hot_spot_c")


def read_reading_table(
    source: TableSource,
    options: ReadingOptions,
    *,
    quantity: str | None = None,
    bare_load_unit: LoadUnit | None = None,
    by_winding: bool = False,
    remembered: Remembered | None = None,
    mapped: Collection[str] | None = None,
) -> Readings:
    """Read a table with a time, and perhaps an asset and a quality.

    Args:
        quantity: What a column of values holds, where no other column says.
        bare_load_unit: That of a load for which neither the heading nor `options` gives one.
        by_winding: Read the load of each of three windings, and not the unit's.
        mapped: The addresses of the tag map, where there is one. They may head columns, or name rows.
    """
    table = read_table(source, _headings_beside(mapped), options, remembered=remembered)
    table, tagged, of_tags = _columns_of_tags(_without_a_laboratorys_columns(table), mapped)
    units = next((table.text(one) for one in table.columns("unit") if holds_units(table, one)), None)
    table = _with_settled_loads(with_one_id(with_row_units(table))[0], options, bare_load_unit, by_winding)
    table = _with_settled_temperatures(table)
    if len(table.columns(*FAULT_GASES)) > 1:
        ask_about_missing_gases(table)
    ask_about_words(table, "quality", says_bad)
    assets = table.text("id") if "id" in table else None
    if table.columns(*MEASURED) or tagged is not None:
        table = table.reread(dict.fromkeys(table.columns("quantity", "value")))
        columns, bad_values = _columns(table, options)
        bad_values[""] = of_tags
    elif "value" in table and (quantity or "quantity" in table):
        columns, bad_values, named, tagged = _tags(table, quantity, units, options, by_winding, mapped)
        assets = assets if assets is not None else named if named.count() else None
    else:
        raise table.lacks("of a reading, such as load_pu, ambient_c or top_oil_c", "top_oil_c")
    table, times = with_times(table, options)
    readings = readings_of(
        times,
        columns,
        options,
        table.account,
        assets=assets,
        origins=table.text("site") if "site" in table else None,
        errors=table.problems + distrusted(table),
        bad_values=bad_values,
        tagged=tagged,
    )
    reasons = [problem.reason for problem in readings.bad_values.get("load_mw", Problems()).groups]
    if NEEDS_POWER_FACTOR in reasons and not readings.columns.keys() & {"load_mva", "load_pu"}:
        raise InputError(NEEDS_POWER_FACTOR, "power_factor")
    return readings


def _without_a_laboratorys_columns(table: Table) -> Table:
    """Refuse samples of other compartments, which would pass for the main tank's monitor."""
    found = table.columns(*OF_A_LABORATORY)
    places = (
        meanings(compartment_named, table.text("apparatus"), table.text("compartment"))[0] if found else []
    )
    has_tests = any(column.field not in ("apparatus", "compartment") for column in found)
    parts = [
        column.part
        for column in table.columns(*GASES)
        if compartment_named(column.part, None)[0] != "main_tank"
    ]
    if table.columns(*GASES) and (
        has_tests or parts or len(places) > 1 or any(kind != "main_tank" for kind, _ in places)
    ):
        raise InputError(
            "With oil tests or several compartments, this looks like a laboratory's export. Send it as that.",
            "file",
        )
    return table.reread(dict.fromkeys(found))


def _with_settled_loads(
    table: Table, options: ReadingOptions, bare_load_unit: LoadUnit | None, by_winding: bool
) -> Table:
    """Keep the loads of the unit or those of its windings, and decide what a bare load is."""
    found = table.columns("load", *LOADS, *POWERS)
    table = table.reread({column: None for column in found if bool(column.part) != by_winding})
    if by_winding:
        apparent = {column.part for column in table.columns("load_pu", "load_mva")}
        table = table.reread({column: None for column in table.columns(*POWERS) if column.part in apparent})
    changes: dict[Column, Meaning | None] = {}
    loads = [column for column in table.columns("load", *LOADS) if column.field != "load_mvar"]
    for column in loads:
        own = Meaning(column.field, column.unit)
        if sum(other.part == column.part for other in loads) > 1:
            changes[column] = None if column.field == "load" else own
        elif (own := as_load(own, options)).field == "load" and own.unit is None and bare_load_unit:
            changes[column] = as_load(own, ReadingOptions(load_unit=bare_load_unit))
        elif own.field == "load":
            what = (
                "is a current. Divide it by the rated current"
                if own.unit == "A"
                else "needs its unit. Set load_unit"
            )
            raise InputError(
                f"“{column.heading[:60]}” {what}, or head it load_pu, load_mva or Load (%).", "load_unit"
            )
        else:
            changes[column] = own
    table = table.reread(changes)
    if by_winding and (powers := table.columns(*POWERS)):
        raise InputError(f"“{powers[0].heading[:60]}”: {WINDINGS_NEED_MVA}", "load_unit")
    return table


def _with_settled_temperatures(table: Table) -> Table:
    """Decide what a bare temperature is, and drop alarm contacts."""
    changes: dict[Column, Meaning | None] = {}
    for column in table.columns(*_TEMPERATURES):
        # Some loggers record only whether a temperature indicator's contact has closed.
        if (
            key_of(column.heading) in ("oti", "wti")
            and table.text(column).drop_nulls().is_in(["0", "1"]).all()
        ):
            changes[column] = None
    for column in table.columns("temperature"):
        is_ambient = "ambient_c" not in table and table.columns(*_TEMPERATURES)
        changes[column] = Meaning("ambient_c", column.unit) if is_ambient else None
    return table.reread(changes)


def _columns(table: Table, options: ReadingOptions) -> tuple[dict[str, Floats], dict[str, Problems]]:
    """Read a column for each signal. Of a temperature that several phases give, the hottest counts."""
    columns: dict[str, Floats] = {}
    bad_values: dict[str, Problems] = {}
    for column in table.columns(*MEASURED):
        numbers, is_gas = table.quantity(column), column.field in GASES
        values, problems = (
            (np.where(numbers.below, 0.0, numbers.values), numbers.problems) if is_gas else numbers.exact()
        )
        if bad := distrusted(table, column):
            flags = bad.flags(len(table))
            values, problems = np.where(flags, np.nan, values), problems.among(~flags) + bad
        signal = signal_name(column.field, column.part if is_gas or column.field in LOADS else "")
        columns[signal] = np.fmax(columns[signal], values) if signal in columns else values
        bad_values[signal] = bad_values.get(signal, Problems()) + problems
        in_percent = (
            column.unit == "%" and column.field == "load_pu" and not numbers.percent.any() and len(table) > 3
        )
        # A third winding may truly carry next to nothing.
        in_percent &= column.part in ("", "hv")
        if in_percent and not options.load_unit and 0 < np.fmax.reduce(np.abs(values), initial=0) <= 0.02:
            doubt = f"“{column.heading[:60]}” never passes 2 %, so it may hold per unit."
            raise InputError(f"{doubt} Set load_unit to pu or percent.", "load_unit")
    return columns, bad_values


def _tags(
    table: Table,
    quantity: str | None,
    units: pl.Series | None,
    options: ReadingOptions,
    by_winding: bool,
    mapped: Collection[str] | None,
) -> tuple[dict[str, Floats], dict[str, Problems], pl.Series, pl.DataFrame | None]:
    """Read a row for each value. Also return the assets that the tags name, and the tag map's values."""
    addresses = table.text("quantity").fill_null(quantity or "value")
    tags, which = meanings(split_tag, addresses)
    assets, names = (pl.Series([tag[n] for tag in tags], dtype=pl.String).gather(which) for n in (0, 1))
    values, problems = table.numbers("value").exact()
    frame = pl.DataFrame({"row": np.arange(len(table)), "name": names, "value": values})
    headed = unit_in_brackets(table.columns("value")[0].heading) or ""
    frame = frame.with_columns(unit=pl.lit(headed) if units is None else units.fill_null(headed)).drop_nans()
    tagged = None
    if mapped is not None:
        if "id" in table:
            # A bare name such as TOT is another tag at each unit.
            with_asset = (table.text("id") + "." + addresses).fill_null(addresses)
            addresses = with_asset.zip_with(assets.is_null(), addresses)
        addresses = addresses.str.head(ADDRESS_CHARACTERS)
        frame, tagged = take_tags(frame, addresses.gather(frame["row"]), mapped)
        if mapped and problems:
            states, problems = _states(table.text("value"), addresses, mapped, problems)
            tagged = states if tagged is None else pl.concat([tagged, states])
    columns, unknown = by_signal(frame, len(table), options, by_winding)
    return columns, {"": problems + unknown}, assets, tagged


def _headings_beside(mapped: Collection[str] | None) -> Vocabulary:
    """Keep a mapped tag from being read as the quantity that its name resembles."""
    if not mapped:
        return vocabulary()
    own = copy.copy(vocabulary())
    own.meaning = lru_cache(maxsize=None)(lambda text: None if text in mapped else vocabulary().meaning(text))
    return own


def _columns_of_tags(
    table: Table, mapped: Collection[str] | None
) -> tuple[Table, pl.DataFrame | None, Problems]:
    """Read the columns that mapped tags head."""
    frames, problems, read = [], Problems(), {}
    for position in table.header.unknown:
        if mapped and (address := table.header.headings[position]) in mapped:
            values, bad = table.numbers(position).exact()
            addresses = pl.repeat(address, len(table), eager=True)
            states, bad = _states(table.text(position), addresses, mapped, bad)
            frame = pl.DataFrame({"row": np.arange(len(table)), "address": addresses, "value": values})
            frames += [frame.drop_nans().with_columns(unit=pl.lit(""), flaw=pl.lit(None, pl.String)), states]
            problems, read[position] = problems + bad.about(address[:60]), address
    if not frames:
        return table, None, problems
    return table.read_apart(read, "tag"), pl.concat(frames), problems


def _states(
    cells: pl.Series, addresses: pl.Series, mapped: Collection[str], problems: Problems
) -> tuple[pl.DataFrame, Problems]:
    """Take the cells of mapped tags that say on or off out of the unreadable ones."""
    rows = np.flatnonzero(problems.flags(len(cells)))
    states, which = meanings(
        lambda address, cell: state_of(cell) if address in mapped else None, addresses[rows], cells[rows]
    )
    value = pl.Series(states, dtype=pl.Float64).gather(which)
    frame = pl.DataFrame({"row": rows, "address": addresses[rows], "value": value}).drop_nulls()
    is_other = np.bincount(frame["row"], minlength=len(cells)) == 0
    return frame.with_columns(unit=pl.lit(""), flaw=pl.lit(IS_A_STATE)).select(TAGGED), problems.among(
        is_other
    )
