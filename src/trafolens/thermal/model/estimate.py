"""What any model of a unit gives, and the model that a nameplate alone allows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from trafolens.errors import InputError
from trafolens.schema import ModelRef
from trafolens.thermal.physics.blocks import blockwise
from trafolens.thermal.physics.iec import Array, Heating, StartState, Stepping, Temperatures, temperatures
from trafolens.thermal.physics.taps import on_taps
from trafolens.thermal.physics.unit import ThermalUnit
from trafolens.thermal.physics.windings import LOAD_COLUMNS, ThreeWindingUnit
from trafolens.thermal.series.cleaning import Series, bridged

# Assumed, for want of measurements of the unit. Heat-run constants usually read too cold in service.
_OIL_MARGIN_K, _OIL_MARGIN_SHARE = 12.0, 0.1
_SENSOR_MARGIN_K, _GRADIENT_MARGIN_SHARE = 2.0, 0.25


@dataclass(frozen=True)
class Band:
    """A temperature and its 90 % interval, for every reading."""

    mean_c: Array
    below_k: Array
    above_k: Array

    @property
    def lower_c(self) -> Array:
        return self.mean_c - self.below_k

    @property
    def upper_c(self) -> Array:
        return self.mean_c + self.above_k


@dataclass(frozen=True)
class Estimate:
    """A unit's temperatures along a series.

    Attributes:
        physics_hot_spot_c: The IEC model's, without any learned residual.
        unfamiliar: From 0 within the range that the model was fitted on, to 1 where only the physics counts.
        windings_c: Of three windings, each one's hot spot. `hot_spot` is the hottest of them.
    """

    top_oil: Band
    hot_spot: Band
    physics_hot_spot_c: Array
    unfamiliar: Array | None = None
    windings_c: Mapping[str, Array] = field(default_factory=dict)

    def band(self, column: str) -> Band:
        """Return the estimate of a measured column."""
        return self.top_oil if column == "top_oil_c" else self.hot_spot


class ThermalModel(Protocol):
    """A `HeatRunModel` or a `FittedUnit`.

    Attributes:
        highest_load_pu: The top of the range that it was fitted on, if it was.
    """

    model: ModelRef
    unit: ThermalUnit
    highest_load_pu: float | None

    def estimate(
        self,
        series: Series,
        *,
        use_top_oil: bool = True,
        stepping: Stepping = "exact",
        start: StartState | None = None,
    ) -> Estimate:
        """Calculate the temperatures, from measured top oil where there is some, if `use_top_oil`."""
        ...


def gradient_margin_k(physics: Temperatures) -> Array:
    """Return how far the hot spot's lead over the oil may be off, where nothing has measured it."""
    margin_k = physics.hot_spot_c - physics.top_oil_c
    np.abs(margin_k, out=margin_k)
    margin_k *= _GRADIENT_MARGIN_SHARE
    return margin_k


def from_measured_oil(estimate: Estimate, physics: Temperatures, measured_c: Array) -> Estimate:
    """Where top oil is measured, put it and the gradient of `physics` in the estimate's place."""
    known = ~np.isnan(measured_c)
    oil_margin_k = np.full(len(known), _SENSOR_MARGIN_K)

    def merged(band: Band, mean_c: Array, margin_k: Array) -> Band:
        pairs = ((mean_c, band.mean_c), (margin_k, band.below_k), (margin_k, band.above_k))
        return Band(*(np.where(known, new, old) for new, old in pairs))

    return replace(
        estimate,
        top_oil=merged(estimate.top_oil, physics.top_oil_c, oil_margin_k),
        hot_spot=merged(estimate.hot_spot, physics.hot_spot_c, oil_margin_k + gradient_margin_k(physics)),
        physics_hot_spot_c=np.where(known, physics.hot_spot_c, estimate.physics_hot_spot_c),
    )


def stage_column(unit: ThermalUnit, series: Series) -> Array | None:
    """Return the cooling stages of a series, refusing one that does not fit the unit's."""
    stage, full = series.columns.get("cooling_stage"), len(unit.cooling_stages)
    if stage is None and full and unit.cooling_stages[0].until_top_oil_c is None:
        raise InputError("Add this column, or give the stages' until_top_oil_c.", "series.cooling_stage")
    if stage is not None and (not full or np.fmax.reduce(stage) > full):
        raise InputError(
            "Describe each stage below full cooling in the transformer's cooling_stages.",
            "series.cooling_stage",
        )
    return stage


def heating_of(unit: ThermalUnit, series: Series, loss_pu: Array | None = None) -> Heating | None:
    """Return what the taps make of the load losses, which are the squared load unless they are given."""
    if not unit.tap_losses:
        return None if loss_pu is None else Heating(loss_pu)
    loss_pu = np.square(series.need("load_pu")) if loss_pu is None else loss_pu
    return on_taps(unit.tap_losses, series.columns.get("tap_position"), loss_pu)


class HeatRunModel:
    """The IEC model with a heat run's constants, and an assumed interval.

    Attributes:
        unit: Of three windings, the oil with the first of them.
    """

    def __init__(self, unit: ThermalUnit | ThreeWindingUnit) -> None:
        self.model = ModelRef(name="iec-60076-7", version="nameplate")
        self.three_windings = unit if isinstance(unit, ThreeWindingUnit) else None
        self.unit = unit.seen_by("hv") if isinstance(unit, ThreeWindingUnit) else unit
        self.highest_load_pu: float | None = None

    def estimate(
        self,
        series: Series,
        *,
        use_top_oil: bool = True,
        stepping: Stepping = "exact",
        start: StartState | None = None,
    ) -> Estimate:
        """Calculate the temperatures, from measured top oil where there is some, if `use_top_oil`."""
        oil_c = series.columns.get("top_oil_c") if use_top_oil else None
        if oil_c is not None and "ambient_c" not in series.columns:
            ambient_c = oil_c = bridged(series.time_s, oil_c)
        else:
            ambient_c = series.need("ambient_c")

        def run(unit: ThermalUnit, load_pu: Array, heating: Heating | None) -> Temperatures:
            return temperatures(
                unit,
                series.time_s,
                load_pu,
                ambient_c,
                top_oil_c=oil_c,
                cooling_stage=stage_column(unit, series),
                heating=heating,
                stepping=stepping,
                start=start,
            )

        windings_c: dict[str, Array] = {}
        if three := self.three_windings:
            loads_pu = {name: series.need(column) for name, column in LOAD_COLUMNS.items()}
            heating = heating_of(self.unit, series, three.load_loss_pu(loads_pu))
            runs = {name: run(three.seen_by(name), load_pu, heating) for name, load_pu in loads_pu.items()}
            windings_c = {name: one.hot_spot_c for name, one in runs.items()}
            physics = Temperatures(runs["hv"].top_oil_c, np.maximum.reduce([*windings_c.values()]))
        else:
            physics = run(self.unit, series.need("load_pu"), heating_of(self.unit, series))
        oil_k, hot_spot_k = (_assumed_margin_k(t, ambient_c) for t in (physics.top_oil_c, physics.hot_spot_c))
        estimate = Estimate(
            Band(physics.top_oil_c, oil_k, oil_k),
            Band(physics.hot_spot_c, hot_spot_k, hot_spot_k),
            physics.hot_spot_c,
            windings_c=windings_c,
        )
        return estimate if oil_c is None else from_measured_oil(estimate, physics, oil_c)


def _assumed_margin_k(temperature_c: Array, ambient_c: Array) -> Array:
    return blockwise(lambda a, b: np.abs(a - b) * _OIL_MARGIN_SHARE + _OIL_MARGIN_K, temperature_c, ambient_c)
