"""A fitted unit: its physics, plus a learned residual that fades where training has not been."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafolens.registry.bundle import Bundle
from trafolens.runtime import Network
from trafolens.schema import ModelRef
from trafolens.thermal.model.estimate import Band, Estimate, from_measured_oil, gradient_margin_k
from trafolens.thermal.model.features import IDLE_COLUMN
from trafolens.thermal.model.fitted import Fit, Hours
from trafolens.thermal.physics.iec import Array, StartState, Stepping, Temperatures
from trafolens.thermal.series.cleaning import Series, clean_series

Graph = Callable[..., list[NDArray[Any]]]

# Assumed: the share of a rise beyond any seen by which the physics may be off.
_EXTRAPOLATION_SHARE = 0.2
# So far past the highest rise or load seen, the fit is trusted no more than the heat run.
_FAR_BEYOND_K, _FAR_BEYOND_SHARE = 15.0, 0.25


@dataclass(frozen=True)
class Residual:
    """The learned correction for each hour, its 90 % interval, and how far it has faded."""

    mean_k: Array
    below_k: Array
    above_k: Array
    unfamiliar: Array


class FittedUnit:
    """One unit's virtual sensor. `trafolens.thermal.operation.forecast` forecasts with it."""

    def __init__(self, model: ModelRef, fit: Fit, sensor: Graph, forecaster: Graph) -> None:
        self.model, self.fit, self.unit = model, fit, fit.physics.unit
        self.highest_load_pu: float | None = fit.highest_load_pu
        self._network, self.forecaster = sensor, forecaster
        stage = [0, 0] if self.unit.cooling_stages else None
        self.estimate(clean_series([0, 60], load_pu=[1, 1], ambient_c=[20, 20], cooling_stage=stage))

    @staticmethod
    def of(bundle: Bundle) -> "FittedUnit":
        """Load a stored version."""
        sensor, forecaster = (Network(bundle.files[name]) for name in ("model.onnx", "forecast.onnx"))
        return FittedUnit(bundle.ref, Fit.model_validate_json(bundle.files["fit.json"]), sensor, forecaster)

    def residual(self, hours: Hours) -> Residual:
        """Run the network, and blend it toward the physics where the hours are unfamiliar."""
        # Under a day shows no weather, which is most of what the network knows.
        unfamiliar = np.maximum(self.fit.unfamiliar(hours.features), 1 - len(hours.time_s) / 24)
        blocks = np.array_split(hours.features, len(hours.time_s) // 10_000 + 1)
        learned = np.concatenate([self._network(block)[0] for block in blocks]).T
        fallback = (0, self.fit.physics_below_k, self.fit.physics_above_k)
        mean_k, below_k, above_k = (a + unfamiliar * (b - a) for a, b in zip(learned, fallback, strict=True))
        # Without load a unit may be switched off, or still magnetised and as warm as the physics says.
        idle = hours.features[:, IDLE_COLUMN] > 0.1
        above_k[idle] = np.maximum(above_k, self.fit.physics_above_k - mean_k)[idle]
        return Residual(mean_k, below_k, above_k, unfamiliar)

    def estimate(
        self,
        series: Series,
        *,
        use_top_oil: bool = True,
        stepping: Stepping = "exact",
        start: StartState | None = None,
    ) -> Estimate:
        """Calculate the temperatures, from measured top oil where there is some, if `use_top_oil`."""
        fitted = self.fit.physics
        physics = fitted.run(series, stepping=stepping, start=start)
        hours = fitted.hours(series, physics)
        hourly = self.residual(hours)
        mean_k, below_k, above_k, unfamiliar = (
            np.interp(series.time_s, hours.time_s, values)
            for values in (hourly.mean_k, hourly.below_k, hourly.above_k, hourly.unfamiliar)
        )
        further_below_k, further_above_k = self.extrapolation_margins_k(series, physics)
        below_k, above_k = below_k + further_below_k, above_k + further_above_k
        # Sun, wind and an enclosure act through the oil, so both temperatures take the correction.
        split_k = 1.0 if fitted.gradient_fitted else gradient_margin_k(physics) + 1
        oil_k, hot_spot_k = (0.0, split_k) if fitted.target == "top_oil_c" else (split_k, 0.0)
        estimate = Estimate(
            # A slow winding gauge makes the fit give the oil too much of the rise.
            Band(physics.top_oil_c + mean_k, below_k + 3 * oil_k, above_k + oil_k),
            Band(physics.hot_spot_c + mean_k, below_k + hot_spot_k, above_k + hot_spot_k),
            physics.hot_spot_c,
            unfamiliar,
        )
        if not use_top_oil or (oil_c := series.columns.get("top_oil_c")) is None:
            return estimate
        # A fit to the hot spot alone cannot tell the winding's share of the rise, but the heat run can.
        unit = self.unit if fitted.gradient_fitted else fitted.nameplate
        return from_measured_oil(estimate, fitted.run(series, unit, oil_c, stepping, start), oil_c)

    def extrapolation_margins_k(self, series: Series, physics: Temperatures) -> tuple[Array, Array]:
        """Widen the interval below and above, where load or rise is higher than any that the fit has seen."""
        fitted = self.fit.physics
        target_c: Array = getattr(physics, fitted.target)
        beyond_k = (target_c - fitted.ambient_c(series) - self.fit.highest_rise_k).clip(0)
        margin_k = _EXTRAPOLATION_SHARE * beyond_k
        # A heavy load counts at once: a slow fit would hide its first hours.
        overload = np.abs(series.need("load_pu")) / max(self.fit.highest_load_pu, 0.01) - 1
        weight = np.maximum(beyond_k / _FAR_BEYOND_K, overload / _FAR_BEYOND_SHARE).clip(0, 1)
        if not weight.any():
            return margin_k, margin_k
        # Light loads say little about heavy ones, so the interval comes to hold the heat run's view too.
        other_view_c = getattr(fitted.run(series, fitted.nameplate), fitted.target)
        difference_k = weight * (other_view_c - target_c)
        return np.maximum(margin_k, -difference_k), np.maximum(margin_k, difference_k)
