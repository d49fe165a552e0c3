"""A unit's cooling, temperatures and load, each as of its own sensors' last good readings."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

import numpy as np

from trafolens.errors import InputError
from trafolens.fleet.assess import temperatures
from trafolens.fleet.database import from_ms, to_ms
from trafolens.fleet.series.signals import Signals
from trafolens.fleet.series.traces import QUARTER_HOUR_MS
from trafolens.health.evidence.cooling import CoolingEvidence
from trafolens.health.evidence.loading import LoadingEvidence
from trafolens.health.evidence.signals import LOADS, SENSORS, SignalEvidence
from trafolens.records.limits import LoadingQuantity
from trafolens.records.nameplate import Nameplate
from trafolens.thermal.model.estimate import ThermalModel
from trafolens.thermal.operation.alarm import check_cooling
from trafolens.thermal.physics.iec import Array

BEYOND_ERROR: dict[LoadingQuantity, float] = {"load_pu": 0.05, "top_oil_c": 2, "hot_spot_c": 2}

_DAYS = 14
# A motor's start or a fault elsewhere is over sooner.
_LOAD_HOLDS_MS = 45_000
_DAY_S, _WEEK_S = 26 * 3600, 7 * 86_400
# Thermostats start the fans at 55 to 70 °C of top oil.
_FANS_ON_C = {"top_oil_c": 70, "hot_spot_c": 85}
_ONE_STAGE = ("ONAN", "ONAN restricted", "distribution ONAN")


class Heat:
    """One unit's thermal readings. Its signals mostly end together, and then they are read once."""

    def __init__(
        self,
        stored: Signals,
        unit: Nameplate,
        signals: Sequence[SignalEvidence],
        first_ms: int,
    ) -> None:
        self._stored, self._unit = stored, unit
        self._signals = {signal.name: signal for signal in signals if not signal.is_gas}
        if loads := [self._signals.pop(name) for name in LOADS if name in self._signals]:
            self._signals["load_pu"] = max(loads, key=lambda signal: signal.at)
        self._load: Callable[[datetime], temperatures.Steps] = cache(
            lambda end: temperatures.load_steps(stored, unit, _DAYS, QUARTER_HOUR_MS, to_ms(end), first_ms)
        )

    def _newest(self) -> datetime:
        return max(signal.at for signal in self._signals.values())

    def _steps(self, end: datetime) -> temperatures.Steps:
        newest = self._newest()
        return self._load(newest if newest - end < timedelta(hours=3) else end)

    def _model_ends(self) -> list[datetime]:
        return [self._signals[name].at for name in ("load_pu", "ambient_c") if name in self._signals]

    def last_sensor_reading(self) -> datetime | None:
        """Return when a temperature was last measured."""
        return max((self._signals[name].at for name in SENSORS if name in self._signals), default=None)

    def cooling(self, source: ThermalModel | None) -> CoolingEvidence | None:
        """Compare the measured temperature with the model's, or say why that cannot be done."""
        if not self._signals:
            return None
        if (
            "load_pu" in self._signals
            and self._signals["load_pu"].name == "load_mva"
            and not self._unit.rating_mva
        ):
            raise InputError(
                "A load in MVA needs the unit's rating, and is not judged. Set it.", "rating_mva"
            )
        if source is None:
            raise InputError(f"Set thermal_model, or all of {', '.join(temperatures.HEAT_RUN)}.")
        sensors = [self._signals[name].trusted_until for name in SENSORS if name in self._signals]
        end = min(
            [*self._model_ends(), *([max(sensors)] if sensors else [])],
            default=self._signals[min(self._signals)].at,
        )
        series = temperatures.series_of(self._steps(end), source)
        check = check_cooling(source, series)
        if check.status == "unknown":
            raise InputError("The last hours lack usable readings of temperature, load or ambient.")
        is_over, is_excused = check.status == "alarm", False
        if is_over:
            measured_c = series.since(check.episodes[-1].start.timestamp()).columns[check.measured]
            is_excused = fans_may_be_off(self._unit, source, check.measured, measured_c)
        return CoolingEvidence(
            at=min(from_ms(series.time_s[-1] * 1000), self._newest()),
            alarm=is_over and not is_excused,
            excess_k=check.episodes[-1].mean_excess_k if is_over else check.latest_excess_k or 0,
            fans_may_be_off=is_excused,
            model=check.model,
            warnings=check.warnings,
        )

    def _present(self, name: LoadingQuantity) -> float:
        """Return what the last two readings both reach, and a load's over `_LOAD_HOLDS_MS`."""
        signal = self._signals[name]
        tail = self._stored[signal.name].tail
        span_ms = _LOAD_HOLDS_MS if name == "load_pu" else 1
        first = tail["at_ms"].searchsorted(tail["at_ms"][-1] - span_ms, "right") - 1
        if first < 0 or signal.trusted_until < signal.at:
            return -np.inf
        values = np.abs(tail["value"][first:]) if name == "load_pu" else tail["value"][first:]
        return float(values.min()) / ((self._unit.rating_mva or np.inf) if signal.name == "load_mva" else 1)

    def peaks(self, source: ThermalModel | None) -> list[LoadingEvidence]:
        """Return the peaks of load and temperatures, calculated where no live sensor gives them."""
        found = {}
        quantities: tuple[LoadingQuantity, ...] = ("load_pu", "top_oil_c", "hot_spot_c")
        for name in (name for name in quantities if name in self._signals):
            signal = self._signals[name]
            if name in (steps := self._steps(signal.trusted_until if name in SENSORS else signal.at)):
                known = ~np.isnan(steps[name])
                # The last step may not have ended yet.
                time_s = np.minimum(steps["time_s"][known], signal.at.timestamp())
                found[name] = _peak(name, time_s, steps[name][known], calculated=False)
                # Means take up to half an hour to show what the last readings show already.
                if (now := self._present(name)) > found[name].day_peak + BEYOND_ERROR[name]:
                    found[name] = _raised(found[name], round(now, 2))
        end = min(self._model_ends(), default=None)
        unseen = [
            name
            for name in quantities[1:]
            if name not in found or (end and end - found[name].at > timedelta(days=1))
        ]
        if source and end and unseen and "load_pu" in found:
            # The check of the cooling names what is missing, such as the ambient.
            with suppress(InputError):
                series = temperatures.series_of(self._steps(end), source)
                estimate = source.estimate(series)
                for name in unseen:
                    peak = _peak(
                        name,
                        np.minimum(series.time_s, self._newest().timestamp()),
                        estimate.band(name).mean_c,
                        calculated=True,
                    )
                    # A calculation may add a finding, and ends none that a sensor made.
                    if name not in found or peak.day_peak > found[name].day_peak:
                        found[name] = peak
        return list(found.values())


def fans_may_be_off(unit: Nameplate, source: ThermalModel, sensor: str, measured_c: Array) -> bool:
    """Tell whether an excess over a heat run with full cooling may be due to a thermostat alone."""
    if source.unit.cooling_stages or source.unit.cooling in _ONE_STAGE or unit.thermal_model:
        return False
    return bool(np.nanmax(measured_c) <= _FANS_ON_C[sensor])


def _raised(peak: LoadingEvidence, value: float) -> LoadingEvidence:
    of_the_week = {"week_peak": value, "week_peak_at": peak.at} if value > peak.week_peak else {}
    return peak.model_copy(update={"day_peak": value, **of_the_week})


def _peak(quantity: LoadingQuantity, time_s: Array, values: Array, *, calculated: bool) -> LoadingEvidence:
    held = np.minimum(values[1:], values[:-1]) if len(values) > 1 else values
    ago_s = time_s[-1] - time_s[-len(held) :]
    week = np.flatnonzero(ago_s <= _WEEK_S)
    highest = week[held[week].argmax()]
    return LoadingEvidence(
        quantity=quantity,
        calculated=calculated,
        at=from_ms(time_s[-1] * 1000),
        day_peak=round(held[ago_s <= _DAY_S].max(), 2),
        week_peak=round(held[highest], 2),
        week_peak_at=from_ms((time_s[-1] - ago_s[highest]) * 1000),
    )
