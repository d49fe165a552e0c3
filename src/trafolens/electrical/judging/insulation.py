"""The windings' and the core's insulation: power factor, resistance and polarisation index."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

from trafolens.electrical.judging.comparing import decimal_shift
from trafolens.electrical.judging.losses import (
    LossHistory,
    doubt_about,
    in_percent,
    is_plausible,
    move_of_others,
)
from trafolens.electrical.judging.second_readings import SecondReading, second_power_factors
from trafolens.electrical.judging.sheets import Sheet
from trafolens.electrical.judging.signs import IEEE, Sign, Standing, sign
from trafolens.electrical.judging.weather import Witness, by_weather, in_a_first_test
from trafolens.electrical.results import Level

# Between screened windings so little current flows that its angle means nothing.
_LEAST_CAPACITANCE_PF = 200
_NEW_PERCENT, _SERVICE_PERCENT, _CRITICAL_PERCENT, _TIMES = 0.5, 1.0, 2.0, 2.0
_CORE_MEGOHM, _AGED_CORE_MEGOHM = 10.0, 100.0
_FALL = 0.25


def without_sums(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Leave out a sum such as CH+CHL where one of its terms was measured too: it only dilutes a change."""
    return [
        replace(
            sheet,
            values={
                name: taps
                for name, taps in sheet.values.items()
                if "+" not in name or not sheet.values.keys() & name.split("+")
            },
        )
        for sheet in sheets
    ]


def power_factor_signs(
    sheets: Sequence[Sheet], capacitances: Sequence[Sheet], is_ester: bool, bushings: Witness
) -> Standing:
    """Water and dirt raise the losses. An ester's are about twice those of mineral oil."""
    sizes_pf = defaultdict[str, list[float]](list)
    for sheet in capacitances:
        for name, value in sheet.single().items():
            sizes_pf[name].append(value)
    small = {name for name, sizes in sizes_pf.items() if median(sizes) < _LEAST_CAPACITANCE_PF}
    standing, history = Standing(), LossHistory()
    new_percent = _SERVICE_PERCENT if is_ester else _NEW_PERCENT
    sizes_on = {sheet.on: sheet.single() for sheet in capacitances}
    for whole, found in map(in_percent, sheets):
        [sheet], witness = without_sums([whole]), bushings.get(whole.on, 1)
        values = {name: value for name, value in sheet.single().items() if name not in small}
        usual = {name: level for name in values if (level := sheet.rated(name) or history.usual(name))}
        last = {name: level for name in values if (level := history.last(name))}
        for name in values:
            others = [other for one, other in values.items() if one != name and is_plausible(other)]
            likely: list[float | None] = [*sorted(others)]
            if name in usual:
                likely = [usual[name], last.get(name), usual[name] * move_of_others(values, usual, name)]
                moves = (move_of_others(values, then, name) for then in (usual, last))
                warmth = by_weather(*moves, witness=witness)
            else:
                # Wet paper raises all alike too, so it takes the bushings to show that it was the day.
                warmth = max(1, min(in_a_first_test(others), witness))
            seconds = second_power_factors(whole.single(), sizes_on.get(sheet.on, {}), name)
            one = _power_factor_sign(sheet, name, usual.get(name), warmth, new_percent, standing)
            if not is_plausible(values[name]) or not any(own.bears_out(values[name]) for own in seconds):
                slip = _contradicted(sheet, name, seconds) if one else None
                one = slip or doubt_about(sheet, name, likely, standing) or one
            found += [one] if one else []
        standing.update(sheet, found, values)
        history.add(values, found)
    return standing


def _contradicted(sheet: Sheet, name: str, seconds: Sequence[SecondReading]) -> Sign | None:
    """Doubt a high power factor where a sum such as CH+CHL, or the reverse reading, shows no such losses."""
    value = sheet.single()[name]
    for second in seconds:
        is_sound = is_plausible(second.value) and second.value < min(value / _TIMES, _SERVICE_PERCENT)
        if is_sound and not second.allows(value):
            words = f"{value:.3g} % does not add up with {second.by}, which makes it {second.value:.2f} %"
            return sign(sheet, name, "check", "slip", words, times_limit=value)
    return None


def _power_factor_sign(
    sheet: Sheet, name: str, usual: float | None, warmth: float, new_percent: float, standing: Standing
) -> Sign | None:
    value = sheet.single()[name]
    origin = "its nameplate" if sheet.rated(name) else "its first tests"
    words = f"{value:.2f} %" + (f" is {value / usual:.1f} times {origin}" if usual else "")
    doubled = max(_TIMES * usual, new_percent) if usual else math.inf
    if value <= min(_SERVICE_PERCENT, doubled):
        return None
    if value / warmth <= min(_SERVICE_PERCENT, doubled):
        words += f"; the others {'rose' if usual else 'are high'} too, as on a warm day"
        return sign(sheet, name, "check", "winding_losses", words)
    is_grave = value >= _CRITICAL_PERCENT and standing.had(name, "winding_losses")
    limit = f"1 % in service ({IEEE})"
    if value <= _SERVICE_PERCENT:
        limit = f"twice the first tests (trafolens), and over {new_percent:g} % ({IEEE}, when new)"
    severity: Level = "critical" if is_grave else "warning"
    return sign(sheet, name, severity, "winding_losses", words, limit, value / min(_SERVICE_PERCENT, doubled))


def resistance_signs(sheets: Sequence[Sheet], voltage_kv: float | None) -> Standing:
    """Judge by fixed floors. The value halves with each 10 K, so a fall alone only asks for a check."""
    standing, last = Standing(), dict[str, float]()
    for sheet in sheets:
        values = sheet.single()
        found = [one for name in values if (one := _resistance_sign(sheet, name, last, voltage_kv, standing))]
        standing.update(sheet, found, values)
        last |= {name: value for name, value in values.items() if all(one.name != name for one in found)}
    return standing


def _resistance_sign(
    sheet: Sheet, name: str, last: Mapping[str, float], voltage_kv: float | None, standing: Standing
) -> Sign | None:
    values = sheet.single()
    value, shifts = (
        values[name],
        [decimal_shift(values[one] / last[one], 1.0) for one in values if one in last],
    )
    words = f"{value:,.4g} MΩ" if value < 1e4 else f"{value:,.0f} MΩ"
    words += " at 20 °C" if sheet.has_temperature else ", at an unknown temperature"
    if len(shifts) > 1 and set(shifts) == {-3} and not standing.had(name, "unit_of_measure"):
        return sign(
            sheet, name, "check", "unit_of_measure", f"{words}; all fell a thousandfold, as from MΩ to GΩ"
        )
    if "core" in name.casefold():
        if value >= _AGED_CORE_MEGOHM:
            return None
        limit = f"100 MΩ is normal for an aged core, and under 10 calls for a search ({IEEE})"
        severity: Level = "warning" if value < _CORE_MEGOHM else "check"
        return sign(sheet, name, severity, "core_ground", words, limit, _CORE_MEGOHM / value)
    least_megohm = 1000 if (voltage_kv or 0) > 69 else 500
    if value < least_megohm:
        is_grave = value < least_megohm / 10 and standing.had(name, "weak_insulation")
        limit = f"{least_megohm:,} MΩ (CIGRE TB 445; one source)"
        return sign(
            sheet,
            name,
            "critical" if is_grave else "warning",
            "weak_insulation",
            words,
            limit,
            least_megohm / value,
        )
    if value < _FALL * last.get(name, 0):
        return sign(sheet, name, "check", "weak_insulation", f"{words}, down from {last[name]:,.0f} MΩ")
    return None


def polarisation_signs(sheets: Sequence[Sheet]) -> Standing:
    """Sound insulation in new oil reads near 1, so only a resistance that falls during the test alarms."""
    standing = Standing()
    for sheet in sheets:
        limit = f"dangerous under 1.0, and questionable under 1.25 ({IEEE})"
        found = [
            sign(
                sheet,
                name,
                "warning" if value < 1 else "check",
                "weak_insulation",
                f"{value:.2f}",
                limit,
                1 / value,
            )
            for name, value in sheet.single().items()
            if value < 1.25
        ]
        standing.update(sheet, found, sheet.values)
    return standing
