"""The result of comparing one operation with one reference."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from scipy import special

from trafolens.oltc.condition.fingerprint import Reference
from trafolens.oltc.results import Measure

# The chance that a healthy value falls outside its tolerance, were it normally distributed.
_FALSE_ALARM = 0.004
# Noise this near to the operation's own level can pass for any added sound.
LEAST_SNR_DB = 4.0
_CALL_S = 0.4


def _spread(values: Sequence[float]) -> float:
    return math.dist(values, [statistics.fmean(values)] * len(values)) / math.sqrt(len(values) - 1)


@cache
def _prediction_factor(count: int) -> float:
    """Return Student's factor. Three values would widen it past any fault, so fewer than six count as six."""
    return float(special.stdtrit(max(count - 1, 5), 1 - _FALSE_ALARM / 2)) * math.sqrt(1 + 1 / count)


@dataclass
class Comparison:
    """Findings are sure differences. Doubts are checks that the recording did not allow.

    `unclear` counts the usual events that were hidden by noise or heard only faintly. `added_sounds` counts
    the findings that a sound from outside the tap changer could cause too. `call_s` is when a tone began that
    may be a bird's call, and may cause other differences there.
    """

    reference: Reference
    findings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    novelty: float | None = None
    unclear: int = 0
    added_sounds: int = 0
    call_s: float | None = None

    def is_in_a_call(self, time_s: float) -> bool:
        """Tell whether a call may have sounded at this time."""
        return self.call_s is not None and -_CALL_S < time_s - self.call_s < 2 * _CALL_S

    def report(
        self, text: str, sure: bool, otherwise: str = "which may be noise", *, is_added: bool = False
    ) -> None:
        """Note a difference as a finding, or as a doubt with its reason."""
        if sure:
            self.findings.append(text)
            self.added_sounds += is_added
        else:
            self.doubts.append(f"{text}, {otherwise}")

    def check(
        self, name: str, unit: Literal["s", "ms", "dB"], value: float, healthy: Sequence[float], least: float
    ) -> str | None:
        """Record a measure, and describe it if it lies outside the healthy values' prediction interval."""
        count, usual, spread = len(healthy), statistics.median(healthy), _spread(healthy)
        tolerance = max(_prediction_factor(count) * spread, least)
        numbers = {"value": value, "usual": usual, "spread": spread, "tolerance": tolerance}
        self.measures.append(Measure(name=name, unit=unit, **{k: round(v, 3) for k, v in numbers.items()}))
        if abs(value - usual) <= tolerance:
            return None
        if unit == "ms":
            return f"{name} {value:.0f} ms, usually {usual:.0f} ± {max(spread, 1):.0f}"
        return f"{name} {value:.2f} s, usually {usual:.2f} ± {max(spread, 0.01):.2f}"
