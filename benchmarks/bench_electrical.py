"""Faults and harmless changes, planted in a utility's real electrical tests.

The changes are simulated; the histories are real. Each goes into the latest real test, whose past is then
real too, and into a simulated retest a year later. A hash of its name puts each unit in one half. Adjust the
rules with `--develop`, which uses the other half and another seed.
"""

import hashlib
import math
import os
import sys
from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.measuring import cpu_seconds, print_table
from trafolens.electrical.judging.sheets import Renewal
from trafolens.electrical.judging.unit import judge_unit
from trafolens.electrical.report import electrical_report
from trafolens.readers.electrical.table import read_tests
from trafolens.readers.options import TableOptions
from trafolens.records.electrical import Result

DATA = Path(os.environ.get("TRAFOLENS_PUBLIC_DATA", "../shared/data")) / "fleet2"
BOOKS = (
    "bushings", "hot_collar", "winding_power_factor", "turns_ratio", "winding_resistance", "exciting_current",
    "impedance",
)  # fmt: skip
C1, C1_PF, COLLAR = "bushing_capacitance_pf", "bushing_power_factor_percent", "hot_collar_mw"
C, PF, Z = "winding_capacitance_pf", "winding_power_factor_percent", "impedance_percent"
R, RATIO, CURRENT = "winding_resistance_mohm", "turns_ratio", "exciting_current_ma"
# The standard deviation of a retest: of all its readings together, and of each.
SCATTER = {
    C1: (0.005, 0.003), C1_PF: (0.10, 0.07), COLLAR: (0.15, 0.10), C: (0.004, 0.004), PF: (0.10, 0.07),
    Z: (0.004, 0.002), R: (0.02, 0.003), RATIO: (0.0003, 0.0003), CURRENT: (0.08, 0.01),
}  # fmt: skip
TRIALS = 10


def pick(rng, options):
    options = sorted(set(options))
    return options[rng.integers(len(options))] if options else None


def scaled(rows, factor, chosen):
    return [one._replace(value=float(one.value * factor)) if chosen(one) else one for one in rows]


def with_past(rows, past, test):
    """A capacitance or an impedance can only be judged where it has been measured before."""
    known = {(one.part, one.tap) for one in past if one.test == test}
    return [one for one in rows if one.test == test and (one.part, one.tap) in known]


def judgeable(rows, past, test):
    """A reading needs sister phases or a past."""
    phases = Counter((one.part, one.tap) for one in rows if one.test == test)
    known = {(one.part, one.tap) for one in with_past(rows, past, test)}
    return [
        one
        for one in rows
        if one.test == test and (phases[one.part, one.tap] > 1 or (one.part, one.tap) in known)
    ]


def shorted_layers(rng, rows, past):
    part = pick(rng, (one.part for one in with_past(rows, past, C1)))
    return part and scaled(rows, rng.uniform(1.055, 1.25), lambda one: (one.test, one.part) == (C1, part))


def rising_losses(rng, rows, past):
    part = pick(rng, (one.part for one in with_past(rows, past, C1_PF)))
    return part and scaled(rows, rng.uniform(2, 5), lambda one: (one.test, one.part) == (C1_PF, part))


def _joint(rng, rows, past, of_three_phases):
    phases = {one.phase for one in rows if (one.test, one.part) == (R, "H")}
    place = pick(rng, ((one.part, one.phase) for one in judgeable(rows, past, R)))
    if not place or (len(phases) > 1) != of_three_phases:
        return None
    factor = rng.uniform(1.03 if of_three_phases else 1.06, 1.2)
    return scaled(rows, factor, lambda one: (one.test, one.part, one.phase) == (R, *place))


def bad_joint(rng, rows, past):
    return _joint(rng, rows, past, True)


def bad_joint_of_a_single_phase_unit(rng, rows, past):
    return _joint(rng, rows, past, False)


def worn_selector_contact(rng, rows, past):
    phase = pick(rng, (one.phase for one in rows if (one.test, one.part) == (R, "H")))
    taps = {int(one.tap) for one in rows if (one.test, one.part, one.phase) == (R, "H", phase)}
    if len(taps) < 17:
        return None
    tap = int(rng.integers(1, max(taps) // 2))
    worn = {
        (R, "H", phase, str(one))
        for one in (tap, pick(rng, [max(taps) + 1 - tap, tap + (max(taps) + 1) // 2]))
    }
    return scaled(rows, rng.uniform(1.03, 1.12), lambda one: one[1:5] in worn)


def shorted_turns(rng, rows, past):
    if not (phase := pick(rng, (one.phase for one in judgeable(rows, past, RATIO)))):
        return None
    factor = 1 + rng.choice([-1, 1]) * rng.uniform(0.007, 0.03)
    rows = scaled(rows, factor, lambda one: (one.test, one.phase) == (RATIO, phase) and one.part != "X-Y")
    return scaled(rows, rng.uniform(1.3, 3), lambda one: (one.test, one.phase) == (CURRENT, phase))


def moved_winding(rng, rows, past):
    places = {(Z, one.part) for one in with_past(rows, past, Z)}
    places |= {(C, one.part) for one in with_past(rows, past, C) if one.part in ("CHL", "CLH")}
    if not places:
        return None
    rows = scaled(rows, rng.uniform(1.035, 1.08), lambda one: one.test == Z and (Z, one.part) in places)
    return scaled(rows, rng.uniform(0.88, 0.945), lambda one: one.test == C and (C, one.part) in places)


def a_warmer_day(rng, rows, past):
    warmer_k = rng.uniform(5, 30)
    rows = scaled(rows, 1 + warmer_k / 254.5, lambda one: one.test == R)
    return scaled(rows, 1.5 ** (warmer_k / 30), lambda one: one.test in (C1_PF, PF))


def another_unit_of_measure(rng, rows, past):
    factors = {R: pick(rng, [1e-3, 1e3]), CURRENT: 1e-3, COLLAR: 1e-3, RATIO: math.sqrt(3), C: 1e-3, C1: 1e-3}
    factors |= {C1_PF: 0.01, PF: 0.01, Z: 0.01}
    test = pick(rng, (one.test for one in rows))
    return scaled(rows, factors[test], lambda one: one.test == test)


def _slip(rng, rows, change):
    """Each kind of test is as likely as any other, so single readings get more than their share of slips."""
    test = pick(rng, (one.test for one in rows))
    row = pick(rng, (one for one in rows if one.test == test))
    return [one._replace(value=change(one.value)) if one is row else one for one in rows]


def a_misplaced_decimal_point(rng, rows, past):
    return _slip(rng, rows, lambda value: value * pick(rng, [0.01, 0.1, 10, 100]))


def a_wrong_digit(rng, rows, past):
    def change(value):
        digits, exponent = f"{abs(value):.3e}".replace(".", "").split("e")
        at = rng.integers(4)
        digit = pick(rng, set("0123456789"[int(at == 0) :]) - {digits[at]})
        return float(f"{digits[:at]}{digit}{digits[at + 1 :]}e{int(exponent) - 3}")

    return _slip(rng, rows, change)


def _replaced(rng, rows, parts):
    size, losses = math.exp(rng.uniform(-0.7, 0.7)), rng.uniform(0.2, 0.4)
    rows = scaled(rows, size, lambda one: one.test == C1 and one.part in parts)
    return parts and [
        one._replace(value=losses) if one.test == C1_PF and one.part in parts else one for one in rows
    ]


def all_bushings_replaced(rng, rows, past):
    parts = {one.part for one in with_past(rows, past, C1)}
    return len(parts) > 1 and _replaced(rng, rows, parts)


def one_bushing_replaced_and_logged(rng, rows, past):
    return any(one.part == "H1" for one in with_past(rows, past, C1)) and _replaced(rng, rows, {"H1"})


def one_bushing_replaced_and_not_logged(rng, rows, past):
    return one_bushing_replaced_and_logged(rng, rows, past)


def noise(rng, rows, past):
    shared = {test: rng.normal(0, together) for test, (together, _) in SCATTER.items()}
    own = rng.normal(0, 1, len(rows))
    return [
        one._replace(value=one.value * math.exp(shared[one.test] + SCATTER[one.test][1] * own[at]))
        for at, one in enumerate(rows)
    ]


FAULTS = {
    shorted_layers: [C1, C1_PF],
    rising_losses: [C1_PF],
    bad_joint: [R],
    bad_joint_of_a_single_phase_unit: [R],
    worn_selector_contact: [R],
    shorted_turns: [RATIO, CURRENT],
    moved_winding: [Z, C],
}
HARMLESS = {
    a_warmer_day: [R, C1_PF, PF],
    another_unit_of_measure: list(SCATTER),
    a_misplaced_decimal_point: list(SCATTER),
    a_wrong_digit: list(SCATTER),
    all_bushings_replaced: [C1, C1_PF],
    one_bushing_replaced_and_logged: [C1, C1_PF],
    one_bushing_replaced_and_not_logged: [C1, C1_PF],
    noise: list(SCATTER),
}


def alerts(verdict):
    return {one.source: one for one in verdict.findings if one.severity != "check"} if verdict else {}


def trials(rng, history, plant, tests, is_retest):
    """Give, for each trial, whether it raised a new alert, and whether it asked for a new check at least."""
    own = [one for one in history if one.test in tests]
    last = {test: max(one.date for one in own if one.test == test) for test in {one.test for one in own}}
    latest = [one for one in own if one.date == last[one.test]]
    past = own if is_retest else [one for one in own if one.date < last[one.test]]
    rest = [one for one in history if one.test not in tests]
    before = judge_unit(history)
    known = alerts(before)
    # A fault cannot be planted where the unit has one already.
    for _ in range(TRIALS if own and not (plant in FAULTS and alerts(judge_unit(own))) else 0):
        rows = latest
        if is_retest:
            rows = [one._replace(date=max(last.values()) + timedelta(365)) for one in latest]
            rows = rows if plant is noise else noise(rng, rows, past)
        if planted := plant(rng, rows, past):
            on = min(one.date for one in planted)
            work = [Renewal("bushing_replaced", on, "H1")] * (plant is one_bushing_replaced_and_logged)
            verdict = judge_unit([*rest, *past, *planted], work=work)
            checks = {one.message for one in verdict.findings} - {one.message for one in before.findings}
            yield bool(alerts(verdict).keys() - known.keys()), bool(checks), verdict


def share(hits, count):
    return f"{100 * hits / count:.1f} % of {count:,}" if count else ""


def planted_table(histories, seed, plants):
    lines, totals = [], Counter()
    for plant, tests in plants.items():
        cells, noticed = [], []
        for is_retest in (False, True):
            rng = np.random.default_rng([seed, len(lines), is_retest])
            found = [one for history in histories for one in trials(rng, history, plant, tests, is_retest)]
            hits = sum(one[0] for one in found)
            totals.update({(is_retest, "hits"): hits, (is_retest, "count"): len(found)})
            cells, noticed = [*cells, share(hits, len(found))], noticed + [one[0] or one[1] for one in found]
        lines.append([plant.__name__.replace("_", " "), *cells, share(sum(noticed), len(noticed))])
    return [
        *lines,
        ["all", *(share(totals[mode, "hits"], totals[mode, "count"]) for mode in (False, True)), ""],
    ]


def is_held_out(asset):
    return hashlib.sha256(asset.encode()).digest()[0] % 2 == 1


def histories_of(tables, held_out):
    histories = defaultdict(list)
    for table in tables:
        for asset, row in zip(
            table.rows["asset"], table.rows.select(Result._fields).iter_rows(), strict=True
        ):
            histories[asset].append(Result._make(row))
    return [histories[asset] for asset in sorted(histories) if is_held_out(asset) == held_out]


def main():
    is_development = "--develop" in sys.argv
    tables = [read_tests(DATA / f"{book}.xlsx", TableOptions()) for book in BOOKS]
    report = electrical_report(tables)
    counts = Counter(unit.severity for unit in report.units)
    print_table(["Verdict", "Units"], counts.items(), "The real histories, as they are")
    print(f"{report.results:,} results in {cpu_seconds(lambda: electrical_report(tables), 3):.2f} CPU s.")
    histories, seed = histories_of(tables, not is_development), 1 if is_development else 3
    headers = ["Planted", "Alert: latest real test", "Alert: simulated retest", "Alert or check"]
    print_table(headers, planted_table(histories, seed, FAULTS), f"Faults, in {len(histories)} units")
    print_table(headers, planted_table(histories, seed, HARMLESS), "Harmless changes")


if __name__ == "__main__":
    main()
