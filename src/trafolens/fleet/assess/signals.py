"""How each of a unit's signals has been arriving, and a gas monitor's recent readings."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

import polars as pl
from sqlalchemy import Connection, bindparam, func, select

from trafolens.dga.standards.monitors import LEAST_MOVING_PPM
from trafolens.fleet.database import DAY_MS, fetch_frame, from_ms, to_ms
from trafolens.health.evidence.gases import MONITOR
from trafolens.health.evidence.signals import LOADS, SignalEvidence
from trafolens.records.quantities import GASES
from trafolens.records.readings import split_signal
from trafolens.store.fleet_tables import readings

HOUR_MS = 3_600_000
_LAST_READINGS = 8
# Historians send these only when they change, which may be seldom.
_BY_EXCEPTION = ("tap_position", "cooling_stage", "water_ppm", "water_rs_percent")

_OF_ASSET = readings.c.asset_id == bindparam("asset")
_OF_SIGNAL = select(readings.c.at_ms, readings.c.value).where(
    _OF_ASSET, readings.c.quantity == bindparam("name")
)
_LATEST = _OF_SIGNAL.order_by(readings.c.at_ms.desc())
_NEXT_NAME = select(func.min(readings.c.quantity)).where(_OF_ASSET, readings.c.quantity > bindparam("name"))
_LAST = _LATEST.limit(_LAST_READINGS)
_LAST_OTHER = _LATEST.where(readings.c.value != bindparam("other_than")).limit(1)
_FIRST_AFTER = _OF_SIGNAL.where(readings.c.at_ms > bindparam("after")).order_by(readings.c.at_ms).limit(1)


def _names(connection: Connection, asset: str) -> Iterator[str]:
    """Step through the index from name to name, where DISTINCT would read every reading."""
    name: str | None = ""
    while name := connection.scalar(_NEXT_NAME, {"asset": asset, "name": name}):
        yield name


def signal_evidence(connection: Connection, asset: str) -> list[SignalEvidence]:
    """Describe each signal that should keep coming."""
    return [
        _evidence(connection, asset, name) for name in _names(connection, asset) if name not in _BY_EXCEPTION
    ]


def _evidence(connection: Connection, asset: str, name: str) -> SignalEvidence:
    signal = {"asset": asset, "name": name}
    times_ms, values = zip(*connection.execute(_LAST, signal), strict=True)
    steps_ms = [later - earlier for later, earlier in pairwise(times_ms)]
    value, still = values[0], {}
    quantity = split_signal(name)[0]
    may_rest = value < LEAST_MOVING_PPM if quantity in GASES else quantity in LOADS and value == 0
    # Hydrogen shows whether a monitor has dropped out. Looking back through every gas at 0 would be slow.
    if (not may_rest or (quantity, value) == ("h2", 0)) and (
        value <= 0 or values.count(value) == _LAST_READINGS
    ):
        other = connection.execute(_LAST_OTHER, signal | {"other_than": value}).first()
        if not may_rest or (other and other.value >= LEAST_MOVING_PPM):
            first = connection.execute(_FIRST_AFTER, signal | {"after": other.at_ms if other else 0}).one()
            still = {"same_since": from_ms(first.at_ms), "value_before": other.value if other else None}
    step_h = round(median(steps_ms or [0]) / HOUR_MS, 3)
    return SignalEvidence(name=name, at=from_ms(times_ms[0]), value=value, step_h=step_h, **still)


def monitor_rows(
    connection: Connection, asset: str, signals: Sequence[SignalEvidence], days: int, step_ms: int = HOUR_MS
) -> list[pl.DataFrame]:
    """Return each gas's last days as samples, one mean a step. A silent gas keeps its own last days."""
    frames = []
    for signal in (signal for signal in signals if signal.is_gas):
        gas, phase = split_signal(signal.name)
        step = (readings.c.at_ms // step_ms).label("step")
        means = select(
            step,
            func.max(readings.c.at_ms).label("at_ms"),
            func.avg(readings.c.value, type_=readings.c.value.type).label("value"),
        )
        recent = means.filter_by(asset_id=asset, quantity=signal.name).where(
            readings.c.at_ms > to_ms(signal.at) - days * DAY_MS
        )
        own = fetch_frame(connection, recent.group_by("step"))
        frames.append(own.with_columns(gas=pl.lit(gas), part=pl.lit(f"{MONITOR} {phase}".rstrip())))
    if not frames:
        return []
    steps = (
        pl.concat(frames)
        .with_columns(pl.col("at_ms").max().over("part", "step"))
        .pivot("gas", index=["part", "at_ms"], values="value")
    )
    return [steps.with_columns(asset_id=pl.lit(asset), compartment=pl.lit("main_tank"))]
