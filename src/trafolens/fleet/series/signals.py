"""Reading a unit's signals, whether their values are packed or fresh."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from sqlalchemy import Connection, select

from trafolens.fleet.database import among, fetch_frame
from trafolens.fleet.series import traces
from trafolens.fleet.series.blocks import THERMAL, Blocks, Head, recent_from_ms
from trafolens.fleet.series.traces import EMPTY, FOR_EVER_MS, HOUR_MS, QUARTER_HOUR_MS, Trace
from trafolens.store.fleet_tables import assets
from trafolens.store.reading_tables import heads, readings

HAS_READINGS = (
    select(heads.c.quantity).where(heads.c.asset_id == assets.c.id).exists()
    | select(readings.c.at_ms).where(readings.c.asset_id == assets.c.id).exists()
)


@dataclass(frozen=True)
class Signal:
    """One signal's readings, for as long as its connection is open. A fresh one replaces a packed one."""

    blocks: Blocks
    head: Head | None
    fresh: Trace

    @cached_property
    def first_ms(self) -> int:
        """The time of its first reading."""
        return min([*self.fresh["at_ms"][:1].tolist(), *([self.head.first_ms] if self.head else [])])

    @cached_property
    def tail(self) -> Trace:
        """Its last readings, as far back as they are known without reading a block."""
        if self.head is None:
            return self.fresh
        tail = self.head.tail
        since_ms = 0 if tail["at_ms"][0] == self.head.first_ms else tail["at_ms"][0]
        return traces.overlaid(tail, traces.between(self.fresh, since_ms, FOR_EVER_MS))

    def between(self, first_ms: int, last_ms: int) -> Trace:
        """Return the readings from one time up to and including another."""
        if first_ms > last_ms:
            return EMPTY
        if max(first_ms, self.first_ms) >= self.tail["at_ms"][0]:
            return traces.between(self.tail, first_ms, last_ms)
        return traces.overlaid(
            self.blocks.read(first_ms, last_ms), traces.between(self.fresh, first_ms, last_ms)
        )

    def last_ms(self, until_ms: int = FOR_EVER_MS) -> int | None:
        """Return the time of the last reading up to a time."""
        if until_ms < self.first_ms:
            return None
        if not len(found := traces.between(self.tail, 0, until_ms)):
            found = traces.overlaid(self.blocks.latest(until_ms), traces.between(self.fresh, 0, until_ms))
        return int(found["at_ms"][-1]) if len(found) else None

    def last_change(self) -> tuple[int, float | None]:
        """Return since when it has had its last value, and the value before that, if it ever had another."""
        known, value = self.tail, float(self.tail["value"][-1])
        while not (known["value"] != value).any():
            if (until_ms := int(known["at_ms"][0]) - 1) < self.first_ms:
                return self.first_ms, None
            # Blocks of this value alone are skipped, and `known` is left with what follows them.
            fresh = traces.between(self.fresh, 0, until_ms)
            starts_ms = [
                *self.blocks.last_varying(value, until_ms)["at_ms"][:1].tolist(),
                *fresh["at_ms"][fresh["value"] != value][-1:].tolist(),
            ]
            if not starts_ms:
                return self.first_ms, None
            known = traces.joined([self.between(max(starts_ms), until_ms), known[:1]])
        other = np.flatnonzero(known["value"] != value)[-1]
        return int(known["at_ms"][other + 1]), float(known["value"][other])

    def means(self, step_ms: int, first_ms: int, last_ms: int) -> Trace:
        """Return the means of a span's steps, each dated within its step. Loads count by their size."""
        if step_ms % HOUR_MS == 0:
            hours = self._with_stored(HOUR_MS, first_ms, last_ms, partial(self.blocks.read, step_ms=HOUR_MS))
            return hours if step_ms == HOUR_MS else traces.coarser(hours, step_ms)
        head = self.head if step_ms == QUARTER_HOUR_MS and self.blocks.name in THERMAL else None
        if head and max(first_ms, head.first_ms) >= recent_from_ms(head.last_ms):
            return self._with_stored(step_ms, first_ms, last_ms, partial(_quarters, head))
        return traces.means_of(self.blocks.name, self.between(first_ms, last_ms), step_ms)

    def _with_stored(
        self, step_ms: int, first_ms: int, last_ms: int, stored: Callable[[int, int], Trace]
    ) -> Trace:
        """Take the stored means of the whole steps that no fresh reading touches, and calculate the rest."""

        def calculated(*span: int) -> Trace:
            return traces.means_of(self.blocks.name, self.between(*span), step_ms)

        start_ms = traces.step_end_ms(first_ms - 1, step_ms)
        fresh_ms = traces.between(self.fresh, start_ms + 1, last_ms)["at_ms"][:1].tolist()
        ends_ms = [last_ms, self.head.last_ms if self.head else 0, *(at_ms - 1 for at_ms in fresh_ms)]
        if (end_ms := min(ends_ms) // step_ms * step_ms) <= start_ms:
            return calculated(first_ms, last_ms)
        parts = calculated(first_ms, start_ms), stored(start_ms + 1, end_ms), calculated(end_ms + 1, last_ms)
        return traces.joined(parts)


def _quarters(head: Head, first_ms: int, last_ms: int) -> Trace:
    steps, means = head.quarters
    at_ms = steps.astype(np.int64) * QUARTER_HOUR_MS
    return traces.between(traces.trace_of(at_ms, means / 10**traces.MEAN_DECIMALS, 0), first_ms, last_ms)


Signals = dict[str, Signal]


def load_signals(connection: Connection, ids: Collection[str]) -> defaultdict[str, Signals]:
    """Return each unit's signals, in the order of their names."""
    # Fresh ones are read first. If they are packed meanwhile they are seen twice, and never missed.
    fresh = traces.traces_by_signal(
        fetch_frame(connection, select(readings).where(among(connection, readings.c.asset_id, ids)))
    )
    rows = connection.execute(select(heads).where(among(connection, heads.c.asset_id, ids)))
    packed = {(row.asset_id, row.quantity): Head.of(row) for row in rows}
    found = defaultdict[str, Signals](dict)
    for key in sorted(fresh.keys() | packed.keys()):
        found[key[0]][key[1]] = Signal(Blocks(connection, *key), packed.get(key), fresh.get(key, EMPTY))
    return found


def signals_of(connection: Connection, asset: str) -> Signals:
    """Return one unit's signals."""
    return load_signals(connection, [asset])[asset]
