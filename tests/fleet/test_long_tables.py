"""Readings in bulk: as Parquet, exported page by page, backed up, and waiting for the database."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from tests.fleet.calls import add_gases, call, days_ago, push
from tests.support.apps import eventually
from trafolens import limits
from trafolens.fleet.series.packing import pack_units
from trafolens.fleet.transactions import writing
from trafolens.fleet.views import reading_pages
from trafolens.fleet.views.exports import export_pages
from trafolens.settings import Settings
from trafolens.store import backup, snapshots
from trafolens.store.database import open_database
from trafolens.writer import write_table

START = datetime(2024, 5, 1, tzinfo=UTC)
READERS = {"csv": lambda content: pl.read_csv(content, try_parse_dates=True)} | {
    "parquet": pl.read_parquet,
    "arrow": pl.read_ipc,
}


def filled(client, hours):
    """Import each unit's hours as Parquet, and return them as an export should give them."""
    rows = [
        (asset, START + timedelta(hours=hour), 0.1 + hour / 3001, 40.5 if asset == "c" and hour % 2 else None)
        for asset, count in hours.items()
        for hour in range(count)
    ]
    schema = {"asset": pl.String, "time": pl.Datetime("ms", "UTC"), "load_pu": float, "top_oil_c": float}
    frame = pl.DataFrame(rows, schema, orient="row").sort("asset", "time")
    call(client, "POST", "readings", content=write_table(frame, "parquet"))
    return frame


def exported(client, form="parquet", table="readings", **query):
    answer = client.get("/v1/fleet/exports", params={"table": table, "format": form} | query)
    return READERS[form](answer.raise_for_status().content)


def test_pages_join_to_the_whole_in_order(either, monkeypatch):
    monkeypatch.setattr(reading_pages, "_PAGE_VALUES", 10)
    frame = filled(either, {"A": 3, "B": 4, "D": 35, "E": 1, "F": 9, "c": 30, "e1": 2})
    pack_units(either.engine, ["B", "c"])
    for form in READERS:
        assert exported(either, form).rows() == frame.rows()
    start, end = START + timedelta(hours=2), START + timedelta(hours=20)
    within = frame.filter(pl.col("time").is_between(start, end))
    assert exported(either, start=start.isoformat(), end="2024-05-01T22:00+02:00").equals(within)
    assert exported(either, asset="B").equals(frame.filter(asset="B").drop("top_oil_c"))
    assert exported(either, end="2020-01-01").shape == (0, 2)


def test_other_tables_take_a_time_range_or_say_why_not(either):
    add_gases(either, "T1", (400, "10,5,4,3,0"), (30, "12,5,4,3,0"))
    assert exported(either, table="samples", start=days_ago(100)).height == 1
    assert exported(either, table="assessments", start=days_ago(1)).height == 1
    assert exported(either, table="assessments", end=days_ago(1)).height == 0
    for query in ({"start": days_ago(1)}, {"table": "samples", "start": days_ago(1), "end": days_ago(2)}):
        assert either.get("/v1/fleet/exports", params=query).json()["field"] == "start"


def test_a_backup_holds_every_reading_exactly(either, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_BLOCKS", 1)
    filled(either, {'ü "1"\\': 300, "c": 200})
    pack_units(either.engine, ["c"])
    push(either, {"readings": [{"asset": "c", "time": days_ago(1), "load_pu": 0.1 + 0.2}]})
    backup.back_up(either.engine, either.settings, file := io.BytesIO())
    elsewhere = open_database(settings := Settings(data_dir=tmp_path))
    backup.restore(elsewhere, settings, file, "test", replace=False, keys=False)
    original, restored = (
        pl.concat(export_pages(one, "readings", None)) for one in (either.engine, elsewhere)
    )
    elsewhere.dispose()
    assert original.drop("asset", "time").count().sum_horizontal().item() == 601
    assert restored.equals(original)


def test_writers_that_wait_hold_up_neither_readiness_nor_readers(fleet):
    backend, answered = fleet.app.app.state.backend, threading.Event()

    def send(minute):
        push(fleet, {"readings": [{"asset": "T1", "time": 1_700_000_000 + 60 * minute, "load_pu": 0.5}]})
        answered.set()

    with ThreadPoolExecutor(45) as pool:
        with writing(fleet.engine):
            pushes = [pool.submit(send, minute) for minute in range(45)]
            eventually(lambda: len(backend.writers._waiters or ()) == 45 - limits.WRITERS_AT_ONCE)
            assert [fleet.get(path).status_code for path in ("/readyz", "/v1/fleet/imports")] == [200, 200]
            assert not answered.is_set()
        for one in pushes:
            one.result()
    assert exported(fleet).height == 45


@pytest.mark.parametrize("route", ["/v1/fleet/readings", "/v1/datasets"])
def test_a_writer_that_gets_no_turn_is_told_to_retry(fleet, monkeypatch, route):
    monkeypatch.setattr(limits, "TURN_WAIT_S", 0)
    monkeypatch.setattr(fleet.app.app.state.backend.writers, "_value", 0)
    answer = fleet.post(route, content="{}")
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
