"""The diverter's impacts, timed on an envelope of 1 ms resolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from trafolens.oltc.sound.features import CENTRES_HZ, RATE_HZ, Floats, decibels

# An impact belongs to the transfer if it is no further than this below the loudest. The rest is rattle.
USUAL_DEPTH_DB = 13.0
STEP_MS = 0.5
BEFORE_MS, AFTER_MS = 60, 260

_HOP, _WINDOW = 24, 96
_TAPER = np.hanning(_WINDOW + 1)[:-1].astype(np.float32)
# In bins of 500 Hz. Impacts differ in pitch, so a weak one may show in one band alone.
_BAND_STARTS = np.array([1, 4, 8, 14, 22, 32, 44])
_ONSET_SLACK_MS, _LOOK_BACK_MS = 20, 80
_LEAST_RISE_DB, _CLEAR_RISE_DB = 4.0, 8.0


@dataclass(frozen=True)
class Impact:
    """One impact: its time after the event's onset, its level below the loudest, and its sharpness."""

    time_ms: float
    level_db: float
    rise_db: float


@dataclass(frozen=True)
class Excerpt:
    """The sound from BEFORE_MS before an onset to AFTER_MS after it, with the treble lifted to shed hum.

    Attributes:
        wave: The loudest channel's samples.
        power: All channels' power, as steps by bins of 500 Hz.
    """

    wave: Floats
    power: Floats

    @property
    def envelope(self) -> Floats:
        """The power in six bands."""
        return np.asarray(np.add.reduceat(self.power, _BAND_STARTS, axis=1)[:, :-1])


def excerpt_at(samples: Floats, onset_s: float) -> Excerpt:
    """Cut the sound around an onset out of channels by samples."""
    first = round((onset_s - BEFORE_MS / 1000) * RATE_HZ) - _WINDOW // 2
    count = (BEFORE_MS + AFTER_MS) * RATE_HZ // 1000 + _WINDOW
    part = samples[:, max(first, 0) : first + count + 1]
    if part.shape[1] <= count:
        part = samples.take(np.arange(first, first + count + 1), axis=1, mode="clip")
    part = np.diff(part)
    spectra = fft.rfft(sliding_window_view(part, _WINDOW, axis=1)[:, ::_HOP] * _TAPER)
    return Excerpt(part[np.abs(part).max(axis=1).argmax()], (spectra.real**2 + spectra.imag**2).sum(axis=0))


def find_impacts(envelope: Floats, until_ms: float) -> list[Impact]:
    """Return the moments at which the sound jumps above what came just before."""
    lead = int((BEFORE_MS - _ONSET_SLACK_MS) / STEP_MS)
    steady = np.sort(envelope[:lead], axis=0)[(lead - 1) // 2 : lead // 2 + 1].mean(axis=0)
    steady = steady + 1e-7 * envelope.max() + 1e-30
    after = ndimage.uniform_filter1d(envelope, 4, axis=0, origin=-2)
    before = np.roll(ndimage.uniform_filter1d(envelope, 8, axis=0, origin=3), 3, axis=0)
    rises_db = np.sort(
        decibels(np.maximum(after + steady, 0) / (np.maximum(before, steady) + steady)), axis=1
    )
    rise_db = rises_db[:, -3:].mean(axis=1)
    peaks = np.flatnonzero((rise_db == ndimage.maximum_filter1d(rise_db, 13)) & (rise_db > _LEAST_RISE_DB))
    times_ms = (peaks + 1) * STEP_MS - BEFORE_MS
    wanted = (times_ms > -_ONSET_SLACK_MS) & (times_ms < until_ms)
    peaks, times_ms = peaks[wanted], times_ms[wanted]
    if not len(peaks):
        return []
    # An impact may take a few milliseconds to reach its height.
    heights = ndimage.maximum_filter1d(after, 7, axis=0, origin=-3)[peaks]
    levels_db = decibels(np.maximum(heights - before[peaks], 0).sum(axis=1))
    # What barely rises is as likely an echo as an impact, and what the motor also does is neither.
    levels_db -= 2 * np.maximum(_CLEAR_RISE_DB - rise_db[peaks], 0)
    levels_db -= 20 * (heights.sum(axis=1) < 2 * after[:lead].sum(axis=1).max())
    rows = zip(times_ms, levels_db - levels_db.max(), rise_db[peaks], strict=True)
    return [Impact(*map(float, row)) for row in rows]


def headroom_db(diverter: Floats, others: Floats) -> float:
    """Return how far the diverter's Mel frames peak above other frames, with the envelope's treble lift."""
    lift = np.sin(np.pi * CENTRES_HZ / RATE_HZ) ** 2 * (CENTRES_HZ > 300)
    peak = np.sort(others @ lift)[int(0.995 * len(others))] if len(others) else 0
    return float(decibels((diverter @ lift).max()) - decibels(np.asarray(peak)))


def true_onset_s(samples: Floats, onset_s: float) -> float:
    """Return the onset of a strong impact just before the network's onset, if there is one.

    When a slow diverter's impacts lie far apart, the network may take the second for the first.
    """
    impacts = find_impacts(excerpt_at(samples, onset_s - _LOOK_BACK_MS / 1000).envelope, AFTER_MS)
    strong = (one for one in impacts if one.level_db > -USUAL_DEPTH_DB and one.rise_db > 2 * _CLEAR_RISE_DB)
    early_ms = _LOOK_BACK_MS - next((impact.time_ms for impact in strong), _LOOK_BACK_MS)
    return onset_s - early_ms / 1000 if early_ms > _ONSET_SLACK_MS / 2 else onset_s


def first_impact(impacts: Sequence[Impact]) -> Impact | None:
    """Return the impact that opens the transfer. Noise may tick just before it, but far less sharply."""
    opening = [impact for impact in impacts if impact.time_ms < _ONSET_SLACK_MS]
    sharpest_db = max((impact.rise_db for impact in opening), default=0)
    return next((impact for impact in opening if impact.rise_db > 0.6 * sharpest_db), None)


def transfer_ms(impacts: Sequence[Impact], depth_db: float = USUAL_DEPTH_DB) -> float | None:
    """Return the time from the first impact to the last strong one, or None if either is unclear.

    The site models of release 0.1.0 learned their healthy times by this rule, so they go on reading by it.
    """
    first = first_impact(impacts)
    if first is None:
        return None
    last = [impact for impact in impacts if impact.level_db >= -depth_db][-1]
    return last.time_ms - first.time_ms if last.time_ms > first.time_ms + 10 else None
