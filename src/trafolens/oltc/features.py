"""Log-Mel spectrograms, for training and serving alike."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

RATE_HZ = 48_000
HOP = 960
FRAME_S = HOP / RATE_HZ
BANDS = 64
_WINDOW = np.hanning(2049)[:-1].astype(np.float32)


def _mel_filters() -> NDArray[np.float32]:
    edges_hz = 700 * (np.geomspace(1 + 60 / 700, 1 + 16_000 / 700, BANDS + 2) - 1)
    bins_hz = np.fft.rfftfreq(len(_WINDOW), 1 / RATE_HZ)
    bands = [np.interp(bins_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.array(bands, dtype=np.float32)


_FILTERS = _mel_filters()


def log_mel(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return bands by frames, above each band's own floor, so that gain and steady hum drop out."""
    padded = np.pad(samples - samples.mean(), len(_WINDOW) // 2)
    frames = np.lib.stride_tricks.sliding_window_view(padded, len(_WINDOW))[::HOP]
    power = _FILTERS @ (np.abs(fft.rfft(frames * _WINDOW)) ** 2).T
    level = np.log(power + 1e-5 * power.mean() + 1e-20)
    return np.asarray((level - np.quantile(level, 0.3, axis=1, keepdims=True)) / 4, dtype=np.float32)
