"""Mel spectrograms, for training and serving alike."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, sparse

Floats = NDArray[np.float32]

RATE_HZ = 48_000
HOP = 480
FRAME_S = HOP / RATE_HZ
WINDOW = 1024
BANDS = 48
LOWEST_HZ, HIGHEST_HZ = 50.0, 20_000.0
# HTK's Mel scale. Band b rises from edge b, peaks at edge b + 1 and ends at edge b + 2.
EDGES_HZ = 700 * (np.geomspace(1 + LOWEST_HZ / 700, 1 + HIGHEST_HZ / 700, BANDS + 2) - 1)
CENTRES_HZ = EDGES_HZ[1:-1]

_TAPER = np.hanning(WINDOW + 1)[:-1].astype(np.float32)
_BINS_HZ = np.fft.rfftfreq(WINDOW, 1 / RATE_HZ)
_FILTERS = np.array([np.interp(_BINS_HZ, EDGES_HZ[b : b + 3], [0, 1, 0]) for b in range(BANDS)], np.float32)
_USED_BINS = int(np.searchsorted(_BINS_HZ, HIGHEST_HZ))
# A dense product would wake BLAS's threads, which then spin for longer than the whole recording takes.
_USED_FILTERS = sparse.csr_array(_FILTERS[:, :_USED_BINS])
# This many frames stay in the processor's cache between the steps.
_BATCH = 128


def _mirrored(channel: Floats, first: int, count: int) -> Floats:
    """Return so many samples from `first` on, mirrored where they lie beyond the ends."""
    margins = max(-first, 0), max(first + count - len(channel), 0)
    part = channel[max(first, 0) : first + count]
    return np.pad(part, margins, mode="reflect") if any(margins) else part


def mel_power(samples: Floats) -> Floats:
    """Return power as frames by bands. Frame k is centred on k * FRAME_S.

    Args:
        samples: One channel, or channels by samples, at 48 kHz. The channels' powers are added, because
            their waveforms could cancel.
    """
    power = np.zeros((samples.shape[-1] // HOP + 1, BANDS), dtype=np.float32)
    for channel in np.atleast_2d(samples) if samples.size else ():
        offset = channel.mean()
        for first in range(0, len(power), _BATCH):
            rows = power[first : first + _BATCH]
            part = _mirrored(channel, first * HOP - WINDOW // 2, (len(rows) - 1) * HOP + WINDOW) - offset
            spectra = fft.rfft(sliding_window_view(part, WINDOW)[::HOP] * _TAPER, overwrite_x=True)
            heights = np.abs(spectra[:, :_USED_BINS])
            rows += (_USED_FILTERS @ np.square(heights, out=heights).T).T
    return power


def paired(power: Floats) -> Floats:
    """Add neighbouring bands, which halves their number and steadies them."""
    return power[..., ::2] + power[..., 1::2]


def decibels(power: NDArray[np.floating]) -> Floats:
    """Convert power, with a floor far below any sound."""
    return np.asarray(10 * np.log10(power + 1e-30), dtype=np.float32)


def frame_at(time_s: float) -> int:
    """Return the first frame whose centre is not before this time."""
    return max(math.ceil(time_s / FRAME_S - 1e-6), 0)
