"""How each of a unit's signals has been arriving, and a gas monitor's recent readings."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import polars as pl

from trafolens.dga.standards.monitors import LEAST_MOVING_PPM
from trafolens.fleet.database import DAY_MS, from_ms, to_ms
from trafolens.fleet.series.blocks import LAST_READINGS
from trafolens.fleet.series.signals import Signal, Signals
from trafolens.fleet.series.traces import HOUR_MS, step_end_ms
from trafolens.health.evidence.gases import MONITOR
from trafolens.health.evidence.signals import LOADS, SignalEvidence
from trafolens.records.quantities import GASES
from trafolens.records.readings import split_signal

# Historians send these only when they change, which may be seldom.
_BY_EXCEPTION = ("tap_position", "cooling_stage", "water_ppm", "water_rs_percent")


def signal_evidence(signals: Signals, first_ms: int = 0) -> list[SignalEvidence]:
    """Describe each signal that should keep coming, and has come since `first_ms`."""
    return [
        _evidence(name, signal)
        for name, signal in signals.items()
        if name not in _BY_EXCEPTION and signal.tail["at_ms"][-1] >= first_ms
    ]


def _evidence(name: str, signal: Signal) -> SignalEvidence:
    times_ms, values, _ = zip(*signal.tail[-LAST_READINGS:].tolist(), strict=True)
    steps_ms = [later - earlier for earlier, later in pairwise(times_ms)]
    value, still = values[-1], {}
    quantity = split_signal(name)[0]
    may_rest = value < LEAST_MOVING_PPM if quantity in GASES else quantity in LOADS and value == 0
    # Hydrogen shows whether a monitor has dropped out.
    if (not may_rest or (quantity, value) == ("h2", 0)) and (
        value <= 0 or values.count(value) == LAST_READINGS
    ):
        since_ms, before = signal.last_change()
        if not may_rest or (before or 0) >= LEAST_MOVING_PPM:
            still = {"same_since": from_ms(since_ms), "value_before": before}
    step_h = round(median(steps_ms or [0]) / HOUR_MS, 3)
    return SignalEvidence(name=name, at=from_ms(times_ms[-1]), value=value, step_h=step_h, **still)


def monitor_rows(
    signals: Signals, described: Sequence[SignalEvidence], days: int, step_ms: int = HOUR_MS
) -> list[pl.DataFrame]:
    """Return each gas's last days as samples, one mean a step. A silent gas keeps its own last days."""
    frames = []
    for one in (one for one in described if one.is_gas):
        (gas, phase), signal, last_ms = split_signal(one.name), signals[one.name], to_ms(one.at)
        means = signal.means(step_ms, step_end_ms(last_ms - days * DAY_MS, step_ms) + 1, last_ms)
        own = {"step": step_end_ms(means["at_ms"], step_ms), "at_ms": means["at_ms"], "value": means["value"]}
        names = {"gas": gas, "part": f"{MONITOR} {phase}".rstrip(), "asset_id": signal.blocks.asset}
        frames.append(pl.DataFrame(own | names))
    if not frames:
        return []
    steps = (
        pl.concat(frames)
        .with_columns(pl.col("at_ms").max().over("part", "step"))
        .pivot("gas", index=["asset_id", "part", "at_ms"], values="value")
    )
    return [steps.with_columns(compartment=pl.lit("main_tank"))]
