"""A nameplate's fields, as registers and laboratories' exports write them."""

import re
from functools import cache
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError

from trafolens.readers.places import fluid_named
from trafolens.readers.tables.headings import key_of
from trafolens.readers.tables.labels import meanings, yes_or_no
from trafolens.readers.tables.numbers import DASHES, parse_numbers
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problems
from trafolens.records.nameplate import Nameplate
from trafolens.records.quantities import RATINGS
from trafolens.records.vocabulary import WORDS

_PROPERTIES = Nameplate.model_json_schema()["properties"]
_TYPES = {"number": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean, "string": pl.String}
# The cooling classes of ANSI C57.12.00 before 2000, and those of ester-filled and Soviet units.
_COOLING = {
    **{"oa": "ONAN", "fa": "ONAF", "foa": "OFAF", "fow": "OFWF", "knan": "ONAN", "knaf": "ONAF"},
    **{"kfaf": "OFAF", "м": "ONAN", "д": "ONAF", "дц": "OFAF", "ц": "OFWF"},
}
# What may follow the number in a cell, as in “12.5 %”.
_SYMBOLS = {"impedance_percent": "%", "frequency_hz": "Hz", "fault_level_mva": "MVA"} | {
    field: "A" for field in _PROPERTIES if field.endswith("_rating_a")
}


@cache
def _validator(field: str) -> TypeAdapter[Any]:
    info = Nameplate.model_fields[field]
    with_limits: Any = Annotated[info.annotation, *info.metadata, None]
    return TypeAdapter(with_limits)


def nameplate_column(table: Table, field: str) -> tuple[pl.Series, Problems]:
    """Return a column as its field takes it. A cell that makes no sense is null, and has a problem."""
    schema, text = _PROPERTIES[field].get("anyOf", [_PROPERTIES[field]])[0], table.text(field)
    if schema["type"] == "boolean":
        flags, problems = yes_or_no(text)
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
        if field in RATINGS or field == "year_built" or field in _SYMBOLS:
            # A register writes 0 where it has no value.
            text = pl.select(pl.when(pl.Series(numbers != 0)).then(text)).to_series()
        distinct, which = np.unique(numbers, return_inverse=True)
        cells = distinct.tolist()
    values = pl.Series([_valid(field, cell) for cell in cells], dtype=_TYPES[schema["type"]]).gather(which)
    choices = f" Use one of: {', '.join(schema['enum'])}." if "enum" in schema else ""
    problems = Problems.where(
        values.is_null() & text.is_not_null(), f"“{{}}” is not possible here.{choices}", text
    )
    return values, problems.about(field)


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
    if field in _SYMBOLS:
        if re.search(r"(?i)ohm|Ω|\bk(v?)a\b", table.columns(field)[0].heading):
            return np.full(len(text), np.nan)
        text = text.str.replace(rf"(?i)\s*{_SYMBOLS[field]}$", "")
    if field not in RATINGS:
        return parse_numbers(text, table.decimal_mark).values
    # A plate such as 220/60/10 or 24/32/40 lists its windings or stages, and the highest counts.
    pieces = (
        text.str.replace(r"(?i)\s*(kv|mva)$", "").str.replace_all(r"(\d)\s*-\s*(\d)", "$1/$2").str.split("/")
    )
    each = [
        parse_numbers(pieces.list.get(n, null_on_oob=True).str.strip_chars(), table.decimal_mark).values
        for n in range(6)
    ]
    column, quantity = table.columns(field)[0], RATINGS[field]
    unit = column.unit or ("kVA" if "kva" in column.heading.lower() else quantity.unit)
    scale = quantity.units[unit].scale if unit in quantity.units else np.nan
    return np.asarray(np.fmax.reduce(each) * scale).round(9)


def _word(field: str, cell: str, choices: list[str] | None) -> str | None:
    if field == "fluid":
        return fluid_named(cell)
    if choices is None:
        return " ".join(cell.split()) or None
    known = {key_of(choice): choice for choice in choices} | (_COOLING if field == "cooling" else {})
    # A plate such as ONAN/ONAF or OA/FA/FA lists its stages, and the last is full cooling.
    stages = [known.get(word) for word in re.findall(r"[^\W\d]+", cell.lower())] if field == "cooling" else []
    return known.get(key_of(cell)) or next(filter(None, reversed(stages)), None)
