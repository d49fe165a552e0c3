"""What else a winding's sheet says of one insulation: a sum such as CH+CHL, or CLH for CHL.

The test set measures each of these on its own. A fault moves them together, and a slip moves only one.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

# Sums of capacitances close to 0.1 % in most real sheets, and to 0.6 % in older ones.
_CAPACITANCE_ERROR = 0.006
# Sums of losses close to 6 % in most, and to a quarter in older ones.
_POWER_FACTOR_ERROR = 0.25
_SAME_SIZE = 0.05


class SecondReading(NamedTuple):
    """What another reading makes a value, and by how much that may be out."""

    by: str
    value: float
    error: float

    def allows(self, value: float) -> bool:
        return abs(value - self.value) <= self.error

    def bears_out(self, value: float) -> bool:
        """Tell whether it allows a value, and is exact enough to have shown a misplaced decimal point."""
        return self.allows(value) and not self.allows(value / 10)


def is_between_windings(name: str) -> bool:
    """Tell CHL from CH. The guard keeps the bushings' surfaces and the leads out of the former."""
    return bool(re.fullmatch("C[HLT]{2}", name))


def _witnesses(values: Mapping[str, float], name: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each other reading that includes an insulation, with whatever else it includes."""
    for other in values.keys() - {name}:
        terms = other.split("+")
        if name in terms and values.keys() >= set(terms):
            yield other, [term for term in terms if term != name]
        elif other == name[:1] + name[:0:-1]:
            yield other, []


def second_capacitances(sizes_pf: Mapping[str, float], name: str) -> list[SecondReading]:
    """Return what the other readings make a capacitance.

    Example:
        >>> second_capacitances({"CH": 2274, "CHL": 3900, "CH+CHL": 6374}, "CH")[0].value
        2474
    """
    return sorted(
        SecondReading(
            by, sizes_pf[by] - sum(sizes_pf[one] for one in rest), _CAPACITANCE_ERROR * sizes_pf[by]
        )
        for by, rest in _witnesses(sizes_pf, name)
    )


def second_power_factors(
    values: Mapping[str, float], sizes_pf: Mapping[str, float], name: str
) -> list[SecondReading]:
    """Return what the other readings make a power factor. A sum's losses are its terms' together."""
    found = []
    for by, rest in _witnesses(values, name):
        if rest and not sizes_pf.keys() >= {name, *rest}:
            continue
        # Sheets often put another insulation under CLH. Its capacitance gives that away.
        if not rest and sizes_pf.keys() >= {name, by} and abs(sizes_pf[by] / sizes_pf[name] - 1) > _SAME_SIZE:
            continue
        weights = {one: sizes_pf[one] / sizes_pf[name] for one in rest}
        losses = values[by] * (1 + sum(weights.values()))
        value = losses - sum(values[one] * weight for one, weight in weights.items())
        found.append(SecondReading(by, value, _POWER_FACTOR_ERROR * losses))
    return sorted(found)
