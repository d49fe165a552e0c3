"""Fitting a unit's knee and air-core reactance to its closings, and saying what they leave open."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from trafolens.errors import InputError
from trafolens.inrush.calibration.closings import closings_of
from trafolens.inrush.calibration.posterior import Posterior, peak_error_pu, posterior_of, quantiles
from trafolens.inrush.calibration.requests import CalibrationRequest
from trafolens.inrush.calibration.results import Calibration, Estimate, FittedClosing, OpenPoint, UsedClosing
from trafolens.inrush.physics.circuit import Circuit
from trafolens.inrush.physics.fluxes import USUAL_FLUX_ERROR_PU
from trafolens.inrush.physics.simulator import peaks_pu
from trafolens.inrush.physics.unit import Unit, unit_of
from trafolens.readers.comtrade.record import Record

_RANGE = (0.05, 0.5, 0.95)
_DEVIATIONS_IN_RANGE = 3.29
_REVERSED_ODDS = 300
_OPEN_KNEE_PU, _OPEN_AIR_CORE_RATIO, _SCATTER_PU = 0.1, 1.3, 0.08


def calibrate(request: CalibrationRequest, load: Callable[[str], Record]) -> Calibration:
    """Fit the core. `load` gives the record that a closing's `record` or `opening_record` stands for."""
    unit, share = unit_of(request.transformer), request.peak_error_percent / 100
    before, closings = unit.circuit, closings_of(request, unit.circuit, load)
    posterior = posterior_of(before, closings, share)
    if posterior.reversed_odds > _REVERSED_ODDS:
        raise InputError(
            "These peaks fit far better with every flux's sign reversed, or every angle 180° later. "
            "Check the polarity of the voltage transformers, and that 0° is phase a's rising zero. Phases "
            "named in another order, or a wrong current transformers' ratio, can look the same.",
            "closings",
        )
    knees_pu, slopes_pu, probability = posterior.knee_flux_pu, posterior.saturated_x_pu, posterior.probability
    knee_pu = quantiles(knees_pu, probability.sum(1), _RANGE)
    slope_pu = quantiles(slopes_pu, probability.sum(0), _RANGE)
    # A higher knee goes with a steeper slope, so the slope is taken for the knee that was chosen.
    chosen = np.abs(knees_pu - knee_pu[1]).argmin()
    slope_pu[1] = quantiles(slopes_pu, probability[chosen], [0.5]).item()
    slope_pu[0], slope_pu[2] = slope_pu.min(), slope_pu.max()
    likely = probability > 1e-4 * probability.max()
    low_pu, usual_pu, high_pu = np.transpose(
        [quantiles(grid[likely], probability[likely], _RANGE) for grid in posterior.probe_peaks_pu]
    )
    loop_x_pu = before.source_x_pu + before.winding_x_pu + slope_pu[1]
    fitted = before.model_copy(
        update={
            "knee_flux_pu": round(float(knees_pu[chosen]), 4),
            "saturated_x_pu": round(float(slope_pu[1]), 5),
            # Small peaks feel the knee alone, and large ones the slope too.
            "saturation_error_pu": round(
                min(
                    float(max(np.ptp(knee_pu), loop_x_pu * (high_pu - low_pu).max()) / _DEVIATIONS_IN_RANGE),
                    1,
                ),
                4,
            ),
            "source_is_assumed": not unit.knows_source,
        }
    )
    knee = _estimate(knee_pu[0], fitted.knee_flux_pu, knee_pu[2], before.knee_flux_pu)
    air_core = _estimate(*(before.winding_x_pu + np.append(slope_pu, before.saturated_x_pu)))
    compared = [_compared(closing, before, fitted, share) for closing in closings]
    _check_most_explained(compared)
    return Calibration(
        transformer=fitted,
        knee_flux_pu=knee,
        air_core_x_pu=air_core,
        prediction_error_percent=round(np.median(50 * (high_pu - low_pu) / np.maximum(usual_pu, 0.1)), 1),
        left_open=[*_about_values(knee, air_core, posterior), *_about_closings(compared, posterior, unit)],
        closings=compared,
        assumed=[a for a in unit.assumed if a.field not in ("knee_flux_pu", "air_core_x_pu")],
    )


def _estimate(low: float, value: float, high: float, before: float) -> Estimate:
    return Estimate(
        value=round(value, 4),
        low=round(min(low, value), 4),
        high=round(max(high, value), 4),
        before=round(before, 4),
    )


def _compared(closing: UsedClosing, before: Circuit, fitted: Circuit, share: float) -> FittedClosing:
    voltage = {"voltage_pu": closing.voltage_pu or before.voltage_pu}
    instants_deg = np.add(closing.closing_angle_deg, closing.pole_delay_deg)
    before_pu, fitted_pu = (
        peaks_pu(circuit.model_copy(update=voltage), closing.residual_flux_pu, instants_deg).item()
        for circuit in (before, fitted)
    )
    loop_x_pu = fitted.source_x_pu + fitted.winding_x_pu + fitted.saturated_x_pu
    error_pu = peak_error_pu(closing, share, USUAL_FLUX_ERROR_PU, loop_x_pu).item()
    return FittedClosing(
        **dict(closing),
        peak_before_pu=round(before_pu, 4),
        peak_fitted_pu=round(fitted_pu, 4),
        is_explained=abs(fitted_pu - closing.peak_current_pu) < 3 * error_pu,
    )


def _misses(closings: Sequence[FittedClosing]) -> list[str]:
    return [
        f"closing {number} drew {c.peak_current_pu:.2f} pu against {c.peak_fitted_pu:.2f} pu"
        for number, c in enumerate(closings, 1)
        if not c.is_explained
    ]


def _check_most_explained(closings: Sequence[FittedClosing]) -> None:
    if 2 * len(misses := _misses(closings)) >= len(closings):
        raise InputError(
            f"No core explains these closings. With the best one, {'; '.join(misses[:3])}. Check the phases' "
            "order, the fluxes, the vector group, the current transformers' ratio, and that peaks are per "
            "unit of the peak of rated current.",
            "closings",
        )


def _about_values(knee: Estimate, air_core: Estimate, posterior: Posterior) -> Iterator[OpenPoint]:
    if knee.high - knee.low > _OPEN_KNEE_PU:
        message = f"The knee may lie anywhere from {knee.low:.2f} to {knee.high:.2f} pu. "
        yield OpenPoint(code="knee", message=f"{message}Closings that only just saturate would narrow that.")
    if air_core.high > _OPEN_AIR_CORE_RATIO * air_core.low:
        message = (
            f"The air-core reactance may lie anywhere from {air_core.low:.3f} to {air_core.high:.3f} pu. "
        )
        message += "It takes both small and large peaks to narrow that, but do not close badly on purpose."
        yield OpenPoint(code="air_core", message=message)
    if posterior.probability[2:-2, 2:-2].sum() < 0.8:
        message = "The fit presses against the end of its range, so something else is probably wrong: "
        yield OpenPoint(
            code="at_limit", message=f"{message}the rating, the source, the voltage or the scale."
        )


def _about_closings(
    closings: Sequence[FittedClosing], posterior: Posterior, unit: Unit
) -> Iterator[OpenPoint]:
    distinct = {(*c.residual_flux_pu, c.closing_angle_deg, *c.pole_delay_deg) for c in closings}
    if len(distinct) < 3:
        message = "Two values can be fitted to almost any two closings, so nothing checks these. Add a third."
        yield OpenPoint(code="unchecked", message=message)
    elif posterior.further_error_pu > _SCATTER_PU:
        message = (
            f"The peaks scatter as if the fluxes were about {posterior.further_error_pu:.2f} pu further "
        )
        yield OpenPoint(code="scatter", message=f"{message}off than stated. Allow for that in the advice.")
    if misses := _misses(closings):
        message = f"Even the fitted core does not explain all: {'; '.join(misses)}. Check or remove it."
        yield OpenPoint(code="unexplained", message=message)
    if not unit.knows_source:
        message = "The fault level is assumed, and peaks cannot tell it from the air-core reactance. "
        yield OpenPoint(
            code="source", message=f"{message}The fit holds on this source only, and gives no dip."
        )
    if any(c.channels for c in closings):
        message = (
            "A record does not show for certain whether its current transformers saturated, which would "
        )
        yield OpenPoint(code="instruments", message=f"{message}make the core look milder than it is.")
    drawn_pu = [c.peak_current_pu for c in closings]
    message = f"Only the knee and the air-core reactance are fitted, to peaks of {min(drawn_pu):.2f} to "
    message += (
        f"{max(drawn_pu):.2f} pu. They take up any error in the rest of the circuit or in the scale of "
    )
    yield OpenPoint(code="not_fitted", message=f"{message}the fluxes, and the ranges leave that out.")
