"""Dates and times as people and historians write them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.errors import InputError

DateOrder = Literal["day_first", "month_first"]

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_STAMP = (
    r"^(?:[a-z]+day,? )?(?P<a>\d{1,4}|[a-z]{3,9})[-/., ]+(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+(?P<c>\d{1,4})"
    r"(?:[t, ]+(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>am|pm)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<offset_h>\d\d):?(?P<offset_min>\d\d)?)?)?$"
)
_SPREADSHEET_DAYS_TO_1970 = 25_569


@dataclass(frozen=True)
class Times:
    """A column of instants.

    Attributes:
        clock: The time as written; NaT where the cell is empty or unreadable.
        utc_offset_s: The offset written with it; NaN where there is none.
        problems: Unreadable cells, by index, with the reason.
    """

    clock: NDArray[np.datetime64]
    utc_offset_s: NDArray[np.float64]
    problems: dict[int, str]

    @property
    def utc(self) -> NDArray[np.datetime64]:
        """The instants in UTC, taking a time without an offset as UTC."""
        return np.asarray(self.clock - np.nan_to_num(self.utc_offset_s).astype("timedelta64[s]"))


def parse_times(text: pl.Series, field: str, date_order: DateOrder | None = None) -> Times:
    """Read ISO 8601, day- or month-first dates, month names, epoch times and spreadsheet day numbers.

    The whole column settles whether 01/02/2024 has the day first. Where it cannot, that is an error.
    """
    plain = text.str.to_lowercase().str.replace(r"^(19\d\d|20\d\d)(\d\d)(\d\d)$", "${1}-${2}-${3}")
    parts = plain.str.extract_groups(_STAMP).struct.unnest()
    number = pl.lit(plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    epoch_us = (
        pl.when(number.is_between(1e8, 5e9)).then(number * 1e6)
        .when(number.is_between(1e11, 5e12)).then(number * 1e3)
    )  # fmt: skip
    day_number_us = pl.when(number.is_between(1e4, 8e4)).then(
        ((number - _SPREADSHEET_DAYS_TO_1970) * 86_400).round() * 1e6
    )
    offset_s = _integer("offset_h") * 3600 + _integer("offset_min").fill_null(0) * 60
    result = parts.select(
        clock=pl.coalesce(
            _date(parts, text, field, date_order).dt.epoch("us") + _time_of_day_us(),
            pl.coalesce(epoch_us, day_number_us).round().cast(pl.Int64),
        ).cast(pl.Datetime("us")),
        offset_s=pl.coalesce(
            pl.when(pl.col("sign") == "-").then(-offset_s).otherwise(offset_s),
            pl.when(pl.col("utc").is_not_null() | epoch_us.is_not_null()).then(0),
        ).cast(pl.Float64),
    )
    unreadable = result["clock"].is_null() & text.is_not_null()
    problems = {
        row: f"“{cell[:40]}” is not a date. Write it as 2024-03-31 or 2024-03-31T14:00:00Z."
        for row, cell in zip(unreadable.arg_true(), text.filter(unreadable), strict=True)
    }
    return Times(result["clock"].to_numpy(), result["offset_s"].to_numpy(), problems)


def _integer(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _month_name(part: str) -> pl.Expr:
    return pl.col(part).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None, return_dtype=pl.Int64)


def _date(parts: pl.DataFrame, text: pl.Series, field: str, order: DateOrder | None) -> pl.Expr:
    a, b, c = _integer("a"), _integer("b"), _integer("c")
    year_first = a > 31
    in_doubt = ~year_first & b.is_not_null()
    if order is None:
        facts = parts.select(
            day_first=(in_doubt & (a > 12) & (b <= 12)).any(),
            month_first=(in_doubt & (b > 12) & (a <= 12)).any(),
            first_doubt=(in_doubt & (a != b)).arg_true().first(),
            dotted=pl.lit(text).filter(in_doubt).str.contains(r"^\d+\.\d+\.\d").all(),
        ).row(0, named=True)
        # No country writes the month first with dots.
        day_first = facts["day_first"] or facts["dotted"]
        if day_first == facts["month_first"] and facts["first_doubt"] is not None:
            raise InputError(
                f"“{text[facts['first_doubt']]}” may have the day or the month first. "
                "Set date_order to day_first or month_first, or write dates as 2024-03-31.",
                field,
            )
        order = "day_first" if day_first else "month_first"
    swapped = a.is_null() | (in_doubt & (order == "month_first"))
    month = (
        pl.when(swapped).then(pl.coalesce(a, _month_name("a"))).otherwise(pl.coalesce(b, _month_name("b")))
    )
    day = pl.when(year_first).then(c).when(swapped).then(b).otherwise(a)
    year = pl.when(year_first).then(a).otherwise(c)
    year = pl.when(year < 60).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    packed = pl.when(year.is_between(1900, 2200) & (day <= 31)).then(year * 10_000 + month * 100 + day)
    return packed.cast(pl.String).str.to_datetime("%Y%m%d", time_unit="us", strict=False)


def _time_of_day_us() -> pl.Expr:
    written, minute = _integer("hour").fill_null(0), _integer("minute").fill_null(0)
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_null(0)
    hour = pl.coalesce(written % 12 + (pl.col("half") == "pm").cast(pl.Int64) * 12, written)
    seconds = hour * 3600 + minute * 60 + second
    return pl.when((seconds <= 86_400) & (minute < 60) & (second < 61)).then(
        (seconds * 1e6).round().cast(pl.Int64)
    )
