"""The diverter's transfer time: which of the jumps in its sound are its first and its last impact.

Level alone cannot tell, since a bounce may be louder than the last impact. But a bounce repeats an earlier
impact's waveform more softly, and an echo does not start sharply. A small network weighs these signs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from trafolens.oltc.sound.features import RATE_HZ, Floats, decibels
from trafolens.oltc.sound.transfer import BEFORE_MS, STEP_MS, Excerpt

FILE_NAME = "transfer.onnx"
JUMPS = 16
# In bins of 500 Hz.
_BAND_STARTS = np.array([0, 2, 3, 4, 6, 8, 11, 14, 18, 23, 29, 36, 44])
# The steps around a jump whose levels show where exactly it begins.
_EDGE_STEPS = np.array([-4, -2, -1, 0, 1, 2, 3, 5, 8])
FEATURES = 3 * (len(_BAND_STARTS) - 1) + len(_EDGE_STEPS) + 20
_EARLIEST_MS, _SHORTEST_MS, _SAME_MS = -25, 10, 2
_LEAST_RISE_DB = 1.5
# In samples: the piece of waveform that is compared, how far it may slide, and the whitening filter.
_PIECE, _SLIDE, _ORDER = 168, 40, 16
# Below this the likeliest time is still more often wrong than right.
_LEAST_CHANCE = 0.35

# Takes a batch of jumps by features. Returns each jump's chances to be the first impact and the last, and the
# correction of its time [ms].
Timer = Callable[[Floats], Sequence[Floats]]


@dataclass(frozen=True)
class Reading:
    """One way to read the transfer, and the network's probability for it."""

    time_ms: float
    chance: float


def _whitened(wave: Floats) -> Floats:
    """Flatten the spectrum by linear prediction. Otherwise any two pieces of one ringing mode are alike."""
    lags = np.array([wave[lag:] @ wave[: len(wave) - lag] for lag in range(_ORDER + 1)], dtype=float)
    orders = np.arange(_ORDER)
    gram = lags[np.abs(orders[:, None] - orders)] + (1e-3 * lags[0] + 1e-30) * np.eye(_ORDER)
    weights = np.concatenate([[1], -np.linalg.solve(gram, lags[1:])]).astype(np.float32)
    white = ndimage.convolve1d(wave, weights, mode="constant", origin=-_ORDER // 2)
    return np.asarray(white / (np.abs(white).max() + 1e-30))


def _sharpness_db(white: Floats, firsts: NDArray[np.intp]) -> Floats:
    """Return the whitened level around each jump, by thirds and at its peak, over that before it."""
    power = np.square(white.take(firsts[:, None] + np.arange(-240, 96), mode="clip"))
    during = power[:, -120:].reshape(len(firsts), 3, -1)
    levels = np.column_stack([during.mean(axis=2), during.max(axis=(1, 2)) / 8])
    return decibels((levels + 1e-12) / (power[:, :200].mean(axis=1, keepdims=True) + 1e-12)).clip(-10, 30)


def _repeats(white: Floats, firsts: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return for each pair of jumps how alike their waveforms are, and the first one's gain on the second."""
    around = white.take(firsts[:, None] + np.arange(-_SLIDE, _PIECE + _SLIDE), mode="clip")
    slid = np.ascontiguousarray(sliding_window_view(around, _PIECE, axis=1))
    energies = np.einsum("jsp,jsp->js", slid, slid) + 1e-12
    # One small product for each jump. A single large one would wake BLAS's threads, which then spin.
    products = slid @ np.ascontiguousarray(slid[:, _SLIDE].T)
    own = energies[:, _SLIDE]
    likeness = (products / np.sqrt(energies)[:, :, None]).max(axis=1).T / np.sqrt(own)[:, None]
    return likeness, decibels(own[:, None] / own)


def describe_jumps(excerpt: Excerpt, until_ms: float) -> tuple[Floats, Floats]:
    """Return the times of the strongest jumps in order, and JUMPS rows of features, padded with zeros."""
    bands = np.add.reduceat(excerpt.power, _BAND_STARTS, axis=1)[:, :-1]
    bands = bands / (bands.max() + 1e-30)
    lead = int((BEFORE_MS + _EARLIEST_MS) / STEP_MS)
    steady = bands[:lead].mean(axis=0) + 1e-7
    after = np.maximum(ndimage.uniform_filter1d(bands, 3, axis=0, origin=-1), 0)
    before = np.maximum(np.roll(ndimage.uniform_filter1d(bands, 6, axis=0, origin=2), 2, axis=0), steady)
    rises_db = decibels((after + steady) / (before + steady))
    rise_db = np.sort(rises_db, axis=1)[:, -6:].mean(axis=1)
    peaks = np.flatnonzero((rise_db == ndimage.maximum_filter1d(rise_db, 7)) & (rise_db > _LEAST_RISE_DB))
    peaks = peaks[(peaks >= lead) & (peaks < (until_ms + BEFORE_MS) / STEP_MS) & (peaks < len(bands) - 24)]
    features = np.zeros((JUMPS, FEATURES), dtype=np.float32)
    if not len(peaks):
        return np.zeros(0, dtype=np.float32), features

    # An impact may take a few milliseconds to reach its height.
    heights = after[peaks[:, None] + np.arange(6)].max(axis=1)
    over_db = decibels(1 + np.maximum(heights - before[peaks], 0) / steady).mean(axis=1)
    kept = np.sort(np.argsort(-(rise_db[peaks] + 0.6 * over_db))[:JUMPS])
    peaks, heights, over_db = peaks[kept], heights[kept], over_db[kept]
    times_ms = ((peaks - 1) * STEP_MS - BEFORE_MS).astype(np.float32)
    added = np.maximum(heights - before[peaks], 0) + steady
    levels_db = decibels(added / added.max(axis=0))
    # Without the treble lift of the excerpt.
    plain_db, lifted_db = decibels(added @ (1 + _BAND_STARTS[:-1]) ** -2.0), decibels(added.sum(axis=1))
    ringing_db = decibels((after[peaks + 12] + steady) / (heights + steady)).mean(axis=1)
    edges_db = decibels((bands[peaks[:, None] + _EDGE_STEPS] + steady) / (heights + steady)[:, None]).mean(
        axis=2
    )

    # An impact within the ringing of another shows better over 6 ms on each side.
    ahead, behind = (
        bands[peaks[:, None] + steps].mean(axis=1) for steps in (np.arange(12), np.arange(-14, -2))
    )
    long_rises_db = decibels((ahead + steady) / (behind + steady)).clip(-10, 30)

    white, firsts = (
        _whitened(excerpt.wave),
        np.round((times_ms + BEFORE_MS + 0.7) * RATE_HZ / 1000).astype(np.intp),
    )
    likeness, gains_db = _repeats(white, firsts)
    rows = np.arange(len(peaks))
    earlier = np.tril(likeness, -1)
    source = earlier.argmax(axis=1)
    signs = [
        np.ones(len(peaks)),
        times_ms / 50,
        np.diff(times_ms, prepend=times_ms[0]) / 20,
        rise_db[peaks] / 10,
        over_db / 20,
        (over_db - over_db.max()) / 10,
        (plain_db - plain_db.max()) / 10,
        (lifted_db - lifted_db.max()) / 10,
        ringing_db / 10,
        long_rises_db.max(axis=1) / 8,
        np.maximum(long_rises_db, 0).mean(axis=1) / 4,
        3 * earlier[rows, source],
        gains_db[rows, source].clip(-30, 30) / 10,
        (times_ms - times_ms[source]) / 30,
        (over_db - over_db[source]) / 10,
        (levels_db - levels_db[source]).std(axis=1) / 5,
    ]
    shapes = [
        levels_db / 15,
        rises_db[peaks] / 10,
        long_rises_db / 8,
        edges_db / 8,
        _sharpness_db(white, firsts) / 8,
    ]
    features[rows] = np.column_stack(signs + shapes)
    return times_ms, features


def readings_of(times_ms: Floats, chances: Floats) -> list[Reading]:
    """Return the transfer times that are at all likely, the likeliest first.

    Args:
        chances: Each jump's chance to be the first impact, and to be the last.
    """
    if len(times_ms) < 2:
        return []
    first, last = chances[: len(times_ms)].T
    spans_ms, likely = (times_ms - times_ms[:, None]).ravel(), np.outer(first, last).ravel()
    likely[spans_ms < _SHORTEST_MS] = 0
    readings = []
    while likely.max() > 0.02:
        time_ms = spans_ms[likely.argmax()]
        same = np.abs(spans_ms - time_ms) <= _SAME_MS
        readings.append(Reading(round(float(time_ms), 1), float(likely[same].sum())))
        likely[same] = 0
    return sorted(readings, key=lambda reading: -reading.chance)


def read_transfer(timer: Timer, excerpt: Excerpt, until_ms: float) -> list[Reading]:
    """Time the diverter in an excerpt, up to `until_ms` after its onset."""
    times_ms, features = describe_jumps(excerpt, until_ms)
    chances, corrections_ms = timer(features[None])
    return readings_of(times_ms + corrections_ms[0, : len(times_ms)], chances[0])


def likeliest_ms(readings: Sequence[Reading], usual_ms: float | None = None) -> float | None:
    """Return the transfer time, or None if it is unclear.

    Where a unit's sound can be read in two ways, its usual time tips the balance, so that its figures do not
    jump between the two.
    """

    def weight(reading: Reading) -> float:
        is_usual = usual_ms is not None and abs(reading.time_ms - usual_ms) < 0.12 * usual_ms
        return reading.chance * (4 if is_usual else 1)

    best = max(readings, key=weight, default=None)
    return best.time_ms if best and weight(best) >= _LEAST_CHANCE else None
