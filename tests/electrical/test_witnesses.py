"""Simulated readings that another reading bears out, or explains."""

from datetime import timedelta

from tests.electrical.histories import (
    C1,
    C1_PF,
    CURRENT,
    FIRST,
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
from trafolens.electrical.judging.sheets import Renewal
from trafolens.electrical.judging.unit import judge_unit
from trafolens.records.electrical import Result


def kinds(*days):
    return {line.partition(":")[0] for line in found(*days)}


def with_sum(on, test, total, *changes):
    return [*day(on, *changes), Result(on, test, "CH+CHL", "", "", total)]


def test_a_wrong_digit_in_a_power_factor_is_told_from_losses_by_the_sum():
    high = times(0.88 / 0.28, PF, "CH")
    assert found(day(FIRST), with_sum(SECOND, PF, 0.28, high)) == ["check slip: insulation"]
    # (0.88 × 3,010 + 0.28 × 7,020) / 10,030
    assert found(day(FIRST), with_sum(SECOND, PF, 0.46, high)) == ["warning winding_losses: insulation"]


def test_a_capacitance_to_ground_that_its_sum_contradicts_alarms_only_when_it_comes_again():
    high = times(3410 / 3010, C, "CH")
    slip, moved = with_sum(SECOND, C, 10_030, high), ["warning moved_winding: winding shape"]
    assert found(day(FIRST), slip) == ["check slip: winding shape"]
    assert found(day(FIRST), slip, day(THIRD)) == []
    assert found(day(FIRST), slip, with_sum(THIRD, C, 10_030, high)) == moved
    assert found(day(FIRST), with_sum(SECOND, C, 10_430, high)) == moved


def test_a_sheet_in_which_no_capacitance_is_as_it_was_is_another_transformers():
    misfiled = day(SECOND, times(0.89, C, "CH"), times(0.61, C, "CHL"), times(1.29, C, "CL"))
    assert kinds(day(FIRST), misfiled) == {"check other_set_up"}
    assert found(day(FIRST), misfiled, day(THIRD)) == []


def test_the_capacitance_to_the_tank_does_not_confirm_an_impedance():
    [finding] = judge_unit([*day(FIRST), *day(SECOND, times(1.05, Z), times(1.08, C, "CH"))]).findings
    assert (finding.severity, finding.confirmed) == ("warning", False)


def test_power_factors_given_as_fractions_are_judged():
    fractions = times(0.01, C1_PF), times(0.01, PF)
    assert kinds(day(FIRST), day(SECOND, *fractions)) == {"check unit_of_measure"}
    lossy = day(SECOND, times(4, C1_PF, "H3"), *fractions)
    assert found(day(FIRST), lossy)[0] == "critical bushing_losses: bushing H3"
    assert kinds(day(FIRST, only(C1_PF), times(0.01, C1_PF), phases="A")) == {"check unsteady"}


def test_a_first_test_a_little_over_the_limit_in_every_part_asks_for_a_check():
    bushings, windings = times(3.7, C1_PF), times(4.2, PF)
    assert kinds(day(FIRST, bushings, windings)) == {"check bushing_losses", "check winding_losses"}
    assert kinds(day(FIRST, windings)) == {"warning winding_losses"}
    assert kinds(day(FIRST, times(3.7, C1_PF, "H1"))) == {"warning bushing_losses"}
    assert kinds(day(FIRST, times(6, C1_PF), times(6, PF))) == {
        "warning bushing_losses",
        "warning winding_losses",
    }


def test_windings_whose_losses_more_than_double_are_wet_unless_the_bushings_rose_too():
    assert kinds(day(FIRST), day(SECOND, times(2.3, PF))) == {"warning winding_losses"}
    assert kinds(day(FIRST), day(SECOND, times(2.3, PF), times(1.8, C1_PF))) == {"check winding_losses"}


def test_losses_that_fall_back_do_not_excuse_a_risen_capacitance():
    breaking_down = day(SECOND, times(1.6, C1_PF, "H1"))
    shorted = day(THIRD, times(1.12, C1, "H1"))
    assert found(day(FIRST), breaking_down, shorted) == ["critical shorted_layers: bushing H1"]


def test_a_rise_taken_for_another_bushing_stays_a_check_until_that_is_logged():
    other = times(1.1, C1, "H1"), times(0.6, C1_PF, "H1")
    days = day(FIRST), day(SECOND, *other), day(THIRD, *other)
    assert found(*days) == ["check replaced_bushing: bushing H1"]
    assert found(*days, work=[Renewal("bushing_replaced", SECOND - timedelta(1), "H1")]) == []


def test_a_bushing_under_the_makers_limit_is_not_blamed_for_sisters_that_fell():
    assert found(day(FIRST), day(SECOND, times(0.99, C1), times(1.035, C1, "H1"))) == []
    assert found(day(FIRST), day(SECOND, times(1.035, C1, "H1"))) == ["warning shorted_layers: bushing H1"]


def test_a_few_odd_ratios_beside_a_sound_exciting_current_are_not_critical():
    odd = times(1.013, RATIO, phase="A", taps=(5, 6, 7))
    assert found(day(FIRST), day(SECOND, odd)) == ["warning shorted_turns: turns"]
    for other in (times(2, CURRENT, phase="A"), only(RATIO)):
        assert found(day(FIRST), day(SECOND, odd, other)) == ["critical shorted_turns: turns"]


def test_a_high_phase_that_is_sound_at_one_tap_may_be_the_tap_changers():
    [finding] = judge_unit(day(FIRST, times(1.28, R, "H", "A", range(1, 17)))).findings
    assert "but not at tap 17, so the tap changer may be the cause" in finding.message


def test_a_reverse_reading_is_a_witness_only_if_it_is_of_the_same_insulation():
    def with_reverse(size_pf):
        reverse = [Result(SECOND, PF, "CLH", "", "", 0.28), Result(SECOND, C, "CLH", "", "", size_pf)]
        return found(day(FIRST), [*day(SECOND, times(3, PF, "CHL")), *reverse])

    assert with_reverse(7021) == ["check slip: insulation"]
    assert with_reverse(11_030) == ["warning winding_losses: insulation"]


def test_two_phases_that_rise_together_are_a_lead_in_both_readings():
    joint = ["warning bad_joint: winding H"]
    tapped = times(1.08, R, "H", "A"), times(1.08, R, "H", "B")
    assert found(day(FIRST), day(SECOND, *tapped)) == joint
    assert found(day(FIRST), day(SECOND, *tapped), day(THIRD, *tapped)) == joint
    assert found(day(FIRST), day(SECOND, *tapped), day(THIRD, phases="A")) == joint
    assert found(day(FIRST), day(SECOND, *tapped), day(THIRD)) == []
    assert found(day(FIRST, *tapped)) == joint
    warm, single = times(1.1, R), (times(1.08, R, "X", "A"), times(1.08, R, "X", "C"))
    assert found(day(FIRST), day(SECOND, warm, *single)) == ["warning bad_joint: winding X"]
    assert found(day(FIRST), day(SECOND, warm, times(0.9, R, "X", "B"))) == ["check slip: winding X"]


def test_outer_phases_whose_currents_rise_together_ask_for_a_check():
    outer = times(3, CURRENT, phase="A"), times(3, CURRENT, phase="C")
    assert found(day(FIRST), day(SECOND, *outer)) == ["check unsteady: turns"]
    assert found(day(FIRST), day(SECOND, times(0.5, CURRENT, phase="B")), day(THIRD)) == []


def test_a_slip_in_the_first_capacitance_is_no_baseline_where_its_sum_shows_it():
    slip = with_sum(FIRST, C, 10_030, times(6020 / 7020, C, "CHL"))
    assert found(slip, day(SECOND), day(THIRD)) == []
    assert found(slip, day(SECOND), day(THIRD, times(0.92, C, "CHL"))) == [
        "warning moved_winding: winding shape"
    ]
    wrong_sum = with_sum(FIRST, C, 11_030)
    assert found(wrong_sum, day(SECOND)) == []
