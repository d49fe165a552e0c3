"""Remaining life: a particle filter on the paper's degree of polymerisation (DP).

A particle is one possible unit: its chemistry, water, oxygen and temperature errors, and the scission 1/DP
that these have caused. Laboratory results weight the particles, which then run on into the future.
"""

import math
from dataclasses import dataclass, fields
from datetime import date
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from trafolens.errors import InputError
from trafolens.thermal.life.case import (
    HORIZON_YEARS,
    LifeCase,
    LifeOutlook,
    PaperResult,
    RemainingLife,
    Spread,
)
from trafolens.thermal.life.notes import Exposure, assumptions, exposure_of, warnings
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.physics.paper import FURAN_FALL, GAS_CONSTANT, KINETICS, WATER_PCT, ZERO_C_K

# Single precision, which doubles the speed.
Floats = NDArray[np.floating[Any]]

_PARTICLES = 2048
_STEP_YEARS = 2.5
_OUTLOOK_YEARS = np.array(
    [0, 1, 2, 3.5, 5, 7.5, 10, 12.5, 15, 20, 25, 30, 35, 40, 50, 60, 70, 85, HORIZON_YEARS]
)
_REPORTED_YEARS = (0, 1, 2, 5, 10, 15, 20, 30, 40, 50)
_IS_REPORTED = np.isin(_OUTLOOK_YEARS, _REPORTED_YEARS)
_PERCENTILES = np.array([0.05, 0.5, 0.95])
_YEAR_H = 8766
# The spreads below are engineering assumptions; no run-to-failure data was at hand to fit them.
_MODEL_ERROR_SD = 0.45
_DRIFT_SD_PER_ROOT_YEAR = 0.05
_ACTIVATION_SD = 0.06
_FURAN_SD_DECADES = 0.15
# Less than this shows only that there is little.
_FURAN_DETECTED_PPM = 0.05
_LOG_DP_SD = 0.15
_LOAD_EXPONENT = 1.6
# Scission levels off in very old paper, so a lower figure would mean nothing.
_LEAST_DP = 100


@dataclass
class _Particles:
    """The causes, which are standard normal but for a uniform `oxygen`, and the state."""

    activation: Floats
    sensor: Floats
    unrecorded: Floats
    water: Floats
    oxygen: Floats
    log_rate: Floats
    scission: Floats
    furan_offset: Floats

    def take(self, chosen: NDArray[np.intp]) -> "_Particles":
        return _Particles(*(getattr(self, field.name)[chosen] for field in fields(self)))


@cache
def _draws() -> tuple[Floats, Floats, Floats, Array]:
    """Draw once: every case then gets the same answer each time, and pays for no random numbers."""
    generator = np.random.default_rng(0)
    # Furan may show a rate far from the prior's, such as a hidden hot spot's. So the model error is drawn
    # wider than its heavy-tailed prior, and weighted back.
    share = (np.arange(_PARTICLES) + 0.5) / _PARTICLES
    error = np.sinh(6.4 * share - 2.9)
    log_weight = -2.5 * np.log1p(error**2 / 4) + 0.5 * np.log1p(error**2)
    causes, drift = (generator.standard_normal((rows, _PARTICLES), dtype=np.float32) for rows in (6, 256))
    causes[4] = ndtr(causes[4])
    return causes, drift, (_MODEL_ERROR_SD * error).astype(np.float32), log_weight


def remaining_life(case: LifeCase, as_of: date) -> RemainingLife:
    """Track the paper from its first day to `as_of`, and on to the end DP."""
    age_years = _checked_age(case, as_of)
    exposure = exposure_of(case, as_of)
    results = sorted(case.results, key=lambda result: result.sampled_on)
    result_years = [_years(case.in_service, result.sampled_on) for result in results]
    past_years = np.unique([*np.arange(0, age_years, _STEP_YEARS), *result_years, age_years])
    causes, drift, model_error, log_weight = _draws()
    new_dp = 1000 * np.exp(0.1 * causes[5])
    particles = _Particles(*(*causes[:5], model_error, 1 / new_dp, np.zeros_like(new_dp)))
    offset_variance = KINETICS[exposure.paper].furan_offset_sd ** 2
    done, most_furan_ppm, worst_fit = 0, 0.0, 0.0

    def advance(knots_years: Array, equivalent_c: Array, unrecorded: Array) -> Floats:
        noise = drift.take(np.arange(done, done + len(equivalent_c)), axis=0, mode="wrap")
        return _advance(particles, case, exposure, age_years, knots_years, equivalent_c, unrecorded, noise)

    past_c, past_unrecorded = exposure.steps(past_years)
    for years, result in [*zip(result_years, results, strict=True), (age_years, None)]:
        if (stop := int(np.searchsorted(past_years, years))) > done:
            advance(past_years[done : stop + 1], past_c[done:stop], past_unrecorded[done:stop])
            done = stop
        if result is None:
            break
        log_likelihood, offset_variance = _weigh(particles, result, exposure, offset_variance, most_furan_ppm)
        most_furan_ppm = max(most_furan_ppm, result.furan_ppm or 0)
        worst_fit = min(worst_fit, float(np.log(_normalised(log_weight) @ np.exp(log_likelihood) + 1e-300)))
        log_weight = log_weight + log_likelihood
        weight = _normalised(log_weight)
        if 1 / (weight @ weight) < _PARTICLES / 8:
            chosen = np.searchsorted(weight.cumsum(), (np.arange(_PARTICLES) + 0.5) / _PARTICLES)
            particles, log_weight = particles.take(chosen), np.zeros(_PARTICLES)

    today = particles.scission
    middle_years = (_OUTLOOK_YEARS[1:] + _OUTLOOK_YEARS[:-1]) / 2
    growth = (1 + case.load_growth_pct_per_year / 100) ** np.minimum(middle_years, case.load_growth_years)
    rise_k = max(exposure.typical_c - case.mean_ambient_c, 0)
    future_c = np.minimum(exposure.typical_c + rise_k * (growth**_LOAD_EXPONENT - 1), 250)
    path = np.vstack([today, advance(age_years + _OUTLOOK_YEARS, future_c, np.ones(len(future_c)))])

    weight = _normalised(log_weight)
    reported = path[_IS_REPORTED]
    worn_out = np.minimum((reported >= 1 / case.end_dp) @ weight, 1).tolist()
    dps = np.maximum(_percentiles(1 / reported, weight), _LEAST_DP)
    outlook = [
        LifeOutlook(years=years, dp=_spread(dp, 0), end_of_life_probability=round(share, 3))
        for years, dp, share in zip(_REPORTED_YEARS, dps, worn_out, strict=True)
    ]
    remaining = _spread(_percentiles(_years_to(1 / case.end_dp, path)[None], weight)[0], 1)
    return RemainingLife(
        as_of=as_of,
        remaining_years=remaining,
        dp=outlook[0].dp,
        outlook=outlook,
        evidence=exposure.evidence,
        assumptions=assumptions(case, exposure),
        warnings=warnings(case, exposure, remaining, surprised=worst_fit < -4),
    )


def _years(start: date, end: date) -> float:
    return (end - start).days / 365.25


def _checked_age(case: LifeCase, as_of: date) -> float:
    if not 0 <= (age_years := _years(case.in_service, as_of)) <= 130:
        raise InputError(f"It must lie within 130 years before {as_of}.", "in_service")
    for index, result in enumerate(case.results):
        if not case.in_service <= result.sampled_on <= as_of:
            raise InputError(f"It must lie between in_service and {as_of}.", f"results.{index}.sampled_on")
    for index, period in enumerate(case.history):
        if not case.in_service <= period.start <= as_of:
            raise InputError(f"It must lie between in_service and {as_of}.", f"history.{index}.start")
    return age_years


def _advance(
    particles: _Particles,
    case: LifeCase,
    exposure: Exposure,
    age_years: float,
    knots_years: Array,
    equivalent_c: Array,
    unrecorded: Array,
    noise: Floats,
) -> Floats:
    """Age the particles from the first knot to the last, and return the scission at each later one."""

    def by_step(values: Array) -> Floats:
        return values.astype(np.float32)[:, None]

    kinetics = KINETICS[exposure.paper]
    length_years, middle_years = knots_years[1:] - knots_years[:-1], (knots_years[1:] + knots_years[:-1]) / 2
    # Paper is dried to 0.5 % and gathers water with age: by default 1.5 % at 30 years, give or take.
    wetting, water_sd = (0.5 + middle_years / 30, 0.35)
    if case.water_pct is not None:
        wetting, water_sd = np.where(
            middle_years < age_years,
            0.5 + (case.water_pct - 0.5) * middle_years / max(age_years, 0.1),
            case.water_pct + (middle_years - age_years) / 30,
        ), 0.2  # fmt: skip
    log_water = np.minimum(by_step(np.log(wetting)) + water_sd * particles.water, 1.8)
    drier, wetter = _water_exponents(kinetics.wet_a_per_h)
    log_water -= math.log(WATER_PCT[1])
    log_a = (
        math.log(kinetics.wet_a_per_h[1]) + drier * log_water + (wetter - drier) * np.maximum(log_water, 0)
    )

    hot_spot_k = by_step(equivalent_c + ZERO_C_K) + exposure.history_sd_k * particles.sensor
    hot_spot_k += by_step(exposure.typical_sd_k * unrecorded) * particles.unrecorded
    # The constants come from ovens near 110 °C, so an error in E grows with the distance from there.
    coldness = (1 / hot_spot_k - 1 / 383) * (1 + _ACTIVATION_SD * particles.activation) + 1 / 383
    wet = np.exp(log_a - kinetics.wet_e_j_per_mol / GAS_CONSTANT * coldness)
    air = kinetics.air_a_per_h * np.exp(-kinetics.air_e_j_per_mol / GAS_CONSTANT * coldness)
    least, most = {"sealed": (0.0, 0.1), "free": (0.2, 0.8), None: (0.0, 0.6)}[case.breathing]
    air *= least + (most - least) * particles.oxygen

    log_rate = particles.log_rate + _running_sum(by_step(_DRIFT_SD_PER_ROOT_YEAR * length_years**0.5) * noise)
    path = particles.scission + _running_sum((wet + air) * np.exp(log_rate) * by_step(_YEAR_H * length_years))
    particles.log_rate, particles.scission = log_rate[-1], path[-1]
    return path


@cache
def _water_exponents(a_per_h: tuple[float, ...]) -> list[float]:
    """Between and beyond the three published values, A is taken as a power of the water content."""
    return [*map(float, np.diff(np.log(a_per_h)) / np.diff(np.log(WATER_PCT)))]


def _running_sum(steps: Floats) -> Floats:
    # Several times faster than cumsum down the rows.
    for row in range(1, len(steps)):
        steps[row] += steps[row - 1]
    return steps


def _weigh(
    particles: _Particles,
    result: PaperResult,
    exposure: Exposure,
    offset_variance: float,
    most_furan_ppm: float,
) -> tuple[Array, float]:
    """Return each particle's log likelihood of a result, and the variance left in the furan offset.

    One unit's furan results all share an offset from the published line, so repeating the test cannot make
    the DP certain. Each particle holds a Kalman estimate of that offset.
    """
    dp, log_likelihood = 1 / particles.scission, np.zeros(_PARTICLES)
    if result.dp is not None:
        log_likelihood += _heavy_tailed(np.log(result.dp / dp) / _LOG_DP_SD)
    if result.furan_ppm is not None:
        intercept, slope = KINETICS[exposure.paper].furan_line
        seen = float(np.log10(max(result.furan_ppm, _FURAN_DETECTED_PPM)))
        surprise = seen - (intercept - slope * dp + particles.furan_offset)
        variance = offset_variance + _FURAN_SD_DECADES**2
        # Paper does not heal: furan that has fallen went out with the oil, and shows only a least ageing.
        washed_out = result.oil_treated or result.furan_ppm < most_furan_ppm / FURAN_FALL
        if washed_out:
            surprise = np.maximum(surprise, 0)
        if result.furan_ppm <= _FURAN_DETECTED_PPM:
            surprise = np.minimum(surprise, 0)
        log_likelihood += _heavy_tailed(surprise / variance**0.5)
        if not washed_out and result.furan_ppm > _FURAN_DETECTED_PPM:
            gain = offset_variance / variance
            particles.furan_offset = particles.furan_offset + gain * surprise
            offset_variance *= 1 - gain
    return log_likelihood, offset_variance


def _heavy_tailed(deviation: Floats) -> Floats:
    """Student's t with 30 degrees of freedom: lighter tails than the prior's, so that results overrule it."""
    return np.asarray(-15.5 * np.log1p(deviation**2 / 30))


def _normalised(log_weight: Array) -> Array:
    weight = np.exp(log_weight - log_weight.max())
    return np.asarray(weight / weight.sum())


def _years_to(end_scission: float, path: Floats) -> Floats:
    after = (path < end_scission).sum(0, dtype=np.int8).clip(1, len(path) - 1)
    low, high = (path[rows, np.arange(_PARTICLES)] for rows in (after - 1, after))
    share = ((end_scission - low) / np.maximum(high - low, 1e-12)).clip(0, 1)
    return np.asarray(
        _OUTLOOK_YEARS[after - 1] + share * np.diff(_OUTLOOK_YEARS)[after - 1], dtype=np.float32
    )


def _percentiles(rows: Floats, weight: Array) -> Floats:
    """Return the weighted `_PERCENTILES` of each row."""
    orders = rows.argsort(axis=1)
    ranks = [shares.searchsorted(_PERCENTILES) for shares in weight.take(orders).cumsum(axis=1)]
    each = np.arange(len(rows))[:, None]
    return np.asarray(rows[each, orders[each, ranks]])


def _spread(percentiles: Floats, digits: int) -> Spread:
    p05, p50, p95 = percentiles.tolist()
    return Spread(p05=round(p05, digits), p50=round(p50, digits), p95=round(p95, digits))
