"""Real processes on PostgreSQL, killed under a steady feed."""

import json
import signal
import time

import pytest
from paho.mqtt.publish import single

from tests.fleet.calls import get
from tests.plant.calls import put_source, source_when, stored_when, tag
from tests.plant.peers.programs import mosquitto, node_peer
from tests.support.apps import eventually
from tests.support.systems import Deployed, free_port
from trafolens_services.http.context import repeating

pytest.importorskip("asyncua")
pytestmark = pytest.mark.slow

FEED = {"names": ["TopOil"], "around": 60, "every_ms": 20}


@pytest.mark.timeout(900)
def test_every_kept_value_arrives_once_though_the_connector_is_killed_and_the_sources_restart(tmp_path):
    port, broker_port, published = free_port(), free_port(), []

    def opcua_server():
        return node_peer("opcua_server", tmp_path, port=port, names=["TopOil"])

    def publish():
        reading = (time.time_ns() // 10**6, 10 + len(published) % 7)
        single(
            "h2", json.dumps({"time": reading[0], "value": reading[1]}), 1, False, "127.0.0.1", broker_port
        )
        published.append(reading)

    def wait_for_more():
        for quantity in ("top_oil_c", "h2"):
            count = get(client, "readings", asset="T1", quantity=quantity, limit=1)["total"]
            stored_when(client, quantity, count + 5)

    with Deployed(["gateway", "fleet", "connector", "connector"]) as system:
        client, spare = system.client, system.processes["connector.2"]
        with opcua_server() as server, mosquitto(tmp_path, broker_port):
            # So that the first replica takes both, and keeps them however slow the machine is.
            spare.send_signal(signal.SIGSTOP)
            tags = [tag("ns=2;s=TopOil", "top_oil_c")]
            put_source(
                client, protocol="opcua", url=f"opc.tcp://127.0.0.1:{port}", security="none", tags=tags
            )
            put_source(
                client, "m", protocol="mqtt", url=f"mqtt://127.0.0.1:{broker_port}", tags=[tag("h2", "h2")]
            )
            source_when(client, "connected", "m")
            server.tell(feed=FEED)
            with repeating(publish, 0.05):
                wait_for_more()
                system.kill("connector")
                spare.send_signal(signal.SIGCONT)
                eventually(lambda: all(f"{name} is connected" in system.log("connector.2") for name in "sm"))
                wait_for_more()
        source_when(client, "failing")
        with opcua_server() as server, mosquitto(tmp_path, broker_port):
            server.tell(feed=FEED)
            with repeating(publish, 0.05):
                source_when(client, "connected")
                wait_for_more()
            server.tell(feed=FEED | {"names": []})
            kept = [json.loads(line) for line in (tmp_path / "history.jsonl").read_text().splitlines()]
            expected = {
                "top_oil_c": sorted({at_ms: value for _, at_ms, value in kept}.items()),
                "h2": published,
            }
            for quantity, readings in expected.items():
                assert len(readings) > 20
                assert stored_when(client, quantity, len(readings)) == readings
        assert (
            'trafolens_source_values_total{outcome="stored",source="s"}'
            in client.get("/services/connector/metrics").text
        )
