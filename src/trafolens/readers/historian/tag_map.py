"""The tag map as people write it: any spelling of a quantity or a unit, and the map as a spreadsheet."""

import math
from functools import cache, lru_cache
from typing import Any

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.readers.options import TableOptions
from trafolens.readers.tables.headings import Meaning, Vocabulary, key_of, unit_named
from trafolens.readers.tables.sources import read_table
from trafolens.readers.tables.table import Table
from trafolens.records.account import Account, Problems
from trafolens.records.quantities import QUANTITIES, TAG_QUANTITIES, Conversion
from trafolens.records.tags import Tag, TagRule
from trafolens.schema import parse_json

_LOADS = ("load_pu", "load_mva", "load_mw", "load_mvar", "load_a")
_NAMES = {
    key_of(name): quantity
    for quantity, names in {
        "load_a": ["current", "load current", "amps", "amperes", "current_a"],
        "load_mw": ["active power", "real power", "MW"],
        "load_mva": ["apparent power", "MVA"],
        "load_mvar": ["Mvar"],
        "water_ppm": ["moisture", "water", "moisture_ppm"],
        "water_rs_percent": ["relative saturation", "relative_saturation_percent"],
        "cooler_running": ["cooler status", "cooler", "fan status", "fans", "fans running", "pump running"],
    }.items()
    for name in names
}
# The one quantity that each of these fields has a meaning for.
_ONLY_FOR = {"stage": "cooler_running", "voltage_kv": "load_a", "power_factor": "load_mw"}
_NUMBERS = ("scale", "offset", "stage", "voltage_kv", "power_factor")
_HEADINGS = {
    "address": ["tag", "tag name", "point", "point name", "node id", "pi tag", "pi point", "topic", "path"],
    "asset": ["transformer", "equipment", "equipnum", "asset id", "equipment number", "xfmr"],
    "quantity": ["signal", "measurement", "parameter"],
    "measure": ["uom", "unit of measure", "engineering units", "eng units", "units"],
    "unit": [],
    "scale": ["scale factor", "multiplier", "factor", "gain"],
    "offset": [],
    "phase": [],
    "stage": ["cooler stage"],
    "voltage_kv": [],
    "power_factor": [],
}


def _unit_among(quantities: tuple[str, ...], text: str) -> tuple[str, str] | None:
    """Return the first quantity that has this unit, and the unit. Our spelling goes first, as for kA."""
    for spelled in (text.strip().casefold(), (unit_named(text) or "?").casefold()):
        for quantity in quantities:
            for unit in QUANTITIES[quantity].units:
                if unit.casefold() == spelled:
                    return quantity, unit
    return None


@cache
def _quantities() -> Vocabulary:
    return Vocabulary([*TAG_QUANTITIES, "load"])


def settled(tag: Tag) -> Tag:
    """Give a tag its quantity's and its unit's own names, or refuse it."""
    quantity, unit = _NAMES.get(key_of(tag.quantity), tag.quantity), (tag.unit or "").strip() or None
    if quantity not in TAG_QUANTITIES:
        meaning = _quantities().meaning(quantity)
        if not meaning or meaning.prefix or meaning.field not in (*TAG_QUANTITIES, "load"):
            raise InputError(
                f"“{quantity[:60]}” is no quantity. Use one of: {', '.join(TAG_QUANTITIES)}.", "quantity"
            )
        quantity, unit = meaning.field, unit or meaning.unit
        if meaning.part and not tag.phase:
            raise InputError(f"Write “{meaning.field}” alone, and its phase as phase.", "quantity")
    family: tuple[str, ...] = (quantity,)
    if quantity in ("load", *_LOADS):
        family = _LOADS if quantity == "load" else (quantity, *_LOADS)
    elif quantity == "water_ppm":
        family = (quantity, "water_rs_percent")
    if unit or quantity == "load":
        if not (found := _unit_among(family, unit or "?")):
            choices = dict.fromkeys(unit for one in family for unit in QUANTITIES[one].units if unit)
            raise InputError(f"The unit of {quantity} is one of: {', '.join(choices) or 'none'}.", "unit")
        quantity, unit = found
    if tag.scale == 0:
        raise InputError("A scale of 0 would make every value the same.", "scale")
    for name, only in _ONLY_FOR.items():
        if getattr(tag, name) is not None and quantity != only:
            raise InputError(f"Only {only} has this. Leave it out.", name)
    return tag.model_copy(update={"quantity": quantity, "unit": unit})


@lru_cache(maxsize=4096)
def conversion_of(rule: TagRule, stated: str | None) -> Conversion | str:
    """Return the way to the quantity's own unit, or why there is none. `stated` is the source's unit."""
    units, unit = QUANTITIES[rule.quantity].units, rule.unit or rule.own_unit
    if stated and rule.unit is None:
        found = _unit_among((rule.quantity,), stated)
        if found and (rule.scale, rule.offset) == (1, 0):
            unit = found[1]
        elif found and units[found[1]] != units[unit]:
            return f"The source gives it in {found[1]}, and the tag scales it. Set the unit of the result."
        elif not found and unit_named(stated):
            return f"The source gives it in {stated[:20]!r}, which is no unit of {rule.quantity}."
    scale, offset = units[unit]
    return Conversion(rule.scale * scale, rule.offset * scale + offset)


def read_tag_table(content: bytes, options: TableOptions) -> tuple[dict[int, Tag], Account, Problems]:
    """Read a row for each tag. Return the usable ones by their position, and the problems of the others.

    A row with neither an asset nor a quantity is in neither: it is an exported tag that stays unmapped.
    """
    table = _with_settled_units(read_table(content, _TagHeadings(), options))
    table.require("address", "asset", "quantity")
    if len(table) > limits.TAGS:
        raise LimitError(f"A source may have {limits.TAGS:,} tags. Split it into several.", "file")
    columns = {name: table.text(name).to_list() for name in ("address", "asset", "quantity", "unit", "phase")}
    problems = table.problems
    for name in (name for name in _NUMBERS if name in table):
        values, bad = table.numbers(name).exact()
        whole = name == "stage"
        columns[name] = [
            None if math.isnan(n) else int(n) if whole and n % 1 == 0 else n for n in values.tolist()
        ]
        problems += bad.about(name)
    tags, reasons, is_bad = {}, [], problems.flags(len(table))
    for row, cells in enumerate(zip(*columns.values(), strict=True)):
        fields: dict[str, Any] = {
            name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None
        }
        try:
            if not is_bad[row] and fields.keys() & {"asset", "quantity"}:
                tags[row] = settled(parse_json(Tag, fields))
        except InputError as error:
            reasons.append((row, str(error), None))
    return tags, table.account, (problems + Problems.of(reasons)).first_of_each_row(len(table))


class _TagHeadings(Vocabulary):
    """A tag list's few headings. Elsewhere “tag” names a transformer, and “stage” a reading."""

    def __init__(self) -> None:
        super().__init__([])
        self.fields = ["address", "asset", "quantity", "unit", "phase", *_NUMBERS]
        self._own = {
            key_of(heading): Meaning(field, rank=(rank, 0))
            for field, others in _HEADINGS.items()
            for rank, heading in enumerate((field, *others))
        }

    def _meaning(self, heading: str) -> Meaning | None:
        return self._own.get(key_of(heading))


def _with_settled_units(table: Table) -> Table:
    """Without a column of assets, “Unit” names the transformer."""
    if "unit" in table and "asset" not in table:
        table = table.reread(dict.fromkeys(table.columns("unit"), "asset"))
    if "measure" in table:
        table = table.reread(
            dict.fromkeys(table.columns("unit")) | dict.fromkeys(table.columns("measure"), "unit")
        )
    return table
