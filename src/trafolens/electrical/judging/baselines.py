"""What a value that should never change, such as a capacitance, is compared with."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from statistics import median_low
from typing import NamedTuple

from trafolens.electrical.judging.comparing import decimal_shift
from trafolens.electrical.judging.sheets import Sheet
from trafolens.electrical.judging.signs import Sign, sign

NAMEPLATE = "its nameplate"
_UNIT_TOLERANCE = 0.3


class Reference(NamedTuple):
    """A value to compare with, and the date or the nameplate that gave it."""

    value: float
    origin: str


class Baseline:
    """A part's first value.

    A jump may be a slip, or a new part. Both levels are kept until the next value matches one of them.
    """

    def __init__(self) -> None:
        self._levels: list[Reference] = []

    def match(self, value: float, within: float) -> Reference | None:
        """Return the latest level that a value is near."""
        return _latest_near(self._levels, value, within)

    def nearest(
        self, value: float, same: float, most: float, refuted: Collection[str] = ()
    ) -> Reference | None:
        """Return the level to compare with: one that matches, or the latest within reach."""
        left = [level for level in self._levels if level.origin not in refuted] or self._levels
        return self.match(value, same) or _latest_near(left, value, most) or next(reversed(left), None)

    def refuted_by(self, value: float, same: float) -> set[str]:
        """Return the origins of the other levels, if a value matches one."""
        found = self.match(value, same)
        return {level.origin for level in self._levels if found and level != found}

    def start(self, value: float, origin: str) -> None:
        """Take a value as a new level."""
        self._levels = [*self._levels[-2:], Reference(value, origin)]

    def confirm(self, level: Reference) -> None:
        """Keep only the level that a value has matched."""
        self._levels = [level]


def _latest_near(levels: list[Reference], value: float, within: float) -> Reference | None:
    return next((level for level in reversed(levels) if abs(value / level.value - 1) <= within), None)


def levels_of(
    sheet: Sheet, baselines: Mapping[str, Baseline], same: float, most: float
) -> dict[str, Reference]:
    """Return each sister's level. A day that its sisters have shown to be wrong gives none."""
    values = sheet.single()
    refuted = {origin for name, value in values.items() for origin in baselines[name].refuted_by(value, same)}
    levels = {
        name: Reference(rated, NAMEPLATE)
        if (rated := sheet.rated(name))
        else baselines[name].nearest(value, same, most, refuted)
        for name, value in values.items()
    }
    return {name: level for name, level in levels.items() if level}


def in_earlier_unit(sheet: Sheet, levels: Mapping[str, Reference]) -> tuple[Sheet, list[Sign]]:
    """Convert a sheet that is in nF where the past is in pF, or the reverse, so that it can be judged."""
    values = sheet.single()
    ratios = [values[name] / level.value for name, level in levels.items()]
    power = decimal_shift(median_low(ratios), _UNIT_TOLERANCE) if ratios else 0
    if not power or power % 3 or not all(0.1 < ratio / 10.0**power < 10 for ratio in ratios):
        return sheet, []
    converted = {
        name: {tap: value / 10.0**power for tap, value in taps.items()} for name, taps in sheet.values.items()
    }
    words = f"it is about {10 ** abs(power):,} times {'more' if power > 0 else 'less'} than before"
    return replace(sheet, values=converted), [sign(sheet, "", "check", "unit_of_measure", words)]
