"""Listing, correcting and deleting stored samples."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Engine, select

from trafolens.errors import NotFoundError
from trafolens.fleet.assets import Change, Deleted, describe_change, mark_changed
from trafolens.fleet.database import checked_time, from_ms, to_ms
from trafolens.fleet.storage.samples import edit_sample
from trafolens.fleet.transactions import changing
from trafolens.records.designs import Design
from trafolens.records.gases import Compartment, Fluid, Ppm
from trafolens.records.oil import OilResults, result_field
from trafolens.schema import Moment, Schema
from trafolens.store import audit
from trafolens.store.fleet_tables import samples
from trafolens.store.statements import Page, fetch_page

_LATEST_FIRST = (samples.c.at_ms.desc(), samples.c.id)


class _Gases(Schema):
    h2: Ppm | None = None
    ch4: Ppm | None = None
    c2h6: Ppm | None = None
    c2h4: Ppm | None = None
    c2h2: Ppm | None = None
    co: Ppm | None = None
    co2: Ppm | None = None
    o2: Ppm | None = None
    n2: Ppm | None = None


class SampleResults(OilResults, _Gases):
    """A laboratory's results. Gases are in ppm; null means not measured."""

    furfural_ppm: float | None = result_field("furfural_ppm")
    dp: float | None = result_field("dp")
    tap_operations: float | None = result_field("tap_operations")
    fluid: Fluid | None = None
    design: Design | None = Field(default=None, description="The nameplate's goes before it.")
    excluded: bool | None = Field(default=None, description="Kept, and not used.")
    degassed: bool | None = Field(default=None, description="Taken after an oil treatment.")


class SampleCorrection(SampleResults):
    """The fields to change. Null clears a result."""

    time: Moment | None = None


class StoredSample(SampleResults):
    """One sample of one compartment."""

    asset: str
    id: int
    number: str | None = Field(description="The laboratory's own.")
    time: datetime
    compartment: Compartment
    part: str = Field(description="Tells a unit's compartments apart, such as `div` and `sel`.")


def _sample(row: Mapping[str, Any]) -> StoredSample:
    fields = dict(row)
    return StoredSample(asset=fields.pop("asset_id"), time=from_ms(fields.pop("at_ms")), **fields)


def list_samples(engine: Engine, asset: str, limit: int, offset: int) -> Page[StoredSample]:
    """List an asset's samples, latest first."""
    query = select(samples).where(samples.c.asset_id == asset).order_by(*_LATEST_FIRST)
    with engine.connect() as connection:
        total, rows = fetch_page(connection, query, limit, offset)
    return Page(total=total, items=[*map(_sample, rows)])


def _find(connection: Connection, asset: str, sample: str) -> dict[str, Any]:
    query = select(samples).where(samples.c.asset_id == asset).order_by(*_LATEST_FIRST).limit(1)
    if sample != "latest":
        query = query.where(samples.c.id == int(sample))
    if (row := connection.execute(query).mappings().first()) is None:
        raise NotFoundError("This asset has no such sample. GET /v1/fleet/samples lists them.", "id")
    return dict(row)


def correct_sample(
    engine: Engine, actor: str, asset: str, sample: str, correction: SampleCorrection, now: datetime
) -> StoredSample:
    """Change a sample. The audit log keeps the old values, and the old row is not imported again."""
    changes = correction.model_dump(exclude_unset=True, exclude={"time"})
    if correction.time:
        changes["at_ms"] = to_ms(checked_time(correction.time, now))
    with changing(engine, asset) as connection:
        before = _find(connection, asset, sample)
        after = before | changes
        if after != before:
            edit_sample(connection, before, changes)
            what = f"{asset} {before['id']} {describe_change(before, after)}"
            audit.record(connection, actor, "sample.correct", what)
            mark_changed(connection, [asset], Change.RECORDS, now)
    return _sample(after)


def delete_sample(engine: Engine, actor: str, asset: str, sample: str, now: datetime) -> Deleted:
    """Delete a sample. The audit log keeps its values."""
    with changing(engine, asset) as connection:
        row = _find(connection, asset, sample)
        edit_sample(connection, row, None)
        audit.record(connection, actor, "sample.delete", _sample(row).model_dump_json(exclude_none=True))
        mark_changed(connection, [asset], Change.RECORDS, now)
    return Deleted(deleted=1)
