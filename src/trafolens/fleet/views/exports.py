"""Every table of the fleet as a file."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal

import orjson
import polars as pl
from sqlalchemy import Connection, Engine, Select, Table, Text, cast, func, select

from trafolens.errors import InputError, LimitError
from trafolens.fleet.alerts.log import STANDS, AlertFilter, alerts_query
from trafolens.fleet.assess.ranking import AssetFilter, ranking_query
from trafolens.fleet.database import fetch_frame, in_utc, to_ms
from trafolens.fleet.learning.gas_cases import inspected_cases
from trafolens.fleet.limits import EXPORT_ROWS
from trafolens.fleet.series.traces import FOR_EVER_MS
from trafolens.fleet.views.reading_pages import reading_pages
from trafolens.health.plan import Plan
from trafolens.records.nameplate import Nameplate
from trafolens.store.fleet_tables import (
    alerts,
    assessments,
    assets,
    electrical_tests,
    events,
    samples,
    work,
)

Export = Literal[
    "ranking", "register", "samples", "tests", "readings", "events", "work", "assessments", "alerts", "cases"
]
# A start and an end, both included; None leaves that side open.
Period = tuple[datetime | None, datetime | None]

_TIME = pl.from_epoch("at_ms", "ms").dt.replace_time_zone("UTC")
_JSON = ("input", "verdict", "model", "earlier", "notes")
_INTERNAL = (
    "file",
    "file_digest",
    "digest",
    "outlook",
    "level",
    "imported",
    "imported_value",
    "to_mail",
    "withdrawn",
    "raised_by_import",
    "ended_by_import",
)


def export_frame(
    engine: Engine,
    what: Export,
    asset: str | None,
    chosen: AssetFilter | None = None,
    period: Period = (None, None),
) -> pl.DataFrame:
    """Return the whole of `export_pages`."""
    return pl.concat(export_pages(engine, what, asset, chosen, period))


def export_pages(
    engine: Engine,
    what: Export,
    asset: str | None,
    chosen: AssetFilter | None = None,
    period: Period = (None, None),
) -> Iterator[pl.DataFrame]:
    """Give a table of one asset or of those chosen. Register, samples, tests and readings import again."""
    start, end = period
    if start and end and to_ms(start) > to_ms(end):
        raise InputError("This lies after the end. Swap them.", "start")
    if what in ("ranking", "register") and any(period):
        raise InputError(
            f"The {what} is always that of today. Leave start and end out.", "start" if start else "end"
        )
    units = ranking_query(chosen or AssetFilter())
    units = units if asset is None else units.where(assets.c.id == asset)
    if what != "readings":
        yield _table(engine, what, units, period)
        return
    ids = units.with_only_columns(assets.c.id).order_by(None)
    for page in reading_pages(engine, ids, *_in_ms(period)):
        yield page.select(
            pl.col("asset_id").alias("asset"), _TIME.alias("time"), pl.exclude("asset_id", "at_ms")
        )


def _in_ms(period: Period) -> tuple[int, int]:
    start, end = period
    return to_ms(start) if start else -FOR_EVER_MS, to_ms(end) if end else FOR_EVER_MS


def _table(engine: Engine, what: Export, units: Select[*tuple[Any, ...]], period: Period) -> pl.DataFrame:
    ids = None if units.whereclause is None else units.with_only_columns(assets.c.id).order_by(None)
    with engine.connect() as connection:
        if what in ("ranking", "register"):
            rows = list(connection.execute(units).mappings())
            frame = _ranking(rows) if what == "ranking" else _register(rows)
        elif what == "samples":
            frame = _load(connection, samples, ids, period).sort("asset", "at_ms", "part")
            # The reader of laboratory tables tells the compartment from the part's name.
            frame = (
                frame.select("asset", date=_TIME, compartment="part")
                .hstack(frame.drop("asset", "at_ms", "compartment", "part").rename({"id": "sample"}))
                .with_columns(sample=pl.coalesce("number", pl.col("sample").cast(pl.String)))
                .drop("number")
            )
        elif what == "cases":
            frame = inspected_cases(connection, ids)
            frame = frame.filter(pl.col("date").dt.epoch("ms").is_between(*_in_ms(period)))
        elif what == "tests":
            frame = _load(connection, electrical_tests, ids, period)
            frame = frame.sort("asset", "at_ms", "test", "part", "phase", pl.col("tap").str.zfill(5))
            frame = frame.select("asset", _TIME.dt.date().alias("date"), pl.exclude("asset", "id", "at_ms"))
        else:
            table, time = {
                "events": (events, "at"),
                "work": (work, "at"),
                "assessments": (assessments, "since"),
                "alerts": (alerts, "raised_at"),
            }[what]
            frame = _load(connection, table, ids, period, time).sort("asset", time)
    return frame


def alerts_frame(engine: Engine, chosen: AlertFilter, now: datetime) -> pl.DataFrame:
    """Return the alerts that a list shows."""
    with engine.connect() as connection:
        return _fetch(connection, alerts_query(chosen, now), alerts)


def plan_frame(plan: Plan) -> pl.DataFrame:
    """Return a plan's work."""
    unverified, money = (
        set(plan.sample_first),
        {name: f"{name} ({plan.currency})" for name in ("cost", "net_benefit")},
    )
    schema = (
        {"year": pl.Int64}
        | dict.fromkeys(["site", "asset", "action"], pl.String)
        | dict.fromkeys(["outage_days", *money], pl.Float64)
    )
    rows = [dict(item) | {"sample_first": item.asset in unverified} for item in plan.work]
    return pl.DataFrame(rows, schema | {"sample_first": pl.Boolean}).rename(money)


def _load(
    connection: Connection,
    table: Table,
    ids: Select[*tuple[Any, ...]] | None,
    period: Period,
    time: str = "at_ms",
) -> pl.DataFrame:
    chosen = [*([] if ids is None else [table.c.asset_id.in_(ids)]), *([STANDS] if table is alerts else [])]
    start, end = (one and (to_ms(one) if time == "at_ms" else in_utc(one).astimezone(UTC)) for one in period)
    since = [] if start is None else [table.c[time] >= start]
    until = [] if end is None else [table.c[time] <= end]
    return _fetch(connection, select(table).where(*chosen, *since, *until), table)


def _fetch(connection: Connection, query: Select[*tuple[Any, ...]], table: Table) -> pl.DataFrame:
    query = query.with_only_columns(
        *(cast(one, Text) if one.name in _JSON else one for one in table.c if one.name not in _INTERNAL)
    )
    if connection.execute(select(func.count()).select_from(query.subquery())).scalar_one() > EXPORT_ROWS:
        raise LimitError(
            f"An export of this table may have {EXPORT_ROWS:,} rows. Choose an asset, or a start and an end.",
            "asset",
        )
    return fetch_frame(connection, query).rename({"asset_id": "asset"})


def _register(rows: list[Any]) -> pl.DataFrame:
    blank = Nameplate().model_dump()
    entries = [{"id": row["id"], **blank, **row["nameplate"]} for row in rows]
    for entry in (entry for entry in entries if entry["cooling_stages"] is not None):
        entry["cooling_stages"] = orjson.dumps(entry["cooling_stages"]).decode()
    frame = pl.DataFrame(entries, schema=["id", *blank], infer_schema_length=None)
    return frame.with_columns(pl.selectors.by_dtype(pl.Null).cast(pl.String))


def _ranking(rows: list[Any]) -> pl.DataFrame:
    numbers = dict.fromkeys(["index", "low", "high", "failure_probability", "risk"], pl.Float64)
    words = dict.fromkeys(["band", "criticality", "data", "drivers", "action"], pl.String)
    schema = (
        dict.fromkeys(["id", "name", "site"], pl.String)
        | numbers
        | words
        | dict.fromkeys(["in_service", "simulated"], pl.Boolean)
    )
    entries = []
    for row in rows:
        health = orjson.loads(row["summary"] or '{"drivers": ["Not assessed yet."]}')
        entries.append({**row["nameplate"], **row, **health, "drivers": " ".join(health["drivers"])})
    return pl.DataFrame(
        [[entry.get(name) for name in schema] for entry in entries], schema=schema, orient="row"
    )
