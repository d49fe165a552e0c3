"""A live unit: assessed from what has changed, at once when it matters, and by any number of processes."""

import itertools
import multiprocessing
import os
import signal
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import orjson
import pytest
from sqlalchemy import delete, event, func, select, update

from tests.fleet.calls import GAS_HEADER, add_gases, spy
from tests.support.apps import eventually
from tests.thermal.simulated import UNIT, readings
from trafolens.fleet.assess import ageing, assessing
from trafolens.fleet.assess.ranking import CURRENT
from trafolens.fleet.assets import Change, mark_changed
from trafolens.fleet.history.readings import list_readings
from trafolens.fleet.ingest.imports import Sender
from trafolens.fleet.ingest.laboratory import import_export
from trafolens.fleet.ingest.readings import import_readings
from trafolens.fleet.models import models_in
from trafolens.fleet.series.packing import pack_due, pack_units
from trafolens.fleet.transactions import writing
from trafolens.fleet.units import change_asset
from trafolens.registry.folder import Registry
from trafolens.settings import Settings
from trafolens.store import reading_tables
from trafolens.store.database import connect, open_database
from trafolens.store.fleet_tables import alerts, assessments, assets

START, DAYS = datetime(2023, 1, 1, tzinfo=UTC), 400


@pytest.fixture
def engine(tmp_path):
    engine = open_database(Settings(data_dir=tmp_path))
    yield engine
    engine.dispose()


def feed(engine, now, *items):
    rows = [{"asset": "T1", "time": at.isoformat(), **values} for at, values in items]
    import_readings(engine, Sender("feed"), orjson.dumps({"readings": rows}), now)


def test_what_is_carried_forward_equals_an_assessment_from_scratch(engine, tmp_path, monkeypatch):
    models, made = models_in(Registry(tmp_path / "registry")), spy(monkeypatch, ageing, "_piece")
    table = readings(DAYS + 3)
    table.loc[24 * DAYS :, "hot_spot_c"] += 30
    hours = [
        (
            START + timedelta(hours=hour),
            {name: float(table[name][hour]) for name in ("load_pu", "ambient_c", "hot_spot_c")},
        )
        for hour in range(24 * (DAYS + 3))
    ]

    def verdict(now):
        assessing.catch_up(engine, models, now, "T1")
        with engine.connect() as connection:
            row = connection.execute(select(assessments).join(assets, CURRENT)).one()
        evidence = orjson.loads(row.evidence)
        del evidence["life"]["estimated_at"]
        return evidence, orjson.loads(row.health)

    def pieces_made(now):
        made.clear()
        carried, count = verdict(now), len(made)
        pack_units(engine, ["T1"])
        with writing(engine) as connection:
            connection.execute(delete(reading_tables.ageing))
            mark_changed(connection, ["T1"], Change.MODELS, now)
        assert verdict(now) == carried
        return count

    change_asset(engine, "test", "T1", UNIT | {"year_built": 1990}, START)
    at, now = 24 * DAYS + 1, hours[24 * DAYS][0]
    feed(engine, now, *hours[:at])
    assert pieces_made(now) == 2
    for step, pieces in ((1, 0), (9, 0), (20, 1), (1, 0)):
        feed(engine, now := hours[at + step - 1][0], *hours[at : at + step])
        at += step
        assert pieces_made(now) == pieces
    assert verdict(now)[0]["cooling"]["alarm"]

    feed(engine, now, (now, {"h2": 30}), (now - timedelta(hours=1), {"h2": 29}))
    assert pieces_made(now) == 0
    import_export(
        engine, Sender("lab"), f"{GAS_HEADER},furfural ppm\nT1,2024-01-10,10,5,4,3,0,1.2".encode(), now
    )
    assert pieces_made(now) == 0
    for days_late, pieces in ((3, 1), (DAYS - 10, 2)):
        feed(engine, now, (now - timedelta(days=days_late), {"load_pu": 1.9, "hot_spot_c": 139}))
        assert pieces_made(now) == pieces


@pytest.mark.parametrize(
    ("usual", "dangerous", "step_s", "kind"),
    [
        ({"top_oil_c": 60}, {"top_oil_c": 125}, 1, "temperature"),
        ({"load_mva": 20}, {"load_mva": -80}, 60, "load"),
        ({"c2h2": 0.2, "h2": 20}, {"c2h2": 60, "h2": 21}, 3600, "gas"),
    ],
)
def test_two_dangerous_readings_are_raised_at_once_and_usual_ones_wait(
    engine, tmp_path, usual, dangerous, step_s, kind
):
    models, now = models_in(Registry(tmp_path / "registry")), START + timedelta(hours=3)
    change_asset(engine, "test", "T1", {"rating_mva": 40}, now)
    assessing.assess_due(engine, models, now, 60)
    feed(engine, now, *((now - timedelta(hours=hours), usual) for hours in range(40)))
    assessing.assess_due(engine, models, now, 60)
    seen = []
    for values in (usual, dangerous, dangerous):
        feed(engine, now := now + timedelta(seconds=step_s), (now, values))
        assessing.assess_due(engine, models, now, 60)
        with engine.connect() as connection:
            raised = connection.scalars(select(alerts.c.kind).filter_by(severity="critical")).all()
            seen.append(
                (
                    connection.scalar(select(assets.c.assessed_at)) == now,
                    sorted({one[: len(kind)] for one in raised}),
                )
            )
    assert seen == [(False, []), (True, []), (True, [kind])]


def test_a_unit_whose_feed_never_pauses_is_not_assessed_without_end(engine, tmp_path, monkeypatch):
    models, now = models_in(Registry(tmp_path / "registry")), START + timedelta(hours=3)

    def push_one():
        feed(engine, now, (now + timedelta(seconds=len(batches)), {"load_pu": 0.5}))

    batches = spy(monkeypatch, assessing, "assess_batch", before=push_one)
    push_one()
    for minutes, count in ((0, 1), (1, 1), (15, 2)):
        assessing.assess_due(engine, models, now + timedelta(minutes=minutes), 60)
        assert len(batches) == count


def pack_until(data_dir, statement, end=None):
    """Pack, and end after a statement with these words, or of this number: by default with `kill -9`."""
    engine, numbers = connect(Settings(data_dir=data_dir)), itertools.count()

    def after(_connection, _cursor, text, *_):
        if statement == next(numbers) or text.startswith(str(statement)):
            (end or partial(os.kill, os.getpid(), signal.SIGKILL))()

    event.listen(engine, "after_cursor_execute", after)
    try:
        pack_due(engine, START + timedelta(days=1), 60)
    finally:
        engine.dispose()


def test_packing_that_ends_at_any_statement_loses_and_doubles_nothing(engine, tmp_path):
    feed(engine, START, *((START - timedelta(minutes=n), {"load_pu": n / 100}) for n in range(200)))
    listed = partial(list_readings, engine, "T1", None, (None, None), 1000, 0)
    before, context = listed(), multiprocessing.get_context("spawn")
    (process := context.Process(target=pack_until, args=(tmp_path, "DELETE FROM fleet_readings"))).start()
    process.join(120)
    assert (process.exitcode, before.total, listed()) == (-signal.SIGKILL, 200, before)
    for statement in range(20):
        with suppress(SystemExit):
            pack_until(tmp_path, statement, sys.exit)
        assert listed() == before
    with engine.connect() as connection:
        assert connection.scalar(select(func.count()).select_from(reading_tables.readings)) == 0


def test_a_unit_that_cannot_be_packed_keeps_its_readings_and_holds_up_no_other(engine):
    def send(minute):
        time = (START + timedelta(minutes=minute)).isoformat()
        rows = [{"asset": asset, "time": time, "load_pu": 0.5} for asset in ("T1", "T2")]
        import_readings(engine, Sender("feed"), orjson.dumps({"readings": rows}), START)
        pack_due(engine, START + timedelta(days=1), 60)

    send(0)
    with engine.begin() as connection:
        connection.execute(update(reading_tables.blocks).filter_by(asset_id="T1").values(content=b"damaged"))
    send(1)
    with engine.connect() as connection:
        assert connection.scalars(select(reading_tables.readings.c.asset_id)).all() == ["T1"]
        assert set(connection.scalars(select(reading_tables.blocks.c.asset_id))) == {"T1", "T2"}
    assert list_readings(engine, "T2", None, (None, None), 10, 0).total == 2


def test_the_units_of_an_assessor_that_died_are_taken_over(either):
    add_gases(either, "T1", (1, "10,5,4,3,0"))
    assessing.catch_up(either.engine, either.models, now := datetime.now(UTC))
    with writing(either.engine) as connection:
        mark_changed(connection, ["T1"], Change.RECORDS, now)
        connection.execute(update(assets).values(claimed_until=(until := now + timedelta(seconds=1))))

    def assessed_at():
        with either.engine.connect() as connection:
            return connection.scalar(select(assets.c.assessed_at).filter_by(pending=0))

    assert eventually(assessed_at) > until - timedelta(seconds=0.1)
