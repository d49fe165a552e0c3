"""The result of comparing one operation with one reference."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy import special

from trafolens.oltc.answer import Measure
from trafolens.oltc.fingerprint import Reference

# The chance that a healthy value falls outside its tolerance, were it normally distributed.
_FALSE_ALARM = 0.004


@dataclass
class Comparison:
    """Findings are sure differences. Doubts are checks that the recording did not allow.

    `unclear` counts the usual events that were hidden by noise or heard only faintly.
    """

    reference: Reference
    findings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    novelty: float | None = None
    unclear: int = 0

    def check(
        self, name: str, unit: Literal["s", "ms", "dB"], value: float, healthy: Sequence[float], least: float
    ) -> str | None:
        """Record a measure, and describe it if it lies outside the healthy values' prediction interval."""
        count, usual, spread = len(healthy), statistics.median(healthy), float(np.std(healthy, ddof=1))
        # Three values would widen the interval past any fault; `least` guards those instead.
        factor = special.stdtrit(max(count - 1, 5), 1 - _FALSE_ALARM / 2) * (1 + 1 / count) ** 0.5
        tolerance = max(float(factor) * spread, least)
        numbers = {"value": value, "usual": usual, "spread": spread, "tolerance": tolerance}
        self.measures.append(Measure(name=name, unit=unit, **{k: round(v, 3) for k, v in numbers.items()}))
        if abs(value - usual) <= tolerance:
            return None
        if unit == "ms":
            return f"{name} {value:.0f} ms, usually {usual:.0f} ± {max(spread, 1):.0f}"
        return f"{name} {value:.2f} s, usually {usual:.2f} ± {max(spread, 0.01):.2f}"
