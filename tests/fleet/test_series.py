"""Fresh and packed readings, against a plain list of what was sent."""

import random
from collections import defaultdict
from datetime import UTC, datetime
from statistics import fmean

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select, text

from tests.fleet.calls import spy
from trafolens.fleet.assets import ensure_assets
from trafolens.fleet.database import DAY_MS, from_ms
from trafolens.fleet.history.readings import list_readings
from trafolens.fleet.series import blocks, packing, parquet, traces
from trafolens.fleet.series.signals import signals_of
from trafolens.fleet.storage import journal, keyed_readings, readings
from trafolens.fleet.storage.moving import move_records
from trafolens.fleet.transactions import writing
from trafolens.settings import Settings
from trafolens.store.database import connect, migrate, open_database
from trafolens.store.reading_tables import blocks as block_table

START_MS, HOUR_MS = 1_700_002_800_000, traces.HOUR_MS
UNITS, NAMES = ("007", 'C "1"'), ("load_pu", "tap_position")
NOW = datetime(2024, 6, 1, tzinfo=UTC)
ROUNDED = st.tuples(st.integers(-(10**9), 10**9), st.integers(0, 7)).map(lambda pair: pair[0] / 10 ** pair[1])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(*(st.lists(one, min_size=1, max_size=5) for one in (ROUNDED, st.floats(-1e6, 1e6, width=32))))
def test_a_block_gives_back_exactly_what_it_took(rounded, single):
    for values in (rounded, single, [one * 0.01 for one in rounded], [*[0.5] * 60, *single, -1e-300]):
        trace = traces.trace_of(START_MS + 7 * np.arange(len(values)) ** 3, values, 5)
        assert parquet.from_parquet(parquet.to_parquet(trace)).tolist() == trace.tolist()


class Sent:
    """For each key, every value that still stands, in the order of sending, with its import or None."""

    def __init__(self):
        self.stacks, self.clock = defaultdict(list), 0

    def add(self, rows, owner):
        self.clock += 1
        for *key, value in rows:
            stack = self.stacks[tuple(key)]
            # A file that repeats a feed leaves the reading the feed's.
            if not (owner and stack and stack[-1][1:] == (None, value)):
                if owner and stack and stack[-1][1] is None:
                    stack[-1] = (self.clock - 0.5, *stack[-1][1:])
                stack[:] = [*(stack if owner else []), (self.clock, owner, value)]

    def undo(self, owner):
        for stack in self.stacks.values():
            stack[:] = [one for one in stack if one[1] != owner]

    def take(self, asset, first_ms, last_ms):
        keys = [key for key in self.stacks if key[0] == asset and first_ms <= key[2] <= last_ms]
        return {key: self.stacks.pop(key) for key in keys}

    def move(self, source, target, until_ms):
        for (_, *place), stack in self.take(source, 0, until_ms - 1).items():
            theirs = self.stacks[target, *place]
            fed = [own[-1:] for own in (theirs, stack) if own and own[-1][1] is None]
            theirs[:] = fed[0] if fed else sorted(theirs + stack)

    def of(self, asset, name):
        own = self.stacks.items()
        return sorted((key[2], stack[-1][2]) for key, stack in own if key[:2] == (asset, name) and stack)


def some_time(draw):
    return START_MS + draw.choice([0, 0, 0, -20 * DAY_MS]) + 600_000 * draw.randrange(40)


def one_change(draw, connection, sent, owners):
    asset, other = draw.sample(UNITS, 2)
    match draw.choice(["feed", "feed", "file", "file", "undo", "pack", "delete", "move"]):
        case "feed" | "file" as kind:
            keys = {(asset, draw.choice(NAMES), some_time(draw)) for _ in range(draw.choice([3, 45]))}
            values = draw.choice([[0.5], [0.5, -0.7, 0.123456789]])
            rows = [(*key, draw.choice(values)) for key in sorted(keys)]
            owner = f"file{sent.clock}" if kind == "file" else None
            before = [dict(sent.of(*row[:2])).get(row[2]) for row in rows]
            frame = pl.DataFrame(rows, [*keyed_readings.KEY, "value"], orient="row")
            added, changed = readings.store_readings(connection, frame, owner, NOW)
            assert added == before.count(None)
            assert changed.height == sum(
                old not in (None, row[3]) for old, row in zip(before, rows, strict=True)
            )
            sent.add(rows, owner)
            owners += [owner] * bool(owner)
        case "undo" if owners:
            owner = owners.pop(draw.randrange(len(owners)))
            journal.take_out(connection, owner)
            readings.take_back_readings(connection, owner, readings.units_with_readings(connection, owner))
            sent.undo(owner)
        case "pack":
            packing.pack_held(connection, asset)
        case "delete":
            span_ms = (first_ms := some_time(draw)), first_ms + HOUR_MS
            count = readings.erase_readings(connection, asset, None, *span_ms)
            assert count == sum(map(bool, sent.take(asset, *span_ms).values()))
        case "move":
            until_ms = some_time(draw)
            move_records(connection, asset, other, NOW, from_ms(until_ms))
            sent.move(asset, other, until_ms)


def check_signal(draw, name, signal, expected):
    assert [row[:2] for row in signal.between(0, traces.FOR_EVER_MS).tolist()] == expected
    assert [row[:2] for row in signal.tail[-8:].tolist()] == expected[-8:]
    first_ms, last_ms = sorted([some_time(draw) + draw.randrange(2), some_time(draw)])
    assert signal.last_ms(last_ms) == max((at_ms for at_ms, _ in expected if at_ms <= last_ms), default=None)
    others = [row for row, (_, value) in enumerate(expected) if value != expected[-1][1]]
    change = (expected[others[-1] + 1][0], expected[others[-1]][1]) if others else (expected[0][0], None)
    assert signal.last_change() == change
    for step_ms in (HOUR_MS // 4, HOUR_MS, 3 * HOUR_MS):
        steps = defaultdict(list)
        for at_ms, value in expected:
            if first_ms <= at_ms <= last_ms:
                steps[(at_ms - 1) // step_ms].append(abs(value) if name == "load_pu" else value)
        means = signal.means(step_ms, first_ms, last_ms)
        assert ((means["at_ms"] - 1) // step_ms).tolist() == list(steps)
        assert means["value"].tolist() == pytest.approx([*map(fmean, steps.values())], abs=1.1e-4)


@pytest.mark.parametrize("seed", range(2))
def test_any_pushes_files_undos_and_packing_leave_what_was_sent_last(either, seed, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_ROWS", 9)
    monkeypatch.setattr(keyed_readings, "_BULK_ROWS", 14)
    monkeypatch.setattr(journal, "_MANY_ROWS", 3)
    monkeypatch.setattr(packing, "_ROWS_AT_ONCE", 20)
    draw, sent, owners = random.Random(f"{seed} {either.engine.name}"), Sent(), []
    with writing(either.engine) as connection:
        ensure_assets(connection, UNITS)
        for _ in range(30):
            one_change(draw, connection, sent, owners)
            for asset in UNITS:
                signals = signals_of(connection, asset)
                assert sorted(signals) == sorted(name for name in NAMES if sent.of(asset, name))
                for name, signal in signals.items():
                    check_signal(draw, name, signal, sent.of(asset, name))
    expected = [(name, *row) for name in NAMES[::-1] for row in reversed(sent.of("007", name))]
    for offset in range(0, len(expected), 17):
        page = list_readings(either.engine, "007", None, (None, None), 17, offset)
        listed = [(one.quantity, one.time.timestamp() * 1000, one.value) for one in page.items]
        assert (page.total, listed) == (len(expected), expected[offset : offset + 17])


def test_a_late_value_reads_and_writes_one_block_of_a_long_history(tmp_path, monkeypatch):
    engine, count = open_database(Settings(data_dir=tmp_path)), 200_000
    values = (
        60 + 10 * np.sin(np.arange(count) / 229) + np.random.default_rng(0).normal(0, 0.5, count)
    ).round(1)
    at_ms = START_MS + 60_000 * np.arange(count)
    frame = pl.DataFrame({"asset_id": "T1", "quantity": "top_oil_c", "at_ms": at_ms, "value": values})
    with writing(engine) as connection:
        ensure_assets(connection, ["T1"])
        readings.store_readings(connection, frame, "file", NOW)
        assert connection.scalar(select(func.sum(func.length(block_table.c.content)))) < 1.5 * count
        decoded = spy(monkeypatch, blocks, "from_parquet")
        _, changed = readings.store_readings(connection, frame[5].with_columns(value=1.0), None, NOW)
    engine.dispose()
    assert (changed["value_old"].to_list(), len(decoded)) == ([values[5]], 1)


def test_the_first_releases_readings_in_postgresql_are_migrated_and_packed(postgres, tmp_path):
    server = connect(Settings(data_dir=tmp_path, **postgres))
    with server.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("CREATE DATABASE released"))
    url = f"{postgres['database_url'].rpartition('/')[0]}/released"
    engine = connect(Settings(data_dir=tmp_path, **postgres | {"database_url": url}))
    migrate(engine, "0002")
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "INSERT INTO fleet_assets (id, nameplate, search_text, simulated, revision, pending, due_at, "
            "rank_by_health, rank_by_risk, band, criticality, data) "
            "VALUES ('T1', '{}', 't1', false, 1, 0, now(), 0, 0, 'HI1', 'C2', 'none'); "
            "INSERT INTO fleet_readings "
            f"SELECT 'T1', 'top_oil_c', {START_MS} + 60000 * n, n / 8.0 FROM generate_series(1, 500) AS n"
        )
    migrate(engine)
    packing.pack_due(engine, NOW, 60)
    with engine.connect() as connection:
        signal = signals_of(connection, "T1")["top_oil_c"]
        stored = signal.between(0, traces.FOR_EVER_MS).tolist()
    for one in (engine, server):
        one.dispose()
    assert (len(signal.fresh), stored) == (0, [(START_MS + 60_000 * n, n / 8, 0) for n in range(1, 501)])
