"""A unit's readings without the periods in which its cooling may have been at fault."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from sqlalchemy import Connection, select

from trafolens.fleet.assess import temperatures
from trafolens.fleet.assess.heat import fans_may_be_off
from trafolens.fleet.assess.work import arrival_ms
from trafolens.fleet.database import EPOCH
from trafolens.fleet.series.signals import signals_of
from trafolens.fleet.series.traces import QUARTER_HOUR_MS
from trafolens.records.nameplate import Nameplate
from trafolens.records.work import WorkDone
from trafolens.store.fleet_tables import alerts
from trafolens.thermal.model.estimate import ThermalModel
from trafolens.thermal.operation.alarm import MOST_EPISODES, check_cooling
from trafolens.thermal.series.cleaning import Series
from trafolens.thermal.series.screening import MEASURED

Period = tuple[datetime, datetime]

_DAYS = 2 * 365
# A fault shows only under load, so it may begin before its alarm and outlast it.
_AROUND_AN_ALARM = timedelta(days=3)
# Nobody knows when the fault began that a repair ended.
_BEFORE_A_REPAIR, _AFTER_A_REPAIR = timedelta(days=30), timedelta(days=1)


def sound_readings(
    connection: Connection, asset: str, unit: Nameplate, work: Sequence[WorkDone], judge: ThermalModel
) -> pl.DataFrame:
    """Return the last two years as a table to train on. `judge` is the model that checks the cooling now."""
    series = temperatures.load_series(
        signals_of(connection, asset), unit, judge, _DAYS, QUARTER_HOUR_MS, arrival_ms(work)
    )
    if series is None:
        return pl.DataFrame()
    query = select(*alerts.c["raised_at", "evidence_at"]).filter_by(
        asset_id=asset, kind="cooling", withdrawn=None
    )
    alarms = _episodes(series, unit, judge)
    for raised_at, evidence_at in connection.execute(query):
        # For imported readings, an alert is raised long after its evidence.
        last_at = evidence_at or raised_at
        alarms.append((min(raised_at, last_at), last_at))
    periods = [(start - _AROUND_AN_ALARM, end + _AROUND_AN_ALARM) for start, end in alarms] + [
        (done.at - _BEFORE_A_REPAIR, done.at + _AFTER_A_REPAIR)
        for done in work
        if done.kind == "cooling_repaired"
    ]
    sound = ~series.in_long_gap
    for start, end in periods:
        sound &= (series.time_s < start.timestamp()) | (series.time_s > end.timestamp())
    time = pl.from_epoch(pl.Series(series.time_s[sound].astype(np.int64))).dt.replace_time_zone("UTC")
    columns = {name: values[sound].round(4) for name, values in series.columns.items()}
    return pl.DataFrame({"time": time, **columns}, nan_to_null=True)


def _episodes(series: Series, unit: Nameplate, judge: ThermalModel) -> list[Period]:
    """Find the alarms in the readings themselves, since imported history never raised an alert."""
    check = check_cooling(judge, series)
    found = [(EPOCH, check.episodes[0].start)] if len(check.episodes) == MOST_EPISODES else []
    for episode in check.episodes:
        during = (series.time_s >= episode.start.timestamp()) & (series.time_s <= episode.end.timestamp())
        if not fans_may_be_off(unit, judge, check.measured, series.columns[check.measured][during]):
            found.append((episode.start, episode.end))
    return found


def measured_hours(readings: pl.DataFrame) -> int:
    """Count the hours that the best sensor covers."""
    sensors = [name for name in MEASURED if name in readings]
    return max(
        (readings.drop_nulls(name)["time"].dt.truncate("1h").n_unique() for name in sensors), default=0
    )
