"""A wide table's column of units of measure, such as “Units” with `ml/l` or `°F` in every row."""

import re

from trafolens.errors import InputError
from trafolens.readers.tables.header import Column, how_to_map, name_of
from trafolens.readers.tables.headings import Meaning, unit_named, units_of
from trafolens.readers.tables.table import Table
from trafolens.records.quantities import GASES

_HEADING = re.compile(r"(?i)unit|uom|unidad|einheit|единиц|单位")
_LOOKED_AT = 50
# A heading without a unit is taken to be in these anyway.
_USUAL = ("ppm", "°C")


def with_row_units(table: Table, has_gas_unit: bool = False) -> Table:
    """Give that unit to the gases or temperatures whose headings have none, or ask if this is unclear."""
    headings = table.header.headings
    positions = [one.position for one in table.columns("unit")]
    positions += [position for position in table.header.unknown if _HEADING.search(headings[position])]
    for position in positions:
        units, name = _units_in(table, position), name_of(headings, position)
        for unit in (one for one in units if one and one not in _USUAL):
            fitting = [one for one in table.header.columns if not one.unit and unit in units_of(one.field)]
            if not (taking := [one for one in fitting if _follows_the_row(one, has_gas_unit)]):
                continue
            if len(units) > 1 or len(fitting) > len(taking):
                raise InputError(
                    f"The column “{name}” says {unit}, which may hold for “{taking[0].heading[:60]}”. Put "
                    f"each unit in its heading, or set {how_to_map(name, None)} if it does not.",
                    "columns",
                )
            table = table.read_apart({position: name}, "unit")
            table = table.reread({one: Meaning(one.field, unit) for one in taking})
    return table


def _units_in(table: Table, position: int) -> list[str | None]:
    """Return a column's distinct units of measure, with None for its other words."""
    cells = table.text(position).drop_nulls().unique(maintain_order=True).head(_LOOKED_AT).to_list()
    # A lone F or K may name a transformer, unless another column does. Among other words it is no unit.
    may_be_names = position not in table.header.unknown and not table.columns("id", "serial")
    if not all(map(unit_named, cells)) or (may_be_names and all(len(cell) == 1 for cell in cells)):
        return [*dict.fromkeys(unit_named(cell) if len(cell) > 1 else None for cell in cells)]
    return [*dict.fromkeys(map(unit_named, cells))]


def _follows_the_row(column: Column, has_gas_unit: bool) -> bool:
    return not has_gas_unit if column.field in GASES else "°F" in units_of(column.field)
