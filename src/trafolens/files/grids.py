"""The ways to see a file as rows of text: by each usual separator, or by each sheet of a workbook."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bs4.dammit import UnicodeDammit
from python_calamine import (
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from trafolens import limits
from trafolens.errors import LimitError
from trafolens.files.archive import open_zip
from trafolens.files.numbers import DecimalMark

_WIDE_CELL = re.compile(rb' r="([A-Z]{2,3})\d+"[^>/]{0,99}>')
_LOW_CELL = re.compile(rb' r="[A-Z]{1,3}(\d{5,12})"[^>/]{0,99}>')


@dataclass(frozen=True)
class Grid:
    """Rows of text.

    Attributes:
        usual_mark: The decimal mark that the file's form implies, if any.
        sheet: The sheet's name; None for a text file, whose grids are rival readings of the same rows.
    """

    rows: Iterator[list[str]]
    usual_mark: DecimalMark | None
    sheet: str | None = None


def grids(content: bytes) -> Iterator[Grid]:
    """Give every reading of a file."""
    return (
        _sheets(content) if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else _delimited(content)
    )


def _delimited(content: bytes) -> Iterator[Grid]:
    utf8 = (UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()
    for separator in ",;\t|":
        lines = io.TextIOWrapper(io.BytesIO(utf8), encoding="utf-8-sig", newline="")
        # Other separators are also used in countries where 1.234 is a thousand.
        yield Grid(
            csv.reader(lines, delimiter=separator, skipinitialspace=True), "." if separator == "," else None
        )


def _sheets(content: bytes) -> Iterator[Grid]:
    if content.startswith(b"PK"):
        _check_extent(content)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    cells = 0
    for info in workbook.sheets_metadata:
        if info.typ != SheetTypeEnum.WorkSheet or info.visible != SheetVisibleEnum.Visible:
            continue
        try:
            sheet = workbook.get_sheet_by_name(info.name, load_merged_cells=True)
            merges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet, merges = workbook.get_sheet_by_name(info.name, load_merged_cells=False), []
        cells += (sheet.total_height + 1) * (sheet.total_width + 1)
        _check_cells(cells)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        _fill_down(rows, merges)
        yield Grid(([_cell_text(cell) for cell in row] for row in rows), ".", info.name)


def _fill_down(rows: list[list[Any]], merges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """Repeat a text that is merged down a column, such as a unit's id, in each of those rows."""
    budget = limits.TABLE_ROWS
    for (top, left), (bottom, right) in merges:
        if left == right and top < len(rows) and left < len(rows[top]) and isinstance(rows[top][left], str):
            for row in rows[top + 1 : min(bottom, top + budget) + 1]:
                row[left], budget = rows[top][left], budget - 1


def _check_extent(content: bytes) -> None:
    """Refuse a sheet with a far-off cell, before the reader makes room for all those in between."""
    with open_zip(io.BytesIO(content), limits.TABLE_BYTES) as archive:
        for name in archive.namelist():
            if name.startswith("xl/") and name.endswith(".xml"):
                xml = archive.read(name)
                columns = {match[1] for match in _WIDE_CELL.finditer(xml)}
                width = max(
                    (sum(26**k * (c - 64) for k, c in enumerate(own[::-1])) for own in columns), default=26
                )
                _check_cells(width * max((int(match[1]) for match in _LOW_CELL.finditer(xml)), default=1))


def _check_cells(cells: int) -> None:
    if cells > limits.TABLE_CELLS:
        raise LimitError(
            f"A workbook may span {limits.TABLE_CELLS:,} cells. Delete stray far-off cells, or split it.",
            "file",
        )


def _cell_text(cell: Any) -> str:
    if not isinstance(cell, float):
        return cell.value if isinstance(cell, CellError) else str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal keeps a true number from being read as thousands among decimal commas.
    return text + "0" if text[-4:-3] == "." else text
