"""Shorted turns: the turns ratio and the exciting current."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from itertools import combinations, groupby
from statistics import median

from trafolens.electrical.judging.comparing import decimal_shift, over_sisters, ratios, typical, under_sisters
from trafolens.electrical.judging.sheets import Sheet, Values, limb_of
from trafolens.electrical.judging.signs import IEEE, Sign, Standing, above_or_below, at_taps, percent, sign
from trafolens.electrical.results import Level
from trafolens.records.electrical import tap_order

_RATIO, _MOST_RATIO, _SAME_TAP = 0.005, 0.10, 0.001
# So many shorted turns would multiply the exciting current. Without that, one reading is more like a slip.
_MOST_ALONE = 0.04
_RATIO_LIMIT = f"0.5 % ({IEEE})"
# What another way of connecting the leads, or of stating the ratio, multiplies it by.
_CONNECTIONS = (math.sqrt(3), 2 / math.sqrt(3), 1.5, 2.0, 3.0)
_REMEMBERED = 6
_LEAST_RUN = 3
_OUTER, _GROWTH, _CENTRE_GROWTH, _GROSS = 0.10, 0.15, 0.20, 0.30
_SINGLE_PHASE_TIMES = _PAIR_TIMES = 1.5

Past = Mapping[str, Sequence[float]]


def ratio_signs(sheets: Sequence[Sheet], days_with_current: Collection[date]) -> Standing:
    """Shorted turns move one phase at tap after tap. A slip moves one reading, and a set-up all phases."""
    standing, past = Standing(), defaultdict[str, list[float]](list)
    for sheet in sheets:
        at_tap = defaultdict[str, list[float]](list)
        for taps in sheet.values.values():
            for tap, value in taps.items():
                at_tap[tap].append(value)
        middle = {tap: median(values) for tap, values in at_tap.items() if len(values) > 2}
        found, judged = _ratio_of_all_phases(sheet, middle, past), [""] * bool(middle)
        has_current = sheet.on in days_with_current
        for name, taps in sheet.values.items():
            rated = sheet.nameplate.get(name, {})
            expected = {
                tap: level
                for tap, value in taps.items()
                if (level := middle.get(tap) or rated.get(tap) or _nearest(value, past[tap]))
                or (level := at_tap[tap][0] if value != at_tap[tap][0] else None)
            }
            origin = (
                "its sisters" if len(sheet.values) > 2 else "its nameplate" if rated else "its earlier tests"
            )
            origin = origin if middle or rated or any(past[tap] for tap in taps) else "its sister"
            judged += [name] * bool(expected)
            if expected and (one := _ratio_sign(sheet, name, expected, origin, past, has_current, standing)):
                found.append(one)
        standing.update(sheet, found, judged)
        unfit = {(one.name, tap) for one in found if one.cause == "slip" for tap in one.taps}
        for name, taps in sheet.values.items():
            for tap, value in taps.items() if not standing.had(name, "shorted_turns") else ():
                if (name, tap) not in unfit and (value := middle.get(tap, value)) not in past[tap]:
                    past[tap] = [*past[tap], value][-_REMEMBERED:]
    return standing


def _nearest(value: float, earlier: Sequence[float]) -> float | None:
    return min(earlier, key=lambda one: abs(math.log(value / one)), default=None)


def _is_other_connection(ratio: float) -> bool:
    factor = max(ratio, 1 / ratio)
    return bool(decimal_shift(ratio, 0.01)) or any(abs(factor / one - 1) < 0.01 for one in _CONNECTIONS)


def _ratio_of_all_phases(sheet: Sheet, middle: Mapping[str, float], past: Past) -> list[Sign]:
    """Judge three phases together. Against a nameplate only the end taps count: steps are whole turns."""
    rated = {tap: value for taps in sheet.nameplate.values() for tap, value in taps.items() if tap in middle}
    if rated:
        ends = {min(rated, key=tap_order), max(rated, key=tap_order)}
        changes = [middle[tap] / rated[tap] - 1 for tap in ends]
    else:
        changes = [value / then - 1 for tap, value in middle.items() if (then := _nearest(value, past[tap]))]
    if not changes or typical([*map(abs, changes)]) <= _RATIO:
        return []
    change = sorted(changes, key=abs)[(len(changes) - 1) // 2]
    words = f"all phases are {above_or_below(change)} {'the nameplate' if rated else 'the earlier tests'}"
    if rated and abs(change) < _MOST_RATIO:
        return [sign(sheet, "", "warning", "wrong_ratio", words, _RATIO_LIMIT, abs(change) / _RATIO)]
    return [
        sign(sheet, "", "check", "other_set_up", f"{words}, as with other leads or another numbering of taps")
    ]


def _ratio_sign(
    sheet: Sheet,
    name: str,
    expected: Mapping[str, float],
    origin: str,
    past: Past,
    has_current: bool,
    standing: Standing,
) -> Sign | None:
    taps = sheet.values[name]
    changes = {tap: taps[tap] / expected[tap] - 1 for tap in sorted(expected, key=tap_order)}
    if not (off := [tap for tap, change in changes.items() if abs(change) > _RATIO]):
        return None
    change = typical(changes.values())
    is_throughout = abs(change) > _RATIO
    if not is_throughout:
        # Turns of the tap winding are in circuit over a part of the range only.
        runs = groupby(
            changes, lambda tap: math.copysign(_RATIO < abs(changes[tap]) < _MOST_RATIO, changes[tap])
        )
        run = max((list(own) for direction, own in runs if direction), key=len, default=[])
        again = [tap for tap in off if standing.had(name, "shorted_turns", tap) and standing.is_faulty(name)]
        if len(run) < _LEAST_RUN and not again:
            words = f"it is out of step with {origin} only{at_taps(off)}"
            return sign(sheet, name, "check", "slip", words, taps=off)
        off = again or run
        change = median(changes[tap] for tap in off)
    words = f"it is {above_or_below(change)} {origin}{at_taps(off)}"
    is_known = standing.shows_again(name, "shorted_turns", change)
    others = [value for tap, values in past.items() if tap not in off for value in values]
    if len(sheet.values) == len(off) == 1 and any(abs(taps[off[0]] / one - 1) < _SAME_TAP for one in others):
        return sign(sheet, name, "check", "slip", f"{words}, and is that of another tap")
    is_gross = abs(change) > _MOST_RATIO
    if is_gross and not is_known and _is_other_connection(1 + change):
        return sign(
            sheet, name, "check", "other_set_up", f"{words}, as with other leads or a misplaced decimal point"
        )
    most_alone = _MOST_ALONE if has_current else _MOST_RATIO
    is_lone = (is_gross and len(sheet.values) == 1) or (len(off) == 1 and abs(change) > most_alone)
    if is_lone and not is_known and not standing.had(name, "shorted_turns"):
        words += ", which is more like a slip or other leads unless the exciting current has risen"
        return sign(sheet, name, "check", "shorted_turns", words, _RATIO_LIMIT, change / _RATIO)
    is_new = origin == "its sisters" and any(past[tap] for tap in off)
    # A few readings copied into the wrong rows look the same. That day's exciting current will tell.
    is_new = is_new and (is_throughout or not has_current)
    is_sure = not is_gross and len(off) >= _LEAST_RUN and (is_known or is_new)
    words += ", which an open winding or a wrong lead can also cause" * is_gross
    severity: Level = "critical" if is_sure else "warning"
    shown = () if is_throughout else off
    return sign(sheet, name, severity, "shorted_turns", words, _RATIO_LIMIT, change / _RATIO, shown)


def exciting_signs(sheets: Sequence[Sheet]) -> Standing:
    """Judge the pattern of the phases. The current itself follows the test voltage and remanence."""
    standing, earlier = Standing(), Values()
    for sheet in sheets:
        if len(sheet.values) == 1:
            found, judged = _single_phase_current(sheet, earlier)
        else:
            found = [one for name in sheet.values if (one := _current_sign(sheet, name, earlier, standing))]
            found, judged = (
                found or _unlike_outer_phases(sheet) or _fallen_phase(sheet, earlier),
                list(sheet.values),
            )
        standing.update(sheet, found, judged)
        if not found and len(sheet.values) >= len(earlier):
            earlier = sheet.values
    return standing


def _single_phase_current(sheet: Sheet, earlier: Values) -> tuple[list[Sign], list[str]]:
    (name, taps), *_ = sheet.values.items()
    if len(earlier) > 1 or not (common := ratios(taps, earlier.get(name, {}))):
        return [], []
    times = median(common.values())
    times /= 1000 ** round(math.log(times, 1000))
    words = f"it is {times:.1f} times the earlier test's, which another test voltage or remanence can cause"
    return [sign(sheet, name, "check", "shorted_turns", words)] * (times >= _SINGLE_PHASE_TIMES), [name]


def _current_sign(sheet: Sheet, name: str, earlier: Values, standing: Standing) -> Sign | None:
    if not (by_tap := over_sisters(sheet.values, name)):
        return None
    excess, has_past = typical(by_tap.values()), earlier.keys() >= sheet.values.keys()
    if has_past:
        growth = typical(over_sisters(sheet.values, name, earlier).values())
        is_high = growth >= (_GROWTH if excess >= _OUTER else _CENTRE_GROWTH)
        words = f"it has risen {percent(growth)} beside its sisters"
        if missing := sorted(earlier.keys() - sheet.values.keys()):
            words += f", and phase {missing[0]} has no reading, as when a short trips the test set"
    else:
        # Some cores draw most on the centre limb, and then the outer ones are alike.
        growth, is_centre = excess, limb_of(name, sheet.values) in (1, None)
        is_high = excess >= _GROSS and len(sheet.values) > 2 and (not is_centre or _outer_gap(sheet) > _OUTER)
        words = f"it is {percent(excess)} above both its sisters"
    if not is_high:
        return None
    is_shifted = decimal_shift(1 + growth, 0.1) >= (1 if len(by_tap) == 1 else 3)
    if is_shifted and not standing.had(name, "slip") and not standing.is_faulty(name):
        return sign(sheet, name, "check", "slip", f"{words}, as with a misplaced decimal point")
    if len(by_tap) == 1 and not has_past and not standing.had(name, "shorted_turns"):
        return sign(sheet, name, "check", "shorted_turns", f"{words}, in one reading that has no past")
    limit = f"10 % between the outer phases ({IEEE}); 15 % against the past allows for remanence (trafolens)"
    return sign(sheet, name, "warning", "shorted_turns", words, limit, growth / _GROWTH)


def _outer_gap(sheet: Sheet) -> float:
    """Return how far apart the outer phases are. Where the names do not tell, they are the closest two."""
    outer = [name for name in sheet.values if limb_of(name, sheet.values) in (0, 2)]
    pairs = combinations(outer if len(outer) == 2 else list(sheet.values)[:3] * (len(sheet.values) > 2), 2)
    common = [found for one, other in pairs if (found := ratios(sheet.values[one], sheet.values[other]))]
    return min((max(ratio := median(one.values()), 1 / ratio) - 1 for one in common), default=0)


def _unlike_outer_phases(sheet: Sheet) -> list[Sign]:
    if (gap := _outer_gap(sheet)) <= _OUTER:
        return []
    words = f"the outer phases are {percent(gap)} apart, which remanence can cause"
    return [sign(sheet, "", "check", "unsteady", words, f"10 % ({IEEE}; one source)", gap / _OUTER)]


def _fallen_phase(sheet: Sheet, earlier: Values) -> list[Sign]:
    """Find two phases that have risen together, which neither shows beside the other."""
    found = []
    for name in sheet.values if len(sheet.values) == 3 and earlier.keys() >= sheet.values.keys() else ():
        growth = typical(under_sisters(sheet.values, name, earlier).values() or [0])
        if 1 + growth >= _PAIR_TIMES:
            words = f"its sisters have both risen {percent(growth)} beside it, as with remanence or a slip"
            found.append(sign(sheet, name, "check", "unsteady", words))
    return found
