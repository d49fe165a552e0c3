"""The ways to see a file as rows of text: by each usual separator, by each sheet, or by its own columns."""

import csv
import io
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import BinaryIO

import orjson
import polars as pl

from trafolens import limits
from trafolens.errors import InputError, LimitError
from trafolens.readers.tables import unpacking
from trafolens.readers.tables.columnar import is_columnar, opened, read_columnar
from trafolens.readers.tables.numbers import DecimalMark
from trafolens.readers.tables.plain_text import Piece, plain_rows
from trafolens.readers.text import Opener, as_utf8

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Grid:
    """Rows of text.

    Attributes:
        usual_mark: The decimal mark that the file's form implies, if any.
        sheet: The sheet's name; None for a text file, whose grids are rival readings of the same rows.
        plain_rows: Of a text file: `plain_rows`, given the lines to skip and the width.
    """

    rows: Iterator[list[str]]
    usual_mark: DecimalMark | None
    sheet: str | None = None
    plain_rows: Callable[[int, int], Iterator[Piece | None]] | None = None


@contextmanager
def grids(content: bytes | BinaryIO, encoding: str | None = None) -> Iterator[list[Grid]]:
    """Give every reading of a file. Their rows are read inside the block."""
    file, size_bytes, head = opened(content)
    try:
        if is_columnar(head):
            yield [Grid(_as_text(read_columnar(file)), ".")]
        elif head.startswith(_WORKBOOKS):
            yield _sheets(file.read())
        else:
            with as_utf8(file, size_bytes, encoding) as open_utf8:
                yield _delimited(open_utf8)
    except csv.Error as error:
        raise _damaged(error) from error


def _damaged(cause: object) -> InputError:
    return InputError(f"The table is damaged ({cause}). Save it again as CSV or XLSX.", "file")


def _as_text(frame: pl.DataFrame) -> Iterator[list[str]]:
    yield frame.columns
    for piece in frame.iter_slices(100):
        texts = (column.alias("").cast(pl.String).fill_null("") for column in piece)
        yield from map(list, zip(*texts, strict=True))


def _delimited(open_utf8: Opener) -> list[Grid]:
    def rows(separator: str) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(open_utf8(), encoding="utf-8-sig", newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    # Other separators are also used in countries where 1.234 is a thousand.
    return [
        Grid(
            rows(separator),
            "." if separator == "," else None,
            plain_rows=partial(plain_rows, open_utf8, separator),
        )
        for separator in ",;\t|"
    ]


def _sheets(content: bytes) -> list[Grid]:
    size = len(content)
    most_cells = min(limits.TABLE_CELLS, limits.unpacked_values(size))
    caps = (
        limits.workbook_memory_bytes(size),
        most_cells,
        min(limits.TABLE_BYTES, limits.unpacked_bytes(size)),
    )
    too_large = LimitError(
        f"A workbook of this size may span {most_cells:,} cells, and their text is limited too. Delete stray "
        "far-off cells and long repeated notes, or save it as CSV.",
        "file",
    )
    try:
        done = subprocess.run(
            [sys.executable, "-P", unpacking.__file__, *map(str, caps)],
            input=content,
            capture_output=True,
            timeout=20 + 10 * size / limits.MIB,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise too_large from None
    if done.returncode == unpacking.DAMAGED:
        raise _damaged(done.stderr.decode(errors="replace").rpartition("\n")[2])
    if done.returncode:
        raise too_large
    sheets: list[tuple[str, list[bytes]]] = []
    for line in done.stdout.splitlines():
        if line.startswith(b'"'):
            sheets.append((orjson.loads(line), []))
        else:
            sheets[-1][1].append(line)
    return [Grid(chain.from_iterable(map(orjson.loads, chunks)), ".", name) for name, chunks in sheets]
