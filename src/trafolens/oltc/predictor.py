"""From a recording to its states and operations."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from trafolens.oltc.features import FRAME_S, RATE_HZ, log_mel
from trafolens.oltc.states import STATES, Classification, Condition, Event, Operation
from trafolens.registry.bundle import Bundle
from trafolens.runtime import Network

_SEGMENT_FRAMES = 18
_LONGEST_PAUSE_S = 4.0


class OltcPredictor:
    """Classifies recordings with one model version."""

    def __init__(self, bundle: Bundle) -> None:
        self.model = bundle.ref
        self._network = Network(bundle.files["model.onnx"])
        self.classify(np.zeros(RATE_HZ, dtype=np.float32))

    def classify(self, samples: NDArray[np.float32]) -> Classification:
        """Classify mono audio at 48 kHz."""
        probabilities = self._network(log_mel(samples)[None])[0][0]
        states = probabilities.argmax(0)

        def span(state: int, first: int, end: int) -> Event:
            own = probabilities[state, first:end][states[first:end] == state]
            start_s, end_s = round(first * FRAME_S, 3), round(end * FRAME_S, 3)
            return Event(
                state=STATES[state], start_s=start_s, end_s=end_s, confidence=round(float(own.mean()), 3)
            )

        segments = []
        for first in range(0, len(states), _SEGMENT_FRAMES):
            window = states[first : first + _SEGMENT_FRAMES]
            # Events are shorter than a segment, so any event outranks idle.
            state = int(np.bincount(window[window > 0], minlength=1).argmax())
            segments.append(span(state, first, first + len(window)))

        groups: list[list[Event]] = []
        for state, run in groupby(range(len(states)), key=lambda frame: int(states[frame])):
            frames = list(run)
            if state and len(frames) > 2:
                event = span(state, frames[0], frames[-1] + 1)
                if not groups or event.start_s - groups[-1][-1].end_s > _LONGEST_PAUSE_S:
                    groups.append([])
                groups[-1].append(event)
        condition = Condition(
            verdict="unknown", findings=["This model has no healthy reference for the unit."]
        )
        operations = [
            Operation(start_s=events[0].start_s, end_s=events[-1].end_s, events=events, condition=condition)
            for events in groups
            if len(events) >= 3
        ]
        return Classification(segments=segments, operations=operations, model=self.model)
