"""Finding the operations that do not go as the network expects: those that stall, run on or are cut short.

The network learned whole operations. It is deaf to the first part of one, and may take a stalled drive's last
impact for the diverter. So the motor is followed by its own sound, and the events by the unit's pattern.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from trafolens.oltc.sound import pattern as patterns
from trafolens.oltc.sound.cycles import (
    BRAKE,
    DIVERTER,
    GENEVA,
    LONGEST_STEP_S,
    SELECTOR,
    SHORTEST_STEP_S,
    START,
    STOP,
    SURE,
    Cycle,
    around,
    twins,
    with_further_cycles,
)
from trafolens.oltc.sound.decoding import Candidate, decode, event_candidates
from trafolens.oltc.sound.drive import Run, Track, follow_run
from trafolens.oltc.sound.features import FRAME_S, Floats, frame_at
from trafolens.oltc.sound.pattern import Match, Pattern
from trafolens.oltc.sound.stalls import driven_runs, stalled_cycles
from trafolens.oltc.states import STATES, STOPPING_STATES

_VERY_SURE = 0.68
_CLUNK_DB = 8.0
# Anything shorter may be the ring of the first impact.
_SHORTEST_RUN_S, _BRIEF_RUN_S = 0.42, 0.62
_START_S = 0.11
_LIKE_DB, _VERY_LIKE_DB = 5.5, 3.0
# A diverter is louder than every other event by more than this.
_LOUDER_DB = 2.0
# A stall's least probability: beside a plain machine, without one, and more per decibel unlike the unit.
_LEAST_STALL, _SURE_STALL, _STALL_PER_DB = 0.4, 0.65, 0.06
# More impacts than these are a clock or a hammer.
_MOST_KNOCKS = 9


def _is_machine(run: Run) -> bool:
    """Tell a motor that is switched on and off from a gust, a call, a passing car or the ring of a door."""
    is_clear = (
        run.contrast_db >= 5 and run.flutters >= 3.5 and run.clunk_db >= _CLUNK_DB and not run.began_before
    )
    is_steady = run.unsteadiness_db <= min(0.3 * run.contrast_db, 3.5, 4 * (run.duration_s - 0.1))
    return is_clear and is_steady and run.change_db < 0.6 * run.contrast_db


def _fits(chain: Cycle, pattern: Pattern) -> bool:
    """Tell whether a chain goes as far as the unit's healthy operations."""
    events, usual_s = (
        chain.events,
        {STATES.index(state): time_s for state, time_s in pattern.onsets_s.items()},
    )
    last = next((output for output in (STOP, BRAKE) if output in events and output in usual_s), None)
    if last is None or DIVERTER not in events or DIVERTER not in usual_s:
        return events.keys() >= usual_s.keys()
    gap_s, usual_gap_s = events[last].start_s - events[DIVERTER].start_s, usual_s[last] - usual_s[DIVERTER]
    first = chain.decoded.in_turn[0]
    share = (events[last].start_s - first.start_s) / (usual_s[last] - usual_s.get(first.output, 0))
    return share > 0.93 and (gap_s > 0.7 * usual_gap_s or share > 1)


class _Tracer:
    """One window's sound, with what the network made of it."""

    def __init__(self, power: Floats, outputs: Floats, known: Sequence[Pattern]) -> None:
        self.track, self.known = Track(power), known
        self.heard = event_candidates(outputs)
        self.run_from = cache(lambda start: follow_run(self.track, frame_at(start.start_s)))

    def has_diverter(self, chain: Cycle) -> bool:
        """Tell whether a chain's diverter is one. After a stall, the last impact may be given its name."""
        events = chain.events
        if DIVERTER not in events or len(events) == BRAKE:
            return DIVERTER in events
        others_db = [self.track.peak_db(event) for output, event in events.items() if output != DIVERTER]
        return self.track.peak_db(events[DIVERTER]) > max(others_db) + _LOUDER_DB

    def heard_ends(self, chain: Cycle) -> list[Candidate]:
        """Return a chain's motor stop and braking, as far as they are impacts."""
        ends = (event for event in chain.decoded.in_turn if event.output >= STOP)
        return [event for event in ends if self.track.has_impact(event.start_s, event.end_s)]

    def ends_like(self, chain: Cycle, pattern: Pattern) -> bool:
        """Tell whether a chain goes as far as the unit's healthy operations, and its last events are real."""
        if not _fits(chain, pattern):
            return False
        diverter = chain.events.get(DIVERTER)
        if diverter is None or not {"diverter_switch", *STOPPING_STATES} <= pattern.onsets_s.keys():
            return True
        return not all(
            patterns.is_too_faint(self.track, end, diverter, pattern) for end in self.heard_ends(chain)
        )

    def is_whole(self, chain: Cycle) -> bool:
        if self.known:
            return any(self.ends_like(chain, pattern) for pattern in self.known)
        return self.has_diverter(chain) and bool(self.heard_ends(chain))

    def starts(self, whole: Sequence[Cycle]) -> list[Candidate]:
        """Return the impacts outside whole operations that may be a motor's start."""
        onsets = self.track.onsets
        for chain in whole:
            onsets = onsets[(onsets * FRAME_S < chain.start_s - 0.3) | (onsets * FRAME_S > chain.end_s)]
        if len(onsets):
            likely = self.track.may_start_a_run(onsets)
            for pattern in self.known:
                likely |= patterns.like_the_start(self.track, onsets, pattern) < _VERY_LIKE_DB
            onsets = onsets[likely]
        named = [
            one
            for one in self.heard
            if one.output == START and not any(chain.overlaps(one.start_s, one.end_s) for chain in whole)
        ]
        others = (Candidate(START, time_s, time_s + _START_S, 0) for time_s in (onsets * FRAME_S).tolist())
        return named + [one for one in others if not any(one.overlaps(start) for start in named)]

    def is_ours(self, start: Candidate, match: Match, events: Sequence[Candidate]) -> bool:
        """Tell whether a start and its events are the unit's. The less is heard, the closer it must fit."""
        run, usual_s = match.run, match.pattern.onsets_s
        on_time = [
            one
            for one in events
            if one.output <= DIVERTER
            and one.confidence > _VERY_SURE
            and abs(one.start_s - start.start_s - (due_s := usual_s[STATES[one.output]]))
            < 0.08 + 0.05 * due_s
        ]
        end_s = max(run.end_s if run else 0, start.end_s, *(event.end_s for event in events))
        least_db = min(self.track.peak_db(event) for event in (start, *on_time)) - 2
        # Among many impacts, some are bound to fit.
        is_alone = self.track.knocks(start.start_s - 4, end_s + 4, least_db) <= len(events) + 3
        is_clear, is_very_like = match.clearance_db > patterns.CLEAR_DB, match.distance_db < _VERY_LIKE_DB
        if run and not on_time and not _BRIEF_RUN_S < run.duration_s < LONGEST_STEP_S:
            # So brief a run may be a door, and so long a one another machine.
            is_very_like = match.distance_db < _VERY_LIKE_DB - 0.8
            return is_very_like and is_alone and _is_machine(run) and run.duration_s > _SHORTEST_RUN_S - 0.1
        if run and _is_machine(run):
            # A motor that is held fast hums, and no longer sounds like itself.
            limit_db = _LIKE_DB if on_time or start.confidence > SURE else _LIKE_DB - 1.5
            is_like = match.distance_db < limit_db or (is_clear and match.start_db < _VERY_LIKE_DB - 0.5)
            return is_like and (is_alone or bool(on_time))
        if match.distance_db > _VERY_LIKE_DB + len(on_time) / 2 or match.lacks_motor or not is_alone:
            return False
        if run and run.clunk_db >= _CLUNK_DB and not run.began_before:
            # The longer it lasts, the more it may sag and still be no ring.
            lasts = run.duration_s > _SHORTEST_RUN_S * (1 + np.clip(run.unsteadiness_db / 4 - 0.75, 0, 1))
            return bool(on_time) or (is_very_like and lasts and (run.ceased or run.contrast_db > 6))
        # Without the motor, a stage may not be skipped.
        return len(on_time) >= 2 or (is_clear and on_time == events[:1] != [] and on_time[0].output == GENEVA)

    def by_pattern(self, start: Candidate) -> tuple[Match, list[Candidate]] | None:
        """Follow a start by the pattern that fits best, if its sound is the unit's."""
        matches = (patterns.match_start(self.track, start, pattern) for pattern in self.known)
        followed = [
            (match, patterns.follow_events(self.track, match, start, self.heard))
            for match in matches
            if min(match.distance_db, match.start_db + 2) < _LIKE_DB
        ]
        ours = [pair for pair in followed if self.is_ours(start, *pair)]
        return max(ours, key=lambda pair: (len(pair[1]), -pair[0].distance_db), default=None)

    def by_motor(self, start: Candidate, chain: Cycle) -> Cycle | None:
        """Follow a chain that fits no pattern, by the motor's sound and the network's events."""
        if (run := self.run_from(start)) is None:
            return None
        if run.flutters < 3.5:
            return replace(chain, run=run)
        stages = [event for event in chain.decoded.in_turn if event.output < STOP]
        ends = self.heard_ends(chain)
        # A last impact that no stop follows and no selector comes before is the selector's.
        is_selector = not ends and run.ceased and GENEVA in chain.events and SELECTOR not in chain.events
        if DIVERTER in chain.events and is_selector:
            stages[-1] = replace(stages[-1], output=SELECTOR)
        elif DIVERTER in chain.events and not self.has_diverter(chain):
            stages.pop()
        return Cycle.of([*stages, *ends], run)

    def ran_on(self, start: Candidate) -> list[Cycle]:
        """Return the cycles of a run that holds several diverter switches, by their sound alone."""
        later = (one for one in self.heard if one.output == DIVERTER and one.confidence > SURE)
        later = (one for one in later if SHORTEST_STEP_S < one.start_s - start.start_s < LONGEST_STEP_S)
        if (diverter := next(later, None)) is None or (run := self.run_from(start)) is None:
            return []
        first = Cycle.of([start, *around(diverter, self.heard, start.end_s)], run)
        cycles = with_further_cycles(self.track, self.heard, first, None)
        return cycles if len(cycles) > 1 else []

    def hear_twins(self, chain: Cycle, others_s: Sequence[float]) -> bool:
        """Add the unheard twins of a chain's diverter to the candidates, and tell whether it has any."""
        found = twins(self.track, chain.events[DIVERTER], others_s) if DIVERTER in chain.events else []
        if found:
            kept = (one for one in self.heard if not any(one.overlaps(twin) for twin in found))
            self.heard = sorted([*kept, *found], key=lambda one: one.start_s)
        return bool(found)

    def follow(self, start: Candidate, chain: Cycle | None) -> tuple[list[Cycle], float]:
        """Return the cycles that begin with this impact, if any do, and how well they fit."""
        if followed := self.by_pattern(start):
            match, events = followed
            confidence = max(start.confidence, 1 - match.distance_db / 10)
            first = Cycle.of([replace(start, confidence=confidence), *events], match.run)
            return with_further_cycles(self.track, self.heard, first, match), 10 + len(
                events
            ) - match.distance_db / 2
        if cycles := self.ran_on(start):
            return cycles, 5 + len(cycles)
        found = self.by_motor(start, chain) if chain else None
        if found is None or found.run is None:
            return [], 0
        return [found], len(found.events) + found.run.duration_s / 100

    def is_a_stall(self, stall: Cycle) -> bool:
        """Tell whether to believe the network for stalls. Other signs make up for its doubt."""
        start = stall.events[START]
        if self.track.knocks(start.start_s, stall.end_s, self.track.peak_db(start) - 3) > _MOST_KNOCKS:
            return False
        if self.known:
            distance_db = min(patterns.match_start(self.track, start, one).distance_db for one in self.known)
            return start.confidence > _LEAST_STALL + _STALL_PER_DB * distance_db
        run = self.run_from(start)
        return start.confidence > _SURE_STALL or bool(run and run.ceased and _is_machine(run))

    def with_stalls(self, cycles: list[Cycle], classes: Floats | None) -> list[Cycle]:
        """Put in the stalls that their own network hears. A run-on, or the unit's pattern, outranks it."""
        for stall in stalled_cycles(self.track, classes, _LEAST_STALL) if classes is not None else ():
            rivals = [one for one in cycles if one.overlaps(stall.start_s, stall.end_s)]
            if any(one.runs_on for one in rivals) or not self.is_a_stall(stall):
                continue
            if self.known and rivals:
                rivals, stall = rivals[-1:], replace(rivals[-1], stalled_at_s=stall.stalled_at_s)
            elif rivals and DIVERTER not in stall.events:
                last_s = stall.decoded.in_turn[-1].end_s
                ends = [end for end in self.heard_ends(rivals[-1]) if end.start_s > last_s]
                stall = replace(Cycle.of([*stall.decoded.in_turn, *ends]), stalled_at_s=stall.stalled_at_s)
            cycles = [*(one for one in cycles if one not in rivals), stall]
        return cycles

    def unexplained(self, starts: Sequence[Candidate], found: Sequence[Cycle]) -> Iterator[Run]:
        """Yield the runs of a machine that are part of no operation."""
        until_s = 0.0
        for start in sorted(starts, key=lambda one: one.start_s):
            if start.start_s > until_s and not any(one.overlaps(start.start_s, start.end_s) for one in found):
                run = self.run_from(start)
                if (
                    run
                    and _is_machine(run)
                    and _SHORTEST_RUN_S < run.duration_s < 15
                    and not any(one.overlaps(run.start_s, run.end_s) for one in found)
                ):
                    until_s = run.end_s
                    yield run


def trace(
    power: Floats, outputs: Floats, known: Sequence[Pattern], hear_stalls: Callable[[], Floats | None]
) -> tuple[list[Cycle], list[tuple[float, float]]]:
    """Return a window's cycles in order, and from when to when a machine ran that fits no operation.

    Args:
        known: The unit's healthy patterns, if it has any.
        hear_stalls: Runs the network for stalls, if the model has one.
    """
    tracer = _Tracer(power, outputs, known)
    chains = [Cycle(decoded) for decoded in decode(outputs, tracer.heard)]
    whole = [chain for chain in chains if tracer.is_whole(chain)]
    switched_s = [chain.events[DIVERTER].start_s for chain in whole if DIVERTER in chain.events]
    # A second diverter switch may be a second cycle.
    twinned = [chain for chain in chains if tracer.hear_twins(chain, switched_s)]
    settled = [
        chain
        for chain in whole
        if chain not in twinned and all(event.output != DIVERTER for event in chain.decoded.out_of_turn)
    ]
    opened = {chain.decoded.in_turn[0]: chain for chain in chains}
    starts = tracer.starts(settled)
    followed = [tracer.follow(start, opened.get(start)) for start in starts]

    found: list[Cycle] = []
    for cycles, _ in sorted(followed, key=lambda pair: -pair[1]):
        rivals = found if len(cycles) > 1 else [*found, *whole]
        if cycles and not any(one.overlaps(cycles[0].start_s, cycles[-1].end_s - 0.3) for one in rivals):
            found += cycles
    traced = [_with_strays(cycle, chains) for cycle in found]
    traced += [
        chain for chain in chains if not any(one.overlaps(chain.start_s, chain.end_s) for one in found)
    ]
    # On a known unit, whole operations are judged by its reference, so the second network is rarely needed.
    classes = hear_stalls() if not known or starts or len(settled) < len(chains) else None
    traced = tracer.with_stalls(traced, classes)
    runs_s = [(run.start_s, run.end_s) for run in tracer.unexplained(starts, traced)]
    taken_s = [*runs_s, *((one.start_s, one.end_s) for one in traced)]
    runs_s += [
        (run.start_s, run.end_s)
        for run in (driven_runs(tracer.track, classes) if classes is not None else ())
        if not any(run.start_s < end_s + 1 and run.end_s > start_s - 1 for start_s, end_s in taken_s)
    ]
    return sorted(traced, key=lambda one: one.start_s), sorted(runs_s)


def _with_strays(cycle: Cycle, chains: Sequence[Cycle]) -> Cycle:
    """Keep the network's account of a cycle, with its other impacts, where that has the same events."""
    same = next((chain for chain in chains if chain.decoded.in_turn[1:] == cycle.decoded.in_turn[1:]), None)
    return replace(cycle, decoded=same.decoded) if same and same.start_s == cycle.start_s else cycle
