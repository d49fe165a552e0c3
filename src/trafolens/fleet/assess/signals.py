"""How each of a unit's signals has been arriving, and a gas monitor's recent readings."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import numpy as np
import polars as pl

from trafolens.dga.standards.monitors import LEAST_MOVING_PPM
from trafolens.fleet.database import DAY_MS, from_ms, to_ms
from trafolens.fleet.series.blocks import LAST_READINGS
from trafolens.fleet.series.signals import Signal, Signals
from trafolens.fleet.series.traces import HOUR_MS, Trace, side_by_side, step_end_ms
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
    by_phase = defaultdict[str, dict[str, Trace]](dict)
    for one in (one for one in described if one.is_gas):
        (gas, phase), last_ms = split_signal(one.name), to_ms(one.at)
        first_ms = step_end_ms(last_ms - days * DAY_MS, step_ms) + 1
        by_phase[phase][gas] = signals[one.name].means(step_ms, first_ms, last_ms)
    frames = []
    for phase, means in by_phase.items():
        own_ends_ms = {gas: step_end_ms(own["at_ms"], step_ms) for gas, own in means.items()}
        ends_ms, gases = side_by_side({gas: (own_ends_ms[gas], own["value"]) for gas, own in means.items()})
        # A sample is as late as the last reading in it.
        at_ms = np.zeros_like(ends_ms)
        for gas, own in means.items():
            np.maximum.at(at_ms, ends_ms.searchsorted(own_ends_ms[gas]), own["at_ms"])
        asset, part = next(iter(signals.values())).blocks.asset, f"{MONITOR} {phase}".rstrip()
        names = {"asset_id": pl.lit(asset), "compartment": pl.lit("main_tank"), "part": pl.lit(part)}
        frames.append(pl.DataFrame({"at_ms": at_ms, **gases}, nan_to_null=True).with_columns(**names))
    return frames
