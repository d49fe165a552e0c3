"""What is measured on one operation, before any comparison."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from trafolens.oltc.results import Event
from trafolens.oltc.sound import quality, timing, transfer
from trafolens.oltc.sound.cycles import Cycle
from trafolens.oltc.sound.decoding import Candidate
from trafolens.oltc.sound.drive import Run
from trafolens.oltc.sound.features import BANDS, CENTRES_HZ, FRAME_S, Floats, decibels, frame_at
from trafolens.oltc.sound.windows import Window
from trafolens.oltc.states import STATES, STOPPING_STATES, State

# The sound that is kept around an operation, to know its background and to draw it.
MARGIN_S = 3.0
# The frames over which impacts are compared.
_IMPACT_FRAMES = 3
# Hum cannot pass for an impact. It may be absent, lie low, or have harmonics up to a few kilohertz.
_HUM_TOPS_HZ = (0, 700, 4000)
_HUM_FLUTTER = 0.15


@dataclass(frozen=True)
class Sound:
    """A part's mean power per band with the noise taken off, and that noise."""

    power: Floats
    noise: Floats


@dataclass(frozen=True)
class Stray:
    """An impact that is none of the events. `strength_db` is its mean rise over the running motor."""

    time_s: float
    confidence: float
    strength_db: float


@dataclass(frozen=True)
class Signature:
    """One operation as it was heard. Times count from the recording's start.

    Attributes:
        events: Those that came in their turn.
        sounds: Each event's sound, and under `idle` the running motor's.
        strengths_db: Each event's rise over the running motor.
        running: The Mel power of the frames between the events.
        running_s: When each of those frames is.
        running_db: The strongest rise between the events.
        outside_db: The strongest rise before and after the operation.
        power: Mel power from `power_start_s` on, with up to MARGIN_S on each side.
        run: The motor's own sound, where the events do not show how the operation ended.
        runs_on: Whether the motor went on into another cycle.
        stalled_at_s: When the motor stopped, if the network for stalls heard one.
        diverter_envelope: As `transfer.Excerpt` gives it.
        readings: The likely transfer times, or None with a model that has no timer.
        until_ms: How long after the diverter's onset the next event begins.
        headroom_db: How far the diverter's peak stands above the peaks of motor and noise.
        recorded_s: The span of sound that was at hand.
    """

    events: dict[State, Event]
    out_of_turn: list[Event]
    strays: list[Stray]
    sounds: dict[State, Sound]
    strengths_db: dict[State, float]
    running: Floats
    running_s: NDArray[np.float64]
    running_db: float
    outside_db: float
    power: Floats
    power_start_s: float
    run: Run | None
    runs_on: bool
    stalled_at_s: float | None
    diverter_envelope: Floats | None
    readings: list[timing.Reading] | None
    until_ms: float
    headroom_db: float
    recorded_s: tuple[float, float]
    bandwidth_hz: float
    clipped: bool
    damaged: bool

    @property
    def start_s(self) -> float:
        return min(event.start_s for event in self.events.values())

    @property
    def end_s(self) -> float:
        ends_s = [event.end_s for event in (*self.events.values(), *self.out_of_turn)]
        return max(round(self.run.end_s, 3) if self.run else 0, self.stalled_at_s or 0, *ends_s)

    @cached_property
    def impacts(self) -> list[transfer.Impact]:
        envelope = self.diverter_envelope
        return [] if envelope is None else transfer.find_impacts(envelope, self.until_ms)

    @cached_property
    def snr_db(self) -> float:
        """How far the operation stands above the sound around it, with or without the bands of hum."""
        first, end = (frame_at(time_s - self.power_start_s) for time_s in (self.start_s, self.end_s))
        around = np.concatenate([self.power[: max(first - 5, 0)], self.power[end + 30 :]])
        if not len(around):
            return 0.0
        during, noise, totals = self.power[first:end].mean(axis=0), around.mean(axis=0), around.sum(axis=1)
        # Frames of hum beat with the mains, but five together are steady.
        totals = np.convolve(totals, np.ones(5), mode="valid")
        is_hum = totals.std() < _HUM_FLUTTER * totals.mean()
        above = [top_hz < CENTRES_HZ for top_hz in (_HUM_TOPS_HZ if is_hum else _HUM_TOPS_HZ[:1])]
        ratio = max(during[bands].sum() / noise[bands].sum() for bands in above)
        return float(decibels(np.maximum(ratio - 1, 0.01)))

    def impact_energy(self, time_s: float) -> float:
        """Return the energy of the 80 ms from this time, above the steady sound and the lowest hum."""
        first = frame_at(time_s - FRAME_S - self.power_start_s)
        excess = (self.power[first : first + 9] - self.noise_near(time_s)).sum(axis=0)
        return float(np.maximum(excess, 0)[CENTRES_HZ > 300].sum())

    def noise_near(self, time_s: float) -> Floats:
        """Return the power per band that an event at this time has to stand out from."""
        return _steady(self.power, frame_at(time_s - self.power_start_s))


def _steady(power: Floats, frame: int) -> Floats:
    middle = min(frame, len(power) - 1)
    nearby = np.sort(power[max(middle - 30, 0) : middle + 60], axis=0)
    return np.asarray(nearby[len(nearby) // 2])


def _motor(power: Floats, running: Floats, outside: Floats) -> Sound:
    """Measure the motor by the quieter half of the run in each band, since passing noise only adds."""
    around = _blocks(outside)
    noise = around.max(axis=0) if len(around) else power.mean(axis=0)
    if len(running) < 80:
        return Sound(np.zeros(BANDS, dtype=np.float32), noise)
    level = np.sort(_blocks(running), axis=0)[len(running) // 80]
    return Sound(np.maximum(level - np.median(around, axis=0), 0) if len(around) else level, noise)


def _blocks(power: Floats) -> Floats:
    return np.asarray(power[: len(power) // 20 * 20].reshape(-1, 20, BANDS).mean(axis=1))


def _rises_db(power: Floats, running: Floats) -> Floats:
    """Return for each frame how far the next 30 ms jump, averaged over the bands, on the motor's scale."""
    padded = np.pad(power, ((2 * _IMPACT_FRAMES, _IMPACT_FRAMES), (0, 0)), mode="edge")
    count = len(padded) - _IMPACT_FRAMES + 1
    means = (padded[:count] + padded[1 : count + 1] + padded[2:]) / _IMPACT_FRAMES
    after, before = means[2 * _IMPACT_FRAMES :][: len(power)], means[: len(power)]
    return np.asarray(10 * np.log10(1 + np.maximum(after - 2 * before, 0) / running).mean(axis=1))


def _is_damaged(window: Window, start_s: float, end_s: float, heard: Collection[State]) -> bool:
    """Tell whether sound is lost in an operation, or beside it where its first or last event could lie."""
    from_s, to_s = start_s - ("motor_start" not in heard), end_s + ("braking" not in heard)
    # A damaged block's time is known only roughly.
    spans_s = [*((low - 1, high + 1) for low, high in window.damaged_s), *window.dropouts_s]
    return any(low < to_s and high > from_s for low, high in spans_s)


def measure(cycle: Cycle, window: Window, window_power: Floats, timer: timing.Timer | None) -> Signature:
    """Measure a cycle on its window's sound."""
    decoded, run, until_s = cycle.decoded, cycle.run, cycle.end_s
    chain = [
        replace(found, start_s=transfer.true_onset_s(window.samples, found.start_s))
        if STATES[found.output] == "diverter_switch"
        else found
        for found in decoded.in_turn
    ]
    strays = [stray for stray in decoded.strays if not any(stray.overlaps(found) for found in chain)]
    first = frame_at(chain[0].start_s - MARGIN_S)
    power = window_power[first : frame_at(until_s + MARGIN_S)]
    power = power + np.float32(1e-10) * power.max()

    def frames(start_s: float, end_s: float) -> slice:
        return slice(max(frame_at(start_s) - first, 0), max(frame_at(end_s) - first, 0))

    def event_of(found: Candidate) -> Event:
        start_s, end_s = (round(window.start_s + time_s, 3) for time_s in (found.start_s, found.end_s))
        confidence = round(found.confidence, 3)
        return Event(state=STATES[found.output], start_s=start_s, end_s=end_s, confidence=confidence)

    by_state = {STATES[found.output]: found for found in chain}
    running_until_s = by_state.get("motor_stop", chain[-1]).start_s
    if (ran_s := run.end_s if run else cycle.stalled_at_s) and "motor_stop" not in by_state:
        running_until_s = max(running_until_s, ran_s - 0.2)
    is_running, is_outside = np.zeros(len(power), dtype=bool), np.ones(len(power), dtype=bool)
    is_running[frames(chain[0].end_s + 0.3, running_until_s)] = True
    for found in chain:
        is_running[frames(found.start_s - 0.03, found.end_s + 0.12)] = False
    is_outside[frames(chain[0].start_s - 0.05, until_s + 0.3)] = False

    sounds: dict[State, Sound] = {"idle": _motor(power, power[is_running], power[is_outside])}
    for state, found in by_state.items():
        span = frames(found.start_s - FRAME_S, found.end_s)
        noise = _steady(power, span.start)
        # Energy over a fixed 0.1 s, so that the label's length does not matter.
        energy = np.maximum((power[span] - noise).sum(axis=0), 0)
        sounds[state] = Sound(energy / 10, noise)

    during = np.sort(power[frames(chain[0].start_s, until_s)][::3], axis=0)
    rises_db = _rises_db(power, during[len(during) // 2])

    def strength_db(found: Candidate) -> float:
        return float(rises_db[frames(found.start_s - 0.02, found.end_s)].max())

    envelope, until_ms, headroom_db = None, 0.0, 0.0
    readings: list[timing.Reading] | None = [] if timer else None
    if diverter := by_state.get("diverter_switch"):
        following_s = [found.start_s for found in chain if found.start_s > diverter.start_s]
        until_ms = 1000 * (min(following_s, default=np.inf) - diverter.start_s) - 15
        excerpt = transfer.excerpt_at(window.samples, diverter.start_s)
        envelope, readings = excerpt.envelope, timer and timing.read_transfer(timer, excerpt, until_ms)
        own, others = power[frames(diverter.start_s, diverter.end_s)], power[is_running | is_outside]
        headroom_db = transfer.headroom_db(own, others)

    start_s, end_s = window.start_s + chain[0].start_s, window.start_s + until_s
    run = run and replace(run, start_s=start_s, end_s=window.start_s + run.end_s)
    return Signature(
        events={state: event_of(found) for state, found in by_state.items()},
        out_of_turn=[event_of(found) for found in decoded.out_of_turn],
        strays=[
            Stray(window.start_s + found.start_s, found.confidence, strength_db(found)) for found in strays
        ],
        sounds=sounds,
        strengths_db={state: strength_db(found) for state, found in by_state.items()},
        running=power[is_running],
        running_s=window.start_s + (first + np.flatnonzero(is_running)) * FRAME_S,
        running_db=float(rises_db[is_running].max(initial=0)),
        outside_db=float(rises_db[is_outside].max(initial=0)),
        power=power,
        power_start_s=window.start_s + first * FRAME_S,
        run=run,
        runs_on=cycle.runs_on,
        stalled_at_s=cycle.stalled_at_s and round(window.start_s + cycle.stalled_at_s, 3),
        diverter_envelope=envelope,
        readings=readings,
        until_ms=until_ms,
        headroom_db=headroom_db,
        recorded_s=(window.start_s, window.end_s),
        bandwidth_hz=quality.bandwidth_hz(power.max(axis=0)),
        clipped=any(low < end_s and high > start_s for low, high in window.clipped_s),
        damaged=_is_damaged(window, start_s, end_s, by_state.keys()),
    )


def joined(cycles: Sequence[Signature]) -> Signature:
    """Return cycles through which the motor ran on as one operation. Its diverter is the first cycle's."""
    first, last = cycles[0], cycles[-1]
    power = first.power
    for cycle in cycles[1:]:
        power = np.concatenate(
            [power[: round((cycle.power_start_s - first.power_start_s) / FRAME_S)], cycle.power]
        )
    stopping = {state: event for state, event in last.events.items() if state in STOPPING_STATES}
    repeated = [
        event for cycle in cycles[1:] for event in cycle.events.values() if event.state not in stopping
    ]
    return replace(
        first,
        events=first.events | stopping,
        out_of_turn=repeated,
        power=power,
        run=last.run,
        runs_on=False,
        damaged=any(cycle.damaged for cycle in cycles),
    )
