"""The one parser of dates and times. It takes a column by the cheapest way that fits all its cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.errors import InputError
from trafolens.readers.options import DateOrder
from trafolens.readers.time_spellings import YearInDoubtError, any_spelling, epoch_us
from trafolens.records.account import Problems
from trafolens.records.vocabulary import WORDS

_COMPACT_HOUR = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-4])$"
_HALVES = r"^(?P<date>.*?[\d日])[Tt, ]+(?P<of_day>\d\d?:\d\d.*)$"
_NO_TIME, _EARLIEST = np.datetime64("NaT", "us"), np.datetime64("1900", "us")
_MIDNIGHT = r"(?i)[ T](0?0:00(:00(\.0+)?)?|12:00(:00)?\s?a\W*m\.?)$"
_ISO_DATE = "^(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}$"
_PIECE_ROWS = 100_000
_UNREADABLE = "“{}” is not a date. Write it as 2024-03-31 or 2024-03-31T14:00:00Z."


@dataclass(frozen=True)
class Times:
    """A column of instants.

    Attributes:
        clock: The time as written, in microseconds; NaT where the cell is empty or unreadable.
        utc_offset_s: The offset written with it; NaN where there is none.
    """

    clock: NDArray[np.datetime64]
    utc_offset_s: NDArray[np.float64]
    problems: Problems = field(default_factory=Problems)

    def clock_s(self) -> NDArray[np.float64]:
        """Return the times as written, in seconds since 1970; NaN where there is none."""
        time_s = self.clock.astype("datetime64[us]", copy=False).view(np.int64) / 1e6
        time_s[np.isnat(self.clock)] = np.nan
        return time_s

    @property
    def utc(self) -> NDArray[np.datetime64]:
        """The instants in UTC, taking a time without an offset as UTC."""
        return np.asarray(self.clock - np.nan_to_num(self.utc_offset_s).astype("timedelta64[s]"))


def parse_times(cells: pl.Series, field: str, date_order: DateOrder | None = None) -> Times:
    """Read ISO 8601, day- or month-first dates, month names, times since 1970 and spreadsheet day numbers.

    The whole column settles whether 01/02/2024 has the day first. Where it cannot, that is an error.
    """
    if cells.dtype.is_temporal():
        offset_s = 0.0 if getattr(cells.dtype, "time_zone", None) else np.nan
        return Times(cells.cast(pl.Datetime("us")).to_numpy(), np.broadcast_to(offset_s, len(cells)))
    text = cells.cast(pl.String)
    if cells.dtype.is_float():
        text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if _are_compact_hours(text):
        text = text.str.replace(_COMPACT_HOUR, "${0}00")
    times = _all_since_1970(text) or _all_iso_dates(text) or _all_iso(text)
    return times or _by_halves(text, field, date_order)


def _by_halves(text: pl.Series, field: str, date_order: DateOrder | None) -> Times:
    """Read each distinct date and each distinct time of day once, which makes years of minutes cheap."""
    dates, of_day = _halves(text)
    days, hours = (half.drop_nulls().unique(maintain_order=True) for half in (dates, of_day))
    read = Times(*any_spelling(pl.concat([days, "1970-01-01 " + hours]), field, date_order))
    clocks, offsets_s = np.append(read.clock, _NO_TIME), np.append(read.utc_offset_s, np.nan)
    day = _positions(dates, days, otherwise=-1)
    clock, offset_s = clocks[day], offsets_s[day]
    if len(hours):
        has_hour, hour = of_day.is_not_null().to_numpy(), len(days) + _positions(of_day, hours)
        # A number such as 45321.5 has its own time of day.
        is_a_day = ((clocks == clocks.astype("datetime64[D]")) & np.isnan(offsets_s))[day]
        since_midnight = (clocks - np.datetime64(0, "us"))[hour]
        clock[has_hour] = np.where(is_a_day, clock + since_midnight, _NO_TIME)[has_hour]
        offset_s[has_hour] = offsets_s[hour[has_hour]]
    if not (is_junk := np.isnat(clock) & (day >= 0)).any():
        return Times(clock, offset_s)
    is_junk[is_junk] = ~text.filter(is_junk).str.to_lowercase().is_in(WORDS["missing"]).to_numpy()
    return Times(clock, offset_s, Problems.where(is_junk, _UNREADABLE, text))


def _halves(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Cut off each cell's time of day, where it has one with a colon."""
    if not text.str.contains(":", literal=True).any():
        return text, text.clear(len(text))
    halves = text.str.extract_groups(_HALVES).struct.unnest()
    return halves["date"].fill_null(text), halves["of_day"]


def parse_sure_times(
    cells: pl.Series, field: str, date_order: DateOrder | None
) -> tuple[Times, InputError | None]:
    """Read the times that leave no doubt about day and month, and return the question about the others."""
    try:
        return parse_times(cells, field, date_order), None
    except InputError as doubt:
        one, other = (parse_times(cells, field, order) for order in ("day_first", "month_first"))
        unsure = (one.clock != other.clock) & ~(np.isnat(one.clock) & np.isnat(other.clock))
        rival = "year" if isinstance(doubt, YearInDoubtError) else "month"
        problems = Problems.where(
            unsure, f"“{{}}” may have the day or the {rival} first. Set date_order.", cells
        )
        clock = np.where(unsure, _NO_TIME, one.clock)
        return Times(clock, one.utc_offset_s, problems + one.problems.among(~unsure)), doubt


def epoch_times(numbers: pl.Series) -> Times:
    """Read seconds, milli-, micro- or nanoseconds since 1970, however early."""
    clock = pl.select(epoch_us(pl.lit(numbers)).cast(pl.Datetime("us"))).to_series()
    return Times(clock.to_numpy(), np.zeros(len(numbers)))


def with_time_of_day(dates: pl.Series, times: pl.Series) -> pl.Series:
    """Join a column of dates and one of times. A time that cannot be read makes its date unreadable too."""
    date, time = pl.lit(dates).str.replace(_MIDNIGHT, ""), pl.lit(times)
    # A spreadsheet keeps a time of day as a share of a day, or on its day zero.
    time = time.str.replace(r"^(1899-12-3[01]|1900-01-01|12/30/1899|30[./]12[./]1899) ", "")
    is_share = time.str.contains(r"^0[.,]\d+$") & (time.str.contains(r"^0[.,]\d{3}").any())
    share = time.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    of_day = (share * 86_400).round().cast(pl.Int64, strict=False).mul(10**9).cast(pl.Time, strict=False)
    time = pl.when(is_share).then(of_day.dt.to_string("%T")).otherwise(time)
    time = time.str.replace(r"^(\d\d?)$", "${1}:00").str.replace(r"^(\d\d?)(\d\d)$", "${1}:${2}")
    # In a cell that holds a number, 14.30 has lost its last zero.
    time = time.str.replace(r"^(\d\d?)\.(\d)$", "${1}.${2}0")
    is_whole = time.str.contains(r"^(\d{4}-|\d+[./-]\w+[./-]\d{4}|\d+/\d+/|\d{9})")
    has_own = date.str.contains(r"\d:\d\d") | time.is_null()
    return pl.select(
        pl.when(has_own).then(date).when(is_whole).then(time).otherwise(date + " " + time)
    ).to_series()


def _positions(text: pl.Series, distinct: pl.Series, otherwise: int = 0) -> NDArray[np.intp]:
    """Return each cell's place among the distinct ones, or `otherwise` for an empty cell."""
    if len(distinct) < _PIECE_ROWS:
        places = text.cast(pl.Enum(distinct)).to_physical()
    else:
        # Making so long an enumeration would hold the interpreter for a second.
        known = distinct.to_frame("cell").with_row_index()
        places = text.to_frame("cell").join(known, on="cell", how="left", maintain_order="left")["index"]
    return places.cast(pl.Int64).fill_null(otherwise).to_numpy()


def _are_compact_hours(text: pl.Series) -> bool:
    """Tell 2024030514 from seconds since 1970. Those can look like that for a day's hours at most."""
    if len(text) <= 25 or len(text[0] or "") != 10 or not re.match(_COMPACT_HOUR, text[0]):
        return False
    cells = text.drop_nulls()
    return cells.filter(cells.str.contains(_COMPACT_HOUR)).n_unique() > max(25, 0.9 * cells.n_unique())


def _all_since_1970(text: pl.Series) -> Times | None:
    """Read a column that is all seconds or milliseconds since 1970, as most feeds send it."""
    # Twelve digits such as 202403051430 are a date and a time, and not milliseconds of 1976.
    if not len(text) or not (first := text[0] or "").isdigit() or (len(first) == 12 and first < "21"):
        return None
    numbers = text.cast(pl.Int64, strict=False).to_numpy()
    for per_second in (1, 1000):
        if ((numbers >= 1e8 * per_second) & (numbers <= 5e9 * per_second)).all():
            return Times((numbers * (1_000_000 // per_second)).astype("datetime64[us]"), np.zeros(len(text)))
    return None


def _all_iso_dates(text: pl.Series) -> Times | None:
    """Read a column of nothing but ISO dates, which spares the slow parser of every spelling."""
    if not len(text) or len(text[0] or "") != len("2024-03-31") or not text.str.contains(_ISO_DATE).all():
        return None
    dates = text.str.to_date("%Y-%m-%d", strict=False, cache=False)
    if dates.null_count() > text.null_count():
        return None
    return Times(dates.to_numpy().astype("datetime64[us]"), np.full(len(text), np.nan))


def _all_iso(text: pl.Series) -> Times | None:
    """Read a column that is all ISO 8601 with seconds, ten times faster than any other."""
    between = "T" if len(text) and "T" in (text[0] or "") else " "
    clock, offset_s = np.empty(len(text), dtype="datetime64[us]"), np.empty(len(text))
    # In pieces that fit the processor's cache, so that ten years cost no more per row than one.
    for start in range(0, len(text), _PIECE_ROWS):
        piece = text.slice(start, _PIECE_ROWS)
        whole = piece.str.head(19).str.to_datetime(f"%Y-%m-%d{between}%H:%M:%S", strict=False, cache=False)
        # polars would take the day of 25-10-24 for a year.
        if whole.has_nulls() or (whole_us := whole.to_numpy()).min() < _EARLIEST:
            return None
        # What follows the seconds, a fraction and an offset, is read once for each distinct ending.
        endings = piece.str.slice(19)
        distinct = endings.unique()
        few = distinct.str.len_bytes().sum() < 100
        read = _remembered_endings(tuple(distinct)) if few else _endings(distinct)
        if np.isnat(read.clock).any():
            return None
        which = _positions(endings, distinct) if len(distinct) > 1 else 0
        rows = slice(start, start + _PIECE_ROWS)
        clock[rows] = whole_us + (read.clock - np.datetime64(0, "us"))[which]
        offset_s[rows] = read.utc_offset_s[which]
    return Times(clock, offset_s)


def _endings(endings: Iterable[str]) -> Times:
    text = pl.Series(endings, dtype=pl.String)
    # AM and PM add no fixed time, since 12 comes before 1. So they are no endings.
    text = text.set(text.str.contains(r"(?i)[ap]\W*m|午"), None)
    return Times(*any_spelling("1970-01-01T00:00:00" + text, "time", None))


# A historian sends the same one or two endings for ever, and reading them is half of a small request's cost.
_remembered_endings = lru_cache(maxsize=64)(_endings)
