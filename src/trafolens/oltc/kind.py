"""The `oltc` kind of model."""

from pydantic import Field

from trafolens.kinds import JobParams, Kind
from trafolens.oltc.predictor import OltcPredictor


class OltcParams(JobParams):
    """The settings of an `oltc` job."""

    steps: int = Field(default=300, ge=1, le=20_000)


KIND = Kind("oltc", feature_version=1, predictor=OltcPredictor, params=OltcParams, dataset="required")
