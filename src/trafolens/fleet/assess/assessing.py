"""Choosing the units to assess, whenever their data changes or time passes."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    Select,
    func,
    select,
    true,
    update,
)

from trafolens.fleet.assess.batch import ROUTINE, UNIT, UnitRow, assess_batch
from trafolens.fleet.assets import READINGS_DELAY, Change, find_asset, mark_changed, mark_with
from trafolens.fleet.database import among
from trafolens.fleet.limits import CATCH_UP_S, CATCH_UP_UNITS
from trafolens.fleet.models import Models
from trafolens.fleet.series.packing import FRESH_FOR, pack_units
from trafolens.fleet.transactions import changing, unheld, writing
from trafolens.schema import Schema
from trafolens.store.fleet_tables import assets
from trafolens.store.leases import has_come

_BATCH_UNITS = 500
# A unit with readings costs more than one without, and one whose readings were never packed far more.
_BATCH_FED_UNITS, _BATCH_UNPACKED_UNITS = 100, 3
# Longer than a batch takes. After it, another process takes over the units of one that has died.
_CLAIM = timedelta(seconds=20)

# A reader that needs what the background thread is working on waits for it, and does not repeat it.
_one_batch = threading.Lock()

Progress = Callable[[float, str], None]


class Reassessment(Schema):
    """How far a new assessment has come."""

    assessed: int
    pending: int


def assess_due(
    engine: Engine, models: Models, now: datetime, budget_s: float, progress: Progress | None = None
) -> None:
    """Assess every unit that is due, for at most about this long."""
    _assess_while(engine, models, [_is_due(now)], now, budget_s, progress)


def assess_a_share(engine: Engine, models: Models, now: datetime, budget_s: float) -> None:
    """Do the same beside any number of other processes, each of which takes other units."""
    _assess_while(engine, models, [_is_due(now)], now, budget_s, take=_claim)


def catch_up(engine: Engine, models: Models, now: datetime, asset: str | None = None) -> None:
    """Let a reader see what was written before: all new records, and for one unit its readings too."""
    chosen = [assets.c.pending >= int(Change.RECORDS), _is_due(now)]
    if asset is not None:
        chosen = [assets.c.id == asset, (assets.c.pending > 0) | _is_due(now)]
    _assess_while(engine, models, chosen, now, CATCH_UP_S, most_units=CATCH_UP_UNITS)


def reassess(
    engine: Engine,
    models: Models,
    asset: str | None,
    now: datetime,
    budget_s: float,
    progress: Progress | None = None,
) -> Reassessment:
    """Judge one unit's or all stored inputs again with the active models."""
    if asset is None:
        count = mark_with(engine, lambda _: True, true(), Change.MODELS, now)
    else:
        with changing(engine, asset) as connection:
            count = mark_changed(connection, [find_asset(connection, asset).id], Change.MODELS, now)
    chosen = [assets.c.pending == int(Change.MODELS), *([] if asset is None else [assets.c.id == asset])]
    _assess_while(engine, models, [*chosen, _is_due(now)], now, budget_s, progress)
    pending = _count(engine, chosen)
    return Reassessment(assessed=max(count - pending, 0), pending=pending)


def _is_due(now: datetime) -> ColumnElement[bool]:
    changed = (assets.c.pending > 0) & has_come(assets.c.due_at, now, READINGS_DELAY)
    return changed | has_come(assets.c.due_at, now, ROUTINE)


def _count(engine: Engine, chosen: Sequence[ColumnElement[bool]]) -> int:
    with engine.connect() as connection:
        return connection.execute(select(func.count()).select_from(assets).where(*chosen)).scalar_one()


def _next_batch(connection: Connection, due: Select[*tuple[Any, ...]]) -> list[UnitRow]:
    units = connection.execute(due.order_by(assets.c.due_at).limit(_BATCH_UNITS)).all()
    fed, unpacked = 0, 0
    for count, unit in enumerate(units, 1):
        fed, unpacked = fed + unit.has_readings, unpacked + bool(unit.never_packed)
        if fed == _BATCH_FED_UNITS or unpacked == _BATCH_UNPACKED_UNITS:
            return list(units[:count])
    return list(units)


def _look(engine: Engine, due: Select[*tuple[Any, ...]]) -> list[UnitRow]:
    with engine.connect() as connection:
        return _next_batch(connection, due)


def _claim(engine: Engine, due: Select[*tuple[Any, ...]]) -> list[UnitRow]:
    now, until = datetime.now(UTC), assets.c.claimed_until
    with writing(engine) as connection:
        units = _next_batch(connection, unheld(due.where(until.is_(None) | has_come(until, now, _CLAIM))))
        claimed = among(connection, assets.c.id, [unit.id for unit in units])
        connection.execute(update(assets).where(claimed).values(claimed_until=now + _CLAIM))
    return units


def _assess_while(
    engine: Engine,
    models: Models,
    chosen: Sequence[ColumnElement[bool]],
    now: datetime,
    budget_s: float,
    progress: Progress | None = None,
    most_units: float = math.inf,
    take: Callable[[Engine, Select[*tuple[Any, ...]]], list[UnitRow]] = _look,
) -> None:
    deadline_s, total, done = time.monotonic() + budget_s, _count(engine, chosen), 0
    # Counting first also ends the loop where a busy feed keeps making units due.
    while done < total <= most_units and time.monotonic() < deadline_s:
        with _one_batch:
            if not (units := take(engine, select(*UNIT).where(*chosen))):
                return
            # Those of an earlier release, and all where no service runs, would be read as rows for ever.
            pack_units(engine, [unit.id for unit in units if unit.pack_at and unit.pack_at < now - FRESH_FOR])
            assess_batch(engine, models, units, now)
        done += len(units)
        if progress:
            progress(done / total, "assessing")
