"""Columns of words: which one names the equipment, and what each distinct cell means."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import polars as pl

from trafolens.readers.tables.header import Column
from trafolens.readers.tables.headings import key_of, unit_named
from trafolens.readers.tables.numbers import DASHES
from trafolens.readers.tables.table import Table
from trafolens.records.account import Problems
from trafolens.records.vocabulary import WORDS

MeaningT = TypeVar("MeaningT")

ID_FIELDS = ("id", "serial", "unit")
_YES_NO = dict.fromkeys(WORDS["yes"], True) | dict.fromkeys(WORDS["no"], False)


def holds_units(table: Table, column: Column) -> bool:
    """Tell a column “Unit” of units of measure from one of transformers."""
    cells = table.text(column).drop_nulls().unique().head(50)
    # A single letter, such as F, may name a transformer, unless another column does.
    has_names = any(key_of(one.heading) != "id" for one in table.columns("id"))
    is_clear = any(len(cell) > 1 or cell == "%" for cell in cells) or (has_names and "value" in table)
    return not cells.is_empty() and all(map(unit_named, cells)) and is_clear


def id_column(table: Table, *further: str) -> Column | None:
    """Choose the column that names the equipment. One headed just “id” often numbers the rows."""
    columns = [column for field in (*ID_FIELDS, *further) for column in table.columns(field)]
    columns = [one for one in columns if one.field != "unit" or not holds_units(table, one)]
    return min(
        columns, key=lambda one: (not table.raw(one).count(), key_of(one.heading) == "id"), default=None
    )


def with_one_id(table: Table, *further: str) -> tuple[Table, bool]:
    """Leave one column to name the equipment, as `id`. Also say whether it holds serial numbers."""
    chosen = id_column(table, *further)
    others = dict.fromkeys(table.columns(*ID_FIELDS, *further))
    return table.reread(others | ({chosen: "id"} if chosen else {})), bool(
        chosen and chosen.field == "serial"
    )


def meanings(meaning: Callable[..., MeaningT], *columns: pl.Series) -> tuple[list[MeaningT], Any]:
    """Interpret each distinct row of words once. Return the meanings, and each row's position among them."""
    words = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    keys = [pl.col(column.name).fill_null("") for column in words if column.count()] or [pl.col("0")]
    firsts = words.with_row_index().select(pl.col("index").first().over(keys)).to_series().to_numpy()
    is_first = firsts == np.arange(len(firsts))
    distinct = words[np.flatnonzero(is_first)].iter_rows()
    return [meaning(*(word or "" for word in row)) for row in distinct], (is_first.cumsum() - 1)[firsts]


def yes_or_no(text: pl.Series) -> tuple[pl.Series, Problems]:
    """Read a column of ticks. A cell that is empty, says `N/A` or is unclear is null."""
    words = text.str.to_lowercase().str.replace(",", ".", literal=True)
    flags = words.replace_strict(_YES_NO, default=None, return_dtype=pl.Boolean)
    unclear = flags.is_null() & ~words.is_in([*WORDS["missing"], *DASHES])
    return flags, Problems.where(unclear, "“{}” is neither yes nor no, so it is not set.", text)
