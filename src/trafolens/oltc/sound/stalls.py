"""Hearing a drive stall on a unit that is not known.

The main network learned whole operations, and is deaf to the first part of one. A second, small one reads the
same views and the first one's answer. It tells for each 40 ms whether a drive runs that is going to stall,
and which stage it has reached.
"""

import numpy as np

from trafolens.oltc.sound.cycles import DIVERTER, START, Cycle
from trafolens.oltc.sound.decoding import Candidate, Decoded, spans
from trafolens.oltc.sound.drive import Track, best_bands, middle
from trafolens.oltc.sound.features import BANDS, FRAME_S, Floats, frame_at
from trafolens.oltc.states import UNDER_WAY

FILE_NAME = "stall.onnx"
STEP_FRAMES = 4
INPUTS = BANDS + BANDS // 4 + UNDER_WAY + 2
# The outputs are: no drive, a stalling one after each event up to the diverter, and any other drive.
OTHER_DRIVE = DIVERTER + 1
# Its training rows never end in a stall, so it hears none near the input's end. An empty gap must follow.
GAP_STEPS = 224
_NEAR_S, _EVENT_S = 0.15, 0.11
# Anything shorter may be the ring of one impact.
_SHORTEST_S = 0.3
_LEAST_RAISED_DB, _CLEAR_DB, _BACKGROUND_S = 1.5, 3.0, 4.0
# Without background on both sides, a run may have been cut.
_LEAST_MARGIN_S = 0.1
_LEAST_DRIVE = 0.6


def stall_input(views: Floats, outputs: Floats) -> Floats:
    """Return the main network's input and output in steps of 40 ms, and a row that shows where they end."""
    end = outputs.shape[1] // STEP_FRAMES * STEP_FRAMES
    steady, sudden = views[: 3 * BANDS // 2, :end], views[3 * BANDS // 2 :, :end]
    sudden = np.concatenate([(sudden[::2] + sudden[1::2]) / 2, outputs[:, :end]])
    steady = np.concatenate([(steady[:BANDS:2] + steady[1:BANDS:2]) / 2, steady[BANDS:]])
    while steady.shape[1] > end // STEP_FRAMES:
        steady, sudden = (steady[:, ::2] + steady[:, 1::2]) / 2, np.maximum(sudden[:, ::2], sudden[:, 1::2])
    return np.concatenate([steady, sudden, np.ones_like(steady[:1])])


def _impact(track: Track, output: int, time_s: float, confidence: float) -> Candidate:
    """Return the event at the sharpest impact near this time, or at the time itself if there is none."""
    onsets = track.onsets_in(time_s - _NEAR_S, time_s + _NEAR_S)
    if len(onsets):
        time_s = float(onsets[track.rise_db[onsets].argmax()]) * FRAME_S
    return Candidate(output, time_s, min(time_s + _EVENT_S, (len(track) - 1) * FRAME_S), confidence)


def _events(track: Track, classes: Floats, run: Candidate) -> list[Candidate]:
    """Return a stalled run's start, and each later stage that it reached."""
    own = classes[START:OTHER_DRIVE, frame_at(run.start_s) : frame_at(run.end_s)]
    reached = np.cumsum(own[::-1], axis=0)[::-1] / (own.sum(axis=0) + 1e-12)
    events = [_impact(track, START, run.start_s, run.confidence)]
    for output, shares in enumerate(reached[1:], START + 1):
        # The moment that parts the frames before the stage from those in it best.
        frame = int(np.cumsum(shares[::-1] - 0.5)[::-1].argmax())
        if (shares[frame:] - 0.5).sum() > STEP_FRAMES / 2:
            event = _impact(track, output, run.start_s + frame * FRAME_S, float(shares[frame:].mean()))
            # On a reversal the selector's stages are skipped, and all seem to begin with the diverter.
            events = [one for one in events if one.output == START or one.end_s < event.start_s]
            events += [event] * (events[-1].end_s < event.start_s)
    return events


def _is_background(track: Track, run: Candidate) -> bool:
    """Tell whether a run is no louder than its surroundings, or its sound was there before or still is after.

    Where one background gives way to another, the views show steps for some seconds that the sound lacks.
    """
    first, end = frame_at(run.start_s), frame_at(run.end_s)
    before_db, during_db, after_db = (
        middle(track.at(frames, track.levels_db))
        for frames in (first - np.arange(8, 150, 5), np.arange(first, end, 5), end + np.arange(15, 150, 5))
    )
    if best_bands(during_db - np.maximum(before_db, after_db), 3) < _LEAST_RAISED_DB:
        return True
    for one_db, other_db in ((before_db, after_db), (after_db, before_db)):
        bands = np.argsort(during_db - one_db)[-4:]
        raised_db, left_db = ((levels_db - one_db)[bands].mean() for levels_db in (during_db, other_db))
        if raised_db > _CLEAR_DB and left_db > 0.6 * raised_db:
            return run.end_s - run.start_s > _BACKGROUND_S
    return False


def stalled_cycles(track: Track, classes: Floats, least: float) -> list[Cycle]:
    """Return the runs that the network takes for stalls, with at least this mean probability."""
    if classes[START:OTHER_DRIVE].sum(axis=0).max(initial=0) < least:
        return []
    classes = classes.repeat(STEP_FRAMES, axis=1)
    return [
        Cycle(Decoded(_events(track, classes, run), [], []), stalled_at_s=run.end_s)
        for run in spans(classes[START:OTHER_DRIVE].sum(axis=0), START)
        if run.confidence > least
        and run.end_s - run.start_s > _SHORTEST_S
        and run.start_s > _LEAST_MARGIN_S
        and run.end_s < len(track) * FRAME_S - _LEAST_MARGIN_S
        and not _is_background(track, run)
        and not track.drops_out(frame_at(run.start_s), frame_at(run.end_s))
    ]


def driven_runs(track: Track, classes: Floats) -> list[Candidate]:
    """Return the spans in which the network hears a drive run, whether or not it stalls."""
    if classes[0].min(initial=1) > 1 - _LEAST_DRIVE:
        return []
    return [
        run
        for run in spans((1 - classes[0]).repeat(STEP_FRAMES), START)
        if run.confidence > _LEAST_DRIVE
        and run.end_s - run.start_s > _SHORTEST_S
        and not _is_background(track, run)
    ]
