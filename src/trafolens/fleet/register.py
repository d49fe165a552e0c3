"""Importing an asset register, and the nameplate fields that a laboratory's export carries."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import Engine

from trafolens.dga.lab_table import LabTable
from trafolens.dga.lab_words import DESCRIPTIVE_COLUMNS, fluid_named
from trafolens.errors import InputError
from trafolens.files.table import Table, normalise_heading, read_table
from trafolens.fleet import assets
from trafolens.fleet.database import writing
from trafolens.fleet.reports import RegisterReport, RowProblem, ignored_columns, row_problems
from trafolens.health.nameplate import Nameplate
from trafolens.store import audit

LAB_COLUMNS = {
    "manufacturer": ["manufacturer", "mfr", "make"],
    "voltage_kv": ["voltage kv", "ratedkv", "rated voltage", "voltage", "primary kv", "kv"],
    "rating_mva": ["rating mva", "ratedmva", "rated power", "rating", "mva"],
}
_COLUMNS: dict[str, list[str]] = {name: [name] for name in Nameplate.model_fields} | LAB_COLUMNS
_COLUMNS |= {name: [name, *DESCRIPTIVE_COLUMNS[name]] for name in ("site", "fluid", "year_built")}
_COLUMNS["year_built"] += ["year", "built"]
_COLUMNS["name"] += ["description"]
_COLUMNS["id"] = [heading for heading in DESCRIPTIVE_COLUMNS["id"] if heading != "name"]

_PROPERTIES = Nameplate.model_json_schema()["properties"]
_YES_NO = dict.fromkeys(["yes", "y", "true", "1", "ja", "x"], True) | dict.fromkeys(
    ["no", "n", "false", "0", "nein"], False
)


@dataclass(frozen=True)
class Register:
    """A file's entries by asset, and its rejected rows."""

    entries: dict[str, dict[str, Any]]
    repeats: int
    rejected: list[RowProblem]
    ignored_columns: list[str]


def _on_one_line(cell: str) -> str:
    return " ".join(cell.split())


def _column(table: Table, name: str, problems: dict[int, str]) -> list[Any]:
    """Return a column's cells as its field takes them, with None for an empty one."""
    schema = _PROPERTIES[name].get("anyOf", [_PROPERTIES[name]])[0]
    if schema["type"] in ("number", "integer"):
        numbers = table.numbers(name)
        problems |= {row: f"{name}: {problem}" for row, problem in numbers.problems.items()}
        smaller_unit = {"rating_mva": r"kva", "voltage_kv": r"[(\[]v[)\]]"}.get(name)
        scale = 1000 if smaller_unit and re.search(smaller_unit, table.header(name).lower()) else 1
        values = (numbers.values / scale).tolist()
        whole = schema["type"] == "integer"
        return [
            None if v != v else int(v) if whole and v.is_integer() and abs(v) < 1e15 else v for v in values
        ]
    meaning: Callable[[str], Any] = _on_one_line
    if name == "fluid":
        meaning = fluid_named
    elif schema["type"] == "boolean":
        meaning = lambda cell: _YES_NO.get(cell.lower(), cell)  # noqa: E731
    elif "enum" in schema:
        choices = {normalise_heading(choice): choice for choice in schema["enum"]}
        # A plate such as ONAN/ONAF lists its stages, and the last is full cooling.
        meaning = lambda cell: choices.get(normalise_heading(cell.rpartition("/")[2]), cell)  # noqa: E731
    meanings = {cell: meaning(cell) for cell in table.text(name).drop_nulls().unique()}
    return [meanings.get(cell) for cell in table.text(name)]


def read_register(content: bytes, now: datetime) -> Register:
    """Read a table with an equipment number and any fields of `Nameplate`."""
    table = read_table(content, _COLUMNS, ranked=_COLUMNS)
    table.require("id")
    problems = dict(table.problems)
    columns = {name: _column(table, name, problems) for name in table.positions if name != "id"}
    entries: dict[str, dict[str, Any]] = {}
    for row, asset in enumerate(table.text("id")):
        fields = {name: cells[row] for name, cells in columns.items() if cells[row] is not None}
        try:
            if not assets.is_asset_id(asset):
                raise InputError(assets.BAD_ID)
            assets.checked_fields(fields, now)
            if row not in problems and entries.setdefault(asset, fields) != fields:
                raise InputError("An earlier row describes this asset differently. Keep one of them.")
        except InputError as error:
            problems.setdefault(row, str(error))
    rejected = row_problems(table, problems)
    return Register(entries, len(table) - len(entries) - len(rejected), rejected, ignored_columns(table))


def store_register(
    engine: Engine, actor: str, register: Register, now: datetime, simulated: bool = False
) -> RegisterReport:
    """Set the fields that the file fills. An empty cell leaves its field as it is."""
    with writing(engine) as connection:
        new = set(assets.ensure_assets(connection, register.entries, simulated))
        known = assets.stored_nameplates(connection, register.entries)
        merged = {a: assets.checked_fields(known[a] | fields, now) for a, fields in register.entries.items()}
        changed = {asset: fields for asset, fields in merged.items() if fields != known[asset]}
        assets.save_nameplates(connection, changed, now)
        for asset, fields in changed.items():
            if any(fields.get(name) != value for name, value in known[asset].items()):
                audit.record(
                    connection,
                    actor,
                    "asset.correct",
                    f"{asset} {assets.describe_change(known[asset], fields)}",
                )
    count = len(changed.keys() - new)
    return RegisterReport(
        assets_added=len(new),
        assets_changed=count,
        unchanged=len(merged) + register.repeats - len(new) - count,
        rejected=register.rejected,
        ignored_columns=register.ignored_columns,
    )


def nameplates_in_export(
    lab: LabTable, usable: NDArray[np.bool_], now: datetime
) -> dict[str, dict[str, Any]]:
    """Return what the main tanks' rows say of each unit. A cell that makes no sense is passed over."""
    names = [name for name in ("site", "year_built", *LAB_COLUMNS) if name in lab.table]
    if not names:
        return {}
    main = pl.Series(usable & (lab.compartments == "main_tank"))
    found: dict[str, dict[str, Any]] = {}
    for name in names:
        rows = pl.DataFrame({"asset": lab.ids, "cell": lab.table.text(name)}).with_row_index().filter(main)
        last = rows.drop_nulls().unique("asset", keep="last")
        cells, valid = _column(lab.table, name, {}), dict[Any, dict[str, Any]]()
        for row, asset, _ in last.iter_rows():
            if (cell := cells[row]) not in valid:
                valid[cell] = {}
                with suppress(InputError):
                    valid[cell] = assets.checked_fields({name: cell}, now)
            found.setdefault(asset, {}).update(valid[cell])
    return found
