"""Generated requests against every committed spec: no 500, and no answer outside its schema."""

import subprocess

import pytest

from tests.support.places import ROOT, program
from tests.support.systems import Deployed
from trafolens_services.http.service import SERVICE_NAMES

pytestmark = pytest.mark.slow

WITH_ROUTES = [name for name in SERVICE_NAMES if name != "connector"]
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.fixture(scope="module")
def system():
    # PostgreSQL is the stricter database. Without a worker, generated jobs stay in the queue.
    with Deployed(["redis", *WITH_ROUTES]) as system:
        yield system


@pytest.mark.parametrize("service", WITH_ROUTES)
def test_generated_requests(system, service):
    command = [program("schemathesis"), "run", ROOT / "openapi" / f"{service}.json", "--checks", CHECKS]
    command += ["--url", f"http://{system.addresses[service]}:8000", "--seed", "1", "--max-examples", "20"]
    command += [
        "--header",
        f"Authorization: {system.headers['Authorization']}",
        "--phases",
        "examples,fuzzing",
    ]
    command += ["--generation-database", "none", "--suppress-health-check", "all", "--request-timeout", "120"]
    # A generated address must never be called, so only the fleet's own tests set any.
    command += ["--exclude-path-regex", "webhook|email|sources/|outputs/", "--warnings", "off"]
    done = subprocess.run(command, cwd=system.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert "Traceback" not in system.log(service)
