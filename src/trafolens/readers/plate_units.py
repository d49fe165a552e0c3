"""A register's plain numbers, in the units that their headings or cells state."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.readers.tables.headings import key_of, unit_in_brackets, unit_named
from trafolens.readers.tables.labels import meanings
from trafolens.readers.tables.numbers import parse_numbers
from trafolens.readers.tables.table import Table
from trafolens.records.quantities import QUANTITIES


def _scales_like(quantity: str) -> dict[str, float]:
    return {unit: conversion.scale for unit, conversion in QUANTITIES[quantity].units.items()}


_METRES = {"m": 1.0, "km": 1e3} | dict.fromkeys(("masl", "msnm", "metres", "meters"), 1.0)
_METRES |= dict.fromkeys(("ft", "feet"), 0.3048) | dict.fromkeys(("mi", "miles"), 1609.344)
# By the end of a field's name. Each field in kelvin is a difference, so it takes no offset.
_SCALES: dict[str, dict[str, float]] = {
    "m": _METRES,
    "km": {unit: metres / 1e3 for unit, metres in _METRES.items()},
    "mva": _scales_like("rating_mva"),
    "a": {"A": 1, "ka": 1e3},
    "percent": {"%": 1, "pu": 100},
    "pu": _scales_like("load_pu"),
    "hz": {"hz": 1},
    "k": _scales_like("top_oil_c"),
    "hours": {"h": 1, "hours": 1, "min": 1 / 60, "days": 24},
}
_UNITS = {unit for scales in _SCALES.values() for unit in scales} | {"ohm", "ohms", "ω", "khz"}
_CURRENCY = r"(?:[$€£¥₹]|usd|eur|gbp)"
# As in “Cost (k€)” or “£'000”.
_MULTIPLE = re.compile(
    rf"(?i)\b[km]n? ?{_CURRENCY}|{_CURRENCY} ?(?:[km]n?\b|['’]?000)|thousand|mill[ió]|\bmio\b"
)
_CELL = r"^(?<number>.*\d)\s*(?<unit>[^\d\s.,*(]\D*)?$"


def _unit(text: str) -> str | None:
    return key if (key := key_of(text)) in _UNITS else unit_named(text)


def heading_scale(heading: str, field: str) -> float:
    """Return the scale of a column's bare numbers, or NaN where its heading states what does not fit."""
    stated = [*map(_unit, re.findall(r"[(\[]([^)\]]*)", heading)), unit_in_brackets(heading)]
    stated += [word for word in map(key_of, heading.split()[1:]) if word in _UNITS]
    unit = next(filter(None, stated), None)
    if _MULTIPLE.search(heading):
        return np.nan
    return 1.0 if unit is None else _scales_of(field).get(unit, np.nan)


def _scales_of(field: str) -> dict[str, float]:
    return _SCALES.get(field.rpartition("_")[2], {})


def in_own_unit(table: Table, field: str, text: pl.Series) -> NDArray[np.float64]:
    """Read a column in its field's unit. A cell's own unit goes before its heading's."""
    usual = heading_scale(table.columns(field)[0].heading, field)
    number, unit = text.str.extract_groups(_CELL).struct.unnest()
    scales, which = meanings(lambda own: _scales_of(field).get(_unit(own) or "", np.nan), unit)
    own = np.array(scales)[which]
    has_own = ~np.isnan(own)
    numbers = parse_numbers(number.zip_with(pl.Series(has_own), text), table.decimal_mark).values
    return (numbers * np.where(has_own, own, usual)).round(9)
