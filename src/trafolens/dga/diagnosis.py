"""The answer about one sample, as its schema."""

from typing import Literal

from pydantic import Field

from trafolens.dga.ensemble import Member
from trafolens.dga.methods import Method
from trafolens.dga.sample import Family, Fault, StatusGas
from trafolens.schema import ModelRef, Schema

Status = Literal[1, 2, 3]


class Diagnosis(Schema):
    """The standards' view and the model's."""

    status: Status | None = Field(description="IEEE C57.104-2019 status; null where its limits do not hold.")
    status_gases: list[StatusGas] = Field(description="The gases that decide a status of 2 or 3.")
    reason: str | None = Field(description="Why there is no status, or a reservation about this answer.")
    fault: Fault | None = Field(description="The likeliest fault; null at status 1.")
    family: Family | None = Field(description="That fault's family.")
    plausible: list[Fault] | None = Field(description="The 90 % conformal set, likeliest first.")
    unlike_training: bool | None = Field(
        description="The gases are unlike the model's training cases, so its probabilities may not hold."
    )
    standards_agree: bool | None = Field(description="Every main method with a verdict allows `fault`.")
    methods: dict[Method, str | None] = Field(description="Each method's verdict, as a code.")
    probabilities: dict[Fault, float] | None = Field(description="By fault, given that there is one.")
    model: ModelRef


class GasLevel(Schema):
    """A gas beside its limits, which depend on the unit's age and O2/N2."""

    ppm: float
    status: Status
    status_2_above_ppm: float = Field(description="The 90th percentile, table 1.")
    status_3_above_ppm: float = Field(description="The 95th percentile, table 2.")


class MeasurementEffect(Schema):
    """What would change if the same oil were measured again."""

    relative_error: float = Field(description="The standard deviation assumed for each gas.")
    same_fault_share: float = Field(description="The share of remeasurements with the same likeliest fault.")
    probability_range: list[float] = Field(description="That fault's probability in 90 % of them.")
    status_range: list[Status] = Field(description="The lowest and highest status in 90 % of them.")


class Uncertainty(Schema):
    """Where the doubt lies."""

    members: dict[Member, dict[Fault, float] | None] = Field(description="Null for one that abstains.")
    disagreement: float = Field(
        description="The mean total variation distance between two members: 0 if alike, 1 if disjoint."
    )
    measurement: MeasurementEffect
    missing_gases: list[StatusGas]


class FullDiagnosis(Diagnosis):
    """The answer with `detail=full`. `methods` has all twelve."""

    method_notes: dict[Method, str] = Field(description="What each verdict means, or why there is none.")
    gases: dict[StatusGas, GasLevel]
    family_probabilities: dict[Family, float] | None
    uncertainty: Uncertainty | None
    resample_days: int | None = Field(description="Supposing that no earlier sample showed this status.")
    summary: str = Field(description="A few sentences for a report.")
