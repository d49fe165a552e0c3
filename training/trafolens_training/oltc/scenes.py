"""Training scenes: operations altered and mixed with noise. Mel powers add, so this needs no FFT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

from trafolens.oltc.simulation import background, sounds
from trafolens.oltc.sound.denoise import local_median
from trafolens.oltc.sound.features import BANDS, CENTRES_HZ, EDGES_HZ, RATE_HZ, Floats, frame_at, mel_power
from trafolens.oltc.states import STATES, STRAY, Label

Targets = NDArray[np.int64]
ChoiceT = TypeVar("ChoiceT")
STRAY_FRAMES = 8
# The powers of a sound and of noise add only on average. The fewer FFT bins a band has, the more they beat.
_BEATING = np.sqrt(2 / np.maximum((EDGES_HZ[2:] - EDGES_HZ[:-2]) / 140, 1)).astype(np.float32)
_LASTING_STATES = [STATES.index("motor_start"), STATES.index("motor_stop")]


@dataclass(frozen=True)
class Clip:
    """Mel power, and each frame's state."""

    power: Floats
    states: Targets

    @property
    def span(self) -> slice:
        """The frames from the first event to the last."""
        active = np.flatnonzero(self.states)
        return slice(int(active[0]), int(active[-1]) + 1) if len(active) else slice(0, 0)


@dataclass(frozen=True)
class Noises:
    """Mel powers of what is not a tap change: lasting backgrounds, and single bangs."""

    backgrounds: Sequence[Floats]
    bangs: Sequence[Floats]


def labelled_clip(samples: Floats, labels: Sequence[Label], speed: float = 1.0) -> Clip:
    """Return the clip of one operation, played at `speed`."""
    power = mel_power(played_at(samples, speed))
    states = np.zeros(len(power), dtype=np.int64)
    for label in labels:
        states[frame_at(label.start_s / speed) : frame_at(label.end_s / speed)] = STATES.index(label.state)
    return Clip(power / (power.mean() + 1e-30), states)


def played_at(samples: Floats, speed: float) -> Floats:
    """Change a sound's speed and pitch, by whole per cent."""
    return np.asarray(signal.resample_poly(samples, 100, round(100 * speed), axis=-1), dtype=samples.dtype)


def synthesised_noises(rng: Generator, each: int, pulse: Callable[[], object] = lambda: None) -> Noises:
    """Simulate so many backgrounds of each family, and bangs. `pulse` is called as the work goes on."""
    backgrounds = []
    for make in background.BACKGROUNDS:
        pulse()
        backgrounds += [mel_power(make(rng, 2**19)) for _ in range(each)]
    backgrounds += [mel_power(np.tile(sounds.motor_loop(rng, 50), 2)) for _ in range(each // 2)]
    lead = np.zeros(RATE_HZ // 50, dtype=np.float32)
    bangs = [mel_power(np.concatenate([lead, background.bang(rng)])) for _ in range(8 * each)]
    return Noises(backgrounds, [bang / bang.sum(axis=1).max() for bang in bangs])


def pick(choices: Sequence[ChoiceT], rng: Generator) -> ChoiceT:
    """Draw one of a sequence."""
    return choices[int(rng.integers(len(choices)))]


def equaliser(rng: Generator, spread_db: float) -> Floats:
    """Return a smooth random gain for each band."""
    knots_db = spread_db * (rng.standard_normal(6) + rng.standard_normal() * np.linspace(-1.5, 1.5, 6))
    return np.asarray(10 ** (np.interp(np.linspace(0, 5, BANDS), range(6), knots_db) / 10), np.float32)


def runs(states: Targets) -> list[tuple[int, int]]:
    """Return the first frame and the end of each stretch in one state."""
    return list(pairwise([0, *(np.flatnonzero(np.diff(states)) + 1).tolist(), len(states)]))


def _retimed(clip: Clip, rng: Generator) -> Clip:
    """Lengthen or shorten the pauses between events, so that no event is known by its time alone."""
    pace = rng.uniform(0.8, 1.4) if rng.random() < 0.3 else 1.0
    parts = []
    for first, end in runs(clip.states):
        count = end - first
        if clip.states[first] or first == 0 or end == len(clip.states):
            parts.append(np.arange(first, end))
            continue
        stretch = pace * np.exp(rng.normal(0, 0.35 if rng.random() < 0.1 else 0.03))
        wanted = max(round(count * min(stretch, 1.7)), 1)
        head = min(count, (wanted + 12) // 2, wanted)
        parts += [np.arange(first, first + head), np.arange(end - (wanted - head), end)]
    frames = np.concatenate(parts)
    return Clip(clip.power[frames], clip.states[frames])


def _alter_events(clip: Clip, rng: Generator) -> None:
    """Make events louder or softer, and silence some: an event that does not sound must not be reported."""
    usual = local_median(clip.power)
    for first, end in runs(clip.states):
        state = clip.states[first]
        if not state:
            continue
        tail = clip.states[end : end + 25]
        ring = slice(max(first - 2, 0), end + int(np.argmax(np.append(tail, 1) > 0)))
        chance = 0.15 if state == STATES.index("braking") else 0 if state in _LASTING_STATES else 0.04
        if rng.random() < chance:
            # The motor goes on under a silenced event, and the background after the last one.
            sources = np.flatnonzero(clip.states == 0)
            before = sources[sources < ring.start][::-1]
            sources = sources[sources >= ring.stop] if ring.stop >= clip.span.stop else before
            if len(sources):
                donor = clip.power[np.resize(sources, ring.stop - ring.start)]
                clip.power[ring], clip.states[first:end] = np.minimum(clip.power[ring], 1.5 * donor), 0
        else:
            excess = np.maximum(clip.power[ring] - 2 * usual[ring], 0)
            clip.power[ring] += excess * (equaliser(rng, 1) * 10 ** rng.normal(0, 0.2) - 1)


def add_sound(power: Floats, sound: Floats, first: int) -> None:
    """Mix a sound in from this frame on, dropping what does not fit."""
    part = power[max(first, 0) :][: len(sound)]
    part += sound[: len(part)]


def add_stray(clip: Clip, noises: Noises, rng: Generator) -> None:
    """Add an impact that is none of the events, unless it would fall on one."""
    span, usual = clip.span, local_median(clip.power)
    first = int(rng.integers(span.start, span.stop))
    if clip.states[max(first - 8, 0) : first + 18].any():
        return
    events = [run for run in runs(clip.states) if clip.states[run[0]]]
    start, end = pick(events, rng)
    own = np.maximum(clip.power - 2 * usual, 0)[max(start - 2, 0) : end + 5]
    bang = pick(noises.bangs, rng) * own.sum(axis=1).max()
    stray = own[:12] if rng.random() < 0.25 else bang
    add_sound(clip.power, stray * 10 ** rng.uniform(-0.5, 0.3), first - 2)
    clip.states[first : first + STRAY_FRAMES] = STRAY


def background_power(noises: Noises, count: int, rng: Generator) -> Floats:
    """Return one or two backgrounds, shifted and coloured, with a mean total power of 1."""
    total = np.zeros((count, BANDS), dtype=np.float32)
    for level in [1.0, 10 ** rng.uniform(-2.5, 0)][: rng.integers(1, 3)]:
        source = pick(noises.backgrounds, rng)
        part = source.take(np.arange(count) + rng.integers(len(source)), axis=0, mode="wrap")
        part = part[:, np.clip(np.arange(BANDS) + rng.integers(-2, 3), 0, BANDS - 1)] * equaliser(rng, 3)
        total += part * (level * count / (part.sum() + 1e-30))
    return total


def in_noise(clip: Clip, noises: Noises, snr_db: float, rng: Generator) -> Floats:
    """Return a clip's power with background added, at a ratio taken over the operation."""
    power = clip.power
    noise = background_power(noises, len(power), rng) * (
        power[clip.span].sum(axis=1).mean() / 10 ** (snr_db / 10)
    )
    beats = np.sqrt(power * noise) * _BEATING * (3.4 * rng.random(power.shape, dtype=np.float32) - 1.7)
    return np.asarray(np.maximum(power + noise + beats, 0.1 * (power + noise)), dtype=np.float32)


def _recorded(power: Floats, rng: Generator) -> Floats:
    """Apply a recorder's colour, and at times its narrow bandwidth."""
    response = equaliser(rng, 2)
    if rng.random() < 0.2:
        response[sounds.log_uniform(rng, 3400, 16_000) < CENTRES_HZ] = 1e-9
    return power * response


def altered(clip: Clip, rng: Generator) -> Clip:
    """Return an operation with new timing, whose events are louder, softer or silent."""
    clip = _retimed(clip, rng)
    _alter_events(clip, rng)
    return clip


def operation_scene(clip: Clip, noises: Noises, rng: Generator) -> Clip:
    """Return an operation with new timing, faults, margins and noise."""
    clip = altered(clip, rng)
    if not clip.states.any():
        return clip
    for _ in range(rng.choice([0, 1, 2], p=[0.55, 0.35, 0.1])):
        add_stray(clip, noises, rng)
    return at_a_site(clip, noises, rng)


def at_a_site(clip: Clip, noises: Noises, rng: Generator, least_snr_db: float = -8) -> Clip:
    """Return a clip with new margins, in noise, and through a recorder."""
    span = clip.span
    margins = rng.integers([10, 30], [180, 180] if rng.random() < 0.8 else [400, 400])
    frames = np.arange(span.start - margins[0], span.stop + margins[1])
    # Beyond the clip, its outermost background is repeated.
    last = len(clip.power) - 1
    lead, tail = max(span.start - 3, 1), np.clip(last - span.stop - 30, 1, 60)
    inside = np.where(frames < 0, -frames % lead, np.where(frames > last, last - frames % tail, frames))
    power, states = clip.power[inside], np.where(inside == frames, clip.states[inside], 0)

    snr_db = rng.uniform(least_snr_db, 12) if rng.random() < 0.55 else rng.uniform(10, 45)
    mixed = in_noise(Clip(power, states), noises, snr_db, rng)
    if rng.random() < 0.25:
        for first in rng.integers(0, len(power), rng.integers(1, 8)):
            if not margins[0] - 30 < first < len(power) - margins[1] + 60:
                bang = pick(noises.bangs, rng)
                add_sound(mixed, bang * power.sum(axis=1).max() * 10 ** rng.uniform(-2.5, 0.3), first)
    if rng.random() < 0.04:
        # An editor or a noise gate leaves digital silence.
        mixed[: max(margins[0] - rng.integers(2, 40), 0)] = 0
        mixed[len(mixed) - max(margins[1] - rng.integers(20, 60), 0) :] = 0
    return Clip(_recorded(mixed, rng), states)


def empty_scene(noises: Noises, count: int, rng: Generator, *, machines: bool = True) -> Clip:
    """Return sound that is no operation, though doors slam in it, and `machines` may start and stop."""
    power = background_power(noises, count, rng)
    times = list(rng.integers(0, count, rng.poisson(count / 100 * rng.choice([0, 0.3, 0.7, 1.5]))))
    level = 10 ** rng.uniform(0, 3)
    if rng.random() < 0.3:
        # One noise gives way to another, as where recordings are joined.
        for first in np.sort(rng.integers(0, count, 2)):
            power[first:] = background_power(noises, count - first, rng) * 10 ** rng.uniform(-1, 1)
    elif machines and rng.random() < 0.45:
        first, end = np.sort(rng.integers(-count // 4, count * 5 // 4, 2).clip(0, count))
        power[first:end] += background_power(noises, count, rng)[first:end] * 10 ** rng.uniform(0, 2)
        times = [first, end, *times[: rng.integers(2)]] if rng.random() < 0.5 else times
    bangs = rng.integers(len(noises.bangs), size=rng.integers(1, 8))
    for first in times:
        add_sound(power, noises.bangs[rng.choice(bangs)] * (level * 10 ** rng.normal(0, 0.5)), first)
    return Clip(_recorded(power, rng), np.zeros(count, dtype=np.int64))
