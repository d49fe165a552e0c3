"""A signal's packed readings: blocks of Parquet, the same for its hourly means, and a head for its latest.

They are rows of the database, so a change of them commits or fails with the rest of its transaction.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select

from trafolens.fleet.database import DAY_MS
from trafolens.fleet.series import traces
from trafolens.fleet.series.parquet import from_parquet, to_parquet
from trafolens.fleet.series.traces import FOR_EVER_MS, HOUR_MS, QUARTER_HOUR_MS, Trace
from trafolens.store.reading_tables import blocks, heads

RAW = 0
LAST_READINGS = 8
THERMAL = ("load_pu", "load_mva", "ambient_c", "top_oil_c", "hot_spot_c", "cooling_stage")
# An assessment reads 14 days, which may end a little before a signal does.
RECENT_MS = 15 * DAY_MS

_BLOCK_ROWS, _MOST_PARTS = 16_384, 8
_OF_SIGNAL = [
    blocks.c.asset_id == bindparam("asset"),
    blocks.c.quantity == bindparam("name"),
    blocks.c.step_ms == bindparam("step"),
]
_START_AT_OR_BEFORE = select(func.max(blocks.c.first_ms)).where(
    *_OF_SIGNAL, blocks.c.first_ms <= bindparam("first")
)
_AROUND = blocks.c.first_ms.between(
    func.coalesce(_START_AT_OR_BEFORE.correlate(None).scalar_subquery(), 0), bindparam("last")
)
_CONTENTS = select(blocks.c.content).where(*_OF_SIGNAL)
_READ = _CONTENTS.where(_AROUND, blocks.c.last_ms >= bindparam("first")).order_by(blocks.c.first_ms)
# A block before the span is filled up, so that hourly additions make no small ones.
_TOUCHED = (*_OF_SIGNAL, _AROUND, (blocks.c.last_ms >= bindparam("first")) | (blocks.c.rows < _BLOCK_ROWS))
_TAKE = delete(blocks).where(*_TOUCHED).returning(blocks.c.first_ms, blocks.c.content)
_LATEST = _CONTENTS.where(blocks.c.first_ms <= bindparam("last")).order_by(blocks.c.first_ms.desc())
_LAST = _LATEST.limit(1)
_LAST_VARYING = _LATEST.where(blocks.c.constant.is_distinct_from(bindparam("value"))).limit(1)
_FIRST_MS = select(func.min(blocks.c.first_ms)).where(*_OF_SIGNAL)
_DROP_HEAD = delete(heads).where(
    heads.c.asset_id == bindparam("asset"), heads.c.quantity == bindparam("name")
)


@dataclass(frozen=True)
class Head:
    """What is wanted of a packed signal at every assessment, ready to use.

    Attributes:
        tail: Its last hour's readings, and at least `LAST_READINGS` where it has so many.
        quarters: Of a thermal signal, the last `RECENT_MS` as two rows: the number of each quarter of an
            hour, and its mean as a whole number of `MEAN_DECIMALS`.
    """

    first_ms: int
    last_ms: int
    tail: Trace
    quarters: NDArray[np.int32]

    @classmethod
    def of(cls, row: Row[*tuple[Any, ...]]) -> "Head":
        """Read a row of `heads`, which need not have the quarters."""
        quarters = np.frombuffer(getattr(row, "quarters", b""), "<i4").reshape(2, -1)
        return cls(row.first_ms, row.last_ms, np.frombuffer(row.tail, traces.TRACE), quarters)


@dataclass(frozen=True)
class Blocks:
    """One signal's blocks. Whoever changes them holds its unit."""

    connection: Connection
    asset: str
    name: str

    def _run(self, statement: Any, step_ms: int = RAW, **values: Any) -> Any:
        return self.connection.execute(
            statement, {"asset": self.asset, "name": self.name, "step": step_ms, **values}
        )

    def read(self, first_ms: int, last_ms: int, step_ms: int = RAW) -> Trace:
        """Return a span's readings, or with `HOUR_MS` its means."""
        contents = self._run(_READ, step_ms, first=first_ms, last=last_ms).scalars()
        return traces.between(traces.joined([*map(from_parquet, contents)]), first_ms, last_ms)

    def latest(self, last_ms: int) -> Trace:
        """Return the last readings up to a time, and at least `LAST_READINGS` where there are so many."""
        found = traces.EMPTY
        while len(found) < LAST_READINGS and (content := self._run(_LAST, last=last_ms).scalar()):
            found = traces.joined([traces.between(from_parquet(content), 0, last_ms), found])
            last_ms = int(found["at_ms"][0]) - 1
        return found

    def last_varying(self, value: float, last_ms: int) -> Trace:
        """Return the readings up to a time of the last block that holds any other value than this."""
        content = self._run(_LAST_VARYING, last=last_ms, value=value).scalar()
        return traces.between(from_parquet(content), 0, last_ms) if content else traces.EMPTY

    def add(self, readings: Trace) -> None:
        """Store readings, in the place of any at the same times."""
        # A late value is added on its own, so that the years since then are not written again.
        gaps = np.flatnonzero(np.diff(readings["at_ms"]) > RECENT_MS) + 1
        for part in np.split(readings, gaps if len(gaps) < _MOST_PARTS else []):
            self._edit(int(part["at_ms"][0]), int(part["at_ms"][-1]), partial(traces.overlaid, newer=part))
        self._renew_head()

    def remove(self, first_ms: int, last_ms: int, at_ms: NDArray[np.int64] | None = None) -> None:
        """Delete a span's readings, or only those at these times in it."""

        def kept(old: Trace) -> Trace:
            doomed = traces.between(old, first_ms, last_ms)["at_ms"] if at_ms is None else at_ms
            return traces.without(old, doomed)

        self._edit(first_ms, last_ms, kept)
        self._renew_head()

    def _edit(self, first_ms: int, last_ms: int, change: Callable[[Trace], Trace]) -> None:
        hours = traces.step_end_ms(first_ms, HOUR_MS) - HOUR_MS + 1, traces.step_end_ms(last_ms, HOUR_MS)
        readings = self._rewrite(RAW, *hours, change)
        self._rewrite(HOUR_MS, *hours, lambda _: traces.means_of(self.name, readings, HOUR_MS))

    def _rewrite(self, step_ms: int, first_ms: int, last_ms: int, change: Callable[[Trace], Trace]) -> Trace:
        """Put something else in the place of a span, and return it."""
        taken = sorted(self._run(_TAKE, step_ms, first=first_ms, last=last_ms).all())
        old = traces.joined([from_parquet(row.content) for row in taken])
        start, stop = old["at_ms"].searchsorted((first_ms, last_ms + 1))
        new = change(old[start:stop])
        whole = traces.joined([old[:start], new, old[stop:]])
        parts = [whole[row : row + _BLOCK_ROWS] for row in range(0, len(whole), _BLOCK_ROWS)]
        if parts:
            self.connection.execute(insert(blocks), [self._row(step_ms, part) for part in parts])
        return new

    def _row(self, step_ms: int, part: Trace) -> dict[str, Any]:
        values, files = part["value"], part["tag"][part["tag"] != traces.FEED] if step_ms == RAW else []
        return {
            "asset_id": self.asset,
            "quantity": self.name,
            "step_ms": step_ms,
            "first_ms": int(part["at_ms"][0]),
            "last_ms": int(part["at_ms"][-1]),
            "rows": len(part),
            "constant": float(values[0]) if values.min() == values.max() else None,
            "first_file": int(np.min(files)) if len(files) else None,
            "last_file": int(np.max(files)) if len(files) else None,
            "content": to_parquet(part),
        }

    def _renew_head(self) -> None:
        self.connection.execute(_DROP_HEAD, {"asset": self.asset, "name": self.name})
        if not len(latest := self.latest(FOR_EVER_MS)):
            return
        first_ms, last_ms = self._run(_FIRST_MS).scalar_one(), int(latest["at_ms"][-1])
        since_ms = recent_from_ms(last_ms) if self.name in THERMAL else last_ms - HOUR_MS
        if latest["at_ms"][0] > max(since_ms, first_ms):
            latest = traces.joined([self.read(since_ms, int(latest["at_ms"][0]) - 1), latest])
        in_tail = max(len(traces.between(latest, last_ms - HOUR_MS, last_ms)) + 1, LAST_READINGS)
        recent = traces.between(latest, since_ms, last_ms) if self.name in THERMAL else traces.EMPTY
        means = traces.means_of(self.name, recent, QUARTER_HOUR_MS)
        quarters = [-(-means["at_ms"] // QUARTER_HOUR_MS), np.rint(means["value"] * 10**traces.MEAN_DECIMALS)]
        row = {
            "asset_id": self.asset,
            "quantity": self.name,
            "first_ms": first_ms,
            "last_ms": last_ms,
            "tail": latest[-in_tail:].tobytes(),
            "quarters": np.array(quarters).astype("<i4").tobytes(),
        }
        self.connection.execute(insert(heads), row)


def recent_from_ms(last_ms: int) -> int:
    """Return the first time that the quarters of a head cover."""
    return int(traces.step_end_ms(last_ms - RECENT_MS, QUARTER_HOUR_MS)) + 1
