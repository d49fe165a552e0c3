"""Where uvicorn's HTTP/1.1 needs help: clients that offer to upgrade, and answers that leave in two parts."""

import asyncio
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _JoiningTransport:
    """Sends an answer's headers together with the body that follows at once.

    Once a gateway has the headers it tries no other replica, so being killed between the two would cut the
    client's answer short.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._headers = transport, loop, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if headers := self._headers:
            self._headers = b""
            self._transport.writelines((headers, data))
        elif data[:9] == b"HTTP/1.1 ":
            self._headers = data
            self._loop.call_soon(self._flush)
        else:
            self._transport.write(data)

    def _flush(self) -> None:
        headers, self._headers = self._headers, b""
        if headers and not self.is_closing():
            self._transport.write(headers)

    def close(self) -> None:
        self._flush()
        self._transport.close()


class NoUpgradeProtocol(HttpToolsProtocol):
    """Declines every upgrade and keeps the body.

    Java's HttpClient, which Ignition wraps, sends `Upgrade: h2c`. The parser then stops after the headers
    and uvicorn drops the body, so the request is parsed again without that header.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _JoiningTransport(transport, self.loop))

    def _should_upgrade(self) -> bool:
        # This makes uvicorn start no request for the first parse.
        return True

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        except httptools.HttpParserUpgrade as upgrade:
            method, version = self.parser.get_method(), self.parser.get_http_version().encode()
            if method == b"CONNECT":
                self.send_400_response("This server is not a proxy.")
                return
            lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
            lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            self.data_received(b"\r\n".join(lines) + b"\r\n\r\n" + data[upgrade.args[0] :])
