"""A connection to an MQTT broker, for a source or an output."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from trafolens.fleet.connectors.running.link import TIMEOUT_S, Link, LinkError, refused_login
from trafolens.fleet.connectors.setup.settings import Connection

_KEEP_ALIVE_S = 30
_SESSION_S = 7 * 86_400
_UNSUPPORTED_VERSION, _REFUSED_LOGIN = 132, (134, 135)


@contextmanager
def connected(
    link: Link, settings: Connection, prepare: Callable[[paho.Client], object], *, keeps_session: bool
) -> Iterator[paho.Client]:
    """Connect by MQTT 5, or else 3.1.1. The caller's thread has to `turn` the client."""
    client = _connect(link, settings, prepare, keeps_session, MQTTProtocolVersion.MQTTv5) or _connect(
        link, settings, prepare, keeps_session, MQTTProtocolVersion.MQTTv311
    )
    if client is None:
        raise LinkError("The server gave no MQTT answer. Check the port, and whether it needs mqtts.")
    try:
        yield client
    finally:
        if client.socket():
            client.disconnect()


def turn(client: paho.Client, wait_s: float) -> None:
    """Send and receive, waiting this long at most."""
    if client.loop(wait_s) != paho.MQTT_ERR_SUCCESS:
        raise LinkError("The connection to the broker was lost.")


def _connect(
    link: Link,
    settings: Connection,
    prepare: Callable[[paho.Client], object],
    keeps_session: bool,
    version: MQTTProtocolVersion,
) -> paho.Client | None:
    is_5, answers = version == MQTTProtocolVersion.MQTTv5, list[Any]()
    client = paho.Client(
        CallbackAPIVersion.VERSION2,
        f"trafolens{link.token}",
        clean_session=None if is_5 else not keeps_session,
        protocol=version,
        reconnect_on_failure=False,
        manual_ack=True,
    )
    client.connect_timeout = TIMEOUT_S
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
    if settings.uses_tls:
        client.tls_set_context(link.tls(settings))
    if settings.username:
        client.username_pw_set(settings.username, link.password())
    prepare(client)
    options: dict[str, Any] = {}
    if is_5 and keeps_session:
        # Without an expiry MQTT 5 keeps no session. Without the maximum, a broker waits after 20 messages.
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval, properties.ReceiveMaximum = _SESSION_S, 65_535
        options = {"clean_start": False, "properties": properties}
    client.connect(*settings.place("mqtt"), _KEEP_ALIVE_S, **options)
    deadline_s = time.monotonic() + TIMEOUT_S
    while not answers and time.monotonic() < deadline_s and client.loop(0.1) == paho.MQTT_ERR_SUCCESS:
        pass
    if answers and not answers[0].is_failure:
        return client
    if client.socket():
        client.disconnect()
    if not answers or answers[0].value == _UNSUPPORTED_VERSION:
        return None
    if answers[0].value in _REFUSED_LOGIN:
        raise refused_login(settings)
    raise LinkError(f"The broker refused the connection: {answers[0]}.")
