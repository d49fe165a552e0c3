"""Parts of a deployment that go down and come back, under continuous requests."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.apps import eventually, submit_cheap
from tests.support.models import SAMPLE
from tests.support.systems import Deployed, answers, continuous_requests, job_when

DIAGNOSE = "/v1/dga/diagnose"
JOB = {"kind": "inrush", "name": "unit", "params": {"transformer": "reference"}}


@pytest.fixture(scope="module")
def system():
    with Deployed(["redis", "gateway", "dga", "dga", "fleet", "modelops", "worker", "worker"]) as system:
        yield system


def assert_unavailable(response):
    assert (response.status_code, response.json()["status"]) == (503, 503)
    assert "retry-after" in response.headers


def test_two_workers_share_the_jobs_and_run_each_once(system):
    ids = [submit_cheap(system.client, f"site{number}") for number in range(3)]
    assert [(job["state"], job["attempts"]) for job in (job_when(system.client, id) for id in ids)] == [
        ("succeeded", 1)
    ] * 3
    logs = [system.log("worker"), system.log("worker.2")]
    assert all("Started job" in log for log in logs)
    assert [sum(log.count(f"Started job {id}") for log in logs) for id in ids] == [1, 1, 1]


def test_redis_down_and_back(system):
    client = system.client
    with continuous_requests(system, DIAGNOSE, SAMPLE, clients=1):
        # With the workers frozen this job's message is still in Redis, and is lost with it.
        for worker in system.workers():
            worker.suspend()
        waiting = [submit_cheap(client, f"lost{number}") for number in range(3)][-1]
        system.kill("redis")
        for worker in system.workers():
            worker.resume()
        count = client.get("/v1/jobs").json()["total"]
        assert_unavailable(client.post("/v1/jobs", json=JOB))
        assert client.get("/v1/jobs").json()["total"] == count
        system.restart("redis")
        assert job_when(client, waiting)["state"] == "succeeded"


def test_postgresql_down_and_back(system):
    client = system.client
    with continuous_requests(system, DIAGNOSE, SAMPLE, clients=1):
        job_id = submit_cheap(client, "interrupted")
        job_when(client, job_id, "running")
        system.stop("postgres", signal.SIGQUIT)
        for path in ("/v1/jobs", "/v1/fleet/assets", "/readyz"):
            assert_unavailable(client.get(path))
        assert_unavailable(client.post("/v1/models/dga/default/promote", json={"version": "bundled"}))
        # Inference also starts without it.
        system.restart("dga.2")
        system.restart("postgres")
        eventually(lambda: answers(client, "/v1/jobs") and answers(client, "/v1/fleet/assets"))
        assert job_when(client, job_id)["state"] == "succeeded"


def test_one_of_two_replicas_killed(system):
    with continuous_requests(system, DIAGNOSE, SAMPLE, clients=4, pause_s=0.002) as answered:
        for name, stop in (("dga", system.kill), ("dga.2", system.stop)):
            stop(name)
            goal = len(answered) + 200
            eventually(lambda goal=goal: len(answered) > goal)
            system.restart(name)


def test_a_service_that_is_not_running_gets_a_problem_document(system):
    assert_unavailable(system.client.post("/v1/oltc/classify"))


def test_a_replica_that_accepts_no_connection(system):
    system.kill("dga.2")
    # With its backlog full, a listener drops connection attempts unanswered, as a host that has gone does.
    address = (system.addresses["dga.2"], 8000)
    with socket.create_server(address, backlog=0), socket.create_connection(address):
        calls = [(DIAGNOSE, SAMPLE)] * 4 + [(f"{DIAGNOSE}/batch", {"samples": [SAMPLE]})] * 4
        with ThreadPoolExecutor(len(calls)) as pool:
            responses = pool.map(lambda call: system.client.post(call[0], json=call[1]), calls)
            assert [response.status_code for response in responses] == [200] * len(calls)
    system.restart("dga.2")


def test_a_frozen_replica(system):
    replica = system.processes["dga.2"]
    replica.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(12) as pool:
        responses = list(pool.map(lambda _: system.client.post(DIAGNOSE, json=SAMPLE), range(12)))
    replica.send_signal(signal.SIGCONT)
    assert [response.status_code for response in responses] == [200] * 12


def test_the_first_key_is_in_a_private_file_and_in_no_log(system):
    path = system.data_dir / "init" / "first-key"
    assert path.stat().st_mode & 0o077 == 0
    assert str(path) in system.log("init")
    assert not any("tfl_" in log.read_text() for log in system.root.glob("*.log"))
