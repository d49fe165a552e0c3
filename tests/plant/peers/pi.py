"""A stand-in for PI Web API, built from its documentation. No real PI server has been tried."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

LOGIN = "Basic " + base64.b64encode(b"reader:open sesame").decode()


def item(at_ms, value, **more):
    """Write a value as PI does, with seven digits of a second."""
    time = datetime.fromtimestamp(at_ms // 1000, UTC)
    stamp = f"{time:%Y-%m-%dT%H:%M:%S}.{at_ms % 1000:03}0000Z"
    return {
        "Timestamp": stamp,
        "Value": value,
        "UnitsAbbreviation": "",
        "Good": True,
        "Questionable": False,
    } | more


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        self.server.requests.append(url.path)
        status, document = 401, {"Message": "Authorization has been denied for this request."}
        if self.headers["Authorization"] == LOGIN:
            document = self.find(url.path.removeprefix("/piwebapi/").split("/"), dict(parse_qsl(url.query)))
            status, document = (200, document) if document else (404, {"Errors": ["Not found."]})
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def find(self, path, query):
        points = self.server.points
        described = {
            name: {"WebId": f"F1DP{n}", "Name": name, "EngineeringUnits": unit, "Descriptor": f"About {name}"}
            for n, (name, (unit, _)) in enumerate(points.items())
        }
        match path:
            case ["dataservers"]:
                return {"Items": [{"WebId": "F1DS0", "Name": "ARCHIVE"}]}
            case ["dataservers", "F1DS0", "points"]:
                return {
                    "Items": [one for name, one in described.items() if fnmatch(name, query["nameFilter"])]
                }
            case ["points" | "attributes"]:
                return described.get(query["path"].removeprefix("\\\\ARCHIVE\\"))
            case ["streams", web_id, "recorded"]:
                name = next(name for name, one in described.items() if one["WebId"] == web_id)
                start, now = query.get("startTime"), datetime.now(UTC)
                start = datetime.fromisoformat(start) if start else now - timedelta(days=1)
                items = [
                    one for one in points[name][1] if start <= datetime.fromisoformat(one["Timestamp"]) <= now
                ]
                if query.get("boundaryType") == "Outside":
                    earlier = [
                        one for one in points[name][1] if datetime.fromisoformat(one["Timestamp"]) < start
                    ]
                    items = earlier[-1:] + items
                return {"Items": items[: int(query.get("maxCount", 1000))], "UnitsAbbreviation": ""}
        return None


@contextmanager
def pi_server(points, pem):
    """Serve `{name: (unit, items)}` over TLS, with the certificate and key in `pem`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.points, server.requests = points, []
        server.url = f"https://127.0.0.1:{server.server_port}/piwebapi"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
