"""What the power factors of bushings and of windings have in common: a baseline, and their slips."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from statistics import median, median_high

from trafolens.electrical.judging.comparing import decimal_shift
from trafolens.electrical.judging.sheets import Sheet
from trafolens.electrical.judging.signs import DOUBTS, Sign, Standing, sign

_PLAUSIBLE_PERCENT = (0.02, 10.0)
# Sound insulation stays under 1 %. A sheet whose middle is higher than that as a fraction is left in doubt.
_FRACTIONS = (0.0002, 0.01)
_FIRST_TESTS = 3
# Two sound readings of one insulation often differ by this much.
_DECIMAL_TOLERANCE = 0.25
_LEAST_SLIP_TIMES = 6
# Insulation that truly loses over 10 % does not last this long in service.
_PROMPTLY = timedelta(days=183)


def is_plausible(power_factor_percent: float) -> bool:
    """Tell a power factor that insulation in service can have."""
    return _PLAUSIBLE_PERCENT[0] <= power_factor_percent <= _PLAUSIBLE_PERCENT[1]


def in_percent(sheet: Sheet) -> tuple[Sheet, list[Sign]]:
    """Convert a sheet of fractions, such as 0.003 for 0.3 %, so that it can be judged."""
    values = sheet.single().values()
    if len(values) < 2 or not _FRACTIONS[0] <= median_high(values) <= _FRACTIONS[1]:
        return sheet, []
    converted = {
        name: {tap: 100 * value for tap, value in taps.items()} for name, taps in sheet.values.items()
    }
    words = "the values are too low to be per cent, and are taken as fractions"
    return replace(sheet, values=converted), [sign(sheet, "", "check", "unit_of_measure", words)]


def move_of_others(values: Mapping[str, float], then: Mapping[str, float], name: str) -> float:
    """Return how many times their earlier values one's sisters read, without any that look like slips."""
    moves = [
        value / then[one]
        for one, value in values.items()
        if one != name and one in then and is_plausible(value)
    ]
    return median([move for move in moves if 1 / _LEAST_SLIP_TIMES < move < _LEAST_SLIP_TIMES] or [1])


class LossHistory:
    """Each sister's earlier power factors that were neither faulty nor in doubt."""

    def __init__(self) -> None:
        self._values = defaultdict[tuple[str, str], list[float]](list)
        self._identities = defaultdict[str, str](str)

    def _of(self, name: str) -> list[float]:
        return self._values[name, self._identities[name]]

    def follow(self, name: str, identity: str) -> None:
        """Say which part now stands in a sister's place. Each has a past of its own."""
        self._identities[name] = identity

    def add(self, values: Mapping[str, float], found: Iterable[Sign]) -> None:
        unfit = {one.name for one in found if one.severity != "check" or one.cause in DOUBTS}
        for name in values.keys() - unfit:
            self._of(name).append(values[name])

    def usual(self, name: str) -> float | None:
        """Return the median of the first tests, or the very first if they rose. A slow rise would hide."""
        first = self._of(name)[:_FIRST_TESTS]
        return None if not first else first[0] if first == sorted(first) else median(first)

    def least(self, name: str) -> float | None:
        return min(self._of(name), default=None)

    def last(self, name: str) -> float | None:
        return next(reversed(self._of(name)), None)


def doubt_about(sheet: Sheet, name: str, likely: Sequence[float | None], standing: Standing) -> Sign | None:
    """Doubt a power factor that is impossible, or ten times a likely one. A high one that recurs counts.

    Args:
        likely: What it should have been, the best estimate first.
    """
    value, levels = sheet.single()[name], [one for one in likely if one and one > 0]
    if value < _PLAUSIBLE_PERCENT[0]:
        hint = "a leak over the surface or a poor ground gives that" if value < 0 else "it may be a fraction"
        return sign(sheet, name, "check", "unsteady", f"{value:.3g} % is too low to be true; {hint}")
    doubted_on = standing.since(name, "slip")
    if standing.is_faulty(name) or (
        doubted_on and (is_plausible(value) or sheet.on - doubted_on < _PROMPTLY)
    ):
        return None
    is_shifted = any(decimal_shift(value / one, _DECIMAL_TOLERANCE) > 0 for one in levels)
    if not is_plausible(value) or (is_shifted and value >= _LEAST_SLIP_TIMES * levels[0]):
        words = (
            f"{value:.3g} % looks like a misplaced decimal point; if it is true, the insulation is failing"
        )
        return sign(sheet, name, "check", "slip", words, times_limit=value)
    return None
