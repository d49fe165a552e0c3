"""Offline electrical tests, and what they mean beside the gases."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from trafolens.dga.standards.verdict import Severity
from trafolens.electrical.results import Cause, ElectricalFinding, ElectricalVerdict
from trafolens.health.evidence.gases import CompartmentEvidence, GasEvidence
from trafolens.health.finding import CRITICAL_SCORE, Finding, above_age, midnight, score_of

SUBSYSTEM = "electrical_tests"

_WARNING_SCORE, _MOST_WARNING_SCORE, _CRITICAL_SCORE, _MOST_SCORE = 5.0, 6.4, 8.0, 9.5
_JOINT_STEP = 0.5
# A test this much older than the gases may be of another state of the unit.
_TOGETHER = timedelta(days=3 * 365)
_HOT_METAL = ("T2", "T3")
_CONTACTS: tuple[Cause, ...] = ("selector_contact", "reversing_switch", "tap_contacts")
# The faults in the main tank's gases that each cause would make. A selector often shares that oil.
_GASES_OF: dict[Cause, tuple[str, ...]] = {
    **dict.fromkeys(("bad_joint", "core_ground", *_CONTACTS), _HOT_METAL),
    "shorted_turns": ("D1", "D2", *_HOT_METAL),
}
# Duval triangle 2's zones of coking and overheating.
_COKING = ("T2", "T3", "X1", "X3")
_NEXT_TEST: dict[Cause, str] = {
    "bad_joint": "Limit the load. Measure that phase again in sections, then inspect its leads and joints.",
    "core_ground": "Measure the current in the core's ground lead, and limit it until the repair.",
    "shorted_turns": "Keep it out of service. Repeat the ratio and exciting current, then inspect it.",
}
_INSPECT_CONTACTS = (
    "Stop tap changes. Record the dynamic resistance of that phase, then inspect the contacts."
)


def electrical_findings(
    tests: ElectricalVerdict | None, tanks: Sequence[GasEvidence], tap_gases: Sequence[CompartmentEvidence]
) -> Iterator[Finding]:
    """Score what the tests found. A check raises no alert, and leaves the index alone."""
    if tests is None:
        return
    for found in tests.findings:
        finding = _finding(found)
        yield next(_with_gases(found, finding, tanks, tap_gases), finding)
    if not tests.findings:
        blind = f" Nothing to compare with: {', '.join(tests.not_compared)}." * bool(tests.not_compared)
        yield Finding(
            kind="electrical",
            subsystem=SUBSYSTEM,
            at=midnight(tests.tested_on),
            message=f"Electrical tests: nothing found.{blind}",
        )


def _finding(found: ElectricalFinding) -> Finding:
    finding = Finding(
        kind="electrical",
        subsystem=SUBSYSTEM,
        source=found.source,
        at=midnight(found.tested_on),
        message=found.message,
        limit=found.limit,
        action=found.action,
        due_at=midnight(found.due_on),
    )
    if found.severity == "check":
        return finding.model_copy(update={"message": f"To check: {found.message}"})
    doublings = math.log2(max(found.times_limit, 1))
    least, most = (
        (_CRITICAL_SCORE, _MOST_SCORE)
        if found.severity == "critical"
        else (_WARNING_SCORE, _MOST_WARNING_SCORE)
    )
    score = above_age(round(min(least + doublings / 2, most), 2))
    return finding.model_copy(
        update={"severity": found.severity, "score": score, "gravity": round(doublings, 2)}
    )


def _shown_fault(gas: GasEvidence, faults: Sequence[str]) -> str | None:
    """Return the gases' fault, if it is one of these. The likeliest of six may be less likely than not."""
    # Outside mineral oil, only a Duval triangle names it.
    fault = gas.fault or gas.zone
    shares = gas.probabilities or {fault or "": 1}
    return fault if fault in faults and sum(shares.get(one, 0) for one in faults) >= 0.5 else None


def _with_gases(
    found: ElectricalFinding,
    finding: Finding,
    tanks: Sequence[GasEvidence],
    tap_gases: Sequence[CompartmentEvidence],
) -> Iterator[Finding]:
    """Raise a finding by one step for each oil whose gases show the same fault. One odd tap is too little."""
    if found.severity == "check" and found.cause not in ("bad_joint", "core_ground"):
        return
    agreeing: list[tuple[GasEvidence | CompartmentEvidence, str]] = [
        (
            gas,
            f"{'hot metal' if fault in _HOT_METAL else 'arcing'} in the tank, most likely {fault}",
        )
        for gas in tanks
        if (fault := _shown_fault(gas, _GASES_OF.get(found.cause, ())))
    ]
    if found.cause in (*_CONTACTS, "diverter_contact", "bad_joint"):
        agreeing += [(gas, "overheating in the tap changer") for gas in tap_gases if gas.zone in _COKING]
    for gas, words in agreeing:
        verdict = gas.verdict
        if verdict is None or verdict.severity == "routine" or gas.at - midnight(found.tested_on) > _TOGETHER:
            continue
        if all(reason.startswith("CO") for reason in verdict.reasons):
            continue
        severity: Severity = "warning" if found.severity == "check" else "critical"
        # It leads the unit's findings, since it says where the fault is that the gases only show.
        by_gases = score_of(verdict.danger) + _JOINT_STEP
        score = max(
            finding.score + _JOINT_STEP,
            by_gases,
            _CRITICAL_SCORE if severity == "critical" else above_age(_WARNING_SCORE),
        )
        newest: datetime = max(gas.at, midnight(found.tested_on))
        yield finding.model_copy(
            update={
                "severity": severity,
                "score": round(score if severity == "critical" else min(score, CRITICAL_SCORE - 0.1), 2),
                "gravity": finding.gravity + 1,
                "at": newest,
                "message": "Gases and electrical tests agree. "
                + f"The gases of {gas.at:%Y-%m-%d} point to {words}. "
                + found.message.replace("No second test confirms it yet; it points", "It points"),
                "action": found.action
                if severity == "warning"
                else _NEXT_TEST.get(found.cause, _INSPECT_CONTACTS),
                "due_at": newest + timedelta(days=1 if severity == "critical" else 30),
            }
        )
