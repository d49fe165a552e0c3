"""From a file to the measured operations in it: the one path of serving and of site training."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

import numpy as np

from trafolens.oltc.results import Event, RecordingInfo
from trafolens.oltc.sound import quality, stalls, timing
from trafolens.oltc.sound.denoise import network_input
from trafolens.oltc.sound.dropouts import ends_a_dropout, live_part
from trafolens.oltc.sound.features import BANDS, FRAME_S, RATE_HZ, Floats, mel_power
from trafolens.oltc.sound.pattern import Pattern
from trafolens.oltc.sound.signature import Signature, measure
from trafolens.oltc.sound.tracing import trace
from trafolens.oltc.sound.windows import Window, windows
from trafolens.oltc.states import STRAY
from trafolens.readers.audio import encode_wav, open_recording
from trafolens.runtime import Network

SEGMENT_S = 0.36
_SEGMENT_FRAMES = round(SEGMENT_S / FRAME_S)
_STRIDE_FRAMES = 8

# Takes a batch of network inputs, and returns a list that holds the batch of probabilities.
StateModel = Callable[[Floats], Sequence[Floats]]


@dataclass(frozen=True)
class Hearing:
    """What a model listens with. Site models of release 0.1.0 have only the main network."""

    network: StateModel
    timer: timing.Timer | None = None
    patterns: Sequence[Pattern] = ()
    stall_network: StateModel | None = None

    @classmethod
    def of(cls, files: Mapping[str, bytes], patterns: Sequence[Pattern] = ()) -> "Hearing":
        """Load a model version's networks."""
        timer, stall = files.get(timing.FILE_NAME), files.get(stalls.FILE_NAME)
        return cls(
            Network(files["model.onnx"]),
            Network(timer, keep_memory=True) if timer else None,
            patterns,
            Network(stall) if stall else None,
        )


@dataclass(frozen=True)
class Heard:
    """A recording apart from its operations. `idle` is each segment's probability of holding no event."""

    idle: list[float]
    recording: RecordingInfo


def probabilities(model: StateModel, views: Floats, gap: int = _STRIDE_FRAMES) -> Floats:
    """Return the network's outputs by frames. `gap` frames of nothing, in whole strides, follow the input."""
    count = views.shape[1]
    padded = np.pad(views, ((0, 0), (0, gap + -count % _STRIDE_FRAMES)))
    return model(padded[None])[0][0, :, :count]


def stall_classes(model: StateModel | None, views: Floats, outputs: Floats) -> Floats | None:
    """Return what the network for stalls makes of the main one's input and output, if there is one."""
    if model is None:
        return None
    inputs = stalls.stall_input(views, outputs)
    return probabilities(model, inputs, stalls.GAP_STEPS)


def _owns(window: Window, start_s: float, after_s: float) -> bool:
    """Two windows may place an onset on either side of their border; the first to claim it keeps it."""
    return max(window.own_s[0] - 1, after_s) <= window.start_s + start_s < window.own_s[1]


def _idle(window: Window, outputs: Floats) -> list[float]:
    first, end = (round((time_s - window.start_s) / FRAME_S) for time_s in window.own_s)
    # Digital silence that was left out at either end is idle.
    padded = np.pad(outputs[0] + outputs[STRAY], 1, constant_values=1)
    own = padded.take(np.arange(first, max(end, first + 1)) + 1, mode="clip")
    starts = np.arange(0, len(own), _SEGMENT_FRAMES)
    means = np.add.reduceat(own, starts) / np.diff(starts, append=len(own))
    return list(means.astype(float).round(3).tolist())


def listen(
    hearing: Hearing,
    file: BinaryIO,
    visit: Callable[[Signature], object],
    channel: int | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> Heard:
    """Hand each operation of a recording to `visit`, holding only a window of the sound at a time."""
    idle: list[float] = []
    unexplained_s: list[tuple[float, float]] = []
    dropouts_s: list[tuple[float, float]] = []
    loudest, peak, last_end_s = np.zeros(BANDS), 0.0, 0.0
    with open_recording(file, channel) as recording:
        for window in windows(recording.blocks(RATE_HZ)):
            progress(recording.share_read())
            height = max(float(window.samples.max(initial=0)), -float(window.samples.min(initial=0)))
            if not 1e-4 < height < 1e4 and height > 1e-30:
                # Floats may come in any unit, and their squares must stay within single precision.
                window = replace(window, samples=window.samples / np.float32(height))
            live = live_part(window)
            power = mel_power(live.samples)
            outputs = probabilities(hearing.network, views := network_input(power))
            hear_stalls = partial(stall_classes, hearing.stall_network, views, outputs)
            cycles, runs_s = trace(power, outputs, hearing.patterns, hear_stalls)
            after_s, ran_on = last_end_s - 0.1, False
            for cycle in cycles:
                if ran_on or _owns(live, cycle.start_s, after_s):
                    visit(signature := measure(cycle, live, power, hearing.timer))
                    last_end_s, ran_on = signature.end_s, signature.runs_on
            unexplained_s += [
                (live.start_s + start_s, live.start_s + end_s)
                for start_s, end_s in runs_s
                if _owns(live, start_s, max(after_s, window.own_s[0]))
                and not ends_a_dropout(live, live.start_s + start_s)
            ]
            dropouts_s += live.dropouts_s
            idle += _idle(live, outputs)
            loudest, peak = np.maximum(loudest, power.max(axis=0)), max(peak, height)
    silent = not last_end_s and peak < quality.SILENCE
    return Heard(idle, quality.describe(recording, window, loudest, silent, unexplained_s, dropouts_s))


def signatures_in(hearing: Hearing, samples: Floats) -> list[Signature]:
    """Return the operations in one channel of sound at 48 kHz."""
    found: list[Signature] = []
    listen(hearing, io.BytesIO(encode_wav(samples, RATE_HZ)), found.append)
    return found


def segments(events: Sequence[Event], idle: Sequence[float], duration_s: float) -> list[Event]:
    """Give each 360 ms the event that fills most of it. Events are short, so any outranks idle."""
    best: dict[int, tuple[float, Event]] = {}
    for event in events:
        for index in range(int(event.start_s / SEGMENT_S), int(event.end_s / SEGMENT_S) + 1):
            shared_s = min(event.end_s, (index + 1) * SEGMENT_S) - max(event.start_s, index * SEGMENT_S)
            if shared_s > best.get(index, (0.0,))[0]:
                best[index] = shared_s, event
    return [
        Event(
            state=best[index][1].state if index in best else "idle",
            start_s=round(index * SEGMENT_S, 3),
            end_s=round(min((index + 1) * SEGMENT_S, duration_s), 3),
            confidence=best[index][1].confidence if index in best else confidence,
        )
        for index, confidence in enumerate(idle)
    ]
