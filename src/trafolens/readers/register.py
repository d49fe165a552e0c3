"""An asset register: an equipment number, and any fields of a nameplate."""

from functools import cache
from typing import Any

import orjson

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.readers.nameplates import SERVICE_STATES, YEARS, nameplate_column, nameplate_columns
from trafolens.readers.options import TableOptions
from trafolens.readers.places import compartment_named
from trafolens.readers.tables.files import Remembered
from trafolens.readers.tables.headings import Vocabulary, key_of
from trafolens.readers.tables.labels import ID_FIELDS, meanings, with_one_id
from trafolens.readers.tables.sources import read_table
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problems
from trafolens.records.designs import TAP_DESIGNS, design_named, design_of
from trafolens.records.gases import Compartment
from trafolens.records.nameplate import Nameplate
from trafolens.records.quantities import GASES
from trafolens.records.register import Register
from trafolens.records.vocabulary import WORDS

_OF_OTHER_FILES = {
    "a laboratory's export": (*GASES, "water_ppm", "acidity_mg_koh_g", "breakdown_kv", "furfural_ppm"),
    "a historian's readings": (
        "load_pu",
        "load_mva",
        "load_mw",
        "ambient_c",
        "top_oil_c",
        "hot_spot_c",
        "load",
    ),
}


@cache
def register_vocabulary() -> Vocabulary:
    """Return the headings of a register."""
    telling = [field for fields in _OF_OTHER_FILES.values() for field in fields]
    fields = [*ID_FIELDS, *Nameplate.model_fields, "apparatus", "compartment", "date", "time", *telling]
    further = {
        "year_built": ["year", "built", "año", "ano", "année", "anno"],
        "model": ["model"],
        "service_state": WORDS["service_state"],
    }
    return Vocabulary(fields, further)


def read_register(
    content: bytes, options: TableOptions, this_year: int, remembered: Remembered | None = None
) -> Register:
    """Read a table. A cell that makes no sense is left out of its row."""
    table = read_table(content, register_vocabulary(), options, remembered=remembered)
    for kind, fields in _OF_OTHER_FILES.items():
        if (found := table.columns(*fields)) and (table.columns("date", "time") or len(found) > 2):
            raise InputError(
                f"With “{found[0].heading[:60]}”, this looks like {kind}. Send it as that.", "file"
            )
    unused = table.columns(
        "date", "time", *(field for fields in _OF_OTHER_FILES.values() for field in fields)
    )
    table, ids_are_serials = _with_id_and_serial(_with_service_state(table.reread(dict.fromkeys(unused))))
    table.require("id")
    if len(table) > limits.REGISTER_ROWS:
        raise LimitError(f"A register may have {limits.REGISTER_ROWS:,} rows. Split it.", "file")
    columns, warnings = _nameplates(table, this_year)
    if ids_are_serials:
        columns["serial"] = nameplate_column(table.reread({table.columns("id")[0]: "serial"}), "serial")[
            0
        ].to_list()
    places, which = meanings(compartment_named, table.text("apparatus"), table.text("compartment"))
    kinds = [places[position][0] for position in which]
    if "cooling_stages" in columns:
        columns["cooling_stages"] = [cell and orjson.loads(cell) for cell in columns["cooling_stages"]]
    designs, unclear = _designs(table, [places[position] for position in which])
    entries = [
        _entry(
            kind,
            designs[row] | {field: cells[row] for field, cells in columns.items() if cells[row] is not None},
        )
        for row, kind in enumerate(kinds)
    ]
    is_main = [kind == "main_tank" for kind in kinds]
    return Register(
        table.text("id"), entries, is_main, ids_are_serials, table.account, table.problems, warnings + unclear
    )


def _nameplates(table: Table, this_year: int) -> tuple[dict[str, list[Any]], Problems]:
    columns, warnings = nameplate_columns(table, Nameplate.model_fields.keys() - {"tap_changer_design"})
    for field in (field for field in YEARS if field in columns):
        is_ahead = columns[field].fill_null(0) > this_year + 1
        warnings += Problems.where(is_ahead, "{} is in the future.", columns[field]).about(field)
        columns[field] = columns[field].set(is_ahead, None)
    return {field: values.to_list() for field, values in columns.items()}, warnings


def _with_service_state(table: Table) -> Table:
    """A column headed “Status” may speak of anything, so only words such as “Retired” make it ours."""
    if not (columns := table.columns("service_state")):
        return table
    cells = table.text(columns[0]).drop_nulls()
    states, which = meanings(lambda cell: key_of(cell) in SERVICE_STATES, cells)
    is_ours = "in_service" not in table and 2 * sum(states[position] for position in which) > len(cells)
    return table.reread({columns[0]: "in_service" if is_ours else None})


def _with_id_and_serial(table: Table) -> tuple[Table, bool]:
    """Keep serial numbers beside the equipment's. A column that only counts the rows is no such number."""
    own, serials = table.columns("id"), table.columns("serial")
    if not own or not serials or not table.raw(own[0]).count():
        return with_one_id(table)
    counts_rows = table.text(own[0]).to_list() == [str(row + 1) for row in range(len(table))]
    is_own_export = "feed_quiet_hours" in table
    if counts_rows and key_of(own[0].heading) == "id" and not is_own_export:
        return with_one_id(table)
    return table.reread(dict.fromkeys(table.columns("unit"))), False


def _designs(table: Table, places: list[tuple[Compartment, str]]) -> tuple[list[dict[str, Any]], Problems]:
    """Tell from a norm or a model how each row's contacts switch. A selector's row is passed over."""
    fields: list[dict[str, Any]] = []
    unclear = []
    for row, ((kind, part), stated, model) in enumerate(
        zip(places, table.text("tap_changer_design"), table.text("model"), strict=True)
    ):
        by_model = design_named(model or "") if kind == "tap_changer" else None
        design = design_named(stated or "") or by_model
        if design == "regulator" and kind == "main_tank":
            fields.append({"is_regulator": True})
        elif design in TAP_DESIGNS and design_of("tap_changer", part, None) != "selector":
            fields.append({"tap_changer_design": design})
        else:
            fields.append({})
            if stated and design is None and kind == "tap_changer" and design_of(kind, part, None) is None:
                unclear.append(
                    (row, f"tap_changer_design: “{{}}” is none of {', '.join(TAP_DESIGNS)}.", stated)
                )
    return fields, Problems.of(unclear)


def _entry(compartment: str, fields: dict[str, Any]) -> dict[str, Any]:
    """A tap changer's own row gives its own year, maker and voltage, which are not the transformer's."""
    if compartment != "tap_changer":
        return fields
    kept = {
        name: value
        for name, value in fields.items()
        if name.startswith("tap") or name in ("site", "in_service")
    }
    year = {"tap_changer_year": fields["year_built"]} if "year_built" in fields else {}
    return {"has_tap_changer": True} | year | kept
