"""The composite health index: the worst of a unit's wear by CNAIM and its findings, with its range."""

import math
from datetime import datetime
from typing import Literal

from pydantic import Field

from trafolens.health.cnaim import formulas as cnaim
from trafolens.health.cnaim.consequence import (
    Consequence,
    consequence_of,
    contradictions,
    replacement_cost_of,
)
from trafolens.health.cnaim.formulas import NEW_SCORE, WORST_SCORE, Band
from trafolens.health.cnaim.tables import CALIBRATIONS, Category, category_of
from trafolens.health.evidence.oil import OilEvidence
from trafolens.health.evidence.paper import life_score
from trafolens.health.evidence.unit import Evidence, findings_of
from trafolens.health.finding import CRITICAL_SCORE, Finding
from trafolens.health.outlook import Outlook
from trafolens.health.reasons import drivers_of, next_action, telling, urgency, wear_findings
from trafolens.health.subsystem import Subsystem
from trafolens.health.wear import Component, main_transformer, tap_changer, years_since
from trafolens.records.currency import GBP, Currency
from trafolens.records.limits import UnitLimits
from trafolens.records.nameplate import Nameplate
from trafolens.schema import Schema

UNKNOWN_SCORE = cnaim.END_OF_EXPECTED_LIFE_SCORE
ASSUMED_AGE_YEARS = 40
_OLDEST_YEARS = 70
_FRESH_YEARS = 2
_FADING_YEARS = 10
_LEAST_DOUBT = 0.5
_FORECAST_YEARS = (1, 5, 10)
_REFURBISHMENT_SHARE = 0.25
_YEAR_S = 365.25 * 86_400
# Our own subsystems, and whether a refurbishment puts each right.
_EXTENSIONS = {
    "gas_diagnosis": False,
    "remaining_life": False,
    "cooling": True,
    "tap_changer_condition": True,
    "infrared": True,
    "inrush": False,
    "equipment_gases": True,
    "oil_limits": True,
    "loading": True,
    "defects": True,
    "electrical_tests": True,
}
_NO_LIMITS = UnitLimits()

DataQuality = Literal["current", "old", "none"]


class HealthSummary(Schema):
    """How a unit is, and why."""

    index: float = Field(description="From 0.5 (new) to 10. Higher is worse.")
    band: Band
    low: float = Field(description="With `high`, what missing and old data leave open. No probability.")
    high: float
    data: DataQuality = Field(description="The gas results: under two years old, older, or none usable.")
    drivers: list[str] = Field(description="The reasons, worst first.")
    action: str = Field(description="What to do next.")
    failure_probability: float = Field(description="Functional failures a year; most are minor.")
    risk: float = Field(description="That, times the consequence.")


class HealthForecast(Schema):
    """The index in a later year, if nothing is done."""

    years: int
    index: float
    band: Band
    failure_probability: float


class CnaimScore(Schema):
    """CNAIM 2.1 alone, without our extensions and the allowance for missing data."""

    category: Category
    score: float
    band: Band
    main_transformer: float
    tap_changer: float | None
    expected_life_years: float
    failure_probability: float
    forecast: list[HealthForecast]


class Health(HealthSummary):
    """The whole assessment."""

    age_years: float
    age_assumed: bool
    findings: list[Finding] = Field(default=[], description="All that need attention, the gravest first.")
    subsystems: list[Subsystem]
    cnaim: CnaimScore
    forecast: list[HealthForecast]
    consequence: Consequence
    assumptions: list[str]


def age_of(unit: Nameplate, first_seen_at: datetime | None, now: datetime) -> float:
    """Return the age, or the one assumed: a unit is at least as old as its first sample."""
    if unit.year_built:
        return years_since(unit.year_built, now.year)
    return max(ASSUMED_AGE_YEARS, now.year - (first_seen_at or now).year)


def assess_health(
    asset: str,
    unit: Nameplate,
    evidence: Evidence,
    now: datetime,
    limits: UnitLimits = _NO_LIMITS,
    currency: Currency = GBP,
) -> tuple[Health, Outlook]:
    """Return a unit's health, and what a plan needs of it."""
    calibration, age_years = (
        CALIBRATIONS[category_of(unit.voltage_kv)],
        age_of(unit, evidence.first_seen_at, now),
    )
    exact = main_transformer(unit, evidence, age_years, now.year)
    exact_tap = tap_changer(unit, evidence, age_years, now.year)
    # CNAIM's scores of gases and oil step with a few ppm. The gases count through their findings instead, and
    # so does oil that is worse than old age.
    capped, tap = exact.with_oil_capped(), exact_tap.with_oil_capped() if exact_tap else None
    main = capped.without("gas_levels")
    parts = [main, tap] if tap else [main]
    scores = [part.score() for part in parts]
    findings = sorted(findings_of(unit, evidence, limits, now), key=urgency, reverse=True)
    extended = _extensions(findings)
    collar = max(subsystem.score or NEW_SCORE for subsystem in extended)
    shown = max(*scores, collar)

    own_oil = evidence.gases or (evidence.other_gases if evidence.only_other_equipment else [])
    sampled_at = max((gas.at for gas in own_oil if gas.verdict), default=None)
    stale_years = math.inf if sampled_at is None else max((now - sampled_at).total_seconds() / _YEAR_S, 0)
    data: DataQuality = "none" if sampled_at is None else "old" if stale_years > _FRESH_YEARS else "current"
    # Good news fades toward the score of an unknown unit. Bad news stands until a new result replaces it.
    faded = 1 - math.exp(-max(stale_years - _FRESH_YEARS, 0) / _FADING_YEARS)
    index = _floor(shown + faded * max(UNKNOWN_SCORE - shown, 0))

    subsystems = [*_cnaim_subsystems(unit, capped, tap), *extended]
    reasons = telling(findings, wear_findings(subsystems[: -len(extended)], shown), shown)
    consequence = consequence_of(unit, currency.per_gbp)
    pof = float(cnaim.failure_probability(index, calibration.pof_k))
    low, high = _range(unit, evidence, parts, collar, index, stale_years, now)
    paths = [(score, part.rate(score)) for score, part in zip(scores, parts, strict=True)]
    worst = parts[scores.index(shown)] if shown in scores else main
    health = Health(
        index=index,
        band=cnaim.band_of(index),
        low=low,
        high=high,
        data=data,
        drivers=drivers_of(
            reasons, evidence, shown, index, sampled_at if data == "old" else None, data != "none"
        )
        or [subsystems[0].summary],
        action=next_action(reasons, evidence, shown, data == "current", now),
        failure_probability=round(pof, 5),
        risk=round(pof * consequence.total),
        age_years=age_years,
        age_assumed=not unit.year_built,
        findings=_listed(findings, reasons, index),
        subsystems=subsystems,
        cnaim=_cnaim_score(unit, exact, exact_tap),
        forecast=_forecast([*paths, (index, worst.rate(index))], calibration.pof_k),
        consequence=consequence,
        assumptions=[
            *_assumptions(unit, evidence, age_years, currency),
            *contradictions(unit),
            *evidence.problems,
        ],
    )
    repaired = max(
        main.score([condition for condition in main.conditions if not condition.repairable]),
        *(subsystem.score or NEW_SCORE for subsystem in extended if not _EXTENSIONS[subsystem.name]),
    )
    repaired = min(repaired, shown)
    replacement_cost = replacement_cost_of(unit, currency.per_gbp)
    outlook = Outlook(
        asset=asset,
        site=unit.site,
        age_years=age_years,
        score=shown,
        rate=worst.rate(shown),
        repaired_score=repaired,
        repaired_rate=min(main.rate(repaired), worst.rate(shown)),
        new_rate=main.initial_rate,
        life_years=evidence.life.years if evidence.life and evidence.life.is_confirmed else None,
        pof_k=calibration.pof_k,
        failure_cost=consequence.total,
        refurbishment_cost=unit.refurbishment_cost or _REFURBISHMENT_SHARE * replacement_cost,
        replacement_cost=replacement_cost,
        unverified=data != "current",
    )
    return health, outlook


def _floor(score: float) -> float:
    """Cut to two decimals, so that the number shown never lies in a worse band than the score."""
    return math.floor(score * 100 + 1e-6) / 100


def _extensions(findings: list[Finding]) -> list[Subsystem]:
    """Score each of our own subsystems by its gravest finding."""
    worst = {finding.subsystem: finding for finding in reversed(findings)}
    return [
        Subsystem(
            name=name, extension=True, score=min(one.score, WORST_SCORE), at=one.at, summary=one.message
        )
        if (one := worst.get(name))
        else Subsystem(name=name, extension=True)
        for name in _EXTENSIONS
    ]


def _listed(findings: list[Finding], reasons: list[Finding], index: float) -> list[Finding]:
    """Keep what needs attention. Wear that makes a unit poor is a warning, and never an emergency."""
    listed = [
        one
        for one in findings
        if one.severity != "routine"
        or cnaim.band_of(one.score) != "HI1"
        or (one.kind == "electrical" and one.action)
    ]
    band = cnaim.band_of(index)
    explained = max((one.score for one in listed if one.severity != "routine"), default=0)
    if index >= CRITICAL_SCORE and cnaim.band_of(explained) < band:
        wear = next((one for one in reasons if one.severity == "routine"), reasons[0])
        worn = {
            "kind": "health",
            "source": "wear",
            "severity": "warning",
            "score": index,
            "gravity": index,
            "message": f"Health is {band}. {wear.message}",
            "limit": f"an index of {CRITICAL_SCORE:g} (CNAIM 2.1, band HI4)",
        }
        listed = [one for one in listed if one is not wear] + [wear.model_copy(update=worn)]
    return sorted(listed, key=urgency, reverse=True)


def _cnaim_score(unit: Nameplate, main: Component, tap: Component | None) -> CnaimScore:
    category, parts = category_of(unit.voltage_kv), [main, tap] if tap else [main]
    scores, pof_k = [part.score() for part in parts], CALIBRATIONS[category].pof_k
    return CnaimScore(
        category=category,
        score=round(max(scores), 5),
        band=cnaim.band_of(max(scores)),
        main_transformer=round(scores[0], 5),
        tap_changer=round(scores[1], 5) if tap else None,
        expected_life_years=round(main.expected_life_years, 2),
        failure_probability=round(float(cnaim.failure_probability(max(scores), pof_k)), 5),
        forecast=_forecast(
            [(score, part.rate(score)) for score, part in zip(scores, parts, strict=True)], pof_k
        ),
    )


def _cnaim_subsystems(unit: Nameplate, main: Component, tap: Component | None) -> list[Subsystem]:
    known = "" if unit.year_built else " (assumed)"
    age = f"Age {main.age_years:g} years{known}, of an expected {main.expected_life_years:.0f}."
    subsystems = [
        Subsystem(name="age", extension=False, score=round(main.score([]), 2), summary=age),
        main.subsystem("gas_levels").model_copy(update={"counts": False}),
        *map(main.subsystem, ("oil", "furans", "inspection")),
    ]
    if tap:
        words = [f"Tap changer aged {tap.age_years:g} years{'' if unit.tap_changer_year else known}."]
        subsystems.append(
            Subsystem(
                name="tap_changer",
                extension=False,
                score=round(tap.score(), 2),
                at=max((condition.at for condition in tap.conditions if condition.at), default=None),
                summary=" ".join(words + [condition.summary for condition in tap.conditions]),
            )
        )
    return subsystems


def _range(
    unit: Nameplate,
    evidence: Evidence,
    parts: list[Component],
    collar: float,
    index: float,
    stale_years: float,
    now: datetime,
) -> tuple[float, float]:
    """Try the youngest and the oldest age, then widen for each missing test and each year without gases."""
    ages: tuple[float | None, ...] = (None, None)
    if not unit.year_built:
        ages = (now.year - (evidence.first_seen_at or now).year, max(_OLDEST_YEARS, parts[0].age_years))
    low, high = (max(collar, *(part.score(age_years=age) for part in parts)) for age in ages)
    if evidence.life:
        high = max(high, life_score(evidence.life.years[0]))
    missing = (evidence.oil == OilEvidence()) + (evidence.furfural_ppm is None and evidence.life is None)
    overdue_years = min(max(stale_years - 1, 0), 20)
    low -= _LEAST_DOUBT + (0.2 * overdue_years if math.isfinite(stale_years) else 0)
    high = max(high, index) + _LEAST_DOUBT + 0.5 * missing + 0.25 * overdue_years
    return round(max(min(low, index), NEW_SCORE), 1), round(min(high, WORST_SCORE), 1)


def _forecast(paths: list[tuple[float, float]], pof_k: float) -> list[HealthForecast]:
    """Follow the worst of several scores, each with its rate."""
    scores = cnaim.future_score([[s] for s, _ in paths], [[r] for _, r in paths], _FORECAST_YEARS).max(axis=0)
    pofs = cnaim.failure_probability(scores, pof_k).round(5).tolist()
    return [
        HealthForecast(years=years, index=_floor(score), band=cnaim.band_of(score), failure_probability=pof)
        for years, score, pof in zip(_FORECAST_YEARS, scores.tolist(), pofs, strict=True)
    ]


def _assumptions(unit: Nameplate, evidence: Evidence, age_years: float, currency: Currency) -> list[str]:
    assumptions = []
    if not unit.year_built:
        assumptions.append(f"The age is unknown, and taken as {age_years:g} years. Set year_built.")
    if unit.voltage_kv is None:
        assumptions.append(
            "The voltage is unknown, so the tables and oil limits for 33 kV are used. Set voltage_kv."
        )
    elif unit.voltage_kv > 150:
        assumptions.append("CNAIM ends at 132 kV, whose tables understate this unit's consequence.")
    if unit.fluid is None:
        assumptions.append("The fluid is taken as mineral oil, unless a sample says otherwise.")
    elif unit.fluid != "mineral":
        assumptions.append("CNAIM's gas scores are for mineral oil, and its oil tests are left out.")
    if any(gas.design is None for gas in evidence.tap_gases):
        assumptions.append(
            "The tap changer's design is unknown, so steady arcing passes. Set tap_changer_design."
        )
    if unit.failure_cost is None:
        rate = f", at {currency.per_gbp:g} {currency.code} each" * (currency != GBP)
        assumptions.append(
            f"The consequence is CNAIM's, in GBP at 2020/21 prices{rate}. Set failure_cost for your own."
        )
    return assumptions
