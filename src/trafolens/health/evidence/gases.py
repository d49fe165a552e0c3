"""Dissolved gases, of every compartment."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from trafolens.dga.standards.verdict import Verdict
from trafolens.dga.standards.zones import MEANINGS
from trafolens.health.finding import LEAST_WARNING_SCORE, Finding, FindingKind, above_age, midnight, score_of
from trafolens.records.designs import Design
from trafolens.schema import ModelRef, Schema

MONITOR = "monitor"
_LEAST_COMPARTMENT_SCORE = 4.5
# Of six. Where more are plausible, naming the likeliest would sound like a diagnosis.
_MOST_FAULTS_NAMED = 3
_ACTIONS = {
    ("gas_status", "warning"): "Sample again, and plan electrical tests if the gases go on rising.",
    ("gas_status", "critical"): "Have a specialist review it today. Sample again.",
    ("tap_changer", "warning"): "Sample the tap changer again, and plan to inspect its contacts.",
    ("tap_changer", "critical"): "Stop tap changes and have a specialist review it today. Sample again.",
    ("equipment_gas", "warning"): "Sample it again, and plan to inspect its contacts.",
    ("equipment_gas", "critical"): "Avoid switching it and have a specialist review it today. Sample again.",
    ("bushing", "warning"): "Sample the bushing again, and test its power factor and capacitance.",
    (
        "bushing",
        "critical",
    ): "Keep people away from it, and have a specialist decide today whether to switch it off. Sample again.",
}


class OilGases(Schema):
    """One source's latest gases, and the verdict on their history."""

    source: str = Field(description="The laboratory's name for the compartment, or `monitor`.")
    at: datetime
    gases_ppm: dict[str, float]
    verdict: Verdict | None = Field(default=None, description="Null with too few gases to call it sound.")
    next_sample_at: datetime | None = None


class GasEvidence(OilGases):
    """A main tank's."""

    previous_ppm: dict[str, float] | None = None
    status: Literal[1, 2, 3] | None = Field(
        default=None, description="IEEE C57.104-2019, or by its fluid's own limits."
    )
    fault: str | None = Field(default=None, description="The model's, which knows only mineral oil.")
    zone: str | None = Field(
        default=None, description="In an ester or silicone, Duval triangle 3's fault, or S for stray ethane."
    )
    probabilities: dict[str, float] | None = Field(default=None, description="Given that there is a fault.")
    plausible: list[str] | None = None
    worst_gas: str | None = Field(default=None, description="The fault gas furthest over its limit.")
    excess: float = Field(default=0, description="That gas over its limit for status 3.")
    rising: list[str] = Field(default=[], description="Fault gases that are both high and rising fast.")
    status_gases: list[str] = Field(default=[], description="The gases that decide a status of 2 or 3.")
    methods: dict[str, str] = Field(default={}, description="The standards' verdicts.")
    unlike_training: bool | None = None
    needs_confirmation: bool = Field(default=False, description="The status went up with this sample.")
    note: str | None = Field(default=None, description="Why there is no status, or a reservation.")
    model: ModelRef | None = None


class CompartmentEvidence(OilGases):
    """Those of a tap changer, a regulator, a breaker, a bushing or other equipment."""

    design: Design | None = None
    zone: str | None = Field(
        default=None, description="Duval triangle 2 for a tap changer; 1 for a bushing with raised gases."
    )
    is_bushing: bool = False
    status: Literal[1, 2, 3] | None = Field(default=None, description="A bushing's, by its own limits.")
    note: str | None = Field(
        default=None, description="Where a bushing's limits come from, and any reservation."
    )


def _finding(kind: FindingKind, subsystem: str, gas: OilGases, message: str, least: float) -> Finding:
    verdict = gas.verdict
    if verdict is None or verdict.severity == "routine":
        return Finding(kind=kind, subsystem=subsystem, source=gas.source, at=gas.at, message=message)
    by_monitor = "Confirm the monitor with a laboratory sample. " * gas.source.startswith(MONITOR)
    subject = "bushing" if isinstance(gas, CompartmentEvidence) and gas.is_bushing else kind
    return Finding(
        kind=kind,
        subsystem=subsystem,
        source=gas.source,
        severity=verdict.severity,
        score=score_of(verdict.danger, least),
        gravity=round(math.log2(verdict.danger), 2),
        at=gas.at,
        message=message,
        limit="; ".join(verdict.limits),
        action=by_monitor + _ACTIONS[subject, verdict.severity],
        due_at=midnight(verdict.retest_on),
    )


def tank_findings(gases: Sequence[GasEvidence]) -> Iterator[Finding]:
    """Word each main tank's verdict. The model names the fault, and has no say in how grave it is."""
    for gas in gases:
        if gas.verdict is None:
            continue
        name = (f"Gas status {gas.status}" if gas.status else "Gases") + f" ({gas.source})" * (
            gas.source != "main"
        )
        if gas.verdict.severity != "routine":
            words = "; ".join([*gas.verdict.reasons[:3], *_diagnosis(gas)])
        elif gas.zone == "S":
            words = f"its ethane is likely {MEANINGS['S']}"
        elif gas.status_gases and all(name.startswith("co") for name in gas.status_gases) and not gas.fault:
            words = "only carbon oxides are raised"
        elif gas.status_gases:
            words = f"{', '.join(gas.status_gases).upper()} too near the limits to call for action"
        else:
            words = "within the limits"
        finding = _finding("gas_status", "gas_diagnosis", gas, f"{name}: {words}.", LEAST_WARNING_SCORE)
        of_a_fault = any(not reason.startswith("CO") for reason in gas.verdict.reasons)
        if gas.status == 3 and finding.severity == "warning" and of_a_fault:
            finding = finding.model_copy(update={"score": above_age(finding.score)})
        yield finding
        if gas.rising:
            levels = ", ".join(
                f"{g.upper()} to {gas.gases_ppm[g]:.4g} ppm" for g in gas.rising if g in gas.gases_ppm
            )
            rising = {
                "kind": "gas_rising",
                "subsystem": None,
                "message": f"Gas is rising fast: {levels or ', '.join(gas.rising).upper()}.",
                "gravity": float("c2h2" in gas.rising),
            }
            yield finding.model_copy(update=rising)


def _diagnosis(gas: GasEvidence) -> Iterator[str]:
    if gas.verdict and all(reason.startswith("CO") for reason in gas.verdict.reasons):
        yield "carbon oxides alone point to the paper"
    elif gas.fault and len(gas.plausible or []) > _MOST_FAULTS_NAMED:
        yield "these gases do not tell which fault it is"
    elif gas.fault:
        others = " or ".join(fault for fault in gas.plausible or [] if fault != gas.fault)
        yield f"most likely {gas.fault} ({MEANINGS[gas.fault]})" + f", or {others}" * bool(others)
    elif gas.zone == "S":
        yield f"it may be {MEANINGS['S']}"
    elif gas.zone:
        yield f"Duval triangle 3 gives {gas.zone} ({MEANINGS[gas.zone]})"
    if gas.needs_confirmation:
        yield "not yet confirmed by another sample"


def compartment_findings(gases: Sequence[CompartmentEvidence], *, of_tap_changer: bool) -> Iterator[Finding]:
    """Word the verdicts on tap changers, or on other equipment."""
    for gas in gases:
        if gas.verdict is None:
            continue
        reasons = "; ".join(gas.verdict.reasons[:3]) or "its gases are usual for its design"
        if of_tap_changer:
            name = f"Tap changer ({gas.source}, {gas.design or 'design unknown'})"
            reasons = (
                reasons
                if gas.design or gas.verdict.reasons
                else "its gases show no overheating or gross change"
            )
            yield _finding(
                "tap_changer", "tap_changer_condition", gas, f"{name}: {reasons}.", _LEAST_COMPARTMENT_SCORE
            )
        else:
            equipment = "bushing" if gas.is_bushing else gas.design or "compartment"
            name = f"{equipment.capitalize()} ({gas.source})"
            if gas.is_bushing and gas.zone and gas.verdict.reasons:
                reasons += f"; Duval triangle 1 gives {gas.zone} ({MEANINGS[gas.zone]})"
            yield _finding(
                "equipment_gas", "equipment_gases", gas, f"{name}: {reasons}.", _LEAST_COMPARTMENT_SCORE
            )


def samples_due(tanks: Sequence[GasEvidence], others: Sequence[CompartmentEvidence]) -> dict[str, datetime]:
    """Return when each source is due: every main tank, and whatever else has a finding."""
    sampled_at = max((gas.at for gas in tanks if not gas.source.startswith(MONITOR)), default=None)
    due = {}
    for gas in [*tanks, *others]:
        has_finding = gas.verdict is not None and gas.verdict.severity != "routine"
        if gas.next_sample_at is None:
            continue
        if not gas.source.startswith(MONITOR):
            is_followed = has_finding or not tanks or isinstance(gas, GasEvidence)
        else:
            # A monitor asks for one sample, to confirm what it has found.
            is_followed = has_finding and not (
                sampled_at and sampled_at >= gas.next_sample_at - timedelta(days=30)
            )
        if is_followed:
            due[gas.source] = gas.next_sample_at
    return due


def overdue_findings(due: dict[str, datetime], now: datetime) -> Iterator[Finding]:
    """Find the samples whose day has passed. They make one finding, since one visit takes them all."""
    if late := sorted((at, source) for source, at in due.items() if at + timedelta(days=1) <= now):
        named = ", ".join(f"{source} on {at:%Y-%m-%d}" for at, source in late[:6])
        is_plain = [source for _, source in late] == ["main"]
        yield Finding(
            kind="sample_overdue",
            severity="warning",
            gravity=len(late),
            at=None,
            message=f"A gas sample was due on {late[0][0]:%Y-%m-%d}."
            if is_plain
            else f"Gas samples were due: {named}.",
            action="Take an oil sample.",
            due_at=late[0][0],
        )
