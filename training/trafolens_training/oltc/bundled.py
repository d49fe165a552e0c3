"""What the bundled model trains on: simulated units, and simulated and real noise."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from trafolens.oltc.simulation.mechanism import FAULTS, random_unit, simulate_operation
from trafolens.oltc.sound.features import RATE_HZ, Floats, frame_at, mel_power
from trafolens.oltc.states import STRAY
from trafolens.oltc.steps import Position, Step
from trafolens.readers.audio import read_audio
from trafolens_training.oltc.fitting import Material
from trafolens_training.oltc.scenes import (
    STRAY_FRAMES,
    Clip,
    Noises,
    labelled_clip,
    played_at,
    synthesised_noises,
)

UNITS, HELD_OUT_UNITS = 2200, 200
STEPS = 14_000
# The other public noises are left out, to measure with. So are all clicks, doors, knocks and clanks, since
# the composite test units are assembled from them.
TRAINING_NOISES = (
    "aircraft__esc172649",
    "arcing__zap",
    "babble__restaurant",
    "birds__esc27724",
    "fan__computer",
    "hum__dough_machine",
    "hum__fridge_kitchen",
    "hum__vhs",
    "impulse_bark__esc100032",
    "impulse_thunder__t1",
    "impulse_tick__esc35687",
    "insects__night",
    "machine__compressor1",
    "power_tool__esc116765",
    "rain__bridge",
    "rain__medium",
    "rain__storm",
    "traffic__car_motor",
    "traffic__train",
    "wind__blanket",
)


def _simulated_clip(rng: Generator) -> Clip:
    target = Position(int(rng.integers(2)), neutral=rng.random() < 0.04)
    step = Step(Position(target.number + int(rng.choice([-1, 1]))), target, reversal=rng.random() < 0.07)
    fault = FAULTS[rng.integers(len(FAULTS))] if rng.random() < 0.25 else None
    operation = simulate_operation(random_unit(rng), rng, step, fault, margin_s=rng.uniform(0.3, 0.31))
    clip = labelled_clip(operation.samples, operation.labels)
    for stray_s in operation.strays_s:
        clip.states[frame_at(stray_s) :][:STRAY_FRAMES] = STRAY
    # Its margins end in true silence, which a scene can repeat.
    return Clip(np.pad(clip.power, ((0, 60), (0, 0))), np.pad(clip.states, (0, 60)))


def real_motors(data_dir: Path) -> list[Floats]:
    """Return the Mel power of recorded motors."""
    paths = sorted((data_dir / "oltc" / "motors" / "train").glob("*.flac"))
    return [mel_power(read_audio(io.BytesIO(path.read_bytes()), RATE_HZ))[20:-20] for path in paths]


def bundled_material(data_dir: Path, rng: Generator, progress: Callable[[float], None]) -> Material:
    """Simulate the units, and read the real noise."""
    synthesised, real = synthesised_noises(rng, 20), []
    for name in TRAINING_NOISES:
        with (data_dir / "oltc" / "noise" / f"{name}.flac").open("rb") as file:
            samples = read_audio(file, RATE_HZ)
        real += [mel_power(played_at(samples, speed)) for speed in (0.6, 0.8, 1.0, 1.0, 1.25, 1.5)]
    clips = []
    for number in range(UNITS):
        progress(number / UNITS)
        clips.append(_simulated_clip(rng))
    return Material(clips, Noises([*synthesised.backgrounds, *real], synthesised.bangs))
