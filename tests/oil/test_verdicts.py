"""One compartment's verdict. The limits expected are the standards', as the manual lists them."""

from datetime import UTC, datetime

import pytest

from trafolens import InputError, oil
from trafolens.health.evidence.oil import OilTest, oil_findings
from trafolens.oil.grading import Results
from trafolens.oil.standards import Filling
from trafolens.oil.verdict import judge
from trafolens.records.limits import Limit, UnitLimits

EARLIER, NOW = datetime(2024, 5, 1, tzinfo=UTC), datetime(2025, 5, 1, tzinfo=UTC)
IEEE, TAPS = {"standard": "ieee"}, {"compartment": "tap_changer"}


@pytest.mark.parametrize(
    ("test", "filling", "good", "poor"),
    [
        ("breakdown_kv", {"voltage_kv": 72.5}, 40, 30),
        ("breakdown_kv", {"voltage_kv": 170}, 50, 40),
        ("breakdown_kv", {"voltage_kv": 171}, 60, 50),
        ("breakdown_kv", TAPS | {"voltage_kv": 400}, 40, 30),
        ("astm_d877_kv", {"voltage_kv": 400}, 25, 25),
        ("astm_d1816_1mm_kv", {"voltage_kv": 69}, 23, 18.4),
        ("astm_d1816_2mm_kv", {"voltage_kv": 72}, 40, 32),
        ("astm_d1816_2mm_kv", {"voltage_kv": 220}, 47, 37.6),
        ("astm_d1816_2mm_kv", {"voltage_kv": 230}, 50, 40),
        ("astm_d1816_2mm_kv", TAPS | {"voltage_kv": 138, "line_end": True}, 45, 36),
        ("water_ppm", {}, 30, 40),
        ("water_ppm", {"voltage_kv": 400}, 15, 20),
        ("water_ppm", IEEE | {"voltage_kv": 138}, 20, 25),
        ("water_ppm", IEEE | TAPS | {"voltage_kv": 69, "line_end": True}, 30, 30),
        ("water_ppm", {"fluid": "natural_ester", "voltage_kv": 132}, 150, 350),
        ("water_ppm", {"fluid": "synthetic_ester", "voltage_kv": 400}, 100, 300),
        ("water_ppm", {"fluid": "silicone"}, 100, 100),
        ("relative_saturation_percent", {}, 30, 60),
        ("acidity_mg_koh_g", {"voltage_kv": 132}, 0.1, 0.2),
        ("acidity_mg_koh_g", IEEE | {"voltage_kv": 400}, 0.1, 0.1),
        ("acidity_mg_koh_g", {"fluid": "natural_ester"}, 0.3, 0.5),
        ("acidity_mg_koh_g", {"fluid": "synthetic_ester"}, 0.5, 1),
        ("acidity_mg_koh_g", {"fluid": "silicone"}, 0.2, 0.2),
        ("interfacial_tension_mn_m", {"voltage_kv": 400}, 32, 20),
        ("interfacial_tension_mn_m", IEEE | {"voltage_kv": 138}, 30, 30),
        ("interfacial_tension_mn_m", {"inhibited": True}, 28, 22),
        ("power_factor_25c_percent", {}, 0.5, 0.5),
        ("power_factor_25c_percent", {"fluid": "natural_ester"}, 0.5, 3),
        ("power_factor_100c_percent", {}, 5, 5),
        ("tan_delta_90c_pu", {"voltage_kv": 400}, 0.1, 0.2),
        ("inhibitor_percent", {"inhibited": True}, 0.08, 0.08),
        ("inhibitor_percent", {"original_inhibitor_percent": 0.3}, 0.18, 0.12),
    ],
)
def test_each_method_has_its_own_scale(test, filling, good, poor):
    worse = 0.99 if test.endswith(("_kv", "_mn_m")) or test == "inhibitor_percent" else 1.01
    between = "good" if good == poor else "fair"
    grades = [oil.assess(**{test: value}, **filling).grade for value in (good, poor, poor * worse)]
    assert grades == ["good", between, "poor"]
    assert oil.assess(**{test: good * worse}, **filling).grade != "good"


@pytest.mark.parametrize(
    ("sample", "severity", "actions"),
    [
        ({"water_ppm": 9, "breakdown_kv": 70}, "routine", []),
        ({"water_ppm": 35}, "routine", ["resample"]),
        ({"water_ppm": 50, "oil_c": 15}, "warning", ["resample", "dry"]),
        ({"water_ppm": 50, "breakdown_kv": 25}, "warning", ["dry"]),
        ({"breakdown_kv": 12}, "critical", ["resample", "dry"]),
        ({"water_ppm": 28, "oil_c": 8}, "warning", ["resample", "dry"]),
        ({"water_ppm": 14, "oil_c": 0, "relative_saturation_percent": 65}, "routine", []),
        ({"acidity_mg_koh_g": 0.35, "interfacial_tension_mn_m": 18}, "warning", ["reclaim"]),
        ({"acidity_mg_koh_g": 0.35, "interfacial_tension_mn_m": 18} | TAPS, "warning", ["replace"]),
        ({"acidity_mg_koh_g": 0.9, "interfacial_tension_mn_m": 18}, "warning", ["replace"]),
        ({"pcb_ppm": 49}, "routine", []),
        ({"pcb_ppm": 50}, "warning", ["resample", "replace"]),
        ({"inhibitor_percent": 0}, "routine", []),
        ({"inhibitor_percent": 0, "inhibited": True}, "warning", ["resample", "add_inhibitor"]),
        ({"power_factor_25c_percent": 0.9, "power_factor_100c_percent": 0.02}, "routine", ["resample"]),
        (
            {"power_factor_25c_percent": 0.9, "power_factor_100c_percent": 9},
            "warning",
            ["resample", "reclaim"],
        ),
        ({"water_ppm": 55, "astm_d1816_2mm_kv": 40} | TAPS, "routine", ["resample"]),
        ({"water_ppm": 55, "astm_d1816_2mm_kv": 28} | TAPS, "warning", ["resample", "dry"]),
        ({"water_ppm": 120, "astm_d1816_2mm_kv": 40} | TAPS, "critical", ["resample", "dry"]),
    ],
)
def test_a_treatment_waits_for_a_second_result(sample, severity, actions):
    verdict = oil.assess(**sample)
    assert (verdict.severity, verdict.actions) == (severity, actions)


def test_advice_says_which_test_to_repeat_and_warns_of_pcb_first():
    advice = oil.assess(water_ppm=50, breakdown_kv=25, pcb_ppm=70).advice
    assert advice.startswith("Handle the unit as contaminated with PCB")
    assert "Dry and filter the oil. Test PCB again; if still poor, replace the oil." in advice


def test_saturation_follows_the_fluid():
    # IEEE C57.106's example, and by hand for the ester: 10^(5.3318 - 684/303.15) is 1,190 ppm.
    assert oil.relative_saturation_percent(15, 30) == pytest.approx(18, abs=0.5)
    assert oil.relative_saturation_percent(119, 30, "natural_ester") == pytest.approx(10, abs=0.05)
    assert [r.test for r in oil.assess(water_ppm=80, oil_c=20, fluid="silicone").results] == ["water_ppm"]


def test_a_weak_limit_and_a_missing_one_say_so():
    assert "one second-hand source" in oil.assess(water_ppm=90, fluid="synthetic_ester").notes[0]
    assert "meant for mineral oil" in oil.assess(breakdown_kv=50, fluid="silicone").notes[0]
    assert oil.assess(water_ppm=9, voltage_kv=132).notes == []
    assert "voltage is not known" in oil.assess(water_ppm=9).notes[0]
    assert oil.assess(water_ppm=900, fluid="other").grade is None


@pytest.mark.parametrize(
    ("results", "grade", "actions"),
    [
        ({"water_ppm": Results([45, 50])}, "poor", ["dry"]),
        ({"water_ppm": Results([45, 39, 38])}, "poor", ["resample", "dry"]),
        ({"water_ppm": Results([45, 35, 39])}, "fair", ["resample"]),
        ({"inhibitor_percent": Results([0.3, 0.06, 0.05])}, "poor", ["add_inhibitor"]),
        ({"astm_d877_kv": Results([18], EARLIER), "breakdown_kv": Results([70], NOW)}, "good", []),
        ({"relative_saturation_percent": Results([70], EARLIER), "water_ppm": Results([9], NOW)}, "good", []),
        (
            {"water_ppm": Results([50, 60], EARLIER), "relative_saturation_percent": Results([9], NOW)},
            "poor",
            ["dry"],
        ),
    ],
)
def test_a_result_is_read_beside_its_past(results, grade, actions):
    verdict = judge(results, Filling())
    assert (verdict.grade, verdict.actions) == (grade, actions)


def finding(own=None, fluid="mineral", now=NOW, **values):
    tests = [
        OilTest(compartment="main_tank", source="main", fluid=fluid, test=test, at=NOW, values=[value])
        for test, value in values.items()
    ]
    [found] = oil_findings(tests, 33, UnitLimits(own or {}), now)
    return found


def test_a_finding_words_the_verdict():
    assert "second-hand" in finding(fluid="natural_ester", water_ppm=500).limit
    assert (finding(water_ppm=35).severity, finding(water_ppm=35).score) == ("routine", 0.5)
    assert [(finding(water_ppm=ppm).due_at - NOW).days for ppm in (44, 60, 90)] == [90, 30, 7]
    pcb = finding(pcb_ppm=9000)
    assert (pcb.severity, pcb.score, "PCB equipment" in pcb.action) == ("warning", 3.5, True)
    own = finding({"water_ppm": Limit(10, 20, "yours")}, water_ppm=21)
    assert (own.severity, own.limit) == ("critical", "water 10 ppm (yours)")


def test_an_old_result_is_tested_again_before_any_treatment():
    wet = {"water_ppm": 60, "breakdown_kv": 25}
    assert finding(**wet).action.startswith("Dry")
    old = finding(now=NOW.replace(year=2030), **wet)
    assert (old.severity, "test the oil again before" in old.action) == ("warning", True)


def test_oil_that_is_weak_though_dry_points_to_particles():
    advices = [oil.assess(breakdown_kv=25, water_ppm=ppm).advice for ppm in (8, 35)]
    assert ["particles" in advice for advice in advices] == [True, False]


@pytest.mark.parametrize(
    ("sample", "field"),
    [({"oil_c": 40}, "body"), ({"water_ppm": -1}, "water_ppm"), ({"power_factor": 1}, "power_factor")],
)
def test_bad_input_names_its_field(sample, field):
    with pytest.raises(InputError) as raised:
        oil.assess(**sample)
    assert raised.value.field == field
