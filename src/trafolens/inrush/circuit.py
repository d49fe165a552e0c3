"""A transformer and its source as an equivalent circuit, in per unit of the energised side."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from trafolens.schema import Schema


class Circuit(Schema):
    """The circuit. Bases are peak values, so 1 pu is the peak of rated current."""

    connection: Literal["YN", "YNd", "YN3limb", "D"]
    frequency_hz: float = Field(default=50, ge=15, le=400)
    voltage_pu: float = Field(default=1, ge=0.5, le=1.5)
    source_r_pu: float = Field(ge=0, le=1)
    source_x_pu: float = Field(ge=0, le=2)
    winding_r_pu: float = Field(ge=0, le=0.2)
    winding_x_pu: float = Field(ge=0.005, le=1)
    magnetising_x_pu: float = Field(ge=5, le=1e5)
    knee_flux_pu: float = Field(ge=1, le=2)
    saturated_x_pu: float = Field(ge=0.02, le=2)
    zero_sequence_r_pu: float = Field(default=0, ge=0, le=0.2)
    zero_sequence_x_pu: float = Field(default=0, ge=0, le=10)


# The rating follows arXiv 2503.11398 (7.4 MVA, 30 kV); the rest are typical values.
REFERENCE = Circuit(
    connection="YNd",
    source_r_pu=0.005,
    source_x_pu=0.05,
    winding_r_pu=0.004,
    winding_x_pu=0.04,
    magnetising_x_pu=500,
    knee_flux_pu=1.2,
    saturated_x_pu=0.21,
    zero_sequence_r_pu=0.004,
    zero_sequence_x_pu=0.04,
)


def _form(value: Any) -> str:
    return "name" if isinstance(value, str) else "circuit"


Transformer = Annotated[
    Annotated[Literal["reference"], Tag("name")] | Annotated[Circuit, Tag("circuit")], Discriminator(_form)
]


def circuit_of(transformer: Transformer) -> Circuit:
    """Return the circuit that a request means."""
    return transformer if isinstance(transformer, Circuit) else REFERENCE
