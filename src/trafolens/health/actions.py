"""What a unit needs done: samples for the laboratory, and jobs for the crew."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from trafolens.dga.standards.verdict import Severity
from trafolens.health.evidence.gases import MONITOR
from trafolens.health.evidence.unit import Evidence
from trafolens.health.finding import Finding
from trafolens.schema import Schema

ActionKind = Literal["sample", "job"]

_OF_GASES = ("gas_status", "tap_changer", "equipment_gas")
# A compartment that the last rounds of sampling passed by has been given up, or is gone.
_STILL_SAMPLED = timedelta(days=2 * 365)


class UnitAction(Schema):
    """One thing to do."""

    kind: ActionKind
    part: str = Field(description="The compartment, signal or component. Empty for the whole unit.")
    task: str = Field(description="The tests to order, or the job.")
    reason: str
    severity: Severity
    due_at: datetime | None = Field(description="Null where nothing gives a date.")


def actions_of(findings: Sequence[Finding], evidence: Evidence, now: datetime) -> list[UnitAction]:
    """List what follows from a unit's findings, which come gravest first, and from its routine."""
    alerts = [finding for finding in findings if finding.severity != "routine"]
    return [*_samples(alerts, evidence, now), *_jobs(alerts)]


def _is_of_gases(finding: Finding) -> bool:
    return finding.kind in _OF_GASES and finding.source != "sound"


def _samples(alerts: Sequence[Finding], evidence: Evidence, now: datetime) -> Iterator[UnitAction]:
    """Ask for one sample of each compartment, with every test that is due."""
    sampled = [
        gas
        for gas in [*evidence.gases, *evidence.tap_gases, *evidence.other_gases]
        if not gas.source.startswith(MONITOR)
    ]
    due = {
        gas.source: gas.next_sample_at
        for gas in sampled
        if gas.next_sample_at and max(other.at for other in sampled) - gas.at < _STILL_SAMPLED
    } | evidence.samples_due
    reasons = {gas.source: f"Routine. Last sampled on {gas.at:%Y-%m-%d}." for gas in sampled} | {
        check.source: check.reason for check in evidence.checks
    }
    if (
        not evidence.only_other_equipment
        and not any(gas.verdict for gas in evidence.gases)
        and "main" not in due
    ):
        due["main"], reasons["main"] = (
            now.replace(hour=0, minute=0, second=0, microsecond=0),
            "It has no gas result that can be judged.",
        )
    own: dict[str, list[Finding]] = {source: [] for source in due}
    for finding in alerts:
        if _is_of_gases(finding) and finding.source in own:
            own[finding.source].append(finding)
        elif finding.due_at and (finding.kind == "oil" or finding.subsystem in ("remaining_life", "furans")):
            own.setdefault(finding.source if finding.kind == "oil" else "main", []).append(finding)
    oil_work = {check.source for check in evidence.checks if check.after.kind != "tap_changer_overhauled"}
    for source, found in own.items():
        tests = {
            "gases": True,
            "oil quality": source in oil_work or any(one.kind == "oil" for one in found),
            "furans": any(one.kind == "health" for one in found),
        }
        dates = [one.due_at for one in found] + [due.get(source)]
        yield UnitAction(
            kind="sample",
            part=source.removeprefix(MONITOR).strip() or "main",
            task=", ".join(test for test, wanted in tests.items() if wanted).capitalize(),
            reason=" ".join(one.message for one in found) or reasons.get(source, "To confirm the monitor."),
            severity=found[0].severity if found else "routine",
            due_at=min(filter(None, dates)),
        )


def _jobs(alerts: Sequence[Finding]) -> Iterator[UnitAction]:
    """A warning from gases needs only its next sample, and is left to the laboratory's list."""
    for one in alerts:
        if one.kind not in ("sample_overdue", "gas_rising") and (
            one.severity == "critical" or not _is_of_gases(one)
        ):
            yield UnitAction(
                kind="job",
                part=one.source,
                task=one.action,
                reason=one.message,
                severity=one.severity,
                # The date of a finding from gases is its next sample's. Its review cannot wait for that.
                due_at=one.at if _is_of_gases(one) else one.due_at,
            )
