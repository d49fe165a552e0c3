"""Numbers as people write them in a table."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.records.account import Problems
from trafolens.records.quantities import Conversion
from trafolens.records.vocabulary import WORDS

DecimalMark = Literal[".", ","]

DASHES = ["-", "--", "–", "—"]
_LOOKALIKES = dict(zip("\u00a0\u202f’−０１２３４５６７８９．，＜＞－", "  '-0123456789.,<>-", strict=True))
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_MOST_UNITS = 100
_MARKS = "<≤>≥=% "
# A laboratory flags the very results that matter, or adds their uncertainty.
_REMARK = r"(\d)\s*([*!↑↓]+|\([HL*]\)|(±|\+/-)\s*[\d.,]+\s*%?)$"
_UNIT = r"\s*([\p{L}°‰][\p{L}°/ ]{0,11}|:1)$"


@dataclass(frozen=True)
class Numbers:
    """A column of numbers.

    Attributes:
        values: NaN where the cell is empty, unreadable or a word. `<5` and `>5` give 5.
        below: Cells such as `<1`, and with NaN `ND` and `-`. What that means is the reader's to say.
        above: Cells such as `>70`.
        percent: Cells such as `72%`.
    """

    values: NDArray[np.float64]
    below: NDArray[np.bool_]
    above: NDArray[np.bool_]
    percent: NDArray[np.bool_]
    problems: Problems = field(default_factory=Problems)

    def converted(self, conversion: Conversion, of_percent: Conversion | None) -> "Numbers":
        """Apply a unit. A cell with its own per cent sign is in per cent, whatever the heading says."""
        scale, offset = conversion
        values = self.values if (scale, offset) == (1, 0) else self.values * scale + offset
        if not self.percent.any():
            return replace(self, values=values)
        own = self.values * of_percent.scale if of_percent else np.nan
        unfit = Problems.where(self.percent & (of_percent is None), "{}% is not in its unit.", self.values)
        return replace(self, values=np.where(self.percent, own, values), problems=self.problems + unfit)

    def exact(self) -> tuple[NDArray[np.float64], Problems]:
        """Return the values of a column in which a bound such as `<1` is no reading, and the problems."""
        bounded = (self.below | self.above) & ~np.isnan(self.values)
        if not bounded.any():
            return self.values, self.problems
        reason = "Only a bound of {} is given."
        return np.where(bounded, np.nan, self.values), self.problems + Problems.where(
            bounded, reason, self.values
        )


def _pattern(mark: DecimalMark) -> str:
    group = "[,' ]" if mark == "." else "[.' ]"
    return rf"^[+-]?(\d*|[1-9]\d{{0,2}}({group}\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?$"


def _plain(text: pl.Series) -> pl.Series:
    return text.str.replace_many(_LOOKALIKES)


def _bare(text: pl.Series) -> pl.Series:
    return text.str.replace(_REMARK, "${1}").str.strip_chars(_MARKS)


def find_decimal_mark(columns: Iterable[pl.Series], usual: DecimalMark | None) -> DecimalMark | None:
    """Return the mark that the unambiguous cells use: `usual` if there is none, None if they disagree."""
    cells = pl.concat([pl.Series(dtype=pl.String), *columns])
    if usual == "." and not cells.str.contains("[,，]").any():
        return usual
    text = _bare(_plain(cells.filter(cells.str.contains("[.,．，]"))).str.replace(_UNIT, ""))
    point, comma = text.str.contains(_pattern(".")), text.str.contains(_pattern(","))
    has_point, has_comma = (point & ~comma).any(), (comma & ~point).any()
    if has_point != has_comma:
        return "." if has_point else ","
    return None if has_point else usual


def parse_numbers(text: pl.Series, mark: DecimalMark | None) -> Numbers:
    """Read a column. `mark` settles cells such as 1,234; without it they are reported, not guessed."""
    is_text = not text.dtype.is_numeric()
    text = text.cast(pl.String) if is_text else text
    values = text.cast(pl.Float64, strict=False).to_numpy()
    below, above, percent = np.zeros((3, len(text)), dtype=np.bool_)
    if not is_text:
        return Numbers(values, below, above, percent)
    doubtful = ~np.isfinite(values) & text.is_not_null().to_numpy()
    if mark != ".":
        doubtful |= text.str.contains(_EITHER_WAY).fill_null(False).to_numpy()
    rows = np.flatnonzero(doubtful)
    if not rows.size:
        return Numbers(values, below, above, percent)
    written = _plain(text.gather(rows))
    cells = _bare(written)
    point = _read(cells, ".", cells.str.replace_all("[,' ]", ""))
    comma = _read(cells, ",", cells.str.replace_all("[.' ]", "").str.replace(",", ".", literal=True))
    first, second = (comma, point) if mark == "," else (point, comma)
    ambiguous = cells.str.contains(_EITHER_WAY).to_numpy() & (mark is None)
    values = values.copy()
    values[rows] = np.where(ambiguous, np.nan, np.where(np.isnan(first), second, first))
    is_number, lower = ~np.isnan(values[rows]), written.str.to_lowercase()
    not_detected = lower.is_in([*DASHES, *WORDS["not_detected"]]).to_numpy()
    below[rows] = not_detected | (is_number & written.str.contains("^[<≤]").to_numpy())
    above[rows] = is_number & written.str.contains("^[>≥]").to_numpy()
    percent[rows] = is_number & written.str.contains("^[^±/]*%$").to_numpy()
    unreadable = ~is_number & ~not_detected & ~lower.is_in(WORDS["missing"]).to_numpy()
    either = "“{}” may hold a decimal or a thousands mark. Save it without thousands marks."
    problems = Problems.where(ambiguous, either, written)
    problems += Problems.where(unreadable & ~ambiguous, "“{}” is not a number.", written)
    return Numbers(values, below, above, percent, problems.moved(rows))


def without_units(text: pl.Series, unit_of: Callable[[str], str | None]) -> tuple[pl.Series, pl.Series]:
    """Part cells such as `5 GΩ` into their number and their unit, which is null unless `unit_of` knows it."""
    written = text.str.extract(rf"\d{_UNIT}")
    known = {
        one: unit_of(one) or None
        for one in written.drop_nulls().unique(maintain_order=True).head(_MOST_UNITS)
    }
    units = written.replace_strict(known, default=None, return_dtype=pl.String)
    return text.str.replace(_UNIT, "").zip_with(units.is_not_null(), text), units


def _read(cells: pl.Series, mark: DecimalMark, ungrouped: pl.Series) -> NDArray[np.float64]:
    values = ungrouped.cast(pl.Float64, strict=False).to_numpy()
    return np.where(cells.str.contains(_pattern(mark)).to_numpy() & np.isfinite(values), values, np.nan)
