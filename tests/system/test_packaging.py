"""The wheel, the Dockerfiles and the compose file."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile

from packaging.requirements import Requirement

from tests.support.places import ROOT, program
from tests.support.systems import HTTP_SERVICES
from trafolens_services.http.service import SERVICE_NAMES


def run(*command, **environment):
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose_services(*names, **environment):
    config = run(program("docker-compose"), "config", "--format", "json", *names, **environment)
    return json.loads(config)["services"]


def test_the_wheel_holds_every_file_of_the_four_packages(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path)
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    wanted = {
        path.relative_to(ROOT / folder).as_posix()
        for folder in ("src", "services", "training", "models")
        for path in (ROOT / folder).glob("trafolens*/**/*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert wanted <= packed
    for kind in ("dga", "oltc", "inrush"):
        assert {f"trafolens_models/{kind}/{name}" for name in ("model.onnx", "CARD.md")} <= packed


def test_inference_imports_no_training_library_queue_or_database():
    script = (
        "import sys; from trafolens_services.http import app, server, service\n"
        "service.load_services(list(set(service.SERVICE_NAMES) - {'fleet', 'connector', 'modelops'}))\n"
        "print({'torch', 'celery', 'redis', 'sqlalchemy'} & set(sys.modules))"
    )
    assert run(sys.executable, "-c", script).strip() == "set()"


def test_the_dockerfiles_pass_the_linter():
    assert run(program("hadolint"), "services/Dockerfile", "training/Dockerfile") == ""


def test_compose_confines_its_containers_and_publishes_only_the_gateway():
    services = compose_services()
    assert set(HTTP_SERVICES) == set(SERVICE_NAMES)
    assert {name for name, service in services.items() if "ports" in service} == {"gateway"}
    assert services["gateway"]["ports"][0]["host_ip"] == "127.0.0.1"
    for name, service in services.items():
        assert name == "init" or "healthcheck" in service
        dockerfile = (ROOT / service["build"]["dockerfile"]).read_text() if "build" in service else ""
        assert service.get("user", "root") != "root" or "USER 10001" in dockerfile
        assert ("[train]" in dockerfile) == (name == "worker")


def test_compose_starts_what_a_chosen_service_needs():
    assert set(compose_services("gateway", "dga")) == {"gateway", "dga", "init", "postgres"}
    assert set(compose_services("init")) == {"init", "postgres"}
    assert set(compose_services("worker")) == {"worker", "init", "postgres", "redis"}


def test_compose_takes_a_relative_path_to_the_certificate():
    mount = compose_services(TRAFOLENS_TLS_PEM="certs/tls.pem")["gateway"]["volumes"][-1]
    assert (mount["type"], mount["source"]) == ("bind", str(ROOT / "certs/tls.pem"))


def test_the_lock_holds_a_fitting_version_of_every_dependency_and_no_address():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line[0] != "#"]
    assert not [line for line in lines if "==" not in line or "/" in line]
    locked = [Requirement(line) for line in lines]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            versions = [next(iter(pin.specifier)).version for pin in locked if pin.name == wanted.name]
            assert versions, f"Run `make lock`: it lacks {wanted}"
            assert all(version in wanted.specifier for version in versions), f"Run `make lock` for {wanted}"
