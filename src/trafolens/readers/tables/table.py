"""A table whose columns have names: what every reader of tables starts from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from trafolens.errors import InputError
from trafolens.readers.options import DateOrder
from trafolens.readers.tables.header import Column, Header, how_to_map, name_of
from trafolens.readers.tables.headings import UNKNOWN_GAP, Meaning, unit_named, units_of
from trafolens.readers.tables.numbers import (
    DecimalMark,
    Numbers,
    find_decimal_mark,
    parse_numbers,
    without_units,
)
from trafolens.readers.times import Times, parse_times, with_time_of_day
from trafolens.records.account import Account, Problems
from trafolens.records.quantities import QUANTITIES


@dataclass(frozen=True)
class Table:
    """The rows under a header, without the empty ones.

    Attributes:
        cells: A column for each that is read or unknown, named by its position. Text is trimmed, with null
            for an empty cell. A frame's numbers and times keep their type.
        problems: Rows that do not fit the header.
        usual_mark: The decimal mark that the file's form implies, if any.
    """

    header: Header
    cells: pl.DataFrame
    account: Account
    problems: Problems
    usual_mark: DecimalMark | None

    def __len__(self) -> int:
        return len(self.account.row_numbers)

    def __contains__(self, field: str) -> bool:
        return bool(self.columns(field))

    def columns(self, *fields: str) -> list[Column]:
        """Return the columns of these fields; a quantity may have one for each phase."""
        return [column for column in self.header.columns if column.field in fields]

    def reread(self, changes: Mapping[Column, Meaning | str | None]) -> "Table":
        """Give columns another field or meaning, or with None leave them unread."""
        if not changes:
            return self
        columns, fields, ignored = [], dict(self.account.columns), list(self.account.ignored_columns)
        for column in self.header.columns:
            name, new = name_of(self.header.headings, column.position), changes.get(column, column.field)
            if new is None:
                fields.pop(name, None)
                ignored.append(column.heading[:200])
                continue
            new = Meaning(new, column.unit) if isinstance(new, str) else new
            columns.append(replace(column, field=new.field, unit=new.unit))
            fields[name] = f"{new.field} {column.part}".strip()
        account = replace(self.account, columns=fields, ignored_columns=ignored)
        return replace(self, header=replace(self.header, columns=columns), account=account)

    def read_apart(self, names: Mapping[int, str], role: str) -> "Table":
        """Account for the columns at these positions, which the caller reads itself, under these names."""
        header, account = self.header, self.account
        headings = {header.headings[position] for position in names}
        header = replace(
            header,
            columns=[one for one in header.columns if one.position not in names],
            unknown=[position for position in header.unknown if position not in names],
        )
        account = replace(
            account,
            columns={**account.columns, **dict.fromkeys(names.values(), role)},
            ignored_columns=[one for one in account.ignored_columns if one not in headings],
        )
        return replace(self, header=header, account=account)

    def require(self, *fields: str) -> None:
        """Refuse a table that lacks any of these columns."""
        if missing := [field for field in fields if field not in self]:
            raise self.lacks(" and ".join(missing), missing[0])

    def lacks(self, what: str, field: str) -> InputError:
        """Word the lack of a column, with the way to name one that is there."""
        headings = self.header.headings
        message = f"Add the column {what}. The header has: {', '.join(filter(None, headings))[:300]}."
        if unknown := self.unknown():
            message += f" If one of them is that, say so, as in {how_to_map(unknown[0][0], field)}."
        return InputError(message, "file")

    def unknown(self) -> list[tuple[str, int]]:
        """Return the name and the position of each column that holds something and that nobody has named."""
        filled = [position for position in self.header.unknown if self.cells[str(position)].count()]
        return [(name_of(self.header.headings, position), position) for position in filled]

    def raw(self, which: str | Column | int) -> pl.Series:
        """Return a column by its field or its position; one that the table lacks is all null."""
        if isinstance(which, str):
            if not (columns := self.columns(which)):
                return self._empty_column()
            which = columns[0]
        return self.cells[str(which if isinstance(which, int) else which.position)]

    def _empty_column(self) -> pl.Series:
        return pl.Series([None], dtype=pl.String).new_from_index(0, len(self))

    def text(self, which: str | Column | int) -> pl.Series:
        """Return a column as text."""
        cells = self.raw(which)
        if cells.dtype.is_float():
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return cells.cast(pl.String)

    def numbers(self, which: str | Column | int) -> Numbers:
        """Return a column as numbers, as they are written."""
        return parse_numbers(self.raw(which), self.decimal_mark)

    def numbers_with_units(
        self, column: Column, unit_of: Callable[[str], str | None]
    ) -> tuple[Numbers, pl.Series]:
        """Also read cells such as `150 °F`. Return each one's own unit too, which is mostly null."""
        numbers = self.numbers(column)
        if not numbers.problems:
            return numbers, self._empty_column()
        bare, units = without_units(self.text(column), unit_of)
        return parse_numbers(bare, self.decimal_mark), units

    def quantity(self, column: Column, unit: str | None = None) -> Numbers:
        """Return a column in its quantity's own unit: from the cell's, the `unit` given or the heading's."""
        quantity = QUANTITIES[column.field]
        unit = unit or column.unit or quantity.unit
        if unit == UNKNOWN_GAP:
            name = name_of(self.header.headings, column.position)
            raise InputError(
                f"“{name}” names no gap, and each has its own limits. Set "
                f"{how_to_map(name, 'astm_d1816_2mm_kv')}, or astm_d1816_1mm_kv, astm_d877_kv or null.",
                "columns",
            )
        if unit not in quantity.units:
            raise InputError(
                f"“{column.heading[:60]}” is in {unit}, and {column.field} is read in "
                f"{' or '.join(filter(None, quantity.units)) or 'no unit'}. Convert it, name its field, or "
                f"set {how_to_map(name_of(self.header.headings, column.position), None)}.",
                "columns",
            )
        numbers, own_units = self.numbers_with_units(
            column, lambda written: own if (own := unit_named(written)) in quantity.units else None
        )
        converted = numbers.converted(quantity.units[unit], quantity.units.get("%"))
        for own in own_units.drop_nulls().unique() if own_units.count() else ():
            (scale, offset), is_own = quantity.units[own], own_units.eq_missing(own).to_numpy()
            values = np.where(is_own, numbers.values * scale + offset, converted.values)
            converted = replace(converted, values=values)
        return converted

    def time_cells(self) -> pl.Series:
        """Return each row's date, with its time of day if that has a column of its own."""
        if "date" in self and "time" in self:
            return with_time_of_day(self.text("date"), self.text("time"))
        return self.raw("date" if "date" in self else "time")

    def times(self, field: str, date_order: DateOrder | None) -> Times:
        """Return the instants of `time_cells`. `field` is for messages."""
        if "date" not in self and "time" not in self:
            raise self.lacks(field, field)
        return parse_times(self.time_cells(), field, date_order)

    @cached_property
    def decimal_mark(self) -> DecimalMark | None:
        """The mark that the table's own numbers show, which settles a cell such as 1,234."""
        labels = ("id", "serial", "unit", "name", "sample", "date", "time")
        columns = [
            self.raw(one) for one in self.header.columns if units_of(one.field) or one.field not in labels
        ]
        return find_decimal_mark([cells for cells in columns if cells.dtype == pl.String], self.usual_mark)


def account_of(header: Header, row_numbers: Sequence[int] | np.ndarray, cells: pl.DataFrame) -> Account:
    """Say how each column was read. One without a heading is named only if it holds something."""
    headings = header.headings
    ignored = [at for at in header.ignored if headings[at] or (str(at) in cells and cells[str(at)].count())]
    return Account(
        np.asarray(row_numbers, dtype=np.int64),
        columns={
            name_of(headings, one.position): f"{one.field} {one.part}".strip() for one in header.columns
        },
        ignored_columns=[headings[at][:200] or name_of(headings, at) for at in ignored],
    )
