"""The evidence of a unit's readings: the last days at each assessment, and the years before once a day."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from trafolens.errors import InputError, ModelError, NotFoundError
from trafolens.fleet.assess import temperatures
from trafolens.fleet.assess.ageing import Ageing, carried_forward
from trafolens.fleet.assess.heat import Heat
from trafolens.fleet.assess.work import arrival_ms
from trafolens.fleet.database import from_ms
from trafolens.fleet.models import Models
from trafolens.fleet.series.signals import Signals
from trafolens.fleet.storage.reading_changes import midnight_ms
from trafolens.health.evidence.cooling import CoolingEvidence
from trafolens.health.evidence.signals import SignalEvidence
from trafolens.health.index import age_of
from trafolens.records.nameplate import Nameplate
from trafolens.records.work import WorkDone, last_done
from trafolens.thermal.life.case import PaperResult
from trafolens.thermal.model.estimate import ThermalModel

UNCHECKED = "Cooling is not checked."
# The oil stays hot for some hours after its cooling is back.
_COOLS_DOWN_IN = timedelta(hours=6)


@contextmanager
def noting(problems: list[str], consequence: str) -> Iterator[None]:
    """Turn what cannot be used into a sentence among a unit's problems."""
    try:
        yield
    except (InputError, NotFoundError, ModelError) as error:
        problems.append(f"{consequence} {str(error).removeprefix('series.')}")


@dataclass
class UnitReadings:
    """One unit's readings with its thermal model. Its methods return fields of `Evidence`."""

    signals: Signals
    unit: Nameplate
    work: Sequence[WorkDone]
    source: ThermalModel | None
    model_problems: list[str]

    @classmethod
    def of(
        cls, signals: Signals, unit: Nameplate, work: Sequence[WorkDone], models: Models
    ) -> "UnitReadings":
        """Find the model, or note why that fails."""
        source, problems = None, list[str]()
        if signals:
            with noting(problems, UNCHECKED):
                source = temperatures.thermal_model(unit, models)
        return cls(signals, unit, work, source, problems)

    def of_last_days(
        self, described: Sequence[SignalEvidence], before: CoolingEvidence | None, problems: list[str]
    ) -> dict[str, Any]:
        """Judge the cooling, and find the peaks."""
        if not self.signals:
            return {}
        heat, cooling = Heat(self.signals, self.unit, described, arrival_ms(self.work)), None
        problems += self.model_problems
        if not self.model_problems:
            with noting(problems, UNCHECKED):
                cooling = heat.cooling(self.source)
        # An alarm that can no longer be checked stands, unless the readings behind it were deleted.
        if not cooling and before and before.alarm:
            last_at = heat.last_sensor_reading()
            cooling = before if last_at and last_at > before.at - timedelta(hours=4) else None
        repaired_at = last_done(self.work, "cooling_repaired", "unit_replaced")
        if repaired_at and cooling and cooling.at <= repaired_at + _COOLS_DOWN_IN:
            cooling = None
        return {"cooling": cooling, "loading": heat.peaks(self.source)}

    def ageing(self, before: Ageing | None, changed_from_ms: int | None, now: datetime) -> Ageing | None:
        """Bring the history of its temperatures up to the start of the day."""
        span_ms = arrival_ms(self.work), midnight_ms(now)
        return carried_forward(before, changed_from_ms, self.signals, self.unit, self.source, span_ms)

    def of_the_years(
        self,
        ageing: Ageing | None,
        results: list[PaperResult],
        first_seen_at: datetime | None,
        now: datetime,
        problems: list[str],
    ) -> dict[str, Any]:
        """Estimate the paper's life, and the duty of the unit and its tap changer."""
        fields: dict[str, Any] = {}
        if (rate := temperatures.taps_per_day(self.signals, midnight_ms(now))) is not None:
            fields["taps_per_day"] = rate
        if ageing:
            fields |= {"peak_load_pu": ageing.peak_load_pu, "history_read_at": from_ms(midnight_ms(now))}
            if problem := ageing.problem:
                problems.append(f"The paper's life takes no account of the temperatures. {problem}")
        history, origin = (ageing.history, ageing.origin) if ageing else ([], "measurements")
        if history or results:
            with noting(problems, "The paper's life is not estimated."):
                fitted = self.source if self.unit.thermal_model else None
                paper = self.unit.paper or (fitted.unit.paper if fitted else None)
                age_years = age_of(self.unit, first_seen_at, now)
                fields["life"] = temperatures.life_evidence(paper, age_years, history, origin, results, now)
        return fields
