"""From a historian's readings to a series that the models can run on, with an account of every repair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trafolens.errors import InputError, LimitError
from trafolens.thermal import limits
from trafolens.thermal.physics.blocks import blockwise
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.physics.windings import LOAD_COLUMNS
from trafolens.thermal.series import screening
from trafolens.thermal.series.quality import SeriesIssue, SeriesQuality, instant, issue_at, within
from trafolens.thermal.series.screening import LOADS, MEASURED, POSITIONS, Flags

YEAR_S = 365.25 * 86_400
LONG_GAP_S = 6 * 3600
_YEARS_1900_TO_2200_S = (-70 * YEAR_S, 230 * YEAR_S)


@dataclass(frozen=True)
class Series:
    """Readings in order of time, each time once.

    Attributes:
        columns: Those that hold any reading. Load and ambient are complete, bridged where need be; measured
            temperatures and the cooling stage are NaN where missing. A tap position holds until the next.
            Beside the loads of three windings, `load_pu` is the highest of them.
        unseen: The interval that ends at this row lies in a gap, or its load or ambient was frozen.
        in_long_gap: It lies in a gap too long to bridge with any confidence.
        input_rows: The row here of each input row, -1 for one without a time; None if they are the same.
    """

    time_s: Array
    columns: Mapping[str, Array]
    unseen: Flags
    in_long_gap: Flags
    input_rows: NDArray[np.intp] | None
    quality: SeriesQuality
    ignored_columns: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.time_s)

    def need(self, name: str) -> Array:
        """Return a column, or refuse a series without it."""
        if name not in self.columns:
            remedy = "Add them."
            if ignored := self.ignored_columns:
                remedy = (
                    f"Add them, or map one of the columns not read ({', '.join(ignored)[:200]}) with columns."
                )
            raise InputError(f"The series needs readings of this. {remedy}", f"series.{name}")
        return self.columns[name]

    def for_input_rows(self, values: Array) -> Array:
        """Put one value per reading back in the order of the input."""
        return values if self.input_rows is None else np.append(values, np.nan)[self.input_rows]

    def part(self, rows: slice) -> "Series":
        """Return some of the rows. The account of quality stays that of the whole."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Series(
            self.time_s[rows], columns, self.unseen[rows], self.in_long_gap[rows], None, self.quality
        )

    def since(self, time_s: float) -> "Series":
        """Return the rows from a time on."""
        return self.part(slice(int(np.searchsorted(self.time_s, time_s)), None))

    def continued(self, time_s: Array, columns: Mapping[str, Array]) -> "Series":
        """Append later rows, on which a column that is not given is missing."""
        nothing, no_flags = np.full(len(time_s), np.nan), np.zeros(len(time_s), dtype=np.bool_)
        return Series(
            np.concatenate([self.time_s, time_s]),
            {name: np.concatenate([old, columns.get(name, nothing)]) for name, old in self.columns.items()},
            np.concatenate([self.unseen, no_flags]),
            np.concatenate([self.in_long_gap, no_flags]),
            None,
            self.quality,
        )


def clean_series(
    time_s: ArrayLike,
    *,
    earlier_issues: Sequence[SeriesIssue] = (),
    ignored_columns: Sequence[str] = (),
    **given: ArrayLike | None,
) -> Series:
    """Sort, merge, screen and bridge readings. NaN or None is a missing one.

    Args:
        time_s: Seconds since 1970, in UTC.
        earlier_issues: What reading the file or settling its time zone has found.
        given: Columns by the names of `POSSIBLE`.
    """
    issues = list(earlier_issues)
    times_s = _without_strays(np.asarray(time_s, dtype=np.float64), issues)
    _check_times(times_s)
    columns = {}
    for name in sorted(given, key=[*screening.POSSIBLE].index):
        if (column := given[name]) is not None:
            values = np.asarray(column, dtype=np.float64)
            if values.shape != times_s.shape:
                raise InputError(f"It has {values.size} readings for {times_s.size} times.", f"series.{name}")
            columns[name] = screening.without_impossible(name, times_s, values, issues)

    input_rows = None
    if not (times_s[1:] > times_s[:-1]).all():
        times_s, columns, input_rows = _in_order(times_s, columns, issues)
    stuck = _screen(times_s, columns, issues)
    columns = {name: values for name, values in columns.items() if not np.isnan(np.fmax.reduce(values))}
    if not columns.keys() - POSITIONS:
        raise InputError("The series holds no reading of load or temperature.", "series")

    some = slice(None, None, len(times_s) // 5_000 + 1)
    step_s = float(np.median(times_s[1:][some] - times_s[:-1][some])) if len(times_s) > 1 else 0.0
    in_gap, in_long_gap, gaps_s = _gaps(times_s, _known(columns), step_s, issues)
    if "ambient_c" in columns:
        columns["ambient_c"] = bridged(times_s, columns["ambient_c"])
    for name in LOADS:
        if name in columns and np.isnan(load := columns[name]).any():
            # By size: a line from forward to reverse flow would pass through no load, and hide ageing.
            columns[name] = np.copysign(bridged(times_s, np.abs(load)), bridged(times_s, load))
    if windings := [np.abs(columns[name]) for name in LOAD_COLUMNS.values() if name in columns]:
        columns["load_pu"] = np.maximum.reduce(windings)
    if (tap := columns.get("tap_position")) is not None:
        columns["tap_position"] = tap[np.maximum.accumulate(np.arange(len(tap)) * ~np.isnan(tap))]
    quality = SeriesQuality(
        readings=len(times_s),
        start=instant(times_s[0]),
        end=instant(times_s[-1]),
        usual_step_s=step_s,
        observed_share=round(max(1 - gaps_s / max(times_s[-1] - times_s[0], 1), 0), 6),
        issues=issues,
    )
    return Series(times_s, columns, in_gap | stuck, in_long_gap, input_rows, quality, ignored_columns)


def bridged(time_s: Array, values: Array) -> Array:
    """Fill missing values along straight lines, and hold the first and last outward."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    filled = values.copy()
    filled[missing] = np.interp(time_s[missing], time_s[~missing], values[~missing])
    return filled


def _without_strays(time_s: Array, issues: list[SeriesIssue]) -> Array:
    """Blank the odd time that lies years from all others, as from a clock that restarted in 1970."""
    sample_s = np.sort(time_s[:: time_s.size // 5_000 + 1])
    sample_s = sample_s[np.isfinite(sample_s)]
    if len(sample_s) < 10:
        return time_s
    few = 1 + len(sample_s) // 100
    early_s, late_s = sample_s[few], sample_s[-1 - few]
    reach_s = max(YEAR_S, 5 * (late_s - early_s))
    if not (stray := (time_s < early_s - reach_s) | (time_s > late_s + reach_s)).any():
        return time_s
    kept_s = np.where(stray, np.nan, time_s)
    issues += issue_at("impossible", "time", kept_s[stray], "Years away from all others; taken as missing.")
    return kept_s


def _check_times(time_s: Array) -> None:
    if time_s.size > limits.SERIES_ROWS:
        raise LimitError(f"A series may have {limits.SERIES_ROWS:,} rows. Split it.", "series")
    if not time_s.size or np.isnan(first_s := np.fmin.reduce(time_s)):
        raise InputError("The series has no row with a time.", "series.time")
    last_s = np.fmax.reduce(time_s)
    if first_s < _YEARS_1900_TO_2200_S[0] or last_s > _YEARS_1900_TO_2200_S[1]:
        raise InputError("A time lies outside the years 1900 to 2200. Correct it.", "series.time")
    if last_s - first_s > limits.SERIES_YEARS * YEAR_S:
        raise LimitError(f"A series may span {limits.SERIES_YEARS} years. Check its times.", "series.time")


def _in_order(
    time_s: Array, columns: Mapping[str, Array], issues: list[SeriesIssue]
) -> tuple[Array, dict[str, Array], NDArray[np.intp]]:
    timeless = np.isnan(time_s)
    issues += issue_at("no_time", "time", time_s[timeless], "Rows without a time were left out.")
    issues += issue_at("disorder", "time", time_s[1:][time_s[1:] < time_s[:-1]], "The rows were sorted.")
    order = np.argsort(time_s, kind="stable")[: np.count_nonzero(~timeless)]
    is_first = np.diff(time_s[order], prepend=-np.inf) > 0
    firsts = np.flatnonzero(is_first)
    distinct_s = time_s[order[firsts]]
    issues += issue_at("repeat", "time", time_s[order[~is_first]], "Rows with the same time were merged.")
    merged = {}
    for name, values in columns.items():
        high, low = np.fmax.reduceat(values[order], firsts), np.fmin.reduceat(values[order], firsts)
        which = "higher" if name == "tap_position" else "one that ages the paper more"
        message = f"One time has different readings; the {which} was used."
        issues += issue_at("conflict", name, distinct_s[high > low], message)
        take_low = (-low > high) if name in LOADS else name == "cooling_stage"
        merged[name] = np.where(take_low, low, high)
    input_rows = np.full(len(time_s), -1, dtype=np.intp)
    input_rows[order] = is_first.cumsum() - 1
    return distinct_s, merged, input_rows


def _screen(time_s: Array, columns: dict[str, Array], issues: list[SeriesIssue]) -> Flags:
    """Blank false temperatures, and flag the rows whose load or ambient stands still."""
    stuck = np.zeros(len(time_s), dtype=np.bool_)
    for name, values in columns.items():
        if name in POSITIONS:
            continue
        if (missing := np.isnan(values)).any() and not missing.all():
            issues += issue_at("missing", name, time_s[missing], "These rows have no usable reading.")
        false = screening.dropouts(time_s, values) if name not in LOADS else np.zeros_like(stuck)
        issues += issue_at("dropout", name, time_s[false], "The sensor dropped out; taken as missing.")
        # A constant load or ambient is a planning figure; a gauge that ignores a changing load is dead.
        loads = [columns[load] for load in LOADS if load in columns] or [values]
        may_be_constant = name not in MEASURED or all(map(screening.is_constant, loads))
        still = screening.frozen(time_s, values, may_be_constant)
        if name in MEASURED:
            issues += issue_at("frozen", name, time_s[still], "Unchanged for days; taken as missing.")
            false |= still
        else:
            issues += issue_at("frozen", name, time_s[still], "Unchanged for days; used as given.")
            stuck |= still
        if false.any():
            columns[name] = np.where(false, np.nan, values)
    return stuck


def _known(columns: Mapping[str, Array]) -> Flags:
    """Flag the rows that hold what a hot spot is calculated from."""
    base = next((name for name in ("ambient_c", *MEASURED) if name in columns), "")
    needed = [name for name in (*LOADS, base) if name in columns]
    if columns.keys().isdisjoint(LOADS) and "hot_spot_c" in columns:
        needed = ["hot_spot_c"]
    return np.asarray(~np.logical_or.reduce([np.isnan(columns[name]) for name in needed]))


def _gaps(
    time_s: Array, known: Flags, step_s: float, issues: list[SeriesIssue]
) -> tuple[Flags, Flags, float]:
    """Flag the rows that end an interval of a gap, and of a long one; and total the time not observed."""
    last = len(time_s) - 1
    if known.all():
        before = np.flatnonzero(
            blockwise(lambda a, b: b - a > 1.5 * step_s, time_s[:-1], time_s[1:], dtype=bool)
        )
        after = before + 1
    else:
        # One step outside each end, so that missing readings there make a gap too.
        anchors = np.concatenate([[-1], np.flatnonzero(known), [last + 1]])
        apart = (np.diff(anchors) > 1) | (np.diff(time_s[anchors.clip(0, last)]) > 1.5 * step_s)
        before, after = anchors[:-1][apart], anchors[1:][apart]
    starts, ends = before.clip(0, last), after.clip(0, last)
    length_s = time_s[ends] - time_s[starts]
    unobserved_s = (length_s - step_s * (after <= last)).clip(0)
    long = length_s > max(LONG_GAP_S, 3 * step_s)
    hours = [f"{unobserved_s[which].sum() / 3600:,.2f} h in all" for which in (~long, long)]
    issues += issue_at("short_gap", "time", time_s[starts[~long]], f"Bridged: {hours[0]}.")
    message = (
        f"Too long to bridge: {hours[1]}. Temperatures there are guesses; ageing is that of the days around."
    )
    issues += issue_at("long_gap", "time", time_s[starts[long]], message)
    in_gap, in_long_gap = (within(last + 1, starts[w] + 1, ends[w] + 1) for w in (slice(None), long))
    return in_gap, in_long_gap, float(unobserved_s.sum())
