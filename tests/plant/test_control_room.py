"""From a unit behind node-opcua's server, through `trafolens serve`, to node-opcua's client."""

import time

import pytest

from tests.fleet.calls import add_gases, call, get
from tests.plant.calls import minutes_ago, put_source, stored_when, tag
from tests.plant.peers.programs import fingerprint_of, node_peer
from tests.support.apps import eventually
from tests.support.systems import Embedded, free_port

pytest.importorskip("asyncua")
pytestmark = pytest.mark.slow

ALERT = "ns=2;s=T1/worst_alert"


def test_a_heated_unit_changes_the_alert_point_within_a_minute(tmp_path):
    port, url = free_port(), f"opc.tcp://127.0.0.1:{free_port()}"
    with (
        Embedded("fleet", "connector") as system,
        node_peer("opcua_server", tmp_path / "unit", port=port, names=["TopOil"]) as unit,
        node_peer("opcua_client", tmp_path / "room") as room,
    ):
        client, tags = system.client, [tag("ns=2;s=TopOil", "top_oil_c")]
        add_gases(client, "T1", (30, "10,5,4,3,0"))
        unit.tell(history=[["TopOil", minutes_ago(n), 60 + n % 3] for n in range(120, 0, -1)])
        unit.tell(feed={"names": ["TopOil"], "around": 60, "every_ms": 1000})
        settings = {"url": f"opc.tcp://127.0.0.1:{port}", "security": "none", "backfill_from": "2020-01-01"}
        put_source(client, protocol="opcua", tags=tags, **settings)
        stored_when(client, "top_oil_c", 121)

        def output_when(is_reached):
            return eventually(lambda: is_reached(found := get(client, "outputs")["items"][0]) and found)

        call(client, "PUT", "outputs/opcua", json={"url": url})
        output_when(lambda output: output["state"] == "connected")
        assert "error" in room.tell(connect=url)
        assert "BadUserAccessDenied" in room.tell(connect=url, secure=True)["error"]
        offered = output_when(lambda output: output["offered_fingerprint"])["offered_fingerprint"]
        call(client, "PUT", "outputs/opcua", json={"url": url, "client_fingerprints": [offered]})
        output_when(lambda output: output["state"] == "connected")
        assert "error" in room.tell(connect=url, secure=True, login={"userName": "admin", "password": "x"})
        assert fingerprint_of(room.tell(connect=url, secure=True)["certificate"]) == offered

        calm = eventually(
            lambda: (point := room.tell(read=ALERT))["status"] == "Good" and point, pause_s=0.25
        )
        assert calm["number"] == 0
        assert room.tell(read="ns=2;s=T1/permissible_load_pu")["status"] == "BadOutOfService"
        assert "BadUserAccessDenied" in str(room.tell(write=ALERT))
        room.tell(watch=ALERT)
        unit.tell(feed={"names": ["TopOil"], "around": 125, "every_ms": 1000})
        heated_s = time.monotonic()
        alarm = eventually(
            lambda: next((one for one in room.tell()["seen"] if one["number"]), None), 60, 0.25
        )
        print(f"The point changed after {time.monotonic() - heated_s:.0f} s.")
        assert (alarm["number"], alarm["status"]) == (2, "Good")
        assert alarm["time"] > calm["time"]
        assert system.stop("server") == 0
