"""A live fleet on PostgreSQL: 10,000 simulated units push five signals a minute for ten minutes.

Two replicas of the fleet service share the work behind the gateway, and one is killed while it assesses.
Run `python -m benchmarks.bench_live [units] [minutes]`.
"""

import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import numpy as np
import orjson
import polars as pl
import psutil
from sqlalchemy import func, select, text

from benchmarks.bench_history import HEAT_RUN, minutes_until
from benchmarks.measuring import print_table
from tests.support.apps import eventually
from tests.support.systems import Deployed
from trafolens.fleet.series.packing import pack_units
from trafolens.fleet.views.exports import export_pages
from trafolens.settings import Settings
from trafolens.store.database import connect
from trafolens.store.fleet_tables import alerts, assets
from trafolens.store.reading_tables import blocks, heads

PUSH_UNITS, HOT_EACH_MINUTE, HOT_C = 1_000, 10, 125.0


def post(system, path, content):
    """Send until it is acknowledged, as a historian does. Return how many tries that took."""
    for tries in range(1, 100):
        with suppress(httpx.TransportError):
            if (answer := system.client.post(f"/v1/fleet/{path}", content=content)).status_code < 500:
                answer.raise_for_status()
                return tries
        time.sleep(1)
    raise TimeoutError(path)


def prepare(system, engine, ids, history):
    """Give every unit the first one's 15 days, and spread their turns as a fleet in service has them."""
    post(system, "register", pl.DataFrame({"asset": ids, **HEAT_RUN, "year_built": 1995}).write_csv())
    post(system, f"readings?asset={ids[0]}", history.write_csv())
    pack_units(engine, ids[:1])

    def settle():
        with engine.connect() as connection:
            time.sleep(1)
            return not connection.scalar(select(func.count()).select_from(assets).where(assets.c.pending > 0))

    with engine.begin() as connection:
        for table in (blocks, heads):
            copied = select(assets.c.id, *table.c.values()[1:]).join_from(
                table, assets, assets.c.id != ids[0]
            )
            connection.execute(table.insert().from_select(table.c.keys(), copied))
    post(system, "assessments", b"")
    eventually(settle, 3600)
    with engine.begin() as connection:
        soon = "now() AT TIME ZONE 'UTC' + random() * interval"
        connection.execute(text(f"UPDATE fleet_assets SET due_at = {soon} '15 min', pack_at = {soon} '1 h'"))
        connection.execute(text("ANALYZE"))


def cpu_s(system, name):
    server = psutil.Process(system.processes[name].pid)
    return sum(sum(one.cpu_times()[:4]) for one in [server, *server.children(recursive=True)])


class Watcher(threading.Thread):
    """Notes when each alert can first be read, and from its time on kills a replica that is assessing."""

    def __init__(self, system, engine, kill_at_s):
        super().__init__(daemon=True)
        self.system, self.engine, self.kill_at_s = system, engine, kill_at_s
        self.seen_s, self.stop, self.killed_cpu_s, self.left_claimed = {}, threading.Event(), None, 0

    def run(self):
        hot = select(alerts.c.asset_id).filter_by(kind="temperature", severity="critical")
        claimed = select(func.count()).select_from(assets).where(assets.c.claimed_until.is_not(None))
        victim = psutil.Process(self.system.processes["fleet.2"].pid)
        while not self.stop.wait(0.02 if self.killed_cpu_s is None and time.time() > self.kill_at_s else 0.5):
            with self.engine.connect() as connection:
                for asset in connection.scalars(hot):
                    self.seen_s.setdefault(asset, time.time())
                if self.killed_cpu_s is None and time.time() > self.kill_at_s:
                    # Claims that outlast a pause of this replica are its own.
                    victim.suspend()
                    if connection.scalar(claimed) and not time.sleep(1) and connection.scalar(claimed):
                        self.killed_cpu_s, self.left_claimed = (
                            sum(victim.cpu_times()[:2]),
                            connection.scalar(claimed),
                        )
                        self.system.kill("fleet.2")
                    else:
                        victim.resume()


def run(units=10_000, minutes=10):
    ids, random = [f"U{number:05}" for number in range(units)], np.random.default_rng(0)
    with Deployed(["gateway", "fleet", "fleet"]) as system:
        given = system.environment("init")
        settings = {name: given[f"TRAFOLENS_{name.upper()}"] for name in ("database_url", "password_file")}
        engine = connect(Settings(data_dir=system.data_dir, **settings))
        table = minutes_until(int(time.time()) // 60 * 60 + 7200, 15.2)
        prepare(system, engine, ids, table.filter(pl.col("time") < time.time()).gather_every(15))
        start_s, hot, confirmed_s, sent, tries, waits_s = int(time.time()) + 1, {}, {}, [], 0, []
        used_s = {name: cpu_s(system, name) for name in ("fleet", "fleet.2", "postgres")}
        (watcher := Watcher(system, engine, start_s + 24 * minutes)).start()
        for minute in range(minutes):
            values = table.filter(pl.col("time") >= start_s + 60 * minute).row(0, named=True)
            chosen = random.choice(ids, HOT_EACH_MINUTE) if minute < minutes - 1 else []
            hot = dict.fromkeys(map(str, chosen), minute) | hot
            for first in range(0, units, PUSH_UNITS):
                at_s = start_s + 60 * minute + 60 * first // units
                time.sleep(max(at_s - time.time(), 0))
                rows = [
                    values | {"asset": asset, "time": at_s} | ({"top_oil_c": HOT_C} if asset in hot else {})
                    for asset in ids[first : first + PUSH_UNITS]
                ]
                began_s = time.time()
                tries += post(system, "readings", orjson.dumps(rows))
                waits_s.append(time.time() - began_s)
                sent.append(pl.DataFrame(rows))
                confirmed_s |= {row["asset"]: began_s for row in rows if hot.get(row["asset"]) == minute - 1}
        time.sleep(max(start_s + 60 * minutes - time.time(), 0))
        fleet_s = cpu_s(system, "fleet") - used_s["fleet"] + watcher.killed_cpu_s - used_s["fleet.2"]
        postgres_s = cpu_s(system, "postgres") - used_s["postgres"]
        eventually(lambda: watcher.seen_s.keys() >= hot.keys(), 120)
        watcher.stop.set()

        since = datetime.fromtimestamp(start_s, UTC)
        with engine.connect() as connection:
            raised = Counter(connection.execute(select(*alerts.c["asset_id", "kind", "source"])).all())
            assessed = connection.scalar(
                select(func.count()).select_from(assets).where(assets.c.assessed_at > since)
            )
        stored = pl.concat(export_pages(engine, "readings", None, period=(since, None))).with_columns(
            pl.col("time").dt.epoch("s")
        )
        engine.dispose()
    acknowledged = pl.concat(sent)
    lost = acknowledged.join(stored, on=acknowledged.columns, how="anti").height
    delays_s = [watcher.seen_s[asset] - confirmed_s[asset] for asset in hot]
    rows = {
        "Values acknowledged; lost; stored": (5 * acknowledged.height, 5 * lost, 5 * stored.height),
        "Pushes; tries again": (len(sent), tries - len(sent)),
        "A push of 5,000 values: median; slowest [s]": (np.median(waits_s), max(waits_s)),
        "Units assessed; left claimed by the killed replica": (assessed, watcher.left_claimed),
        "Units made hot; alerted": (len(hot), len(watcher.seen_s)),
        "Alerts; those raised twice": (raised.total(), raised.total() - len(raised)),
        "From the second hot reading to its alert: median; slowest [s]": (np.median(delays_s), max(delays_s)),
        "Cores used: fleet service; PostgreSQL": (fleet_s / 60 / minutes, postgres_s / 60 / minutes),
    }
    shown = [(name, "; ".join(f"{round(one, 2):,}" for one in numbers)) for name, numbers in rows.items()]
    print_table(["", ""], shown, f"{units:,} units for {minutes} minutes")


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
