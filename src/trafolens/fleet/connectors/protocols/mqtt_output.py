"""Publishing points to an MQTT broker, each as a retained message."""

from typing import Any
from urllib.parse import quote

from paho.mqtt import client as paho

from trafolens.fleet.connectors.protocols.broker import connected, turn
from trafolens.fleet.connectors.running.link import TIMEOUT_S, LinkError, now_ms
from trafolens.fleet.connectors.running.results import Results
from trafolens.schema import to_json


def run(results: Results) -> None:
    """Publish what changes. The broker turns `status` to offline if we die, since retained points stay."""
    link, prefix = results.link, results.settings.topic.rstrip("/")
    status, refusals = f"{prefix}/status", list[object]()

    def prepare(client: paho.Client) -> None:
        client.will_set(status, "offline", 1, retain=True)
        client.on_publish = on_publish

    def on_publish(_client: object, _data: object, _id: int, reason: Any, _properties: object) -> None:
        if reason.is_failure:
            refusals.append(reason)

    def publish(client: paho.Client, messages: dict[str, bytes]) -> None:
        sent = [client.publish(topic, payload, 1, retain=True) for topic, payload in messages.items()]
        deadline_ms = now_ms() + TIMEOUT_S * 1000
        turn(client, 0)
        while not all(one.is_published() for one in sent):
            turn(client, 0.1)
            if now_ms() > deadline_ms:
                raise TimeoutError
        if refusals:
            raise LinkError(f"The broker does not take the points: {refusals[0]}.")

    with connected(link, results.settings, prepare, keeps_session=False) as client:
        is_online, given = False, set[str]()
        try:
            for change in results.changes(link.status["notes"].get("assets", [])):
                if change:
                    asset, points = change
                    given.add(asset)
                    # A unit's number may hold a slash or a wildcard.
                    unit = "".join(quote(letter, safe="") if letter in "/+#%" else letter for letter in asset)
                    publish(client, {f"{prefix}/{unit}/{point.name}": to_json(point) for point in points})
                else:
                    # Only now has every point that an earlier run left been replaced.
                    publish(client, {} if is_online else {status: b"online"})
                    link.note(assets=sorted(given))
                    is_online, given = True, set()
                    link.connected()
        finally:
            # A clean end withdraws the will.
            if client.is_connected():
                publish(client, {status: b"offline"})
