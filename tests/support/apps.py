"""The product inside the test's own process."""

import json
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from tests.support.models import LOOPS
from tests.support.places import TRAFOLENS
from trafolens.schema import to_json
from trafolens.settings import Settings
from trafolens_services.http.app import create_app
from trafolens_services.http.service import SERVICE_NAMES, load_services


@contextmanager
def running_app(data_dir, services=SERVICE_NAMES, **settings):
    """Give a client of the services named. `client.settings` holds their settings."""
    settings = Settings(data_dir=data_dir, **settings)
    # No worker runs here, and a fit that queued itself would come at a moment that no test controls.
    loaded = [
        replace(one, duties=[duty for duty in one.duties if duty.name != "thermal"])
        for one in load_services(services)
    ]
    with TestClient(create_app(loaded, settings), base_url="http://localhost") as client:
        client.settings = settings
        yield client


def submit(client, kind, name, dataset=None, **params):
    """Upload a data set's bytes, if any, queue a job and return its id."""
    pytest.importorskip("torch")
    request = {"kind": kind, "name": name, "params": params}
    if dataset is not None:
        request["dataset"] = client.post("/v1/datasets", content=dataset).json()["id"]
    response = client.post("/v1/jobs", json=request)
    assert response.status_code == 202, response.text
    return response.json()["id"]


def submit_cheap(client, name):
    """Queue the job that takes the least time, for a test that cares only about how jobs are handled."""
    return submit(client, "hysteresis", name, LOOPS, generations=40)


def train(client, kind, name, dataset=None, **params):
    """Submit a job to a `running_app`, do the worker's part here, and return the finished job."""
    job_id = submit(client, kind, name, dataset, **params)
    from trafolens_training.job import run_job

    run_job(client.settings, client.app.app.state.backend.engine, job_id)
    return client.get(f"/v1/jobs/{job_id}").json()


def as_json(result):
    """Return a result as a client would get it."""
    return json.loads(to_json(result))


def cli(*arguments, status=0):
    """Run the real command and return the finished process."""
    done = subprocess.run([TRAFOLENS, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done


def cli_json(*arguments):
    """Run a command with --json and return what it printed."""
    return json.loads(cli(*arguments, "--json").stdout)


def eventually(probe, timeout_s=120, pause_s=0.05):
    """Return the first truthy result of `probe`."""
    deadline_s = time.monotonic() + timeout_s
    while not (result := probe()):
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(pause_s)
    return result
