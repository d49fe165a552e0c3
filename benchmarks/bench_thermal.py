"""The thermal model's speed beside transformer-thermal-model, and what each other answer costs."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial

import numpy as np
import orjson
import pandas as pd
import polars as pl
import psutil

from benchmarks.measuring import cpu_seconds, print_table
from tests.support.places import EXAMPLES
from tests.support.systems import Embedded
from tests.thermal.peer import peer_run, peer_three_windings
from tests.thermal.simulated import UNIT, as_columns, readings
from trafolens import thermal
from trafolens.thermal.model.estimate import HeatRunModel
from trafolens.thermal.operation.simulation import simulate
from trafolens.thermal.physics.unit import ThermalUnit
from trafolens.thermal.series.cleaning import clean_series
from trafolens.writer import write_table
from trafolens_services.thermal import examples


def minutes(years):
    random, minute = np.random.default_rng(years), np.arange(525_600 * years)
    daily = np.sin(2 * np.pi * minute / 1440)
    load_pu = (0.7 + 0.25 * daily + random.normal(0, 0.05, len(minute))).round(4)
    ambient_c = (12 + 5 * daily + 9 * np.sin(2 * np.pi * minute / 525_600)).round(2)
    return 1_600_000_020.0 + 60 * minute, load_pu, ambient_c


def ours(time_s, load_pu, ambient_c):
    run = simulate(
        HeatRunModel(ThermalUnit(**UNIT)), clean_series(time_s, load_pu=load_pu, ambient_c=ambient_c)
    )
    return run.estimate.hot_spot.mean_c, run.loss_of_life_h


def iso(time_s):
    return np.datetime_as_string(time_s.astype("datetime64[s]"), timezone="UTC").tolist()


def json_body(time_s, load_pu, ambient_c):
    series = {"time": iso(time_s), "load_pu": load_pu, "ambient_c": ambient_c}
    return orjson.dumps({"transformer": UNIT, "series": series}, option=orjson.OPT_SERIALIZE_NUMPY)


def table_body(form, time_s, load_pu, ambient_c):
    time = pl.Series(time_s * 1e3).cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
    time = time.dt.to_string("%FT%TZ") if form == "csv" else time
    return write_table(pl.DataFrame({"time": time, "load_pu": load_pu, "ambient_c": ambient_c}), form)


def server_and_decoders(system):
    server = psutil.Process(system.processes["server"].pid)
    return [server, *server.children()]


def server_seconds(system, route, body, repeats, **query):
    """Return the CPU time of the server and its decoders for one request, after one to warm up."""

    def post():
        with system.client.stream("POST", f"/v1/thermal/{route}", content=body, params=query) as answer:
            deque(answer.raise_for_status().iter_raw(), 0)

    def used_s():
        # The third and fourth are those of decoders that have ended.
        return np.sum([process.cpu_times()[:4] for process in server_and_decoders(system)])

    post()
    before_s = used_s()
    for _ in range(repeats):
        post()
    return (used_s() - before_s) / repeats


def through_http(form, year, decade):
    """Return the CPU time of a year and of ten, and the peak of memory."""
    body, query = json_body, {}
    if form != "json":
        body = partial(table_body, form)
        query = {"settings": orjson.dumps({"transformer": UNIT}).decode()}
        query["format"] = "json" if form == "csv" else form
    with Embedded("thermal") as system:
        spans = ((year, 10), (decade, 2))
        one_s, ten_s = (server_seconds(system, "simulate", body(*s), n, **query) for s, n in spans)
        return one_s, ten_s, f"{peak_mib(system, body(*decade), query):,.0f}"


def peak_mib(system, body, query):
    """Return the most memory that the server and its decoder hold together, sampled during two requests."""
    samples = []
    with ThreadPoolExecutor(1) as pool:
        requests = pool.submit(server_seconds, system, "simulate", body, 1, **query)
        while not wait([requests], 0.002).done:
            with suppress(psutil.NoSuchProcess):
                samples.append(sum(process.memory_info().rss for process in server_and_decoders(system)))
    requests.result()
    return max(samples) / 2**20


def against_the_peer():
    year, decade = minutes(1), minutes(10)
    (ours_c, ours_h), (_, peer_c, peer_h) = ours(*year), peer_run(*year)
    print(f"Hot spots differ by {np.abs(ours_c - peer_c).max():.1g} K, life by {abs(ours_h - peer_h):.1g} h.")
    peer_s = cpu_seconds(lambda: peer_run(*year), 2)
    # Ten different years, since one year run again and again would stay in the processor's cache.
    years = list(zip(*(np.split(column, 10) for column in decade), strict=True))
    library_s = [cpu_seconds(lambda: [ours(*one) for one in years]) / 10, cpu_seconds(lambda: ours(*decade))]
    costs = {"Library": (*library_s, "")}
    costs |= {
        f"HTTP, {form}": through_http(form, year, decade) for form in ("arrow", "parquet", "json", "csv")
    }
    rows = [
        (
            name,
            f"{1e3 * one_s:,.1f}",
            f"{peer_s / one_s:.0f}",
            f"{1e3 * ten_s:,.0f}",
            f"{ten_s / one_s:.1f}",
            mib,
        )
        for name, (one_s, ten_s, mib) in costs.items()
    ]
    print_table(
        ["", "A year [ms]", "Times faster", "Ten years [ms]", "Ten over one", "Peak memory [MiB]"],
        [("transformer-thermal-model", f"{1e3 * peer_s:,.0f}", 1), *rows],
        "1-minute steps, temperatures and ageing, CPU time",
    )


def three_windings():
    unit = orjson.loads((EXAMPLES / "thermal_three_windings.json").read_bytes())
    time_s, load_pu, ambient_c = (column[: 30 * 1440] for column in minutes(1))
    loads_pu = {"load_hv_pu": load_pu, "load_mv_pu": 0.9 * load_pu, "load_lv_pu": 0.8 * load_pu}
    peer_s = cpu_seconds(lambda: peer_three_windings(unit, time_s, loads_pu, ambient_c), 2)
    ours_s = cpu_seconds(
        lambda: thermal.simulate(time=time_s, ambient_c=ambient_c, transformer=unit, **loads_pu)
    )
    print_table(
        ["transformer-thermal-model [ms]", "thermal.simulate [ms]", "Times faster"],
        [(f"{1e3 * peer_s:,.0f}", f"{1e3 * ours_s:,.1f}", f"{peer_s / ours_s:.0f}")],
        "Three windings, 30 days of minutes, CPU time",
    )


def other_answers(system):
    settings = orjson.dumps({"transformer": UNIT}).decode()
    system.command("train", "thermal", "T1", EXAMPLES / "thermal_history_simulated.csv", "--params", settings)
    year, months = minutes(1), {"series": as_columns(readings(60, seed=5))}
    matrix = pd.DataFrame(
        np.random.default_rng(0).normal(20, 0.1, (480, 640)).round(2) + 30 * np.eye(480, 640)
    )
    fitted = {"model": "T1"}
    cases = [
        ("simulate", "8 readings", examples.SIMULATION, {}, 200),
        ("simulate", "a year of minutes, fitted", json_body(*year), fitted, 2),
        ("simulate", "60 days of hours, as a picture", months, fitted | {"format": "png"}, 3),
        ("forecast", "60 days of hours, 96 h ahead", months | {"horizon_h": 96}, fitted, 10),
        ("cooling", "60 days of hours, fitted", months, fitted, 20),
        ("overload", "six durations", examples.OVERLOAD, {}, 20),
        ("overload", "six durations, fitted", months, fitted, 5),
        ("life", "two furan results", examples.LIFE, {}, 100),
        ("infrared", "640 × 480 as CSV", matrix.to_csv(index=False, header=False), {}, 3),
    ]
    rows = []
    for route, what, body, query, repeats in cases:
        content = orjson.dumps(body) if isinstance(body, dict) else body
        rows.append((route, what, f"{1e3 * server_seconds(system, route, content, repeats, **query):,.1f}"))
    print_table(["Route", "Input", "Server CPU [ms]"], rows)


if __name__ == "__main__":
    three_windings()
    against_the_peer()
    with Embedded("thermal") as system:
        other_answers(system)
