"""HTTP/1.1 for clients that offer to upgrade."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class NoUpgradeProtocol(HttpToolsProtocol):
    """Declines every upgrade and keeps the body.

    Java's HttpClient, which Ignition wraps, sends `Upgrade: h2c`. The parser then stops after the headers
    and uvicorn drops the body, so the request is parsed again without that header.
    """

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
