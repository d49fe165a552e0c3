"""Digital silence that cuts into sound. The recorder stopped there, not the drive.

Left in, it would pass for a motor's stop, and for the floor that denoising measures everything against.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from trafolens.oltc.sound.features import HOP, RATE_HZ, Floats
from trafolens.oltc.sound.windows import Window

_BLOCK = 2 * HOP
# Looking at every sample would take as long as the spectrogram. A prime stride follows no tone's period.
_STRIDE = 61
# In blocks: the sound beside a silence, which is long enough that no impact decides its median.
_BESIDE = 75
# An abrupt edge has the power of the sound beside it, within this factor. A decay or an impact has not.
_ABRUPT = 10
# Of the peak. Below it, the recorder may simply have no more bits.
_FAINTEST = 1e-3
_NEAR_S = 0.2


def _edge_and_beside(samples: Floats) -> tuple[float, float]:
    """Return the power of the first block of this sound, and the median power of its first blocks."""
    count = min(samples.shape[1] // _BLOCK, _BESIDE)
    if not count:
        return 0.0, 0.0
    powers = samples[:, : count * _BLOCK].reshape(len(samples), count, _BLOCK).var(axis=2).sum(axis=0)
    return float(powers[0]), float(np.median(powers))


def _silences(samples: Floats) -> list[tuple[int, int]]:
    """Return the first sample of each span in which no channel changes, and the first after it."""
    count = samples.shape[1] // _BLOCK
    blocks = samples[:, : count * _BLOCK].reshape(len(samples), count, _BLOCK)[:, :, ::_STRIDE]
    is_dead = (blocks == blocks[:, :, :1]).all(axis=(0, 2))
    found = []
    for (span,) in ndimage.find_objects(ndimage.label(is_dead)[0]) if is_dead.any() else ():
        first, end = span.start * _BLOCK, span.stop * _BLOCK
        held = samples[:, first : first + 1]
        before = (samples[:, max(first - _BLOCK, 0) : first] != held).any(axis=0)[::-1]
        after = (samples[:, end : end + _BLOCK] != held).any(axis=0)
        first -= int(before.argmax()) if before.any() else len(before)
        found.append((first, end + (int(after.argmax()) if after.any() else len(after))))
    return found


def live_part(window: Window) -> Window:
    """Return a window without dead sound at its ends, and with the dropouts between them."""
    samples = window.samples
    if not (silences := _silences(samples)):
        return window
    live_from, live_to, dropouts_s = 0, samples.shape[1], []
    faintest = (_FAINTEST * float(np.ptp(samples, axis=1).max()) / 2) ** 2
    for first, end in silences:
        if first == 0:
            edge, beside = _edge_and_beside(samples[:, end:])
            live_from = -(-end // HOP) * HOP if edge < _ABRUPT * beside else 0
            continue
        edge, beside = _edge_and_beside(samples[:, first - 1 :: -1])
        if not _ABRUPT * edge > beside > 0:
            continue
        if end == samples.shape[1]:
            live_to = first
        elif beside > faintest:
            dropouts_s.append((window.start_s + first / RATE_HZ, window.start_s + end / RATE_HZ))
    return replace(
        window,
        samples=samples[:, live_from:live_to],
        start_s=window.start_s + live_from / RATE_HZ,
        dropouts_s=dropouts_s,
    )


def ends_a_dropout(window: Window, time_s: float) -> bool:
    """Tell whether the sound comes back at about this time, which can pass for a motor's start."""
    return any(abs(time_s - end_s) < _NEAR_S for _, end_s in window.dropouts_s)
