"""Temperatures along a series, and the life that they cost."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trafolens.records.nameplate import Paper
from trafolens.thermal.model.conformal import adapted
from trafolens.thermal.model.estimate import Band, Estimate, HeatRunModel, ThermalModel
from trafolens.thermal.operation.sharing import balance_warnings
from trafolens.thermal.physics.ageing import ageing_rate, ieee_acceleration
from trafolens.thermal.physics.blocks import blocks
from trafolens.thermal.physics.iec import Array, StartState, Stepping
from trafolens.thermal.series.cleaning import Series
from trafolens.thermal.series.screening import Flags

_NAMEPLATE_WARNING = (
    "The constants are a heat run's and the interval is assumed. Real units often run hotter: "
    "fit a model to measurements."
)
_THREE_WINDINGS_WARNING = (
    "The constants are a heat run's and the interval is assumed. Real units often run hotter, and no "
    "measurements have checked three windings: send a measured top oil if there is one."
)
UNKNOWN_TAP_WARNING = "Where the tap position is not known, the hottest tap is assumed."
_BUBBLES_C = 140
_NOTABLE_K = 8


@dataclass(frozen=True)
class Simulation:
    """A model's run along a series. Arrays have a value for each row of `series`."""

    source: ThermalModel
    series: Series
    estimate: Estimate

    @cached_property
    def best_hot_spot_c(self) -> Array:
        """The hot spot as measured where it was, and as calculated elsewhere. Ageing follows it."""
        measured_c, calculated_c = self.series.columns.get("hot_spot_c"), self.estimate.hot_spot.mean_c
        return (
            calculated_c if measured_c is None else np.where(np.isnan(measured_c), calculated_c, measured_c)
        )

    @cached_property
    def loss_of_life_h(self) -> float:
        """The life used by IEC 60076-7, gaps included."""
        return self._aged_h(ageing_rate, self.best_hot_spot_c)

    @cached_property
    def loss_of_life_high_h(self) -> float:
        """The life used at the interval's upper edge, if every gap was as hot as the hottest reading."""
        band, seen_h, unseen_h, highest_rate = self.estimate.hot_spot, 0.0, 0.0, 0.0
        for rows in blocks(len(self.series)):
            upper_c = np.maximum(self.best_hot_spot_c[rows], band.mean_c[rows] + band.above_k[rows])
            rate = ageing_rate(upper_c, self.source.unit.paper)
            hours, unseen = _hours(self.series, rows), self.series.unseen[rows]
            highest_rate, unseen_h = max(highest_rate, rate.max()), unseen_h + hours[unseen].sum()
            hours[unseen] = 0
            seen_h += (rate * hours).sum()
        return max(float(seen_h + highest_rate * unseen_h), self.loss_of_life_h)

    @cached_property
    def ieee_loss_of_life_h(self) -> float:
        """The life used by IEEE C57.91."""
        return self._aged_h(ieee_acceleration, self.best_hot_spot_c)

    @property
    def winding_loss_of_life_h(self) -> dict[str, float]:
        """The life used by each of three windings, from its calculated hot spot."""
        return {
            name: self._aged_h(ageing_rate, hot_spot_c)
            for name, hot_spot_c in self.estimate.windings_c.items()
        }

    def life_used_h(self) -> Array:
        """Return the life used in the interval that ends at each row."""
        return weighted_hours(self.series, ageing_rate(self.best_hot_spot_c, self.source.unit.paper))

    def _aged_h(self, rate_at: Callable[[Array, Paper], Array], hot_spot_c: Array) -> float:
        paper, series = self.source.unit.paper, self.series
        if series.in_long_gap.any():
            return float(weighted_hours(series, rate_at(hot_spot_c, paper)).sum())
        parts_h = (rate_at(hot_spot_c[rows], paper) * _hours(series, rows) for rows in blocks(len(series)))
        return float(sum(map(np.sum, parts_h)))

    def warnings(self) -> list[str]:
        """Say what a reader must know before trusting the figures."""
        found = model_warnings(self.source, self.series)
        if unseen := np.count_nonzero(self.series.unseen):
            found.append(
                f"Gaps or frozen values touch {unseen:,} of {len(self.series):,} readings, so the loss of "
                "life is an estimate; its high figure takes those hours as the hottest."
            )
        elif any(issue.kind in ("no_time", "conflict") for issue in self.series.quality.issues):
            found.append("Rows were left out or merged, so ageing may be too low.")
        if (step_h := self.series.quality.usual_step_s / 3600) > 1.5:
            found.append(f"Readings are {step_h:.3g} h apart. Peaks between them would add to the ageing.")
        unfamiliar = self.estimate.unfamiliar
        if unfamiliar is not None and (outside := np.count_nonzero(unfamiliar > 0.5)):
            found.append(
                f"{outside:,} of {len(self.series):,} readings lie outside the range that the model was "
                "fitted on. There it falls back toward the physics, with a wider interval."
            )
        if (peak_c := self.best_hot_spot_c.max()) > self.estimate.hot_spot.mean_c.max() + _NOTABLE_K:
            found.append(
                f"The measured hot spot peaks at {peak_c:.0f} °C, above the calculated one. Ageing follows "
                "the measurement. Run the cooling check."
            )
        if (shortfall_k := self.estimate.hot_spot.mean_c.mean() - self.best_hot_spot_c.mean()) > _NOTABLE_K:
            found.append(
                f"The measured hot spot lies {shortfall_k:.0f} K below the calculated one. Ageing follows "
                "the measurement, so check the sensor."
            )
        if peak_c > _BUBBLES_C:
            found.append(f"The hot spot reaches {peak_c:.0f} °C. Above {_BUBBLES_C} °C gas bubbles may form.")
        return found


def lacks_taps(source: ThermalModel, series: Series) -> bool:
    """Tell whether losses that vary with the tap had to be guessed."""
    return bool(source.unit.tap_losses and np.isnan(series.columns.get("tap_position", np.nan)).any())


def model_warnings(source: ThermalModel, series: Series) -> list[str]:
    """Say what the model had to assume."""
    found = []
    if isinstance(source, HeatRunModel):
        found.append(_THREE_WINDINGS_WARNING if source.three_windings else _NAMEPLATE_WARNING)
    found += balance_warnings(source, series.columns)
    return found + [UNKNOWN_TAP_WARNING] * lacks_taps(source, series)


def simulate(
    source: ThermalModel, series: Series, stepping: Stepping = "exact", start: StartState | None = None
) -> Simulation:
    """Run a model along a series. A measured hot spot adapts the interval, and never the estimate itself."""
    estimate = source.estimate(series, stepping=stepping, start=start)
    if "hot_spot_c" in series.columns:
        measured_c = np.where(series.in_long_gap, np.nan, series.columns["hot_spot_c"])
        estimate = replace(estimate, hot_spot=adapted(estimate.hot_spot, series.time_s, measured_c))
    if (gap := series.in_long_gap).any():
        estimate = replace(
            estimate, top_oil=_opened(estimate.top_oil, gap), hot_spot=_opened(estimate.hot_spot, gap)
        )
    return Simulation(source, series, estimate)


def _opened(band: Band, gap: Flags) -> Band:
    """Widen the interval in long gaps to all that the series has shown."""
    below_k, above_k = band.mean_c - band.lower_c.min(), band.upper_c.max() - band.mean_c
    return Band(band.mean_c, np.where(gap, below_k, band.below_k), np.where(gap, above_k, band.above_k))


def _hours(series: Series, rows: slice) -> Array:
    """Return the length of the interval that ends at each of these rows."""
    time_s = series.time_s[rows]
    hours = np.empty(len(time_s))
    np.subtract(time_s[1:], time_s[:-1], out=hours[1:])
    hours[:1] = time_s[0] - series.time_s[rows.start - 1] if rows.start else 0
    hours /= 3600
    return hours


def weighted_hours(series: Series, rate: Array) -> Array:
    """Multiply each interval's hours by a rate. A long gap takes the mean rate of the days around it.

    The reading that ends a gap says little about it: it may be a cold night's, or a peak's.
    """
    hours, gap = _hours(series, slice(None)), series.in_long_gap
    if gap.any() and (seen_h := np.where(gap, 0, hours).cumsum())[-1] > 0:
        used_h = np.where(gap, 0, hours * rate).cumsum()
        # Measured along the observed hours, so that neighbouring gaps do not count.
        reach_h = np.maximum(24, np.bincount(gap_id := (~gap).cumsum()[gap], hours[gap])[gap_id])
        early_h, late_h = (seen_h[gap] - reach_h).clip(0), (seen_h[gap] + reach_h).clip(max=seen_h[-1])
        rate = rate.copy()
        rate[gap] = (np.interp(late_h, seen_h, used_h) - np.interp(early_h, seen_h, used_h)) / (
            late_h - early_h
        )
    hours *= rate
    return hours
