"""What is stored of a tap change, an energisation and an infrared survey: its input and its verdict."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from trafolens.infrared.findings import Basis, Priority
from trafolens.inrush.flux.remanence import RecordedRemanence
from trafolens.inrush.physics.fluxes import Fluxes, Measurement
from trafolens.inrush.requests import AngleDeg, Energisation, FluxErrorPu, PoleDelaysDeg
from trafolens.oltc.results import Ending
from trafolens.records.nameplate import AssetId, Label
from trafolens.schema import ModelRef, Moment, Schema

EventKind = Literal["tap_change", "energisation", "opening", "infrared"]


class EnergisationRecord(Schema):
    """One energisation: its measured peak, or the closing to simulate."""

    asset: AssetId
    time: datetime
    peak_current_pu: float | None = Field(
        default=None, ge=0, le=50, description="1 is the rated current's peak."
    )
    closing: Energisation | None = None
    closing_angle_deg: AngleDeg | None = Field(
        default=None, description="With a measured peak, it lets the closing calibrate the unit's core."
    )
    pole_delay_deg: PoleDelaysDeg | None = None
    residual_flux_pu: Fluxes | None = Field(
        default=None, description="Of the energised windings. Default: those of the opening before it."
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.peak_current_pu is None) == (self.closing is None):
            raise ValueError("Give either peak_current_pu or closing")
        is_placed = self.closing_angle_deg is not None
        if (is_placed and self.closing) or (not is_placed and (self.pole_delay_deg or self.residual_flux_pu)):
            raise ValueError("A measured closing needs peak_current_pu and closing_angle_deg")
        return self


class OpeningRecord(Schema):
    """The fluxes that one opening left."""

    residual_flux_pu: Fluxes
    flux_error_pu: FluxErrorPu | None = Field(default=None, description="Default: 0.1.")
    measurement: Measurement = Measurement()


class InfraredRecord(Schema):
    """A thermographer's finding. A later one for the same component takes its place."""

    delta_k: float = Field(ge=-500, le=500, description="How much hotter the component is.")
    basis: Literal["like_parts", "air"] = Field(description="Than what. `air` suits only connections.")


class TapOperationVerdict(Schema):
    """One operation of a recording."""

    verdict: Literal["normal", "abnormal", "unknown"]
    findings: list[str]
    only_added_sound: bool = False
    ending: Ending = "unclear"
    reference: str | None = Field(default=None, description="The kind of step that it was compared with.")
    times: dict[str, float] = Field(default={}, description="By measure: its value.")
    run_time_s: float | None
    diverter_transfer_ms: float | None
    usual: dict[str, tuple[float, float]] = Field(description="By measure: its healthy value and tolerance.")


class TapChangeVerdict(Schema):
    """What a recording holds."""

    kind: Literal["tap_change"] = "tap_change"
    operations: list[TapOperationVerdict]
    problems: list[str] = []


class EnergisationVerdict(Schema):
    """How hard an energisation was."""

    kind: Literal["energisation"] = "energisation"
    peak_current_pu: float
    source: Literal["measured", "simulated"]


class OpeningVerdict(OpeningRecord):
    """What an opening left in the core."""

    kind: Literal["opening"] = "opening"
    recorded: RecordedRemanence | None = Field(default=None, description="From a COMTRADE record.")


class InfraredVerdict(Schema):
    """A survey's most urgent finding."""

    kind: Literal["infrared"] = "infrared"
    component: Label
    priority: Priority | None = None
    delta_k: float | None = None
    basis: Basis | None = None
    provisional: bool = Field(default=False, description="Found automatically; a person must confirm it.")


Verdict = Annotated[
    TapChangeVerdict | EnergisationVerdict | OpeningVerdict | InfraredVerdict, Field(discriminator="kind")
]


class EarlierVerdict(Schema):
    """What another model version said about the same input."""

    verdict: Verdict
    model: ModelRef | None


class FleetEvent(Schema):
    """A stored tap change, energisation or infrared survey."""

    id: str
    asset: str
    kind: EventKind
    time: datetime
    excluded: bool
    input: dict[str, JsonValue]
    has_file: bool
    verdict: Verdict
    model: ModelRef | None = Field(description="Null where no learned model takes part.")
    earlier: list[EarlierVerdict]


class EventCorrection(Schema):
    """The fields to change."""

    time: Moment | None = None
    excluded: bool | None = Field(default=None, description="Kept, and not used.")
