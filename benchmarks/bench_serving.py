"""Server CPU per request, memory and start-up time, beside KServe and MLServer serving the bare ONNX model.

The peers get ready-made features and return probabilities, with logs and metrics off. We get gases, and for
one sample return the whole default answer. Needs wrk; the peers install into benchmarks/.peers/.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import httpx
import numpy as np
import psutil

from benchmarks.measuring import print_table
from tests.support.apps import eventually
from tests.support.places import ROOT, TRAFOLENS, program
from tests.support.systems import System, free_port
from trafolens.dga.model.features import features
from trafolens.records.gases import FAULT_GASES
from trafolens.registry.folder import BUNDLED_DIR

MODEL = str(BUNDLED_DIR / "dga" / "model.onnx")
PEERS = ROOT / "benchmarks" / "peers"
REQUIREMENTS = {
    "kserve": ["kserve==0.21.*", "onnxruntime", "uvloop", "httptools"],
    "mlserver": ["mlserver==1.7.*", "onnxruntime", "uvloop==0.21.0", "httptools"],
}
ROUNDS, ROUND_S = 5, 2
WRK_SCRIPT = """
local requests, count = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body))
  end
end
function request()
  count = count + 1
  return requests[count % #requests + 1]
end
"""


@dataclass
class Server:
    """How to start a server, and by the number of rows, the path and body that it takes."""

    command: list
    port: int
    request: callable


def peer_program(peer, name):
    folder = ROOT / "benchmarks" / ".peers" / peer
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
        (folder / "installed").touch()
    return str(folder / "bin" / name)


def rounded_features(gases_ppm):
    # Short numbers are cheaper for the peers to parse.
    return features(gases_ppm).astype(float).round(3)


def ours(_root):
    def request(gases_ppm, only_probabilities=True):
        if len(gases_ppm) == 1:
            return "/v1/dga/diagnose", dict(zip(FAULT_GASES, gases_ppm[0].tolist(), strict=True))
        columns = dict(zip(FAULT_GASES, gases_ppm.T.tolist(), strict=True))
        return "/v1/dga/diagnose/columns", columns | {"only_probabilities": only_probabilities}

    port = free_port()
    return Server([TRAFOLENS, "serve", "dga", "--port", str(port)], port, request)


def kserve(_root):
    def request(gases_ppm, **_):
        return "/v1/models/dga:predict", {"instances": rounded_features(gases_ppm).tolist()}

    port = free_port()
    return Server(
        [peer_program("kserve", "python"), PEERS / "kserve_dga.py", MODEL, str(port)], port, request
    )


def mlserver(root):
    def request(gases_ppm, **_):
        rows = rounded_features(gases_ppm)
        tensor = {"name": "features", "shape": rows.shape, "datatype": "FP32", "data": rows.ravel().tolist()}
        return "/v2/models/dga/infer", {"inputs": [tensor]}

    port = free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
    settings |= {"parallel_workers": 0, "debug": False, "gzip_enabled": False}
    model = {"name": "dga", "implementation": "mlserver_dga.BareModel", "parameters": {"uri": MODEL}}
    (root / "settings.json").write_text(json.dumps(settings))
    (root / "model-settings.json").write_text(json.dumps(model))
    (root / "mlserver_dga.py").write_text((PEERS / "mlserver_dga.py").read_text())
    return Server([peer_program("mlserver", "mlserver"), "start", root], port, request)


class Bench(System):
    def start(self):
        (self.root / "load.lua").write_text(WRK_SCRIPT)
        self.servers = {
            "trafolens": ours(self.root),
            "KServe": kserve(self.root),
            "MLServer": mlserver(self.root),
        }

    def start_up_s(self, name):
        """Start a server, and time it up to its first answer."""
        if name in self.processes:
            self.kill(name)
        server = self.servers[name]
        path, body = server.request(np.full((1, 5), 10.0))

        def answers():
            with suppress(httpx.TransportError):
                return client.post(path, json=body).is_success

        with httpx.Client(base_url=f"http://127.0.0.1:{server.port}", trust_env=False) as client:
            started_s = time.perf_counter()
            self.spawn(name, server.command, {"ORT_DISABLE_TELEMETRY": "1"})
            eventually(answers)
            return time.perf_counter() - started_s

    def family(self, name):
        parent = psutil.Process(self.processes[name].pid)
        return [parent, *parent.children(recursive=True)]

    def memory_mib(self, name):
        return sum(process.memory_info().rss for process in self.family(name)) / 2**20

    def cpu_us_per_request(self, name, batches, connections, **options):
        def cpu_s():
            return sum(sum(process.cpu_times()[:2]) for process in self.family(name))

        server = self.servers[name]
        paths, bodies = zip(*(server.request(batch, **options) for batch in batches), strict=True)
        (self.root / "bodies").write_text(
            "\n".join(json.dumps(body, separators=(",", ":")) for body in bodies)
        )
        load = [program("wrk"), "-t1", f"-c{connections}", f"-d{ROUND_S}s", "-s", "load.lua"]
        before_s = cpu_s()
        url = f"http://127.0.0.1:{server.port}{paths[0]}"
        report = subprocess.check_output([*load, url, "--", "bodies"], cwd=self.root, text=True)
        if "Non-2xx" in report:
            raise RuntimeError(f"{name} refused requests:\n{report}")
        return 1e6 * (cpu_s() - before_s) / int(re.search(r"(\d+) requests in", report)[1])


def main():
    rng = np.random.default_rng(0)
    singles, thousands = (rng.lognormal(3, 1.8, shape).round(1) for shape in ((2000, 1, 5), (20, 1000, 5)))
    with Bench() as bench:
        measures = {
            "Start to first answer [s]": bench.start_up_s,
            "One sample, 16 connections [µs]": lambda name: bench.cpu_us_per_request(name, singles, 16),
            "One sample, 1 connection [µs]": lambda name: bench.cpu_us_per_request(name, singles, 1),
            "1,000 samples, probabilities [µs]": lambda name: bench.cpu_us_per_request(name, thousands, 4),
            "The same, ours with status and novelty [µs]": lambda name: bench.cpu_us_per_request(
                name, thousands, 4, only_probabilities=False
            ),
            "Memory after that load [MiB]": bench.memory_mib,
        }
        rows = []
        for title, measure in measures.items():
            # The servers take turns, so that a change in the machine's speed hits all alike.
            rounds = [[measure(name) for name in bench.servers] for _ in range(ROUNDS)]
            own, *peers = map(statistics.median, zip(*rounds, strict=True))
            rows.append([title, *(f"{value:.4g}" for value in (own, *peers)), f"{min(peers) / own:.2f}"])
        print_table(["Median of five", *bench.servers, "Better peer / ours"], rows, "Serving the DGA model")


if __name__ == "__main__":
    main()
