"""All of one unit's tests, weighed together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta

from trafolens.electrical.judging import bushing_losses, bushings, geometry, insulation, turns
from trafolens.electrical.judging.advice import ADVICE, DAYS
from trafolens.electrical.judging.resistance import resistance_signs
from trafolens.electrical.judging.sheets import Renewal, Sheet, sheets_of, since_renewal, sister_of
from trafolens.electrical.judging.signs import DOUBTS, Sign, Standing
from trafolens.electrical.judging.weather import witness_of
from trafolens.electrical.results import ElectricalFinding, ElectricalVerdict
from trafolens.records.electrical import BUSHING_TESTS, TITLES, ElectricalTest, Result

RANK: dict[str, int] = {"nothing_found": 0, "check": 1, "warning": 2, "critical": 3}

_SOURCES: dict[ElectricalTest, str] = {
    "winding_power_factor_percent": "insulation",
    "insulation_resistance_megohm": "insulation",
    "polarisation_index": "insulation",
    "winding_capacitance_pf": "winding shape",
    "impedance_percent": "winding shape",
    "turns_ratio": "turns",
    "exciting_current_ma": "turns",
}
# Independent tests that one fault moves together. Agreeing, they are critical, if one is at least this
# many times its limit: of a winding's shape, two values just at their limits prove little.
_PAIRS: dict[tuple[ElectricalTest, ElectricalTest], float] = {
    ("bushing_capacitance_pf", "bushing_power_factor_percent"): 0,
    ("turns_ratio", "exciting_current_ma"): 0,
    ("winding_capacitance_pf", "impedance_percent"): 1.5,
}
_OF_TURNS = ("turns_ratio", "exciting_current_ma")
_WORDED_SIGNS = 3

Sheets = Mapping[ElectricalTest, Mapping[str, Sequence[Sheet]]]


def judge_unit(
    results: Iterable[Result],
    asset: str | None = None,
    *,
    work: Sequence[Renewal] = (),
    voltage_kv: float | None = None,
    is_ester: bool = False,
) -> ElectricalVerdict | None:
    """Replay a unit's tests in order, and return what still stands. None if no result counts any more."""
    results = list(results)
    if not (kept := since_renewal(results, _with_named_bushings(results, work))):
        return None
    standings = list(_standings(sheets_of(kept), work, voltage_kv, is_ester))
    findings = _findings([one for _, _, standing in standings for one in standing.signs])
    return ElectricalVerdict(
        asset=asset,
        severity=findings[0].severity if findings else "nothing_found",
        tested_on=max(result.date for result in kept),
        findings=findings,
        not_compared=[
            f"{TITLES[test]} {group}".strip()
            for test, group, standing in standings
            if not standing.has_compared
        ],
    )


def _with_named_bushings(results: Sequence[Result], work: Sequence[Renewal]) -> list[Renewal]:
    """Take a replacement that names no bushing as the faulty one's. With several faulty, it ends nothing."""
    named: list[Renewal] = []
    for done in sorted(work, key=lambda done: done.on):
        faulty = set()
        if done.kind == "bushing_replaced" and not done.part and not done.phase:
            before = [
                one
                for one in since_renewal(results, named)
                if one.date < done.on and one.test in BUSHING_TESTS
            ]
            signs = [
                one
                for *_, standing in _standings(sheets_of(before), [], None, False)
                for one in standing.signs
            ]
            names = {one.name for one in signs if one.severity != "check"}
            if len(names) > 1:
                continue
            faulty = {(one.part, one.phase) for one in before if sister_of(one) in names}
        named += [Renewal(done.kind, done.on, *place) for place in sorted(faulty)] or [done]
    return named


def _standings(
    sheets: Sheets, work: Sequence[Renewal], voltage_kv: float | None, is_ester: bool
) -> Iterator[tuple[ElectricalTest, str, Standing]]:
    def beside(test: ElectricalTest, group: str) -> Sequence[Sheet]:
        return sheets.get(test, {}).get(group, [])

    days_with_current = {one.on for own in sheets.get("exciting_current_ma", {}).values() for one in own}
    of_bushings = {
        group: bushings.capacitance_signs(own, beside("bushing_power_factor_percent", group))
        for group, own in sheets.get("bushing_capacitance_pf", {}).items()
    }
    by_bushings = witness_of(sheets.get("bushing_power_factor_percent", {}).values())
    by_windings = witness_of(sheets.get("winding_power_factor_percent", {}).values())
    for test, groups in sheets.items():
        for group, own in groups.items():
            match test:
                case "bushing_capacitance_pf":
                    standing, _ = of_bushings[group]
                case "bushing_power_factor_percent":
                    standing = bushing_losses.power_factor_signs(
                        own, of_bushings[group][1] if group in of_bushings else {}, by_windings
                    )
                case "hot_collar_mw":
                    standing = bushings.hot_collar_signs(own)
                case "winding_power_factor_percent":
                    standing = insulation.power_factor_signs(
                        own, beside("winding_capacitance_pf", group), is_ester, by_bushings
                    )
                case "insulation_resistance_megohm":
                    standing = insulation.resistance_signs(own, voltage_kv)
                case "polarisation_index":
                    standing = insulation.polarisation_signs(own)
                case "winding_capacitance_pf":
                    standing = geometry.capacitance_signs(own)
                case "impedance_percent":
                    standing = geometry.impedance_signs(own)
                case "turns_ratio":
                    standing = turns.ratio_signs(own, days_with_current)
                case "exciting_current_ma":
                    standing = turns.exciting_signs(own)
                case _:
                    continue
            yield test, group, standing
    overhauls = [one.on for one in work if one.kind == "tap_changer_overhauled"]
    for winding, standing in resistance_signs(sheets.get("winding_resistance_mohm", {}), overhauls).items():
        yield "winding_resistance_mohm", winding, standing


def _place(sign: Sign) -> str:
    is_phase = sign.test not in BUSHING_TESTS and _SOURCES.get(sign.test) != "insulation"
    if is_phase and sign.test != "winding_capacitance_pf":
        return " ".join(filter(None, [sign.group, sign.name and f"phase {sign.name}"]))
    return sign.name


def _source(sign: Sign) -> str:
    if sign.cause == "core_ground":
        return "core"
    return (
        _SOURCES.get(sign.test)
        or f"{'bushing' if sign.test in BUSHING_TESTS else 'winding'} {_place(sign)}".strip()
    )


def _findings(signs: Sequence[Sign]) -> list[ElectricalFinding]:
    """Make one finding of each part's faults, and one of the like checks of each test."""
    of_turns = [one for one in signs if one.cause == "shorted_turns"]
    ratio_on, current_on = ({one.on for one in of_turns if one.test == test} for test in _OF_TURNS)
    groups = defaultdict[tuple[str, ...], list[Sign]](list)
    for one in sorted(
        signs, key=lambda one: (RANK[one.severity], one.on, abs(one.times_limit)), reverse=True
    ):
        # A single phase's current or a lone ratio cannot alarm, but on one day each bears the other out.
        bears_out = one.cause == "shorted_turns" and one.on in ratio_on & current_on
        groups[(_source(one),) if one.severity != "check" or bears_out else (one.test, one.cause)].append(one)
    return sorted(
        map(_finding, groups.values()),
        key=lambda one: (RANK[one.severity], one.cause not in DOUBTS, one.tested_on),
        reverse=True,
    )


def _finding(signs: Sequence[Sign]) -> ElectricalFinding:
    """Word some signs, of which the first is the gravest."""
    worst, tests = signs[0], list(dict.fromkeys(one.test for one in signs))
    times_limit = max(abs(one.times_limit) for one in signs)
    # CH is the outer winding's to the tank, so it says nothing of the gap that sets the impedance.
    witnesses = {one.test for one in signs if one.name != "CH"}
    leasts = [least for pair, least in _PAIRS.items() if witnesses.issuperset(pair)]
    severity = worst.severity
    if any(times_limit >= least for least in leasts):
        severity = "warning" if severity == "check" else "critical"
    # Each test is heard before any is heard twice.
    firsts = [next(one for one in signs if one.test == test) for test in tests]
    ordered = [*firsts, *(one for one in signs if one not in firsts)]
    worded = ordered[: 1 if severity == "check" else _WORDED_SIGNS]
    sentences = [
        f"{TITLES[one.test].capitalize()}{f' of {_place(one)}' * bool(_place(one))} on {one.on}: {one.words}."
        for one in worded
    ]
    if rest := list(dict.fromkeys(filter(None, map(_place, ordered[len(worded) :])))):
        sentences.append(f"See also {', '.join(rest[:8])}.")
    advice = ADVICE[worst.cause]
    if severity != "check":
        support = "A second test shows it too" if worst.repeated else "No second test confirms it yet"
        sentences.append(
            f"{'Two kinds of test agree' if leasts else support}; it points to {advice.meaning}."
        )
    return ElectricalFinding(
        severity=severity,
        cause=worst.cause,
        source=_source(worst),
        tested_on=max(one.on for one in signs),
        tests=tests,
        taps=list(worst.taps),
        times_limit=round(times_limit, 2),
        confirmed=bool(leasts) or worst.repeated,
        message=" ".join(sentences),
        limit="; ".join(dict.fromkeys(one.limit for one in worded if one.limit)) or None,
        action="Have a specialist decide today whether it may carry load. " * (severity == "critical")
        + advice.action,
        due_on=worst.on + timedelta(DAYS[severity]),
    )
