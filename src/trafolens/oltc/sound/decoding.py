"""From each frame's probabilities to operations and their events.

The mechanism's order is a prior: a faint event counts if it comes in its turn, and a clear one counts
wherever it comes. Nothing is put in for an event that did not sound.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trafolens.oltc import limits
from trafolens.oltc.sound.features import FRAME_S, Floats, frame_at
from trafolens.oltc.states import STATES, STRAY, UNDER_WAY

_FAINTEST = 0.15
_CLEAR = 0.6
# Each event earns its confidence less _FAINTEST. An operation must earn this: three clear events or more.
_OPERATION_COST = 2.4
# For each second between two events in which the network hears no operation under way.
_PAUSE_COST = 0.8
# For the share of a finished chain in which it hears none.
_DOUBT_COST = 10
_BRIDGED_FRAMES = 8
_SHORTEST_FRAMES = 3


@dataclass(frozen=True)
class Candidate:
    """A span in which one of the network's outputs stands out. Times count from the first frame."""

    output: int
    start_s: float
    end_s: float
    confidence: float

    def overlaps(self, other: "Candidate") -> bool:
        shared_s = min(self.end_s, other.end_s) - max(self.start_s, other.start_s)
        return shared_s > 0.3 * min(self.end_s - self.start_s, other.end_s - other.start_s)


@dataclass(frozen=True)
class Decoded:
    """One operation: its events in their turn, clear events out of turn, and other impacts."""

    in_turn: list[Candidate]
    out_of_turn: list[Candidate]
    strays: list[Candidate]


def _crossing_s(curve: Floats, inside: int, outside: int, level: float) -> float:
    """Return when a curve passes a level between two neighbouring frames."""
    if not 0 <= outside < len(curve) or curve[outside] >= level:
        return inside * FRAME_S
    share = float((curve[inside] - level) / (curve[inside] - curve[outside]))
    return (inside + (outside - inside) * share) * FRAME_S


def spans(curve: Floats, output: int) -> list[Candidate]:
    """Return the spans in which one output stands out."""
    frames = np.flatnonzero(curve > _FAINTEST)
    found = []
    breaks = (np.flatnonzero(frames[1:] - frames[:-1] > _BRIDGED_FRAMES) + 1).tolist()
    for start, end in pairwise([0, *breaks, len(frames)]):
        run = frames[start:end]
        if len(run) < _SHORTEST_FRAMES:
            continue
        half = float(curve[run].max()) / 2
        first, last = (int(frame) for frame in run[curve[run] >= half][[0, -1]])
        start_s, end_s = _crossing_s(curve, first, first - 1, half), _crossing_s(curve, last, last + 1, half)
        if last - first + 1 >= _SHORTEST_FRAMES:
            found.append(Candidate(output, start_s, end_s, float(curve[first : last + 1].mean())))
    return found


def _best_chains(candidates: list[Candidate], under_way: Floats) -> list[list[Candidate]]:
    """Choose the chains of events in the mechanism's order that earn most in all, by dynamic programming."""
    paused_s = np.concatenate([[0], np.cumsum(1 - under_way, dtype=float)]) * FRAME_S
    # For each candidate: the best total that ends with it, the one before, and whether it opens a chain.
    totals: list[float] = []
    links: list[tuple[int, bool]] = []
    opened_s: list[float] = []
    for event in candidates:
        total, link, from_s = -_OPERATION_COST, (-1, True), event.start_s
        for index, earlier in enumerate(candidates[: len(totals)]):
            if earlier.end_s > event.start_s and (earlier.end_s > event.end_s or earlier.overlaps(event)):
                continue
            if totals[index] - _OPERATION_COST > total:
                total, link, from_s = totals[index] - _OPERATION_COST, (index, True), event.start_s
            if earlier.output < event.output and event.end_s - opened_s[index] < limits.OPERATION_SECONDS:
                pause_s = paused_s[frame_at(event.start_s)] - paused_s[frame_at(earlier.end_s)]
                if (continued := totals[index] - _PAUSE_COST * max(pause_s, 0)) > total:
                    total, link, from_s = continued, (index, False), opened_s[index]
        totals.append(total + event.confidence - _FAINTEST)
        links.append(link)
        opened_s.append(from_s)

    chains: list[list[Candidate]] = []
    index, opens = int(np.argmax(totals)) if totals and max(totals) > 0 else -1, True
    while index >= 0:
        if opens:
            chains.insert(0, [])
        chains[0].insert(0, candidates[index])
        index, opens = links[index]
    return chains


def _is_whole(chain: list[Candidate], under_way: Floats) -> bool:
    """Tell an operation from bangs that happen to fall in its order, through which no drive runs."""
    doubt = 1 - float(under_way[frame_at(chain[0].start_s) : frame_at(chain[-1].end_s)].mean())
    return sum(event.confidence - _FAINTEST for event in chain) > _OPERATION_COST + _DOUBT_COST * doubt


def event_candidates(probabilities: Floats) -> list[Candidate]:
    """Return in order the spans that may be events, from the network's outputs by frames."""
    events = [found for state in range(1, len(STATES)) for found in spans(probabilities[state], state)]
    return sorted(events, key=lambda event: event.start_s)


def decode(probabilities: Floats, events: list[Candidate] | None = None) -> list[Decoded]:
    """Find the operations in the network's outputs. `events` are their candidates, if known already."""
    events = event_candidates(probabilities) if events is None else events
    # An impact is there whichever output claims it.
    impacts = spans(1 - probabilities[0], STRAY)
    operations = []
    for chain in _best_chains(events, probabilities[UNDER_WAY]):
        if not _is_whole(chain, probabilities[UNDER_WAY]):
            continue
        out_of_turn = [event for event in _beside(chain, events) if event.confidence > _CLEAR]
        operations.append(Decoded(chain, out_of_turn, _beside(chain, impacts)))
    return operations


def _beside(chain: list[Candidate], candidates: list[Candidate]) -> list[Candidate]:
    """Return the candidates that lie during an operation, apart from its own events."""
    during = (found for found in candidates if chain[0].start_s < found.start_s < chain[-1].end_s)
    return [found for found in during if not any(found.overlaps(event) for event in chain)]
