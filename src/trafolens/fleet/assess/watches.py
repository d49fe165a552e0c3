"""The values above which a reading could raise an alert, so that its unit is assessed at once."""

from trafolens.dga.standards.monitors import worth_a_look_ppm
from trafolens.fleet.assess.heat import BEYOND_ERROR
from trafolens.fleet.series.signals import Signals
from trafolens.fleet.series.traces import HOUR_MS
from trafolens.health.evidence.loading import loading_limit
from trafolens.health.evidence.unit import Evidence
from trafolens.records.limits import UnitLimits
from trafolens.records.nameplate import Nameplate
from trafolens.records.readings import split_signal

_NEVER = 1e9


def watch_of(unit: Nameplate, limits: UnitLimits, evidence: Evidence, signals: Signals) -> dict[str, float]:
    """Return that value for each signal. It lies above what the unit's findings have taken in already."""
    peaks = {peak.quantity: peak.day_peak for peak in evidence.loading if not peak.calculated}
    watch: dict[str, float] = {
        name: max(loading_limit(name, unit, limits.loading).warning, peaks.get(name, 0) + error)
        for name, error in BEYOND_ERROR.items()
    }
    if unit.rating_mva:
        watch["load_mva"] = watch["load_pu"] * unit.rating_mva
    for one in (one for one in evidence.signals if one.is_gas):
        # A jump is judged on two hours in a row, so the level before it counts for as long as that takes.
        signal = signals[one.name]
        last_ms = int(signal.tail["at_ms"][-1])
        since_ms = min(last_ms - HOUR_MS, int(signal.tail["at_ms"][-2:][0]))
        watch[one.name] = worth_a_look_ppm(
            split_signal(one.name)[0], signal.between(since_ms, last_ms)["value"].min()
        )
    return {name: round(float(min(watch.get(name, _NEVER), _NEVER)), 3) for name in signals}
