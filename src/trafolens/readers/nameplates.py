"""A nameplate's fields, as registers and laboratories' exports write them."""

import re
from collections.abc import Collection
from functools import cache
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError

from trafolens.readers.places import fluid_named
from trafolens.readers.plate_units import heading_scale, in_own_unit
from trafolens.readers.ratings import PLATES, highest_ratings, without_impossible_powers
from trafolens.readers.tables.headings import key_of
from trafolens.readers.tables.labels import meanings, yes_or_no
from trafolens.readers.tables.numbers import DASHES, parse_numbers
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problems
from trafolens.records.nameplate import Nameplate
from trafolens.records.vocabulary import WORDS

_PROPERTIES = Nameplate.model_json_schema()["properties"]
_TYPES = {"number": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean, "string": pl.String}
# The cooling classes of ANSI C57.12.00 before 2000, and those of ester-filled and Soviet units.
_COOLING = {
    **{"oa": "ONAN", "fa": "ONAF", "foa": "OFAF", "fow": "OFWF", "knan": "ONAN", "knaf": "ONAF"},
    **{"kfaf": "OFAF", "м": "ONAN", "д": "ONAF", "дц": "OFAF", "ц": "OFWF"},
}
_YEAR = r"(?:18|19|20)\d\d"
YEARS = ("year_built", "tap_changer_year")
# A register writes 0 where it has none of these.
_NEVER_ZERO = {*PLATES, *YEARS, "impedance_percent", "frequency_hz", "fault_level_mva"} | {
    field for field in _PROPERTIES if field.endswith("_rating_a")
}
SERVICE_STATES = {
    key_of(words): kind == "in_service" for kind in ("in_service", "out_of_service") for words in WORDS[kind]
}


@cache
def _validator(field: str) -> TypeAdapter[Any]:
    info = Nameplate.model_fields[field]
    with_limits: Any = Annotated[info.annotation, *info.metadata, None]
    return TypeAdapter(with_limits)


def nameplate_columns(table: Table, fields: Collection[str]) -> tuple[dict[str, pl.Series], Problems]:
    """Return those of the fields that the table has."""
    columns, problems = {}, Problems()
    for field in (field for field in _PROPERTIES if field in fields and field in table):
        columns[field], of_field = nameplate_column(table, field)
        problems += of_field
    if "rating_mva" in columns and "voltage_kv" in columns:
        columns["rating_mva"], too_much = without_impossible_powers(
            table, columns["rating_mva"], columns["voltage_kv"]
        )
        problems += too_much
    return columns, problems


def nameplate_column(table: Table, field: str) -> tuple[pl.Series, Problems]:
    """Return a column as its field takes it. A cell that makes no sense is null, and has a problem."""
    schema, text = _PROPERTIES[field].get("anyOf", [_PROPERTIES[field]])[0], table.text(field)
    if schema["type"] == "boolean":
        flags, problems = _in_service(text) if field == "in_service" else yes_or_no(text)
        return flags, problems.about(field)
    if schema["type"] == "array":
        cells, which = meanings(lambda cell: _valid_json(field, cell), text)
        values = pl.Series(cells, dtype=pl.String).gather(which)
        return values, Problems.where(
            values.is_null() & text.is_not_null(), "It is not valid JSON for it."
        ).about(field)
    is_blank = text.str.to_lowercase().is_in([*WORDS["missing"], *DASHES]) & ~text.str.to_lowercase().is_in(
        schema.get("enum", [])
    )
    text = pl.select(pl.when(~is_blank).then(text)).to_series()
    if schema["type"] == "string":
        cells, which = meanings(lambda cell: _word(field, cell, schema.get("enum")), text)
    else:
        numbers = _numbers(table, field, text)
        if field in _NEVER_ZERO:
            text = pl.select(pl.when(pl.Series(numbers != 0)).then(text)).to_series()
        distinct, which = np.unique(numbers, return_inverse=True)
        cells = distinct.tolist()
    values = pl.Series([_valid(field, cell) for cell in cells], dtype=_TYPES[schema["type"]]).gather(which)
    unread = values.is_null() & text.is_not_null()
    is_rebuilt = unread & text.str.contains(rf"{_YEAR}\D+{_YEAR}") & (field in YEARS)
    problems = Problems.where(unread & ~is_rebuilt, _why_unread(table, field, schema), text)
    problems += Problems.where(is_rebuilt, "“{}” has two years. Give the one that its age counts from.", text)
    return values, problems.about(field)


def _why_unread(table: Table, field: str, schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return f"“{{}}” is not possible here. Use one of: {', '.join(schema['enum'])}."
    is_plain_number = schema["type"] != "string" and field not in (*PLATES, *YEARS)
    if is_plain_number and np.isnan(heading_scale(table.columns(field)[0].heading, field)):
        return "“{}” has a factor or a unit in its heading that this field does not take."
    return "“{}” is not possible here."


def _in_service(text: pl.Series) -> tuple[pl.Series, Problems]:
    states, which = meanings(lambda cell: SERVICE_STATES.get(key_of(cell)), text)
    stated = pl.Series(states, dtype=pl.Boolean).gather(which)
    flags, problems = yes_or_no(text.set(stated.is_not_null(), None))
    return stated.fill_null(flags), problems


def _valid(field: str, cell: object) -> object:
    try:
        return None if cell != cell else _validator(field).validate_python(cell)
    except ValidationError:
        return None


def _valid_json(field: str, cell: str) -> str | None:
    try:
        return cell if _validator(field).validate_json(cell) is not None else None
    except ValidationError:
        return None


def _numbers(table: Table, field: str, text: pl.Series) -> np.ndarray:
    if field in PLATES:
        return highest_ratings(table, field, text)
    return years(table, text) if field in YEARS else in_own_unit(table, field, text)


def years(table: Table, text: pl.Series) -> np.ndarray:
    """Read years, also from dates that spell them in full. Of two, as in 1975/2004, neither is taken."""
    in_a_date = text.str.extract(rf"^(?:\D*\d{{1,2}}\D+|\D+){{0,2}}({_YEAR})(?:\D+\d{{1,2}})*(?:\.0+)?\D*$")
    return parse_numbers(in_a_date.fill_null(text), table.decimal_mark).values


def _word(field: str, cell: str, choices: list[str] | None) -> str | None:
    if field == "fluid":
        return fluid_named(cell)
    if choices is None:
        return " ".join(cell.split()) or None
    known = {key_of(choice): choice for choice in choices} | (_COOLING if field == "cooling" else {})
    # A plate such as ONAN/ONAF or OA/FA/FA lists its stages, and the last is full cooling.
    stages = [known.get(word) for word in re.findall(r"[^\W\d]+", cell.lower())] if field == "cooling" else []
    return known.get(key_of(cell)) or next(filter(None, reversed(stages)), None)
