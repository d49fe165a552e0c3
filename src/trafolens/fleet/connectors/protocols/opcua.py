"""OPC UA. A subscription gives values at once, and the server's history whatever that has missed."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from asyncua import Client, ua

from trafolens.fleet.connectors.protocols import opcua_nodes as nodes
from trafolens.fleet.connectors.protocols.opcua_session import session
from trafolens.fleet.connectors.running.feed import Feed, HistoryInterrupted
from trafolens.fleet.connectors.running.link import LinkError, now_ms
from trafolens.records.tags import TagValue

_SAMPLING_S, _PUBLISHING_MS, _QUEUE = 0.5, 500, 1_000
_SILENCE_S, _RETRY_NODES_S, _HISTORY_EVERY_S = 30, 30, 15
_EMPTY_PAGES = 1_000
_REMEMBERED_TIMES = 500_000
_CODES = ua.StatusCodes
_NO_FILTER = (
    _CODES.BadMonitoredItemFilterUnsupported,
    _CODES.BadMonitoredItemFilterInvalid,
    _CODES.BadFilterNotAllowed,
)
_NO_HISTORY = (
    _CODES.BadHistoryOperationUnsupported, _CODES.BadServiceUnsupported, _CODES.BadNotImplemented,
    _CODES.BadNotSupported, _CODES.BadNotReadable, _CODES.BadUserAccessDenied,
)  # fmt: skip


def run(feed: Feed) -> None:
    """Read, browse, subscribe and read history. No other service is ever called."""
    asyncio.run(_run(feed))


async def _run(feed: Feed) -> None:
    async with session(feed.link, feed.settings) as client:
        found = await nodes.node_ids(client, feed.quantities)
        reader = _Reader(feed, client, found, await nodes.units(client, found))
        latest = await nodes.read(client, list(found.values()))
        feed.follow_clock(
            nodes.value_of(address, data, None) for address, data in zip(found, latest, strict=True)
        )
        await reader.subscribe()
        feed.link.connected()
        tasks = [asyncio.create_task(work) for work in (reader.watch(), reader.look_back())]
        try:
            for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
        finally:
            reader.is_open = False
            for task in tasks:
                task.cancel()


class _Reader:
    """One session's subscription and history."""

    def __init__(
        self, feed: Feed, client: Client, found: dict[str, ua.NodeId], units: dict[str, str]
    ) -> None:
        self._feed, self._client, self._nodes, self._units = feed, client, found, units
        self._loop, self._addresses = asyncio.get_running_loop(), list(found)
        self._unmonitored, self._subscription = list(range(len(found))), 0
        self._heard_s, self._has_ended = time.monotonic(), False
        self._without_history: set[str] = set()
        # The times that came by subscription since the history was last read, which need no second storing.
        self._live_ms, self._live_count = defaultdict[str, set[int]](set), 0
        self.is_open = True

    async def subscribe(self) -> None:
        request = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=_PUBLISHING_MS,
            RequestedLifetimeCount=120,
            RequestedMaxKeepAliveCount=10,
            MaxNotificationsPerPublish=10_000,
            PublishingEnabled=True,
        )
        self._subscription = (
            await self._client.uaclient.create_subscription(request, self._on_publish)
        ).SubscriptionId
        await self._monitor()

    async def _monitor(self) -> None:
        # By default a server sends no value that is unchanged, and a steady gas would look stale.
        trigger = ua.DataChangeFilter(Trigger=ua.DataChangeTrigger.StatusValueTimestamp)
        refused = await self._add_items(self._unmonitored, trigger)
        plain = [handle for handle, status in refused.items() if status.value in _NO_FILTER]
        refused = {handle: status for handle, status in refused.items() if status.value not in _NO_FILTER}
        refused |= await self._add_items(plain, None)
        self._unmonitored = list(refused)
        self._feed.add(
            TagValue(self._addresses[handle], now_ms(), None, None, f"The server answers {status.name}.")
            for handle, status in refused.items()
        )

    async def _add_items(self, handles: list[int], trigger: Any) -> dict[int, Any]:
        """Return the status of each that is refused."""
        poll_s, refused = self._feed.settings.poll_s, dict[int, Any]()
        for some in nodes.in_requests(handles):
            request = ua.CreateMonitoredItemsParameters(self._subscription, ua.TimestampsToReturn.Both)
            request.ItemsToCreate = [
                ua.MonitoredItemCreateRequest(
                    ua.ReadValueId(
                        NodeId=self._nodes[self._addresses[handle]], AttributeId=ua.AttributeIds.Value
                    ),
                    ua.MonitoringMode.Reporting,
                    ua.MonitoringParameters(
                        handle, 1000 * (_SAMPLING_S if poll_s is None else poll_s), trigger, _QUEUE, True
                    ),
                )
                for handle in some
            ]
            results = await self._client.uaclient.create_monitored_items(request)
            refused |= {
                h: one.StatusCode
                for h, one in zip(some, results, strict=True)
                if not one.StatusCode.is_good()
            }
        return refused

    def _on_publish(self, result: Any) -> None:
        self._heard_s, values = time.monotonic(), []
        for notification in result.NotificationMessage.NotificationData or []:
            self._has_ended |= isinstance(notification, ua.StatusChangeNotification)
            for item in getattr(notification, "MonitoredItems", None) or []:
                address = self._addresses[item.ClientHandle]
                values.append(nodes.value_of(address, item.Value, self._units.get(address)))
        self._feed.add(values)
        if self._live_count < _REMEMBERED_TIMES:
            self._live_count += len(values)
            for value in values:
                if value.flaw is None:
                    self._live_ms[value.address].add(value.at_ms)

    async def watch(self) -> None:
        """Return when told to stop, and raise when the connection or the subscription is lost."""
        monitored_s = time.monotonic()
        while not self._feed.link.stop.is_set():
            await asyncio.sleep(0.25)
            try:
                await self._client.check_connection()
            except ConnectionError as error:
                raise LinkError("The connection to the server was lost.") from error
            if self._has_ended or time.monotonic() - self._heard_s > _SILENCE_S:
                raise LinkError("The server has ended the subscription, or fallen silent.")
            if self._unmonitored and time.monotonic() - monitored_s > _RETRY_NODES_S:
                # A server that has just started may not have all its nodes yet.
                late = [self._addresses[handle] for handle in self._unmonitored]
                self._units |= await nodes.units(self._client, {one: self._nodes[one] for one in late})
                await self._monitor()
                monitored_s = time.monotonic()

    async def look_back(self) -> None:
        """List the unmapped variables once, and then read the history again and again."""
        if root := self._feed.browsing("i=85"):
            await self._browse(root)
        while True:
            started_s, live_ms = time.monotonic(), self._live_ms
            self._live_ms, self._live_count = defaultdict(set), 0

            def is_stored(value: TagValue, earlier: dict[str, set[int]] = live_ms) -> bool:
                return any(value.at_ms in own.get(value.address, ()) for own in (earlier, self._live_ms))

            await asyncio.to_thread(self._feed.catch_up, self._history, is_stored)
            # Very many tags keep the server busy for a tenth of the time.
            await asyncio.sleep(min(max(_HISTORY_EVERY_S, 10 * (time.monotonic() - started_s)), 300))

    async def _browse(self, root: str) -> None:
        try:
            paths = await nodes.variables(self._client, (await nodes.node_ids(self._client, [root]))[root])
            mapped = set(self._nodes.values())
            found = {node.to_string(): node for node in paths if node not in mapped}
            units, values = (
                await nodes.units(self._client, found),
                await nodes.read(self._client, list(found.values())),
            )
        except ua.UaStatusCodeError as error:
            self._feed.link.complain(f"Its tags could not be listed: {error}")
            return
        self._feed.add(
            [
                nodes.value_of(address, data, units.get(address))
                for address, data in zip(found, values, strict=True)
            ],
            labels={address: paths[node] for address, node in found.items()},
        )

    def _history(self, address: str, after_ms: int) -> Iterator[TagValue]:
        """Give a node's raw history, on another thread.

        A continuation point may repeat from page to page, and a server may cut a page without giving one.
        """
        start_ms, point, empty_pages = after_ms, None, 0
        while self.is_open and address not in self._without_history and empty_pages < _EMPTY_PAGES:
            page = nodes.history_page(self._client, self._nodes[address], start_ms, point)
            try:
                result = asyncio.run_coroutine_threadsafe(page, self._loop).result(60)
                if result.StatusCode.is_bad():
                    raise ua.UaStatusCodeError(result.StatusCode.value)
            except ua.UaStatusCodeError as error:
                self._without(address, error)
                return
            stored = getattr(result.HistoryData, "DataValues", None) or []
            values = [nodes.value_of(address, data, self._units.get(address)) for data in stored]
            values = [value for value in values if value.at_ms > after_ms]
            yield from values
            after_ms, empty_pages = (values[-1].at_ms, 0) if values else (after_ms, empty_pages + 1)
            if not (point := result.ContinuationPoint):
                if not values or len(stored) < nodes.HISTORY_PAGE:
                    return
                start_ms = after_ms

    def _without(self, address: str, error: ua.UaStatusCodeError) -> None:
        """Stop asking for a history that is not kept. Any other refusal is tried again in the next round."""
        if error.code in _NO_HISTORY:
            self._without_history.add(address)
            if self._feed.settings.backfill_from:
                self._feed.link.complain(f"The server gives no history of “{address}”, so gaps in it stay.")
        elif error.code not in (_CODES.BadNoData, _CODES.BadNodeIdUnknown, _CODES.BadNodeIdInvalid):
            self._feed.link.complain(f"The history of “{address}” could not be read: {error}")
            raise HistoryInterrupted
