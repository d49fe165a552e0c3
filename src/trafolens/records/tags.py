"""A plant's tags: what each one measures, and the values that come under its address."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import polars as pl
from pydantic import Field

from trafolens.records.nameplate import AssetId, Label
from trafolens.records.quantities import GASES, QUANTITIES, TAG_QUANTITIES
from trafolens.records.readings import signal_name
from trafolens.schema import Schema

ADDRESS_CHARACTERS = 400
Address = Annotated[str, Field(min_length=1, max_length=ADDRESS_CHARACTERS, pattern=r"^[^\x00-\x1f\x7f]*$")]

# The flaw of a value that says on or off. Its number is 1 or 0, which only a cooler's tag may use.
IS_A_STATE = "It is a state, not a number."
# What is stored of the quantities that are not kept as they come.
_STORED_AS = dict.fromkeys(("load_mw", "load_mvar", "power_factor", "load_a"), "load_mva") | {
    "cooler_running": "cooling_stage"
}


class TagRule(Schema):
    """How a tag's numbers become readings."""

    quantity: Label = Field(
        description=f"One of: {', '.join(TAG_QUANTITIES)}.",
        json_schema_extra={"x-units": {name: [*QUANTITIES[name].units] for name in TAG_QUANTITIES}},
    )
    unit: Label | None = Field(default=None, description="Default: the source's, or else the quantity's own.")
    scale: float = Field(default=1, description="The number times `scale`, plus `offset`, is in `unit`.")
    offset: float = 0
    phase: str | None = Field(
        default=None, pattern=r"^[A-Za-z0-9]{1,8}$", description="Gives a monitor's gas its own history."
    )
    stage: int | None = Field(default=None, ge=1, le=3, description="That of a cooler. Default: 1.")
    voltage_kv: float | None = Field(
        default=None,
        gt=0,
        le=1200,
        description="The rated voltage of a current's winding. Default: the unit's.",
    )
    power_factor: float | None = Field(default=None, ge=0.1, le=1, description="For MW without Mvar.")

    @property
    def signal(self) -> str:
        """The name under which its readings are stored."""
        phase = (self.phase or "").lower() if self.quantity in GASES else ""
        return signal_name(_STORED_AS.get(self.quantity, self.quantity), phase)

    @property
    def own_unit(self) -> str:
        return QUANTITIES[self.quantity].unit


class Tag(TagRule):
    """One line of the tag map. An address may serve several units, as a site's thermometer does."""

    address: Address
    asset: AssetId


class TagValue(NamedTuple):
    """One value as a source gave it. With a `flaw`, a sentence, it is not stored."""

    address: str
    at_ms: int
    value: float | None
    unit: str | None = None
    flaw: str | None = None


TAG_VALUES = pl.Schema(
    {"address": pl.String, "at_ms": pl.Int64, "value": pl.Float64, "unit": pl.String, "flaw": pl.String}
)


def value_frame(values: Sequence[TagValue]) -> pl.DataFrame:
    """Turn values into columns."""
    return pl.DataFrame(
        [[one[at] for one in values] for at in range(len(TAG_VALUES))], TAG_VALUES, orient="col"
    )
