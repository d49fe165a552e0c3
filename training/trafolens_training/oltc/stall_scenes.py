"""Training scenes of drives that stall, and of what sounds like one and is none."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.random import Generator

from trafolens.oltc.simulation.background import core_hum
from trafolens.oltc.simulation.sounds import log_uniform
from trafolens.oltc.sound.cycles import DIVERTER, START, STOP
from trafolens.oltc.sound.features import BANDS, EDGES_HZ, Floats, mel_power
from trafolens.oltc.sound.stalls import OTHER_DRIVE
from trafolens.oltc.states import STRAY
from trafolens_training.oltc.scenes import (
    Clip,
    Noises,
    add_sound,
    add_stray,
    altered,
    at_a_site,
    empty_scene,
    equaliser,
    pick,
    runs,
)

_SILENCE = 100


def _events(clip: Clip) -> dict[int, slice]:
    return {int(clip.states[a]): slice(a, b) for a, b in runs(clip.states) if 0 < clip.states[a] < STRAY}


def _looped(source: Floats, count: int, rng: Generator) -> Floats:
    return source.take(np.arange(count) + rng.integers(len(source)), axis=0, mode="wrap")


def _steady(clip: Clip) -> Floats:
    """Return the motor's sound between its start and the next event."""
    start, following, *_ = _events(clip).values()
    return clip.power[min(start.stop + 20, following.start - 8) : following.start - 3]


def _with_real_motor(clip: Clip, motors: Sequence[Floats], rng: Generator) -> None:
    """Lay a recorded motor over the simulated one, so that the network does not learn the simulator."""
    events = _events(clip)
    count, coast = events[STOP].start - events[START].start, int(rng.integers(2, 40))
    speed = np.interp(
        np.arange(count + coast), [0, int(rng.integers(1, 25)), count, count + coast], [0, 1, 1, 0]
    )
    bands = np.clip(np.arange(BANDS) + rng.integers(-4, 10), 0, BANDS - 1)
    sound = _looped(pick(motors, rng), len(speed), rng)[:, bands] * equaliser(rng, 4)
    level = _steady(clip).mean() / sound.mean() * 10 ** rng.uniform(-0.3, 0.7)
    add_sound(clip.power, sound * (level * speed[:, None] ** 2).astype(np.float32), events[START].start)


def _slowed(power: Floats, speeds: Floats) -> Floats:
    """Lower each frame's pitch."""
    centres_hz = EDGES_HZ[1:-1]
    places = np.interp(centres_hz / speeds[:, None], centres_hz, np.arange(BANDS))
    below = places.astype(int).clip(max=BANDS - 2)
    low, high = (np.take_along_axis(power, below + shift, axis=1) for shift in (0, 1))
    return np.asarray(low + (places - below) * (high - low), dtype=np.float32)


@cache
def _hum(seed: int) -> Floats:
    return mel_power(core_hum(np.random.default_rng(seed), 2**16))[2:-2]


def _last_sound(steady: Floats, rng: Generator) -> Floats:
    """Return how a motor ends that is switched off, runs down, labours, or is held fast and hums."""
    way = rng.choice(4, p=[0.4, 0.15, 0.25, 0.2])
    count = int(rng.integers(*[(1, 25), (25, 120), (50, 260), (60, 350)][way]))
    ramp = np.linspace(0, 1, count, dtype=np.float32)
    sound = _slowed(_looped(steady, count, rng), 1 - ramp * np.float32(rng.uniform(0, 0.85 - way / 8)))
    if way < 2:
        return np.asarray(sound * (1 - ramp[:, None]) ** rng.uniform(1, 3), dtype=np.float32)
    if way == 2:
        return np.asarray(sound * 10 ** (ramp[:, None] * rng.uniform(-0.2, 0.7)), dtype=np.float32)
    hum = _looped(_hum(int(rng.integers(30))), count, rng) * (log_uniform(rng, 400, 3000) > EDGES_HZ[:-2])
    return np.asarray(hum * (steady.mean() / hum.mean() * 10 ** rng.uniform(-0.4, 0.6)), dtype=np.float32)


def _stages(clip: Clip, end: int) -> Clip:
    """Label a run that ends at this frame with the stage that it has reached."""
    stages = np.maximum.accumulate(np.where(clip.states <= DIVERTER, clip.states, 0))
    stages[end:] = 0
    return Clip(clip.power, stages)


def _stalled(clip: Clip, rng: Generator) -> Clip:
    events = _events(clip)
    spans = list(events.values())
    # The shortest runs are the hardest to tell from noise, so they come most often.
    stage = int(rng.integers(list(events).index(STOP))) * (rng.random() < 0.7)
    earliest = max(spans[stage].stop + 2, spans[0].start + 25)
    frame = int(rng.integers(earliest, max(spans[stage + 1].start - 3, earliest + 1)))
    last = _last_sound(_steady(clip), rng)
    power = np.concatenate([clip.power[:frame], last, np.zeros((2 * _SILENCE, BANDS), dtype=np.float32)])
    end = frame + len(last)
    # A stop soon after the diverter is what a healthy drive does too.
    is_healthy = DIVERTER in events and events[DIVERTER].start < frame and end - events[DIVERTER].start < 110
    if rng.random() < 0.4 and not is_healthy:
        clunks = clip.power[events[STOP].start - 1 : pick([events[STOP], spans[-1]], rng).stop + 5]
        add_sound(power, clunks, end - int(rng.integers(0, min(len(last), 10) + 1)))
    states = np.pad(clip.states[:frame], (0, len(power) - frame))
    return _stages(Clip(power, states), end - len(last) // 4 * (len(last) < 50))


def _ran_on(clip: Clip, rng: Generator) -> Clip:
    events = _events(clip)
    first, end = events[START].stop + 20, events[STOP].start - 3
    frames = np.r_[0:end, np.tile(np.arange(first, end), rng.integers(1, 3)), end : len(clip.power)]
    return Clip(clip.power[frames], clip.states[frames])


def drive_scene(clip: Clip, noises: Noises, motors: Sequence[Floats], rng: Generator) -> tuple[Clip, bool]:
    """Return a drive that stalls, finishes or runs on, and whether the recording is cut off in it."""
    clip = altered(clip, rng)
    if rng.random() < 0.35:
        _with_real_motor(clip, motors, rng)
    if rng.random() < 0.15:
        add_stray(clip, noises, rng)
    events = _events(clip)
    if rng.random() < 0.68:
        # A stall that noise hides would only teach the network to guess.
        return at_a_site(_stalled(clip, rng), noises, rng, least_snr_db=-2), False
    if DIVERTER not in events:
        return at_a_site(_stages(clip, events[STOP].start), noises, rng), False
    clip = _ran_on(clip, rng) if rng.random() < 0.04 else clip
    clip.states[clip.span] = OTHER_DRIVE
    scene = at_a_site(clip, noises, rng)
    span, cut = scene.span, rng.random()
    frame = int(rng.integers(span.start + 20, span.stop - 20))
    kept = slice(frame) if cut < 0.25 else slice(frame, None) if cut < 0.3 else slice(None)
    return Clip(scene.power[kept], scene.states[kept]), cut < 0.3


def _false_start(noises: Noises, rng: Generator) -> Floats:
    """Return a bang and what may follow one: a rumble, a creak, a rattle, or a machine that runs for long."""
    way, bang = rng.choice(5, p=[0.35, 0.2, 0.2, 0.1, 0.15]), pick(noises.bangs, rng)
    count = int(rng.integers(*[(30, 300), (10, 120), (20, 150), (950, 1500), (30, 500)][way]))
    sound = _looped(pick(noises.backgrounds, rng), count, rng) * equaliser(rng, 4)
    ramp = np.linspace(0, 1, count)
    if way == 0:
        levels_db = -ramp * rng.uniform(25, 60)
    elif way == 1:
        knots = count // int(rng.integers(4, 15)) + 3
        levels_db = np.interp(ramp, np.linspace(0, 1, knots), rng.normal(0, 7, knots)) - 10 * ramp
    elif way == 2:
        levels_db = np.full(count, -30.0)
    elif way == 3:
        levels_db = np.zeros(count)
    else:
        # A gust or a car swells after a bang that has nothing to do with it.
        levels_db = -rng.uniform(20, 40) * np.abs(2 * ramp - 1) ** rng.uniform(1, 2)
    gains = 10 ** (levels_db[:, None] / 10 + rng.uniform(-2.5, 0)) / (sound.sum(axis=1).mean() + 1e-30)
    power = np.pad(sound * gains, ((2, 60), (0, 0))).astype(np.float32)
    add_sound(power, bang * (rng.random() < 0.8), 0)
    for first in rng.integers(0, count, rng.integers(2, count // 6 + 3) if way == 2 else rng.poisson(0.6)):
        add_sound(power, pick([bang, pick(noises.bangs, rng)], rng) * 10 ** rng.uniform(-1.8, 0.3), first)
    return power


def noise_scene(noises: Noises, rng: Generator) -> Clip:
    """Return sound in which no drive runs."""
    scene = empty_scene(noises, int(rng.integers(400, 1600)), rng, machines=False)
    level = np.median(scene.power.sum(axis=1))
    for first in rng.integers(0, len(scene.power), rng.poisson(len(scene.power) / 900)):
        add_sound(scene.power, _false_start(noises, rng) * level * 10 ** rng.uniform(0.5, 4), first)
    return scene
