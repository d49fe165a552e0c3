"""MQTT, with JSON or Sparkplug B. A message is acknowledged only once it is stored."""

import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any

from paho.mqtt import client as paho

from trafolens.errors import InputError
from trafolens.fleet.connectors.protocols.broker import connected, turn
from trafolens.fleet.connectors.running.feed import Feed
from trafolens.fleet.connectors.running.link import LinkError, now_ms
from trafolens.fleet.limits import MESSAGE_BYTES
from trafolens.readers.plant.messages import Message, MessageReader
from trafolens.readers.plant.sparkplug import NAMESPACE, SparkplugReader, rebirth_request
from trafolens.records.tags import TagValue

_GATHER_S, _IDLE_S = 0.5, 0.05
# Under MQTT 3.1.1, brokers send no more once 10 or 20 messages wait to be acknowledged.
_IN_FLIGHT = 10
_REBIRTH_EVERY_S = 30


def run(feed: Feed) -> None:
    """Subscribe in a session that the broker keeps, and fills while we are away."""
    decoder = _Sparkplug(feed) if feed.settings.protocol == "sparkplug" else _Json(feed)
    inbox = _Inbox(feed)
    with connected(feed.link, feed.settings, inbox.prepare, keeps_session=True) as client:
        # A broker that has restarted may have forgotten the session, so this is done every time.
        if former := sorted(set(feed.link.status["notes"].get("topics", [])) - decoder.topics.keys()):
            client.unsubscribe(former)
        client.subscribe(list(decoder.topics.items()))
        feed.link.note(topics=sorted(decoder.topics))
        stored, unacknowledged, handed_s = deque[tuple[int, int]](), 0, 0.0
        try:
            while not feed.link.stop.is_set():
                count = len(inbox.messages)
                turn(client, _IDLE_S if inbox.messages or unacknowledged else _GATHER_S)
                if inbox.refusal:
                    raise LinkError(inbox.refusal)
                is_stalled = (
                    len(inbox.messages) == count and unacknowledged + len(inbox.receipts) >= _IN_FLIGHT
                )
                if inbox.messages and (is_stalled or time.monotonic() - handed_s > _GATHER_S):
                    messages, receipts = inbox.take()
                    feed.add(decoder.values(messages), partial(stored.extend, receipts) if receipts else None)
                    unacknowledged, handed_s = unacknowledged + len(receipts), time.monotonic()
                    decoder.answer(client)
                if is_stalled and client.protocol != paho.MQTTv5:
                    feed.writer.hurry()
                while stored:
                    client.ack(*stored.popleft())
                    unacknowledged -= 1
        finally:
            # At QoS 0, nobody would send these again.
            feed.add(decoder.values(inbox.take()[0]))


class _Inbox:
    """What has come since it was last taken."""

    def __init__(self, feed: Feed) -> None:
        self._link, self._is_subscribed = feed.link, False
        self.messages: list[Message] = []
        self.receipts: list[tuple[int, int]] = []
        self.refusal: str | None = None

    def prepare(self, client: paho.Client) -> None:
        client.on_message, client.on_subscribe = self._on_message, self._on_subscribe

    def take(self) -> tuple[list[Message], list[tuple[int, int]]]:
        taken, self.messages, self.receipts = (self.messages, self.receipts), [], []
        return taken

    def _on_message(self, _client: object, _data: object, message: paho.MQTTMessage) -> None:
        payload = bytes(message.payload)
        if len(payload) > MESSAGE_BYTES:
            self._link.complain(f"A message of “{message.topic[:200]}” is over {MESSAGE_BYTES:,} bytes.")
            payload = b""
        # What the broker has queued comes before it confirms the subscription.
        is_fresh = self._is_subscribed and not message.retain and not message.dup
        self.messages.append(Message(message.topic, payload, now_ms(), is_fresh))
        if message.qos:
            self.receipts.append((message.mid, message.qos))

    def _on_subscribe(
        self, _client: object, _data: object, _id: int, reasons: Any, _properties: object
    ) -> None:
        self._is_subscribed, refused = True, sum(reason.is_failure for reason in reasons)
        if refused == len(reasons):
            self.refusal = "The broker does not let this user subscribe."
            return
        if refused:
            self._link.complain(f"The broker does not let this user subscribe to {refused} of the topics.")
        self._link.connected()


class _Json:
    def __init__(self, feed: Feed) -> None:
        self._reader = MessageReader(feed.quantities, feed.settings.time_zone)
        self.topics = {address.partition("#")[0]: 1 for address in feed.quantities}
        if wider := feed.browsing("#"):
            # At QoS 0, so that the broker does not queue a whole plant's messages for us.
            self.topics.setdefault(wider, 0)

    def values(self, messages: Sequence[Message]) -> list[TagValue]:
        return self._reader.read(messages)

    def answer(self, _client: paho.Client) -> None:
        """Nothing is ever published."""


class _Sparkplug:
    def __init__(self, feed: Feed) -> None:
        self._feed, self._reader = feed, SparkplugReader()
        self._nodes = {"/".join(address.split("/")[:2]) for address in feed.quantities}
        self._asked_s: dict[str, float] = {}
        self.topics = {f"{NAMESPACE}/{node.replace('/', '/+/')}/#": 1 for node in self._nodes}
        if wider := feed.browsing(f"{NAMESPACE}/#"):
            self.topics.setdefault(wider, 0)

    def values(self, messages: Sequence[Message]) -> list[TagValue]:
        values = []
        for message in messages:
            try:
                values += self._reader.read(message.topic, message.payload, message.received_ms)
            except InputError as error:
                self._feed.link.complain(f"A message of “{message.topic[:200]}” was left out. {error}")
        return values

    def answer(self, client: paho.Client) -> None:
        """Ask for the births that were missed. It is the one message that a source ever sends."""
        for node, lacks_names in list(self._reader.out_of_step.items()):
            asked_s = self._asked_s.get(node)
            if (lacks_names or node in self._nodes) and not (
                asked_s and time.monotonic() - asked_s < _REBIRTH_EVERY_S
            ):
                self._asked_s[node] = time.monotonic()
                del self._reader.out_of_step[node]
                if self._feed.settings.rebirth:
                    client.publish(*rebirth_request(node, now_ms()))
                if lacks_names and (asked_s or not self._feed.settings.rebirth):
                    self._feed.link.complain(f"Values of “{node}” are lost until it sends its birth again.")
