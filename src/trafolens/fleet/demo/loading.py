"""The demo: a simulated fleet with a few developing faults, taken in as any other data would be."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from numpy.random import Generator
from sqlalchemy import Engine, delete, select

from trafolens.errors import ConflictError
from trafolens.fleet.assess.assessing import Progress, assess_due
from trafolens.fleet.assets import Deleted
from trafolens.fleet.demo.simulation import simulated_register, simulated_samples
from trafolens.fleet.history import events
from trafolens.fleet.history.verdicts import EnergisationRecord, InfraredRecord
from trafolens.fleet.ingest.identities import Identity
from trafolens.fleet.ingest.imports import Sender
from trafolens.fleet.ingest.laboratory import import_export
from trafolens.fleet.ingest.readings import import_readings
from trafolens.fleet.ingest.register import import_register
from trafolens.fleet.models import Models
from trafolens.fleet.storage.replay import erase
from trafolens.fleet.storage.tags import hold_with_tags
from trafolens.fleet.transactions import HISTORY, writing
from trafolens.oltc.demo import simulated_operations
from trafolens.oltc.model.kind import KIND as OLTC
from trafolens.oltc.simulation.mechanism import Fault
from trafolens.registry.folder import DEFAULT
from trafolens.store import audit
from trafolens.store.fleet_tables import assets
from trafolens.store.journal_tables import imports
from trafolens.thermal.model.estimate import HeatRunModel
from trafolens.thermal.physics.unit import ThermalUnit
from trafolens.thermal.series.cleaning import clean_series

UNITS = 60
GAS_FAULTS = {"SIM-007": "T3", "SIM-023": "D1", "SIM-041": "PD", "SIM-052": "T1"}
AGED_PAPER, WET_OIL, SLOW_DIVERTER, FAILED_FANS = "SIM-012", "SIM-035", "SIM-018", "SIM-029"
HOT_BUSHING, HARD_CLOSINGS, NEVER_SAMPLED, FORGOTTEN, QUIET_FEED = (
    "SIM-046",
    "SIM-003",
    "SIM-058",
    "SIM-033",
    "SIM-010",
)

_HEAT_RUN = {"cooling": "ONAF", "top_oil_rise_k": 50, "hot_spot_gradient_k": 24, "loss_ratio": 6}
_MONITORED = [*GAS_FAULTS, AGED_PAPER, SLOW_DIVERTER, FAILED_FANS, QUIET_FEED]
_SENDER = Sender("the simulated demo", simulated=True)


def remove_demo(engine: Engine, actor: str) -> Deleted:
    """Delete every simulated asset."""
    with writing(engine, HISTORY) as connection:
        if simulated := connection.scalars(select(assets.c.id).where(assets.c.simulated)).all():
            hold_with_tags(connection, simulated)
            erase(connection, simulated)
            connection.execute(delete(imports).filter_by(actor=_SENDER.actor))
            audit.record(connection, actor, "asset.delete", f"{len(simulated)} simulated")
    return Deleted(deleted=len(simulated))


def load_demo(engine: Engine, models: Models, actor: str, now: datetime, progress: Progress) -> None:
    """Replace any earlier demo. A database with real assets is left alone."""
    with engine.connect() as connection:
        if connection.scalar(select(assets.c.id).where(~assets.c.simulated).limit(1)):
            raise ConflictError("This database holds real assets. Give the demo its own --data-dir.")
    remove_demo(engine, actor)
    rng = np.random.default_rng(7)
    progress(0.05, "laboratory results")
    units = simulated_register(UNITS, rng, now).with_columns(**{n: pl.lit(v) for n, v in _HEAT_RUN.items()})
    units = _replaced(units, pl.col("id") == AGED_PAPER, year_built=pl.lit(now.year - 58))
    import_register(engine, _SENDER, units.write_csv().encode(), now)
    import_export(engine, _SENDER, _laboratory(units, rng, now).write_csv().encode(), now)
    for done, asset in enumerate(_MONITORED):
        progress(0.1 + 0.3 * done / len(_MONITORED), "temperatures")
        table = _historian(asset, rng, now).write_csv().encode()
        # Only this one counts as a feed, since nothing keeps any of them running.
        import_readings(engine, _SENDER, table, now, identity=Identity(asset), is_feed=asset == QUIET_FEED)
    progress(0.4, "tap changes")
    _tap_changes(
        engine, models, SLOW_DIVERTER, 0, ["slow_diverter" if n > 6 else None for n in range(10)], now
    )
    _tap_changes(engine, models, "SIM-007", 1, [None] * 6, now)
    _surveys(engine, now)
    progress(0.8, "assessing")
    assess_due(engine, models, now, budget_s=600)


def _replaced(frame: pl.DataFrame, where: pl.Expr, **values: pl.Expr) -> pl.DataFrame:
    return frame.with_columns(
        **{name: pl.when(where).then(value).otherwise(name) for name, value in values.items()}
    )


def _laboratory(units: pl.DataFrame, rng: Generator, now: datetime) -> pl.DataFrame:
    rows = simulated_samples(units, 16, [GAS_FAULTS.get(asset) for asset in units["id"]], rng, now)
    asset, years_ago = pl.col("equipnum"), (pl.lit(now.date()) - pl.col("sampledate")).dt.total_days() / 365
    furfural = "furfural (ppb)"
    rising = pl.col(furfural) * 0 + (4300 * (-0.14 * years_ago).exp()).round()
    rows = _replaced(rows, asset == AGED_PAPER, **{furfural: rising})
    wet = (-0.3 * years_ago).exp()
    rows = _replaced(rows, asset == WET_OIL, water=(15 + 36 * wet).round(), breakdown=(58 - 32 * wet).round())
    return rows.filter(asset != NEVER_SAMPLED, (asset != FORGOTTEN) | (years_ago > 4))


def _historian(asset: str, rng: Generator, now: datetime) -> pl.DataFrame:
    """Run the thermal model on a daily load cycle, with a sensor's noise."""
    days = np.arange(-42 * 48, 1) / 48 - (2 if asset == QUIET_FEED else 0)
    time_s = (now.timestamp() // 1800) * 1800 + days * 86_400
    day = 2 * np.pi * time_s / 86_400

    def drift(size: float) -> np.ndarray:
        return np.asarray(np.interp(days, np.linspace(days[0], days[-1], 30), rng.normal(0, size, 30)))

    mean_pu = 0.78 if asset == AGED_PAPER else 0.58
    load_pu = mean_pu + 0.15 * np.sin(day - 2.4) + 0.06 * np.sin(2 * day - 3) + drift(0.04)
    load_pu += rng.normal(0, 0.008, len(days))
    ambient_c = 12 + 4 * np.sin(day - 2.2) + drift(3)
    series = clean_series(time_s, load_pu=load_pu, ambient_c=ambient_c)
    top_oil_c = HeatRunModel(ThermalUnit.model_validate(_HEAT_RUN)).estimate(series).top_oil.mean_c
    top_oil_c = top_oil_c + 2 + drift(0.8) + rng.normal(0, 0.2, len(days))
    if asset == FAILED_FANS:
        top_oil_c += 27 * (1 - np.exp(-4 * (days + 2.5).clip(0)))
    columns = {"load_pu": load_pu.round(3), "ambient_c": ambient_c.round(1), "top_oil_c": top_oil_c.round(1)}
    return pl.DataFrame({"time": time_s.round().astype(np.int64), **columns})


def _tap_changes(
    engine: Engine, models: Models, asset: str, seed: int, faults: Sequence[Fault | None], now: datetime
) -> None:
    predictor = models(OLTC).get(DEFAULT)
    operations = simulated_operations(predictor, seed, faults)
    for weeks, operation in enumerate(reversed(operations)):
        judged = events.Judged({"simulated": True}, events.tap_change_verdict([operation]), predictor.model)
        events.store_event(engine, asset, now - timedelta(weeks=weeks, hours=9), judged, now)


def _surveys(engine: Engine, now: datetime) -> None:
    for asset, days, delta_k in ((HOT_BUSHING, 190, 6), (HOT_BUSHING, 9, 19), ("SIM-007", 60, 0.4)):
        judged = events.judge_finding(
            "HV bushing, phase b", InfraredRecord(delta_k=delta_k, basis="like_parts")
        )
        events.store_event(engine, asset, now - timedelta(days=days), judged, now)
    for asset, peaks_pu in ((HARD_CLOSINGS, (3.8, 1.2, 4.1, 3.3, 3.6)), ("SIM-007", (0.7, 1.4))):
        for number, peak_pu in enumerate(peaks_pu):
            record = EnergisationRecord(
                asset=asset, time=now - timedelta(days=40 + 170 * number), peak_current_pu=peak_pu
            )
            events.store_event(engine, asset, record.time, events.judge_energisation(record), now)
