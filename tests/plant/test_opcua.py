"""OPC UA against node-opcua."""

import pytest

from tests.plant.calls import (
    minutes_ago,
    problems,
    put_source,
    source_failing,
    source_when,
    stored,
    stored_when,
    tag,
    unmapped,
)
from tests.plant.peers.programs import fingerprint_of, node_peer
from tests.support.apps import eventually
from tests.support.systems import free_port

pytest.importorskip("asyncua")
pytestmark = pytest.mark.slow

READING_SERVICES = {
    "GetEndpoints", "CreateSession", "ActivateSession", "CloseSession", "Read", "Browse", "HistoryRead",
    "TranslateBrowsePathsToNodeIds", "CreateSubscription", "CreateMonitoredItems", "Publish",
    "DeleteSubscriptions",
}  # fmt: skip


def test_an_encrypted_server_is_trusted_both_ways_and_gives_its_paged_history(plant, tmp_path):
    port, start_ms, names = (
        free_port(),
        minutes_ago(3000),
        ["TopOil", "AmbientF", "P", "Q", "Hydrogen", "Spare"],
    )
    with node_peer(
        "opcua_server", tmp_path, port=port, secure=True, names=names, unkept=["Hydrogen"]
    ) as server:
        oil = [["TopOil", start_ms + n * 60_000, 40 + n / 100] for n in range(2500)]
        powers = [["P", start_ms + n * 60_000, 3.0 * (1 + n % 2)] for n in range(700)]
        powers += [["Q", start_ms + n * 60_000, 4.0 * (1 + n % 2)] for n in range(700)]
        server.tell(history=[["TopOil", start_ms - 1000, 99], *oil, *powers])
        server.tell(set=[["AmbientF", start_ms, 68], ["Spare", start_ms, 5]])
        settings = {"protocol": "opcua", "url": f"opc.tcp://127.0.0.1:{port}", "username": "reader"}

        put_source(plant, **settings, security="none")
        source_failing(plant, "only encrypted")
        put_source(plant, **settings, server_fingerprint="00" * 32)
        source = source_failing(plant, "has changed")
        assert source["offered_fingerprint"] == fingerprint_of(server.greeting["certificate"])
        assert server.tell()["requests"] == ["GetEndpointsRequest"]

        settings["server_fingerprint"] = source["offered_fingerprint"]
        (password := plant.settings.connector_dir / "source_s.password").write_text("wrong\n")
        put_source(plant, **settings)
        source_failing(plant, "trust our certificate")
        server.tell(trust=str(plant.settings.connector_dir / "opcua-certificate.der"))
        source_failing(plant, "user name or the password")

        password.write_text("open sesame\n")
        put_source(plant, **settings)
        found = eventually(lambda: unmapped(plant))
        assert found.keys() == {f"ns=2;s={name}" for name in names}
        ambient = found["ns=2;s=AmbientF"]
        assert (ambient["label"], ambient["last_value"], ambient["unit"]) == ("T1 / AmbientF", 68, "°F")

        tags = [
            tag("ns=2;s=TopOil", "top_oil_c"),
            tag("nsu=urn:alder;s=AmbientF", "ambient_c"),
            tag("ns=2;s=P", "load_mw"),
            tag("ns=2;s=Q", "load_mvar"),
            tag("ns=2;s=Hydrogen", "h2"),
            tag("ns=2;s=Missing", "ch4"),
        ]
        start = found["ns=2;s=Spare"]["last_time"]
        put_source(plant, **settings, tags=tags, backfill_from=start)
        assert stored_when(plant, "top_oil_c", 2500) == [(at_ms, value) for _, at_ms, value in oil]
        assert [value for _, value in stored_when(plant, "load_mva", 700)] == [5, 10] * 350
        assert stored_when(plant, "ambient_c", 1) == [(start_ms, pytest.approx(20))]

        # A steady gas keeps coming, and only what is good counts.
        live_ms = minutes_ago(1)
        for n in range(2):
            server.tell(set=[["Hydrogen", live_ms + n, 7]])
            stored_when(plant, "h2", n + 1)
        cells = [(8, "UncertainLastUsableValue"), (None, "Good"), (9, "BadSensorFailure")]
        for n, (value, status) in enumerate(cells, 2):
            server.tell(set=[["Hydrogen", live_ms + n, value, status]])
            why = status if value else "not a number"
            source = source_when(plant, lambda now, why=why: why in problems(now).get("ns=2;s=Hydrogen", ""))
        assert stored(plant, "h2") == [(live_ms, 7), (live_ms + 1, 7)]
        assert "BadNodeIdUnknown" in problems(source)["ns=2;s=Missing"]
        assert {name.removesuffix("Request") for name in server.tell()["requests"]} <= READING_SERVICES
