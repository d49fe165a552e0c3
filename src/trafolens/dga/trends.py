"""The report on each unit's history, as its schema."""

from pydantic import Field

from trafolens.dga.diagnosis import Diagnosis, GasLevel, Status
from trafolens.dga.methods import Method
from trafolens.dga.sample import Family, Fault, StatusGas
from trafolens.schema import ModelRef, Schema


class GasTrend(GasLevel):
    """A gas in the latest sample. Its status is the worst of level, rise and rate."""

    rise_ppm: float | None = Field(description="Since the last trusted reading.")
    rise_limit_ppm: float = Field(description="Table 3.")
    rate_ppm_per_year: float | None = Field(description="Null without 3 samples over 4 to 24 months.")
    rate_limit_ppm_per_year: float | None = Field(description="Table 4.")


class NewGas(Schema):
    """The diagnosis of the gas formed lately, without what an older fault left in the oil."""

    since: str
    formed_ppm: dict[StatusGas, float]
    fault: Fault
    family: Family
    plausible: list[Fault]
    probabilities: dict[Fault, float]
    unlike_training: bool
    standards_agree: bool | None
    methods: dict[Method, str | None]


class PastSample(Schema):
    """A sample, judged by what was known on its day."""

    date: str
    status: Status | None
    degassed: bool = Field(description="It follows an oil treatment, and starts a new baseline.")
    outliers: list[StatusGas] = Field(description="Readings that both neighbours contradict.")


class UnitReport(Schema):
    """One compartment of one unit, as of its latest sample."""

    id: str | None
    compartment: str
    samples: int
    sampled_at: str
    status: Status | None = Field(description="From levels, rises and rates.")
    status_gases: list[StatusGas]
    needs_confirmation: bool = Field(description="The status went up with this sample; none backs it yet.")
    next_sample_on: str | None
    summary: str
    diagnosis: Diagnosis | None = Field(description="Null with under three fault gases.")
    new_gas: NewGas | None = Field(description="Null unless a fault gas is rising past its limits.")
    trends: dict[StatusGas, GasTrend]
    timeline: list[PastSample]


class RejectedRow(Schema):
    """A row that is in no history."""

    row: int = Field(description="Its number in the spreadsheet, or its place in the list from 1.")
    id: str | None
    reason: str


class HistoryReport(Schema):
    """Every unit, those that most need attention first."""

    units: list[UnitReport]
    rejected: list[RejectedRow]
    model: ModelRef
