"""What a stored unit may carry now."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Engine

from trafolens.fleet.answers.ratings import Part, PartRating, in_units, part_ratings
from trafolens.fleet.answers.recent import Recent, model_of, no_ambient, recent_readings
from trafolens.fleet.answers.stored import StoredUnit, stored_unit
from trafolens.fleet.models import Models
from trafolens.health.evidence.gases import MONITOR
from trafolens.health.evidence.loading import size_of
from trafolens.health.finding import Finding
from trafolens.schema import Schema
from trafolens.thermal.model.estimate import ThermalModel
from trafolens.thermal.operation.overload import (
    OTHER_PARTS_WARNING,
    Limit,
    LoadingLimits,
    OverloadQuestion,
    PermissibleLoad,
    TimeToLimit,
    duty_limits,
    overload,
)
from trafolens.thermal.report.requests import OverloadReport

HISTORY_DAYS, STEP_MS = 14, 300_000
# The kinds of finding that speak against a calculated temperature.
OF_THE_HEAT = ("cooling", "signal_quiet", "signal_stuck")
OUT_OF_SERVICE = "The register has the unit as out of service."
_COOLERS_MUST_START = "No cooler is running. The loads hold only if all of them start."
_OWN_LIMITS = {"current_pu": "load_pu", "top_oil_c": "top_oil_c", "hot_spot_c": "hot_spot_c"}


class InUnits(Schema):
    """A load in the control room's units."""

    load_mva: float | None = Field(description="At rated voltage. Null without the unit's `rating_mva`.")
    load_a: float | None = Field(description="The line current at `voltage_kv`. Null without that.")


class UnitPermissibleLoad(InUnits, PermissibleLoad):
    """The largest constant load for one duration."""

    limited_by: Literal[Limit, Part]  # type: ignore[assignment]


class UnitTimeToLimit(InUnits, TimeToLimit):
    """How long one constant load may last."""

    limited_by: Literal[Limit, Part] | None  # type: ignore[assignment]


class UnitOverload(OverloadReport):
    """What a stored unit may carry, and what speaks against it."""

    permissible: list[UnitPermissibleLoad]  # type: ignore[assignment]
    time_to_limit: list[UnitTimeToLimit]  # type: ignore[assignment]
    asset: str
    age_min: float | None = Field(description="Of the last reading of the load. Null for a preload.")
    part_ratings: list[PartRating] = Field(description="Those that the register has. Each is a limit.")
    findings_against: list[Finding] = Field(description="The loads are for a sound unit, and ignore these.")


def unit_overload(
    engine: Engine, models: Models, asset: str, question: OverloadQuestion, now: datetime
) -> UnitOverload:
    """Answer from the unit's latest readings, or from the question's preload."""
    unit = stored_unit(engine, models, asset, now)
    if question.preload_pu is not None:
        return headroom_of(unit, model_of(unit, models), None, question, now)
    recent = recent_readings(engine, models, unit, HISTORY_DAYS, STEP_MS, now)
    return headroom_of(unit, recent.source, recent, question, now)


def headroom_of(
    unit: StoredUnit, source: ThermalModel, recent: Recent | None, question: OverloadQuestion, now: datetime
) -> UnitOverload:
    """Keep within the duty's limits, the utility's own and the ratings of the unit's parts."""
    if recent and question.ambient_c is None and "ambient_c" not in recent.series.columns:
        raise no_ambient("Give ambient_c.")
    limits, ratings = question.limits or _limits(unit, source, question), part_ratings(unit.nameplate)
    weakest = next((one for one in ratings if one.current_pu < limits.current_pu), None)
    if weakest:
        limits = limits.model_copy(update={"current_pu": weakest.current_pu})
    found = overload(
        source, question.model_copy(update={"limits": limits}), recent.series if recent else None
    )

    def row(one: PermissibleLoad | TimeToLimit) -> dict[str, Any]:
        limited_by = weakest.part if weakest and one.limited_by == "current" else one.limited_by
        return dict(one) | in_units(unit.nameplate, one.load_pu) | {"limited_by": limited_by}

    against = findings_against(unit)
    warnings = [
        *(f"Against an overload ({finding.severity}): {finding.message}" for finding in against),
        *(recent.warnings(now) if recent else []),
        *[OUT_OF_SERVICE] * (not unit.nameplate.in_service),
        *[_COOLERS_MUST_START] * bool(recent and recent.lacks_coolers),
        *(_unchecked(unit, ratings) if one == OTHER_PARTS_WARNING else one for one in found.warnings),
    ]
    return UnitOverload.model_validate(
        dict(found)
        | {
            "asset": unit.id,
            "as_of": recent and recent.as_of,
            "age_min": recent and round(max((now - recent.as_of).total_seconds(), 0) / 60, 1),
            "permissible": [*map(row, found.permissible)],
            "time_to_limit": [*map(row, found.time_to_limit)],
            "part_ratings": ratings,
            "findings_against": against,
            "warnings": warnings,
            "ignored_columns": [],
        }
    )


def findings_against(unit: StoredUnit) -> list[Finding]:
    """Return every defect, and each failed signal that the answer rests on. A late sample is neither."""
    return [
        finding
        for finding in unit.alarming
        if finding.kind not in ("sample_overdue", "feed_quiet")
        and not (finding.kind.startswith("signal") and finding.source.startswith(MONITOR))
    ]


def _limits(unit: StoredUnit, source: ThermalModel, question: OverloadQuestion) -> LoadingLimits:
    """Tighten the standard's limits to the utility's: its warning ones, or in an emergency its critical."""
    limits = duty_limits(question.duty, source.unit.size or size_of(unit.nameplate))
    tighter = {}
    for name, standard in limits:
        if own := unit.limits.loading.get(_OWN_LIMITS[name]):
            value = own.warning if question.duty == "normal_cyclic" else own.critical
            tighter[name] = min(value, standard or value)
    return limits.model_copy(update=tighter)


def _unchecked(unit: StoredUnit, ratings: list[PartRating]) -> str:
    parts: dict[Part, str] = {"bushing": "the bushings", "secondary_bushing": "the secondary's bushings"}
    if unit.nameplate.has_tap_changer is not False:
        parts["tap_changer"] = "the tap changer"
    rated = {one.part for one in ratings}
    unrated = "".join(f"{words}, " for part, words in parts.items() if part not in rated)
    return (
        f"Not checked: {unrated}cables and protection, which may limit first, and whether wet paper forms "
        "bubbles below these temperatures."
    )
