"""Which columns of a table hold results of electrical tests, and what to ask where that is in doubt."""

import re
from collections import defaultdict
from dataclasses import replace

from trafolens.errors import InputError
from trafolens.readers.electrical.headings import (
    CURRENT_UNITS,
    LABELS,
    LOSS_UNITS,
    Said,
    electrical_vocabulary,
    is_terminal,
    said_by,
    unit_spelled,
)
from trafolens.readers.options import TableOptions
from trafolens.readers.tables.header import Column, how_to_map, name_of
from trafolens.readers.tables.headings import unit_named
from trafolens.readers.tables.table import Table


def holds_units(table: Table, column: Column) -> bool:
    """Tell a column “Unit” of units of measure from one of transformers, which may be named A or MA."""
    cells = table.text(column).drop_nulls().unique(maintain_order=True).head(50).to_list()
    spelled = sum(bool(unit_spelled(cell) or (len(cell) > 1 and unit_named(cell))) for cell in cells)
    if table.columns("id", "serial", "name"):
        return spelled > 0 or {"A", "W"}.issuperset(cells)
    return 0 < len(cells) <= 2 * spelled


def said_of(column: Column) -> Said:
    """A column that the user has mapped keeps the unit in its heading."""
    ending = re.findall(r"[(\[]([^)\]]*)[)\]]|([^\s_]+)$", column.heading[:200])
    stated = [said_by(unit) for unit in map("".join, ending) if unit_spelled(unit)]
    said = said_by(column.field) or Said()
    unit = (said_by(column.heading) or next(filter(None, stated), Said())).unit
    return replace(said, unit=unit or column.unit or "")


def value_columns(table: Table) -> tuple[Table, list[Column], list[Column]]:
    """Choose the columns of results, and those of nameplate values."""
    said = {
        one: said_of(one)
        for one in table.header.columns
        if one.field in ("value", "nameplate") or one.field not in (*LABELS, "measure")
    }
    rated = [one for one in said if said[one].role == "nameplate"]
    # One headed just `A` or `H1` holds results only where the rows say the rest.
    clear = {
        one: own
        for one, own in said.items()
        if own.role != "nameplate" and (own.test or "test" in table or ("part" in table and own.quantity))
    }
    if not clear:
        raise InputError(
            "No column is known to hold an electrical test. Give the columns asset, date, test, part, phase, "
            "tap and value, or head each result with its test and place, as in “turns ratio H-X A tap 3”. "
            f"The header has: {', '.join(filter(None, table.header.headings))[:300]}.",
            "file",
        )
    if not len(table):
        raise InputError("The table has a header and no rows. Send the whole export.", "file")
    kept = _without_side_readings(table, _without_uncorrected(table, clear))
    changes: dict[Column, str | None] = dict.fromkeys(said.keys() - {*kept, *rated})
    if "test" not in table:
        changes |= {one: own.field(is_settled=True) for one, own in kept.items() if own.is_bare_reading}
    table, positions = table.reread(changes), {one.position for one in kept}
    return table, [one for one in table.header.columns if one.position in positions], rated


def _without_uncorrected(table: Table, columns: dict[Column, Said]) -> dict[Column, Said]:
    """Of a result as measured and as corrected, keep the corrected one, unless that has gaps."""
    corrected = {own.field(): one for one, own in columns.items() if own.role}
    kept = dict(columns)
    for one, own in columns.items():
        if not own.role and (other := corrected.get(replace(own, role="corrected").field())):
            has_gaps = (table.raw(other).is_null() & table.raw(one).is_not_null()).any()
            kept.pop(other if has_gaps else one, None)
    return kept


def _without_side_readings(table: Table, columns: dict[Column, Said]) -> dict[Column, Said]:
    """Leave out the current and the loss that a test set shows beside another test's result."""
    units = defaultdict[tuple[str, str, str], set[str]](set)
    for own in columns.values():
        is_insulation = (own.test or own.quantity).endswith(
            ("power_factor", "capacitance", "_percent", "_pf")
        )
        units[own.part, own.phase, own.tap].add("insulation" if is_insulation else own.unit)
    parts = table.text("part").drop_nulls().unique(maintain_order=True).head(50)
    is_collar = not parts.is_empty() and "tap" not in table and all(map(is_terminal, parts))
    main = LOSS_UNITS if is_collar else CURRENT_UNITS

    def is_aside(own: Said) -> bool:
        beside = units[own.part, own.phase, own.tap]
        return "insulation" in beside or (own.unit not in main and not beside.isdisjoint(main))

    return {one: own for one, own in columns.items() if not (own.is_bare_reading and is_aside(own))}


def ask_about_labels(table: Table, columns: list[Column], options: TableOptions) -> None:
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
