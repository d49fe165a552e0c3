"""A move of a whole winding's resistance: the temperature, another unit, other leads or a joint."""

import math
from collections.abc import Iterator, Sequence

from trafolens.electrical.judging.comparing import lower_quartile, ratios
from trafolens.electrical.judging.sheets import Sheet
from trafolens.electrical.judging.signs import IEEE, Sign, Standing, above_or_below, percent, sign
from trafolens.electrical.results import Level

_ALIKE, _LEAST_RISE, _TOLERATED = 0.01, 0.03, 0.05
# From 20 °C to 75 °C, copper gains 22 %.
_BY_TEMPERATURE = 0.30
# A bank's low-voltage winding reads half as much again if it is measured across the delta.
_MOST_JOINT = 0.35

Day = dict[str, Sheet]


def shift_of(now: Sheet, then: Sheet) -> float | None:
    """Return how many times the earlier sheet's a sheet's readings are."""
    common = [
        one for name, taps in now.values.items() for one in ratios(taps, then.values.get(name, {})).values()
    ]
    return lower_quartile(common) if common else None


def other_unit(sheet: Sheet, past: Sequence[Sheet]) -> Iterator[Sign]:
    shifts = [shift for one in past if (shift := shift_of(sheet, one))]
    if shifts and not any(0.03 < shift < 30 for shift in shifts):
        words = f"it is about a thousand times {'more' if shifts[-1] > 1 else 'less'} than before"
        yield sign(sheet, "", "check", "unit_of_measure", words)


def _in_one_unit(times: float) -> float:
    return float(times / 1000.0 ** round(math.log(times, 1000)))


def changes_since(today: Day, then: Day) -> dict[str, float]:
    """Return by what share each winding has moved, whatever its unit of measure."""
    return {
        winding: _in_one_unit(shift) - 1
        for winding, own in today.items()
        if winding in then and (shift := shift_of(own, then[winding]))
    }


def baseline_of(sheet: Sheet, today: Day, sound: Sequence[Day]) -> Day:
    """Return the latest sound day. A single phase takes the latest whose other windings agree on the move."""
    for then in reversed(sound) if len(sheet.values) == 1 else ():
        others = [change for winding, change in changes_since(today, then).items() if winding != sheet.group]
        if len(others) < 2 or max(others) - min(others) < _TOLERATED:
            return then
    return sound[-1] if sound else {}


def level_signs(sheet: Sheet, today: Day, then: Day, standing: Standing) -> tuple[list[Sign], bool]:
    """Judge a move of the whole winding. Also say whether that could show a single phase to be sound."""
    changes = changes_since(today, then)
    change, before = changes.pop(sheet.group), then[sheet.group]
    is_corrected = sheet.has_temperature and before.has_temperature
    is_single = len(sheet.values) == 1
    found = _single_joint(sheet, before, change, [*changes.values()], standing) if is_single else []
    if not found and abs(change) > (_TOLERATED if is_corrected else _BY_TEMPERATURE):
        is_slight = abs(change) < _BY_TEMPERATURE
        hint = "the temperature may be wrong" if is_slight else "temperature cannot explain that"
        words = f"it is {above_or_below(change)} that of {before.on} throughout; {hint}"
        found.append(sign(sheet, "", "check", "other_set_up", words))
    return found, is_single and (bool(changes) or is_corrected or change < _TOLERATED)


def _single_joint(
    sheet: Sheet, before: Sheet, change: float, others: Sequence[float], standing: Standing
) -> list[Sign]:
    """Find a single phase that has risen alone. The steadiest of the other windings is its thermometer."""
    # A winding that has moved by more than any temperature moves it was measured in another way.
    witnesses = [other for other in others if abs(other) < _BY_TEMPERATURE]
    spread = max(witnesses, default=0) - min(witnesses, default=0)
    excess = (1 + change) / (1 + min(witnesses, key=abs, default=0)) - 1
    has_company = any(abs((1 + change) / (1 + other) - 1) < _TOLERATED for other in others)
    # A winding that has not risen itself stands out only because the others fell, so they must agree.
    has_risen = change >= _LEAST_RISE or (len(witnesses) > 1 and spread < _ALIKE)
    if excess < _TOLERATED or has_company or not has_risen:
        return []
    name, is_corrected = next(iter(sheet.values)), sheet.has_temperature and before.has_temperature
    is_gauged = len(witnesses) > 1 or ((is_corrected or bool(witnesses)) and change >= _TOLERATED)
    words = f"it has risen {percent(excess)} since {before.on}" + " beside the other windings" * bool(
        witnesses
    )
    severity: Level = "warning"
    if not standing.is_faulty(name) and not (is_gauged and excess < _MOST_JOINT):
        severity = "check"
        words += (
            f", which {'the temperature or ' * (not is_gauged and excess < _MOST_JOINT)}other leads can cause"
        )
    limit = f"5 % against earlier tests ({IEEE})"
    return [sign(sheet, name, severity, "bad_joint", words, limit, excess / _TOLERATED)]
