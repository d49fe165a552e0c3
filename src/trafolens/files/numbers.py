"""Numbers as people write them in a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

DecimalMark = Literal[".", ","]

_MISSING = ["na", "n/a", "n.a.", "#n/a", "nan", "null", "none"]
_NOT_DETECTED = ["-", "--", "–", "—", "nd", "n.d.", "n.d", "n/d", "bdl", "not detected"]
_LOOKALIKES = dict(zip("\u00a0\u202f’−０１２３４５６７８９．，＜－", "  '-0123456789.,<-", strict=True))
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Numbers:
    """A column of numbers.

    Attributes:
        values: NaN where the cell is empty, unreadable or says "not detected".
        not_detected: Cells such as `ND`, `-` and `<1`. What that means is the subject's to say.
        problems: Unreadable cells, by index, with the reason.
    """

    values: NDArray[np.float64]
    not_detected: NDArray[np.bool_]
    problems: dict[int, str]


def _pattern(mark: DecimalMark) -> str:
    group = "[,' ]" if mark == "." else "[.' ]"
    return rf"^[+-]?(\d*|[1-9]\d{{0,2}}({group}\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?$"


def _plain(text: pl.Series) -> pl.Series:
    return text.str.replace_many(_LOOKALIKES)


def find_decimal_mark(columns: Iterable[pl.Series], usual: DecimalMark | None) -> DecimalMark | None:
    """Return the mark that the unambiguous cells use: `usual` if there is none, None if they disagree."""
    cells = pl.concat([pl.Series(dtype=pl.String), *columns])
    if usual == "." and not cells.str.contains("[,，]").any():
        return usual
    text = _plain(cells.filter(cells.str.contains("[.,．，]"))).str.strip_chars_start("<≤ ")
    point, comma = text.str.contains(_pattern(".")), text.str.contains(_pattern(","))
    has_point, has_comma = (point & ~comma).any(), (comma & ~point).any()
    if has_point != has_comma:
        return "." if has_point else ","
    return None if has_point else usual


def parse_numbers(text: pl.Series, mark: DecimalMark | None) -> Numbers:
    """Read a column. `mark` settles cells such as 1,234; without it they are reported, not guessed."""
    values = text.cast(pl.Float64, strict=False).to_numpy().copy()
    not_detected = np.zeros(len(text), dtype=np.bool_)
    doubtful = ~np.isfinite(values) & text.is_not_null().to_numpy()
    if mark != ".":
        doubtful |= text.str.contains(_EITHER_WAY).fill_null(False).to_numpy()
    rows = np.flatnonzero(doubtful)
    if not rows.size:
        return Numbers(values, not_detected, {})

    cells = _plain(text.gather(rows))
    point = _read(cells, ".", cells.str.replace_all("[,' ]", ""))
    comma = _read(cells, ",", cells.str.replace_all("[.' ]", "").str.replace(",", ".", literal=True))
    first, second = (comma, point) if mark == "," else (point, comma)
    ambiguous = cells.str.contains(_EITHER_WAY).to_numpy() & (mark is None)
    values[rows] = np.where(ambiguous, np.nan, np.where(np.isnan(first), second, first))

    lower = cells.str.to_lowercase()
    not_detected[rows] = (lower.is_in(_NOT_DETECTED) | lower.str.contains(r"^[<≤]=? ?[\d.,]+$")).to_numpy()
    unreadable = np.isnan(values[rows]) & ~not_detected[rows] & ~lower.is_in(_MISSING).to_numpy()
    problems = {
        row: f"“{cell}” may hold a decimal or a thousands mark. Save it without thousands marks."
        if either
        else f"“{cell[:40]}” is not a number."
        for row, cell, either in zip(
            rows[unreadable].tolist(), cells.filter(unreadable), ambiguous[unreadable], strict=True
        )
    }
    return Numbers(values, not_detected, problems)


def _read(cells: pl.Series, mark: DecimalMark, ungrouped: pl.Series) -> NDArray[np.float64]:
    values = ungrouped.cast(pl.Float64, strict=False).to_numpy()
    return np.where(cells.str.contains(_pattern(mark)).to_numpy() & np.isfinite(values), values, np.nan)
