"""Real processes on PostgreSQL, killed under a steady feed."""

import json
import time

import pytest

from tests.fleet.calls import get
from tests.plant.calls import put_source, source_when, stored, stored_when, tag
from tests.plant.peers.programs import node_peer
from tests.support.apps import eventually
from tests.support.systems import Deployed, free_port

pytest.importorskip("asyncua")
pytestmark = pytest.mark.slow


def test_every_kept_value_arrives_once_though_the_connector_is_killed_and_the_source_restarts(tmp_path):
    port, feed = free_port(), {"names": ["TopOil"], "around": 60, "every_ms": 20}

    def source():
        return node_peer("opcua_server", tmp_path, port=port, names=["TopOil"])

    def readers():
        return [name for name in ("connector", "connector.2") if "s is connected" in system.log(name)]

    def wait_for_more():
        count = get(client, "readings", asset="T1", limit=1)["total"]
        stored_when(client, "top_oil_c", count + 5)

    with Deployed(["gateway", "fleet", "connector", "connector"]) as system:
        client, tags = system.client, [tag("ns=2;s=TopOil", "top_oil_c")]
        with source() as server:
            put_source(
                client, protocol="opcua", url=f"opc.tcp://127.0.0.1:{port}", security="none", tags=tags
            )
            server.tell(feed=feed)
            wait_for_more()
            [first] = readers()
            system.kill(first)
            eventually(lambda: len(readers()) == 2, 60)
            wait_for_more()
        source_when(client, "failing")
        with source() as server:
            server.tell(feed=feed)
            source_when(client, "connected")
            wait_for_more()
            server.tell(feed=feed | {"names": []})
            kept = [json.loads(line) for line in (tmp_path / "history.jsonl").read_text().splitlines()]
            expected = sorted({at_ms: value for _, at_ms, value in kept}.items())
            eventually(lambda: stored(client, "top_oil_c") == expected or time.sleep(0.5), 60)
        assert len(expected) > 200
        assert (
            'trafolens_source_values_total{outcome="stored",source="s"}'
            in client.get("/services/connector/metrics").text
        )
