"""What one sheet shows, and which of that still stands after the later ones."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from typing import get_args

from trafolens.electrical.judging.sheets import Sheet
from trafolens.electrical.results import Cause, Doubt, Level
from trafolens.records.electrical import ElectricalTest, tap_order

DOUBTS = frozenset(get_args(Doubt))
IEEE = "IEEE C57.152-2013"
_NAMED_TAPS = 6


@dataclass(frozen=True)
class Sign:
    """One thing that one sheet shows of one sister.

    Attributes:
        words: They follow the name of the test and the place, and end without a full stop.
        times_limit: Its size, as a multiple of the limit. Negative for a fall.
        taps: Those that show it; none if all do.
        repeated: The sister's test before this one showed the same.
    """

    severity: Level
    cause: Cause
    on: date
    test: ElectricalTest
    group: str
    name: str
    words: str
    limit: str | None = None
    times_limit: float = 1.0
    taps: tuple[str, ...] = ()
    repeated: bool = False


def sign(
    sheet: Sheet,
    name: str,
    severity: Level,
    cause: Cause,
    words: str,
    limit: str | None = None,
    times_limit: float = 1.0,
    taps: Iterable[str] = (),
) -> Sign:
    """Note what a sheet shows of a sister."""
    ordered = tuple(sorted(filter(None, taps), key=tap_order))
    return Sign(severity, cause, sheet.on, sheet.test, sheet.group, name, words, limit, times_limit, ordered)


class Standing:
    """The signs of one group of sisters that no later sheet has ended."""

    def __init__(self) -> None:
        self._signs: dict[tuple[str, Cause], Sign] = {}
        self.has_compared = False

    @property
    def signs(self) -> list[Sign]:
        return list(self._signs.values())

    def had(self, name: str, cause: Cause, tap: str = "") -> bool:
        """Tell whether a sister has such a sign, at this tap if it is of some taps only."""
        found = self._signs.get((name, cause))
        return found is not None and (not tap or not found.taps or tap in found.taps)

    def since(self, name: str, cause: Cause) -> date | None:
        """Return the day of a sister's sign of this cause."""
        found = self._signs.get((name, cause))
        return found.on if found else None

    def shows_again(self, name: str, cause: Cause, change: float) -> bool:
        """Tell whether a sister already has this fault, with a change in the same direction."""
        found = self._signs.get((name, cause))
        return found is not None and found.severity != "check" and found.times_limit * change > 0

    def is_faulty(self, name: str) -> bool:
        """Tell whether a sister has more than a check. Its values are then no baseline for later ones."""
        return any(one.name == name and one.severity != "check" for one in self._signs.values())

    def update(self, sheet: Sheet, found: Collection[Sign], judged: Collection[str]) -> None:
        """Take in a sheet. A fault ends only if its sister was `judged` at its taps, and not doubted."""
        self.has_compared = self.has_compared or bool(judged)
        doubted = {(one.name, tap) for one in found if one.cause in DOUBTS for tap in one.taps or [""]}
        repeats = [one.repeated or self.shows_again(one.name, one.cause, one.times_limit) for one in found]
        earlier, self._signs = self._signs, {}
        for key, old in earlier.items():
            measured = sheet.values.get(old.name, {})
            if old.cause in DOUBTS:
                has_ended = bool(measured) or not old.name
            else:
                seen = [tap for tap in old.taps if tap in measured and (old.name, tap) not in doubted]
                has_ended = old.name in judged and (old.name, "") not in doubted
                has_ended = has_ended and 2 * len(seen) >= len(old.taps)
            if not has_ended:
                self._signs[key] = old
        for one, is_repeat in zip(found, repeats, strict=True):
            key = (one.name, one.cause)
            if key not in self._signs or one.severity != "check" or self._signs[key].severity == "check":
                self._signs[key] = replace(one, repeated=is_repeat)

    def end(self, causes: Collection[Cause], before: date) -> None:
        """End the signs that work has dealt with."""
        self._signs = {
            key: one for key, one in self._signs.items() if one.on >= before or one.cause not in causes
        }


def percent(share: float) -> str:
    """Write a share's size to the precision that a field test has."""
    size = abs(100 * share)
    return f"{size:,.0f} %" if size >= 10 else f"{size:.1f} %" if size >= 1 else f"{size:.2f} %"


def above_or_below(share: float) -> str:
    """Write a change with its direction."""
    return f"{percent(share)} {'above' if share > 0 else 'below'}"


def at_taps(taps: Collection[str]) -> str:
    """Name some taps, or count many. The words start with a space."""
    named = sorted(filter(None, taps), key=tap_order)
    if len(named) > _NAMED_TAPS:
        return f" at {len(named)} taps from {named[0]} to {named[-1]}"
    if len(named) > 1:
        return f" at taps {', '.join(named[:-1])} and {named[-1]}"
    return f" at tap {named[0]}" if named else ""
