"""Simulated electrical tests of a sound unit, to plant changes in."""

from datetime import date

from trafolens.electrical.judging.unit import judge_unit
from trafolens.records.electrical import Result

FIRST, SECOND, THIRD = date(2015, 5, 14), date(2020, 6, 15), date(2024, 7, 16)
C1, C1_PF, COLLAR = "bushing_capacitance_pf", "bushing_power_factor_percent", "hot_collar_mw"
C, PF, Z = "winding_capacitance_pf", "winding_power_factor_percent", "impedance_percent"
R, RATIO, CURRENT = "winding_resistance_mohm", "turns_ratio", "exciting_current_ma"
IR = "insulation_resistance_megohm"


def day(on, *changes, phases="ABC", taps=range(1, 18)):
    """Every test of one day. Each change is a function of a result."""
    places = [
        (test, f"{winding}{number}", "", "", value + number * step)
        for test, winding, value, step in [(C1, "H", 330, 4.2), (C1_PF, "H", 0.3, 0.01), (COLLAR, "X", 30, 1)]
        for number in range(1, len(phases) + 1)
    ]
    for part, size_pf in (("CH", 3010.0), ("CHL", 7020.0), ("CL", 11_030.0)):
        places += [(C, part, "", "", size_pf), (PF, part, "", "", 0.28), (IR, part, "", "", 9000.0)]
    places += [(Z, "H-X", "", tap, value) for tap, value in (("1", 12.4), ("9", 11.8), ("17", 11.3))]
    places += [(IR, "core", "", "", 2000.0)]
    for phase in phases:
        places += [(R, "X", phase, "", 6.21), (R, "Y", phase, "", 4.13)]
        for tap in taps:
            places += [
                (R, "H", phase, str(tap), 120.3 + 2.1 * abs(tap - 9)),
                (RATIO, "H-X", phase, str(tap), 3.77 - 0.05 * tap),
                (CURRENT, "", phase, str(tap), (80.0 if phase == "B" else 112.0) + tap),
            ]
    results = [Result(on, *place) for place in places]
    for change in changes:
        results = [changed for result in results if (changed := change(result))]
    return results


def times(factor, test, part=None, phase=None, taps=None):
    def change(result):
        is_chosen = result.test == test and part in (None, result.part) and phase in (None, result.phase)
        is_chosen = is_chosen and (taps is None or int(result.tap or 0) in taps)
        return result._replace(value=result.value * factor) if is_chosen else result

    return change


def only(*tests):
    return lambda result: result if result.test in tests else None


def found(*days, **options):
    verdict = judge_unit([result for results in days for result in results], **options)
    return [f"{one.severity} {one.cause}: {one.source}" for one in verdict.findings]


def as_csv(results, asset="T"):
    lines = [
        f"{asset},{one.date},{one.test},{one.part},{one.phase},{one.tap},{one.value:.6g}" for one in results
    ]
    return "\n".join(["asset,date,test,part,phase,tap,value", *lines])
