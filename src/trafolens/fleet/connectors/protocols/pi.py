"""PI Web API. Each tag's recorded values are asked for from the last one that is stored."""

import re
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import orjson
import urllib3

from trafolens.fleet.connectors.running.feed import Feed, HistoryInterrupted
from trafolens.fleet.connectors.running.link import LinkError, now_ms, refused_login
from trafolens.fleet.database import from_ms
from trafolens.fleet.limits import PUSH_BYTES, UNMAPPED_TAGS
from trafolens.readers.plant.pi_values import recorded_values, unit_of
from trafolens.records.tags import TagValue

_POLL_S, _TIMEOUT_S = 10, 60
_PAGE_VALUES = 1_000
_WEB_ID = re.compile(r"[FILPD][01](DP|Ab)[A-Za-z0-9_-]{16,}")


class _Refused(Exception):
    """The server has nothing for one request. Others may still succeed."""

    def __init__(self, message: str, is_passing: bool = False) -> None:
        super().__init__(message)
        self.is_passing = is_passing


def run(feed: Feed) -> None:
    """Poll. Every request is a GET to the address that was set, whatever links the answers hold."""
    settings, link = feed.settings, feed.link
    headers = {"accept": "application/json", "x-requested-with": "trafolens"}
    if settings.username:
        login = f"{settings.username}:{link.password()}"
        headers |= urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
    tls: dict[str, Any] = {"ssl_context": link.tls(settings)} if settings.uses_tls else {}
    with urllib3.PoolManager(headers=headers, retries=False, timeout=_TIMEOUT_S, **tls) as http:
        server = _Server(http, feed)
        if pattern := feed.browsing("*"):
            server.browse(pattern)
        while not link.stop.is_set():
            started_s = time.monotonic()
            feed.catch_up(server.history)
            # Very many tags keep the server busy for half of the time at most.
            took_s = time.monotonic() - started_s
            link.stop.wait(max((settings.poll_s or _POLL_S) - took_s, min(took_s, 60)))


def _time(at_ms: int) -> str:
    return from_ms(max(at_ms, 0)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _Server:
    def __init__(self, http: urllib3.PoolManager, feed: Feed) -> None:
        self._http, self._feed = http, feed
        self._streams: dict[str, tuple[str, str | None]] = {}

    def _get(self, path: str, /, **query: str | int) -> dict[str, Any]:
        url = f"{(self._feed.settings.url or '').rstrip('/')}/{path}"
        try:
            fields = {name: str(value) for name, value in query.items()}
            response = self._http.request("GET", url, fields=fields, redirect=False, preload_content=False)
            body = response.read(PUSH_BYTES)
            if len(body) >= PUSH_BYTES:
                response.close()
            response.release_conn()
        except urllib3.exceptions.HTTPError as error:
            if isinstance(cause := error.__cause__ or error.args[0], ssl.SSLError | OSError):
                raise cause from None
            raise LinkError(
                "The server gave no answer. Check the port, and whether it needs https."
            ) from None
        if response.status == 401:
            raise refused_login(self._feed.settings)
        if response.status not in (200, 207, 400, 403, 404, 409, 410, 500, 502):
            raise LinkError(f"The server answered {response.status}.")
        document = None
        with suppress(orjson.JSONDecodeError):
            document = orjson.loads(body)
        if not isinstance(document, dict):
            raise LinkError(
                f"The answer ({response.status}) is not PI's. The address usually ends in “/piwebapi”."
            )
        self._feed.link.connected()
        if response.status >= 400:
            reason = f"PI answered {response.status}: {str(document.get('Errors') or '')[:200]}"
            raise _Refused(reason, is_passing=response.status >= 500)
        return document

    def _archives(self) -> list[dict[str, Any]]:
        return [one for one in self._get("dataservers").get("Items", []) if {"WebId", "Name"} <= one.keys()]

    def _stream(self, address: str) -> tuple[str, str | None]:
        """Return the WebId and the unit of a point, or of an attribute."""
        if _WEB_ID.fullmatch(address):
            return address, None
        path = address
        if not address.startswith("\\\\"):
            if len(archives := self._archives()) != 1:
                raise _Refused("This server has several archives, or none. Write \\\\archive\\tag.")
            path = f"\\\\{archives[0]['Name']}\\{address}"
        found = self._get("attributes" if "|" in path else "points", path=path)
        if not isinstance(found.get("WebId"), str):
            raise _Refused("PI gave no WebId for it.")
        return found["WebId"], unit_of(found)

    def history(self, address: str, after_ms: int) -> Iterator[TagValue]:
        """Give the recorded values. A full page may have been cut, so the next starts at its last time."""
        try:
            if address not in self._streams:
                self._streams[address] = self._stream(address)
                if not self._feed.settings.backfill_from:
                    yield from self._held_at(address, after_ms)
            while True:
                page = self._recorded(address, startTime=_time(after_ms), endTime="*", maxCount=_PAGE_VALUES)
                values = [one for one in page if one.at_ms > after_ms]
                yield from values
                if not values or len(page) < _PAGE_VALUES:
                    return
                after_ms = values[-1].at_ms
        except _Refused as error:
            self._streams.pop(address, None)
            self._feed.add([TagValue(address, now_ms(), None, None, str(error))])
            if error.is_passing:
                raise HistoryInterrupted from error

    def _held_at(self, address: str, at_ms: int) -> list[TagValue]:
        """Return the last value before a time. PI records a cooler's state again only when it changes."""
        with suppress(_Refused):
            around = self._recorded(
                address, startTime=_time(at_ms), endTime=_time(at_ms + 1), boundaryType="Outside"
            )
            last = [one for one in around if one.at_ms <= at_ms][-1:]
            return [one for one in last if one.at_ms < at_ms]
        return []

    def _recorded(self, address: str, **query: str | int) -> list[TagValue]:
        web_id, unit = self._streams[address]
        return recorded_values(
            address, self._get(f"streams/{quote(web_id, safe='')}/recorded", **query), unit
        )

    def browse(self, pattern: str) -> None:
        """List the points whose names match."""
        try:
            for archive in self._archives():
                path = f"dataservers/{quote(archive['WebId'], safe='')}/points"
                points = self._get(path, nameFilter=pattern, maxCount=UNMAPPED_TAGS).get("Items", [])
                named = {f"\\\\{archive['Name']}\\{one['Name']}": one for one in points}
                quantities = self._feed.quantities
                named = {
                    key: one for key, one in named.items() if quantities.keys().isdisjoint((key, one["Name"]))
                }
                self._feed.add(
                    [TagValue(address, 0, None, unit_of(one)) for address, one in named.items()],
                    labels={address: str(one.get("Descriptor") or "") for address, one in named.items()},
                )
        except _Refused as error:
            self._feed.link.complain(f"Its tags could not be listed. {error}")
