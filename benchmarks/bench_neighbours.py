"""How long a gas diagnosis waits beside the largest request of each route that takes a large one.

All input is simulated. Words on the command line choose the cases whose titles hold one of them.
"""

import base64
import io
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import orjson
import polars as pl
import soundfile

from benchmarks.bench_thermal import json_body, minutes, table_body
from benchmarks.measuring import print_table, process_seconds
from tests.inrush.records import combined, opening, written
from tests.support.apps import eventually
from tests.support.models import SAMPLE
from tests.support.systems import Embedded
from tests.thermal.simulated import UNIT
from trafolens import limits
from trafolens.fleet.transactions import writing
from trafolens.oltc.demo import example_recording
from trafolens.records.gases import FAULT_GASES
from trafolens.records.quantities import GASES
from trafolens.schema import to_json
from trafolens.settings import Settings
from trafolens.store.database import open_database
from trafolens.writer import write_table

RNG = np.random.default_rng(5)
SETTINGS = "settings=" + orjson.dumps({"transformer": UNIT}).decode()


def dated(rows, units):
    number = np.arange(rows)
    date = np.datetime64("2000-01-01") + 300 * (number // units) + number % 97
    return pl.DataFrame({"id": number % units + 10**6, "date": date}).cast({"id": pl.String})


def gases(rows, names=FAULT_GASES):
    return pl.DataFrame({name: RNG.lognormal(2.5, 1.2, rows).round(1) for name in names})


def laboratory(rows, units):
    return dated(rows, units).hstack(gases(rows))


def oil(rows, units):
    usual = {"water_ppm": 18, "oil_c": 40, "breakdown_kv": 50, "acidity_mg_koh_g": 0.08}
    results = {name: (value * RNG.lognormal(0, 0.15, rows)).round(2) for name, value in usual.items()}
    return dated(rows, units).with_columns(**results)


def bushings(rows):
    tests = dated(rows // 4, rows // 40).rename({"id": "asset"})
    tests = tests.join(pl.DataFrame({"part": ["H0", "H1", "H2", "H3"]}), how="cross")
    return tests.with_columns(test=pl.lit("bushing_capacitance_pf"), value=RNG.normal(340, 4, rows).round(1))


def readings(rows, units):
    number = np.arange(rows)
    columns = {"asset": number % units, "time": 1_700_000_000 + 60 * (number // units)}
    for name, usual in (("load_pu", 0.7), ("ambient_c", 12), ("top_oil_c", 55)):
        columns[name] = (usual * RNG.normal(1, 0.03, rows)).round(2)
    return pl.DataFrame(columns).with_columns(asset=pl.format("U{}", "asset"))


def telegraf(rows):
    values = pl.struct(pl.exclude("asset", "time"))
    return listed(
        "metrics", readings(rows, 100).select(tags=pl.struct("asset"), timestamp="time", fields=values)
    )


def pi_streams(rows):
    items = readings(rows // 2, 1).select(Timestamp="time", Value="top_oil_c", Good=True).to_dicts()
    return to_json({"Items": [{"Name": f"P{unit}.top_oil_c", "Items": items} for unit in (1, 2)]})


def listed(key, frame):
    return b'{"%b":%b}' % (key.encode(), frame.write_json().encode())


def csv(make, *arguments):
    return lambda: write_table(make(*arguments), "csv")


def picture():
    return RNG.normal(20, 0.1, (1536, 2048)).round(2) + 30 * np.eye(1536, 2048)


def audio():
    (sound, rate_hz), file = soundfile.read(example_recording(), dtype="int16"), io.BytesIO()
    soundfile.write(file, np.resize(sound, 3600 * rate_hz), rate_hz, format="WAV")
    return file.getvalue()


def calibration():
    closing = {"record": base64.b64encode(RNG.bytes(480_000)).decode(), "residual_flux_pu": [0, 0, 0]}
    return to_json({"transformer": "reference", "closings": [closing] * 50})


def record():
    """Return an opening with the most samples, and with spare channels up to the most bytes."""
    short = opening([0.5, -0.2, -0.3], per_cycle=1000, before=900, after=100)
    spare = [replace(short.channels[0], number=n, name=f"spare {n}", unit="mm") for n in range(4, 18)]
    cfg, dat = written(replace(short, channels=[*short.channels, *spare]), "BINARY")
    rows = np.frombuffer(dat, [("head", "<u4", 2), ("values", "<i2", 17)])
    text = pl.DataFrame(np.hstack([rows["head"], rows["values"]])).write_csv(include_header=False)
    return combined(cfg.replace(b"BINARY", b"ASCII"), text.encode())


def register(rows):
    return dated(rows, rows).select("id", rated_power_mva=40, voltage_kv=110, year=1990)


def decade(form):
    return json_body(*minutes(10)) if form == "json" else table_body(form, *minutes(10))


def decade_as_saved(times, **options):
    table = pl.read_parquet(decade("parquet"))
    return table.with_columns(pl.col("time").dt.to_string(times)).write_csv(**options).encode()


SAMPLES, OVERLOAD = limits.BATCH_SAMPLES, ("thermal/overload", SETTINGS)
# The title, the body, the route and its query.
CASES = [
    ("500,000 gas samples as JSON", lambda: listed("samples", gases(SAMPLES)), "dga/diagnose/batch"),
    ("500,000 gas samples as CSV", csv(laboratory, SAMPLES, 50_000), "dga/diagnose/batch"),
    ("the same gas samples, to CSV", csv(laboratory, SAMPLES, 50_000), "dga/diagnose/batch", "format=csv"),
    ("the same from XLSX", lambda: write_table(laboratory(SAMPLES, 50_000), "xlsx"), "dga/diagnose/batch"),
    ("200,000 of them to XLSX", csv(laboratory, 200_000, 50_000), "dga/diagnose/batch", "format=xlsx"),
    ("50,000 gas samples in full detail", csv(gases, 50_000), "dga/diagnose/batch", "detail=full"),
    (
        "500,000 rows of gas columns",
        lambda: to_json({one.name: one.to_numpy() for one in gases(SAMPLES, GASES)}),
        "dga/diagnose/columns",
    ),
    ("gas histories of 50,000 units", csv(laboratory, SAMPLES, 50_000), "dga/history"),
    ("gas histories as JSON", lambda: listed("samples", laboratory(320_000, 50_000)), "dga/history"),
    ("a gas plot from 500,000 samples", csv(laboratory, SAMPLES, 50_000), "dga/plot", "id=1000001"),
    ("50,000 oil verdicts", csv(oil, 50_000, 50_000), "oil/assess/batch"),
    ("oil histories of 50,000 units", csv(oil, SAMPLES, 50_000), "oil/history"),
    ("1,000,000 electrical results", csv(bushings, limits.ELECTRICAL_RESULTS), "electrical/assess"),
    ("ten years of minutes as JSON", partial(decade, "json"), "thermal/simulate"),
    ("ten years as Parquet", partial(decade, "parquet"), "thermal/simulate", SETTINGS, "format=parquet"),
    ("ten years as CSV, to an overload", partial(decade, "csv"), *OVERLOAD),
    ("that CSV in quotes", partial(decade_as_saved, "%F %T", quote_style="always"), *OVERLOAD),
    (
        "that CSV with dotted dates and decimal commas",
        partial(decade_as_saved, "%d.%m.%Y %R", separator=";", decimal_comma=True),
        *OVERLOAD,
    ),
    (
        "ten years as Arrow, to a picture",
        partial(decade, "arrow"),
        "thermal/simulate",
        SETTINGS,
        "format=png",
    ),
    ("the largest infrared matrix as JSON", lambda: to_json({"temperatures": picture()}), "thermal/infrared"),
    (
        "the same infrared matrix as CSV",
        lambda: pl.DataFrame(picture()).write_csv(include_header=False).encode(),
        "thermal/infrared",
    ),
    ("an hour of audio", audio, "oltc/classify"),
    ("a COMTRADE record of 125 MB as text", record, "inrush/remanence"),
    ("32 MB of closings, refused once parsed", calibration, "inrush/calibrate"),
    ("a push of 32 MB", lambda: listed("readings", readings(380_000, 100)), "fleet/readings"),
    ("a push of 32 MB from Telegraf", partial(telegraf, 290_000), "fleet/readings"),
    ("a push of 32 MB from PI", partial(pi_streams, 640_000), "fleet/readings"),
    ("fleet: 1,000,000 rows of readings", csv(readings, 10**6, 100), "fleet/readings"),
    ("fleet: 500,000 laboratory rows", csv(laboratory, SAMPLES, 50_000), "fleet/imports"),
    ("fleet: a register of 200,000 units", csv(register, limits.REGISTER_ROWS), "fleet/register"),
    ("fleet: 1,000,000 electrical results", csv(bushings, limits.ELECTRICAL_RESULTS), "fleet/tests"),
]


def waits(system, is_running, path="/v1/dga/diagnose"):
    """Return the median and the longest wait [ms], and the most CPU time that the server used in one.

    The last does not grow when other programs take the machine.
    """
    server, waits_s, used_s = system.processes["server"].pid, [], []
    method, body = ("GET", None) if path == "/readyz" else ("POST", SAMPLE)
    while is_running() or not waits_s:
        started_s, before_s = time.perf_counter(), process_seconds(server)
        system.client.request(method, path, json=body).raise_for_status()
        waits_s.append(time.perf_counter() - started_s)
        used_s.append(process_seconds(server) - before_s)
        time.sleep(0.01)
    return [f"{1e3 * value:,.0f}" for value in (np.median(waits_s), max(waits_s), max(used_s))]


def beside(title, body, route, *query):
    # A new server for each, as the fleet goes on assessing what it was sent.
    with Embedded(*{"dga", route.partition("/")[0]} - {"oil", "electrical"}) as system:
        (system.root / "body").write_bytes(body())
        command = ["curl", "-sS", "--noproxy", "*", "-o", "answer", "-w", "%{http_code}", "-XPOST", "-Tbody"]
        command += [*(word for one in query for word in ("--url-query", one)), f"{system.url}/v1/{route}"]
        with subprocess.Popen(command, cwd=system.root, stdout=subprocess.PIPE, text=True) as large:
            found, status = waits(system, lambda: large.poll() is None), large.stdout.read()
        assert status == ("422" if "refused" in title else "200"), (system.root / "answer").read_text()[:500]
    print(title, *found, file=sys.stderr)
    return title, *found


def beside_waiting_writers():
    def push(minute):
        item = {"asset": "T1", "time": 1_700_000_000 + 60 * minute, "load_pu": 0.5}
        return system.client.post("/v1/fleet/readings", json={"readings": [item]}).status_code

    def for_a_while(title, path="/v1/dga/diagnose"):
        until_s = time.monotonic() + 3
        return title, *waits(system, lambda: time.monotonic() < until_s, path)

    with Embedded("dga", "fleet") as system, ThreadPoolExecutor(45) as pool:
        engine, rows = open_database(Settings(data_dir=system.data_dir)), [for_a_while("nothing")]
        with writing(engine):
            pushes = [pool.submit(push, minute) for minute in range(45)]
            eventually(lambda: all(one.running() for one in pushes))
            rows += [for_a_while("45 waiting writers"), for_a_while("the same, for /readyz", "/readyz")]
        assert {one.result() for one in pushes} == {200}
        engine.dispose()
    return rows


if __name__ == "__main__":
    words = sys.argv[1:] or [""]
    found = beside_waiting_writers() if any(word in "waiting writers" for word in words) else []
    found += [beside(*case) for case in CASES if any(word in case[0] for word in words)]
    print_table(
        ["A gas diagnosis beside", "Median [ms]", "Slowest [ms]", "Most server CPU in one [ms]"], found
    )
