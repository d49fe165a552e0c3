"""The clients of a control room, embedded and through the gateway."""

import gzip
import json
import socket
import ssl
import subprocess
import time
from pathlib import Path

import httpx
import pytest

from tests.support.models import CASES, SAMPLE
from tests.support.places import EXAMPLES, ROOT, program
from tests.support.systems import Deployed, Embedded

DIAGNOSE = "/v1/dga/diagnose"
BODY = json.dumps(SAMPLE)
MODES = {
    "embedded": lambda: Embedded("dga", "fleet"),
    "gateway": lambda: Deployed(["gateway", "dga", "fleet"]),
}
GENERATED_CLIENT_USER = """
import sys
from trafolens_client import AuthenticatedClient
from trafolens_client.api.dga import diagnose
from trafolens_client.api.fleet import rank_assets
from trafolens_client.models import Sample

client = AuthenticatedClient(sys.argv[1], sys.argv[2], httpx_args={"trust_env": False})
print(diagnose.sync(client=client, body=Sample(h2=120, ch4=340, c2h6=95, c2h4=720, c2h2=9)).fault)
print(diagnose.sync(client=client, body=Sample(h2=-1, ch4=340, c2h6=95, c2h4=720, c2h2=9)).field)
print(type(rank_assets.sync(client=client).total).__name__)
"""


@pytest.fixture(scope="module", params=MODES)
def system(request):
    with MODES[request.param]() as system:
        system.key = system.headers.get("Authorization", "Bearer unneeded").split()[1]
        yield system


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_javas_http_client(system):
    assert (
        json.loads(run(program("java"), EXAMPLES / "Diagnose.java", system.url, system.key))["fault"] == "T3"
    )


@pytest.mark.parametrize(
    "extra", [[], ["-H", "Transfer-Encoding: chunked"], ["-H", "Expect: 100-continue"]], ids=str
)
def test_curl_offering_http2_twice_on_one_connection(system, extra):
    curl = [
        program("curl"),
        "--silent",
        "--http2",
        "--noproxy",
        "*",
        "-H",
        f"X-API-Key: {system.key}",
        *extra,
    ]
    lines = run(
        *curl, "--write-out", "\n%{num_connects}\n", "--data", BODY, *[system.url + DIAGNOSE] * 2
    ).splitlines()
    assert [json.loads(line)["fault"] for line in lines[::2]] == ["T3", "T3"]
    assert lines[1::2] == ["1", "0"]
    answer = run(*curl, "--data-binary", "@-", f"{system.url}{DIAGNOSE}/batch", input=CASES.decode())
    assert len(json.loads(answer)["results"]) == CASES.count(b"\n") - 1


def test_a_client_generated_from_the_committed_spec(system, tmp_path):
    generator = Path(program("openapi-python-client"))
    spec = ROOT / "openapi" / "trafolens.json"
    (tmp_path / "config.yml").write_text("post_hooks: []")
    options = [
        "--path",
        spec,
        "--meta",
        "none",
        "--config",
        "config.yml",
        "--output-path",
        "trafolens_client",
    ]
    run(generator, "generate", *options, cwd=tmp_path)
    printed = run(
        generator.with_name("python"), "-c", GENERATED_CLIENT_USER, system.url, system.key, cwd=tmp_path
    )
    assert printed.split() == ["T3", "h2", "int"]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (BODY.encode(), {"content-type": "text/xml"}, 200),
        (BODY.encode("utf-8-sig"), {"content-type": "text/plain"}, 200),
        (gzip.compress(BODY.encode()), {"content-encoding": "gzip"}, 200),
        (json.dumps({f"{gas.upper()}ppm": ppm for gas, ppm in SAMPLE.items()}).encode(), {}, 200),
        (BODY.replace("120", "NaN").encode(), {}, 422),
        (BODY.replace("120", "Infinity").encode(), {}, 422),
        (BODY.replace("120", "true").encode(), {}, 422),
    ],
    ids=["vtscada", "byte-order mark", "gzip", "iec 61850 names", "nan", "infinity", "true"],
)
def test_bodies_as_scada_systems_send_them(system, body, headers, status):
    response = system.client.post(DIAGNOSE, content=body, headers=headers)
    assert response.status_code == status
    assert response.json().get("fault") == "T3" if status == 200 else response.json()["field"] == "h2"


def test_a_small_answer_leaves_in_one_piece(system):
    url = httpx.URL(system.url)
    lines = [f"POST {DIAGNOSE} HTTP/1.1", f"Host: {url.netloc.decode()}", f"Content-Length: {len(BODY)}"]
    lines += [f"{name}: {value}" for name, value in system.headers.items()]
    with socket.create_connection((url.host, url.port), 60) as connection:
        for _ in range(300):
            connection.sendall("\r\n".join([*lines, "", BODY]).encode())
            assert "fault" in json.loads(connection.recv(65_536).partition(b"\r\n\r\n")[2])


def test_a_pooled_connection_outlives_a_pause(system):
    url = httpx.URL(system.url)
    with socket.create_connection((url.host, url.port)) as connection:
        for pause_s in (0, 6):
            time.sleep(pause_s)
            connection.sendall(b"HEAD /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert connection.recv(10_000).startswith(b"HTTP/1.1 200")


def test_one_file_turns_on_tls_at_the_gateway():
    with Deployed(["gateway", "dga"]) as system:
        assert system.client.post(DIAGNOSE, json=SAMPLE, headers={"Authorization": ""}).status_code == 401
        address, pem = system.addresses["gateway"], system.root / "secrets" / "tls.pem"
        subject = ["-subj", "/CN=trafolens", "-addext", f"subjectAltName=IP:{address}"]
        pem.write_text(
            run(program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "-", *subject)
        )
        system.restart("gateway")
        with system.new_client(verify=ssl.create_default_context(cafile=pem)) as client:
            assert client.post(f"https://{address}:8000{DIAGNOSE}", json=SAMPLE).json()["fault"] == "T3"
            assert client.post(DIAGNOSE, json=SAMPLE).status_code == 400
