"""The rows of a text file that needs no care, split by polars, which is ten times as fast as row by row."""

import csv
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from trafolens.readers.text import Opener
from trafolens.schema import count_of

_PIECE_BYTES = 4_000_000


class Piece(NamedTuple):
    """Rows in columns named by their position. In a bare piece no cell has padding or an apostrophe."""

    cells: pl.DataFrame
    is_bare: bool


def plain_rows(open_utf8: Opener, separator: str, skipped: int, width: int) -> Iterator[Piece | None]:
    """Give the cells after some lines, piece by piece.

    A piece is None if it has a quote, an empty line, or a row of another width. The rest is then of no use.
    """
    file = open_utf8()
    above = b"".join(islice(file, skipped))
    if not above.endswith(b"\n") or _has_bare_return(above):
        yield None
    # Without a header of ours, polars would unpack a piece that happens to start like a compressed file.
    header = separator.join(map(str, range(width))).encode() + b"\n"
    pieces = iter(lambda: file.read(_PIECE_BYTES) + file.readline(), b"")
    for piece, following in pairwise(chain(pieces, [b""])):
        lines = piece.removesuffix(b"\n") if following else piece.rstrip(b"\r\n")
        if lines or following:
            yield _split(header + lines + b"\n", separator, width)


def _has_bare_return(text: bytes) -> bool:
    return b"\r" in text and text.count(b"\r") != text.count(b"\r\n")


def _is_bare(text: bytes, separator: str) -> bool:
    if not text.isascii() or any(mark.encode() in text for mark in "\t\0'" if mark != separator):
        return False
    codes = np.frombuffer(text, np.uint8)
    spaces = np.flatnonzero(codes == ord(" "))
    return not np.isin(codes[[spaces - 1, spaces + 1]], [*f"{separator}\r\n".encode()]).any()


def _split(text: bytes, separator: str, width: int) -> Piece | None:
    lines = count_of(b"\n", text)
    # No row may have too many cells, so with the right number of separators none has too few.
    if b'"' in text or _has_bare_return(text) or count_of(separator.encode(), text) != lines * (width - 1):
        return None
    try:
        cells = pl.read_csv(text, separator=separator, quote_char=None, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    longest = cells.select(pl.max_horizontal(pl.all().str.len_bytes().max())).item() or 0
    is_plain = cells.height == lines - 1 and longest <= csv.field_size_limit()
    return Piece(cells, _is_bare(text, separator)) if is_plain else None
