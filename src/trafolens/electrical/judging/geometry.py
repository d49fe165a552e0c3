"""Whether the windings have moved: their capacitances and impedances depend on their shape alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from trafolens.electrical.judging.baselines import NAMEPLATE, Baseline, Reference, in_earlier_unit, levels_of
from trafolens.electrical.judging.comparing import decimal_shift, typical
from trafolens.electrical.judging.insulation import without_sums
from trafolens.electrical.judging.second_readings import is_between_windings, second_capacitances
from trafolens.electrical.judging.sheets import Sheet
from trafolens.electrical.judging.signs import IEEE, Sign, Standing, above_or_below, at_taps, sign
from trafolens.electrical.results import Level

_CAPACITANCE, _CRITICAL_CAPACITANCE, _MOST_CAPACITANCE = 0.05, 0.10, 0.30
# Leads and nearby steel add this much to ground from one test to the next. Between windings the guard takes
# most of it away.
_STRAY_PF, _GUARDED_STRAY_PF = 100, 30
_ALIKE = 0.02
_IMPEDANCE, _CRITICAL_IMPEDANCE, _MOST_IMPEDANCE = 0.03, 0.05, 0.20


def capacitance_signs(sheets: Sequence[Sheet]) -> Standing:
    """Compare each insulation with its first test. No movement changes all alike, or one by a third."""
    standing, baselines = Standing(), defaultdict[str, Baseline](Baseline)
    for given in sheets:
        whole, found = in_earlier_unit(given, levels_of(given, baselines, _CAPACITANCE, _MOST_CAPACITANCE))
        [sheet] = without_sums([whole])
        levels = levels_of(sheet, baselines, _CAPACITANCE, _MOST_CAPACITANCE)
        for name, value in sheet.single().items():
            one = _capacitance_sign(whole, name, levels, standing) if name in levels else None
            found += [one] if one else []
            # A first value may be the slip. The next test will match it, or what its sum makes it.
            for second in second_capacitances(whole.single(), name) if name not in levels else ():
                if second.value > 0 and abs(second.value / value - 1) >= _CAPACITANCE:
                    baselines[name].start(second.value, f"{sheet.on}, by {second.by}")
            if name not in levels or (one and one.cause == "other_set_up"):
                baselines[name].start(value, f"{sheet.on}")
            elif not one:
                baselines[name].confirm(levels[name])
        standing.update(sheet, found, levels)
    return standing


def _capacitance_sign(
    sheet: Sheet, name: str, levels: Mapping[str, Reference], standing: Standing
) -> Sign | None:
    values = sheet.single()
    changes = {one: values[one] / level.value - 1 for one, level in levels.items()}
    value, change, (then, origin) = values[name], changes[name], levels[name]
    stray_pf = _GUARDED_STRAY_PF if is_between_windings(name) else _STRAY_PF
    if abs(change) < _CAPACITANCE or abs(value - then) < stray_pf:
        return None
    words = f"{value:,.0f} pF is {above_or_below(change)} {then:,.0f} pF ({origin})"
    if len(changes) > 2 and max(changes.values()) - min(changes.values()) < _ALIKE:
        return sign(sheet, name, "check", "other_set_up", f"{words}; all moved alike")
    sizes = [*map(abs, changes.values())]
    is_all_other = len(sizes) > 2 and min(sizes) >= _CAPACITANCE and max(sizes) > _MOST_CAPACITANCE
    if is_all_other and not standing.is_faulty(name):
        words += "; none is as it was, as in another transformer's sheet"
        return sign(sheet, name, "check", "other_set_up", words)
    if abs(change) > _MOST_CAPACITANCE and not standing.is_faulty(name):
        words += "; that is more like another circuit than like movement"
        return sign(sheet, name, "check", "other_set_up", words)
    against = [
        one
        for one in second_capacitances(values, name)
        if abs(one.value / then - 1) < _CAPACITANCE and not one.allows(value)
    ]
    if against:
        words += f"; {against[0].by} does not add up with it, and makes it {against[0].value:,.0f} pF"
        # Between windings it is the chief sign of movement, so it alarms even if the sheet contradicts it.
        if not (is_between_windings(name) or standing.had(name, "slip") or standing.is_faulty(name)):
            return sign(sheet, name, "check", "slip", words)
        words += ", so check the test report first"
    is_large = not against and _CRITICAL_CAPACITANCE <= abs(change) <= _MOST_CAPACITANCE
    severity: Level = (
        "critical" if is_large and standing.shows_again(name, "moved_winding", change) else "warning"
    )
    limit = f"5 % to investigate, and 10 % to keep out of service ({IEEE})"
    return sign(sheet, name, severity, "moved_winding", words, limit, change / _CAPACITANCE)


def impedance_signs(sheets: Sequence[Sheet]) -> Standing:
    """Compare with the nameplate or the first test, or else each phase with the mean of the three."""
    standing, baselines = Standing(), defaultdict[tuple[str, str], Baseline](Baseline)
    for sheet in sheets:
        found, judged = list[Sign](), list[str]()
        for name, taps in sheet.values.items():
            levels = {}
            for tap, value in taps.items():
                rated = sheet.nameplate.get(name, {}).get(tap)
                own = baselines[name, tap].nearest(value, _IMPEDANCE, _MOST_IMPEDANCE)
                if level := Reference(rated, NAMEPLATE) if rated else own or _mean_of_phases(sheet, tap):
                    levels[tap] = level
            one = _impedance_sign(sheet, name, levels, standing) if levels else None
            found += [one] if one else []
            judged += [name] if levels else []
            for tap, value in taps.items() if not one or one.severity == "check" else ():
                if one or baselines[name, tap].nearest(value, 0, 0) is None:
                    baselines[name, tap].start(value, f"{sheet.on}")
                else:
                    baselines[name, tap].confirm(levels[tap])
        standing.update(sheet, found, judged)
    return standing


def _mean_of_phases(sheet: Sheet, tap: str) -> Reference | None:
    values = [taps[tap] for taps in sheet.values.values() if tap in taps]
    is_comparable = len(values) == 3 and max(values) < 2 * min(values)
    return Reference(fmean(values), "the mean of the phases") if is_comparable else None


def _impedance_sign(
    sheet: Sheet, name: str, levels: Mapping[str, Reference], standing: Standing
) -> Sign | None:
    changes = {tap: sheet.values[name][tap] / level[0] - 1 for tap, level in levels.items()}
    change = typical(changes.values())
    if abs(change) < _IMPEDANCE:
        # Where all taps lie near the limit, some will pass it.
        odd = [tap for tap, own in changes.items() if abs(own - change) >= _IMPEDANCE]
        return (
            sign(sheet, name, "check", "slip", f"it has changed only{at_taps(odd)}", taps=odd)
            if odd
            else None
        )
    tap = min(changes, key=lambda tap: abs(changes[tap] - change))
    then, origin = levels[tap]
    words = (
        f"{sheet.values[name][tap]:.4g} %{at_taps([tap])} is {above_or_below(change)} {then:.4g} % ({origin})"
    )
    if decimal_shift(1 + change, _CRITICAL_IMPEDANCE) or abs(change) > _MOST_IMPEDANCE:
        return sign(
            sheet, name, "check", "other_set_up", f"{words}; that is more like another base power or unit"
        )
    is_sure = abs(change) >= _CRITICAL_IMPEDANCE and standing.shows_again(name, "moved_winding", change)
    severity: Level = "critical" if is_sure else "warning"
    return sign(sheet, name, severity, "moved_winding", words, f"3 % ({IEEE})", change / _IMPEDANCE)
