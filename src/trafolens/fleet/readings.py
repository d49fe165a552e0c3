"""Storing, listing and deleting historians' readings."""

from datetime import datetime

import polars as pl
from sqlalchemy import ColumnElement, Connection, Engine, bindparam, delete, or_, select, update

from trafolens.fleet.assets import Change, Deleted, ensure_assets, find_asset, mark_changed
from trafolens.fleet.database import DAY_MS, among, append, fetch_frame, from_ms, to_ms, writing
from trafolens.fleet.pushes import Push
from trafolens.fleet.quantities import PLAUSIBLE, Quantity
from trafolens.fleet.reports import PushReport, RowProblem
from trafolens.fleet.tables import assets, readings
from trafolens.schema import Schema
from trafolens.store import audit
from trafolens.store.statements import Page, fetch_page

_KEY = ["asset_id", "quantity", "at_ms"]
_LOW, _HIGH = (
    pl.col("quantity").replace_strict({name: float(ends[end]) for name, ends in PLAUSIBLE.items()})
    for end in (0, 1)
)
# A historian whose clock was reset sends 1970.
_EARLIEST_MS = 365 * DAY_MS
_BACKFILL_MS = 2 * DAY_MS


class StoredReading(Schema):
    """One value of a historian."""

    asset: str
    quantity: Quantity
    time: datetime
    value: float


def store_push(engine: Engine, actor: str, push: Push, now: datetime) -> PushReport:
    """Store the plausible readings in one transaction. A later value for the same time replaces the first."""
    now_ms, rejected = to_ms(now), list(push.rejected)
    frame = push.readings.with_columns(
        plausible=pl.col("value").is_between(_LOW, _HIGH),
        timely=pl.col("at_ms").is_between(_EARLIEST_MS, now_ms + DAY_MS),
    )
    good = frame["plausible"] & frame["timely"]
    for row, _, quantity, _, value, plausible, _ in frame.filter(~good).iter_rows():
        limits = "from {:g} to {:g}".format(*PLAUSIBLE[quantity])
        why = "its time is before 1971 or in the future" if plausible else f"{value:g} is not {limits}"
        rejected.append((row, f"{quantity}: {why}."))
    frame = frame.filter(good).sort(_KEY, maintain_order=True)
    is_last = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift(-1)) for name in _KEY)
    overruled = frame.filter(pl.col("value") != pl.when(is_last).then("value").backward_fill())
    reason = "a later row has another value for this time, and is stored."
    rejected += [(row, f"{name}: {reason}") for row, name in overruled.select("row", "quantity").iter_rows()]
    accepted, frame = frame.height - overruled.height, frame.filter(is_last).select(*_KEY, "value")
    added = corrected = 0
    if frame.height:
        with writing(engine) as connection:
            added, corrected = _write(connection, actor, frame, push.live, now)
    return PushReport(
        readings_added=added,
        duplicates=accepted - added - corrected,
        corrected=corrected,
        rejected=[RowProblem(row=row, reason=reason) for row, reason in sorted(rejected)],
        ignored_columns=list(push.ignored_columns),
    )


def _write(
    connection: Connection, actor: str, frame: pl.DataFrame, live: bool, now: datetime
) -> tuple[int, int]:
    ids = frame["asset_id"].unique().to_list()
    ensure_assets(connection, ids)
    stored = fetch_frame(
        connection,
        select(readings).where(
            among(connection, readings.c.asset_id, ids),
            readings.c.quantity.in_(frame["quantity"].unique().to_list()),
            readings.c.at_ms.between(frame["at_ms"].min(), frame["at_ms"].max()),
        ),
    )
    new, changed = frame, frame.clear()
    if stored.height:
        new = frame.join(stored, on=_KEY, how="anti", maintain_order="left")
        changed = (
            frame.join(stored, on=_KEY).filter(pl.col("value") != pl.col("value_right")).drop("value_right")
        )
    append(connection, readings, new)
    if changed.height:
        same = [readings.c[name] == bindparam(f"old_{name}") for name in _KEY]
        rows = changed.rename({name: f"old_{name}" for name in _KEY}).to_dicts()
        connection.execute(update(readings).where(*same), rows)
        names = ", ".join(changed["asset_id"].unique().sort().head(20))
        audit.record(connection, actor, "readings.correct", f"{changed.height} of {names}")
    spans: dict[str, tuple[int, int]] = {}
    by_asset = pl.concat([new, changed]).group_by("asset_id")
    for asset, first_ms, last_ms in by_asset.agg(
        a=pl.col("at_ms").min(), b=pl.col("at_ms").max()
    ).iter_rows():
        spans[asset] = first_ms, last_ms
    backfilled = [asset for asset, (first_ms, _) in spans.items() if first_ms < to_ms(now) - _BACKFILL_MS]
    for ids, change in ((list(spans), Change.READINGS), (backfilled, Change.RECORDS)):
        if ids:
            mark_changed(connection, ids, change, now)
    if live and spans:
        newest = bindparam("newest", type_=assets.c.fed_at.type)
        later = or_(assets.c.fed_at.is_(None), assets.c.fed_at < newest)
        connection.execute(
            update(assets).where(assets.c.id == bindparam("asset"), later).values(fed_at=newest),
            [{"asset": asset, "newest": from_ms(last_ms)} for asset, (_, last_ms) in spans.items()],
        )
    return new.height, changed.height


def selection(
    asset: str, quantity: str | None, start: datetime | None, end: datetime | None
) -> list[ColumnElement[bool]]:
    """Select an asset's readings, from `start` up to and including `end`."""
    return [
        readings.c.asset_id == asset,
        *([readings.c.quantity == quantity] if quantity else []),
        *([readings.c.at_ms >= to_ms(start)] if start else []),
        *([readings.c.at_ms <= to_ms(end)] if end else []),
    ]


def list_readings(
    engine: Engine, chosen: list[ColumnElement[bool]], limit: int, offset: int
) -> Page[StoredReading]:
    """List readings by quantity, latest first."""
    query = select(readings).where(*chosen).order_by(readings.c.quantity.desc(), readings.c.at_ms.desc())
    with engine.connect() as connection:
        total, rows = fetch_page(connection, query, limit, offset)
    items = [
        StoredReading(
            asset=row["asset_id"], quantity=row["quantity"], time=from_ms(row["at_ms"]), value=row["value"]
        )
        for row in rows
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
    with writing(engine) as connection:
        find_asset(connection, asset)
        count = connection.execute(delete(readings).where(*selection(asset, quantity, *span))).rowcount
        when = " to ".join(time.isoformat() for time in span)
        what = f"{asset}: {count} of {quantity or 'every quantity'}, {when}"
        audit.record(connection, actor, "readings.delete", what)
        left = select(readings.c.at_ms).where(readings.c.asset_id == asset).limit(1)
        connection.execute(update(assets).where(assets.c.id == asset, ~left.exists()).values(fed_at=None))
        mark_changed(connection, [asset], Change.RECORDS, now)
    return Deleted(deleted=count)
