"""Promotions, and workers that die, under continuous requests."""

import os
import re
from collections import defaultdict
from datetime import UTC, datetime

import onnx
import psutil
import pytest
from onnx import numpy_helper

from tests.support.apps import eventually, submit_cheap
from tests.support.models import SAMPLE, copy_of_bundled
from tests.support.places import ROOT
from tests.support.systems import Deployed, Embedded, continuous_requests, job_when
from trafolens.registry.folder import Registry
from trafolens.store.database import open_database
from trafolens.store.tables import jobs

DIAGNOSE = "/v1/dga/diagnose"
MODES = {
    "embedded": lambda: Embedded("dga", "modelops"),
    "deployed": lambda: Deployed(["redis", "gateway", "dga", "modelops", "worker"]),
}


@pytest.fixture(scope="module", params=MODES)
def system(request):
    system = MODES[request.param]()
    paths = [str(ROOT / "tests" / "support" / "crash"), *os.environ.get("PYTHONPATH", "").split()]
    system.extra_environment = {
        "PYTHONPATH": os.pathsep.join(paths),
        "CRASH_PLAN": str(system.root / "plan"),
        "TRAFOLENS_POLL_PERIOD_S": "0.01",
    }
    with system:
        yield system


def with_other_weights(version):
    """The bundled model with its largest matrix halved, so that its answers can be told apart."""
    graph = onnx.load_from_string(copy_of_bundled(version).files["model.onnx"])
    largest = max(graph.graph.initializer, key=lambda tensor: tensor.ByteSize())
    largest.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(largest) / 2, largest.name))
    return copy_of_bundled(version, files={"model.onnx": graph.SerializeToString()})


def test_many_promotions_and_rollbacks(system):
    Registry(system.data_dir / "registry").publish(with_other_weights("other"))
    server = psutil.Process(system.processes.get("dga", system.processes.get("server")).pid)
    client, memory_mib = system.client, []
    with continuous_requests(system, DIAGNOSE, SAMPLE, pause_s=0.005) as answers:
        for change in range(200 if isinstance(system, Embedded) else 50):
            action = "rollback" if change % 2 else "promote"
            response = client.post(f"/v1/models/dga/default/{action}", json={"version": "other"})
            active = response.raise_for_status().json()["active_version"]
            # Each change is really loaded before the next one comes.
            eventually(lambda version=active: answers[-1]["model"]["version"] == version, 10, 0.002)
            memory_mib.append(server.memory_info().rss / 2**20)
    seen = defaultdict(set)
    for answer in answers:
        seen[answer["model"]["version"]].add(round(max(answer["probabilities"].values()), 2))
    first, second = seen.values()
    assert len(first) == len(second) == 1
    assert first != second
    assert memory_mib[-1] - memory_mib[40] < 10


def test_a_model_damaged_after_promotion_is_refused_and_reported(system):
    registry = Registry(system.data_dir / "registry")
    registry.publish(copy_of_bundled("damaged"))
    folder = registry.root / "dga" / "default"
    (folder / "versions" / "damaged" / "model.onnx").write_bytes(b"cut short")
    probe = "/services/dga/readyz" if isinstance(system, Deployed) else "/readyz"
    with continuous_requests(system, DIAGNOSE, SAMPLE) as answers:
        assert (
            system.client.post("/v1/models/dga/default/promote", json={"version": "damaged"}).status_code
            == 409
        )
        (folder / "active.json").write_text('{"version": "damaged"}')
        eventually(lambda: system.client.get(probe).json()["status"] == "degraded", timeout_s=10)
        system.client.post("/v1/models/dga/default/promote", json={"version": "bundled"}).raise_for_status()
    assert all(answer["model"]["version"].startswith("bundled") for answer in answers)
    assert re.search(
        "Refused a model.*checksum", system.log("dga" if isinstance(system, Deployed) else "server")
    )


def test_a_job_whose_worker_is_killed_is_finished_once(system):
    is_embedded = isinstance(system, Embedded)
    crashes = (
        ["while training", "before manifest.json"]
        if is_embedded
        else ["before active.json", "after active.json"]
    )
    client, name = system.client, crashes[0].split()[0]
    plan, planned = system.root / "plan", [step for step in crashes if step != "while training"]
    plan.write_text("\n".join(planned))
    engine = open_database(system.settings())
    with continuous_requests(system, DIAGNOSE, SAMPLE, clients=1):
        job_id = submit_cheap(client, name)
        if "while training" in crashes:
            job_when(client, job_id, "running")
            system.workers()[0].kill()

        def finished():
            # The lease of the worker that was killed by hand runs out by itself. The others are cut short.
            if (left := len(plan.read_text().splitlines())) < len(planned):
                del planned[left:]
                if not is_embedded:
                    system.kill("worker")
                    system.start_container("worker")
                with engine.begin() as connection:
                    connection.execute(jobs.update().filter_by(id=job_id).values(due_at=datetime.now(UTC)))
            models = [model for model in client.get("/v1/models").json()["items"] if model["name"] == name]
            assert not any(version["problem"] for model in models for version in model["versions"])
            assert not any(model["problem"] for model in models)
            job = client.get(f"/v1/jobs/{job_id}").json()
            return job["finished_at"] and job

        job = eventually(finished, 280)
    engine.dispose()
    assert (job["state"], job["attempts"], job["promoted"]) == ("succeeded", 3, True)
    versions = system.data_dir / "registry" / "hysteresis" / name / "versions"
    assert [folder.name for folder in versions.iterdir()] == [job["model"]["version"]]
    assert (
        Registry(system.data_dir / "registry").pointer("hysteresis", name).version == job["model"]["version"]
    )
