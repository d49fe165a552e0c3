import gzip
import json
import re

import pytest

from tests.support.models import SAMPLE
from trafolens import limits

DIAGNOSE = "/v1/dga/diagnose"
BODY = json.dumps(SAMPLE).encode()


def assert_problem(response, status, field):
    assert response.headers["content-type"] == "application/problem+json"
    assert (response.status_code, response.json()["status"], response.json()["field"]) == (
        status,
        status,
        field,
    )


@pytest.mark.parametrize("value", ["NaN", "Infinity", "-Infinity", "1e999", "true", '"12"', "-1", "[1]"])
def test_what_is_not_a_reading_is_refused_by_name(client, value):
    assert_problem(client.post(DIAGNOSE, content=BODY.replace(b"120", value.encode())), 422, "h2")


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"null", b"\xff\xfe", b"[" * 100_000, b'{"h2": "\\ud800"}']
)
def test_what_is_not_a_json_object_is_refused(client, body):
    assert_problem(client.post(DIAGNOSE, content=body), 422, "body")


def test_a_misspelt_field_is_refused(client):
    assert_problem(client.post(DIAGNOSE, json=SAMPLE | {"c02": 4}), 422, "c02")


def test_unknown_things_get_problem_documents(client):
    assert_problem(client.post(f"{DIAGNOSE}?model=none", json=SAMPLE), 404, "model")
    assert_problem(client.post(f"{DIAGNOSE}?model=../x", json=SAMPLE), 422, "model")
    assert_problem(client.get("/v1/nothing"), 404, None)
    assert_problem(client.get(DIAGNOSE), 405, None)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (BODY, {}),
        (BODY, {"content-type": "text/plain; charset=utf-8"}),
        (BODY, {"content-type": "text/xml"}),
        (BODY, {"content-type": "application/x-www-form-urlencoded"}),
        (b"\xef\xbb\xbf" + BODY, {}),
        (gzip.compress(BODY), {"content-encoding": "gzip"}),
        (gzip.compress(BODY[:9]) + gzip.compress(BODY[9:]), {"content-encoding": "gzip"}),
    ],
    ids=["untyped", "text", "xml", "form", "bom", "gzip", "gzip in two members"],
)
def test_json_is_read_however_a_client_labels_it(client, body, headers):
    assert (
        client.post(DIAGNOSE, content=body, headers=headers).json()
        == client.post(DIAGNOSE, json=SAMPLE).json()
    )


def test_broken_gzip_is_named(client):
    headers = {"content-encoding": "gzip"}
    assert_problem(client.post(DIAGNOSE, content=BODY, headers=headers), 422, "Content-Encoding")
    assert_problem(client.post(DIAGNOSE, content=gzip.compress(BODY)[:-9], headers=headers), 422, "body")


def test_a_body_past_the_limit_is_refused_however_it_comes(client):
    large = b" " * limits.JSON_BYTES + BODY
    assert_problem(client.post(DIAGNOSE, content=large), 413, "body")
    assert_problem(client.post(DIAGNOSE, content=iter([large])), 413, "body")
    assert_problem(
        client.post(DIAGNOSE, content=gzip.compress(large), headers={"content-encoding": "gzip"}), 413, "body"
    )


@pytest.mark.parametrize("item", [b"0,", b"[[[[[[[[]]]]]]]],"], ids=["values", "lists"])
def test_crowded_json_is_refused_before_it_is_parsed(client, item):
    body = b'{"series": {"time": [' + item * (64 * limits.MIB // len(item)) + b"0]}}"
    assert_problem(client.post("/v1/thermal/simulate", content=body), 413, "body")


def test_a_file_is_the_same_raw_or_multipart(client):
    raw = client.post("/v1/datasets", content=b"a,b\n").json()
    assert client.post("/v1/datasets", files={"file": ("../x.csv", b"a,b\n")}).json()["id"] == raw["id"]
    assert_problem(client.post("/v1/datasets", files={"other": ("x.csv", b"a")}), 422, "file")
    assert_problem(client.post("/v1/datasets"), 422, "file")


def test_a_request_id_is_echoed_or_made(client):
    assert client.get("/healthz", headers={"x-request-id": "scada-7"}).headers["x-request-id"] == "scada-7"
    assert re.fullmatch(
        r"\w+-\w+", client.get("/healthz", headers={"x-request-id": "<a>"}).headers["x-request-id"]
    )


def test_metrics_give_latency_model_versions_and_queue_depth(client):
    version = client.post(DIAGNOSE, json=SAMPLE).json()["model"]["version"]
    text = client.get("/metrics").text
    assert f'trafolens_request_seconds_count{{method="POST",route="{DIAGNOSE}",status="200"}}' in text
    assert f'trafolens_model_info{{kind="dga",name="default",version="{version}"}} 1.0' in text
    assert 'trafolens_jobs{state="queued"} 0.0' in text


def test_metrics_count_inputs_unlike_the_training_data(client):
    def counts():
        return [
            float(count)
            for count in re.findall(r'inputs_total{kind="dga".*} (.*)', client.get("/metrics").text)
        ]

    seen, unfamiliar = counts()
    odd = {"h2": 0, "ch4": 0, "c2h6": 900_000, "c2h4": 0, "c2h2": 90_000}
    flags = [client.post(DIAGNOSE, json=sample).json()["unlike_training"] for sample in (SAMPLE, odd)]
    assert flags == [False, True]
    assert counts() == [seen + 2, unfamiliar + 1]


def test_swagger_ui_loads_nothing_from_elsewhere(client):
    links = re.findall(r'(?:src|href)="(.*?)"', client.get("/docs").text)
    assert len(links) == 3
    assert all(link.startswith("/") and client.get(link).is_success for link in links)
