"""The one reader of users' table files: CSV with any usual separator, and spreadsheets."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, islice, zip_longest
from operator import iadd
from typing import BinaryIO

import numpy as np
import polars as pl

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.readers.options import TableOptions
from trafolens.readers.tables.grids import Grid, grids
from trafolens.readers.tables.header import (
    Column,
    ColumnMap,
    Header,
    continues_header,
    fields_in,
    heads_columns_too,
    joined_header,
    layout_of,
    locate,
    squeezed,
)
from trafolens.readers.tables.headings import Vocabulary, units_of
from trafolens.readers.tables.long_results import long_layout, widened
from trafolens.readers.tables.table import Table, account_of
from trafolens.records.account import Account, Problems
from trafolens.records.quantities import GASES
from trafolens.records.vocabulary import WORDS
from trafolens.writer import restored_text

_HEADER_SEARCH_ROWS = 60
_CHUNK_CELLS = 20_000
_LEAST_SIDEWAYS = 3
_TOTAL_ROWS = 5
_LOOKS_LIKE_A_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}\b.*")
_DITTOS = [spelt for word in WORDS["ditto"] for spelt in (word, word.upper(), word.title())]
# Fixed-width exports pad with NUL.
_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"

Remembered = Mapping[str, ColumnMap]


@dataclass(frozen=True)
class _Candidate:
    """A grid, with the row that looks most like its header."""

    grid: Grid
    top: list[list[str]]
    index: int
    found: set[str]
    mapping: ColumnMap
    layout: str | None = None


def read_file(
    content: bytes | BinaryIO,
    vocabulary: Vocabulary,
    options: TableOptions,
    *,
    remembered: Remembered | None = None,
    join_sheets: bool = False,
) -> Table:
    """Read a table, taking as its header the row in which most columns are recognised.

    Args:
        remembered: Mappings of columns by `Account.layout`, for when `options` has none.
        join_sheets: Read every sheet that holds such a table. Otherwise two such sheets are an error.
    """
    with grids(content, options.encoding) as readings:
        candidates = [_candidate(grid, vocabulary, options.columns, remembered or {}) for grid in readings]
        best = max(candidates, key=lambda candidate: len(candidate.found), default=None)
        if best is None or not best.found:
            raise InputError(
                f"No header was found. Name the columns, such as: {', '.join(vocabulary.fields[:9])}; or map "
                "your own headings with columns. A file in another script may need encoding, such as cp1251.",
                "file",
            )
        alike = [one for one in candidates if one.grid.sheet and vocabulary.joins(one.found, best.found)]
        tables = {one.grid.sheet or "": _collect(one, vocabulary) for one in alike or [best]}
    filled = {sheet: table for sheet, table in tables.items() if len(table)}
    if len(filled) > 1 and not join_sheets:
        sheets = " and ".join(f"“{sheet}”" for sheet in islice(filled, 2))
        raise InputError(f"The sheets {sheets} both hold such a table. Hide or delete all but one.", "file")
    table = _joined(filled) if len(filled) > 1 else next(iter((filled or tables).values()))
    unread = [f"the sheet {one.grid.sheet}" for one in candidates if len(one.found) > 1 and one not in alike]
    if best.grid.sheet and unread:
        ignored = [*table.account.ignored_columns, *unread]
        return replace(table, account=replace(table.account, ignored_columns=ignored))
    return table


def _best_row(
    grid: Grid, top: list[list[str]], vocabulary: Vocabulary, given: ColumnMap | None, remembered: Remembered
) -> _Candidate:
    best = _Candidate(grid, top, 0, set(), given or {})
    for index, row in enumerate(top):
        mapping = given if given is not None else remembered.get(layout_of(row), {}) if remembered else {}
        if len(found := fields_in(row, vocabulary, mapping)) > len(best.found):
            best = _Candidate(grid, top, index, found, mapping)
        elif len(best.found) > 2 and sum(cell[:1].isdigit() for cell in row) > max(len(row) / 2, 3):
            # The rows of data have begun.
            break
    return best


def _candidate(
    grid: Grid, vocabulary: Vocabulary, given: ColumnMap | None, remembered: Remembered
) -> _Candidate:
    top = list(islice(grid.rows, _HEADER_SEARCH_ROWS))
    upright = _best_row(grid, top, vocabulary, given, remembered)
    if "h2" not in vocabulary.fields or len(upright.found.intersection(GASES)) >= _LEAST_SIDEWAYS:
        return upright
    if "value" not in vocabulary.fields and (by_sample := _by_sample(upright, vocabulary, given is None)):
        return by_sample
    # A certificate has a row for each gas, and a column for each sample.
    left = [list(column) for column in islice(zip_longest(*top, fillvalue=""), 5)]
    sideways = _best_row(grid, left, vocabulary, given, remembered)
    names = [cell for cell in left[sideways.index] if cell] if left else []
    if len(sideways.found.intersection(GASES)) < _LEAST_SIDEWAYS or 2 * len(set(names)) <= len(names):
        return upright
    rows = [*top, *islice(grid.rows, limits.TABLE_COLUMNS)]
    if len(rows) * max(map(len, rows)) > limits.unpacked_values(0):
        raise LimitError("This is too large for a table with a row for each gas. Turn it.", "file")
    columns = [list(column) for column in zip_longest(*rows, fillvalue="")]
    if "date" not in sideways.found:
        dated = (at for at, row in enumerate(top) if any(map(_LOOKS_LIKE_A_DATE.fullmatch, row[1:])))
        if (position := next(dated, None)) is not None:
            columns[sideways.index][position] = "date"
    return replace(sideways, grid=replace(grid, rows=iter(()), plain_rows=None), top=columns)


def _by_sample(upright: _Candidate, vocabulary: Vocabulary, is_remembered: bool) -> _Candidate | None:
    """Read a table with a row for each result as one with a row for each sample, or return None."""
    grid, top, index, mapping = upright.grid, upright.top, upright.index, upright.mapping
    if not top or not (long := long_layout(header := top[index], top[index + 1 :], vocabulary, mapping)):
        return None
    rows = widened(header, chain(top[index + 1 :], grid.rows), index + 2, long, vocabulary, mapping)
    wide = next(rows)
    # A remembered mapping may name a test that this file lacks.
    known = {*map(squeezed, wide)}
    gone = {*map(squeezed, mapping if is_remembered else header)} - known
    mapping = {name: field for name, field in mapping.items() if squeezed(name) not in gone}
    grid, above = replace(grid, rows=rows, plain_rows=None), [[""]] * index
    found = fields_in(wide, vocabulary, mapping)
    return _Candidate(grid, [*above, wide], index, found, mapping, layout_of(header))


def _collect(candidate: _Candidate, vocabulary: Vocabulary) -> Table:
    top, first = candidate.top, candidate.index + 1
    own = headings = [heading.strip(_PADDING) for heading in top[candidate.index]]
    if candidate.index and heads_columns_too(top[candidate.index - 1], headings, vocabulary):
        headings = joined_header(top[candidate.index - 1], headings, vocabulary)
    while first < min(len(top), candidate.index + 4) and continues_header(headings, top[first], vocabulary):
        headings, first = joined_header(headings, top[first], vocabulary), first + 1
    header = locate(headings, vocabulary, _as_joined(candidate.mapping, own, headings))
    cells, numbers, overfull = _plain_cells(candidate, header, first) or _cells(
        chain(top[first:], candidate.grid.rows), header, first + 1
    )
    reason = "The row has more cells than the header. Quote any cell that holds the separator."
    problems = Problems.where(np.isin(numbers, overfull), reason)
    account = replace(account_of(header, numbers, cells), layout=candidate.layout or layout_of(own))
    if no_data := _totals_and_headers(cells, header, own):
        kept = ~no_data.flags(len(numbers))
        account = replace(account.of_rows(np.flatnonzero(kept)), skipped=account.listing(no_data))
        cells, problems = cells.filter(kept), problems.moved(np.where(kept, kept.cumsum() - 1, -1))
    return Table(header, _without_dittos(cells, header), account, problems, candidate.grid.usual_mark)


def _without_dittos(cells: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Put the label above in a ditto mark's place, which would else name a unit or a compartment."""
    labels = [str(one.position) for one in header.columns if not units_of(one.field) and one.field != "time"]
    for name in (name for name in labels if cells[name].is_in(_DITTOS).any()):
        own_row = pl.when(pl.col(name).is_in(_DITTOS).fill_null(False).not_()).then(pl.int_range(pl.len()))
        cells = cells.with_columns(pl.col(name).gather(own_row.forward_fill()))
    return cells


def _as_joined(mapping: ColumnMap, own: Sequence[str], headings: Sequence[str]) -> ColumnMap:
    """Let a mapping name a column by its heading without the unit that stands below it."""
    joined = dict(zip(own, headings, strict=False))
    return {name if name in headings else joined.get(name, name): field for name, field in mapping.items()}


def _positions(header: Header) -> list[int]:
    return sorted({0, *header.unknown, *(column.position for column in header.columns)})


def _check_length(rows: int, width: int) -> None:
    if rows > (most_rows := min(limits.TABLE_ROWS, limits.TABLE_CELLS // width)):
        raise LimitError(f"A table of {width} columns may have {most_rows:,} rows. Split it.", "file")


def _trimmed(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.all().str.strip_chars(_PADDING)
    return pl.DataFrame([restored_text(column) for column in cells.select(pl.when(text != "").then(text))])


def _blank_rows(cells: pl.DataFrame) -> pl.Series:
    return cells.select(pl.all_horizontal(pl.all().is_null())).to_series()


def _plain_cells(
    candidate: _Candidate, header: Header, skipped: int
) -> tuple[pl.DataFrame, np.ndarray, list[int]] | None:
    """Do what `_cells` does for a long text file in which each line is a full row, or return None."""
    top, width, parts, count = candidate.top, len(header.headings), [], 0
    if not candidate.grid.plain_rows or len(top) < _HEADER_SEARCH_ROWS or width < 2:
        return None
    if any("\n" in cell for row in top[:skipped] for cell in row):
        return None
    for piece in candidate.grid.plain_rows(skipped, width):
        if piece is None:
            return None
        cells = piece.cells[[*map(str, _positions(header))]]
        if _blank_rows(cells := cells if piece.is_bare else _trimmed(cells)).any():
            return None
        _check_length(count := count + cells.height, width)
        parts.append(cells)
    return (pl.concat(parts), np.arange(count) + skipped + 1, []) if parts else None


def _cells(
    rows: Iterator[list[str]], header: Header, first: int
) -> tuple[pl.DataFrame, np.ndarray, list[int]]:
    """Return the trimmed cells of the rows that hold any, their numbers, and those of rows with too many."""
    width = len(header.headings)
    parts, numbers, overfull, count, padding = [pl.Series(dtype=pl.String)], [np.arange(0)], [], 0, 0
    # Rows are taken in small chunks, so that Python's garbage collector never has many to look through.
    while chunk := list(islice(rows, 1 + min(_CHUNK_CELLS // width, 500))):
        own = np.arange(first, first := first + len(chunk))
        if not all(map(any, chunk)):
            own, chunk = own[[*map(any, chunk)]], [*filter(any, chunk)]
        for index in np.flatnonzero(np.fromiter(map(len, chunk), np.intp) != width).tolist():
            row = chunk[index]
            if any(map(str.strip, row[width:])):
                overfull.append(own[index])
            chunk[index], padding = row[:width] + [""] * (width - len(row)), padding + width - len(row)
        _check_length(count := count + len(chunk), width)
        if padding > limits.unpacked_values(0) and 2 * padding > count * width:
            raise LimitError(
                "Most rows have far fewer cells than the header. Remove unused headings.", "file"
            )
        parts.append(pl.Series(reduce(iadd, chunk, []), dtype=pl.String))
        numbers.append(own)
    flat = pl.concat(parts, rechunk=True)
    cells = _trimmed(pl.DataFrame({str(at): flat.gather_every(width, at) for at in _positions(header)}))
    row_numbers, blank = np.concatenate(numbers), _blank_rows(cells)
    if blank.any():
        # A row that holds nothing but spaces is empty; one with only an ignored cell is still a row.
        rest = flat.gather((np.flatnonzero(blank)[:, None] * width + np.arange(width)).ravel())
        is_empty = (rest.str.strip_chars(_PADDING) == "").to_numpy().reshape(-1, width).all(axis=1)
        kept = np.ones(count, dtype=np.bool_)
        kept[np.flatnonzero(blank)[is_empty]] = np.isin(row_numbers[blank.to_numpy()][is_empty], overfull)
        return cells.filter(kept), row_numbers[kept], overfull
    return cells, row_numbers, overfull


def _totals_and_headers(cells: pl.DataFrame, header: Header, own: Sequence[str]) -> Problems:
    """Find the rows that repeat the header, and totals at either end."""
    same = [
        pl.col(str(one.position)).eq_missing(own[one.position])
        for one in header.columns
        if one.position < len(own) and own[one.position]
    ]
    repeats = cells.select(pl.all_horizontal(same)).to_series() if same else np.zeros(0, dtype=np.bool_)
    problems = Problems.where(repeats, "The row repeats the header.")
    ends = np.unique(np.r_[:_TOTAL_ROWS, cells.height - _TOTAL_ROWS : cells.height].clip(0, cells.height - 1))
    leading = pl.coalesce(pl.all())
    times = [column.position for column in header.columns if column.field in ("date", "time")]
    for row in ends.tolist() if cells.height else ():
        values = cells.row(row, named=True)
        word = next(filter(None, values.values()), "")
        is_dated = any((values[str(position)] or "")[:1].isdigit() for position in times)
        is_total = word.rstrip(":").casefold() in WORDS["totals"] and not is_dated
        if not any(map(str.isalnum, "".join(filter(None, values.values())))) and len(word) > 2:
            problems += Problems.of([(row, "The row “{}” is only a rule or a frame.", word)])
        # A word that leads several rows is data, such as the name of an owner.
        if is_total and cells.select((leading == word).sum()).item() == 1:
            problems += Problems.of([(row, "The row “{}” sums up the others, or gives their limits.", word)])
    return problems


def _joined(tables: Mapping[str, Table]) -> Table:
    """Put the sheets' rows under one header. A field's columns must agree in their units."""
    keys: dict[tuple[str, str], int] = {}
    columns: dict[int, Column] = {}
    headings: list[str] = []
    unknown, frames, problems, start = [], [], Problems(), 0
    for sheet, table in tables.items():
        renamed = {}
        found = {column.position: column for column in table.header.columns}
        for position in sorted([*found, *table.header.unknown]):
            column, heading = found.get(position), table.header.headings[position]
            at = keys.setdefault(
                (column.field, column.part) if column else ("", heading or f"#{position}"), len(keys)
            )
            if at == len(headings):
                headings.append(heading)
                unknown += [] if column else [at]
            if column and (first := columns.setdefault(at, replace(column, position=at))).unit != column.unit:
                raise InputError(
                    f"An earlier sheet has “{first.heading}” where “{sheet}” has “{heading}”. "
                    "Head them alike, or send each sheet as its own file.",
                    "file",
                )
            renamed[str(at)] = str(position)
        frames.append(table.cells.select(**renamed))
        problems, start = problems + table.problems.moved(np.arange(len(table)) + start), start + len(table)
        if start * len(keys) > limits.unpacked_values(0) + 2 * sum(f.height * f.width for f in frames):
            raise LimitError("The sheets differ too much to be joined. Send each as its own file.", "file")
    accounts = {sheet: table.account for sheet, table in tables.items()}
    skipped = [
        one.skipped.with_columns(sheet=pl.lit(sheet))
        for sheet, one in accounts.items()
        if one.skipped is not None
    ]
    account = Account(
        row_numbers=np.concatenate([one.row_numbers for one in accounts.values()]),
        sheets=pl.concat([pl.repeat(sheet, len(table), eager=True) for sheet, table in tables.items()]),
        skipped=pl.concat(skipped) if skipped else None,
        columns={heading: field for one in accounts.values() for heading, field in one.columns.items()},
        ignored_columns=list(
            dict.fromkeys(name for one in accounts.values() for name in one.ignored_columns)
        ),
        layout=next(iter(accounts.values())).layout,
    )
    header = Header(headings, list(columns.values()), unknown)
    return Table(header, pl.concat(frames, how="diagonal"), account, problems, ".")
