"""Two phases whose resistances are high together. Measured between lines, one bad lead is in two readings."""

from collections.abc import Iterator
from dataclasses import replace

from trafolens.electrical.judging.comparing import lower_quartile, under_sisters
from trafolens.electrical.judging.resistance_level import Day, changes_since
from trafolens.electrical.judging.sheets import Sheet
from trafolens.electrical.judging.signs import IEEE, Sign, percent, sign

_APART, _RISE, _TOLERATED = 0.02, 0.03, 0.05
# Two windings of one unit follow the temperature this closely.
_ALIKE = 0.015
# No joint doubles two readings and leaves the unit in service. A slip in the third does.
_MOST = 1.0


def pair_signs(sheet: Sheet, today: Day, then: Day) -> Iterator[Sign]:
    """Find a phase that is low beside both sisters. They are faulty if it is they that have moved."""
    earlier = then[sheet.group].values if sheet.group in then else sheet.nameplate
    for name in sheet.values if len(sheet.values) == 3 else ():
        if not (by_tap := under_sisters(sheet.values, name)):
            continue
        gap, pair = lower_quartile(by_tap.values()), " and ".join(sorted(sheet.values.keys() - {name}))
        growth = lower_quartile(under_sisters(sheet.values, name, earlier).values())
        has_grown = earlier.keys() >= sheet.values.keys() and min(gap, growth) >= _RISE
        words = f"phases {pair} are {percent(gap)} above phase {name}"
        words += f", and have risen {percent(growth)} beside it" * has_grown
        if len(by_tap) > 2:
            # No slip is repeated at tap after tap. A nameplate may show that the phases were built so.
            is_fault = has_grown or (gap >= _TOLERATED and not sheet.nameplate)
        else:
            is_fault = has_grown and _follows_other_windings(sheet, name, today, then)
        if is_fault and gap < _MOST:
            words += ", as with a lead that is in both readings"
            limit = f"2 % between phases, and 5 % at most ({IEEE})"
            yield sign(sheet, "", "warning", "bad_joint", words, limit, gap / _APART)
        elif gap >= _TOLERATED:
            words += "; either that one is a slip, or a lead that is in both readings has a bad joint"
            yield sign(sheet, "", "check", "slip", words)


def _follows_other_windings(sheet: Sheet, name: str, today: Day, then: Day) -> bool:
    """Tell whether a single reading has moved as the temperature has, and so is no slip."""
    changes = changes_since(today | {sheet.group: replace(sheet, values={name: sheet.values[name]})}, then)
    own = changes.pop(sheet.group, None)
    return own is not None and any(abs((1 + own) / (1 + other) - 1) < _ALIKE for other in changes.values())
