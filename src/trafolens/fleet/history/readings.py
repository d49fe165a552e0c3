"""Listing and deleting historians' readings."""

from datetime import datetime

import numpy as np
from pydantic import Field
from sqlalchemy import Engine, update

from trafolens.fleet.assets import Change, Deleted, find_asset, mark_changed
from trafolens.fleet.database import from_ms, to_ms
from trafolens.fleet.series.signals import HAS_READINGS, signals_of
from trafolens.fleet.series.traces import FOR_EVER_MS, HOUR_MS
from trafolens.fleet.storage.readings import erase_readings
from trafolens.fleet.transactions import HISTORY, changing
from trafolens.records.quantities import Signal
from trafolens.records.readings import split_signal
from trafolens.schema import Schema
from trafolens.store import audit
from trafolens.store.fleet_tables import assets
from trafolens.store.statements import Page


class StoredReading(Schema):
    """One value of a historian."""

    asset: str
    quantity: Signal
    part: str | None = Field(description="The phase, of a gas that each phase's tank has.")
    time: datetime
    value: float


def list_readings(
    engine: Engine,
    asset: str,
    quantity: str | None,
    span: tuple[datetime | None, datetime | None],
    limit: int,
    offset: int,
) -> Page[StoredReading]:
    """List the readings of a span, its end included, by quantity and latest first."""
    first_ms, last_ms = to_ms(span[0]) if span[0] else 0, to_ms(span[1]) if span[1] else FOR_EVER_MS
    total, items = 0, list[StoredReading]()
    with engine.connect() as connection:
        for name, signal in reversed(signals_of(connection, asset).items()):
            own, part = split_signal(name)
            if quantity not in (None, own):
                continue
            hours = signal.means(HOUR_MS, first_ms, last_ms)[::-1]
            # How many later readings there are, before each hour and after the last.
            passed, skipped = np.append(0, hours["tag"].cumsum()), max(offset - total, 0)
            total += int(passed[-1])
            if skipped >= passed[-1] or not (wanted := limit - len(items)):
                continue
            top, bottom = passed.searchsorted([skipped, skipped + wanted], side="right") - 1
            since_ms = int(hours["at_ms"][bottom + 1]) + 1 if bottom + 1 < len(hours) else first_ms
            page = signal.between(since_ms, int(hours["at_ms"][top]))[::-1][skipped - passed[top] :][:wanted]
            items += [
                StoredReading(asset=asset, quantity=own, part=part or None, time=from_ms(at_ms), value=value)
                for at_ms, value, _ in page.tolist()
            ]
    return Page(total=total, items=items)


def delete_readings(
    engine: Engine,
    actor: str,
    asset: str,
    quantity: str | None,
    span: tuple[datetime, datetime],
    now: datetime,
) -> Deleted:
    """Delete an asset's readings of a span of time, such as those of a broken sensor."""
    with changing(engine, asset, HISTORY) as connection:
        find_asset(connection, asset)
        count = erase_readings(connection, asset, quantity, to_ms(span[0]), to_ms(span[1]))
        when = " to ".join(time.isoformat() for time in span)
        what = f"{asset}: {count} of {quantity or 'every quantity'}, {when}"
        audit.record(connection, actor, "readings.delete", what)
        connection.execute(update(assets).where(assets.c.id == asset, ~HAS_READINGS).values(fed_at=None))
        mark_changed(connection, [asset], Change.RECORDS, now)
    return Deleted(deleted=count)
