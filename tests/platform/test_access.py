import re

import pytest

from tests.support.apps import cli, eventually, running_app
from tests.support.models import SAMPLE
from trafolens.keys import create_key
from trafolens.settings import Settings

OPEN = {"/healthz", "/readyz"}
ROLES = ("read", "write", "admin")


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    secrets = {role: create_key(Settings(data_dir=folder).keys_file, role, role) for role in ROLES}
    with running_app(folder) as client:
        client.keys = {role: {"X-API-Key": secret} for role, secret in secrets.items()}
        yield client


def operations(client):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            yield method.upper(), path, re.sub(r"{\w+}", "x", path)


def test_no_route_is_open_by_mistake(locked):
    for headers in ({}, {"Authorization": "Bearer tfl_wrong"}):
        opened = {
            path
            for method, path, url in operations(locked)
            if locked.request(method, url, headers=headers).status_code != 401
        }
        assert opened == OPEN
    assert locked.get("/readyz").json()["models"] == []


def test_each_role_may_do_what_its_name_says(locked):
    for method, path, url in operations(locked):
        allowed = [
            role
            for role in ROLES
            if locked.request(method, url, headers=locked.keys[role]).status_code != 403
        ]
        deletes_data = method == "DELETE" and not re.match("/v1/(jobs|fleet/work|fleet/imports)", path)
        if (
            deletes_data
            or (method, path) == ("PUT", "/v1/fleet/limits")
            or re.search("promote|rollback|audit|webhook|email|currency|merge|sources|tags|outputs", path)
        ):
            assert allowed == ["admin"], (method, path)
        elif method == "GET" or re.match(
            "/v1/(dga|oltc|inrush|thermal|electrical|oil)/|/v1/fleet/(plan|overload|forecast|closing|imports/columns)",
            path,
        ):
            assert allowed == list(ROLES), (method, path)
        else:
            assert allowed == ["write", "admin"], (method, path)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "127.0.0.1", "origin": "http://127.0.0.1"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "127.0.0.1.rebound.example:8000"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
    ],
)
def test_without_keys_only_this_machine_is_served(client, headers, status):
    assert client.post("/v1/dga/diagnose", json=SAMPLE, headers=headers).status_code == status


def test_keys_come_and_go_without_a_restart_and_leave_a_record(tmp_path):
    with running_app(tmp_path, ["modelops"]) as client:
        admin, scada = (
            cli("keys", "create", name, "--role", role, "--data-dir", tmp_path).stdout.strip()
            for name, role in (("boss", "admin"), ("scada", "read"))
        )
        assert scada not in client.settings.keys_file.read_text()

        def status(key):
            return client.get("/v1/models", headers={"Authorization": f"Bearer {key}"}).status_code

        eventually(lambda: (status(""), status(scada)) == (401, 200), 5)
        cli("keys", "revoke", "scada", "--data-dir", tmp_path)
        eventually(lambda: status(scada) == 401, 5)

        client.headers["X-API-Key"] = admin
        client.post("/v1/models/dga/default/promote", json={"version": "bundled"})
        dataset = client.post("/v1/datasets", content=b"x").json()
        client.delete(f"/v1/datasets/{dataset['id']}")
        records = client.get("/v1/audit").json()["items"]
        actions = ["dataset.delete", "model.promote", "key.revoke", "key.create", "key.create"]
        assert [record["action"] for record in records] == actions
        assert records[0]["actor"] == "boss"

        client.settings.keys_file.unlink()
        eventually(lambda: client.get("/v1/models").status_code == 401, 5)


def test_a_server_beyond_loopback_does_not_start_without_keys(tmp_path):
    assert "keys create" in cli("serve", "dga", "--host", "0.0.0.0", "--data-dir", tmp_path, status=1).stderr
