"""On PostgreSQL, work on one unit holds up no other, and what waits for a unit follows it."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, text

from tests.fleet.calls import add_gases, alert_kinds, call, get, push, upload
from tests.fleet.conftest import emptied
from tests.support.apps import eventually
from trafolens.fleet.assess import assessing
from trafolens.fleet.storage.moving import absorb
from trafolens.fleet.storage.replay import erase
from trafolens.fleet.transactions import HISTORY, changing, hold, retried, writing
from trafolens.store.fleet_tables import assets

START = datetime.now(UTC).replace(microsecond=0) - timedelta(days=1)


@pytest.fixture
def fleet(services):
    client = emptied(services("postgresql"))
    for asset in ("held", "free"):
        call(client, "PATCH", f"assets/{asset}", json={"rating_mva": 40})
    assessing.catch_up(client.engine, client.models, datetime.now(UTC))
    return client


def send(fleet, *names, minute=0):
    time = (START + timedelta(minutes=minute)).isoformat()
    items = [{"asset": name, "time": time, "load_pu": 0.5} for name in names]
    return push(fleet, {"readings": items})["readings_added"]


def readings_by_unit(fleet):
    ids = [unit["id"] for unit in get(fleet, "assets")["items"]]
    return {asset: get(fleet, "readings", asset=asset)["total"] for asset in ids}


def until_one_waits(fleet):
    def waiting():
        with fleet.engine.connect() as connection:
            return connection.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    eventually(waiting)


def test_a_long_undo_holds_up_only_its_own_units(fleet):
    with ThreadPoolExecutor(1) as pool, changing(fleet.engine, "held", HISTORY):
        waiting = pool.submit(send, fleet, "held")
        assert send(fleet, "free", "new") == 2
        add_gases(fleet, "free", (1, "620,325,38,381,444"))
        assert alert_kinds(fleet, asset="free")
        tags = [{"address": "TOT", "asset": "free", "quantity": "top_oil_c"}]
        call(fleet, "PUT", "sources/s", json={"protocol": "push", "tags": tags})
        assert not waiting.done()
    assert waiting.result() == 1


def test_a_long_import_holds_up_no_change_of_another_units_history(fleet):
    with changing(fleet.engine, "held"):
        imported = add_gases(fleet, "free", (1, "620,325,38,381,444"))
        call(fleet, "POST", "rename", json={"asset": "free", "to": "renamed"})
        call(fleet, "DELETE", f"imports/{imported['import_id']}")
        send(fleet, "twin", "doomed")
        call(fleet, "POST", "merge", json={"asset": "twin", "into": "renamed"})
        call(fleet, "DELETE", "assets/doomed")
    assert readings_by_unit(fleet) == {"held": 0, "renamed": 1}
    assert get(fleet, "samples", asset="renamed")["total"] == 0


def test_a_setting_for_the_whole_fleet_waits_for_a_held_unit_without_the_others(fleet):
    def revision():
        with fleet.engine.connect() as connection:
            return connection.scalar(select(assets.c.revision).filter_by(id="held"))

    before = revision()
    with ThreadPoolExecutor(1) as pool, changing(fleet.engine, "held"):
        setting = pool.submit(call, fleet, "PUT", "currency", json={"code": "PEN", "per_gbp": 5})
        until_one_waits(fleet)
        assert (send(fleet, "free"), setting.done()) == (1, False)
    assert (setting.result()["code"], revision()) == ("PEN", before + 1)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda connection: absorb(connection, "held", "renamed", START), {"free": 0, "renamed": 1}),
        (lambda connection: absorb(connection, "held", "free", START), {"free": 1}),
        (lambda connection: erase(connection, ["held"]), {"free": 0, "held": 1}),
    ],
    ids=["renamed", "merged", "deleted"],
)
def test_a_push_that_waits_for_a_unit_is_stored_as_if_it_came_afterwards(fleet, change, expected):
    with ThreadPoolExecutor(1) as pool, changing(fleet.engine, "held") as connection:
        waiting = pool.submit(send, fleet, "held")
        until_one_waits(fleet)
        change(connection)
    assert (waiting.result(), readings_by_unit(fleet)) == (1, expected)


def test_transactions_that_meet_head_on_both_succeed(fleet):
    attempts = []

    @retried
    def crossing(first, second):
        with writing(fleet.engine) as connection:
            hold(connection, [first])
            attempts.append(first)
            eventually(lambda: len(attempts) > 1)
            hold(connection, [second])
        return first

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(crossing, ("held", "free"), ("free", "held"))) == ["held", "free"]
    # On a busy machine they may meet more than once.
    assert len(attempts) > 2


def test_pushes_amid_renames_merges_and_undos_lose_and_double_nothing(fleet):
    names, minutes = [f"U{n}" for n in range(6)], 25
    send(fleet, *names, minute=-1)

    def feed(own):
        # Each name has its own minutes, so that a merger keeps them all.
        return sum(send(fleet, names[own], minute=own * minutes + n) for n in range(minutes))

    def administer():
        draw, present = random.Random(1), list(names)
        for step in range(12):
            rows = (f"{name},{(START - timedelta(hours=1)).isoformat()},50" for name in names)
            imported = upload(fleet, "readings", "asset,time,top_oil_c", *rows)
            asset = present.pop(draw.randrange(len(present)))
            if step % 3:
                present.append(f"V{step}")
                call(fleet, "POST", "rename", json={"asset": asset, "to": present[-1]})
            else:
                call(fleet, "POST", "merge", json={"asset": asset, "into": draw.choice(present)})
            call(fleet, "DELETE", f"imports/{imported['import_id']}")
        return present

    with ThreadPoolExecutor(7) as pool:
        left, added = pool.submit(administer), sum(pool.map(feed, range(6)))
    stored = {
        asset: count for asset, count in readings_by_unit(fleet).items() if asset not in ("held", "free")
    }
    assert (added, sorted(stored)) == (6 * minutes, sorted(left.result()))
    assert sum(stored.values()) == added + len(stored)
