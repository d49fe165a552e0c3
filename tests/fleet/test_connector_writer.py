"""The connector's writer, leases, passwords and place in a source's history, without a connection."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from tests.fleet.calls import call, get
from tests.plant.calls import minutes_ago, put_source, stored, tag
from trafolens.errors import UnavailableError
from trafolens.fleet.connectors.running import writer
from trafolens.fleet.connectors.running.feed import Feed, HistoryInterrupted
from trafolens.fleet.connectors.running.link import Link, LinkError
from trafolens.fleet.connectors.setup.tag_map import settings_of
from trafolens.fleet.connectors.supervisor import Supervisor
from trafolens.fleet.transactions import writing
from trafolens.records.tags import TagValue
from trafolens.store.source_tables import links, tags

START_MS = minutes_ago(1000)
SETTINGS = {"protocol": "pi", "url": "https://127.0.0.1", "enabled": False, "backfill_from": "2020-01-01"}


def started(client, own_writer, name="s"):
    with client.engine.connect() as connection:
        token, revision = connection.execute(select(*links.c["token", "revision"]).filter_by(name=name)).one()
        link = Link(name, token, revision, None, {"state": "connected", "error": None})
        own = connection.execute(select(tags).filter_by(source=name)).all()
        return Feed(link, settings_of(connection, name), own, own_writer)


def failing_with(error):
    def fail(*_):
        raise error

    return fail


def test_values_wait_for_the_database_and_are_acknowledged_only_once_stored(fleet, monkeypatch):
    put_source(fleet, **SETTINGS, tags=[tag("A", "h2")])
    own, acknowledged = writer.Writer(fleet.engine), []
    started(fleet, own).add(
        [TagValue("A", START_MS, 5)], then=lambda: acknowledged.append(stored(fleet, "h2"))
    )
    with monkeypatch.context() as patch:
        patch.setattr(writer, "store_fed", failing_with(UnavailableError("down")))
        assert (own.flush(), acknowledged) == (False, [])
    assert (own.flush(), own.flush(), acknowledged) == (True, True, [[(START_MS, 5)]])
    assert get(fleet, "sources/s")["values_stored"] == 1


def test_one_sources_unusable_values_stop_no_other(either):
    own = writer.Writer(either.engine)
    for name, gas in {"s": "h2", "other": "co"}.items():
        put_source(either, name, **SETTINGS, tags=[tag("A", gas)])
    bad, good = started(either, own), started(either, own, "other")
    bad.add([TagValue("A", 2**70, 5)])
    good.add(
        [
            TagValue("A", START_MS, 5),
            TagValue("A", START_MS + 1, None, "\0", "It says \0."),
            TagValue("\0", 0, 1),
        ]
    )
    own.flush()
    assert (bad.link.is_broken, good.link.is_broken, stored(either, "co")) == (True, False, [(START_MS, 5)])


def test_history_goes_on_where_it_was_stored_and_a_pair_of_tags_waits_for_each_other(fleet):
    put_source(fleet, **SETTINGS, tags=[tag("P", "load_mw"), tag("Q", "load_mvar"), tag("A", "h2")])
    own, asked, unreadable = writer.Writer(fleet.engine), {}, {"Q"}

    def history(address, after_ms):
        asked[address] = after_ms
        if address in unreadable:
            raise HistoryInterrupted
        times_ms = range(START_MS, START_MS + (1 if address == "Q" else 600))
        yield from (
            TagValue(address, at_ms, 4 if address == "Q" else 3) for at_ms in times_ms if at_ms > after_ms
        )

    started(fleet, own).catch_up(history)
    own.flush()
    assert (len(stored(fleet, "h2")), stored(fleet, "load_mva")) == (600, [])
    unreadable.clear()
    feed = started(fleet, own)
    feed.catch_up(history)
    # Asked for again before that run's last commit.
    put_source(fleet, **SETTINGS | {"backfill_from": "2019-01-01"})
    own.flush()
    assert asked["A"] == START_MS + 599
    assert [value for _, value in stored(fleet, "load_mva")] == [5] * 600
    started(fleet, own).catch_up(history)
    assert set(asked.values()) == {1_546_300_800_000 - 1}


def test_a_deleted_sources_last_values_do_not_pass_for_its_successors(fleet):
    put_source(fleet, **SETTINGS, tags=[tag("A", "h2")])
    own = writer.Writer(fleet.engine)
    started(fleet, own).add([TagValue("A", START_MS, 5), TagValue("B", START_MS, 5)])
    call(fleet, "DELETE", "sources/s")
    put_source(fleet, **SETTINGS, tags=[tag("A", "co")])
    assert own.flush()
    assert (stored(fleet, "co"), get(fleet, "unmapped-tags")["total"]) == ([], 0)


def test_a_source_whose_clock_is_ahead_says_so(fleet):
    put_source(fleet, **SETTINGS, tags=[tag("A", "h2")])
    feed = started(fleet, writer.Writer(fleet.engine))
    feed.add([TagValue("A", minutes_ago(-1), 5)])
    assert feed.link.status["error"] is None
    feed.add([TagValue("A", minutes_ago(-60), 5)])
    assert "dated in the future" in feed.link.status["error"]


def test_one_replica_holds_a_source_until_its_lease_runs_out(either):
    put_source(either, **SETTINGS | {"enabled": True})
    first, second = (Supervisor(either.engine, either.models, None, name) for name in ("first", "second"))
    with writing(either.engine) as connection:
        assert [list(one._hold(connection)) for one in (first, second, first)] == [["s"], [], ["s"]]
        connection.execute(update(links).values(held_until=datetime.now(UTC) - timedelta(seconds=1)))
        assert [list(one._hold(connection)) for one in (second, first)] == [["s"], []]


def test_a_password_file_that_cannot_be_read_is_named_and_not_shown(tmp_path):
    link, file = Link("s", "", "", tmp_path / "connector", {}), tmp_path / "connector" / "source_s.password"
    with pytest.raises(LinkError, match="no password"):
        link.password()
    file.write_text("sesame", encoding="utf-16")
    with pytest.raises(LinkError, match=r"source_s\.password” cannot be read\. Save it as UTF-8\.$"):
        link.password()
