"""The `thermal` kind of model: one unit's fitted physics and learned residual."""

from pydantic import Field, field_validator

from trafolens.readers.options import ReadingOptions
from trafolens.registry.kinds import JobParams, Kind
from trafolens.thermal import limits
from trafolens.thermal.model.predictor import FittedUnit
from trafolens.thermal.physics.unit import ThermalUnit
from trafolens.thermal.physics.windings import has_three_windings


class ThermalParams(JobParams, ReadingOptions):
    """The settings of a `thermal` job."""

    transformer: ThermalUnit
    horizon_h: int = Field(default=96, ge=1, le=limits.FORECAST_HOURS, description="The longest forecast.")

    @field_validator("transformer", mode="before")
    @classmethod
    def _has_two_windings(cls, description: object) -> object:
        if has_three_windings(description):
            raise ValueError("A three-winding unit cannot be fitted. Calculate from its heat run instead")
        return description


KIND = Kind("thermal", feature_version=1, predictor=FittedUnit.of, params=ThermalParams, dataset="required")
