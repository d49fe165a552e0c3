"""A recording of any length, as overlapping windows of bounded size."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from trafolens.oltc import limits
from trafolens.oltc.sound.features import RATE_HZ, Floats
from trafolens.readers.audio import Block

# Multiples of 18 s hold whole segments, network strides and floor steps.
_OWN_S, _OWN_S_FOR_MANY_CHANNELS = 144, 36
_BEFORE_S, _AFTER_S = 8, limits.OPERATION_SECONDS + 4


@dataclass(frozen=True)
class Window:
    """A part of a recording, with enough sound around it to hear any operation that starts in it.

    Attributes:
        samples: Channels by samples at 48 kHz, from `start_s` on.
        own_s: The part that this window answers for.
        clipped_s: Spans where the recorder was overloaded.
        damaged_s: Spans where samples are lost.
        dropouts_s: Spans where the sound gave way to digital silence, and came back.
    """

    samples: Floats
    start_s: float
    own_s: tuple[float, float]
    clipped_s: list[tuple[float, float]]
    damaged_s: list[tuple[float, float]]
    dropouts_s: Sequence[tuple[float, float]] = ()

    @property
    def end_s(self) -> float:
        return self.start_s + int(self.samples.shape[1]) / RATE_HZ


def windows(blocks: Iterable[Block]) -> Iterator[Window]:
    """Gather blocks into windows."""
    held: list[Floats] = []
    clipped_s: list[tuple[float, float]] = []
    damaged_s: list[tuple[float, float]] = []
    start_s = own_from_s = count = 0
    for block in blocks:
        span_s = count / RATE_HZ, (count + block.samples.shape[1]) / RATE_HZ
        clipped_s += [span_s] * block.clipped
        damaged_s += [span_s] * block.damaged
        held.append(block.samples)
        count += block.samples.shape[1]
        own_to_s = own_from_s + (_OWN_S if len(block.samples) <= 2 else _OWN_S_FOR_MANY_CHANNELS)
        if count >= (own_to_s + _AFTER_S) * RATE_HZ:
            held = [np.concatenate(held, axis=1)]
            yield Window(held[0], start_s, (own_from_s, own_to_s), clipped_s, damaged_s)
            held = [held[0][:, (own_to_s - _BEFORE_S - start_s) * RATE_HZ :].copy()]
            start_s, own_from_s = own_to_s - _BEFORE_S, own_to_s
    held = [np.concatenate(held, axis=1)]
    yield Window(held[0], start_s, (own_from_s, count / RATE_HZ), clipped_s, damaged_s)
