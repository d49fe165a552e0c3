"""Why a unit has its index, and what to do next."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from trafolens.health.cnaim.formulas import END_OF_EXPECTED_LIFE_SCORE
from trafolens.health.evidence.unit import Evidence
from trafolens.health.finding import Finding
from trafolens.health.subsystem import Subsystem

_DRIVERS = 4
# A unit left this long after a critical result has often failed or been scrapped, unknown to its register.
_FORGOTTEN = timedelta(days=5 * 365)
_WEAR_ACTIONS = {
    "oil": "Test the oil again, then dry or regenerate it.",
    "furans": "Confirm the furans, limit overloads and plan the replacement.",
    "tap_changer": "Service the tap changer and its oil.",
    "inspection": "Repair what the inspection found.",
    "age": "Keep testing, and consider it in the replacement plan.",
}


def urgency(finding: Finding) -> tuple[bool, float, bool]:
    """Sort findings: danger before wear, then by score, and a finding before its echo."""
    return finding.severity == "critical", finding.score, finding.subsystem is not None


def wear_findings(subsystems: Sequence[Subsystem], shown: float) -> list[Finding]:
    """Word those of CNAIM's scores that matter beside an index. The first subsystem is the age."""
    age, *others = (one for one in subsystems if one.counts and one.score is not None)
    by_age, found = age.score or 0, []
    for one in others:
        if (score := one.score or 0) >= min(max(3, shown - 3), shown - 0.01) and score > by_age + 0.01:
            # These scores include the age, which comes first where they add little to it.
            found.append((one, score if score >= min(by_age + 1, 1.25 * by_age) else by_age - 0.01))
    if by_age >= min(max(3, shown - 1.5), 0.8 * shown) or (found and found[0][1] < by_age):
        found.append((age, by_age))
    return [
        Finding(
            subsystem=one.name, score=score, at=one.at, message=one.summary, action=_WEAR_ACTIONS[one.name]
        )
        for one, score in found
    ]


def telling(findings: Sequence[Finding], wear: Sequence[Finding], shown: float) -> list[Finding]:
    """Return what makes the index, the gravest first."""
    least = min(max(3, shown - 3), shown - 0.01)
    chosen = [
        one
        for one in findings
        if one.subsystem and (one.severity != "routine" or one.score >= max(least, 0.51))
    ]
    return sorted([*chosen, *wear], key=urgency, reverse=True)


def drivers_of(
    reasons: Sequence[Finding],
    evidence: Evidence,
    shown: float,
    index: float,
    old_at: datetime | None,
    is_known: bool,
) -> list[str]:
    """Word the reasons, with what missing gases or old ones, from `old_at`, add to them."""
    drivers = [finding.message for finding in reasons[:_DRIVERS]]
    has_alert = any(finding.severity != "routine" for finding in reasons)
    if not is_known:
        cause = (
            "its gases could not be judged" if evidence.gases else "there is no gas result of its main tank"
        )
        is_first = shown < END_OF_EXPECTED_LIFE_SCORE and not has_alert
        drivers.insert(0 if is_first else len(drivers), f"Condition unknown: {cause}.")
    elif old_at:
        raised = index - shown
        old = f"The last gas result is from {old_at:%Y-%m-%d}" + f", which adds {raised:.1f}" * (
            raised > 0.05
        )
        drivers.insert(0 if raised > 1 and not has_alert else len(drivers), f"{old}.")
    return drivers


def next_action(
    reasons: Sequence[Finding], evidence: Evidence, shown: float, is_current: bool, now: datetime
) -> str:
    """Say what to do about the gravest finding, or else when to sample."""
    alerts = [finding for finding in reasons if finding.severity != "routine"]
    worn = [
        one
        for one in reasons
        if one.action and (shown >= END_OF_EXPECTED_LIFE_SCORE or one.subsystem == "infrared")
    ]
    if worst := next(iter(alerts or worn), None):
        needs_sample = not is_current and worst.kind != "gas_status" and worst.severity != "critical"
        # Lists show the action beside the first reason alone, which may be the age.
        subject = f"{worst.message} " * (worst is not reasons[0])
        return (
            subject + worst.action + _when(worst, now) + " Sample the main tank's gases too." * needs_sample
        )
    if not is_current:
        return "Take an oil sample."
    due_at = min(evidence.samples_due.values(), default=None)
    if due_at and _is_past(due_at, now):
        return f"Sample again. Overdue since {due_at:%Y-%m-%d}."
    return f"Sample again by {due_at:%Y-%m-%d}." if due_at else "Keep to routine sampling."


def _is_past(due_at: datetime, now: datetime) -> bool:
    return due_at + timedelta(days=1) <= now


def _when(finding: Finding, now: datetime) -> str:
    if finding.due_at is None:
        return ""
    if not _is_past(finding.due_at, now):
        return f" Due {finding.due_at:%Y-%m-%d}."
    is_forgotten = finding.severity == "critical" and now - finding.due_at > _FORGOTTEN
    doubt = ", so first check that the unit is still in service" * is_forgotten
    return f" Overdue since {finding.due_at:%Y-%m-%d}{doubt}."
