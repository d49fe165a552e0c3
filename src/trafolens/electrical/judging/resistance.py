"""Winding resistance. Temperature moves every reading alike, so only differences between them can alarm."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import combinations
from statistics import median, median_low
from typing import NamedTuple

from trafolens.electrical.judging.comparing import (
    decimal_shift,
    lower_quartile,
    over_sisters,
    ratios,
    scatter_of,
)
from trafolens.electrical.judging.resistance_level import Day, baseline_of, level_signs, other_unit, shift_of
from trafolens.electrical.judging.resistance_pairs import pair_signs
from trafolens.electrical.judging.sheets import Sheet, Values
from trafolens.electrical.judging.signs import IEEE, Sign, Standing, at_taps, percent, sign
from trafolens.electrical.judging.tap_patterns import contact_of, peaks_of
from trafolens.electrical.results import Fault, Level

TAP_FAULTS: tuple[Fault, ...] = ("selector_contact", "diverter_contact", "reversing_switch", "tap_contacts")

_APART, _TOLERATED_IF_PRECISE, _TOLERATED, _GRAVE = 0.02, 0.03, 0.05, 0.10
# A single reading has no neighbours to average its error with.
_APART_ALONE = 0.03
_LIMIT = f"2 % between phases, and 5 % at most ({IEEE})"
_SCATTER, _TIMES_SCATTER = 0.017, 3
_LEAST_TAPS = 5
_REMEMBERED = 8


class _Earlier(NamedTuple):
    """A day's windings, and those of them that can be a baseline."""

    sheets: Day
    sound: Collection[str]


def resistance_signs(
    windings: Mapping[str, Sequence[Sheet]], overhauls: Sequence[date]
) -> dict[str, Standing]:
    """Judge each winding: by its sister phases, by the shape of its own past, and by the other windings."""
    days = defaultdict[date, Day](dict)
    for winding, sheets in windings.items():
        for sheet in sheets:
            days[sheet.on][winding] = sheet
    standings = {winding: Standing() for winding in windings}
    past = deque[_Earlier](maxlen=_REMEMBERED)
    for on, day in sorted(days.items()):
        tidied = {winding: _tidied(sheet, standings[winding]) for winding, sheet in day.items()}
        today, sound = {winding: sheet for winding, (sheet, _) in tidied.items()}, []
        for winding, (sheet, slips) in tidied.items():
            standing = standings[winding]
            standing.end(TAP_FAULTS, max((one for one in overhauls if one <= on), default=date.min))
            usable = [one for one in past if winding in one.sheets and shift_of(sheet, one.sheets[winding])]
            baselines = [one.sheets for one in usable if winding in one.sound]
            found, judged = _winding_signs(sheet, today, baseline_of(sheet, today, baselines), standing)
            is_faulty = any(map(standing.is_faulty, sheet.values))
            if usable and winding not in usable[-1].sound and not is_faulty:
                found = _with_latest(found, sheet, today, usable[-1].sheets, standing)
            found += other_unit(sheet, [one[winding] for one in baselines])
            standing.update(day[winding], [*slips, *found], judged)
            if not any(one.severity != "check" or one.cause in ("unsteady", "bad_joint") for one in found):
                sound.append(winding)
        past.append(_Earlier(today, sound))
    for standing in standings.values():
        standing.end(TAP_FAULTS, max(overhauls, default=date.min))
    return standings


def _with_latest(found: list[Sign], sheet: Sheet, today: Day, then: Day, standing: Standing) -> list[Sign]:
    """A doubtful test is no baseline, but where this one repeats it, a rise on that one is a fault."""
    if any(one.severity != "check" for one in found):
        return found
    if any(one.cause == "unsteady" for one in found):
        return found + _since_unsteady(sheet, then[sheet.group], standing)
    risen = [one for one in level_signs(sheet, today, then, standing)[0] if one.severity != "check"]
    return [*(one for one in found if one.cause != "bad_joint"), *risen] if risen else found


def _since_unsteady(sheet: Sheet, before: Sheet, standing: Standing) -> list[Sign]:
    """Divide by an earlier test whose phases scattered in the same way, and judge what is left."""
    moves = {name: ratios(taps, before.values.get(name, {})) for name, taps in sheet.values.items()}
    if not all(len(taps) >= _LEAST_TAPS and scatter_of(taps.values()) <= _SCATTER for taps in moves.values()):
        return []
    found: list[Sign] = []
    for name in moves:
        if not (growth := over_sisters(moves, name)):
            continue
        if (rise := lower_quartile(growth.values())) >= _APART:
            words = f"it has risen {percent(rise)} beside its sisters since {before.on}"
            found.append(sign(sheet, name, "warning", "bad_joint", words, _LIMIT, rise / _APART))
        high = _high_taps({tap: move - 1 for tap, move in moves[name].items()}, 0)
        found += _taps(sheet, name, high, growth, f"the test of {before.on}", standing)
    return found


def _tidied(sheet: Sheet, standing: Standing) -> tuple[Sheet, list[Sign]]:
    """Put readings in one unit, and set aside any with a misplaced decimal point, unless it recurs."""
    middle = median_low(value for taps in sheet.values.values() for value in taps.values())
    values, slips = Values(), []
    for name, taps in sheet.values.items():
        powers = {
            tap: decimal_shift(value / middle, 0.35)
            for tap, value in taps.items()
            if not 0.2 < value / middle < 5
        }
        odd = [tap for tap, power in powers.items() if power and not standing.had(name, "slip", tap)]
        if odd:
            words = f"a decimal point is out of place, or the unit differs{at_taps(odd)}"
            slips.append(sign(sheet, name, "check", "slip", words, taps=odd))
        kept = {tap: value for tap, value in taps.items() if tap not in odd}
        kept |= {tap: taps[tap] / 10.0**power for tap, power in powers.items() if power and power % 3 == 0}
        if kept:
            values[name] = kept
    return replace(sheet, values=values), slips


def _winding_signs(sheet: Sheet, today: Day, then: Day, standing: Standing) -> tuple[list[Sign], list[str]]:
    """Return what a sheet shows, and the phases that had something to be compared with."""
    before = then.get(sheet.group)
    earlier = before.values if before else sheet.nameplate
    scatters = {pair: _scatter(sheet.values, *pair) for pair in combinations(list(sheet.values)[:3], 2)}
    found, of_taps, judged = list[Sign](), list[Sign](), []
    for name in sheet.values:
        if excess := over_sisters(sheet.values, name):
            growth = over_sisters(sheet.values, name, earlier) if name in earlier else None
            noise = max((scatter for pair, scatter in scatters.items() if name not in pair), default=0)
            found += _joint(sheet, name, excess, growth, earlier, standing)
            # A phase is not high where only a sister is low.
            raised = {tap for tap, share in (growth or excess).items() if share >= _APART / 2}
            high = {tap: step for tap, step in _high_taps(growth or excess, noise).items() if tap in raised}
            of_taps += _taps(sheet, name, high, excess, "its sisters", standing)
            judged.append(name)
    if len(scatters) > 1 and min(scatters.values()) > _SCATTER:
        words = (
            f"all phases scatter by {percent(min(scatters.values()))} from tap to tap, as with a film on the"
        )
        found.append(sign(sheet, "", "check", "unsteady", f"{words} contacts or with readings out of order"))
        of_taps, judged = _peaks(sheet, standing), []
    elif before and all(one.severity == "check" for one in of_taps):
        of_taps += _shapes(sheet, before, standing)
    found += of_taps
    # One high phase makes its sisters low. And the whole winding is judged only if all its phases were.
    if len(judged) == 3 and not any(one.cause == "bad_joint" for one in found):
        found, judged = [*found, *pair_signs(sheet, today, then)], [*judged, ""]
    if before:
        of_level, is_judged = level_signs(sheet, today, then, standing)
        found, judged = found + of_level, judged + list(sheet.values) * is_judged
    return found, judged


def _scatter(values: Values, one: str, other: str) -> float:
    """Return how far two phases wander about each other from tap to tap."""
    common = ratios(values[one], values[other]).values()
    return scatter_of(common) if len(common) >= _LEAST_TAPS else 0


def _joint(
    sheet: Sheet,
    name: str,
    by_tap: Mapping[str, float],
    growth_by_tap: Mapping[str, float] | None,
    earlier: Values,
    standing: Standing,
) -> Iterator[Sign]:
    """Find a phase that is high at every tap."""
    excess, apart = lower_quartile(by_tap.values()), _APART if len(by_tap) > 2 else _APART_ALONE
    growth = lower_quartile(growth_by_tap.values()) if growth_by_tap else None
    has_grown = growth is not None and growth >= apart and excess >= apart / 2
    own = [value for taps in sheet.values.values() for value in taps.values()]
    # 20 beside 19 may be 19.5 beside 19.4.
    is_rounding = all(value % 1 == 0 for value in own) and excess * min(own) <= 1.001
    if (excess < _APART and not has_grown) or is_rounding:
        return
    where = f" at all {len(by_tap)} taps" if len(by_tap) > 1 and min(by_tap.values()) >= excess / 2 else ""
    words = f"it is {percent(excess)} above its sisters{where}"
    if growth is not None:
        words += f", and has risen {percent(growth)} beside them" if has_grown else ", as it was before"
    # A joint carries the current at every tap.
    if sound := [tap for tap, share in by_tap.items() if share < _APART / 2 and excess >= _TOLERATED]:
        words += f", but not{at_taps(sound)}, so the tap changer may be the cause"
    sisters = {one: taps for one, taps in sheet.values.items() if one != name}
    gaps = [median(gap.values()) for one in sisters if (gap := over_sisters(sisters, one, earlier))]
    is_by_design = bool(sheet.nameplate) and growth is not None and not has_grown
    # Sisters that agree closely show how well the test repeats, as many taps do.
    is_precise = len(by_tap) > 2 or max(gaps, default=excess) < excess / 2
    tolerated = _TOLERATED_IF_PRECISE if is_precise else _TOLERATED
    severity: Level = "warning" if has_grown or (excess >= tolerated and not is_by_design) else "check"
    if len(by_tap) == 1 and max(gaps, default=0) > 0.6 * excess and not standing.is_faulty(name):
        severity, words = "check", f"{words}, but they differ as much between themselves"
    if severity == "warning" and excess >= _GRAVE and standing.had(name, "bad_joint"):
        severity = "critical"
    yield sign(sheet, name, severity, "bad_joint", words, _LIMIT, max(excess, growth or 0) / _APART)


def _high_taps(by_tap: Mapping[str, float], noise: float) -> dict[str, float]:
    """Return by how much some taps stand above the phase's own level."""
    level, least = lower_quartile(by_tap.values()), max(_APART, _TIMES_SCATTER * noise)
    return {tap: step for tap, excess in by_tap.items() if (step := (1 + excess) / (1 + level) - 1) >= least}


def _taps(
    sheet: Sheet,
    name: str,
    high: Mapping[str, float],
    measured: Collection[str],
    origin: str,
    standing: Standing,
) -> Iterator[Sign]:
    """Word the taps that are high. One or two at random may be slips, until a retest shows them again."""
    if not high:
        return
    size, contact = median(high.values()), contact_of(high, measured)
    words = f"it is {percent(size)} high against {origin}{at_taps(high)}"
    again = [tap for tap in high if any(standing.had(name, cause, tap) for cause in TAP_FAULTS)]
    severity: Level = "warning"
    if not contact and not again and (len(high) < 3 or origin != "its sisters"):
        severity, words = "check", f"{words}; a slip of the pen and a worn contact look alike there"
    elif again and size >= _GRAVE:
        severity = "critical"
    one = sign(sheet, name, severity, contact or "tap_contacts", words, _LIMIT, size / _APART, high)
    yield replace(one, repeated=bool(again))


def _peaks(sheet: Sheet, standing: Standing) -> list[Sign]:
    """Where the sisters are of no use, find a selector contact by the neighbouring taps alone."""
    found: list[Sign] = []
    for name, taps in sheet.values.items():
        high = peaks_of(taps, _APART)
        if contact_of(high, taps) == "selector_contact":
            found += _taps(sheet, name, high, taps, "the neighbouring taps", standing)
    return found


def _shapes(sheet: Sheet, before: Sheet, standing: Standing) -> list[Sign]:
    """Find contacts that sisters cannot show: a single-phase unit's, and those worn in several phases."""
    found: list[Sign] = []
    for name, taps in sheet.values.items():
        if len(common := ratios(taps, before.values.get(name, {}))) > 2:
            high = _high_taps({tap: ratio - 1 for tap, ratio in common.items()}, 0)
            found += _taps(sheet, name, high, common, f"the test of {before.on}", standing)
    if len(sheet.values) == 1:
        return found
    named = [one for one in found if one.cause != "tap_contacts"]
    return named if len(named) > 1 and len({one.cause for one in named}) == 1 else []
