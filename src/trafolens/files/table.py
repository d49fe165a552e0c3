"""The one reader of users' tables: CSV with any usual separator and encoding, and spreadsheets."""

import csv
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, zip_longest
from zipfile import BadZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray
from python_calamine import CalamineError

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.files.grids import Grid, grids
from trafolens.files.header import Aliases, Vocabulary, normalise_heading, with_units
from trafolens.files.numbers import DecimalMark, Numbers, find_decimal_mark, parse_numbers
from trafolens.files.times import DateOrder, Times, parse_times

__all__ = ["SHEET", "Aliases", "Table", "normalise_heading", "read_table"]

# The name of the column that says which sheet a row is from, where several were joined.
SHEET = "sheet"

_HEADER_SEARCH_ROWS = 60
_CHUNK_CELLS = 20_000
_LEAST_SIDEWAYS = 3
_SUMMARY = (
    r"(?i)^((grand |sub)?totals?|sum|summe|average|mean|median|min(imum)?|max(imum)?|(\w+ )?limits?):?$"
)
_SUMMARY_ROWS = 5
# Fixed-width exports pad with NUL.
_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"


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


@dataclass(frozen=True)
class _Candidate:
    """A grid, with the row that looks most like its header."""

    grid: Grid
    top: list[list[str]]
    index: int
    found: set[str]


def read_table(
    content: bytes,
    aliases: Aliases,
    ranked: Collection[str] = (),
    *,
    sideways: Collection[str] = (),
    join_sheets: bool = False,
) -> Table:
    """Read a table, taking as its header the row in which most columns are recognised.

    Args:
        content: A CSV, XLSX, XLS or ODS file.
        aliases: For each column wanted, the other headings that it goes by.
        ranked: Columns for which a table may have several of those headings; the earliest alias wins.
            For any other column that is an error.
        sideways: Columns that may head rows instead, as in a certificate with a column for each sample.
        join_sheets: Read every sheet that holds such a table, and add the column `SHEET`. Otherwise two
            such sheets are an error.
    """
    if len(content) > limits.TABLE_BYTES:
        raise LimitError(f"A table may have {limits.TABLE_BYTES // limits.MIB} MiB. Split it.", "file")
    vocabulary = Vocabulary.of(aliases, ranked)
    try:
        candidates = [_candidate(grid, vocabulary, sideways) for grid in grids(content)]
        best = max(candidates, key=lambda candidate: len(candidate.found), default=None)
        if best is None or not best.found:
            raise InputError(
                f"No header was found. Name the columns, such as: {', '.join(islice(aliases, 9))}.", "file"
            )
        # A sheet with most of the same columns holds more of the same data.
        alike = [
            one for one in candidates if one.grid.sheet and 2 * len(one.found & best.found) > len(best.found)
        ]
        tables = {one.grid.sheet or "": _collect(one, vocabulary) for one in alike or [best]}
    except (csv.Error, CalamineError, BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"The table is damaged ({error}). Save it again as CSV or XLSX.", "file") from error
    filled = {sheet: table for sheet, table in tables.items() if len(table)}
    if len(filled) < 2:
        return next(iter((filled or tables).values()))
    if not join_sheets:
        sheets = " and ".join(f"“{sheet}”" for sheet in islice(filled, 2))
        raise InputError(f"The sheets {sheets} both hold such a table. Hide or delete all but one.", "file")
    return _joined(filled)


def _candidate(grid: Grid, vocabulary: Vocabulary, sideways: Collection[str]) -> _Candidate:
    top = list(islice(grid.rows, _HEADER_SEARCH_ROWS))
    index, found = vocabulary.best_row(top)
    if sideways and len(found.intersection(sideways)) < _LEAST_SIDEWAYS:
        left = [list(column) for column in islice(zip_longest(*top, fillvalue=""), _HEADER_SEARCH_ROWS)]
        side_index, side_found = vocabulary.best_row(left)
        if len(side_found.intersection(sideways)) >= _LEAST_SIDEWAYS:
            rows = [*top, *islice(grid.rows, limits.TABLE_COLUMNS)]
            columns = (list(column) for column in zip_longest(*rows, fillvalue=""))
            return _Candidate(
                replace(grid, rows=columns), list(islice(columns, len(left))), side_index, side_found
            )
    return _Candidate(grid, top, index, found)


def _collect(candidate: _Candidate, vocabulary: Vocabulary) -> Table:
    header = [heading.strip() for heading in candidate.top[candidate.index]]
    positions = vocabulary.locate(header)
    headers, first = header, candidate.index + 1
    while first < len(candidate.top) and vocabulary.continues_header(candidate.top[first], positions):
        headers, first = with_units(headers, candidate.top[first]), first + 1

    cells, overfull = _cells(chain(candidate.top[first:], candidate.grid.rows), len(header))
    repeats_header = pl.all_horizontal(
        pl.col(str(position)).eq_missing(header[position]) for position in positions.values()
    )
    leading = cells.select(pl.when(~repeats_header).then(pl.coalesce(pl.all()))).to_series()
    kept = _without_summaries(leading)
    reason = "The row has more cells than the header. Quote any cell that holds the separator."
    problems = dict.fromkeys(np.flatnonzero(np.isin(kept, overfull)).tolist(), reason)
    cells = cells if len(kept) == cells.height else cells[kept]
    return Table(headers, cells, positions, kept + first + 1, problems, candidate.grid.usual_mark)


def _cells(rows: Iterator[list[str]], width: int) -> tuple[pl.DataFrame, list[int]]:
    """Return the trimmed cells, and the rows that have more than `width`."""
    most_rows = min(limits.TABLE_ROWS, limits.TABLE_CELLS // width)
    parts, overfull, count = [pl.Series(dtype=pl.String)], [], 0
    # Short chunks die young, before the garbage collector has to walk them.
    while chunk := list(islice(rows, 1 + min(_CHUNK_CELLS // width, 500))):
        for index, row in enumerate(chunk):
            if len(row) != width:
                if any(map(str.strip, row[width:])):
                    overfull.append(count + index)
                chunk[index] = row[:width] + [""] * (width - len(row))
        count += len(chunk)
        if count > most_rows:
            raise LimitError(f"A table of {width} columns may have {most_rows:,} rows. Split it.", "file")
        parts.append(pl.Series(list(chain.from_iterable(chunk)), dtype=pl.String))
    flat = pl.concat(parts, rechunk=True)
    columns = pl.DataFrame({str(position): flat.gather_every(width, position) for position in range(width)})
    return columns.select(pl.all().str.strip_chars(_PADDING).replace("", None)), overfull


def _without_summaries(leading: pl.Series) -> NDArray[np.int64]:
    """Return the rows to keep, given each one's first text: not the empty ones, nor totals at either end."""
    kept = leading.is_not_null().arg_true().to_numpy().astype(np.int64)
    ends = np.union1d(kept[:_SUMMARY_ROWS], kept[-_SUMMARY_ROWS:])
    labelled = ends[leading.gather(ends).str.contains(_SUMMARY).to_numpy()]
    # A word that leads several rows is data, such as the name of an owner.
    summaries = [row for row in labelled.tolist() if (leading == leading[row]).sum() == 1]
    return kept[~np.isin(kept, summaries)]


def _joined(tables: Mapping[str, Table]) -> Table:
    """Put the sheets' rows under one header: the recognised columns, which must agree in their units."""
    headers: dict[str, tuple[str, str]] = {}
    for sheet, table in tables.items():
        for name in sorted(table.positions, key=table.positions.__getitem__):
            first_sheet, heading = headers.setdefault(name, (sheet, table.header(name)))
            if _squeezed(heading) != _squeezed(table.header(name)):
                raise InputError(
                    f"The sheet “{first_sheet}” has “{heading}” where “{sheet}” has “{table.header(name)}”. "
                    "Head them alike, or send each sheet as its own file.",
                    "file",
                )
    frames = [
        pl.DataFrame({name: table.text(name) for name in headers}).with_columns(pl.lit(sheet).alias(SHEET))
        for sheet, table in tables.items()
    ]
    starts = np.cumsum([0, *map(len, tables.values())]).tolist()
    cells = pl.concat(frames)
    return Table(
        headers=[*(heading for _, heading in headers.values()), SHEET],
        cells=cells,
        positions={name: position for position, name in enumerate(cells.columns)},
        row_numbers=np.concatenate([table.row_numbers for table in tables.values()]),
        problems={
            start + row: problem
            for start, table in zip(starts, tables.values(), strict=False)
            for row, problem in table.problems.items()
        },
        usual_mark=".",
    )


def _squeezed(heading: str) -> str:
    return "".join(heading.casefold().split())
