"""Values stored for each CPU second of the connector, from node-opcua and from Sparkplug over mosquitto.

The CPU time is that of the whole `trafolens serve connector` process, with its SQLite. The data is simulated.
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import psutil
from sqlalchemy import func, select

from benchmarks.measuring import print_table
from tests.plant.calls import minutes_ago, tag
from tests.plant.peers.programs import mosquitto, node_peer
from tests.support.apps import eventually
from tests.support.systems import Embedded, free_port
from trafolens.fleet.connectors.setup.settings import SourceRequest
from trafolens.fleet.connectors.setup.sources import list_sources, put_source
from trafolens.fleet.history.readings import list_readings
from trafolens.settings import Settings
from trafolens.store import source_tables
from trafolens.store.database import open_database

QUANTITIES = ("top_oil_c", "hot_spot_c", "ambient_c", "load_mva", "h2", "ch4", "c2h4", "c2h6", "co", "co2")
POWERS = ("load_mw", "load_mvar")
VALUES = 200_000
# By the number of units. At 500 each tag gives one value a second, so no commit has two of a tag.
PAUSES_MS = {10: 10, 100: 100, 500: 1000}


class Connector:
    """A running connector with one source."""

    def __init__(self, system):
        self._engine = open_database(Settings(data_dir=system.data_dir))
        self._process = psutil.Process(system.processes["server"].pid)

    def source(self):
        return list_sources(self._engine, datetime.now(UTC)).items[0]

    def set(self, **settings):
        put_source(self._engine, "benchmark", "s", SourceRequest(**settings), datetime.now(UTC))
        eventually(lambda: self.source().state == "connected" or time.sleep(0.2))

    def read_until_ms(self):
        with self._engine.connect() as connection:
            return connection.scalar(select(func.min(source_tables.tags.c.read_until_ms)))

    def wait_for(self, count):
        eventually(lambda: self.source().values_stored >= count or time.sleep(0.5), 600)

    @contextmanager
    def timing(self, name, rows, units, signals, steps):
        """Time a block in which each tag gives `steps` values, and check that they are stored."""
        stored, before_s, started_s = self.source().values_stored, self._cpu_s(), time.monotonic()
        yield stored + (count := units * 10 * steps)
        cpu_s, wall_s = self._cpu_s() - before_s, time.monotonic() - started_s
        for asset in ("T0", f"T{units - 1}"):
            assert list_readings(self._engine, asset, None, (None, None), 1, 0).total >= signals * steps
        rows.append([name, units * 10, f"{count / wall_s:,.0f}", f"{count / cpu_s:,.0f}"])

    def _cpu_s(self):
        return sum(self._process.cpu_times()[:2])


def tags_of(units, prefix, quantities=QUANTITIES):
    return [tag(f"{prefix}U{unit}.{name}", name, f"T{unit}") for unit in range(units) for name in quantities]


def opcua(system, folder, rows, units, quantities=QUANTITIES):
    connector, port, steps = Connector(system), free_port(), VALUES // units // 10
    tags = tags_of(units, "ns=2;s=", quantities)
    names, signals = [one["address"].removeprefix("ns=2;s=") for one in tags], 10 - ("load_mw" in quantities)
    settings = {"protocol": "opcua", "url": f"opc.tcp://127.0.0.1:{port}", "security": "none", "poll_s": 0}
    burst = {"count": steps, "step_ms": 1000, "pause_ms": PAUSES_MS[units]}
    paired = ", with MW and Mvar" * ("load_mw" in quantities)
    with node_peer("opcua_server", folder, port=port, names=names, page=5000) as server:
        server.tell(burst=burst | {"first_ms": minutes_ago(600), "pause_ms": 0})
        connector.set(**settings, tags=tags)
        connector.wait_for(len(tags))
        with connector.timing(f"OPC UA history{paired}", rows, units, signals, steps) as total:
            connector.set(**settings, backfill_from=datetime.fromtimestamp(0, UTC))
            connector.wait_for(total)
        with connector.timing(f"OPC UA subscription{paired}", rows, units, signals, steps) as total:
            server.tell(burst=burst | {"first_ms": (first_ms := minutes_ago(300))})
            connector.wait_for(total)
            # Until the history has been read again behind it, which is part of the cost.
            eventually(
                lambda: connector.read_until_ms() >= first_ms + 1000 * (steps - 1) or time.sleep(0.5), 600
            )


def sparkplug(system, folder, rows, units, per_message):
    connector, port, steps = Connector(system), free_port(), VALUES // units // 10
    tags = tags_of(units, "Alder/RTU1/T1/")
    born = [{"name": one["address"].rpartition("/")[2], "type": "Float", "value": 40} for one in tags]
    with mosquitto(folder, port, "allow_anonymous true", "max_queued_messages 0"):
        connector.set(protocol="sparkplug", url=f"mqtt://127.0.0.1:{port}", tags=tags)
        with node_peer("sparkplug_node", folder, port=port, metrics=born) as node:
            connector.wait_for(len(tags))
            burst = {
                "count": steps,
                "step_ms": 1000,
                "pause_ms": PAUSES_MS[units],
                "per_message": per_message,
            }
            with connector.timing(f"Sparkplug, {per_message} a message", rows, units, 10, steps) as total:
                node.tell(burst=burst | {"first_ms": minutes_ago(300)})
                connector.wait_for(total)


CASES = [
    (opcua, 10),
    (opcua, 100),
    (opcua, 10, (*POWERS, *QUANTITIES[:3], *QUANTITIES[5:])),
    (sparkplug, 10, 100),
    (sparkplug, 100, 10),
    (sparkplug, 10, 1),
    (opcua, 500),
    (sparkplug, 500, 10),
]


def main():
    rows = []
    for case, *arguments in [CASES[int(number)] for number in sys.argv[1:]] or CASES:
        with tempfile.TemporaryDirectory() as folder, Embedded("connector") as system:
            case(system, Path(folder), rows, *arguments)
    print_table(["Source", "Tags", "Values a second", "Values a CPU second"], rows, "The goal is 20,000.")


if __name__ == "__main__":
    main()
