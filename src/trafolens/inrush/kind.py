"""The `inrush` kind of model."""

from pydantic import Field

from trafolens.inrush.circuit import Transformer
from trafolens.inrush.predictor import InrushPredictor
from trafolens.kinds import JobParams, Kind


class InrushParams(JobParams):
    """The settings of an `inrush` job."""

    transformer: Transformer
    steps: int = Field(default=100_000, ge=1_000, le=5_000_000)


KIND = Kind("inrush", feature_version=1, predictor=InrushPredictor, params=InrushParams, dataset="none")
