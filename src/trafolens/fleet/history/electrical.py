"""Listing and correcting the stored results of electrical tests."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Engine, func, select

from trafolens.errors import InputError, NotFoundError
from trafolens.fleet.assets import Change, describe_change, mark_changed
from trafolens.fleet.database import from_ms, to_ms
from trafolens.fleet.storage.electrical import edit_result
from trafolens.fleet.transactions import changing
from trafolens.health.finding import midnight
from trafolens.records.electrical import TESTS, ElectricalTest
from trafolens.records.quantities import QUANTITIES
from trafolens.schema import Schema
from trafolens.store import audit
from trafolens.store.fleet_tables import electrical_tests as tests
from trafolens.store.statements import Page, fetch_page

# By length first, so that tap 10 follows tap 9.
_LATEST_FIRST = (
    tests.c.at_ms.desc(),
    *tests.c["test", "part", "phase"],
    func.length(tests.c.tap),
    tests.c.tap,
)


class ResultCorrection(Schema):
    """The fields to change. Values are in the test's own unit."""

    value: float | None = None
    nameplate: float | None = Field(default=None, gt=0)
    temperature_c: float | None = Field(
        default=None, ge=QUANTITIES["oil_c"].least, le=QUANTITIES["oil_c"].most
    )
    excluded: bool | None = Field(default=None, description="Kept, and not used.")


class StoredResult(Schema):
    """One measured value."""

    asset: str
    id: int
    date: date
    test: ElectricalTest
    part: str
    phase: str
    tap: str
    value: float
    imported_value: float = Field(description="As its file gave it.")
    nameplate: float | None
    temperature_c: float | None
    excluded: bool | None


def _result(row: Mapping[str, Any]) -> StoredResult:
    fields = dict(row)
    return StoredResult(asset=fields.pop("asset_id"), date=from_ms(fields.pop("at_ms")).date(), **fields)


def list_results(
    engine: Engine, asset: str, test: ElectricalTest | None, on: date | None, limit: int, offset: int
) -> Page[StoredResult]:
    """List an asset's results, latest first."""
    chosen = {"asset_id": asset, "test": test, "at_ms": on and to_ms(midnight(on))}
    query = select(tests).filter_by(**{name: value for name, value in chosen.items() if value is not None})
    with engine.connect() as connection:
        total, rows = fetch_page(connection, query.order_by(*_LATEST_FIRST), limit, offset)
    return Page(total=total, items=[*map(_result, rows)])


def correct_result(
    engine: Engine, actor: str, asset: str, result: str, correction: ResultCorrection, now: datetime
) -> StoredResult:
    """Change a result. The audit log keeps the old values, and the old one is not imported again."""
    changes = correction.model_dump(exclude_unset=True)
    query = select(tests).filter_by(asset_id=asset).order_by(*_LATEST_FIRST).limit(1)
    with changing(engine, asset) as connection:
        found = connection.execute(query if result == "latest" else query.filter_by(id=int(result)))
        if (row := found.mappings().first()) is None:
            raise NotFoundError("This asset has no such result. GET /v1/fleet/tests lists them.", "id")
        before = dict(row)
        after, quantity = before | changes, TESTS[row["test"]]
        for name in changes.keys() & {"value", "nameplate"}:
            is_cleared = name == "nameplate" and after[name] is None
            if not is_cleared and not (after[name] and quantity.least <= after[name] <= quantity.most):
                raise InputError(f"Give a number other than 0, from {quantity.span}, or exclude it.", name)
        if after != before:
            edit_result(connection, before, changes)
            what = f"{asset} {before['id']} {describe_change(before, after)}"
            audit.record(connection, actor, "test.correct", what)
            mark_changed(connection, [asset], Change.RECORDS, now)
    return _result(after)
