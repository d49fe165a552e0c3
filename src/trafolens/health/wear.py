"""CNAIM's two components, the main transformer and the tap changer, scored from a unit's evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from trafolens.health.cnaim import formulas as cnaim
from trafolens.health.cnaim import tables as tables
from trafolens.health.cnaim.formulas import Modifier
from trafolens.health.cnaim.tables import CALIBRATIONS, Calibration, Grades, category_of
from trafolens.health.evidence.oil import OilEvidence
from trafolens.health.evidence.unit import Evidence
from trafolens.health.subsystem import Subsystem
from trafolens.oil.standards import TESTS
from trafolens.records.nameplate import Nameplate

_OIL_TESTS = {name: TESTS[name].words for name in OilEvidence.model_fields}


@dataclass(frozen=True)
class Condition:
    """One kind of evidence, as CNAIM takes it."""

    name: str
    modifier: Modifier
    summary: str
    at: datetime | None = None
    repairable: bool = True


@dataclass(frozen=True)
class Component:
    """A part that ages on its own."""

    age_years: float
    expected_life_years: float
    conditions: list[Condition]
    most_factors: int
    reliability_factor: float
    most_by_oil: float = cnaim.WORST_SCORE

    @property
    def initial_rate(self) -> float:
        return cnaim.initial_ageing_rate(self.expected_life_years)

    def score(self, conditions: list[Condition] | None = None, age_years: float | None = None) -> float:
        """Return the current health score, or what it would be with other conditions or another age."""
        conditions = self.conditions if conditions is None else conditions
        initial = cnaim.initial_score(self.initial_rate, self.age_years if age_years is None else age_years)

        def scored(counted: list[Condition]) -> float:
            modifier = cnaim.combine([condition.modifier for condition in counted], self.most_factors)
            return cnaim.current_score(initial * self.reliability_factor, modifier)

        if (score := scored(conditions)) <= self.most_by_oil:
            return score
        return min(score, max(self.most_by_oil, scored([one for one in conditions if one.name != "oil"])))

    def with_oil_capped(self) -> "Component":
        """Let oil tests raise the score no further than age alone can."""
        return replace(self, most_by_oil=cnaim.END_OF_EXPECTED_LIFE_SCORE)

    def without(self, name: str) -> "Component":
        """Leave out the conditions of this name."""
        return replace(
            self, conditions=[condition for condition in self.conditions if condition.name != name]
        )

    def rate(self, score: float) -> float:
        """Return how fast a score of this component grows."""
        return cnaim.forecast_rate(score, self.initial_rate, self.age_years)

    def subsystem(self, name: str) -> Subsystem:
        """Show the score that the conditions of this name give, with the age."""
        if not (found := [condition for condition in self.conditions if condition.name == name]):
            return Subsystem(name=name, extension=False)
        summary = " ".join(condition.summary for condition in found)
        return Subsystem(
            name=name, extension=False, score=round(self.score(found), 2), at=found[0].at, summary=summary
        )


def main_transformer(unit: Nameplate, evidence: Evidence, age_years: float, year: float) -> Component:
    """Sections 6.2 and 6.8.1."""
    category = category_of(unit.voltage_kv)
    calibration, is_hv = CALIBRATIONS[category], category == "HV"
    conditions = [
        *_inspection(unit, tables.HV_OBSERVED if is_hv else tables.MAIN_OBSERVED, 2 if is_hv else 3),
        *_inspection(unit, {"partial_discharge": tables.DISCHARGE}, 2, repairable=False),
        *_oil(calibration, evidence.oil),
    ]
    # CNAIM's gas scores are for mineral oil.
    if evidence.gases and unit.fluid in (None, "mineral"):
        gas = max(evidence.gases, key=lambda gas: cnaim.gas_score(gas.gases_ppm))
        modifier = cnaim.gas_modifier(gas.gases_ppm, None if is_hv else gas.previous_ppm)
        levels = ", ".join(
            f"{g.upper()} {gas.gases_ppm[g]:g}" for g in tables.GAS_STATES if g in gas.gases_ppm
        )
        trend = ", up on the sample before" if modifier.factor > 1 else ""
        conditions.append(Condition("gas_levels", modifier, f"Gases {levels} ppm{trend}.", gas.at, False))
    if furan := evidence.furfural_ppm:
        summary = f"Furfural {furan.value:.3g} ppm."
        conditions.append(Condition("furans", cnaim.furan_modifier(furan.value), summary, furan.at, False))
    normal_life_years = 60 if is_hv or year - age_years < 1980 else 50
    duty = calibration.duty.at(evidence.peak_load_pu if unit.peak_load_pu is None else unit.peak_load_pu)
    life_years = normal_life_years / (duty * cnaim.location_factor(unit, usually_indoors=is_hv))
    return Component(age_years, life_years, conditions, 4, unit.reliability_factor or 1)


def tap_changer(unit: Nameplate, evidence: Evidence, age_years: float, year: float) -> Component | None:
    """Section 6.8.2. CNAIM gives every unit above 20 kV a tap changer, unless the register says otherwise."""
    category = category_of(unit.voltage_kv)
    if not (category != "HV" if unit.has_tap_changer is None else unit.has_tap_changer):
        return None
    conditions = [
        *_inspection(unit, tables.TAP_OBSERVED, 3),
        *_inspection(unit, {"tap_partial_discharge": tables.DISCHARGE}, 1),
        *_oil(CALIBRATIONS[category], evidence.tap_oil),
    ]
    duty = tables.TAP_DUTY.at(evidence.taps_per_day if unit.taps_per_day is None else unit.taps_per_day)
    if unit.tap_changer_year:
        age_years = years_since(unit.tap_changer_year, year)
    life_years = 60 / (duty * cnaim.location_factor(unit))
    return Component(age_years, life_years, conditions, 2, unit.reliability_factor or 1)


def years_since(year_built: int, year: float) -> float:
    """Count whole years, as CNAIM does."""
    return max(int(year) - year_built, 0)


def _inspection(
    unit: Nameplate, inputs: Mapping[str, Grades], most_factors: int, repairable: bool = True
) -> list[Condition]:
    grades = {name: grade for name in inputs if (grade := getattr(unit, name))}
    if not grades:
        return []
    modifiers = [Modifier(*inputs[name].get(grade, Modifier())) for name, grade in grades.items()]
    seen = ", ".join(
        f"{name.removesuffix('_condition')} {grade}".replace("_", " ") for name, grade in grades.items()
    )
    summary = f"Deterioration found: {seen}."
    return [Condition("inspection", cnaim.combine(modifiers, most_factors), summary, None, repairable)]


def _oil(calibration: Calibration, oil: OilEvidence) -> list[Condition]:
    tests = {name: result for name in _OIL_TESTS if (result := getattr(oil, name))}
    if not tests:
        return []
    modifier = cnaim.oil_modifier(calibration, *(tests[n].value if n in tests else None for n in _OIL_TESTS))
    results = ", ".join(_OIL_TESTS[name].format(result.value) for name, result in tests.items())
    return [Condition("oil", modifier, f"Oil: {results}.", max(result.at for result in tests.values()))]
