"""What stored history costs: two years of minutes against a month, and a live unit's assessment.

All readings are simulated. Times are CPU time of the service, its test client and PostgreSQL together.
"""

import math
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np
import orjson
import polars as pl
from scipy.signal import lfilter

from benchmarks.bench_fleet import bench_on
from benchmarks.measuring import print_table
from trafolens.fleet.assess import assessing
from trafolens.fleet.series.packing import pack_due
from trafolens.writer import write_table

HEAT_RUN = {"cooling": "ONAF", "top_oil_rise_k": 50, "hot_spot_gradient_k": 24, "loss_ratio": 6}
LIVE_UNITS = 100


def minutes_until(end_s, days, seed=0):
    """Give five signals with a historian's resolution and a sensor's noise."""
    random, time_s = np.random.default_rng(seed), end_s - 60 * np.arange(int(1440 * days))[::-1]
    day = np.sin(time_s * 2 * np.pi / 86_400)

    def noise(size):
        return random.normal(0, size, len(time_s))

    load_pu = 0.6 + 0.15 * day + lfilter([1], [1, -0.995], noise(0.004)) + noise(0.01)
    ambient_c = 12 + 4 * day + 8 * np.sin(time_s * 2 * np.pi / 3.156e7) + noise(0.1)
    top_oil_c = ambient_c + lfilter([1 / 150], [1, -149 / 150], 50 * ((1 + 6 * load_pu**2) / 7) ** 0.8)
    columns = {
        "load_pu": load_pu.round(3),
        "ambient_c": ambient_c.round(1),
        "top_oil_c": (top_oil_c + noise(0.2)).round(1),
        "hot_spot_c": (top_oil_c + 24 * load_pu**1.3 + noise(0.3)).round(1),
        "tap_position": (5 + 3 * day).round(),
    }
    return pl.DataFrame({"time": time_s, **columns})


def stored_bytes(bench):
    pack_due(bench.engine, datetime.now(UTC) + timedelta(hours=1), math.inf)
    with bench.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if bench.server:
            return connection.exec_driver_sql("SELECT pg_database_size(current_database())").scalar()
        # As the running service's next write does, this lets the log of SQLite shrink.
        connection.exec_driver_sql("PRAGMA user_version = 0")
    return sum(path.stat().st_size for path in bench.data_dir.rglob("*") if path.is_file())


def with_history(bench, days, end_s):
    asset, before, table = f"D{days}", stored_bytes(bench), minutes_until(end_s, days)
    content = write_table(table, "parquet")
    import_s = bench.seconds(
        lambda: bench.call("POST", f"readings?asset={asset}", content=content), repeats=1
    )
    bench.call("PATCH", f"assets/{asset}", json=HEAT_RUN | {"year_built": 1995})
    bench.call("GET", f"assets/{asset}")
    per_reading, number = (stored_bytes(bench) - before) / (5 * table.height), count(1)

    def laboratory_row():
        day = datetime.now(UTC).date() - timedelta(days=20 - next(number))
        row = f"asset,date,h2,ch4,c2h6,c2h4,c2h2,furfural ppm\n{asset},{day},10,5,4,3,0,0.4"
        bench.call("POST", "imports", content=row)
        bench.call("GET", f"assets/{asset}")

    def late_push():
        fresh = {"asset": asset, "time": end_s + next(number), "load_pu": 0.6, "top_oil_c": 45}
        late = {"asset": asset, "time": end_s - 3 * 86_400, "load_pu": 0.5 + next(number) / 1000}
        bench.call("POST", "readings", json=[fresh, late])

    def trend(span_days):
        return lambda: bench.call("GET", "trends/temperatures", params={"asset": asset, "days": span_days})

    works = {
        "A laboratory row, and the unit's page": laboratory_row,
        "A trend of 30 days": trend(30),
        "A trend of all its history": trend(days),
        "A push with a value three days late": late_push,
        "The same, and the unit's page": lambda: (late_push(), bench.call("GET", f"assets/{asset}")),
    }
    times_ms = {f"{name} [ms]": 1e3 * bench.seconds(work, repeats=7) for name, work in works.items()}
    return {"Import [ms]": 1e3 * import_s, "Stored [bytes a reading]": per_reading, **times_ms}


def live_units(bench, end_s):
    """Time the routine assessment, with half an hour of fresh readings beside 20 days of packed ones."""
    ids, table, second = [f"L{n}" for n in range(LIVE_UNITS)], minutes_until(end_s, 20), count(1)
    content = write_table(table.head(-30), "parquet")
    for asset in ids:
        bench.call("POST", f"readings?asset={asset}", content=content)
        bench.call("PATCH", f"assets/{asset}", json=HEAT_RUN)

    def push(rows):
        bench.call(
            "POST", "readings", content=orjson.dumps([row | {"asset": a} for a in ids for row in rows])
        )

    def fresh():
        push([table.row(-1, named=True) | {"time": end_s + next(second)}])

    def assess():
        assessing.assess_due(bench.engine, bench.models, datetime.now(UTC) + timedelta(minutes=15), math.inf)

    push(table.tail(30).to_dicts())
    assess()
    return {
        "A live unit's assessment, in a batch [ms]": 1e3 * bench.seconds(assess, fresh, 5) / LIVE_UNITS,
        "The same for one unit, with its page [ms]": 1e3
        * bench.seconds(lambda: bench.call("GET", "assets/L0"), fresh, 9),
        "Packing a unit's fresh readings [ms]": 1e3
        * bench.seconds(lambda: stored_bytes(bench), repeats=1)
        / LIVE_UNITS,
    }


if __name__ == "__main__":
    now_s = int(datetime.now(UTC).timestamp()) // 60 * 60 - 60
    for database in ("SQLite", "PostgreSQL"):
        with bench_on(database) as bench:
            month, years = (with_history(bench, days, now_s) for days in (30, 730))
            rows = [(n, f"{month[n]:,.1f}", f"{years[n]:,.1f}", f"{years[n] / month[n]:.2f}") for n in month]
            print_table([database, "A month", "Two years", "Ratio"], rows, "One unit, five signals a minute")
            live = [(name, f"{value:.1f}") for name, value in live_units(bench, now_s).items()]
            print_table([database, ""], live, f"{LIVE_UNITS} live units")
