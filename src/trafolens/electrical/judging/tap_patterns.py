"""Which contact of a tap changer carries the current at just the taps whose resistance is high."""

from collections.abc import Collection, Mapping
from statistics import median

from trafolens.electrical.judging.comparing import scatter_of
from trafolens.electrical.results import Fault
from trafolens.records.electrical import tap_number, tap_order

_MOST, _FEW = 0.8, 0.2
_LEAST_TAPS = 3
_LEAST_SPAN = 8
# One contact adds about the same at each of its taps.
_UNLIKE = 3.0
_NEIGHBOURS, _TIMES_SCATTER = 2, 3


def peaks_of(resistances: Mapping[str, float], least: float) -> dict[str, float]:
    """Return by what share some taps stand above their neighbours, if by more than the others scatter."""
    taps = sorted(resistances, key=tap_order)
    if len(taps) <= _LEAST_SPAN:
        return {}
    values = [resistances[tap] for tap in taps]
    times = {
        tap: values[at]
        / median(values[max(at - _NEIGHBOURS, 0) : at] + values[at + 1 : at + 1 + _NEIGHBOURS])
        for at, tap in enumerate(taps)
    }
    least = max(least, _TIMES_SCATTER * scatter_of(times.values()))
    return {tap: ratio - 1 for tap, ratio in times.items() if ratio - 1 >= least}


def contact_of(excess: Mapping[str, float], measured: Collection[str]) -> Fault | None:
    """Name the contact that explains the high taps, if one does. This is testers' lore, and no standard's.

    The diverter's two sides take turns. The reversing switch has a contact for each half of the range. With
    it, each selector contact serves two taps: half a range apart, or mirrored about the middle.

    Example:
        >>> contact_of({"5": 0.04, "23": 0.05}, [str(tap) for tap in range(1, 28)])
        'selector_contact'
    """
    numbers = {number for tap in measured if (number := tap_number(tap)) is not None}
    high = {number for tap in excess if (number := tap_number(tap)) is not None}
    if len(high) < 2 or max(excess.values()) > _UNLIKE * min(excess.values()):
        return None
    first, last = min(numbers), max(numbers)

    def is_split(one: set[int], other: set[int]) -> bool:
        shares = sorted(len(high & side) / len(side) for side in (one, other) if len(side) >= _LEAST_TAPS)
        return len(shares) == 2 and shares[0] <= _FEW and shares[1] >= _MOST

    if is_split(odd := {number for number in numbers if number % 2}, numbers - odd):
        return "diverter_contact"
    lower, upper = ({one for one in numbers if side * (2 * one - first - last) > 0} for side in (-1, 1))
    if is_split(lower, upper):
        return "reversing_switch"
    span, apart = last - first, max(high) - min(high)
    if len(high) == 2 and span >= _LEAST_SPAN and (sum(high) == first + last or apart - span // 2 in (0, 1)):
        return "selector_contact"
    return None
