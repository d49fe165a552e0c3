"""The thermal recipe: fit the physics, learn its residual, then learn to forecast.

It runs twice. A rehearsal without the last fifth of the hours gives the metrics and the comparison with the
active version. The published model then learns from all, since the newest weeks say most about the unit.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from trafolens.errors import InputError
from trafolens.registry.bundle import Bundle, case_hash
from trafolens.registry.gate import Comparison
from trafolens.schema import ModelRef
from trafolens.thermal.model.conformal import MISS_EACH_SIDE
from trafolens.thermal.model.features import RANGE_COLUMNS, SWING_COLUMN
from trafolens.thermal.model.fitted import MODES, Fit, Target
from trafolens.thermal.model.forecast_features import Timeline, head_index
from trafolens.thermal.model.hourly import HOUR_S
from trafolens.thermal.model.kind import KIND, ThermalParams
from trafolens.thermal.model.predictor import FittedUnit
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.series.cleaning import Series
from trafolens.thermal.series.intake import read_series
from trafolens_training.export import export_onnx
from trafolens_training.run import Progress, Run, Trained
from trafolens_training.thermal.forecaster import train_forecaster
from trafolens_training.thermal.physics import fit_physics
from trafolens_training.thermal.scores import score_unit
from trafolens_training.thermal.sensor import train_sensor

_LEAST_HOURS = 120
_MOST_YEARS = 5
_WORST_MAE_K = 6.0
_DAYS_TO_COMPARE = 7
_REPORTED = ("top_oil_rise_k", "hot_spot_gradient_k", "loss_ratio", "x", "y", "tau_oil_min")


def train(run: Run[ThermalParams]) -> Trained:
    """Fit one unit to an uploaded table of its readings."""
    params = run.params
    run.progress(0, "reading")
    series = read_series(run.dataset_file.read_bytes(), params, params.transformer)
    series = series.since(series.time_s[-1] - _MOST_YEARS * 8766 * HOUR_S)
    series.need("load_pu")
    if params.transformer.tap_losses:
        series.need("tap_position")
    target, measured_s = _target(series)
    cut_s = measured_s[len(measured_s) * 4 // 5]

    early = series.part(slice(int(np.searchsorted(series.time_s, cut_s))))
    rehearsed = _learn(
        early, target, params, lambda share, stage: run.progress(0.3 * share, f"rehearsal: {stage}"), 24
    ).unit()
    scores = score_unit(rehearsed, series, cut_s)
    files = fit_unit(series, target, params, lambda share, stage: run.progress(0.3 + 0.68 * share, stage))
    fit = Fit.model_validate_json(files["fit.json"])
    days = _day_hashes(series, target)
    return Trained(
        files=files,
        metrics={
            "target": target,
            "measured_hours": len(measured_s),
            "highest_load_pu": round(fit.highest_load_pu, 3),
            "horizon_h": fit.horizon_h,
            **{f"held_out_{name}": round(value, 3) for name, value in scores.items()},
            **{f"fitted_{name}": round(getattr(fit.physics.unit, name), 2) for name in _REPORTED},
            "fitted_offset_k": round(fit.physics.offset_k, 2),
            "ignored_columns": list(series.ignored_columns),
            "data_issues": [f"{i.kind} in {i.column}, {i.count}: {i.message}" for i in series.quality.issues],
        },
        data_credit="The uploaded data set.",
        case_hashes=list(days.values()),
        failed_checks=_failed_checks(fit, scores),
        comparison=_compare(rehearsed, run.active, series, cut_s, days) if run.active else None,
    )


@dataclass(frozen=True)
class _Learned:
    """The physics and both networks, with realistic inputs of each."""

    fit: Fit
    sensor: torch.nn.Module
    forecaster: torch.nn.Module
    sensor_inputs: dict[str, torch.Tensor]
    forecast_inputs: dict[str, torch.Tensor]

    def unit(self) -> FittedUnit:
        """Run the networks in torch, since exporting them takes longer than training them."""
        graphs = (partial(_run, module.eval()) for module in (self.sensor, self.forecaster))
        return FittedUnit(ModelRef("rehearsal", "0"), self.fit, *graphs)


def _run(module: torch.nn.Module, *inputs: np.ndarray) -> list[np.ndarray]:
    with torch.no_grad():
        return [module(*map(torch.tensor, inputs)).numpy()]


def fit_unit(series: Series, target: Target, params: ThermalParams, progress: Progress) -> dict[str, bytes]:
    """Fit the physics and both networks to a whole series, and return a version's files."""
    learned = _learn(series, target, params, progress, params.horizon_h)
    progress(0.75, "exporting")
    return {
        "fit.json": learned.fit.model_dump_json().encode(),
        "model.onnx": export_onnx(learned.sensor, learned.sensor_inputs, ["residual_k"]),
        "forecast.onnx": export_onnx(learned.forecaster, learned.forecast_inputs, ["correction_k"]),
    }


def _learn(
    series: Series, target: Target, params: ThermalParams, progress: Progress, most_horizon_h: int
) -> _Learned:
    def stage(share: float, name: str) -> Callable[[], None]:
        return lambda: progress(share, name)

    torch.manual_seed(params.seed)
    physics = fit_physics(params.transformer, series, target, stage(0, "fitting the physics"))
    hours = physics.hours(series, physics.run(series))
    seen = ~np.isnan(hours.residual_k)
    sensor, unseen_k = train_sensor(hours, stage(0.1, "learning the residual"))
    horizon_h = min(params.horizon_h, most_horizon_h, max(int(seen.sum()) // 8, 1))
    modes = sorted({mode | physics.always_known for mode in range(MODES)})
    timelines = [Timeline(physics, hours, unseen_k, mode) for mode in modes]
    forecaster = train_forecaster(timelines, horizon_h, stage(0.3, "learning to forecast"))

    # A few wild hours must not make their whole range count as seen.
    low, high = np.quantile(hours.features[seen, :RANGE_COLUMNS], [0.001, 0.999], axis=0)
    below_k, above_k = np.abs(np.quantile(hours.residual_k[seen], [MISS_EACH_SIDE, 1 - MISS_EACH_SIDE]))
    fit = Fit(
        physics=physics,
        seen_low=low.tolist(),
        seen_high=high.tolist(),
        least_swing_k=float(np.quantile(hours.features[seen, SWING_COLUMN], 0.001)),
        # Assumed: the physics does worse where it was not fitted.
        physics_below_k=1.5 * below_k + 1,
        physics_above_k=1.5 * above_k + 1,
        highest_load_pu=float(high[0]) ** 0.5,
        highest_rise_k=float(high[2]),
        horizon_h=horizon_h,
        time_zone=params.time_zone,
    )
    origin = np.flatnonzero(seen[:-horizon_h])[-64:]
    ahead_h = np.arange(len(origin)) % horizon_h + 1
    forecast_inputs = {
        "features": torch.from_numpy(timelines[0].features(origin, ahead_h)),
        "head": torch.from_numpy(head_index(modes[0], ahead_h)),
    }
    return _Learned(
        fit, sensor, forecaster, {"features": torch.from_numpy(hours.features[-256:])}, forecast_inputs
    )


def _target(series: Series) -> tuple[Target, Array]:
    """Choose the measured column, and return the hours in which it was measured."""
    hours_s: dict[Target, Array] = {}
    for name in ("hot_spot_c", "top_oil_c"):
        usable = ~np.isnan(series.columns.get(name, np.nan)) & ~series.in_long_gap
        hours_s[name] = np.unique(series.time_s[usable] // HOUR_S) * HOUR_S
    target: Target = (
        "hot_spot_c" if 2 * len(hours_s["hot_spot_c"]) > len(hours_s["top_oil_c"]) else "top_oil_c"
    )
    if len(hours_s[target]) < _LEAST_HOURS:
        raise InputError(
            f"It has {len(hours_s[target])} hours with load and a measured hot_spot_c or top_oil_c. Training "
            f"needs {_LEAST_HOURS}, and is best with a year.",
            "dataset",
        )
    return target, hours_s[target]


def _day_hashes(series: Series, target: Target) -> dict[int, str]:
    measured = ~np.isnan(series.columns[target])
    days, firsts = np.unique(series.time_s[measured] // (24 * HOUR_S), return_index=True)
    readings_c = series.columns[target][measured][firsts]
    return {
        int(day): case_hash(f"{day:.0f} {c:.1f}".encode()) for day, c in zip(days, readings_c, strict=True)
    }


def _failed_checks(fit: Fit, scores: dict[str, float]) -> list[str]:
    fitted, failed = fit.physics, []
    if fitted.fixed_ambient_c is None and scores["mae_k"] > _WORST_MAE_K:
        failed.append(
            f"Its held-out error is {scores['mae_k']:.1f} K, over {_WORST_MAE_K:g} K. Look for a failing "
            "sensor or a change of cooling in the data."
        )
    rises_k = [unit.top_oil_rise_k + unit.hot_spot_gradient_k for unit in (fitted.unit, fitted.nameplate)]
    if fitted.fixed_ambient_c is None and rises_k[0] < 0.4 * rises_k[1]:
        failed.append(
            f"Its rated rise is {rises_k[0]:.0f} K, far below the heat run's {rises_k[1]:.0f} K. Check the "
            "load's unit and the sensor."
        )
    return failed


def _compare(
    candidate: FittedUnit, active: Bundle, series: Series, cut_s: float, days: dict[int, str]
) -> Comparison | None:
    target, known = candidate.fit.physics.target, set(active.manifest.case_hashes)
    day = series.time_s // (24 * HOUR_S)
    new = np.isin(day, [number for number, digest in days.items() if digest not in known])
    rows = new & (series.time_s >= cut_s) & ~np.isnan(series.columns[target]) & ~series.in_long_gap
    # The active version may need a column that this data set lacks.
    with suppress(InputError):
        ours_k, theirs_k = (
            np.abs(unit.estimate(series, use_top_oil=False).band(target).mean_c - series.columns[target])[
                rows
            ]
            for unit in (candidate, KIND.load(active))
        )
        scores = [float(errors_k.sum() / max(rows.sum(), 1)) for errors_k in (ours_k, theirs_k)]
        return Comparison("MAE [K]", scores[0], scores[1], False, len(np.unique(day[rows])), _DAYS_TO_COMPARE)
    return None
