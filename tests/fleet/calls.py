"""Short ways to call the fleet's routes."""

import threading
from datetime import UTC, datetime, timedelta

HEALTHY = "10,5,4,3,0"
GAS_HEADER = "equipnum,sampledate,h2,ch4,c2h6,c2h4,c2h2"


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat(timespec="seconds")


def spy(monkeypatch, module, name, before=lambda: None):
    """List the arguments of this thread's calls of a function. Other tests' services have their own."""
    calls, function, own = [], getattr(module, name), threading.current_thread()

    def spying(*given):
        if threading.current_thread() is own:
            calls.append(given)
            before()
        return function(*given)

    monkeypatch.setattr(module, name, spying)
    return calls


def call(client, method, path, **options):
    response = client.request(method, f"/v1/fleet/{path}", **options)
    assert response.is_success, response.text
    return response.json()


def get(client, path, **query):
    return call(client, "GET", path, params=query)


def upload(client, path, *lines, **query):
    return call(client, "POST", path, content="\n".join(lines), params=query)


def add_gases(client, asset, *samples):
    """Import (days ago, five gases) pairs."""
    return upload(
        client, "imports", GAS_HEADER, *(f"{asset},{days_ago(d)[:10]},{gases}" for d, gases in samples)
    )


def push(client, document, **query):
    return call(client, "POST", "readings", json=document, params=query)


def health(client, asset):
    return get(client, f"assets/{asset}")["health"]


def alert_kinds(client, **query):
    return sorted(alert["kind"] for alert in get(client, "alerts", **query)["items"])


def audited(client):
    return [(record["action"], record["subject"]) for record in client.get("/v1/audit").json()["items"]]
