"""Everything measured on one unit, and all its findings."""

from datetime import datetime, timedelta

from pydantic import Field

from trafolens.electrical.results import ElectricalVerdict
from trafolens.health.evidence import gases, signals
from trafolens.health.evidence.cooling import CoolingEvidence, cooling_findings
from trafolens.health.evidence.electrical import electrical_findings
from trafolens.health.evidence.gases import CompartmentEvidence, GasEvidence
from trafolens.health.evidence.infrared import InfraredEvidence, infrared_findings
from trafolens.health.evidence.inrush import InrushEvidence, inrush_findings
from trafolens.health.evidence.inspections import inspection_findings
from trafolens.health.evidence.loading import LoadingEvidence, loading_findings
from trafolens.health.evidence.oil import Measured, OilEvidence, OilTest, oil_findings
from trafolens.health.evidence.paper import LifeEvidence, life_findings
from trafolens.health.evidence.signals import SignalEvidence
from trafolens.health.evidence.tap_sound import TapSoundEvidence, sound_findings
from trafolens.health.evidence.work import CheckSample, awaiting_checks, with_checks
from trafolens.health.finding import Finding
from trafolens.records.limits import UnitLimits
from trafolens.records.nameplate import Nameplate
from trafolens.records.work import WorkDone
from trafolens.schema import Schema


class Evidence(Schema):
    """Everything measured. A field is null or empty where nothing was. It is stored with each assessment."""

    first_seen_at: datetime | None = None
    only_other_equipment: bool = Field(default=False, description="All samples are of a breaker or the like.")
    gases: list[GasEvidence] = []
    oil: OilEvidence = OilEvidence()
    oil_tests: list[OilTest] = []
    furfural_ppm: Measured | None = None
    tap_oil: OilEvidence = OilEvidence()
    tap_gases: list[CompartmentEvidence] = []
    other_gases: list[CompartmentEvidence] = []
    tap_sound: TapSoundEvidence | None = None
    taps_per_day: float | None = None
    peak_load_pu: float | None = None
    history_read_at: datetime | None = Field(
        default=None, description="When life and peak load last took in the readings."
    )
    life: LifeEvidence | None = None
    cooling: CoolingEvidence | None = None
    loading: list[LoadingEvidence] = []
    signals: list[SignalEvidence] = []
    fed_at: datetime | None = Field(default=None, description="The newest reading that a historian pushed.")
    infrared: list[InfraredEvidence] = []
    inrush: InrushEvidence | None = None
    electrical: ElectricalVerdict | None = None
    work: list[WorkDone] = Field(default=[], description="On the present transformer, oldest first.")
    checks: list[CheckSample] = []
    problems: list[str] = Field(default=[], description="Why something measured could not be used.")

    @property
    def samples_due(self) -> dict[str, datetime]:
        """When each compartment's next sample is due."""
        return with_checks(gases.samples_due(self.gases, [*self.tap_gases, *self.other_gases]), self.checks)


def _feed_deadline(unit: Nameplate, evidence: Evidence) -> datetime | None:
    return evidence.fed_at and signals.feed_deadline(evidence.fed_at, evidence.signals, unit.feed_quiet_hours)


def findings_of(unit: Nameplate, evidence: Evidence, limits: UnitLimits, now: datetime) -> list[Finding]:
    """Return what every kind of evidence says."""
    quiet_at = _feed_deadline(unit, evidence)
    of_gases = [
        *gases.tank_findings(evidence.gases),
        *gases.compartment_findings(evidence.tap_gases, of_tap_changer=True),
        *gases.compartment_findings(evidence.other_gases, of_tap_changer=False),
    ]
    return [
        *awaiting_checks(of_gases, evidence.checks),
        *oil_findings(evidence.oil_tests, unit.voltage_kv, limits, now),
        *life_findings(evidence.life),
        *cooling_findings(evidence.cooling),
        *loading_findings(evidence.loading, unit, limits.loading),
        *sound_findings(evidence.tap_sound),
        *infrared_findings(evidence.infrared),
        *inrush_findings(evidence.inrush),
        *electrical_findings(evidence.electrical, evidence.gases, evidence.tap_gases),
        *inspection_findings(unit),
        *gases.overdue_findings(evidence.samples_due, now),
        *signals.signal_findings(evidence.signals),
        *([signals.quiet_feed(evidence.fed_at)] if evidence.fed_at and quiet_at and quiet_at <= now else []),
    ]


def deadlines(unit: Nameplate, evidence: Evidence, now: datetime) -> list[datetime]:
    """Return the times at which there will be new findings if nothing arrives."""
    times = [
        *(at + timedelta(days=1) for at in evidence.samples_due.values()),
        _feed_deadline(unit, evidence),
    ]
    return [at for at in times if at and at > now]
