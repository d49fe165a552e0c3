"""One oil sample, and the answer about it."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from trafolens.schema import ModelRef, Schema

Fault = Literal["PD", "D1", "D2", "T1", "T2", "T3"]
FAULTS: tuple[Fault, ...] = get_args(Fault)
FAULT_GASES = ("h2", "ch4", "c2h6", "c2h4", "c2h2")
Compartment = Literal["main_tank", "tap_changer", "breaker", "other"]
Ppm = Annotated[float, Field(ge=0, le=1e6, description="[ppm]")]


class Sample(Schema):
    """Dissolved gases. 0 means not detected."""

    h2: Ppm
    ch4: Ppm
    c2h6: Ppm
    c2h4: Ppm
    c2h2: Ppm
    co: Ppm | None = None
    co2: Ppm | None = None
    o2: Ppm | None = None
    n2: Ppm | None = None
    age_years: float | None = Field(default=None, ge=0, le=150)
    compartment: Compartment = "main_tank"
    fluid: Literal["mineral", "natural_ester", "synthetic_ester", "silicone", "other"] = "mineral"


class Diagnosis(Schema):
    """The standards' view and the model's."""

    status: Literal[1, 2, 3] | None = Field(description="IEEE C57.104-2019 status.")
    fault: Fault | None = Field(description="Null at status 1.")
    probabilities: dict[Fault, float] | None = Field(description="By fault, given that there is one.")
    plausible: list[Fault] | None = Field(description="The 90 % conformal set.")
    methods: dict[str, str | None]
    reason: str | None = Field(description="Why no status is given.")
    model: ModelRef
