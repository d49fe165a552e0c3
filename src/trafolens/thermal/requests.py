"""What users ask of the thermal service, and the shape of its long answers."""

from datetime import date, datetime

from pydantic import Field

from trafolens.schema import ModelRef, Schema
from trafolens.thermal import alarm, limits
from trafolens.thermal.iec import StartState, Stepping
from trafolens.thermal.life_case import LifeCase, RemainingLife
from trafolens.thermal.overload import OverloadQuestion
from trafolens.thermal.quality import SeriesQuality
from trafolens.thermal.readings import ReadingOptions, SeriesColumns
from trafolens.thermal.unit import ThermalUnit

PerRow = list[float | None]


# Looking up half a million different times in pydantic's cache of strings would double the parsing.
class ThermalRequest(ReadingOptions, cache_strings=False):
    """A unit and its readings."""

    transformer: ThermalUnit | None = Field(default=None, description="Not needed with `?model=`.")
    series: SeriesColumns | None = Field(default=None, description="Left out when the body is a table.")


class SimulationRequest(ThermalRequest):
    """Load and ambient, with any measured temperatures."""

    stepping: Stepping = Field(
        default="exact", description="`exact` is stable at any step. `standard` is IEC 60076-7's Euler step."
    )
    start: StartState | None = Field(default=None, description="Default: steady state at the first reading.")


class ForecastRequest(ThermalRequest):
    """Recent readings with the measured temperature: a day at least, and best a month or two."""

    horizon_h: int = Field(default=24, ge=1, le=limits.FORECAST_HOURS)
    future: SeriesColumns | None = Field(default=None, description="A forecast of load, ambient or both.")


class CoolingRequest(ThermalRequest):
    """Recent readings with a measured temperature."""

    margin_k: float = Field(
        default=alarm.MARGIN_K, ge=0, le=50, description="Above the interval's upper edge."
    )
    hold_h: float = Field(default=alarm.HOLD_H, ge=0.1, le=168, description="For this long.")


class OverloadRequest(OverloadQuestion, ThermalRequest, cache_strings=False):
    """A unit, its present state, and the durations or loads in question."""


class LifeRequest(LifeCase, ThermalRequest, cache_strings=False):
    """A unit's age, with any of: a series, a condensed history, laboratory results."""

    as_of: date | None = Field(default=None, description="Default: today.")


class IeeeAgeing(Schema):
    """Ageing by IEEE C57.91."""

    equivalent_ageing_factor: float
    loss_of_life_pct: float = Field(description="Of a normal life of 180,000 h.")
    reference_c: float = Field(description="110 for upgraded paper; for kraft we move the curve to 95.")


class SimulatedTemperatures(Schema):
    """A value for each input row, in input order; null only for a row without a time."""

    time: list[datetime | None] | None = Field(description="For a table only.")
    top_oil_c: PerRow
    hot_spot_c: PerRow
    top_oil_lower_c: PerRow = Field(description="The 90 % interval.")
    top_oil_upper_c: PerRow
    hot_spot_lower_c: PerRow
    hot_spot_upper_c: PerRow
    physics_hot_spot_c: PerRow | None = Field(
        description="With a fitted model: without its learned residual."
    )
    loss_of_life_h: float = Field(
        description="By IEC 60076-7, from the measured hot spot where there is one."
    )
    loss_of_life_high_h: float = Field(
        description="At the upper edge, with each gap as hot as the hottest reading."
    )
    duration_h: float
    ieee: IeeeAgeing
    warnings: list[str]
    quality: SeriesQuality
    model: ModelRef


class TemperatureForecast(Schema):
    """A value for each hour after the last measurement."""

    column: str = Field(
        description="What is forecast: `hot_spot_c`, or `top_oil_c` for a model fitted to that."
    )
    time: list[datetime]
    temperature_c: list[float]
    lower_c: list[float] = Field(description="The 90 % interval.")
    upper_c: list[float]
    physics_c: list[float] | None = Field(description="The fitted IEC model, if all its inputs are forecast.")
    warnings: list[str]
    quality: SeriesQuality
    model: ModelRef


class LifeReport(RemainingLife):
    """Remaining life, and where its temperatures came from."""

    quality: SeriesQuality | None
    model: ModelRef | None
