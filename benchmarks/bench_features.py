"""Every feature through HTTP, the command line and the library, on simulated input of two sizes.

Words on the command line choose the routes that hold one of them.
"""

import io
import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import soundfile

from benchmarks.measuring import print_table, process_seconds
from tests.inrush.units import seen_closings
from tests.support.apps import submit
from tests.support.places import EXAMPLES, TRAFOLENS
from tests.support.systems import Embedded, job_when
from trafolens import dga, electrical, infrared, inrush, oil, oltc, thermal
from trafolens.inrush.physics.circuit import REFERENCE
from trafolens.records.gases import FAULT_GASES

UNIT = EXAMPLES / "thermal_transformer.json"
RNG = np.random.default_rng(11)


def laboratory_file(rows):
    frame = pd.DataFrame(RNG.lognormal(2.5, 1.2, (rows, 5)).round(1), columns=FAULT_GASES)
    frame["equipnum"] = [f"{RNG.integers(10**8)}" for _ in range(rows // 20)] * 20
    frame["sampledate"] = pd.Timestamp("2006-01-01") + pd.to_timedelta(RNG.integers(0, 7000, rows), "D")
    return frame.to_csv(index=False).encode()


def oil_file(rows):
    frame = pd.read_csv(io.BytesIO(laboratory_file(rows)), usecols=["equipnum", "sampledate"])
    usual = {"water_ppm": 18, "oil_c": 40, "breakdown_kv": 50, "acidity_mg_koh_g": 0.08, "ift": 30}
    results = {name: (value * RNG.lognormal(0, 0.25, rows)).round(2) for name, value in usual.items()}
    return frame.assign(**results).to_csv(index=False).encode()


def bushing_file(rows):
    frame = pd.read_csv(io.BytesIO(laboratory_file(rows // 4)), usecols=["equipnum", "sampledate"])
    frame = frame.drop_duplicates().merge(pd.DataFrame({"part": ["H0", "H1", "H2", "H3"]}), how="cross")
    frame = frame.assign(test="bushing_capacitance_pf", value=RNG.normal(340, 4, len(frame)).round(1))
    return frame.to_csv(index=False).encode()


def recording(seconds):
    sound, rate_hz = soundfile.read(EXAMPLES / "oltc_operation_simulated.ogg")
    file, count = io.BytesIO(), seconds * rate_hz
    # One operation a minute.
    sound = np.resize(np.pad(sound, (0, 60 * rate_hz - len(sound))), count) + RNG.normal(0, 1e-3, count)
    soundfile.write(file, sound, rate_hz, format="WAV")
    return file.getvalue()


def series(days):
    day = np.arange(days * 96) / 96
    load_pu = 0.6 + 0.2 * np.sin(2 * np.pi * day) + RNG.normal(0, 0.02, len(day))
    ambient_c = 11 + 8 * np.sin(2 * np.pi * day / 365) + RNG.normal(0, 0.5, len(day))
    columns = {"load_pu": load_pu, "ambient_c": ambient_c, "top_oil_c": ambient_c + 45 * load_pu}
    frame = pd.DataFrame(columns).round(2)
    frame["time"] = pd.date_range(end="2026-01-01", periods=len(day), freq="15min", tz="UTC").astype(str)
    return frame


def series_file(days):
    return series(days).to_csv(index=False).encode()


def new_units_readings(days):
    return series(days).assign(asset=RNG.integers(10**8)).to_csv(index=False).encode()


def series_json(**fields):
    def body(days):
        request = {"transformer": json.loads(UNIT.read_text()), "series": series(days).to_dict("list")}
        return json.dumps(request | fields).encode()

    return body


def temperature_matrix(pixels):
    height = round((pixels * 3 / 4) ** 0.5)
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : pixels // height * 1j]
    scene_c = 20 + 35 * np.exp(-((x - 0.4) ** 2 + (y - 0.5) ** 2) / 0.002) + RNG.normal(0, 0.1, x.shape)
    return pd.DataFrame(scene_c.round(1)).to_csv(index=False, header=False).encode()


def closing(**fields):
    return lambda _: json.dumps(
        {"transformer": "reference", "residual_flux_pu": [0.5, -0.2, -0.3]} | fields
    ).encode()


def past_closings(count):
    return json.dumps({"transformer": "reference", "closings": seen_closings(RNG, REFERENCE, count)}).encode()


def opening(_):
    return (EXAMPLES / "inrush_opening_simulated.cff").read_bytes()


@dataclass
class Feature:
    """A route and its command, in which FILE stands for the input. `body` differs where HTTP takes JSON."""

    route: str
    command: str
    file: callable
    size: int | None = None
    unit: str = ""
    body: callable = None


FEATURES = [
    Feature("dga/diagnose/batch", "dga diagnose FILE", laboratory_file, 2000, "rows"),
    Feature("dga/diagnose/batch?format=xlsx", "dga diagnose FILE -o out.xlsx", laboratory_file, 2000, "rows"),
    Feature("dga/history", "dga history FILE", laboratory_file, 2000, "rows"),
    Feature("oil/assess", "oil assess water_ppm=34", lambda _: b'{"water_ppm": 34}'),
    Feature("oil/assess/batch", "oil assess FILE", oil_file, 2000, "rows"),
    Feature("oil/history", "oil history FILE", oil_file, 2000, "rows"),
    Feature("electrical/assess", "electrical assess FILE", bushing_file, 2000, "rows"),
    Feature("oltc/classify", "oltc classify FILE", recording, 60, "s"),
    Feature("oltc/picture", "oltc picture FILE --output out.png", recording, 60, "s"),
    Feature(
        "inrush/simulate",
        "inrush simulate --flux 0.5 -0.2 -0.3 --angle 90",
        closing(closing_angle_deg=90),
    ),
    Feature("inrush/recommend", "inrush recommend --flux 0.5 -0.2 -0.3", closing()),
    Feature("inrush/remanence", "inrush remanence FILE", opening),
    Feature("inrush/calibrate", "inrush calibrate FILE", past_closings, 4, "closings"),
    Feature(
        "thermal/simulate",
        f"thermal simulate FILE --transformer {UNIT}",
        series_file,
        365,
        "days",
        series_json(),
    ),
    Feature(
        "thermal/forecast?model=unit",
        "thermal forecast FILE --model unit",
        series_file,
        365,
        "days",
        series_json(transformer=None),
    ),
    Feature(
        "thermal/cooling",
        f"thermal cooling FILE --transformer {UNIT}",
        series_file,
        365,
        "days",
        series_json(),
    ),
    Feature(
        "thermal/overload",
        f"thermal overload FILE --transformer {UNIT}",
        series_file,
        365,
        "days",
        series_json(),
    ),
    Feature(
        "thermal/life",
        f"thermal life FILE --transformer {UNIT} --in-service 1995-01-01",
        series_file,
        365,
        "days",
        series_json(in_service="1995-01-01"),
    ),
    Feature("thermal/infrared", "thermal infrared FILE", temperature_matrix, 76_800, "pixels"),
    Feature("fleet/imports", "fleet import FILE", laboratory_file, 2000, "rows"),
    Feature("fleet/readings", "fleet readings FILE", new_units_readings, 30, "days"),
]


def fields_of(path):
    return json.loads(path.read_text())


# Each takes the input's path, and the data directory.
LIBRARY = {
    "dga/diagnose/batch": lambda path, _: dga.diagnose(path),
    "dga/history": lambda path, _: dga.history(path),
    "oil/assess": lambda path, _: oil.assess(**fields_of(path)),
    "oil/assess/batch": lambda path, _: oil.assess(path),
    "oil/history": lambda path, _: oil.history(path),
    "electrical/assess": lambda path, _: electrical.assess(path),
    "oltc/classify": lambda path, _: oltc.classify(path),
    "inrush/simulate": lambda path, _: inrush.simulate(**fields_of(path)),
    "inrush/recommend": lambda path, _: inrush.recommend(**fields_of(path)),
    "inrush/remanence": lambda path, _: inrush.remanence(path),
    "inrush/calibrate": lambda path, _: inrush.calibrate(**fields_of(path)),
    "thermal/simulate": lambda path, _: thermal.simulate(path, transformer=fields_of(UNIT)),
    "thermal/forecast?model=unit": lambda path, folder: thermal.forecast(path, model="unit", data_dir=folder),
    "thermal/cooling": lambda path, _: thermal.cooling(path, transformer=fields_of(UNIT)),
    "thermal/overload": lambda path, _: thermal.overload(path, transformer=fields_of(UNIT)),
    "thermal/life": lambda path, _: thermal.remaining_life(
        path, transformer=fields_of(UNIT), in_service="1995-01-01"
    ),
    "thermal/infrared": lambda path, _: infrared.inspect(path),
}


def least_seconds(prepare, work, used_s):
    durations_s = []
    for _ in range(3):
        given = prepare()
        before_s = used_s()
        work(given)
        durations_s.append(used_s() - before_s)
    return min(durations_s)


def saved(system, feature, size):
    (system.root / "FILE").write_bytes(feature.file(size))
    return system.root / "FILE"


def http_ms(system, feature, size):
    def post(body):
        response = system.client.post(f"/v1/{feature.route}", content=body)
        assert response.is_success, (feature.route, response.text)

    pid = system.processes["server"].pid
    return 1e3 * least_seconds(
        lambda: (feature.body or feature.file)(size), post, lambda: process_seconds(pid)
    )


def command_s(system, feature, size):
    def run(_):
        command = [TRAFOLENS, *feature.command.split()]
        environment = os.environ | {"TRAFOLENS_DATA_DIR": str(system.data_dir)} | system.extra_environment
        subprocess.run(command, cwd=system.root, env=environment, check=True, stdout=subprocess.DEVNULL)

    return least_seconds(
        lambda: saved(system, feature, size),
        run,
        lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]),
    )


def library_ms(system, feature, size):
    if call := LIBRARY.get(feature.route):
        prepare = lambda: saved(system, feature, size)  # noqa: E731
        return 1e3 * least_seconds(prepare, lambda path: call(path, system.data_dir), time.process_time)
    return None


def fit_a_unit(system):
    job_id = submit(system.client, "thermal", "unit", series_file(120), transformer=fields_of(UNIT))
    system.command(
        "models", "promote", "thermal", "unit", job_when(system.client, job_id)["model"]["version"]
    )


def main(words):
    rows, chosen = [], [one for one in FEATURES if any(word in one.route for word in words)]
    with Embedded() as system:
        if any("model=unit" in feature.route for feature in chosen):
            fit_a_unit(system)
        for feature in chosen:
            sizes = [feature.size, 10 * feature.size] if feature.size else [None]
            usual = f"{feature.size:,} {feature.unit}" if feature.size else "fixed"
            times = [
                [one(system, feature, size) for size in sizes] for one in (http_ms, command_s, library_ms)
            ]
            cells = (" / ".join(f"{float(f'{time:.3g}'):,g}" for time in own if time) for own in times)
            rows.append([feature.route, usual, *cells])
    headers = ["Route", "Usual input", "HTTP [ms]", "Command [s]", "Library [ms]"]
    print_table(headers, rows, "CPU time: usual / ten times that")


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
