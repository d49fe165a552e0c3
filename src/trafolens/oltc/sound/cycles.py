"""Cycles of the mechanism, and a motor that runs on from one into the next.

The network expects one diverter switch to a run, and hears only the last. The others are found as its twins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trafolens.oltc.sound import pattern as patterns
from trafolens.oltc.sound.decoding import Candidate, Decoded
from trafolens.oltc.sound.drive import Run, Track
from trafolens.oltc.sound.features import FRAME_S, frame_at
from trafolens.oltc.sound.pattern import Match
from trafolens.oltc.states import STATES

START, GENEVA, SELECTOR, DIVERTER, STOP, BRAKE = range(1, len(STATES))
SURE = 0.5
# A motor drive's whole step lies between these.
SHORTEST_STEP_S, LONGEST_STEP_S = 2.5, 9.0
_TWIN_DB, _AS_LOUD_DB = 3.5, 4.0


@dataclass(frozen=True)
class Cycle:
    """One pass through the mechanism's events, or the first part of one.

    Attributes:
        run: The motor's own sound, if it had to be followed and could be.
        runs_on: Whether the motor went on into another cycle without stopping.
        stalled_at_s: When the motor stopped, if the network for stalls heard one.
    """

    decoded: Decoded
    run: Run | None = None
    runs_on: bool = False
    stalled_at_s: float | None = None

    @classmethod
    def of(cls, events: Sequence[Candidate], run: Run | None = None) -> "Cycle":
        return cls(Decoded(list(events), [], []), run)

    @property
    def start_s(self) -> float:
        return self.decoded.in_turn[0].start_s

    @property
    def end_s(self) -> float:
        return max(self.decoded.in_turn[-1].end_s, self.run.end_s if self.run else 0, self.stalled_at_s or 0)

    @property
    def events(self) -> dict[int, Candidate]:
        return {event.output: event for event in self.decoded.in_turn}

    def overlaps(self, start_s: float, end_s: float) -> bool:
        return start_s < self.end_s and end_s > self.start_s


def twins(track: Track, diverter: Candidate, others_s: Sequence[float]) -> list[Candidate]:
    """Return the impacts within a few steps of a diverter that sound like it, apart from `others_s`."""
    onsets = track.onsets_in(diverter.start_s - 3 * LONGEST_STEP_S, diverter.start_s + 2 * LONGEST_STEP_S)
    onsets = onsets[np.abs(onsets * FRAME_S - diverter.start_s) > SHORTEST_STEP_S]
    onsets = onsets[np.abs(onsets[:, None] * FRAME_S - np.array(others_s)).min(axis=1, initial=1) > 0.2]
    loudness_db = track.at(onsets[:, None] + np.arange(10), track.loudness_db).max(axis=1)
    onsets = onsets[np.abs(loudness_db - track.peak_db(diverter)) < _AS_LOUD_DB]
    if not len(onsets):
        return []
    duration_s = diverter.end_s - diverter.start_s
    sounds, steady = patterns.impact_sounds(track, np.append(frame_at(diverter.start_s), onsets), duration_s)
    distances_db = patterns.distance_db(sounds[1:], sounds[0], steady[1:] + steady[0], sounds.shape[1])
    found: list[Candidate] = []
    for row in np.argsort(distances_db)[: (distances_db < _TWIN_DB).sum()]:
        start_s = float(onsets[row]) * FRAME_S
        if all(abs(start_s - one.start_s) > SHORTEST_STEP_S for one in found):
            found.append(
                Candidate(DIVERTER, start_s, start_s + duration_s, 1 - float(distances_db[row]) / 10)
            )
    return found


def around(diverter: Candidate, heard: Sequence[Candidate], from_s: float) -> list[Candidate]:
    """Return a diverter switch with the network's clearest events before and after it, in their turn."""
    events = [diverter]
    for output in (SELECTOR, GENEVA):
        own = [
            one for one in heard if one.output == output and from_s < one.start_s < events[0].start_s - 0.3
        ]
        events[:0] = [max(own, key=lambda one: one.confidence)] if own else []
    for output in (STOP, BRAKE):
        own = [one for one in heard if one.output == output and 0 < one.start_s - events[-1].end_s < 1.8]
        events += [max(own, key=lambda one: one.confidence)] if own else []
    return events


def _next_cycle(
    track: Track, heard: Sequence[Candidate], first: Cycle, last: Candidate, match: Match | None
) -> Cycle | None:
    """Return the cycle into which the motor ran on after the `last` diverter switch, if it did."""
    lead_s, run = first.events[DIVERTER].start_s - first.start_s, first.run
    span_s = last.start_s + max(0.6 * lead_s, SHORTEST_STEP_S), last.start_s + 1.5 * lead_s + 0.5
    named = [one for one in heard if one.output == DIVERTER and span_s[0] < one.start_s < span_s[1]]
    diverter = match and patterns.find_event(
        track, match, "diverter_switch", span_s, named, last.start_s + lead_s
    )
    # Odd and even steps may sound different, but are about as loud.
    alike = (one for one in named if abs(track.peak_db(one) - track.peak_db(last)) < _AS_LOUD_DB)
    if (diverter := diverter or max(alike, key=track.peak_db, default=None)) is None:
        return None
    between = (one for one in heard if last.end_s < one.start_s < diverter.start_s and one.confidence > SURE)
    stops = {one.output for one in between if track.has_impact(one.start_s, one.end_s)} & {START, STOP, BRAKE}
    if run and run.flutters >= 3:
        pauses = sum(last.end_s < time_s < diverter.start_s for time_s in run.pauses_s)
        lasts = run.end_s > diverter.start_s or not run.ceased
        went_on = lasts and pauses < 3 and not stops >= {START, STOP}
    else:
        went_on = match is not None and not stops
    if not went_on:
        return None
    if match is None:
        return Cycle.of(around(diverter, heard, last.end_s), run)
    before = patterns.events_before(track, match, diverter, last.end_s, heard)
    return Cycle.of([*before, diverter, *patterns.follow_events(track, match, diverter, heard)], run)


def with_further_cycles(
    track: Track, heard: Sequence[Candidate], first: Cycle, match: Match | None
) -> list[Cycle]:
    """Return a cycle that has a motor start, and those into which it ran on."""
    cycles = [first]
    while (last := cycles[-1].events.get(DIVERTER)) and (
        later := _next_cycle(track, heard, first, last, match)
    ):
        events = [event for event in cycles[-1].decoded.in_turn if event.output <= DIVERTER]
        cycles[-1:] = replace(Cycle.of(events), runs_on=True), later
    return cycles
