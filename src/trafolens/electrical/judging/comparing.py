"""Comparisons that a slip of the pen, another unit of measure or another temperature does not upset."""

import math
from collections.abc import Collection, Mapping
from statistics import median

from trafolens.electrical.judging.sheets import Values


def typical(changes: Collection[float]) -> float:
    """Return the change that more than half reach, in one direction.

    Example:
        >>> typical([0.04, 0.05, 0.9]), typical([0.001, 0.05]), typical([-0.04, 0.05])
        (0.05, 0.001, 0.0)
    """
    ordered = sorted(changes)
    low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    return low if low > 0 else min(high, 0.0)


def lower_quartile(values: Collection[float]) -> float:
    """Return the level that three quarters reach."""
    return sorted(values)[(len(values) - 1) // 4]


def scatter_of(ratios: Collection[float]) -> float:
    """Return the share of their median that three quarters of some ratios lie within."""
    level = median(ratios)
    return -lower_quartile([-abs(ratio / level - 1) for ratio in ratios])


def decimal_shift(ratio: float, tolerance: float) -> int:
    """Return the power of ten that a ratio is, to within a share of it; 0 if it is none.

    Example:
        >>> decimal_shift(0.00104, 0.1), decimal_shift(7.0, 0.1)
        (-3, 0)
    """
    power = round(math.log10(ratio))
    return power if abs(math.log(ratio / 10.0**power)) <= math.log1p(tolerance) else 0


def ratios(now: Mapping[str, float], then: Mapping[str, float]) -> dict[str, float]:
    """Divide at the taps that both have."""
    return {tap: value / then[tap] for tap, value in now.items() if tap in then}


def over_sisters(values: Values, name: str, earlier: Values | None = None) -> dict[str, float]:
    """Return, at each tap, by what share a phase exceeds every one of its sisters.

    With `earlier`, each pair of phases is first put level by how it stood then. Whatever moves all phases
    alike, such as the temperature, cancels.
    """
    found: dict[str, float] = {}
    for sister, taps in values.items():
        if sister != name:
            then = ratios(earlier.get(name, {}), earlier.get(sister, {})) if earlier else None
            level = median(then.values()) if then else 1.0
            for tap, ratio in ratios(values[name], taps).items():
                found[tap] = min(found.get(tap, math.inf), ratio / level - 1)
    return found


def under_sisters(values: Values, name: str, earlier: Values | None = None) -> dict[str, float]:
    """Return, at each tap, by what share every one of its sisters exceeds a phase."""

    def inverted(own: Values) -> Values:
        return {sister: {tap: 1 / value for tap, value in taps.items()} for sister, taps in own.items()}

    return over_sisters(inverted(values), name, earlier and inverted(earlier))
