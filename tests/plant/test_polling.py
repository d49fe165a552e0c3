"""Modbus TCP against libmodbus, and PI Web API against a stand-in."""

from datetime import UTC, datetime

import pytest

from tests.fleet.calls import get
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
from tests.plant.peers.pi import item, pi_server
from tests.plant.peers.programs import modbus_peer, self_signed
from tests.support.apps import eventually
from tests.support.systems import free_port

pytestmark = pytest.mark.slow


def test_modbus_registers_are_only_read_and_a_restart_is_survived(plant, tmp_path):
    port = free_port()
    tags = [
        tag("240/holding/34/float32/low_first", "h2"),
        tag("240/holding/36/float32", "top_oil_c"),
        tag("240/input/0/int16", "ambient_c", scale=0.1),
        tag("240/coil/3", "cooler_running", stage=2),
        tag("240/holding/20/float32", "ch4"),
        tag("240/holding/22/float32/low_first", "c2h2"),
        tag("240/input/1/int16", "hot_spot_c", scale=0.001),
        tag("240/holding/40035/uint16", "co"),
        tag("7/holding/0/uint16", "co2"),
    ]
    with modbus_peer(tmp_path, port) as device:
        put_source(plant, protocol="modbus", url=f"modbus://127.0.0.1:{port}", poll_s=0.2, tags=tags)
        for quantity, value in {"h2": 12.3, "top_oil_c": 62.7, "ambient_c": -5.5, "cooling_stage": 2}.items():
            assert stored_when(plant, quantity, 1)[0][1] == pytest.approx(value)
        reasons = ["order of its words", "unavailable", "unavailable", "usually 34 here", "no answer from it"]
        expected = {one["address"]: reason for one, reason in zip(tags[4:], reasons, strict=True)}

        def has_these_problems(source):
            found = problems(source)
            return found.keys() == expected.keys() and all(expected[key] in found[key] for key in found)

        source_when(plant, has_these_problems)
    source_when(plant, "failing")
    count = len(stored(plant, "h2"))
    with modbus_peer(tmp_path, port):
        stored_when(plant, "h2", count + 3)
    assert set(device.log.read_text().split()) == {"1", "3", "4"}


def test_pi_is_read_past_its_page_limit_without_its_bad_values(plant, tmp_path):
    start_ms, (pem, certificate) = minutes_ago(3000), self_signed(tmp_path)
    oil = [item(start_ms + n * 60_001, 104 + 9 * (n % 5)) for n in range(2500)]
    gas = [
        item(start_ms, {"Name": "Pt Created", "Value": 253, "IsSystem": True}, Good=False),
        item(start_ms + 1, 5, Questionable=True),
        item(start_ms + 2, 6),
        item(start_ms + 3, 7, Errors=[{"FieldName": "Value", "Message": ["Calc failed"]}]),
    ]
    fans = [item(start_ms, {"Name": "Running", "Value": 0, "IsSystem": False})]
    points = {"ALDER.T1.XFMR_TOT.PV": ("deg F", oil), "T1|H2": ("ppm", gas), "FANS": ("", fans)}
    tags = [
        tag("ALDER.T1.XFMR_TOT.PV", "top_oil_c"),
        tag("\\\\ARCHIVE\\T1|H2", "h2"),
        tag("\\\\ARCHIVE\\FANS", "cooler_running"),
        tag("GONE", "co"),
    ]
    (plant.settings.connector_dir / "source_s.password").write_text("open sesame\r\n")
    with pi_server(points, pem) as server:
        settings = {"protocol": "pi", "url": server.url, "username": "reader", "poll_s": 0.5}
        put_source(plant, **settings)
        source_failing(plant, "not trusted")
        assert server.requests == []
        put_source(plant, **settings, ca_certificate=certificate, browse="ALDER.*")
        assert eventually(lambda: unmapped(plant))["\\\\ARCHIVE\\ALDER.T1.XFMR_TOT.PV"]["unit"] == "deg F"
        start = datetime.fromtimestamp(start_ms / 1000, UTC).isoformat()
        put_source(plant, **settings, ca_certificate=certificate, tags=tags, backfill_from=start)
        expected = [(start_ms + n * 60_001, pytest.approx(40 + 5 * (n % 5))) for n in range(2500)]
        assert stored_when(plant, "top_oil_c", 2500) == expected
        oil.append(item(minutes_ago(0), 212))
        assert stored_when(plant, "top_oil_c", 2501)[-1][1] == pytest.approx(100)
        assert stored(plant, "h2") == [(start_ms + 2, 6)]
        assert stored(plant, "cooling_stage") == [(start_ms, 1)]
        source = get(plant, "sources/s")
        assert source["values_stored"] == 2503
        assert "404" in problems(source)["GONE"]


def test_pi_gives_a_state_that_has_not_changed_since_before_its_tag_was_placed(plant, tmp_path):
    start_ms, (pem, certificate) = minutes_ago(3000), self_signed(tmp_path)
    points = {"FANS": ("", [item(start_ms - 1000, 0), item(start_ms, 1)])}
    (plant.settings.connector_dir / "source_s.password").write_text("open sesame")
    with pi_server(points, pem) as server:
        settings = {"protocol": "pi", "url": server.url, "ca_certificate": certificate}
        put_source(plant, **settings, tags=[tag("FANS", "cooler_running")])
        source_failing(plant, "needs a user name")
        put_source(plant, **settings, username="reader")
        assert stored_when(plant, "cooling_stage", 1) == [(start_ms, 1)]
