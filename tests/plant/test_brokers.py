"""MQTT and Sparkplug B against mosquitto and Eclipse Tahu's client, and points published to mosquitto."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest
from paho.mqtt import client as paho
from paho.mqtt.publish import multiple

from tests.fleet.calls import add_gases, call, get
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
from tests.plant.peers.programs import mosquitto, node_peer, self_signed
from tests.support.apps import eventually
from tests.support.places import program
from tests.support.systems import free_port

pytestmark = pytest.mark.slow


def publish(port, *messages, retain=False):
    multiple([(topic, json.dumps(body), 1, retain) for topic, body in messages], "127.0.0.1", port)


def has_left(folder):
    """Tell whether the broker's last word of our client is not that it has connected."""
    ours = re.findall(r".*trafolens[0-9a-f]{12}.*", (folder / "mosquitto.log").read_text())
    return "New client connected" not in ours[-1]


def test_json_is_found_stored_and_kept_by_the_broker_while_we_are_away(plant, tmp_path):
    port, start_ms = free_port(), minutes_ago(60)
    settings = {"protocol": "mqtt", "url": f"mqtt://127.0.0.1:{port}"}
    tags = [tag("alder/t1#oil.top", "top_oil_c"), tag("alder/air", "ambient_c"), tag("alder/h2", "h2")]

    def oil(numbers):
        return [("alder/t1", {"ts": start_ms + 1000 * n, "oil": {"top": 50 + n / 10}}) for n in numbers]

    with mosquitto(tmp_path, port):
        publish(port, ("alder/air", 21.5), *oil([0]), retain=True)
        put_source(plant, **settings)
        assert (
            eventually(lambda: len(found := unmapped(plant)) == 2 and found)["alder/t1#oil.top"]["last_value"]
            == 50
        )
        put_source(plant, **settings, tags=tags)
        assert "age is unknown" in problems(source_when(plant, problems))["alder/air"]
        publish(port, *oil(range(1, 100)), ("alder/h2", {"value": 9, "quality": "Bad"}), ("alder/air", 22))
        assert len(stored_when(plant, "top_oil_c", 100)) == 100
        assert [value for _, value in stored_when(plant, "ambient_c", 1)] == [22]
        assert "'Bad'" in problems(get(plant, "sources/s"))["alder/h2"]
        put_source(plant, **settings, enabled=False)
        eventually(lambda: has_left(tmp_path))
        publish(port, *oil(range(100, 400)), ("alder/air", 30))
    put_source(plant, **settings)
    source_failing(plant, "refused")
    with mosquitto(tmp_path, port):
        expected = [(start_ms + 1000 * n, 50 + n / 10) for n in range(400)]
        assert stored_when(plant, "top_oil_c", 400) == expected
        source_when(plant, lambda source: "alder/air" in problems(source))
        assert [value for _, value in stored(plant, "ambient_c")] == [22]
        source_when(plant, "connected")
        assert 'trafolens_source_up{source="s"} 1.0' in plant.get("/metrics").text


def test_tls_is_verified_and_the_password_comes_from_the_environment(plant, tmp_path, monkeypatch, caplog):
    (pem, certificate), port = self_signed(tmp_path), free_port()
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "reader", "open sesame"], check=True
    )
    settings = {"protocol": "mqtt", "url": f"mqtts://127.0.0.1:{port}", "username": "reader"}
    with mosquitto(tmp_path, port, f"certfile {pem}", f"keyfile {pem}", f"password_file {tmp_path}/users"):
        put_source(plant, "north-1", **settings)
        source_failing(plant, "TRAFOLENS_SOURCE_NORTH_1_PASSWORD", "north-1")
        monkeypatch.setenv("TRAFOLENS_SOURCE_NORTH_1_PASSWORD", "open barley")
        put_source(plant, "north-1", **settings, ca_certificate=self_signed(tmp_path, "other")[1])
        source_failing(plant, "not trusted", "north-1")
        put_source(plant, "north-1", **settings, ca_certificate=certificate)
        source_failing(plant, "user name or the password", "north-1")
        monkeypatch.setenv("TRAFOLENS_SOURCE_NORTH_1_PASSWORD", "open sesame")
        put_source(plant, "north-1", **settings, ca_certificate=certificate)
        source = source_when(plant, "connected", "north-1")
    kept = b"".join(path.read_bytes() for path in plant.settings.data_dir.glob("trafolens.sqlite*"))
    assert b"sesame" not in kept + str(source).encode() + caplog.text.encode()


def test_sparkplug_data_is_named_by_a_birth_that_we_ask_for(plant, tmp_path):
    port, start_ms = free_port(), minutes_ago(60)
    born = [
        {
            "name": "Oil/Top",
            "type": "Float",
            "value": 122,
            "properties": {"engUnit": {"type": "String", "value": "°F"}},
        },
        {"name": "Air", "type": "Int16", "value": -3},
        {"name": "CO2", "type": "UInt32", "value": 2100},
        {"name": "Fans", "type": "Boolean", "value": True},
        {"name": "Spare", "type": "Double", "value": 1.5},
    ]
    quantities = {"Oil/Top": "top_oil_c", "Air": "ambient_c", "CO2": "co2", "Fans": "cooler_running"}
    tags = [tag(f"Alder/RTU1/T1/{name}", quantity) for name, quantity in quantities.items()]
    born = [metric | {"timestamp": start_ms} for metric in born]
    with mosquitto(tmp_path, port), node_peer("sparkplug_node", tmp_path, port=port, metrics=born) as node:
        put_source(plant, protocol="sparkplug", url=f"mqtt://127.0.0.1:{port}", tags=tags)
        source_when(plant, "connected")
        node.tell(metrics=[{"name": "Air", "value": 5}])
        for quantity, value in {"top_oil_c": 50, "ambient_c": -3, "co2": 2100, "cooling_stage": 1}.items():
            assert stored_when(plant, quantity, 1) == [(start_ms, pytest.approx(value))]
        assert list(eventually(lambda: unmapped(plant))) == ["Alder/RTU1/T1/Spare"]

        stale = {"Quality": {"type": "Int32", "value": 500}}
        node.tell(metrics=[{"name": "Air", "value": -8, "timestamp": start_ms - 5000, "isHistorical": True}])
        node.tell(
            metrics=[{"name": "CO2", "value": None}, {"name": "Oil/Top", "value": 1, "properties": stale}]
        )
        for n, algorithm in enumerate(["GZIP", "DEFLATE"], 1):
            options = {"compress": True, "algorithm": algorithm}
            node.tell(metrics=[{"name": "Air", "value": -20 - n, "timestamp": start_ms + n}], options=options)
        assert [value for _, value in stored_when(plant, "ambient_c", 4)] == [-8, -3, -21, -22]
        assert problems(get(plant, "sources/s")) == {
            "Alder/RTU1/T1/CO2": "It has no value.",
            "Alder/RTU1/T1/Oil/Top": "Its quality is 500, where 192 is good.",
        }
        assert node.tell(die=True)["commands"] == ["Node Control/Rebirth"]
        source_when(plant, lambda source: list(problems(source).values()) == ["Its device is offline."] * 4)
        assert (len(stored(plant, "co2")), len(stored(plant, "top_oil_c"))) == (1, 1)


@contextmanager
def listening(port):
    latest, client = {}, paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: latest.update({message.topic: message.payload})
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    try:
        yield latest
    finally:
        client.disconnect()
        client.loop_stop()


def test_points_are_published_as_they_change_and_turn_bad_when_the_output_stops(plant, tmp_path):
    port, topic = free_port(), "trafolens/North%2FT1/worst_alert"
    add_gases(plant, "North/T1", (30, "10,5,4,3,0"))
    with mosquitto(tmp_path, port):
        call(plant, "PUT", "outputs/mqtt", json={"url": f"mqtt://127.0.0.1:{port}"})
        eventually(lambda: get(plant, "outputs")["items"][0]["state"] == "connected")
        with listening(port) as latest:
            eventually(lambda: len(latest) == 11)
            assert latest["trafolens/status"] == b"online"
            eventually(
                lambda: json.loads(latest[topic]) == get(plant, "points", asset="North/T1")["items"][2]
            )
            assert json.loads(latest["trafolens/North%2FT1/hot_spot_c"])["quality"] == "bad"
            add_gases(plant, "North/T1", (1, "620,325,38,381,444"))
            eventually(lambda: json.loads(latest[topic])["number"] == 2)
            call(plant, "DELETE", "outputs/mqtt")
            eventually(lambda: latest["trafolens/status"] == b"offline")
            assert json.loads(latest[topic])["quality"] == "bad"


def test_a_killed_runs_points_of_a_unit_that_is_gone_turn_bad(plant, tmp_path):
    port, topic = free_port(), "trafolens/T1/worst_alert"
    settings = {"url": f"mqtt://127.0.0.1:{port}"}
    add_gases(plant, "T1", (30, "10,5,4,3,0"))
    with mosquitto(tmp_path, port), listening(port) as latest:
        call(plant, "PUT", "outputs/mqtt", json=settings)
        eventually(lambda: get(plant, "outputs")["items"][0]["state"] == "connected")
        call(plant, "PUT", "outputs/mqtt", json=settings | {"enabled": False})
        eventually(lambda: latest.get("trafolens/status") == b"offline")
        # What a run that had no time to withdraw its points leaves behind.
        publish(port, (topic, {"number": 0, "quality": "good"}), retain=True)
        eventually(lambda: json.loads(latest[topic])["quality"] == "good")
        call(plant, "DELETE", "assets/T1")
        call(plant, "PUT", "outputs/mqtt", json=settings)
        eventually(lambda: latest["trafolens/status"] == b"online")
        assert json.loads(latest[topic])["quality"] == "bad"
