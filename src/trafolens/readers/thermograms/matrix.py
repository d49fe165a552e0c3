"""A matrix of temperatures, as camera software exports it."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Literal

import numpy as np
import polars as pl

from trafolens.errors import InputError
from trafolens.readers.historian.signals import MEASURED, vocabulary
from trafolens.readers.tables.grids import grids
from trafolens.readers.tables.header import fields_in
from trafolens.readers.tables.numbers import DecimalMark, find_decimal_mark, parse_numbers
from trafolens.records.quantities import GASES
from trafolens.records.thermogram import Pixels, Thermogram, check_size

TemperatureUnit = Literal["C", "F", "K"]

_TOP_ROWS, _HEADER_ROWS = 60, 10
_NUMBER = re.compile(r"\s*[<>≤≥]?\s*[-+−]?\d+([.,]\d*)?([eE][-+]?\d+)?\s*")
_UNIT_WORDS: dict[TemperatureUnit, str] = {
    "C": r"(?:[°º˚]|deg\w*|units?\W)\W*C\b|℃|celsius",
    "F": r"(?:[°º˚]|deg\w*|units?\W)\W*F\b|[(\[]F[)\]]|℉|fahrenheit",
    "K": r"(?:[°º˚]|deg\w*|units?\W)\W*K\b|[(\[]K[)\]]|kelvin",
}


def from_rows(rows: Sequence[Sequence[float | None]], unit: TemperatureUnit | None) -> Thermogram:
    """Take rows of JSON numbers."""
    if len(set(map(len, rows))) > 1:
        raise InputError(
            "The rows differ in length. Make them equal, with null for no reading.", "temperatures"
        )
    check_size(len(rows[0]) if rows else 0, len(rows), "temperatures")
    return _in_celsius(np.array(rows, dtype=np.float64), unit, "temperatures")


def read_matrix(content: bytes, unit: TemperatureUnit | None, encoding: str | None = None) -> Thermogram:
    """Find the block of numbers in a CSV or spreadsheet, without titles and row or column numbers."""
    with grids(content, encoding) as readings:
        tops = [([_cells(row) for row in islice(g.rows, _TOP_ROWS)], g.rows) for g in readings]
        top, rest = max(
            tops, key=lambda reading: sum(map(_count_numbers, reading[0])), default=([], iter(()))
        )
        width = max(map(_count_numbers, top), default=0)
        _refuse_a_table([row for reading in tops for row in reading[0][:_HEADER_ROWS]])
        if width < 3:
            raise InputError("This is neither a FLIR JPEG nor a matrix of temperatures. Send one.", "file")
        first = next(index for index, row in enumerate(top) if _count_numbers(row) > width / 2)
        while first and _is_pixel_row(top[first - 1]) and len(top[first - 1]) >= width:
            first -= 1
        rows = [row for row in top[first:] if any(row)]
        for row in filter(any, map(_cells, rest)):
            rows.append(row)
            check_size(max(len(row), width), max(len(rows), 3))
    if sum(row[0].lower().startswith("frame") for row in rows) > 1:
        raise InputError("The file holds several frames. Export one.", "file")
    # The unit may stand above the matrix, in its corner or below it.
    outer = (cell for row in (*top[: first + 1], *rows[-_HEADER_ROWS:]) for cell in row)
    words = " ".join(cell[:200] for cell in outer if cell and not _NUMBER.fullmatch(cell))
    return _in_celsius(_block(rows), unit or _stated_unit(words), "file")


def _refuse_a_table(rows: list[list[str]]) -> None:
    """Refuse readings or samples, whose columns of numbers would pass for a picture."""
    for row in (row for row in rows if len(row) >= 3 and not _count_numbers(row)):
        fields = fields_in(row[:50], vocabulary(), {})
        if len(measured := fields.intersection((*MEASURED, "load"))) > 1 or (
            measured and fields & {"date", "time"}
        ):
            kind = "a laboratory's results" if measured.issubset(GASES) else "a historian's readings"
            raise InputError(f"This looks like {kind}, not like a thermal image. Send it as that.", "file")


def _cells(row: list[str]) -> list[str]:
    return row[0].split() if len(row) == 1 else [*map(str.strip, row)]


def _count_numbers(row: list[str]) -> int:
    return sum(map(bool, map(_NUMBER.fullmatch, row)))


def _stated_unit(text: str) -> TemperatureUnit | None:
    stated = [name for name, words in _UNIT_WORDS.items() if re.search(words, text, re.IGNORECASE)]
    if len(stated) > 1:
        raise InputError(
            f"Its titles name both {stated[0]} and {stated[1]}. Give the pixels' unit.", "temperature_unit"
        )
    return stated[0] if stated else None


def _is_pixel_row(row: list[str]) -> bool:
    """Tell whether a row holds only readings and gaps, as where a part of the image is masked."""
    return _count_numbers(row) == sum(map(bool, row)) >= 3


def _block(rows: list[list[str]]) -> Pixels:
    """Return the pixels of rows that begin with the matrix."""
    width = max(map(len, rows))
    check_size(width, len(rows))
    # Row by row, since converting millions of cells at once would hold up other requests.
    parts = [pl.Series(row + [""] * (width - len(row)), dtype=pl.String) for row in rows]
    text = (
        pl.concat(parts, rechunk=True)
        .to_frame("cell")
        .select(pl.when(pl.col("cell") != "").then("cell"))["cell"]
    )
    # No pixel is in the thousands, so 21,345 has a decimal comma.
    has_comma = text.str.contains("[,，]").any()
    mark: DecimalMark = find_decimal_mark([text], None) or "," if has_comma else "."
    exact, problems = parse_numbers(text, mark).exact()
    values = exact.reshape(len(rows), width)
    # A pixel past the camera's range, such as >150, belongs to the image, and may be the one that matters.
    filled, unread = ~np.isnan(values), np.flatnonzero(np.isnan(exact))
    filled.flat[unread] = text.gather(unread).str.contains(f"^{_NUMBER.pattern}$").fill_null(False).to_numpy()
    bottom = int(np.flatnonzero(filled.sum(1) > filled.sum(1).max() / 2)[-1]) + 1
    while bottom < len(rows) and _is_pixel_row(rows[bottom]):
        bottom += 1
    columns = np.flatnonzero(filled[:bottom].sum(0) > (bottom >= 10))
    left, right = int(columns[0]), int(columns[-1]) + 1
    check_size(right - left, bottom)
    if len(longer := np.flatnonzero(filled[:bottom, right:].any(1))):
        raise InputError(f"Row {longer[0] + 1} of the matrix is longer than the others.", "file")
    top = int(_is_numbering(values[:bottom, left:right]))
    left += int(_is_numbering(values[:bottom, left:right].T))
    for cell, problem in problems.sentences():
        row, column = divmod(cell, width)
        if top <= row < bottom and left <= column < right:
            raise InputError(f"Row {row + 1} of the matrix, column {column + 1}: {problem}", "file")
    values = values[top:bottom, left:right]
    check_size(values.shape[1], values.shape[0])
    _refuse_whole_numbers_of_another_kind(values)
    return values


def _is_numbering(lines: Pixels) -> bool:
    """Tell whether the first line counts the pixels, from the image's edge or from a crop's."""
    first, second = (np.diff(line[1:]) for line in lines[:2])
    if not (first == 1).all() and not (first == -1).all():
        return False
    is_long = len(first) >= 5 and lines[0, 1] % 1 == 0 and (first != second).any()
    return bool(is_long or (first[0] == 1 and lines[0, 1] in (0, 1, 2)))


def _refuse_whole_numbers_of_another_kind(values: Pixels) -> None:
    """Refuse coordinates, and the halves of numbers that were split at their decimal commas."""
    height, width = values.shape
    is_whole = (np.nan_to_num(values) % 1 == 0).all(axis=0)
    if width <= 4 and height >= 12 and is_whole[:2].all():
        raise InputError("This looks like a list of x, y and temperature. Export a matrix.", "file")
    if width % 2 or width < 8 or not is_whole.all() or np.isnan(values).any():
        return
    degrees, decimals = values[:, ::2], values[:, 1::2]
    if decimals.min() >= 0 and np.abs(degrees - decimals).mean() > 3 * np.abs(np.diff(degrees)).mean() + 1:
        raise InputError(
            "Commas seem to part both the pixels and their decimals. Export it with semicolons.", "file"
        )


def _in_celsius(values: Pixels, unit: TemperatureUnit | None, source: str) -> Thermogram:
    if np.isnan(values).mean() > 0.9:
        raise InputError("Hardly any pixel has a temperature.", source)
    if unit is None and np.nanmedian(values) > 200:
        raise InputError("These look like kelvin or raw counts. Set temperature_unit, or export °C.", source)
    if unit is None and np.nanmax(values) == 255 and not np.any(values % 1 > 0):
        raise InputError("These look like grey levels. If they are not, set temperature_unit.", source)
    values = (values - 32) / 1.8 if unit == "F" else values - 273.15 if unit == "K" else values
    if np.nanmin(values) < -273.15 or np.nanmax(values) > 3_000:
        raise InputError("Some values cannot be temperatures. Leave a pixel without one empty.", source)
    return Thermogram(values)
