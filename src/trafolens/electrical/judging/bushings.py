"""Bushings: the capacitance of C1, and the hot collar. C2 reproduces too poorly to judge."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

from trafolens.electrical.judging.baselines import Baseline, in_earlier_unit, levels_of
from trafolens.electrical.judging.comparing import decimal_shift, ratios
from trafolens.electrical.judging.losses import is_plausible
from trafolens.electrical.judging.sheets import Sheet
from trafolens.electrical.judging.signs import IEEE, Sign, Standing, above_or_below, sign
from trafolens.electrical.results import Level

_RISE, _RISE_BESIDE_SISTERS, _CRITICAL_RISE = 0.05, 0.03, 0.10
# Two layers of ten. No bushing is likely to have survived more, and replacements often differ by more.
_MOST_RISE = 0.30
_ALIKE = 0.025
# Shorted layers never lower the losses. A fall to this share is more than two tests scatter.
_NEWER_LOSSES = 0.7
_COLLAR_MW, _COLLAR_SPAN_MW = 100.0, (0.5, 10_000.0)


# Which bushing stood in a place on a day, by the date on which its capacitance was first seen.
Identities = dict[tuple[date, str], str]


def capacitance_signs(sheets: Sequence[Sheet], losses: Sequence[Sheet]) -> tuple[Standing, Identities]:
    """Shorted layers raise one bushing's capacitance. A fall, a leap, or a move of all is something else."""
    standing, baselines, renewed = Standing(), defaultdict[str, Baseline](Baseline), _fallen_losses(losses)
    identities, others, unexplained = Identities(), set[tuple[str, str]](), dict[tuple[str, str], Sign]()
    for given in sheets:
        levels = levels_of(given, baselines, _RISE_BESIDE_SISTERS, _MOST_RISE)
        sheet, found = in_earlier_unit(given, levels)
        levels = levels_of(sheet, baselines, _RISE_BESIDE_SISTERS, _MOST_RISE)
        then = {name: level.value for name, level in levels.items()}
        for name, value in sheet.single().items():
            if name not in levels:
                baselines[name].start(value, f"{sheet.on}")
                continue
            is_new, origin = (sheet.on, name) in renewed and not standing.is_faulty(name), levels[name].origin
            if not (one := _capacitance_sign(sheet, name, then, origin, is_new, standing)):
                baselines[name].confirm(levels[name])
            elif one.severity == "check":
                baselines[name].start(value, f"{sheet.on}")
            if one and one.cause == "replaced_bushing":
                others.add((name, origin := f"{sheet.on}"))
                # Shorted layers would read the same next time, so only the work log ends this check.
                if is_new and 0 < value / then[name] - 1 <= _MOST_RISE:
                    unexplained[name, origin] = one
            one = one or unexplained.get((name, origin))
            identities[sheet.on, name] = origin if (name, origin) in others else ""
            found += [one] if one else []
        standing.update(sheet, found, levels)
    return standing, identities


def _fallen_losses(sheets: Sequence[Sheet]) -> set[tuple[date, str]]:
    """Find where one bushing's power factor fell beside its sisters', as a new one's does.

    It must have fallen since its first test too: losses rise while a layer breaks down, and fall back once
    it is shorted.
    """
    found, first, last = set(), dict[str, float](), dict[str, float]()
    for sheet in sheets:
        values = {name: value for name, value in sheet.single().items() if is_plausible(value)}
        found |= {(sheet.on, name) for name in _fallen(values, first) & _fallen(values, last)}
        first, last = values | first, last | values
    return found


def _fallen(values: Mapping[str, float], then: Mapping[str, float]) -> set[str]:
    times = ratios(values, then)
    return {
        name
        for name, own in times.items()
        if len(times) > 1
        and own < _NEWER_LOSSES * min(1, *(times[sister] for sister in times.keys() - {name}))
    }


def _capacitance_sign(
    sheet: Sheet, name: str, then: Mapping[str, float], origin: str, is_new: bool, standing: Standing
) -> Sign | None:
    values = sheet.single()
    changes = {sister: values[sister] / level - 1 for sister, level in then.items()}
    own = changes.pop(name)
    # A sister that stayed put shows what the test set and the day have added.
    steadiest = min(changes.values(), key=abs, default=None)
    has_witness = steadiest is not None and abs(steadiest) < _RISE
    rise = own - (max(steadiest or 0, 0 if len(changes) < 2 else -1) if has_witness else 0)
    words = f"{values[name]:.4g} pF is {above_or_below(own)} {then[name]:.4g} pF ({origin})"
    if power := decimal_shift(1 + own, _RISE):
        return sign(sheet, name, "check", "unit_of_measure" if power % 3 == 0 else "slip", words)
    if own < -_RISE:
        words += "; a fall means another bushing, or a poor connection at the test tap"
        return sign(sheet, name, "check", "replaced_bushing", words)
    if rise < _RISE and not (has_witness and min(own, rise) >= _RISE_BESIDE_SISTERS):
        return None
    moved = [other for other in changes.values() if other >= _RISE_BESIDE_SISTERS and 0.5 < other / rise < 2]
    others = [values[sister] for sister in changes]
    if not standing.is_faulty(name):
        if own > _MOST_RISE:
            words += ", which is more like another bushing than like shorted layers"
            return sign(sheet, name, "check", "replaced_bushing", words)
        if len(moved) >= 2 or (moved and not has_witness):
            return sign(sheet, name, "check", "replaced_bushing", f"{words}, and its sisters rose with it")
        if is_new or (len(others) > 1 and all(abs(values[name] / one - 1) < _ALIKE / 2 for one in others)):
            hint = "its power factor fell" if is_new else "it now reads as its sisters do"
            return sign(sheet, name, "check", "replaced_bushing", f"{words}, but {hint}")
    is_sure = has_witness and rise >= _CRITICAL_RISE
    is_sure = is_sure or (rise >= _RISE and standing.had(name, "shorted_layers"))
    words += f", while its steadiest sister moved {100 * (steadiest or 0):+.1f} %" if has_witness else ""
    limit = f"+5 % ({IEEE})" if rise >= _RISE else "+3 % beside steady sisters (a maker's limit; one source)"
    return sign(
        sheet, name, "critical" if is_sure else "warning", "shorted_layers", words, limit, rise / _RISE
    )


def hot_collar_signs(sheets: Sequence[Sheet]) -> Standing:
    """Dirt and damp on the porcelain raise the loss too, so one reading alarms only if it stands alone."""
    standing, last = Standing(), dict[str, float]()
    for sheet in sheets:
        values, found = sheet.single(), []
        for name, value in values.items():
            others = [other for sister, other in values.items() if sister != name]
            words = f"{value:,.4g} mW" if value < 1e4 else f"{value:,.0f} mW"
            if not _COLLAR_SPAN_MW[0] <= value <= _COLLAR_SPAN_MW[1]:
                found.append(sign(sheet, name, "check", "unit_of_measure", f"{words} is not a likely loss"))
            elif value > _COLLAR_MW:
                is_alone = bool(others) and value > (2 if len(others) > 1 else 3) * max(others)
                found.append(_collar_sign(sheet, name, is_alone, [*others, last.get(name, value)], standing))
        standing.update(sheet, found, values)
        last |= values
    return standing


def _collar_sign(
    sheet: Sheet, name: str, is_alone: bool, likely: Sequence[float], standing: Standing
) -> Sign:
    value = sheet.single()[name]
    words = f"{value:,.4g} mW"
    is_shifted = any(decimal_shift(value / one, 0.5) > 0 for one in likely)
    if is_alone and is_shifted and not standing.had(name, "slip") and not standing.is_faulty(name):
        words += " is like its sisters' or its last with a misplaced decimal point"
        return sign(sheet, name, "check", "slip", words)
    words += ", far over its sisters'" if is_alone else ", which a dirty or damp surface can cause"
    severity: Level = "warning" if is_alone or standing.is_faulty(name) else "check"
    return sign(sheet, name, severity, "bushing_surface", words, f"100 mW ({IEEE})", value / _COLLAR_MW)
