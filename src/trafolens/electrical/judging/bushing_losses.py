"""The power factor of a bushing's C1."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from trafolens.electrical.judging.bushings import Identities
from trafolens.electrical.judging.losses import (
    LossHistory,
    doubt_about,
    in_percent,
    is_plausible,
    move_of_others,
)
from trafolens.electrical.judging.sheets import Sheet
from trafolens.electrical.judging.signs import Sign, Standing, sign
from trafolens.electrical.judging.weather import Witness, by_weather, in_a_first_test
from trafolens.electrical.results import Level

_TIMES, _CRITICAL_TIMES, _LEAST_STEP_PERCENT = 1.75, 3.0, 0.1
_PAST_WEATHER_TIMES = 2.5
_TIMES_LIMIT = "1.5 to 2 times the nameplate or first test, and 3 times to remove (IEEE C57.19.100-2012)"
_NEW_OIP_PERCENT, _NEW_PERCENT, _SERVICE_PERCENT = 0.5, 0.7, 1.0
# Two tests of a sound bushing differ by up to this factor, even beside its sisters.
_REPEATABILITY = 1.25


class _Expected(NamedTuple):
    """What a bushing's past and its sisters say that it should read.

    Attributes:
        usual: Its nameplate or first tests.
        by_first: That, times the sisters' move since. Without a past, what the sisters read.
        by_last: Its last test, times the sisters' move since.
        repeat: The same, with no more of that move than the weather can explain; 0 without a past.
        warmth: The part of the sisters' move that the weather can explain.
        warmth_since_last: The same, since the last test alone.
    """

    usual: float | None
    least: float | None
    by_first: float | None
    by_last: float | None
    repeat: float
    warmth: float
    warmth_since_last: float


def power_factor_signs(sheets: Sequence[Sheet], identities: Identities, windings: Witness) -> Standing:
    """Warmth and damp raise all sisters' losses alike, so a bushing is judged by how it moves beside them."""
    standing, history = Standing(), LossHistory()
    for sheet, found in map(in_percent, sheets):
        values, witness = sheet.single(), windings.get(sheet.on, 1)
        for name, value in values.items():
            identity = identities.get((sheet.on, name))
            # Another bushing has another past. Losses that no new one has are held against the old past.
            if identity == "" or (identity and value <= _NEW_OIP_PERCENT):
                history.follow(name, identity)
        usual = {name: level for name in values if (level := sheet.rated(name) or history.usual(name))}
        last = {name: level for name in values if (level := history.last(name))}
        for name in values:
            sisters = [other for one, other in values.items() if one != name and is_plausible(other)]
            moves = [move_of_others(values, then, name) for then in (usual, last)]
            expected = _Expected(
                usual=usual.get(name),
                least=history.least(name),
                by_first=usual[name] * moves[0] if name in usual else median(sisters) if sisters else None,
                by_last=last[name] * moves[1] if name in last else None,
                repeat=last.get(name, 0) * min(moves[1], by_weather(moves[1], witness=witness)),
                warmth=by_weather(*moves, witness=witness) if name in usual else in_a_first_test(sisters),
                warmth_since_last=by_weather(moves[1], witness=witness),
            )
            likely = [expected.by_first, *([expected.by_last, last[name]] if name in last else sisters)]
            one = doubt_about(sheet, name, likely, standing)
            one = one or _level_sign(sheet, name, expected, standing) or _step(sheet, name, expected.by_last)
            found += [one] if one else []
        standing.update(sheet, found, values)
        history.add(values, found)
    return standing


def _step(sheet: Sheet, name: str, lately: float | None) -> Sign | None:
    """Find a rise since the last test, which high first tests would hide."""
    value = sheet.single()[name]
    if not lately or value < max(_TIMES * lately, _NEW_OIP_PERCENT) or len(sheet.values) == 1:
        return None
    words = (
        f"{value:.2f} % is {value / lately:.1f} times what its last test and its sisters lead one to expect"
    )
    return sign(sheet, name, "warning", "bushing_losses", words, _TIMES_LIMIT, value / lately / _TIMES)


def _level_sign(sheet: Sheet, name: str, expected: _Expected, standing: Standing) -> Sign | None:
    value, rated, usual, by_first = sheet.single()[name], sheet.rated(name), expected.usual, expected.by_first
    # A reading that only repeats a sound one must pass a limit by more than the test's error.
    is_repeat = value < _REPEATABILITY * expected.repeat and not standing.is_faulty(name)
    sure = value / _REPEATABILITY if is_repeat else value
    words = f"{value:.2f} %"
    stands_out = by_first is not None and sure >= max(_TIMES * by_first, by_first + _LEAST_STEP_PERCENT)
    if usual and by_first:
        words += f" is {value / usual:.1f} times {'its nameplate' if rated else 'its first tests'}"
        moved = by_first / usual
        words += f", and its sisters' {moved:.1f} times theirs" * (len(sheet.values) > 1 and moved != 1)
        if stands_out and value >= 1.5 * (rated or expected.least or usual):
            severity: Level = "critical" if value >= max(_CRITICAL_TIMES * usual, _NEW_PERCENT) else "warning"
            return sign(
                sheet, name, severity, "bushing_losses", words, _TIMES_LIMIT, value / by_first / _TIMES
            )
    elif stands_out and by_first:
        words += f" is {value / by_first:.1f} times its sisters'"
    # Resin-bonded paper may have up to 2 % when new.
    if sure / expected.warmth > max(_SERVICE_PERCENT, 1.5 * (rated or 0)):
        limit = "1 % in service (IEEE 62-1995; one source)"
        return sign(sheet, name, "warning", "bushing_losses", words, limit, value / _SERVICE_PERCENT)
    if usual and sure / expected.warmth_since_last >= max(_PAST_WEATHER_TIMES * usual, _NEW_PERCENT):
        words += ", which is more than a warm or damp day adds"
        return sign(sheet, name, "warning", "bushing_losses", words, _TIMES_LIMIT, value / usual / _TIMES)
    least_risen = max(min(_TIMES * (usual or 0), _SERVICE_PERCENT), _NEW_PERCENT, 1.5 * (rated or 0))
    if usual and value >= least_risen:
        hint = (
            "it has hardly moved since its last test" if is_repeat else "a warm or damp day raises all alike"
        )
        return sign(sheet, name, "check", "bushing_losses", f"{words}; {hint}")
    if value > _SERVICE_PERCENT and not usual:
        words += "; its sisters are high too, as on a warm or damp day, or with resin-bonded paper"
        return sign(sheet, name, "check", "bushing_losses", words)
    if stands_out and not usual:
        return sign(sheet, name, "check", "bushing_losses", f"{words}; it has no past to compare with")
    return None
