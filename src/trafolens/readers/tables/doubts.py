"""Asking, where a column that we cannot read might change a verdict."""

import re
from collections.abc import Callable

import numpy as np

from trafolens.errors import InputError
from trafolens.readers.tables.header import how_to_map
from trafolens.readers.tables.headings import unit_named
from trafolens.readers.tables.numbers import Numbers, parse_numbers
from trafolens.readers.tables.table import Table
from trafolens.records.gases import FAULT_GASES
from trafolens.records.quantities import GAS, GASES

_LOOKED_AT = 200
_PARTNERS = {"co": "co2", "co2": "co", "o2": "n2", "n2": "o2"}


def _first_numbers(table: Table, position: int) -> Numbers:
    return parse_numbers(table.raw(position).drop_nulls().head(_LOOKED_AT), ".")


def counts_rows(table: Table, position: int) -> bool:
    """Tell a column that only numbers the rows."""
    values = _first_numbers(table, position).values
    return bool(len(values) > 2 and (np.diff(values) == 1).all())


def _could_be_a_gas(table: Table, position: int) -> bool:
    stated = re.findall(r"[(\[]([^)\]]*)", table.header.headings[position])
    if any(unit_named(unit) not in (None, *GAS.units) for unit in stated):
        return False
    numbers = _first_numbers(table, position)
    return bool(((numbers.values >= 0) | numbers.below).mean() > 0.5 and not counts_rows(table, position))


def ask_about_missing_gases(table: Table) -> None:
    """Refuse a table that lacks a gas while a column that we do not know could hold it."""
    places = [column.position for column in table.columns(*GASES)]
    missing = [gas for gas in GASES if gas not in table]
    if not places or not missing:
        return
    for name, position in table.unknown():
        among, beside = min(places) < position < max(places), min(places) - 1 <= position <= max(places) + 1
        # Many tables have no carbon oxides or air at all, and other results in their place.
        likely = [
            gas for gas in missing if gas in FAULT_GASES or among or (beside and _PARTNERS[gas] in table)
        ]
        likely.sort(key=lambda gas: gas not in FAULT_GASES and _PARTNERS[gas] not in table)
        if likely and _could_be_a_gas(table, position):
            raise InputError(
                f"No column is known to hold {' or '.join(gas.upper() for gas in likely)}, and “{name}” "
                "is not "
                f"known. Set {how_to_map(name, likely[0])} with the gas that it holds, or with null if it is "
                f"none.{_more(table, name)}",
                "columns",
            )


def _more(table: Table, named: str) -> str:
    others = [f"“{name}”" for name, at in table.unknown() if name != named and _could_be_a_gas(table, at)]
    return f" The same goes for {', '.join(others[:12])}." if others else ""


def ask_about_words(table: Table, field: str, telling: Callable[[str], bool]) -> None:
    """Refuse a table without this field while an unknown column holds words that belong in it."""
    for name, position in table.unknown() if field not in table else ():
        cells = table.text(position).drop_nulls().unique(maintain_order=True).head(_LOOKED_AT)
        # A remark that mentions the word is no such column.
        found = [cell for cell in cells if len(cell.split()) <= 3 and telling(cell)]
        if found and len(cells) <= 12 and cells.str.len_chars().max() <= 30:  # type: ignore[operator]
            raise InputError(
                f"The column “{name}” is not known, and holds “{found[0]}”. Set {how_to_map(name, field)} if "
                "that is what it gives, or with null if not.",
                "columns",
            )
