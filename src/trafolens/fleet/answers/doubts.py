"""Why readings that are new enough may still not show how hot a unit is."""

from datetime import datetime, timedelta

import numpy as np

from trafolens.fleet.answers.stored import StoredUnit
from trafolens.fleet.assess.temperatures import Steps
from trafolens.fleet.series.signals import Signals
from trafolens.health.evidence.signals import LOADS, SENSORS
from trafolens.records.quantities import SIGNALS
from trafolens.thermal.limits import PRESENT_HOURS
from trafolens.thermal.model.estimate import HeatRunModel, ThermalModel
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.series.cleaning import Series
from trafolens.thermal.series.quality import instant

CLOCK_SLACK = timedelta(minutes=10)
# About twice the oil's time constant. Earlier loads have little say in its temperature.
_MEMORY_S = 6 * 3600
# A live load is never exactly the same for this long, if it took this many values in the day before.
_FROZEN_S, _LIVELY_VALUES = 6 * 3600, 12
_IDLE_PU = 0.02


def of_the_readings(unit: StoredUnit, steps: Steps, now: datetime) -> list[str]:
    """Return what speaks against every temperature and load that is calculated."""
    doubts = []
    thermal = (one for one in unit.evidence.signals if one.name in (*LOADS, "ambient_c", *SENSORS))
    if any(signal.at > now + CLOCK_SLACK for signal in thermal):
        doubts.append(
            "Some readings are dated in the future, and were left out. If the feed's time zone is wrong, "
            "the rest are older than they seem."
        )
    if since_s := _frozen_since_s(*_loads(steps)):
        doubts.append(
            f"The load has not changed at all since {instant(since_s):%Y-%m-%d %H:%M} UTC. Check that its "
            "source does not repeat an old value."
        )
    return doubts


def of_the_oil(series: Series, steps: Steps, lacks_coolers: bool) -> list[str]:
    """Return why the oil may be hotter than the model makes of the load."""
    doubts, time_s = [], _loads(steps)[0]
    ends = np.flatnonzero(np.diff(time_s) > PRESENT_HOURS * 3600) + 1
    if series.time_s[-1] - time_s[0] < _MEMORY_S:
        doubts.append("Under six hours of readings are stored, so the oil may be hotter than they show.")
    elif len(ends) and time_s[-1] - time_s[ends[-1]] < _MEMORY_S:
        start, end = (instant(at_s) for at_s in time_s[ends[-1] - 1 : ends[-1] + 1])
        doubts.append(
            f"No load is stored from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC, so the oil may be "
            "hotter than the readings show."
        )
    if lacks_coolers and not has_live_top_oil(series):
        doubts.append(
            "Its coolers are off, and the heat run is of full cooling, so the oil may be hotter than "
            "calculated. Give the nameplate its cooling_stages, or send the top oil."
        )
    return doubts


def coolers_are_off(source: ThermalModel, signals: Signals) -> bool:
    """Tell whether no cooler runs, while the model knows only of all running."""
    if not isinstance(source, HeatRunModel) or source.unit.cooling_stages or "ONAN" in source.unit.cooling:
        return False
    return "cooling_stage" in signals and bool(signals["cooling_stage"].tail["value"][-1] == 0)


def has_live_top_oil(series: Series) -> bool:
    """Tell whether the last hour has a usable top oil."""
    measured_c = series.since(series.time_s[-1] - 3600).columns.get("top_oil_c")
    return measured_c is not None and not np.isnan(measured_c).all()


def _loads(steps: Steps) -> tuple[Array, Array]:
    """Return the times and the values of the steps that have a possible load of their own."""
    is_own = steps["load_pu"] <= SIGNALS["load_pu"].most
    return steps["time_s"][is_own], steps["load_pu"][is_own]


def _frozen_since_s(time_s: Array, loads_pu: Array) -> float | None:
    others = np.flatnonzero(loads_pu != loads_pu[-1])
    if not len(others) or loads_pu[-1] < _IDLE_PU:
        return None
    since_s = float(time_s[others[-1] + 1])
    before_pu = loads_pu[(time_s < since_s) & (time_s >= since_s - 86_400)]
    return (
        since_s if time_s[-1] - since_s >= _FROZEN_S and len(np.unique(before_pu)) >= _LIVELY_VALUES else None
    )
