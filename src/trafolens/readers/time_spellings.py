"""Dates and times as people, spreadsheets and historians write them. Readers call `times.py`."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.errors import InputError
from trafolens.readers.options import DateOrder
from trafolens.records.vocabulary import MONTHS

_GAP = r"(?:[-/., ]+(?:del? )?|[年月])"
_STAMP = (
    rf"^(?:(?:[a-z]+day|mon|tue|wed|thu|fri|sat|sun),? )?(?P<a>\d{{1,4}}|\pL{{3,10}}){_GAP}"
    rf"(?P<b>\d{{1,2}}|\pL{{3,10}}){_GAP}(?P<c>\d{{1,4}})日?"
    r"(?:[t, ]+(?P<hour>\d{1,2})[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>am|pm)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<offset_h>0?\d|1[0-4]):?(?P<offset_min>[0-5]\d)?)?)?$"
)
_COMPACT = r"^(19\d\d|20\d\d)(\d\d)(\d\d)(?:t?(\d\d)(\d\d)(\d\d)?(z|[+-]\d{4})?)?$"
_LOOKALIKES = {"\u00a0": " ", "\u202f": " ", "−": "-"}
_SAME_WORDS = {"a.m.": "am", "a. m.": "am", "p.m.": "pm", "p. m.": "pm", "上午": "am", "下午": "pm"}
_SAME_WORDS |= dict.fromkeys([" uhr", " г."], "")
_SPREADSHEET_DAYS_TO_1970 = 25_569
_HAS_SHORT_END = pl.col("c").str.len_bytes() <= 2
_QUESTION = (
    "“{0}” may have the day or the {1} first. Set date_order to day_first or {1}_first, or write dates as "
    "2024-03-31."
)


class YearInDoubtError(InputError):
    """Dates such as 24/03/15 may start with their year."""


def epoch_us(number: pl.Expr) -> pl.Expr:
    """From 1973 to 2128, the four units of a time since 1970 cannot be mistaken for each other."""
    size = number.abs()
    scale = (
        pl.when(size < 1e11).then(1e6).when(size < 1e14).then(1e3).when(size < 1e17).then(1).otherwise(1e-3)
    )
    return (number * scale).clip(-1e17, 1e17).round().cast(pl.Int64, strict=False)


def any_spelling(
    text: pl.Series, field: str, date_order: DateOrder | None
) -> tuple[NDArray[np.datetime64], NDArray[np.float64]]:
    """Return each cell's time as written, or NaT, and its offset from UTC in seconds, or NaN."""
    plain = _plain(text)
    parts = plain.str.extract_groups(_STAMP).struct.unnest()
    number = pl.lit(plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    # Windows and .NET count from 1601 and from the year 1. As nanoseconds, that would be 1974 and 1990.
    are_ticks = number.is_between(1.2e17, 1.6e17) | number.is_between(6.2e17, 6.7e17)
    since_1970_us = pl.when((number >= 1e8) & (epoch_us(number) <= 5e15) & ~are_ticks).then(epoch_us(number))
    day_number_us = pl.when(number.is_between(1e4, 8e4)).then(
        ((number - _SPREADSHEET_DAYS_TO_1970) * 86_400).round() * 1e6
    )
    offset_s = _integer("offset_h") * 3600 + _integer("offset_min").fill_null(0) * 60
    result = parts.select(
        clock=pl.coalesce(
            _date(parts, text, field, date_order).dt.epoch("us") + _time_of_day_us(),
            since_1970_us,
            day_number_us.cast(pl.Int64),
        ).cast(pl.Datetime("us")),
        offset_s=pl.coalesce(
            pl.when(pl.col("sign") == "-").then(-offset_s).otherwise(offset_s),
            pl.when(pl.col("utc").is_not_null() | since_1970_us.is_not_null()).then(0),
        ).cast(pl.Float64),
    )
    return result["clock"].to_numpy(), result["offset_s"].to_numpy()


def _plain(text: pl.Series) -> pl.Series:
    """Rewrite other languages' words and compact stamps as `_STAMP` takes them."""
    plain = text.str.to_lowercase()
    if plain.str.contains("[^0-9/.:tz+ -]").any():
        plain = plain.str.replace_many(_LOOKALIKES).str.replace_many(_SAME_WORDS)
        # Chinese puts the half of the day before the hour.
        plain = plain.str.replace(" ?([ap]m) ?([0-9][0-9:]+)$", " ${2} ${1}")
    if plain.str.contains("^[0-9]{8}").any():
        plain = plain.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}${7}").str.strip_suffix(" ::")
        plain = plain.str.replace(":(z|[+-][0-9]{4})?$", "${1}")
    return plain


def _integer(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _month_name(part: str) -> pl.Expr:
    # French needs four letters to tell June from July.
    heads = (pl.col(part).str.head(letters) for letters in (4, 3))
    return pl.coalesce(head.replace_strict(MONTHS, default=None, return_dtype=pl.Int64) for head in heads)


def _order_shown(doubtful: pl.DataFrame, field: str) -> DateOrder:
    """Tell from a whole column what leads in dates without a long year in front, or else ask."""
    a, b, c = _integer("a"), _integer("b"), _integer("c")
    if doubtful.is_empty():
        return "day_first"
    could_be_days = (_HAS_SHORT_END & c.is_between(1, 31) & (b <= 12)).all()
    facts = doubtful.select(
        day_first=((a > 12) & (b <= 12)).any(),
        month_first=((b > 12) & (a <= 12)).any(),
        example=pl.col("cell").filter(a != b).first(),
        dotted=pl.col("cell").str.contains(r"^[0-9]+\.[0-9]+\.[0-9]").all(),
        # A year that leads changes less than the day at the end does.
        year_may_lead=could_be_days & (a.max() - a.min() < c.max() - c.min()),
    ).row(0, named=True)
    if facts["year_may_lead"] and facts["day_first"] and not facts["dotted"]:
        raise YearInDoubtError(_QUESTION.format(facts["example"], "year"), field)
    # No country writes the month first with dots.
    day_first = facts["day_first"] or facts["dotted"]
    if day_first == facts["month_first"] and facts["example"] is not None:
        raise InputError(_QUESTION.format(facts["example"], "month"), field)
    return "day_first" if day_first else "month_first"


def _date(parts: pl.DataFrame, text: pl.Series, field: str, order: DateOrder | None) -> pl.Expr:
    a, b, c = _integer("a"), _integer("b"), _integer("c")
    year_first = (a > 31) | (a.is_not_null() & _HAS_SHORT_END) if order == "year_first" else a > 31
    in_doubt = ~year_first & b.is_not_null()
    if order in (None, "year_first"):
        order = _order_shown(parts.with_columns(cell=text).filter(in_doubt), field)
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
    is_at_odds = (pl.col("half") == "am").fill_null(False) & (written > 12)
    return pl.when((seconds <= 86_400) & (written <= 24) & (minute < 60) & (second < 61) & ~is_at_odds).then(
        (seconds * 1e6).round().cast(pl.Int64)
    )
