"""The fleet service on SQLite and PostgreSQL, and its plan against two rules, on simulated fleets.

Times are CPU seconds of this process and of PostgreSQL together, the least of several runs.
Run `python -m benchmarks.bench_fleet [databases] [plan]`.
"""

import math
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import psutil
from fastapi.testclient import TestClient
from sqlalchemy import delete

from benchmarks.measuring import print_table
from tests.support.systems import Deployed
from trafolens.fleet.assess import assessing, ranking
from trafolens.fleet.assets import ensure_assets
from trafolens.fleet.database import fetch_frame
from trafolens.fleet.demo.simulation import simulated_files
from trafolens.fleet.ingest import laboratory, register
from trafolens.fleet.ingest.imports import Sender
from trafolens.fleet.models import models_in
from trafolens.fleet.transactions import writing
from trafolens.health.plan import PlanLimits, plan_maintenance
from trafolens.registry.folder import Registry
from trafolens.settings import Settings
from trafolens.store.database import open_database
from trafolens.store.fleet_tables import assets, samples
from trafolens.store.journal_tables import contents, journal
from trafolens_services.fleet.routes import SERVICE
from trafolens_services.http.app import create_app

NOW = datetime.now(UTC)
SIZES, SAMPLES_EACH = (1_000, 10_000), 20


class Bench:
    """The service without its background work, and a clock that includes the database's server."""

    def __init__(self, settings, server=None):
        app = create_app([replace(SERVICE, duties=())], settings)
        self.client = TestClient(app, base_url="http://localhost")
        self.engine, self.models = app.app.state.backend.engine, app.app.state.context.models
        self.server, self.data_dir = server, settings.data_dir

    def _server_s(self):
        spent_s = {}
        for process in self.server.children() if self.server else []:
            with suppress(OSError):
                spent_s[process.pid] = (
                    int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
                )
        return spent_s

    def seconds(self, work, before=lambda: None, repeats=3):
        durations_s = []
        for _ in range(repeats):
            before()
            server_s, own_s = self._server_s(), time.process_time()
            work()
            own_s = time.process_time() - own_s
            durations_s.append(own_s + sum(s - server_s.get(pid, 0) for pid, s in self._server_s().items()))
        return min(durations_s)

    def empty(self, keeping=()):
        with writing(self.engine) as connection:
            if self.server:
                connection.exec_driver_sql("TRUNCATE fleet_assets CASCADE")
            for table in (journal, contents, assets):
                connection.execute(delete(table))
            ensure_assets(connection, keeping)

    def call(self, method, path, **options):
        return self.client.request(method, f"/v1/fleet/{path}", **options).raise_for_status()

    def own_bulk_insert(self, rows):
        """Give the driver's fastest way to load finished rows: executemany, or COPY."""
        names, marks = ", ".join(rows.columns), ", ".join("?" * rows.width)
        ready = rows.write_csv(include_header=False).encode() if self.server else rows.rows()

        def load():
            with self.engine.begin() as connection:
                cursor = connection.connection.cursor()
                if self.server:
                    with cursor.copy(f"COPY fleet_samples ({names}) FROM STDIN (FORMAT csv)") as copy:
                        copy.write(ready)
                else:
                    cursor.executemany(f"INSERT INTO fleet_samples ({names}) VALUES ({marks})", ready)

        return load


@contextmanager
def bench_on(database):
    with tempfile.TemporaryDirectory() as folder:
        if database == "SQLite":
            bench = Bench(Settings(data_dir=folder))
            with bench.client:
                yield bench
            return
        with Deployed([]) as system:
            given = system.environment("init")
            settings = {
                name: given[f"TRAFOLENS_{name.upper()}"] for name in ("database_url", "password_file")
            }
            bench = Bench(
                Settings(data_dir=folder, **settings), psutil.Process(system.processes["postgres"].pid)
            )
            with bench.client:
                yield bench


def measure(bench, units):
    register_file, export_file = simulated_files(units, SAMPLES_EACH, units, NOW)
    bench.empty()
    bench.call("POST", "imports", content=export_file)
    # The baseline gets its rows parsed, in key order, without empty columns, and its assets in place.
    with bench.engine.connect() as connection:
        stored = fetch_frame(connection, samples.select()).sort("asset_id", "id").rechunk()
    rows, asset_ids = (
        stored.select(column for column in stored if column.count()),
        stored["asset_id"].unique().to_list(),
    )
    bulk_s = bench.seconds(bench.own_bulk_insert(rows), lambda: bench.empty(asset_ids), 5)
    import_s = bench.seconds(lambda: bench.call("POST", "imports", content=export_file), bench.empty, 5)
    again_s = bench.seconds(lambda: bench.call("POST", "imports", content=export_file))
    bench.call("POST", "register", content=register_file)
    assess_s = bench.seconds(
        lambda: assessing.reassess(bench.engine, bench.models, None, NOW, math.inf), repeats=1
    )
    if bench.server:
        # Autovacuum would do this within a minute.
        with bench.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")

    def page_ms(offset):
        query = {"limit": 100, "offset": offset}
        return (
            1e3
            * bench.seconds(lambda: [bench.call("GET", "assets", params=query) for _ in range(20)], repeats=5)
            / 20
        )

    clock_s = iter(range(int(NOW.timestamp()) - 86_400, 2**40, 60))

    def push():
        values = {"time": next(clock_s), "load_pu": 0.6, "ambient_c": 12, "top_oil_c": 50, "hot_spot_c": 61}
        bench.call(
            "POST", "readings", content=orjson.dumps([{"asset": a, **values} for a in asset_ids[:250]])
        )

    pages = [f"{page_ms(offset):.1f}" for offset in (0, units - 100)]
    return [
        *(f"{bulk_s:.3f}", f"{import_s:.3f}", f"{import_s / bulk_s:.2f}", f"{again_s:.3f}"),
        *(f"{1e3 * assess_s / units:.2f}", *pages, f"{1e3 * bench.seconds(push, repeats=10):.0f}"),
    ]


def measure_fed_unit(bench):
    """Time a unit with a year of load, ambient and top oil every 15 minutes."""
    time_s = int(NOW.timestamp()) - 900 * np.arange(35_040, 0, -1)
    wave = np.sin(time_s * 2 * np.pi / 86_400)
    columns = {
        "time": time_s,
        "load_pu": 0.6 + 0.2 * wave,
        "ambient_c": 12 + 4 * wave,
        "top_oil_c": 42 + 9 * wave,
    }
    year = pl.DataFrame(columns).write_csv(float_precision=2)
    backfill_s = bench.seconds(lambda: bench.call("POST", "readings?asset=A", content=year), bench.empty)
    heat_run = {"cooling": "ONAF", "top_oil_rise_k": 50, "hot_spot_gradient_k": 24, "loss_ratio": 6}
    bench.call("PATCH", "assets/A", json=heat_run)
    whole_s = bench.seconds(lambda: bench.call("POST", "assessments?asset=A"))
    clock_s = iter(range(int(NOW.timestamp()), 2**40))

    def push():
        bench.call("POST", "readings", json={"asset": "A", "time": next(clock_s), "load_pu": 0.6})

    fresh_s = bench.seconds(lambda: bench.call("GET", "assets/A"), push)
    return [f"{1e3 * seconds:.0f}" for seconds in (backfill_s, whole_s, fresh_s)]


def databases():
    rows, fed = [], []
    for database in ("SQLite", "PostgreSQL"):
        with bench_on(database) as bench:
            rows += [[database, f"{units:,}", *measure(bench, units)] for units in SIZES]
            fed.append([database, *measure_fed_unit(bench)])
    headers = ["Database", "Units", "Bulk insert [s]", "Import [s]", "Ratio", "Import again [s]"]
    headers += ["Assess [ms/unit]", "First page [ms]", "Last page [ms]", "Push of 1,000 [ms]"]
    print_table(
        headers, rows, f"{SAMPLES_EACH} samples a unit; imports, pages of 100 and pushes go through HTTP"
    )
    headers = ["Database", "Import [ms]", "Assess in full [ms]", "Assess after a fresh reading [ms]"]
    print_table(headers, fed, "One unit with a year of three readings every 15 minutes")


def simulated_outlooks(units, seed):
    register_file, export_file = simulated_files(units, 6, seed, NOW)
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data_dir=folder)
        engine = open_database(settings)
        register.import_register(engine, Sender("benchmark"), register_file, NOW)
        laboratory.import_export(engine, Sender("benchmark"), export_file, NOW)
        assessing.assess_due(engine, models_in(Registry(settings.registry_dir)), NOW, math.inf)
        return ranking.outlooks(engine)


def plan():
    rows = []
    for units, seeds in ((100, 20), (1_000, 3), (10_000, 1)):
        fleets = [simulated_outlooks(units, seed) for seed in range(seeds)]
        for budget in (5_000, 15_000):
            limits = PlanLimits(budget_per_year=budget * units, outage_days_per_year=0.8 * units)
            started_s = time.process_time()
            plans = [plan_maintenance(fleet, limits, NOW.year) for fleet in fleets]
            spent_s = (time.process_time() - started_s) / seeds
            cost = {
                way: np.array([getattr(one, way).expected_cost for one in plans])
                for way in ("optimised", "oldest_first", "worst_first", "do_nothing")
            }
            margins = [100 * (1 - cost["optimised"] / cost[way]) for way in list(cost)[1:]]
            gap = 100 * (1 - np.array([one.lowest_possible_cost for one in plans]) / cost["optimised"])
            shown = [f"{margin.mean():.1f} ({margin.min():.2f})" for margin in margins]
            rows.append([f"{units:,}", seeds, f"{budget:,}", *shown, f"{gap.max():.2f}", f"{spent_s:.2f}"])
    headers = [
        "Units",
        "Fleets",
        "Budget [GBP/unit/year]",
        "Oldest first",
        "Worst first",
        "Nothing",
        "Gap [%]",
        "CPU [s]",
    ]
    print_table(headers, rows, "Expected cost saved against each way [%]: mean (least)")


if __name__ == "__main__":
    for part in (databases, plan):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
