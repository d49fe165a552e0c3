"""Voltages and powers as a plate lists them, such as `138GrdY/79.7 kV` or `24/32/40//44.8`."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.readers.tables.header import Column
from trafolens.readers.tables.headings import unit_named
from trafolens.readers.tables.labels import meanings
from trafolens.readers.tables.numbers import parse_numbers
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problems
from trafolens.records.quantities import RATINGS

PLATES = RATINGS | {"secondary_kv": RATINGS["voltage_kv"]}

_COOLING = r"(?i)\(?\b([ok][nfd][aw][nf]|oa|fa|foa)\b\)?"
# A number, then perhaps a winding's connection, then perhaps a unit.
_PIECE = r"(?i)^(?<number>.*\d)\s*(?:gr?n?d\.? ?y|yn?|delta|d|Δ)?\s*(?<unit>[^\d\s]\D*)?$"
# The largest generator and furnace transformers draw about half of this on their high side.
_MOST_AMPERES = 10_000
# More than this share of such rows is no slip of the pen.
_SLIPS = 0.1


def _heading_unit(column: Column) -> str | None:
    heading = column.heading.lower()
    return column.unit or next((unit for unit in ("kVA", "MVA") if unit.lower() in heading), None)


def highest_ratings(table: Table, field: str, text: pl.Series) -> NDArray[np.float64]:
    """Return each cell's highest winding or stage. A cell's own unit goes before its heading's."""
    quantity = PLATES[field]
    listed = text.str.replace_all(_COOLING, "").str.replace_all(r"(?i)([\dyΔv])\s*-\s*(\d)", "$1/$2")
    pieces = (
        pl.DataFrame({"piece": listed.str.split("/")})
        .with_row_index("row")
        .explode("piece")
        .with_columns(pl.col("piece").str.strip_chars())
        .filter(pl.col("piece").str.contains(r"\d"))
        .select("row", pl.col("piece").str.extract_groups(_PIECE).struct.unnest())
        .with_columns(pl.col("unit").backward_fill().over("row"))
    )
    usual = _heading_unit(table.columns(field)[0]) or quantity.unit

    def scale(written: str) -> float:
        unit = unit_named(written) if written else usual
        return quantity.units[unit].scale if unit and unit in quantity.units else np.nan

    scales, which = meanings(scale, pieces["unit"])
    values = parse_numbers(pieces["number"], table.decimal_mark).values * np.array(scales)[which]
    highest = np.full(len(text), -np.inf)
    # A piece that cannot be read may be the highest, so its NaN takes the whole cell.
    with np.errstate(invalid="ignore"):
        np.maximum.at(highest, pieces["row"].to_numpy(), values)
    return np.where(np.isfinite(highest), highest, np.nan).round(9)


def without_impossible_powers(
    table: Table, rating_mva: pl.Series, voltage_kv: pl.Series
) -> tuple[pl.Series, Problems]:
    """Leave out powers that the voltage cannot carry, and all bare numbers if kVA seem to be meant."""
    amperes = 1000 * rating_mva / (np.sqrt(3) * voltage_kv)
    impossible, text = (amperes > _MOST_AMPERES).fill_null(False), table.text("rating_mva")
    reason = "“{}” is too much for its voltage."
    if _heading_unit(table.columns("rating_mva")[0]) is None and impossible.sum() > _SLIPS * amperes.count():
        impossible |= rating_mva.is_not_null() & ~text.str.contains(r"\p{L}").fill_null(True)
        reason = "“{}” seems to be in kVA. Put the unit in the heading."
    return rating_mva.set(impossible, None), Problems.where(impossible, reason, text).about("rating_mva")
