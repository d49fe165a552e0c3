from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.electrical.histories import FIRST, THIRD, R, day, times
from trafolens.dga.standards.verdict import Concern, verdict_of
from trafolens.electrical.judging.unit import judge_unit
from trafolens.health.actions import actions_of
from trafolens.health.cnaim.formulas import band_of
from trafolens.health.evidence.gases import GasEvidence
from trafolens.health.evidence.infrared import InfraredEvidence
from trafolens.health.evidence.inrush import InrushEvidence
from trafolens.health.evidence.oil import Measured, OilEvidence
from trafolens.health.evidence.paper import LifeEvidence
from trafolens.health.evidence.tap_sound import TapSoundEvidence
from trafolens.health.evidence.unit import Evidence
from trafolens.health.index import assess_health
from trafolens.records.nameplate import Nameplate

NOW = datetime(2025, 6, 1, tzinfo=UTC)
YOUNG = Nameplate(year_built=2015, voltage_kv=33)
LOW_PPM = {"h2": 5, "ch4": 3, "c2h6": 2, "c2h4": 2, "c2h2": 0}


def gases(years_ago=0, danger=0, gas="C2H2", **fields):
    at = NOW - timedelta(days=365.25 * years_ago)
    verdict = verdict_of([Concern(f"{gas} is high", f"{gas}: 2 ppm", danger)] if danger else [], at.date())
    usual = {"source": "main", "at": at, "gases_ppm": LOW_PPM, "status": 1, "verdict": verdict}
    return [GasEvidence(**usual | fields)]


def life(years, tested_on):
    spread = (years / 2, years, years * 2)
    return LifeEvidence(
        at=NOW, estimated_at=NOW, years=spread, dp=[], tested_on=tested_on, assumptions=[], warnings=[]
    )


def health(unit=YOUNG, **evidence):
    return assess_health("T", unit, Evidence(**evidence), NOW)[0]


@pytest.mark.parametrize(
    ("finding", "words"),
    [
        ({"gases": gases(status=3, danger=8, fault="D2")}, "D2"),
        ({"furfural_ppm": Measured(value=6, at=NOW)}, "Furfural"),
        ({"life": life(2, NOW.date())}, "Paper"),
        ({"infrared": [InfraredEvidence(at=NOW, component="bushing", priority=1)]}, "bushing"),
        ({"tap_sound": TapSoundEvidence(at=NOW, abnormal=[False, True, True], findings=["slow"])}, "slow"),
    ],
)
def test_one_bad_subsystem_decides_however_good_the_rest(finding, words):
    assert health(gases=gases()).band == "HI1"
    result = health(**{"gases": gases()} | finding)
    assert result.band in ("HI4", "HI5")
    assert words in result.drivers[0]


def test_an_active_fault_outranks_age_wet_oil_and_missing_data():
    old = Nameplate(year_built=1950, voltage_kv=66)
    wet = OilEvidence(water_ppm=Measured(value=60, at=NOW), acidity_mg_koh_g=Measured(value=0.35, at=NOW))
    worn = health(old, gases=gases(), oil=wet, tap_oil=wet)
    # CNAIM's table 206 gives such oil a factor of 1.2, on an age score of 5.5.
    assert (worn.cnaim.score, worn.index, health().index) == (pytest.approx(6.6), 5.5, 5.5)
    slight, grave, of_paper = (
        health(gases=gases(status=3, danger=danger, gas=gas)).index
        for gas, danger in (("C2H4", 0.1), ("C2H4", 0.3), ("CO", 0.3))
    )
    assert of_paper < 5.5 < slight < grave < 6.5


@pytest.mark.parametrize("named", [{"fault": "T3"}, {"zone": "T3"}])
def test_hot_metal_gases_bear_a_joint_out_in_any_fluid(named):
    tests = judge_unit([*day(FIRST), *day(THIRD, times(1.08, R, "H", "B"))])
    worst = health(gases=gases(status=3, danger=0.3, **named), electrical=tests).findings[0]
    assert (worst.severity, worst.message.partition(".")[0]) == (
        "critical",
        "Gases and electrical tests agree",
    )


def test_extensions_are_marked_and_leave_cnaims_own_score_alone():
    hot = health(gases=gases(), infrared=[InfraredEvidence(at=NOW, component="bushing", priority=1)])
    assert hot.cnaim == health(gases=gases()).cnaim
    marked = {subsystem.name for subsystem in hot.subsystems if subsystem.extension}
    assert marked == {
        "electrical_tests",
        "gas_diagnosis",
        "remaining_life",
        "cooling",
        "tap_changer_condition",
        "infrared",
        "inrush",
        "equipment_gases",
        "oil_limits",
        "loading",
        "defects",
    }


@pytest.mark.parametrize(
    "weak",
    [
        {"life": life(0, None)},
        {"life": life(0, NOW.date().replace(year=2005))},
        {"infrared": [InfraredEvidence(at=NOW, component="bushing", priority=1, provisional=True)]},
        {"inrush": InrushEvidence(at=NOW, peaks_pu=[6] * 40)},
    ],
)
def test_weak_evidence_shows_but_never_condemns(weak):
    assert 5 <= health(gases=gases(), **weak).index < 6.5


@pytest.mark.parametrize("unjudged", [[], gases(status=None, verdict=None)])
def test_a_unit_without_usable_gases_never_looks_healthy(unjudged):
    result = health(Nameplate(year_built=2025), gases=unjudged)
    assert (result.band, result.data, result.high) == ("HI3", "none", 10)
    assert result.drivers[0].startswith("Condition unknown")


def test_good_news_fades_and_the_range_widens_with_age():
    results = [health(gases=gases(years)) for years in (0, 3, 6, 12)]
    for newer, older in pairwise(results):
        assert newer.index < older.index < 5.5
        assert newer.high - newer.low < older.high - older.low
    assert [result.data for result in results] == ["current", "old", "old", "old"]


def test_bad_news_does_not_fade():
    arcing = {"gases_ppm": dict.fromkeys(LOW_PPM, 300), "status": 3, "danger": 30}
    assert health(gases=gases(20, **arcing)).index == health(gases=gases(0, **arcing)).index == 10


def test_missing_tests_widen_the_range():
    result = Measured(value=0.01, at=NOW)
    tested = health(gases=gases(), oil=OilEvidence(acidity_mg_koh_g=result), furfural_ppm=result)
    assert tested.high < health(gases=gases()).high


def test_an_unknown_age_is_assumed_stated_and_widens_the_range():
    unknown, known = health(Nameplate(), gases=gases()), health(Nameplate(year_built=1985), gases=gases())
    assert (unknown.age_assumed, unknown.age_years, unknown.index) == (True, 40, known.index)
    assert "40 years" in unknown.assumptions[0]
    assert unknown.low < known.low < known.high < unknown.high
    assert health(Nameplate(), first_seen_at=NOW.replace(year=1970)).age_years == 55


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.builds(
        Nameplate, year_built=st.none() | st.integers(1880, 2026), voltage_kv=st.sampled_from([None, 11, 400])
    ),
    st.fixed_dictionaries({gas: st.floats(0, 1e5) for gas in LOW_PPM}),
    st.floats(0, 40),
    st.floats(0, 50),
)
def test_the_index_is_bounded_and_more_furan_never_lowers_it(unit, gases_ppm, years_ago, furfural_ppm):
    found = gases(years_ago, gases_ppm=gases_ppm)
    less, more = (
        health(unit, gases=found, furfural_ppm=Measured(value=f * furfural_ppm, at=NOW)) for f in (1, 2)
    )
    assert 0.5 <= less.low <= less.index <= less.high <= 10
    assert less.index <= more.index
    assert less.band == band_of(less.index)
    assert less.drivers
    assert all(step.index >= less.index for step in less.forecast)


def test_a_few_ppm_move_cnaims_score_and_not_the_index():
    old, traces_ppm = Nameplate(year_built=1960, voltage_kv=66), LOW_PPM | {"ch4": 12}
    steady, moved = (
        health(old, gases=gases(gases_ppm=traces_ppm, previous_ppm=ppm)) for ppm in (traces_ppm, LOW_PPM)
    )
    # Table 214: a gas score that grows by over 100 % has a factor of 1.5.
    assert (steady.cnaim.score, moved.cnaim.score) == (5.5, 8.25)
    assert steady.index == moved.index == 5.5


@pytest.mark.parametrize(("voltage_kv", "cost"), [(11, 9_297), (20, 10_585)])
def test_table_16_prices_11_and_20_kv_apart(voltage_kv, cost):
    assert health(Nameplate(voltage_kv=voltage_kv)).consequence.financial == cost


def test_cost_follows_the_rating_and_a_contradiction_is_named():
    results = [
        assess_health("T", Nameplate(voltage_kv=kv, rating_mva=mva), Evidence(), NOW)
        for kv, mva in [(13.8, 1), (13.8, 74.6), (132, 74.6), (400, 600)]
    ]
    small, mistyped, alike, large = (outlook.replacement_cost for _, outlook in results)
    assert (small, mistyped, alike) == (13_722, 1_195_522, 1_195_522)
    assert large > 2 * alike
    assert ["does not fit" in " ".join(own.assumptions) for own, _ in results] == [False, True, False, False]


@pytest.mark.parametrize(
    ("years_ago", "ending"),
    [
        (0, "Sample again. Due 2025-07-01."),
        (1, "Sample again. Overdue since 2024-06-30."),
        (20, "Overdue since 2005-07-01, so first check that the unit is still in service."),
    ],
)
def test_an_action_says_when_its_day_has_passed(years_ago, ending):
    assert health(gases=gases(years_ago, status=3, danger=8)).action.endswith(ending)


def test_a_critical_gas_result_is_reviewed_at_once_and_sampled_again_later():
    evidence = Evidence(gases=gases(status=3, danger=8, next_sample_at=NOW + timedelta(days=30)))
    findings = assess_health("T", YOUNG, evidence, NOW)[0].findings
    due = {action.kind: (action.due_at - NOW).days for action in actions_of(findings, evidence, NOW)}
    assert due == {"job": 0, "sample": 30}


def test_a_routine_sample_whose_day_has_passed_is_overdue():
    def action(days):
        return health(gases=gases(next_sample_at=NOW + timedelta(days=days))).action

    assert (action(0), action(-1)) == (
        "Sample again by 2025-06-01.",
        "Sample again. Overdue since 2025-05-31.",
    )


def test_an_action_names_its_finding_where_age_sets_the_index():
    found = gases(status=2, danger=0.1)
    young, old = health(gases=found), health(Nameplate(year_built=1950, voltage_kv=66), gases=found)
    assert old.drivers[0].startswith("Age 75 years")
    assert old.action == f"{young.drivers[0]} {young.action}"


def test_no_fault_is_named_where_most_are_plausible():
    def reason(*plausible):
        return health(gases=gases(status=3, danger=0.5, fault="PD", plausible=plausible)).drivers[0]

    assert reason("PD", "T1", "D1").endswith("most likely PD (partial discharges), or T1 or D1.")
    assert reason("PD", "T1", "D1", "T2").endswith("these gases do not tell which fault it is.")
