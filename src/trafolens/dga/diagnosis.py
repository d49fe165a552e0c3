"""The answer about one sample, as its schema."""

from typing import Literal

from pydantic import Field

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
