"""What users ask about an energisation, and what they get."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from trafolens.errors import InputError
from trafolens.inrush.circuit import Transformer, circuit_of
from trafolens.schema import ModelRef, Schema

Fluxes = Annotated[list[Annotated[float, Field(ge=-1, le=1)]], Field(min_length=3, max_length=3)]
Delays = Annotated[list[Annotated[float, Field(ge=0, le=3600)]], Field(min_length=3, max_length=3)]


class Energisation(Schema):
    """One closing."""

    transformer: Transformer
    residual_flux_pu: Fluxes
    closing_angle_deg: float = Field(ge=0, le=360)
    pole_delay_deg: Delays = Field(default=[0, 0, 0])

    @model_validator(mode="after")
    def _delta_closes_at_once(self) -> Self:
        if circuit_of(self.transformer).connection == "D" and any(self.pole_delay_deg):
            raise InputError("A delta is modelled with all poles closing at once.", "pole_delay_deg")
        return self


class Peaks(Schema):
    """The largest line currents within five cycles."""

    peak_current_pu: float
    phase_peak_pu: list[float]


class AdviceRequest(Schema):
    """A unit that is about to be energised by a gang breaker."""

    transformer: Transformer
    residual_flux_pu: Fluxes
    flux_error_pu: float = Field(default=0.1, ge=0, le=1, description="One standard deviation.")


class Advice(Schema):
    """When to close, and what to expect."""

    closing_angle_deg: float
    pole_delay_deg: list[float]
    peak_current_pu: float
    peak_current_p95_pu: float
    below_rated: bool
    policy_angle_deg: float | None
    flux_error_pu: float
    model: ModelRef
