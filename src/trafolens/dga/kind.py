"""The `dga` kind of model."""

from pydantic import Field

from trafolens.dga.predictor import DgaPredictor
from trafolens.kinds import JobParams, Kind


class DgaParams(JobParams):
    """The settings of a `dga` job."""

    epochs: int = Field(
        default=500,
        ge=1,
        le=20_000,
        description="The effort spent on networks and trees. Time grows in step.",
    )


KIND = Kind("dga", feature_version=1, predictor=DgaPredictor, params=DgaParams, dataset="required")
