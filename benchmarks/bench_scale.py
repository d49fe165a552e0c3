"""What long histories cost: a late value, exports and backups. All readings are simulated."""

import io
import sqlite3
import subprocess
import time
from collections import deque
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import orjson
import polars as pl
import psutil
from sqlalchemy import make_url

from benchmarks.measuring import print_table
from tests.support.places import program
from tests.support.systems import Deployed
from trafolens.fleet.ingest.imports import Sender
from trafolens.fleet.ingest.readings import import_readings
from trafolens.fleet.series.packing import pack_units
from trafolens.fleet.storage.readings import store_readings
from trafolens.fleet.transactions import writing
from trafolens.fleet.views.exports import export_pages
from trafolens.settings import Settings
from trafolens.store.backup import back_up
from trafolens.store.database import open_database, sqlite_file
from trafolens.writer import stream_table

UNITS, HISTORY_MINUTES = 1_000, 1_500
SIGNALS = {"load_pu": 0.7, "ambient_c": 12, "top_oil_c": 55, "hot_spot_c": 70, "tap_position": 5}
IDS = [f"U{number}" for number in range(UNITS)]


@contextmanager
def database(kind):
    """Give a database's settings, and the CPU time so far of this process and of those that serve it."""
    own = psutil.Process()
    if kind == "SQLite":
        with TemporaryDirectory() as folder:
            yield Settings(data_dir=folder), time.process_time
        return

    def used_s():
        return (
            time.process_time()
            + sum(own.cpu_times()[2:4])
            + sum(sum(process.cpu_times()[:4]) for process in own.children(recursive=True))
        )

    with Deployed([]) as system:
        names, environment = ("database_url", "password_file"), system.environment("init")
        given = {name: environment[f"TRAFOLENS_{name.upper()}"] for name in names}
        yield Settings(data_dir=system.data_dir, **given), used_s


def own_backup(settings):
    """Back up by the database's own means, with the same level of the same compression."""
    if settings.database_url:
        url = make_url(settings.with_password(settings.database_url))
        place = ["-h", url.host, "-p", str(url.port), "-U", url.username, url.database]
        command = [program("pg_dump"), "-Fc", "-Z1", *place]
        subprocess.run(command, env={"PGPASSWORD": url.password}, capture_output=True, check=True)
        return
    with TemporaryDirectory() as folder, closing(sqlite3.connect(sqlite_file(settings))) as source:
        with closing(sqlite3.connect(path := Path(folder, "copy"))) as copy:
            source.backup(copy)
        with ZipFile(io.BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(path)


def storage(kind):
    now = datetime.now(UTC)
    start_s, pushed = int(now.timestamp()) - 3600, iter(range(60))
    with database(kind) as (settings, used_s):
        engine = open_database(settings)

        def push(is_late):
            time_s = start_s + 60 * next(pushed)
            items = [{"asset": asset, "time": time_s, **SIGNALS} for asset in IDS]
            if is_late:
                items.append({"asset": IDS[0], "time": start_s - 3 * 86_400, "tap_position": 5})
            import_readings(engine, Sender("feed"), orjson.dumps({"readings": items}), now)

        def least_s(work, repeats=2):
            durations_s = []
            for _ in range(repeats):
                before_s = used_s()
                work()
                durations_s.append(used_s() - before_s)
            return min(durations_s)

        push(is_late=False)
        history = pl.DataFrame({"asset_id": IDS}).join(
            pl.DataFrame({"quantity": list(SIGNALS), "value": map(float, SIGNALS.values())}), how="cross"
        )
        at_ms = 1000 * (start_s - 60 * np.arange(HISTORY_MINUTES, 0, -1))
        history = history.join(pl.DataFrame({"at_ms": at_ms}), how="cross")
        noise = np.random.default_rng(0).normal(1, 0.05, history.height)
        with writing(engine) as connection:
            store_readings(connection, history.with_columns((pl.col("value") * noise).round(2)), None, now)
        pack_units(engine, IDS)
        usual_s, late_s = (least_s(lambda late=late: push(late), 4) for late in (False, True))
        before_bytes = psutil.Process().io_counters().write_chars
        for _ in range(50):
            push(is_late=False)
        written_bytes = (psutil.Process().io_counters().write_chars - before_bytes) / 50 / 5_000
        pack_units(engine, IDS)
        theirs_s = least_s(lambda: own_backup(settings))
        ours_s = least_s(lambda: back_up(engine, settings, io.BytesIO()))
        export_s = least_s(
            lambda: deque(stream_table(export_pages(engine, "readings", None), "parquet"), 0), 1
        )
        engine.dispose()
    return {
        "A push of 5,000 values [ms]": f"{1e3 * usual_s:,.0f}",
        "The same, with one value three days late [ms]": f"{1e3 * late_s:,.0f}",
        "Written for each pushed value [bytes]": f"{written_bytes:,.0f}" if kind == "SQLite" else "",
        "The database's own backup [s]": f"{theirs_s:.2f}",
        "Our backup [s]": f"{ours_s:.2f}",
        "Ours over its own": f"{ours_s / theirs_s:.1f}",
        "Every reading as Parquet [s]": f"{export_s:.1f}",
    }


if __name__ == "__main__":
    costs = [storage(kind) for kind in ("SQLite", "PostgreSQL")]
    print_table(
        ["", "SQLite", "PostgreSQL"],
        [(name, *(own[name] for own in costs)) for name in costs[0]],
        f"CPU time, with {UNITS * len(SIGNALS) * HISTORY_MINUTES:,} readings of {UNITS:,} units",
    )
