"""Following a motor by its own sound: it starts with a clunk, runs steadily and ceases."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from trafolens.oltc import limits
from trafolens.oltc.sound.decoding import Candidate
from trafolens.oltc.sound.features import FRAME_S, Floats, decibels, frame_at, paired

Frames = NDArray[np.intp]

# Frames of hum beat with the mains, but five together are steady.
_BLOCK = 5
# In frames: the background before a start, and the time for its clunk to die away.
_BEFORE, _LEAST_BEFORE, _RUN_UP = 150, 20, 15
# In blocks: the least run, the motor's coasting, and the quiet that shows that it has stopped.
_LEAST_RUN, _COAST, _LEAST_AFTER = 3, 3, 4
_LEAST_RISE_DB = 4.0
# Impacts that are fewer frames apart are one group.
_GROUP = 30
# No background is steadier than this from block to block.
_LEAST_FLUTTER_DB = 0.8
_DROPOUT_DB = 15.0
_AUDIBLE_DB, _AUDIBLE_FLUTTERS = 2.5, 2.0


@dataclass(frozen=True, eq=False)
class Run:
    """A steady sound that began with an impact. Times count from the first frame.

    Attributes:
        end_s: Until when it was heard.
        ceased: Whether the background was heard again after it.
        contrast_db: How far its best bands stand above the background.
        flutters: The same, in units of the background's own flutter.
        unsteadiness_db: How much its level wanders or sags in its first seconds.
        clunk_db: How far the first impact stands above it.
        began_before: Whether it was already there just before the impact.
        change_db: How much the background after it differs from that before.
        pauses_s: When it fell silent on the way.
        power: Its own power, in paired bands.
        background: The power before it.
    """

    start_s: float
    end_s: float
    ceased: bool
    contrast_db: float
    flutters: float
    unsteadiness_db: float
    clunk_db: float
    began_before: bool
    change_db: float
    pauses_s: list[float]
    power: Floats
    background: Floats

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


def middle(values: Floats, axis: int = 0) -> Floats:
    """Return the upper median. On small arrays NumPy's own takes ten times as long."""
    return np.asarray(np.sort(values, axis=axis).take(values.shape[axis] // 2, axis=axis))


def best_bands(values: Floats, count: int = 5) -> Floats:
    """Return the mean of the highest few bands."""
    return np.asarray(np.sort(values, axis=-1)[..., -count:].mean(axis=-1))


class Track:
    """A window's power in paired bands, and what is derived from it on demand."""

    def __init__(self, power: Floats) -> None:
        self.power = paired(power)
        self.power += np.float32(1e-9) * self.power.max() + np.float32(1e-30)

    def __len__(self) -> int:
        return len(self.power)

    @cached_property
    def means(self) -> Floats:
        """The mean power of the 50 ms from each frame on."""
        padded = self.at(np.arange(len(self) + _BLOCK - 1), self.power)
        total = self.power.copy()
        for shift in range(1, _BLOCK):
            total += padded[shift : shift + len(self)]
        return total / np.float32(_BLOCK)

    @cached_property
    def levels_db(self) -> Floats:
        return decibels(self.means)

    @cached_property
    def rise_db(self) -> Floats:
        """How far the 50 ms from each frame on stand above those before, in the best bands."""
        rise_db, levels_db = np.zeros(len(self), dtype=np.float32), self.levels_db
        if len(self) > 2 * _BLOCK:
            rise_db[_BLOCK + 1 :] = best_bands(levels_db[_BLOCK + 1 :] - levels_db[: -_BLOCK - 1])
        return rise_db

    def has_impact(self, start_s: float, end_s: float) -> bool:
        """Tell whether the sound jumps in a span. The network also takes a motor that fades for an event."""
        return bool(self.rise_db[frame_at(start_s - 0.05) : frame_at(end_s)].max() > _LEAST_RISE_DB)

    @cached_property
    def onsets(self) -> Frames:
        """The frames at which an impact begins."""
        rise_db = self.rise_db
        peaks = np.flatnonzero((rise_db > _LEAST_RISE_DB) & (rise_db == ndimage.maximum_filter1d(rise_db, 9)))
        # The rise is flat for as long as the impact stays within the 50 ms, so look for its edge there.
        frames = peaks[:, None] + np.arange(-2, _BLOCK + 1)
        over_db = best_bands(self.at(frames, self.power) / self.at(peaks - _BLOCK - 1, self.means)[:, None])
        return np.unique(peaks - 2 + (over_db > 0.2 * over_db.max(axis=1, keepdims=True)).argmax(axis=1))

    @staticmethod
    def at(frames: Frames, rows: Floats) -> Floats:
        """Return these frames' rows, repeating the outermost beyond the ends."""
        return rows.take(frames, axis=0, mode="clip")

    def may_start_a_run(self, onsets: Frames) -> NDArray[np.bool_]:
        """Tell quickly which impacts are followed by a new sound that does not die away like a ring."""
        before_db = self.at(onsets[:, None] - np.arange(7, 67, 5), self.levels_db)
        quiet_db = np.maximum(np.sort(before_db, axis=1)[:, -4], before_db[:, :2].min(axis=1))
        after_db = self.at(onsets[:, None] + np.arange(_RUN_UP, _RUN_UP + 20, _BLOCK), self.levels_db)
        early_db, late_db = after_db[:, :2].max(axis=1), after_db[:, 2:].max(axis=1)
        raised_db = np.where(early_db - late_db < 5, np.minimum(early_db, late_db) - quiet_db, 0)
        clunk_db = self.at(onsets[:, None] + np.array([0, _BLOCK]), self.levels_db).max(axis=1) - np.maximum(
            late_db, quiet_db
        )
        return np.asarray((best_bands(raised_db, 3) > _AUDIBLE_DB + 0.5) & (best_bands(clunk_db) > 3))

    @cached_property
    def loudness_db(self) -> Floats:
        """The mean level over the bands above the hum, for the 50 ms from each frame on."""
        return np.asarray(self.levels_db[:, 2:].mean(axis=1))

    def drops_out(self, first: int, end: int) -> bool:
        """Tell whether the background before a run is gone after it, as when the recorder fails."""
        frames = np.array([first - np.arange(10, 40, _BLOCK), end + np.arange(10, 40, _BLOCK)])
        before_db, after_db = middle(self.at(frames, self.loudness_db), axis=1)
        return bool(after_db < before_db - _DROPOUT_DB)

    def peak_db(self, event: Candidate) -> float:
        """Return the loudness of an event's loudest 50 ms."""
        first = frame_at(event.start_s - 0.02)
        return float(self.loudness_db[first : max(frame_at(event.end_s - 0.04), first) + 1].max())

    def onsets_in(self, start_s: float, end_s: float) -> Frames:
        """Return the frames within a span at which an impact begins."""
        return self.onsets[slice(*np.searchsorted(self.onsets, (start_s / FRAME_S, end_s / FRAME_S)))]

    def knocks(self, start_s: float, end_s: float, least_db: float) -> int:
        """Count the groups of impacts in a span that reach this loudness."""
        onsets = self.onsets_in(start_s, end_s)
        loud = onsets[self.loudness_db[onsets] > least_db]
        return int((np.diff(loud, prepend=-_GROUP) >= _GROUP).sum())


def _without_impacts(levels_db: Floats) -> Floats:
    """Return the running median of five blocks, by comparisons, which are far quicker than sorting."""
    padded = levels_db.take(np.arange(-2, len(levels_db) + 2), axis=0, mode="clip")
    lows, highs = np.minimum(padded[:-1], padded[1:]), np.maximum(padded[:-1], padded[1:])
    low, high = np.maximum(lows[:-3], lows[3:]), np.minimum(highs[:-3], highs[3:])
    return np.asarray(np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), levels_db)))


def _run_blocks(flutters: Floats) -> int:
    """Return the length over which a level that is raised in some bands explains the sound best."""
    totals = np.maximum(np.cumsum(flutters.clip(-2, 4), axis=0), 0)
    fits = np.square(totals).sum(axis=1) / np.arange(1, len(totals) + 1)
    return int(fits[_LEAST_RUN - 1 :].argmax()) + _LEAST_RUN


def follow_run(track: Track, onset: int, expected: Floats | None = None) -> Run | None:
    """Return the steady sound that follows the impact at this frame, if one stands out of the background.

    Args:
        expected: The power that the unit's motor should have. Then only its bands are listened to.
    """
    first, end = onset + _RUN_UP, min(onset + round(limits.OPERATION_SECONDS / FRAME_S), len(track) - _BLOCK)
    if onset < _LEAST_BEFORE or end - first < _BLOCK * _LEAST_RUN:
        return None
    before_db = track.levels_db[onset - _BLOCK - 2 :: -_BLOCK][: _BEFORE // _BLOCK]
    quiet_db = middle(before_db)
    background = np.asarray(10 ** (quiet_db / 10), dtype=np.float32)
    flutter_db = np.maximum(
        np.sqrt(np.mean(np.square((before_db - quiet_db).clip(-8, 8)), axis=0)), _LEAST_FLUTTER_DB
    )
    steady_db = _without_impacts(track.levels_db[first:end:_BLOCK] - quiet_db)
    bands = np.ones(len(quiet_db), dtype=np.float32)
    if expected is not None:
        bands = (decibels(1 + expected / background) / _AUDIBLE_DB).clip(max=1) ** 2
    count = _run_blocks(steady_db[:60] * (bands / flutter_db))

    # The level at first is the motor's own. Later it may labour, hum or run down.
    early_db = steady_db[: min(count, 30)]
    raised_db = np.maximum(middle(early_db), 0)
    heard_db = bands * raised_db
    contrast_db, flutters = float(best_bands(heard_db, 3)), float(best_bands(heard_db / flutter_db, 3))
    if contrast_db < _AUDIBLE_DB or flutters < _AUDIBLE_FLUTTERS:
        return None
    weights = np.square((heard_db / flutter_db).clip(max=6))
    weights /= weights.sum()
    level_db = steady_db @ weights
    # 1 while it runs, 0 in the background.
    shares = (steady_db / np.maximum(raised_db.clip(max=12), 1)).clip(-0.3, 1.2) @ weights
    count = max(int(np.cumsum(shares - 0.5).argmax()) + 1, _LEAST_RUN)
    after = slice(count + _COAST, count + _COAST + 20)
    ceased = len(shares[after]) >= _LEAST_AFTER and float(middle(shares[after])) < 0.35
    ceased = ceased and not track.drops_out(onset, first + count * _BLOCK)
    own_db = np.sort(level_db[: min(count - 1, 40)])
    peak_db = decibels(track.power[onset : onset + 10].max(axis=0) / background)
    start_s = onset * FRAME_S
    return Run(
        start_s=start_s,
        end_s=(first + count * _BLOCK) * FRAME_S,
        ceased=ceased,
        contrast_db=contrast_db,
        flutters=flutters,
        unsteadiness_db=float(own_db[-1 - len(own_db) // 5] - own_db[len(own_db) // 5]),
        clunk_db=float(best_bands(peak_db - raised_db)),
        began_before=float((before_db[:3].min(axis=0) - quiet_db) @ weights)
        > 0.4 * float(raised_db @ weights),
        change_db=float(best_bands(np.abs(middle(steady_db[after])))) if ceased else 0.0,
        pauses_s=((first + _BLOCK * np.flatnonzero(shares[:count] < 0.35)) * FRAME_S).tolist(),
        power=np.asarray(background * (10 ** (raised_db / 10) - 1)),
        background=background,
    )
