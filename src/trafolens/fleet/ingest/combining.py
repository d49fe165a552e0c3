"""One signal of several tags: MW with Mvar, the phases' currents or temperatures, the coolers.

Their values seldom share a time, and a source may send one only when it changes. Each holds until its next.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trafolens.records.tags import TagRule

Floats = NDArray[np.float64]

# Beyond a historian's usual longest time between two values of a steady tag, which is 8 hours.
_HOLDS_MS = 12 * 3_600_000
# One scan's values may come in two batches, and the later one with the earlier time.
_SCAN_MS = 60_000
_RECENT_VALUES = 256


@dataclass(frozen=True)
class Member:
    """One tag of a signal. Each array has rows of a time and a value, which is NaN where it was bad.

    Attributes:
        recent: What came before, in the order of its arrival.
        factor: From its quantity to the signal's, for a current.
    """

    rule: TagRule
    recent: Floats
    new: Floats
    factor: float = 1.0

    def remembered(self) -> bytes:
        """Return the `recent` of the next batch."""
        return np.concatenate([self.recent, self.new])[-_RECENT_VALUES:].astype("<f8").tobytes()

    def at(self, times_ms: Floats) -> Floats:
        """Return the value that holds at each time, or NaN."""
        rows = np.concatenate([[[-np.inf, np.nan]], self.recent, self.new])
        rows = rows[rows[:, 0].argsort(kind="stable")]
        since_ms, values = rows[rows[:, 0].searchsorted(times_ms, side="right") - 1].T
        is_switch = self.rule.signal == "cooling_stage"
        return np.where(is_switch | (times_ms - since_ms <= _HOLDS_MS), values * self.factor, np.nan)


def recalled(stored: bytes | None) -> Floats:
    """Undo `Member.remembered`."""
    return np.frombuffer(stored or b"", "<f8").reshape(-1, 2)


def combine(members: Sequence[Member]) -> tuple[Floats, Floats]:
    """Return the times at which the new values bear on the signal, and its value at each, or NaN."""
    new_ms = np.concatenate([member.new[:, 0] for member in members])
    times_ms = np.unique(np.concatenate([new_ms, *(member.recent[:, 0] for member in members)]))
    times_ms = times_ms[(times_ms >= new_ms.min()) & (times_ms <= new_ms.max() + _SCAN_MS)]
    held: dict[str, list[Floats]] = {}
    for member in members:
        values, rule = member.at(times_ms), member.rule
        held.setdefault(rule.quantity, []).append(values * (rule.stage or 1))
        if rule.power_factor:
            held.setdefault("assumed", []).append(np.full(len(times_ms), rule.power_factor))
    if members[0].rule.signal != "load_mva":
        every = [one for own in held.values() for one in own]
        if "cooler_running" in held:
            # A cooler whose state is unknown may be the one that runs.
            return times_ms, np.max(every, axis=0)
        return times_ms, _largest(every) if "load_pu" in held else np.fmax.reduce(every)
    nothing = [np.full(len(times_ms), np.nan)]
    mw, mvar, factor, assumed = (
        _largest(held.get(name, nothing)) for name in ("load_mw", "load_mvar", "power_factor", "assumed")
    )
    factor = np.where(np.abs(factor) >= 0.1, np.abs(factor), assumed)
    apparent = np.where(np.isnan(mvar), mw / factor, np.copysign(np.hypot(mw, mvar), mw))
    return times_ms, _largest([apparent, *held.get("load_mva", []), *held.get("load_a", [])])


def _largest(loads: Sequence[Floats]) -> Floats:
    """Choose the load that heats most, whichever way it flows."""
    if len(loads) == 1:
        return loads[0]
    stacked = np.array(loads)
    return np.asarray(
        stacked[np.nan_to_num(np.abs(stacked), nan=-1).argmax(axis=0), np.arange(stacked.shape[1])]
    )
