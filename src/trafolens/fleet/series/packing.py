"""Moving fresh readings into blocks, and giving the space that they took back."""

import logging
import time
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, Engine, delete, select, update

from trafolens.fleet.database import EPOCH, fetch_frame
from trafolens.fleet.series.blocks import Blocks
from trafolens.fleet.series.traces import FOR_EVER_MS, traces_by_signal
from trafolens.fleet.transactions import changing, unheld, writing
from trafolens.store.database import DOWN_OR_BUSY, give_back_space
from trafolens.store.fleet_tables import assets
from trafolens.store.leases import has_come
from trafolens.store.reading_tables import readings

logger = logging.getLogger(__name__)

FRESH_FOR = timedelta(hours=1)
# The migration marks the units whose readings an earlier release has stored.
NEVER_PACKED = assets.c.pack_at == EPOCH
# These keep each transaction short, since pushes for its units wait for it.
_UNITS_AT_ONCE, _ROWS_AT_ONCE, _TRANSACTION_S = 20, 100_000, 0.25


def pack_due(engine: Engine, now: datetime, budget_s: float) -> None:
    """Pack the units whose time has come, for about this long. Any number of processes may do so at once."""
    deadline_s = time.monotonic() + budget_s
    due = select(assets.c.id).where(has_come(assets.c.pack_at, now, FRESH_FOR))
    while time.monotonic() < deadline_s:
        with engine.connect() as connection:
            if connection.scalar(due.limit(1)) is None:
                give_back_space(connection)
                return
        with writing(engine) as connection:
            until_s = time.monotonic() + _TRANSACTION_S
            if not (ids := connection.scalars(unheld(due.limit(_UNITS_AT_ONCE))).all()):
                return
            for asset in ids:
                _pack_or_postpone(connection, asset, now)
                if time.monotonic() > until_s:
                    break


def pack_units(engine: Engine, ids: Collection[str]) -> None:
    """Pack all that these units have."""
    for asset in ids:
        is_done = False
        while not is_done:
            with changing(engine, asset) as connection:
                is_done = _pack_or_postpone(connection, asset, datetime.now(UTC))


def pack_held(connection: Connection, asset: str) -> None:
    """Pack all that a unit has, within the caller's transaction."""
    while not _pack_some(connection, asset):
        pass


def _pack_or_postpone(connection: Connection, asset: str, now: datetime) -> bool:
    """Keep one unit's failure, such as a damaged block, from the others. Its readings stay as rows."""
    try:
        with connection.begin_nested():
            return _pack_some(connection, asset)
    except DOWN_OR_BUSY:
        raise
    except Exception:
        logger.exception("The readings of %r could not be packed", asset)
        connection.execute(update(assets).where(assets.c.id == asset).values(pack_at=now + FRESH_FOR))
        return True


def _pack_some(connection: Connection, asset: str) -> bool:
    """Pack a unit's oldest fresh readings, and say whether those were all."""
    own = readings.c.asset_id == asset
    cut = select(readings.c.at_ms).where(own).order_by(readings.c.at_ms).offset(_ROWS_AT_ONCE).limit(1)
    last_ms = connection.scalar(cut)
    chosen = own, readings.c.at_ms <= (last_ms or FOR_EVER_MS)
    for key, trace in traces_by_signal(fetch_frame(connection, select(readings).where(*chosen))).items():
        Blocks(connection, *key).add(trace)
    connection.execute(delete(readings).where(*chosen))
    if last_ms is None:
        connection.execute(update(assets).where(assets.c.id == asset).values(pack_at=None))
    return last_ms is None
