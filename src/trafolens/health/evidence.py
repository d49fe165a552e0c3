"""The latest of everything measured on a unit. It is stored with each assessment, as its input."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from trafolens.schema import ModelRef, Schema

MONITOR = "monitor"


class Measured(Schema):
    """One result and when it was taken."""

    value: float
    at: datetime


class OilEvidence(Schema):
    """The latest of each oil test. Breakdown voltages by ASTM methods are on another scale, and absent."""

    water_ppm: Measured | None = None
    acidity_mg_koh_g: Measured | None = None
    breakdown_kv: Measured | None = None


class GasEvidence(Schema):
    """The main tank's gases from one source, and the verdict on their history."""

    source: str = Field(description="The laboratory's name for the tank, or `monitor`.")
    at: datetime
    gases_ppm: dict[str, float]
    previous_ppm: dict[str, float] | None = None
    status: Literal[1, 2, 3] | None = Field(default=None, description="IEEE C57.104-2019.")
    fault: str | None = None
    probabilities: dict[str, float] | None = Field(default=None, description="Given that there is a fault.")
    plausible: list[str] | None = None
    worst_gas: str | None = Field(default=None, description="The fault gas furthest over its limit.")
    excess: float = Field(default=0, description="That gas over its 95th percentile.")
    rising: list[str] = Field(default=[], description="Fault gases that are both high and rising fast.")
    status_gases: list[str] = Field(default=[], description="The gases that decide a status of 2 or 3.")
    methods: dict[str, str] = Field(default={}, description="The standards' verdicts.")
    unlike_training: bool | None = None
    needs_confirmation: bool = Field(default=False, description="The status went up with this sample.")
    note: str | None = Field(default=None, description="Why there is no status, or a reservation.")
    next_sample_at: datetime | None = None
    model: ModelRef | None = None


class TapGasEvidence(Schema):
    """The latest gases of one tap-changer compartment."""

    source: str
    at: datetime
    gases_ppm: dict[str, float]
    zone: str = Field(description="Duval triangle 2.")


class TapSoundEvidence(Schema):
    """The latest recorded operations that could be judged."""

    at: datetime
    abnormal: list[bool] = Field(description="Up to three, the latest last.")
    findings: list[str]


class InfraredEvidence(Schema):
    """One component's latest survey."""

    at: datetime
    component: str
    priority: Literal[1, 2, 3, 4] | None = Field(description="NETA's; 1 is the most urgent.")
    provisional: bool = Field(default=False, description="Found automatically, and not confirmed.")


class InrushEvidence(Schema):
    """The energisations of the last five years."""

    at: datetime
    peaks_pu: list[float]


class LifeEvidence(Schema):
    """The paper's remaining life."""

    at: datetime = Field(description="The time of the latest result or reading that it uses.")
    estimated_at: datetime
    years: tuple[float, float, float] = Field(description="The 5th, 50th and 95th percentiles.")
    dp: list[tuple[float, float, float, float]] = Field(
        description="Years from now, and those percentiles of the degree of polymerisation."
    )
    tested_on: date | None = Field(default=None, description="The day of the latest furan or DP result.")
    assumptions: list[str]
    warnings: list[str]

    @property
    def is_confirmed(self) -> bool:
        """Whether a laboratory's result of the last six years backs it."""
        return self.tested_on is not None and self.estimated_at.year - self.tested_on.year <= 6


class CoolingEvidence(Schema):
    """How the measured temperature compares with the thermal model's."""

    at: datetime
    alarm: bool
    excess_k: float
    warnings: list[str] = []
    model: ModelRef | None = None


class Evidence(Schema):
    """Everything measured. A field is null or empty where nothing was."""

    first_seen_at: datetime | None = None
    only_other_equipment: bool = Field(default=False, description="All samples are of a breaker or the like.")
    gases: list[GasEvidence] = []
    oil: OilEvidence = OilEvidence()
    furfural_ppm: Measured | None = None
    tap_oil: OilEvidence = OilEvidence()
    tap_gases: list[TapGasEvidence] = []
    tap_sound: TapSoundEvidence | None = None
    taps_per_day: float | None = None
    peak_load_pu: float | None = None
    history_read_at: datetime | None = Field(
        default=None, description="When life and peak load last took in the readings."
    )
    life: LifeEvidence | None = None
    cooling: CoolingEvidence | None = None
    infrared: list[InfraredEvidence] = []
    inrush: InrushEvidence | None = None
    problems: list[str] = Field(default=[], description="Why something measured could not be used.")

    @property
    def next_sample_at(self) -> datetime | None:
        """When the laboratory's next sample is due. A monitor can only bring that forward."""
        dates = [gas.next_sample_at for gas in self.gases if gas.source != MONITOR or gas.needs_confirmation]
        return min(filter(None, dates), default=None)
