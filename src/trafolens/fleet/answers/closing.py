"""When to close a stored unit's breaker."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Engine

from trafolens.errors import ConflictError, InputError
from trafolens.fleet.answers.doubts import CLOCK_SLACK
from trafolens.fleet.answers.stored import StoredUnit, stored_unit
from trafolens.fleet.answers.switching import Opening, Switching, any_between, carried_load, load_switching
from trafolens.fleet.models import Models
from trafolens.health.finding import Finding
from trafolens.inrush.calibration.fitting import calibrate
from trafolens.inrush.calibration.requests import CalibrationRequest, Closing
from trafolens.inrush.calibration.results import Calibration
from trafolens.inrush.model.kind import KIND
from trafolens.inrush.physics.breaker import Breaker
from trafolens.inrush.physics.fluxes import Fluxes, Measurement
from trafolens.inrush.physics.nameplate import ElectricalNameplate
from trafolens.inrush.requests import AdviceRequest, AngleDeg, FluxErrorPu
from trafolens.inrush.results import Advice
from trafolens.readers.comtrade.record import read_encoded_record
from trafolens.records.nameplate import Nameplate
from trafolens.registry.folder import DEFAULT
from trafolens.schema import Schema, parse_json

# By the inrush nameplate's field: the register's.
_NEEDED = {
    "rated_mva": "rating_mva",
    "rated_kv": "voltage_kv",
    "vector_group": "vector_group",
    "impedance_percent": "impedance_percent",
}
# Two values can be fitted to almost any two closings.
_LEAST_CLOSINGS = 3
_OF_THE_INSULATION = ("gas_status", "gas_rising", "equipment_gas", "electrical")


class ClosingQuestion(Schema):
    """The breaker that is about to energise a stored unit's highest winding."""

    breaker: Breaker = Breaker()
    measurement: Measurement = Field(default=Measurement(), description="Default: the last opening's.")
    residual_flux_pu: Fluxes | None = Field(
        default=None, description="Null if they are unknown. Left out, they are the last opening's."
    )
    flux_error_pu: FluxErrorPu | None = Field(default=None, description="Default: the opening's, or 0.1.")
    opening_angle_deg: AngleDeg | None = None


class UnitClosing(Advice):
    """When to close a stored unit, and what that rests on."""

    asset: str
    opened_at: datetime | None = Field(description="The stored opening whose fluxes were used, if one was.")
    calibration: Calibration | None = Field(description="Null unless stored closings fitted the core.")
    notes: list[str] = Field(description="What was taken from the store, and what could not be.")
    findings_against: list[Finding] = Field(description="Reasons not to energise it at all.")


def unit_closing(
    engine: Engine, models: Models, asset: str, question: ClosingQuestion, now: datetime, model: str = DEFAULT
) -> UnitClosing:
    """Advise from the nameplate, the core that the stored closings show, and the last opening's fluxes."""
    unit = stored_unit(engine, models, asset, now)
    plate, fields, opened_at, notes = _plate_of(unit.nameplate), dict(question), None, []
    with engine.connect() as connection:
        switching = load_switching(connection, unit, plate)
        if "residual_flux_pu" not in question.model_fields_set:
            if why := _why_unknown(connection, unit, switching, question, now):
                notes.append(f"The fluxes count as unknown: {why}.")
            elif opening := switching.last_opening:
                fields, opened_at = fields | _of_last_opening(opening, plate, question), opening.at
                notes.append(
                    f"The fluxes are those of the opening at {opened_at:%Y-%m-%d %H:%M} UTC. They hold only "
                    "if no DC test or other closing has magnetised the core since."
                )
    calibration, note = _calibrated(plate, switching.closings)
    if calibration:
        # A circuit has no vector group to take the other winding's clock number from.
        fields["measurement"] = fields["measurement"].resolved(plate, calibration.transformer)
    request = AdviceRequest(transformer=calibration.transformer if calibration else plate, **fields)
    advice = models(KIND).get(model).recommend(request)
    if calibration:
        advice = advice.model_copy(
            update={"unit": advice.unit.model_copy(update={"assumed": calibration.assumed})}
        )
    if plate.frequency_hz is None:
        notes.append("The nameplate has no frequency_hz, so 50 Hz is assumed.")
    return UnitClosing(
        **dict(advice),
        asset=unit.id,
        opened_at=opened_at,
        calibration=calibration,
        notes=[*notes, note],
        findings_against=[
            one for one in unit.alarming if one.severity == "critical" or one.kind in _OF_THE_INSULATION
        ],
    )


def _plate_of(unit: Nameplate) -> ElectricalNameplate:
    if lacking := [name for name in _NEEDED.values() if not getattr(unit, name)]:
        raise ConflictError(f"The unit's nameplate lacks {', '.join(lacking)}. Set that in the register.")
    fields = {theirs: getattr(unit, ours) for theirs, ours in _NEEDED.items()}
    try:
        return parse_json(
            ElectricalNameplate, fields | unit.model_dump(include={"frequency_hz", "fault_level_mva"})
        )
    except InputError as error:
        problem = str(error).removeprefix("body: ")
        raise ConflictError(f"The unit's nameplate cannot be simulated. {problem}") from None


def _why_unknown(
    connection: Connection, unit: StoredUnit, switching: Switching, question: ClosingQuestion, now: datetime
) -> str | None:
    if (opening := switching.last_opening) is None:
        return "its last opening is not stored"
    when = f"its last stored opening, at {opening.at:%Y-%m-%d %H:%M} UTC"
    if opening.at > now + CLOCK_SLACK:
        return f"{when}, is dated in the future. Correct its time"
    if switching.energised_since or carried_load(connection, unit, opening.at, now):
        return f"it has been energised since {when}"
    is_answered = "dc_test_since_opening" in question.measurement.model_fields_set
    if not is_answered and any_between(switching.worked_at, opening.at, now):
        return f"work or a DC test is recorded since {when}"
    return _measurement(opening.left.measurement, question).why_useless


def _measurement(stored: Measurement, question: ClosingQuestion) -> Measurement:
    return stored.model_copy(update=question.measurement.model_dump(exclude_unset=True))


def _of_last_opening(
    opening: Opening, plate: ElectricalNameplate, question: ClosingQuestion
) -> dict[str, Any]:
    flux_pu, error_pu, measurement = opening.fluxes(plate, _measurement(opening.left.measurement, question))
    return {
        "residual_flux_pu": flux_pu,
        "flux_error_pu": error_pu if question.flux_error_pu is None else question.flux_error_pu,
        "measurement": measurement,
    }


def _calibrated(plate: ElectricalNameplate, closings: list[Closing]) -> tuple[Calibration | None, str]:
    if len(closings) < _LEAST_CLOSINGS:
        return None, (
            f"The core is a typical one. Fitting it takes {_LEAST_CLOSINGS} stored closings with their peak, "
            f"angle and fluxes, and the unit has {len(closings)}."
        )
    return _fitted(CalibrationRequest(transformer=plate, closings=[*closings]).model_dump_json())


@lru_cache(64)
def _fitted(request_json: str) -> tuple[Calibration | None, str]:
    """Fit once while nameplate and closings stay the same, since a fit takes far longer than advice."""
    request = CalibrationRequest.model_validate_json(request_json)
    try:
        fit = calibrate(request, read_encoded_record)
    except InputError as error:
        return None, f"The core is a typical one, since the stored closings do not fit it. {error.message}"
    return fit, f"The core is fitted to {len(request.closings)} stored closings."
