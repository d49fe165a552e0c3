"""Having each unit's thermal model fitted by the worker, and putting it to use.

The state is the jobs and the nameplate's `thermal_model`. A model's name holds a digest of what it rests
on, so another transformer, rating or heat run starts anew by itself.
"""

import hashlib
import io
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, select

from trafolens.errors import INSTALL_TRAINING, InputError, ModelError, NotFoundError
from trafolens.fleet.assess import temperatures
from trafolens.fleet.assess.work import arrival_ms, load_work
from trafolens.fleet.assets import Change, stored_nameplates
from trafolens.fleet.database import DAY_MS
from trafolens.fleet.learning.sound_readings import measured_hours, sound_readings
from trafolens.fleet.models import Models
from trafolens.fleet.series.signals import HAS_READINGS, signals_of
from trafolens.fleet.storage.nameplates import change_nameplates
from trafolens.fleet.transactions import changing
from trafolens.health.evidence.signals import SENSORS
from trafolens.records.nameplate import Nameplate
from trafolens.schema import to_json
from trafolens.store import audit
from trafolens.store.datasets import add_dataset
from trafolens.store.fleet_tables import alerts, assets
from trafolens.store.jobs import Job, JobRequest, add_job, job_from_row
from trafolens.store.tables import jobs
from trafolens.thermal.model.kind import KIND

_LEAST_HOURS = 28 * 24
# Each season is then seen. Fitting on would teach the model a slow loss of cooling as normal.
_YEAR_HOURS = 350 * 24
_OWN_NAME = re.compile(r"fitted-.*-([0-9a-f]{8})\.[0-9a-f]{6}")
_BASIS = {*temperatures.HEAT_RUN, "cooling_stages", "paper", "rating_mva"}
_AFTER_A_FAILURE, _WITHOUT_TORCH = timedelta(days=28), timedelta(days=7)
_LATEST = select(jobs).order_by(jobs.c.created_at.desc())


@dataclass
class ThermalLearner:
    """Queues one job at a time, and only while no other waits, so that none piles up without a worker.

    It looks at a unit again each day and after a change of its records, and reads its history once for each
    day of readings.
    """

    engine: Engine
    models: Models
    uploads_dir: Path
    lease_s: float
    _seen: dict[str, object] = field(default_factory=dict)
    _waiting: set[str] = field(default_factory=set)
    _too_few: dict[str, object] = field(default_factory=dict)

    def next_job(self, now: datetime) -> Job | None:
        """Put finished models to use, and add the next job that is due, for the workers to be told."""
        query = select(*assets.c["id", "assessed_at", "pressing_revision"]).where(
            ~assets.c.simulated, assets.c.pending < int(Change.RECORDS), HAS_READINGS
        )
        with self.engine.connect() as connection:
            units, is_free = connection.execute(query).all(), _worker_is_free(connection, now)
        job = None
        for asset, assessed_at, revision in units:
            state = assessed_at.date(), revision
            if self._seen.get(asset) == state and not (is_free and job is None and asset in self._waiting):
                continue
            self._seen[asset] = state
            self._waiting.discard(asset)
            # A unit whose readings cannot be used says why among its assessment's problems.
            with suppress(InputError):
                job = self._look_at(asset, is_free and job is None, now) or job
        return job

    def _look_at(self, asset: str, may_submit: bool, now: datetime) -> Job | None:
        with self.engine.connect() as connection:
            unit = Nameplate.model_validate(stored_nameplates(connection, [asset]).get(asset, {}))
            own = _OWN_NAME.fullmatch(unit.thermal_model or "")
            plain = unit.model_copy(update={"thermal_model": None})
            heat_run = temperatures.thermal_model(plain, self.models)
            if not own and (unit.thermal_model or not heat_run):
                return None
            work = load_work(connection, [asset]).get(asset, [])
            first_ms, last_ms = _measured_span_ms(connection, asset, arrival_ms(work))
            basis = _digest([unit.model_dump(include=_BASIS, exclude_none=True), arrival_ms(work)], 4)
            name = own[0] if own and own[1] == basis else _name(asset, basis)
            named = _LATEST.filter_by(kind=KIND.name, name=name)
            tries = [job_from_row(row._asdict()) for row in connection.execute(named)]
            alarm = select(alerts.c.id).filter_by(asset_id=asset, kind="cooling", cleared_at=None)
            has_alarm = connection.scalar(alarm.limit(1)) is not None
        if own and own[1] != basis:
            self._use(asset, unit, None, now)
            return None
        if heat_run is None or has_alarm or unit.fits_thermal_model is False:
            return None
        active = next((job for job in tries if job.promoted), None)
        if not own and active and _beats_the_heat_run(active):
            self._use(asset, unit, name, now)
            return None
        if tries and tries[0].finished_at is None:
            self._waiting.add(asset)
            return None
        needed_h, mark = _hours_needed(tries, now), (name, first_ms, last_ms // DAY_MS, len(work))
        if (
            needed_h is None
            or (last_ms - first_ms) / 3.6e6 + 1 < needed_h
            or self._too_few.get(asset) == mark
        ):
            return None
        if not may_submit:
            self._waiting.add(asset)
            return None

        judge, self._too_few[asset] = heat_run, mark
        with suppress(ModelError, NotFoundError):
            judge = temperatures.thermal_model(unit, self.models) or heat_run
        with self.engine.connect() as connection:
            table = sound_readings(connection, asset, unit, work, judge)
        if measured_hours(table) < needed_h:
            return None
        del self._too_few[asset]
        self._waiting.add(asset)
        content = table.write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ").encode()
        request = JobRequest(
            kind=KIND.name,
            name=name,
            dataset=add_dataset(self.engine, self.uploads_dir, io.BytesIO(content)).id,
            params={"transformer": heat_run.unit.model_dump(mode="json", exclude_unset=True)},
        )
        return add_job(self.engine, request, now, self.lease_s)

    def _use(self, asset: str, unit: Nameplate, name: str | None, now: datetime) -> None:
        with changing(self.engine, asset) as connection:
            stored = stored_nameplates(connection, [asset])
            # A person may have changed or deleted the unit meanwhile.
            if asset in stored and Nameplate.model_validate(stored[asset]) == unit:
                change_nameplates(connection, [(asset, "set", {"thermal_model": name})], now)
                action = "model.use" if name else "model.retire"
                audit.record(connection, "fleet", action, f"{asset} thermal/{name or unit.thermal_model}")


def _digest(content: object, size: int) -> str:
    return hashlib.blake2b(to_json(content), digest_size=size).hexdigest()


def _name(asset: str, basis: str) -> str:
    return f"fitted-{re.sub('[^A-Za-z0-9]+', '-', asset)[:36]}-{basis}.{_digest(asset, 3)}"


def _lacked_torch(job: Job) -> bool:
    return INSTALL_TRAINING in (job.error or "")


def _worker_is_free(connection: Connection, now: datetime) -> bool:
    if connection.scalar(select(jobs.c.id).where(jobs.c.state.in_(["queued", "running"])).limit(1)):
        return False
    row = connection.execute(_LATEST.limit(1)).first()
    return not (row and _lacked_torch(job_from_row(row._asdict())) and now - row.created_at < _WITHOUT_TORCH)


def _measured_span_ms(connection: Connection, asset: str, from_ms: int) -> tuple[int, int]:
    """Return the span within which temperatures were measured."""
    sensors = [signal for name, signal in signals_of(connection, asset).items() if name in SENSORS]
    ends_ms = [(signal.first_ms, int(signal.tail["at_ms"][-1])) for signal in sensors]
    times_ms = [max(at_ms, from_ms) for ends in ends_ms if ends[1] >= from_ms for at_ms in ends]
    return min(times_ms, default=0), max(times_ms, default=0)


def _beats_the_heat_run(job: Job) -> bool:
    metrics: dict[str, Any] = job.metrics or {}
    return bool(metrics["held_out_mae_k"] < metrics.get("held_out_nameplate_mae_k", 0))


def _hours_needed(tries: list[Job], now: datetime) -> int | None:
    """Return the sound hours that the next fit needs, or None if none is due. Latest tries come first."""
    tries = [job for job in tries if not _lacked_torch(job)]
    fits: list[tuple[Any, Job]] = [(job.metrics["measured_hours"], job) for job in tries if job.metrics]
    if any(job.promoted and hours >= _YEAR_HOURS for hours, job in fits):
        return None
    has_failed = tries and (not tries[0].metrics or fits[0][0] >= _YEAR_HOURS)
    if has_failed and now - tries[0].created_at < _AFTER_A_FAILURE:
        return None
    return int(max(min(2 * fits[0][0], _YEAR_HOURS), _LEAST_HOURS)) if fits else _LEAST_HOURS
