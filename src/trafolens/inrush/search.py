"""The search for the best schedule. Its effort is fixed: no input makes it try more."""

from dataclasses import dataclass

import numpy as np

from trafolens.inrush.circuit import Array
from trafolens.inrush.matching import matching_angles_deg
from trafolens.inrush.simulator import FIRST_CYCLE, QUICK, Effort
from trafolens.inrush.switching import Closings, Switching

SWEEP_DEG = np.arange(0.0, 360, 5)
# The least mean peak may lie where the error-free peak is 0.1 pu above its own least, for almost no gain.
# These weights trade about 0.003 pu of that mean for an angle that is also near the best if all goes right.
_EXACT_WEIGHT, _EXACT_SLACK_PU, _PAST_SLACK_WEIGHT = 0.6, 0.06, 3.0
# Between equally good schedules, take the one in the middle of the good range.
_SHOULDER_DEG, _SHOULDER_WEIGHT = np.array([[-12.0], [12.0]]), 0.01


@dataclass(frozen=True)
class Belief:
    """What is known before a closing: the fluxes, unless they are unknown, and draws of what it may meet."""

    flux_pu: Array | None
    draws: Closings
    is_exact: bool

    @property
    def expected_flux_pu(self) -> Array:
        return np.zeros(3) if self.flux_pu is None else self.flux_pu


class _Judge:
    """Scores schedules; less is better."""

    def __init__(self, switching: Switching, belief: Belief) -> None:
        self._switching, self._belief = switching, belief
        self._least_exact_pu = np.inf

    def exact_pu(self, schedules_deg: Array, effort: Effort = QUICK) -> Array:
        exact = self._switching.exact(self._belief.expected_flux_pu)
        peaks_pu = self._switching.peaks_pu(exact, schedules_deg, effort)
        self._least_exact_pu = min(self._least_exact_pu, peaks_pu.min())
        return peaks_pu

    def cost(self, schedules_deg: Array, draws: int) -> Array:
        belief = self._belief
        if belief.is_exact:
            shoulders_pu = self.exact_pu(schedules_deg[:, None] + _SHOULDER_DEG).mean(1)
            return np.asarray(self.exact_pu(schedules_deg, FIRST_CYCLE) + _SHOULDER_WEIGHT * shoulders_pu)
        mean_pu: Array = self._switching.peaks_pu(belief.draws.head(draws), schedules_deg[:, None]).mean(1)
        if belief.flux_pu is None:
            return mean_pu
        regret_pu = self.exact_pu(schedules_deg) - self._least_exact_pu
        past_slack_pu = np.maximum(regret_pu - _EXACT_SLACK_PU, 0)
        return np.asarray(mean_pu + _EXACT_WEIGHT * regret_pu + _PAST_SLACK_WEIGHT * past_slack_pu)

    def best(self, schedules_deg: Array, draws: int) -> Array:
        return np.asarray(schedules_deg[self.cost(schedules_deg, draws).argmin()])


def best_schedule_deg(switching: Switching, belief: Belief, proposal_deg: float | None) -> Array:
    """Return the schedule with the least expected peak. A policy's angle competes with the search's own."""
    judge, proposals_deg = _Judge(switching, belief), [] if proposal_deg is None else [proposal_deg]
    if switching.is_gang:
        return _gang(switching, belief, judge, proposals_deg)
    return _independent(switching, belief, judge, proposals_deg)


def _valleys(values: Array, count: int) -> Array:
    """Return the angles of the lowest local minima of values that go once around the circle."""
    minima = np.flatnonzero((values <= np.roll(values, 1)) & (values <= np.roll(values, -1)))
    return np.asarray(minima[np.argsort(values[minima])[:count]] * 360 / len(values))


def _gang(switching: Switching, belief: Belief, judge: _Judge, proposals_deg: list[float]) -> Array:
    delay_deg = switching.delay_deg
    starts_deg = list(proposals_deg)
    if belief.flux_pu is not None:
        starts_deg += list(_valleys(judge.exact_pu(np.arange(360.0)[:, None] + delay_deg), 2))
    draws = 128 if belief.flux_pu is None else 64
    starts_deg += list(_valleys(judge.cost(SWEEP_DEG[:, None] + delay_deg, draws // 4), 2))
    near_deg = np.unique(np.round(np.array(starts_deg)[:, None] + np.arange(-4, 5, 2)))
    schedule_deg = judge.best(near_deg[:, None] + delay_deg, draws)
    for reach_deg in (1.5, 0.25) if belief.is_exact else (1.5,):
        schedule_deg = judge.best(schedule_deg + np.linspace(-reach_deg, reach_deg, 11)[:, None], draws)
    return schedule_deg


def _independent(switching: Switching, belief: Belief, judge: _Judge, proposals_deg: list[float]) -> Array:
    circuit, flux_pu = switching.circuit, belief.expected_flux_pu
    # Any pole may be first, on its rising or its falling flux, and the rest have two chances a cycle.
    rising_deg = matching_angles_deg(circuit, flux_pu)
    first_deg = np.concatenate([rising_deg, 2 * circuit.line_lag_deg - rising_deg, proposals_deg]) % 360
    first = np.array([0, 1, 2, 0, 1, 2, *(np.abs(flux_pu).argmax() for _ in proposals_deg)])
    rows_pu = np.tile(flux_pu, (len(first), 1))
    skips_deg = (0,) if switching.breaker.waits else (0, 30, 180)
    schedules_deg = np.vstack([switching.schedule_deg(rows_pu, first_deg, first, skip) for skip in skips_deg])
    draws = 32 if switching.breaker.waits else 64
    # A shorter schedule wins a tie: it leans less on the fluxes that the first pole induces.
    cost = judge.cost(schedules_deg, draws) + 1e-5 * np.ptp(schedules_deg, axis=1)
    schedule_deg: Array = schedules_deg[cost.argmin()]

    is_first = np.arange(3) == switching.instants_deg(schedule_deg).argmin()
    groups = np.array([is_first, ~is_first] if circuit.coupled else np.eye(3), dtype=np.float64)
    moves = np.vstack([np.zeros(3), groups, -groups, np.ones(3), -np.ones(3)])
    for reach_deg in (8, 4, 2):
        # Staying wins a tie, so that a gain of magnetising current alone never moves a matched schedule.
        cost = judge.cost(schedule_deg + reach_deg * moves, draws) + 0.001 * moves.any(1)
        schedule_deg = schedule_deg + reach_deg * moves[cost.argmin()]
    return schedule_deg
