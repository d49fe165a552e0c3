"""A unit's latest readings, and whether they still tell how hot it is."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from sqlalchemy import Engine

from trafolens.errors import ConflictError
from trafolens.fleet.answers.doubts import CLOCK_SLACK, coolers_are_off, of_the_oil, of_the_readings
from trafolens.fleet.answers.stored import StoredUnit
from trafolens.fleet.assess import temperatures
from trafolens.fleet.database import from_ms, to_ms
from trafolens.fleet.models import Models
from trafolens.fleet.series.signals import signals_of
from trafolens.health.evidence.signals import LOADS, SENSORS
from trafolens.records.quantities import SIGNALS
from trafolens.thermal.limits import PRESENT_HOURS
from trafolens.thermal.model.estimate import ThermalModel
from trafolens.thermal.series.cleaning import Series

PRESENT = timedelta(hours=PRESENT_HOURS)
# Weather changes slowly, and often comes from another source than the load.
AMBIENT_KEEPS = timedelta(hours=6)
_NOTABLE_AGE_MIN = 30


@dataclass(frozen=True)
class Recent:
    """The readings up to now, and the model that they are cleaned for.

    Attributes:
        as_of: The last reading of the load.
        doubts: Why the readings may not show the unit's state.
        oil_doubts: Why the oil may be hotter than its load shows. A live sensor would settle these.
        lacks_coolers: None is running, and the model takes all to run.
    """

    source: ThermalModel
    series: Series
    as_of: datetime
    doubts: list[str]
    oil_doubts: list[str]
    lacks_coolers: bool

    def warnings(self, now: datetime) -> list[str]:
        """Return the doubts, and the readings' age where it matters."""
        minutes = (now - self.as_of) // timedelta(minutes=1)
        age = f"The last load is {minutes} minutes old. What the unit has carried since is unknown."
        return [age] * (minutes > _NOTABLE_AGE_MIN) + self.doubts + self.oil_doubts


def model_of(unit: StoredUnit, models: Models) -> ThermalModel:
    """Return the unit's fitted model or its heat run's, or say what the register lacks."""
    if source := temperatures.thermal_model(unit.nameplate, models):
        return source
    lacking = [name for name in temperatures.HEAT_RUN if getattr(unit.nameplate, name) is None]
    raise ConflictError(f"The unit's nameplate lacks {', '.join(lacking)}. Set them from its heat run.")


def recent_readings(
    engine: Engine, models: Models, unit: StoredUnit, days: float, step_ms: int, now: datetime
) -> Recent:
    """Return the last days, unless the load is too old. An ambient that has stopped is left out."""
    loads = LOADS if unit.nameplate.rating_mva else ("load_pu",)
    names = (*LOADS, "ambient_c", *SENSORS)
    with engine.connect() as connection:
        signals, until_ms = signals_of(connection, unit.id), to_ms(now + CLOCK_SLACK)
        times_ms = {name: signals[name].last_ms(until_ms) for name in names if name in signals}
        last_at = {
            name: from_ms(at_ms) for name, at_ms in times_ms.items() if at_ms and at_ms >= unit.first_ms
        }
        as_of = max((last_at[name] for name in loads if name in last_at), default=None)
        if as_of is None and "load_mva" in last_at:
            raise ConflictError("A load in MVA needs the unit's rating_mva. Set it.")
        if as_of is None:
            since = " since the transformer was replaced" if unit.first_ms else ""
            raise ConflictError(f"No reading of the load is stored{since}. Let the historian push it.")
        if now - as_of > PRESENT:
            raise ConflictError(
                f"The readings are too old: the last load is of {as_of:%Y-%m-%d %H:%M} UTC, and an answer "
                f"needs one of the last {PRESENT_HOURS} hours. Check the historian and its link."
            )
        source = model_of(unit, models)
        lacks_coolers = coolers_are_off(source, signals)
        steps = temperatures.load_steps(
            signals, unit.nameplate, days, step_ms, to_ms(max(last_at.values())), unit.first_ms
        )
    if "ambient_c" in last_at and now - last_at["ambient_c"] > AMBIENT_KEEPS:
        steps.pop("ambient_c", None)
    _check_possible(steps)
    series = temperatures.series_of(steps, source)
    doubts, oil_doubts = of_the_readings(unit, steps, now), of_the_oil(series, steps, lacks_coolers)
    return Recent(source, series, as_of, doubts, oil_doubts, lacks_coolers)


def _check_possible(steps: temperatures.Steps) -> None:
    """Cleaning would bridge an impossible load with an older one, which would then pass for the present."""
    loads_pu = steps.get("load_pu", np.empty(0))
    if not len(loads_pu := loads_pu[~np.isnan(loads_pu)]):
        raise ConflictError("No reading of the load is possible for this unit. Check its rating_mva.")
    if loads_pu[-1] > SIGNALS["load_pu"].most:
        raise ConflictError(
            f"The last load, {loads_pu[-1]:.3g} times the rating, is not possible. Check the unit's "
            "rating_mva, and the tag's unit of measure, scale and voltage_kv."
        )


def no_ambient(remedy: str) -> ConflictError:
    """Say that the ambient is missing or has stopped."""
    hours = AMBIENT_KEEPS // timedelta(hours=1)
    return ConflictError(f"No reading of the ambient of the last {hours} hours is stored. {remedy}")
