"""Installing as a user does: with no lock on the oldest and the newest Python, and on the floors."""

import os
import sys

import pytest

from tests.installation.real_use import answers_all_three, run
from tests.support.apps import submit
from tests.support.models import CASES, QUICK
from tests.support.places import ROOT, program
from tests.support.systems import Embedded, job_when

pytestmark = [pytest.mark.installation, pytest.mark.timeout(1500)]

OLDEST, NEWEST = "python3.11", "python3.14"
# These check the pages' scripts, and the compose deployment, whose images bring their own Python.
NOT_OF_PYTHON = "not test_dashboard and not test_outages and not deployed and not gateway"


def new_environment(python, folder):
    run(program(python), "-m", "venv", folder)
    return folder / "bin"


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    return {python: new_environment(python, tmp_path_factory.mktemp("venv")) for python in (OLDEST, NEWEST)}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder)
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+file://{ROOT}"}


# The package is pure Python, so a source that installs on one version does on the other.
@pytest.mark.parametrize(("python", "source"), [(OLDEST, "git"), (NEWEST, "wheel")])
def test_a_plain_install_serves(environments, sources, python, source, public_data):
    programs = environments[python]
    run(programs / "pip", "install", "--no-compile", sources[source])
    with Embedded(command=programs / "trafolens") as system:
        answers_all_three(system.client, public_data)


def test_the_declared_floors_serve_and_train(tmp_path, public_data):
    floors, programs = tmp_path / "floors.txt", new_environment(OLDEST, tmp_path / "venv")
    lowest = ["--resolution", "lowest-direct", "--only-binary", ":all:", "--extra", "train", "--system-certs"]
    run(
        program("uv"),
        "pip",
        "compile",
        *lowest,
        "--python",
        programs / "python",
        "pyproject.toml",
        "-o",
        floors,
    )
    run(programs / "pip", "install", "--no-compile", "--constraint", floors, ".[train]")
    with Embedded(command=programs / "trafolens") as system:
        answers_all_three(system.client, public_data)
        job = job_when(system.client, submit(system.client, "dga", "site", CASES, **QUICK))
        assert job["state"] == "succeeded", job["error"]


def test_the_newest_python_passes_the_tests_that_need_no_training(environments, sources):
    programs = environments[NEWEST]
    # The wheel stays if the test above has installed it, and with it the loops that were compiled there.
    run(programs / "pip", "install", "--no-compile", f"{sources['wheel']}[test]")
    outside = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    options = ["--quiet", "--numprocesses", 2, "--dist", "loadfile", "-k", NOT_OF_PYTHON]
    report = run(programs / "pytest", *options, env=outside)
    print(NEWEST, report.splitlines()[-1])
