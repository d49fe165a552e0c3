"""A unit's results as flat points with quality and time, for SCADA to poll."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Engine, bindparam, select

from trafolens.errors import TrafolensError
from trafolens.fleet.answers.doubts import CLOCK_SLACK, has_live_top_oil
from trafolens.fleet.answers.overload import (
    HISTORY_DAYS,
    OF_THE_HEAT,
    OUT_OF_SERVICE,
    STEP_MS,
    findings_against,
    headroom_of,
)
from trafolens.fleet.answers.recent import AMBIENT_KEEPS, PRESENT, Recent, recent_readings
from trafolens.fleet.answers.stored import StoredUnit, stored_unit
from trafolens.fleet.assets import Change, find_asset
from trafolens.fleet.models import Models
from trafolens.fleet.storage.aliases import present_name
from trafolens.health.evidence.gases import MONITOR
from trafolens.health.evidence.signals import LOADS, feed_deadline
from trafolens.schema import Schema
from trafolens.store.fleet_tables import alerts, assets
from trafolens.thermal.operation.overload import OverloadQuestion

Quality = Literal["good", "uncertain", "bad"]

# Under a fast feed, a unit is calculated again this often at most.
_RENEWAL = timedelta(seconds=30)
_MONITOR_KEEPS, _SAMPLE_KEEPS = timedelta(days=3), timedelta(days=2 * 365.25)
_LOAD_POINTS = {24: "permissible_load", 1: "permissible_load_1h"}
_LOAD_NAMES = [f"{name}_{ending}" for name in _LOAD_POINTS.values() for ending in ("pu", "mva", "a")]
_HOUR = timedelta(hours=1)
# A winding is hotter than its oil, but a fibre low in an idle one may lie some kelvin under the top oil.
_UNDER_THE_OIL_K = 10
_LEVELS = {"warning": 1, "critical": 2}
_STATE = select(*assets.c["revision", "pending", "due_at", "assessed_at", "fed_at", "last_import"]).where(
    assets.c.id == bindparam("asset")
)
_SEVERITIES = (
    select(alerts.c.severity)
    .where(alerts.c.asset_id == bindparam("asset"), alerts.c.cleared_at.is_(None))
    .distinct()
)


class Point(Schema):
    """One result. Every unit has the same names, in the same order."""

    name: str
    number: float | None = Field(description="Null only with a bad quality.")
    quality: Quality = Field(description="`bad` is stale or missing. Do not act on it.")
    time: datetime | None = Field(description="Of the newest data that it rests on.")
    reason: str | None = Field(default=None, description="Why the quality is not good.")


@dataclass(frozen=True)
class _Kept:
    """A unit's points, the state of its row when they were made, and when the first of them goes stale."""

    points: list[Point]
    mark: tuple[object, ...]
    revision: int
    made_at: datetime
    until: datetime


class PointReader:
    """Gives units' points. Keep one for a process: a poll then costs two look-ups until something changes."""

    def __init__(self, engine: Engine, models: Models) -> None:
        self._engine, self._models = engine, models
        self._kept: dict[str, _Kept] = {}

    def read(self, asset: str, now: datetime) -> list[Point]:
        """Return one unit's points. They take in a new reading within 30 seconds."""
        with self._engine.connect() as connection:
            if (state := connection.execute(_STATE, {"asset": asset}).first()) is None:
                self._kept.pop(asset, None)
                asset = find_asset(connection, present_name(connection, asset)).id
                state = connection.execute(_STATE, {"asset": asset}).one()
        kept = self._kept.get(asset)
        if not (
            kept
            and kept.mark == _mark(state)
            and kept.made_at - CLOCK_SLACK <= now < min(kept.until, state.due_at)
            and (kept.revision == state.revision or now - kept.made_at < _RENEWAL)
        ):
            kept = self._kept[asset] = self._make(asset, state.revision, now)
        with self._engine.connect() as connection:
            severities = connection.scalars(_SEVERITIES, {"asset": asset})
            level = float(max((_LEVELS[severity] for severity in severities), default=0))
        return [
            point.model_copy(update={"number": level}) if point.name == "worst_alert" else point
            for point in kept.points
        ]

    def _make(self, asset: str, revision: int, now: datetime) -> _Kept:
        unit = stored_unit(self._engine, self._models, asset, now)
        with self._engine.connect() as connection:
            state = find_asset(connection, asset)
        points = [*_of_condition(unit, now), *_of_heat(self._engine, self._models, unit, now)]
        if state.pending >= Change.RECORDS:
            points = [_doubted(one, "uncertain", "Its newest data is not assessed yet.") for one in points]
        # Qualities fall as time passes, even if nothing is written.
        spans = (_HOUR + CLOCK_SLACK, PRESENT, AMBIENT_KEEPS)
        ends = [signal.at + keeps for signal in unit.evidence.signals for keeps in spans]
        until = min([now + timedelta(minutes=15), *(end for end in ends if end >= now)])
        return _Kept(points, _mark(state), revision, now, now + _RENEWAL if state.pending else until)


def _mark(state: Any) -> tuple[object, ...]:
    """Sum up what must show at once: records, files, a new assessment, and a feed that has moved on."""
    fed = state.fed_at and state.fed_at.timestamp() // _RENEWAL.total_seconds()
    return state.assessed_at, state.last_import, state.pending >= Change.RECORDS, fed


def unknown_points(reason: str) -> list[Point]:
    """Return every point of a unit without a number."""
    return [
        _missing(name, reason)
        for name in ("health_index", "gas_status", "worst_alert", "hot_spot_c", *_LOAD_NAMES)
    ]


def _missing(name: str, reason: str, time: datetime | None = None) -> Point:
    return Point(name=name, number=None, quality="bad", time=time, reason=reason)


def _doubted(point: Point, quality: Quality, reason: str) -> Point:
    """Lower a point's quality, and never raise it."""
    order = ("good", "uncertain", "bad")
    if order.index(quality) <= order.index(point.quality):
        return point
    return point.model_copy(update={"quality": quality, "reason": reason})


def _of_condition(unit: StoredUnit, now: datetime) -> list[Point]:
    evidence, data = unit.evidence, unit.health.data
    read_at = max((signal.at for signal in evidence.signals), default=None)
    is_live = read_at is not None and now < feed_deadline(
        read_at, evidence.signals, unit.nameplate.feed_quiet_hours
    )
    dates = [read_at, *(one.at for one in evidence.gases), *(one.at for one in unit.alarming)]
    time = max(filter(None, dates), default=None)
    index = Point(name="health_index", number=unit.health.index, quality="good", time=time)
    alert = Point(name="worst_alert", number=0, quality="good", time=time)
    if data != "current" and not is_live:
        reason = "It has neither a gas result of the last two years nor current readings."
        index, alert = (_doubted(one, "bad", reason) for one in (index, alert))
    elif data == "old":
        reason = "Its gas results are over two years old."
        index, alert = _doubted(index, "bad", reason), _doubted(alert, "uncertain", reason)
    elif data == "none":
        index = _doubted(index, "uncertain", "It has no usable gas result.")
    elif read_at and not is_live:
        index, alert = (_doubted(one, "uncertain", "Its readings have stopped.") for one in (index, alert))
    if read_at and read_at > now + CLOCK_SLACK:
        reason = "Some readings are dated in the future, so their age is unknown."
        index, alert = (_doubted(one, "uncertain", reason) for one in (index, alert))
    if not unit.nameplate.in_service:
        alert = _doubted(alert, "bad", "A unit out of service has no alerts.")
    return [index, _gas_status(unit, now), alert]


def _gas_status(unit: StoredUnit, now: datetime) -> Point:
    """Give the worst source's status, as fresh as that source is."""
    rated = [one for one in unit.evidence.gases if one.status]
    if (worst := max(rated, key=lambda one: (one.status, one.at), default=None)) is None:
        return _missing("gas_status", "No gas result has a status.")
    point = Point(name="gas_status", number=worst.status, quality="good", time=worst.at)
    if now - worst.at > (_MONITOR_KEEPS if worst.source.startswith(MONITOR) else _SAMPLE_KEEPS):
        return _doubted(point, "bad", f"Its last result is of {worst.at:%Y-%m-%d}.")
    for one in unit.alarming:
        # One finding stands for all late samples, so it names no source.
        is_late = one.kind == "sample_overdue" and worst.next_sample_at and worst.next_sample_at < now
        if is_late or (one.source == worst.source and one.kind in ("signal_quiet", "signal_stuck")):
            return _doubted(point, "uncertain", one.message)
    return point


def _of_heat(engine: Engine, models: Models, unit: StoredUnit, now: datetime) -> list[Point]:
    measured = _measured_hot_spot(unit, now)
    try:
        recent = recent_readings(engine, models, unit, HISTORY_DAYS, STEP_MS, now)
        loads = _loads(unit, recent, now)
        if measured and measured.quality == "good":
            return [measured, *loads]
        calculated = _calculated_hot_spot(unit, recent)
        if measured and measured.quality == "uncertain":
            calculated = _doubted(calculated, "uncertain", f"It is calculated. {measured.reason}")
        return [calculated, *loads]
    except TrafolensError as error:
        time = max((one.at for one in unit.evidence.signals if one.name in LOADS), default=None)
        return [
            measured or _missing("hot_spot_c", error.message, time),
            *(_missing(name, error.message, time) for name in _LOAD_NAMES),
        ]


def _measured_hot_spot(unit: StoredUnit, now: datetime) -> Point | None:
    if (signal := next((one for one in unit.evidence.signals if one.name == "hot_spot_c"), None)) is None:
        return None
    point = Point(name="hot_spot_c", number=signal.value, quality="good", time=signal.at)
    if signal.trusted_until < signal.at:
        return _doubted(point, "bad", "Its sensor has dropped out or stands still.")
    if signal.at > now + CLOCK_SLACK:
        return _doubted(point, "bad", "Its last reading is dated in the future.")
    if now - signal.at > PRESENT:
        return _doubted(point, "bad", "Its last reading is too old.")
    oil = (
        one for one in unit.evidence.signals if one.name == "top_oil_c" and abs(one.at - signal.at) < _HOUR
    )
    if any(signal.value < one.value - _UNDER_THE_OIL_K for one in oil):
        return _doubted(
            point, "uncertain", "Its sensor reads less than the top oil's, so one of them is wrong."
        )
    return point


def _calculated_hot_spot(unit: StoredUnit, recent: Recent) -> Point:
    hot_spot_c = round(float(recent.source.estimate(recent.series).hot_spot.mean_c[-1]), 1)
    point = Point(name="hot_spot_c", number=hot_spot_c, quality="good", time=recent.as_of)
    doubts = [
        *(one.message for one in findings_against(unit) if one.kind in OF_THE_HEAT),
        *recent.doubts,
        *([] if has_live_top_oil(recent.series) else recent.oil_doubts),
    ]
    return _doubted(point, "uncertain", f"It is calculated. {doubts[0]}") if doubts else point


def _loads(unit: StoredUnit, recent: Recent, now: datetime) -> list[Point]:
    found = headroom_of(unit, recent.source, recent, OverloadQuestion(durations_h=[*_LOAD_POINTS]), now)
    points = []
    for name, row in zip(_LOAD_POINTS.values(), found.permissible, strict=True):
        doubts = [*recent.doubts, *recent.oil_doubts, *[OUT_OF_SERVICE] * (not unit.nameplate.in_service)]
        if now - recent.as_of > row.duration_h * _HOUR + CLOCK_SLACK:
            doubts.append("Its hour counts from the last reading of the load, and has passed.")
        for ending, number in (("pu", row.load_pu), ("mva", row.load_mva), ("a", row.load_a)):
            point = Point(name=f"{name}_{ending}", number=number, quality="good", time=recent.as_of)
            if number is None:
                point = _doubted(point, "bad", "The nameplate lacks rating_mva or voltage_kv.")
            for one in found.findings_against:
                point = _doubted(point, "bad" if one.severity == "critical" else "uncertain", one.message)
            points.append(_doubted(point, "uncertain", doubts[0]) if doubts else point)
    return points
