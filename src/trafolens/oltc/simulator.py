"""Simulated tap-changer sound. Its ranges are assumptions: no real recording was available."""

import numpy as np
from numpy.typing import NDArray

from trafolens.oltc.features import RATE_HZ
from trafolens.oltc.states import STATES, Event


def simulate_operation(
    rng: np.random.Generator, duration_s: float = 9.0
) -> tuple[NDArray[np.float32], list[Event]]:
    """Return one operation of a random unit, and its true events."""
    time_s = np.arange(int(duration_s * RATE_HZ)) / RATE_HZ
    start_s, run_s = rng.uniform(0.3, 1.5), rng.uniform(3.5, 6.2)
    shares = [0, rng.uniform(0.28, 0.42), rng.uniform(0.58, 0.74), rng.uniform(0.82, 0.9), 1]
    onsets_s = [start_s + share * run_s for share in shares] + [start_s + run_s + rng.uniform(0.25, 0.6)]

    speed = np.clip((time_s - start_s) / 0.15, 0, 1) * np.clip(1 - (time_s - onsets_s[4]) / 0.25, 0, 1)
    turns = np.cumsum(speed) * rng.uniform(20, 30) / RATE_HZ
    tones = sum(rng.uniform() * np.sin(2 * np.pi * teeth * turns) for teeth in rng.integers(2, 90, 6))
    sound = 0.02 * speed * (tones + rng.uniform(0.2, 1.5) * rng.standard_normal(len(time_s)))

    events = []
    for state, onset_s in zip(STATES[1:], onsets_s, strict=True):
        is_diverter = state == "diverter_switch"
        spread_s = rng.uniform(0.04, 0.07) if is_diverter else rng.uniform(0, 0.15)
        for delay_s in np.linspace(0, spread_s, rng.integers(3, 7) if is_diverter else rng.integers(1, 4)):
            first = int((onset_s + delay_s) * RATE_HZ)
            ring = _impact(rng) * rng.uniform(0.15, 0.5) * (3 if is_diverter else 1)
            sound[first : first + len(ring)] += ring[: len(sound) - first]
        events.append(Event(state=state, start_s=onset_s, end_s=onset_s + spread_s + 0.1, confidence=1.0))
    return (sound + 1e-3 * rng.standard_normal(len(sound))).astype(np.float32), events


def _impact(rng: np.random.Generator) -> NDArray[np.float64]:
    time_s = np.arange(RATE_HZ // 5) / RATE_HZ
    frequencies_hz, decays_s = 200 * 60 ** rng.uniform(size=(16, 1)), rng.uniform(0.005, 0.05, (16, 1))
    modes = np.sin(2 * np.pi * frequencies_hz * time_s) * np.exp(-time_s / decays_s)
    return np.asarray(modes.sum(0) / 4 + rng.standard_normal(len(time_s)) * np.exp(-time_s / 0.008))
