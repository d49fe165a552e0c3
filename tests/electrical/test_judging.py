"""Simulated histories, each with the verdict that a test engineer would give by IEEE C57.152."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.electrical.histories import (
    C1,
    C1_PF,
    COLLAR,
    CURRENT,
    FIRST,
    IR,
    PF,
    RATIO,
    SECOND,
    THIRD,
    C,
    R,
    Z,
    day,
    found,
    only,
    times,
)
from trafolens.electrical.judging.sheets import Renewal, resistance_at_75_c
from trafolens.electrical.judging.unit import judge_unit
from trafolens.records.electrical import TESTS, Result

JOINT, SELECTOR = times(1.04, R, "H", "B"), times(1.04, R, "H", "C", (3, 15))
LAYER = times(1.07, C1, "H2")


FAULTS = {
    "warning shorted_layers: bushing H2": [LAYER],
    "critical shorted_layers: bushing H1": [times(1.12, C1, "H1")],
    "critical shorted_layers: bushing H2": [times(1.09, C1, "H2"), times(2, C1_PF, "H2")],
    "warning bushing_losses: bushing H3": [times(1.3, C1_PF), times(2, C1_PF, "H3")],
    "critical bushing_losses: bushing H3": [times(4, C1_PF, "H3")],
    "warning bushing_surface: bushing X1": [times(5, COLLAR, "X1")],
    "warning winding_losses: insulation": [times(4, PF)],
    "warning weak_insulation: insulation": [times(0.03, IR, "CH")],
    "warning core_ground: core": [times(0.002, IR, "core")],
    "warning bad_joint: winding H phase B": [times(1.1, R), JOINT],
    "warning bad_joint: winding X phase A": [times(1.08, R, "X", "A")],
    "warning selector_contact: winding H phase C": [SELECTOR],
    "warning selector_contact: winding H phase A": [times(1.04, R, "H", "A", (3, 12))],
    "warning diverter_contact: winding H phase A": [times(1.03, R, "H", "A", range(2, 18, 2))],
    "warning reversing_switch: winding H phase A": [times(1.03, R, "H", "A", range(10, 18))],
    "critical shorted_turns: turns": [times(1.008, RATIO, phase="A")],
    "warning shorted_turns: turns": [times(1.5, CURRENT, phase="C")],
    "warning moved_winding: winding shape": [times(1.04, Z)],
    "critical moved_winding: winding shape": [times(1.05, Z), times(0.92, C, "CHL")],
}


@pytest.mark.parametrize("expected", FAULTS)
def test_a_fault_is_named_and_nothing_else_is(expected):
    assert found(day(FIRST), day(SECOND, *FAULTS[expected])) == [expected]


HARMLESS = {
    "a warmer day": ([times(1.12, R), times(1.5, C1_PF), times(1.5, PF), times(0.4, IR)], []),
    "another test voltage": ([times(1.4, CURRENT)], []),
    "another test set": ([times(1.03, C1), times(1.03, C)], []),
    "ohms": ([times(1e-3, R)], ["unit_of_measure"]),
    "amperes": ([times(1e-3, CURRENT)], []),
    "gigohms": ([times(1e-3, IR)], ["unit_of_measure"]),
    "the ratio of line voltages": ([times(3**0.5, RATIO)], ["other_set_up"]),
    "another base power": ([times(1.6, Z)], ["other_set_up"]),
    "a slip in a ratio": ([times(1.2, RATIO, phase="B", taps=[4])], ["slip"]),
    "a slip in a resistance": ([times(1.07, R, "H", "B", [4])], ["tap_contacts"]),
    "a decimal point in a resistance": ([times(10, R, "X", "C")], ["slip"]),
    "a decimal point in a power factor": ([times(10, C1_PF, "H1")], ["slip"]),
    "a negative power factor": ([times(-1, PF, "CL")], ["unsteady"]),
    "all bushings replaced": ([times(1.15, C1)], ["replaced_bushing"]),
    "a smaller bushing": ([times(0.85, C1, "H1")], ["replaced_bushing"]),
    "a larger bushing with less loss": (
        [times(1.1, C1, "H1"), times(0.6, C1_PF, "H1")],
        ["replaced_bushing"],
    ),
    "nanofarads": ([times(1e-3, C1), times(1e-3, C)], ["unit_of_measure"] * 2),
    "a decimal point on a cool day": ([times(8.5, PF, "CL")], ["slip"]),
    "another bushing with twice the loss": (
        [times(0.8, C1, "H1"), times(0.7, C1_PF), times(2.2, C1_PF, "H1")],
        ["bushing_losses", "replaced_bushing"],
    ),
    "damp porcelain": ([times(5, COLLAR)], ["bushing_surface"]),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_asks_for_a_check_at_most(name):
    changes, causes = HARMLESS[name]
    lines = found(day(FIRST), day(SECOND, *changes))
    assert [line.partition(":")[0] for line in lines] == [f"check {cause}" for cause in causes]
    assert found(day(FIRST), day(SECOND, *changes), day(THIRD)) == []


def test_a_diverter_worn_in_all_phases_shows_against_the_past():
    lines = found(day(FIRST), day(SECOND, times(1.03, R, "H", taps=range(1, 18, 2))))
    assert sorted(lines) == [f"warning diverter_contact: winding H phase {phase}" for phase in "ABC"]


def test_a_single_phase_unit_is_judged_by_its_past_under_any_phase():
    first = day(FIRST, phases="A")
    assert found(first, day(SECOND, times(1.15, R), phases="C")) == []
    assert found(first, day(SECOND, times(1.08, R, "H"), phases="C")) == ["warning bad_joint: winding H"]
    shorted = times(0.99, RATIO)
    assert found(first, day(SECOND, shorted, phases="C", taps=[3])) == ["warning shorted_turns: turns"]
    both = day(SECOND, shorted, times(3, CURRENT), phases="C", taps=[3])
    assert found(first, both) == ["critical shorted_turns: turns"]


def test_a_single_phase_is_not_blamed_for_other_windings_that_fell():
    bad_leads = day(FIRST, times(1.15, R, "X"), times(1.4, R, "Y"), phases="A")
    assert found(bad_leads, day(SECOND, phases="A")) == []


def test_a_single_phase_has_a_thermometer_beside_a_winding_with_other_leads():
    first, other_leads = day(FIRST, phases="A"), times(2.3, R, "X")
    joint = times(1.08, R, "H")
    assert "warning bad_joint: winding H" in found(first, day(SECOND, other_leads, joint, phases="A"))
    again = day(SECOND, other_leads, phases="A"), day(THIRD, other_leads, times(1.1, R, "X"), phases="A")
    assert found(first, *again) == ["warning bad_joint: winding X"]


def test_one_ratio_far_off_alarms_only_with_its_exciting_current():
    def severities(*changes):
        later = day(SECOND, times(1.07, RATIO), *changes, phases="A", taps=[3])
        return [line.split()[0] for line in found(day(FIRST, phases="A"), later)]

    assert (severities(), severities(times(4, CURRENT))) == (["check"], ["warning"])
    assert severities(only(RATIO)) == ["warning"]


def test_a_fault_shows_in_a_sheet_whose_phases_all_scatter():
    def scattered(one):
        is_tapped = (one.test, one.part) == (R, "H")
        tilt = ("ABC".index(one.phase) - 1) * 0.006 * (int(one.tap) - 9) if is_tapped else 0
        return one._replace(value=one.value * (1 + tilt))

    assert found(day(FIRST, scattered)) == ["check unsteady: winding H"]
    worn = times(1.09, R, "H", "B", (5, 13))
    assert found(day(FIRST, scattered, worn))[0] == "warning selector_contact: winding H phase B"
    assert found(day(FIRST, scattered), day(SECOND, scattered, JOINT))[0].startswith("warning bad_joint")


def test_a_fault_is_found_in_another_unit_and_after_another_transformers_sheet():
    layers = "warning shorted_layers: bushing H2"
    assert found(day(FIRST), day(SECOND, LAYER, times(1e-3, C1)))[0] == layers
    misfiled = day(SECOND, times(1.38, C1))
    assert found(day(FIRST), misfiled, day(THIRD, times(1.2, C1, "H2"))) == [
        layers.replace("warning", "critical")
    ]


def test_losses_that_rise_slowly_or_in_all_bushings_are_found():
    days = [day(FIRST + timedelta(400 * at), times(1.3**at, C1_PF, "H1")) for at in range(5)]
    assert found(*days) == ["warning bushing_losses: bushing H1"]
    assert [line.partition(":")[0] for line in found(day(FIRST), day(SECOND, times(3, C1_PF)))] == [
        "warning bushing_losses"
    ] * 3


def test_a_power_factor_that_no_insulation_survives_is_believed_only_from_a_prompt_retest():
    slip = times(100, C1_PF, "H1")
    past = day(FIRST), day(SECOND, slip)
    assert found(*past, day(THIRD, slip)) == ["check slip: bushing H1"]
    assert found(*past, day(SECOND + timedelta(7), slip)) == ["critical bushing_losses: bushing H1"]


def test_a_power_factor_that_its_sum_contradicts_stays_a_slip():
    def with_sum(on, total):
        return [*day(on, times(10, PF, "CHL")), Result(on, PF, "CH+CHL", "", "", total)]

    assert found(day(FIRST), with_sum(SECOND, 0.28), with_sum(THIRD, 0.28)) == ["check slip: insulation"]
    # (0.28 × 3,010 + 2.8 × 7,020) / 10,030 = 2.04, so this sum bears it out at once.
    assert found(day(FIRST), with_sum(SECOND, 2.04)) == ["warning winding_losses: insulation"]
    assert found(day(FIRST), with_sum(SECOND, 2.04), with_sum(THIRD, 2.04)) == [
        "critical winding_losses: insulation"
    ]


def test_a_first_test_says_what_it_could_not_compare():
    verdict = judge_unit(day(FIRST, only(C1, Z, RATIO)))
    assert (verdict.severity, verdict.not_compared) == (
        "nothing_found",
        ["bushing capacitance H", "impedance H-X"],
    )


def test_the_nameplate_stands_in_for_the_past():
    def rated(*changes):
        pairs = zip(day(FIRST, *changes), day(FIRST), strict=True)
        return [one._replace(nameplate=sound.value) for one, sound in pairs]

    assert found(rated()) == []
    assert found(rated(LAYER)) == ["warning shorted_layers: bushing H2"]
    assert found(rated(times(1.04, Z))) == ["warning moved_winding: winding shape"]
    assert found(rated(times(1.012, RATIO))) == ["warning wrong_ratio: turns"]
    assert found(rated(times(1.006, RATIO, taps=range(2, 17)))) == []


def test_a_measured_temperature_is_corrected_for():
    # Copper gains 0.393 % a kelvin at 20 °C.
    assert resistance_at_75_c(1, 20) == pytest.approx(1 + 0.00393 * 55, abs=1e-3)

    def at(on, temperature_c, factor):
        results = day(on, only(R), times(factor, R), phases="A")
        return [one._replace(temperature_c=temperature_c) for one in results if one.part == "H"]

    assert found(at(FIRST, 20, 1), at(SECOND, 45, 1.098)) == []
    assert found(at(FIRST, 20, 1), at(SECOND, 20, 1.098)) == ["warning bad_joint: winding H"]


def test_a_fault_does_not_become_the_baseline_and_a_repeat_confirms_it():
    assert found(day(FIRST), day(SECOND, LAYER), day(THIRD, LAYER)) == ["critical shorted_layers: bushing H2"]
    assert found(day(FIRST), day(SECOND, JOINT), day(THIRD, JOINT)) == [
        "warning bad_joint: winding H phase B"
    ]
    lone = times(1.07, R, "H", "B", [4])
    assert found(day(FIRST), day(SECOND, lone), day(THIRD, lone)) == [
        "warning tap_contacts: winding H phase B"
    ]
    tenfold = times(10, C1_PF, "H1")
    assert found(day(FIRST), day(SECOND, tenfold), day(THIRD, tenfold)) == [
        "critical bushing_losses: bushing H1"
    ]


def test_only_a_sound_value_of_the_same_place_ends_a_finding():
    faulty = day(FIRST), day(SECOND, LAYER, SELECTOR)
    both = {"warning shorted_layers: bushing H2", "warning selector_contact: winding H phase C"}
    assert set(found(*faulty, day(THIRD, only(RATIO, Z)))) == both
    assert both < set(found(*faulty, day(THIRD, times(0.1, C1, "H2"), taps=[1, 9, 17])))
    assert found(*faulty, day(THIRD)) == []


@pytest.mark.parametrize(
    ("kind", "part", "phase", "left"),
    [
        ("bushing_replaced", "H2", "", ["selector_contact"]),
        ("bushing_replaced", "H", "B", ["selector_contact"]),
        ("bushing_replaced", "", "", ["selector_contact"]),
        ("bushing_replaced", "H1", "", ["selector_contact", "shorted_layers"]),
        ("bushing_replaced", "X2", "", ["selector_contact", "shorted_layers"]),
        ("tap_changer_overhauled", "", "", ["shorted_layers"]),
        ("inspected", "", "", ["selector_contact", "shorted_layers"]),
    ],
)
def test_work_ends_the_findings_of_its_part(kind, part, phase, left):
    results = [*day(FIRST), *day(SECOND, LAYER, SELECTOR)]
    verdict = judge_unit(results, work=[Renewal(kind, SECOND + timedelta(9), part, phase)])
    assert sorted(one.cause for one in verdict.findings) == left
    earlier = judge_unit(results, work=[Renewal(kind, FIRST - timedelta(9), part, phase)])
    assert len(earlier.findings) == 2


def test_a_new_unit_has_no_past():
    work = [Renewal("unit_replaced", SECOND)]
    assert judge_unit(day(FIRST, JOINT), work=work) is None
    assert found(day(FIRST), day(SECOND, LAYER, times(1.1, Z)), work=work) == []


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(list(TESTS)), st.randoms(use_true_random=True), st.integers(0, 3))
def test_any_possible_values_are_judged_alike_in_any_order(test, random, wildness):
    quantity = TESTS[test]
    wild = [quantity.least, quantity.most, 0.1, 1.04, 1.2, 3, 10]
    results = [
        Result(
            on,
            test,
            part,
            phase,
            tap,
            random.choice([1.0] * 6 + wild * wildness),
            random.choice([None] * 9 + [1]),
        )
        for on in (FIRST, SECOND, THIRD)
        for part in ("H", "H1", "CH+CHL")
        for phase in random.choice(["ABC", "RYB", "AB", [""]])
        for tap in random.choice([[""], ["1"], ["1L", "N", "9A"], [*map(str, range(1, 10))]])
        if random.random() < 0.9
    ]
    assert judge_unit(results) == judge_unit(random.sample(results, len(results)))


def test_a_capacitance_that_its_sum_contradicts_says_so():
    def with_sum(on, *changes):
        return [*day(on, only(C), *changes), Result(on, C, "CH+CHL", "", "", 3010.0 + 7020.0)]

    moved = times(0.88, C, "CHL")
    [finding] = judge_unit([*with_sum(FIRST), *with_sum(SECOND, moved), *with_sum(THIRD, moved)]).findings
    assert finding.severity == "warning"
    assert "CH+CHL does not add up" in finding.message
