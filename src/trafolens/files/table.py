"""The one reader of users' tables: CSV with any usual separator and encoding, and spreadsheets."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl
from bs4.dammit import UnicodeDammit
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineWorkbook

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.files.archive import open_zip
from trafolens.files.numbers import DecimalMark, Numbers, find_decimal_mark, parse_numbers
from trafolens.files.times import DateOrder, Times, parse_times

Aliases = Mapping[str, Collection[str]]

_HEADER_SEARCH_ROWS = 60
_CHUNK_ROWS = 20_000
_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")


@dataclass(frozen=True)
class Table:
    """The rows under a table's header, as text, without the empty ones.

    Attributes:
        headers: Every column's heading, as written.
        cells: Those columns in the same order, trimmed, with null for an empty cell.
        positions: Where each recognised column is, by the caller's name for it.
        row_numbers: Each row's number as a spreadsheet shows it.
        problems: Rows that do not fit the header, by index, with the reason.
        usual_mark: The decimal mark that the file's form implies, if any.
    """

    headers: Sequence[str]
    cells: pl.DataFrame
    positions: Mapping[str, int]
    row_numbers: NDArray[np.int64]
    problems: Mapping[int, str]
    usual_mark: DecimalMark | None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, name: str) -> bool:
        return name in self.positions

    def require(self, *names: str) -> None:
        """Refuse a table that lacks any of these columns."""
        if missing := [name for name in names if name not in self]:
            found = ", ".join(filter(None, self.headers))[:300]
            raise InputError(f"Add the column {' and '.join(missing)}. The header has: {found}.", "file")

    def header(self, name: str) -> str:
        """Return a recognised column's heading as written, which may carry its unit."""
        return self.headers[self.positions[name]]

    def text(self, name: str) -> pl.Series:
        """Return a column as text; one that the table lacks is all null."""
        if name not in self:
            return pl.repeat(None, len(self), dtype=pl.String, eager=True)
        return self.cells.to_series(self.positions[name])

    def numbers(self, name: str) -> Numbers:
        """Return a column as numbers."""
        return parse_numbers(self.text(name), self.decimal_mark)

    def times(self, name: str, date_order: DateOrder | None = None) -> Times:
        """Return a column as instants."""
        return parse_times(self.text(name), name, date_order)

    @cached_property
    def decimal_mark(self) -> DecimalMark | None:
        """The mark that the table's own numbers show, which settles a cell such as 1,234."""
        return find_decimal_mark(map(self.text, self.positions), self.usual_mark)


def normalise_heading(heading: str) -> str:
    """Reduce a heading to its letters and digits, without bracketed units: `H₂ (ppm)` gives `h2`."""
    plain = unicodedata.normalize("NFKD", _BRACKETS.sub("", heading[:200])).casefold()
    return "".join(filter(str.isalnum, plain))


def read_table(content: bytes, aliases: Aliases, ranked: Collection[str] = ()) -> Table:
    """Read a table, taking as its header the row in which most columns are recognised.

    Args:
        content: A CSV, XLSX, XLS or ODS file.
        aliases: For each column wanted, the other headings that it goes by.
        ranked: Columns for which a table may have several of those headings; the earliest alias wins.
            For any other column that is an error.
    """
    if len(content) > limits.TABLE_BYTES:
        raise LimitError(f"A table may have {limits.TABLE_BYTES // limits.MIB} MiB. Split it.", "file")
    names = {normalise_heading(alias): name for name, others in aliases.items() for alias in (name, *others)}
    is_workbook = content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    best, best_count = None, 0
    try:
        for rows, usual_mark in _sheets(content) if is_workbook else _delimited(content):
            top = list(islice(rows, _HEADER_SEARCH_ROWS))
            for index, row in enumerate(top):
                count = len(set(filter(None, _recognise(row, names))))
                if count > best_count:
                    best, best_count = (top, index, rows, usual_mark), count
        if best is None:
            raise InputError(f"No header was found. Name the columns, such as: {', '.join(aliases)}.", "file")
        top, index, rows, usual_mark = best
        positions = _locate(top[index], names, {name: aliases[name] for name in ranked})
        return _collect(top[index], [top[index + 1 :], rows], index + 2, positions, usual_mark)
    except (csv.Error, CalamineError) as error:
        raise InputError(f"The table is damaged ({error}). Save it again as CSV or XLSX.", "file") from error


def _recognise(row: Sequence[str], names: Mapping[str, str]) -> list[str | None]:
    return [names.get(normalise_heading(cell)) for cell in row[: limits.TABLE_COLUMNS]]


def _locate(header: Sequence[str], names: Mapping[str, str], ranked: Aliases) -> dict[str, int]:
    if len(header) > limits.TABLE_COLUMNS:
        raise LimitError(f"A table may have {limits.TABLE_COLUMNS:,} columns. Remove some.", "file")
    ranks = {
        normalise_heading(alias): rank for others in ranked.values() for rank, alias in enumerate(others, 1)
    }
    found = [(position, name) for position, name in enumerate(_recognise(header, names)) if name is not None]
    positions: dict[str, int] = {}
    for position, name in sorted(found, key=lambda pair: ranks.get(normalise_heading(header[pair[0]]), 0)):
        if positions.setdefault(name, position) != position and name not in ranked:
            both = f"“{header[positions[name]]}” and “{header[position]}”"
            raise InputError(f"The columns {both} both mean {name}. Remove or rename one.", "file")
    return positions


def _delimited(content: bytes) -> Iterator[tuple[Iterator[list[str]], DecimalMark | None]]:
    utf8 = (UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()
    for separator in ",;\t|":
        lines = io.TextIOWrapper(io.BytesIO(utf8), encoding="utf-8-sig", newline="")
        # Semicolons come from countries where 1.234 may be a thousand.
        yield csv.reader(lines, delimiter=separator, skipinitialspace=True), None if separator == ";" else "."


def _sheets(content: bytes) -> Iterator[tuple[Iterator[list[str]], DecimalMark | None]]:
    if content.startswith(b"PK"):
        open_zip(io.BytesIO(content), limits.TABLE_BYTES).close()
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for name in workbook.sheet_names:
        rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        yield ([_cell_text(cell) for cell in row] for row in rows), "."


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps a true number from being read as thousands among decimal commas.
    return text + "0" if text[-4:-3] == "." else text


def _collect(
    header: Sequence[str],
    parts: Iterable[Iterable[list[str]]],
    first_row_number: int,
    positions: Mapping[str, int],
    usual_mark: DecimalMark | None,
) -> Table:
    width = len(header)
    most_rows = min(limits.TABLE_ROWS, limits.TABLE_CELLS // width)
    schema = {str(position): pl.String for position in range(width)}
    rows = (row for part in parts for row in part)
    frames, overfull, count = [pl.DataFrame(schema=schema)], [], 0
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        for index, row in enumerate(chunk):
            if len(row) != width:
                if any(map(str.strip, row[width:])):
                    overfull.append(count + index)
                chunk[index] = row[:width] + [""] * (width - len(row))
        count += len(chunk)
        if count > most_rows:
            raise LimitError(f"A table of {width} columns may have {most_rows:,} rows. Split it.", "file")
        frames.append(pl.DataFrame(list(zip(*chunk, strict=True)), schema=schema, orient="col"))

    cells = pl.concat(frames).select(pl.all().str.strip_chars().replace("", None))
    repeats_header = pl.all_horizontal(
        pl.col(str(position)).eq_missing(header[position].strip()) for position in positions.values()
    )
    used = cells.select(pl.any_horizontal(pl.all().is_not_null()) & ~repeats_header).to_series()
    kept = np.flatnonzero(used.to_numpy())
    reason = "The row has more cells than the header. Quote any cell that holds the separator."
    problems = dict.fromkeys(np.flatnonzero(np.isin(kept, overfull)).tolist(), reason)
    headers = [heading.strip() for heading in header]
    return Table(headers, cells.filter(used), positions, kept + first_row_number, problems, usual_mark)
