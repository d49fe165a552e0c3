import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest
import torch
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.apps import cli, cli_json, eventually, running_app, submit, train
from tests.support.models import CASES, ENDLESS, QUICK, SAMPLE, copy_of_bundled
from tests.support.places import EXAMPLES
from trafolens.errors import ModelError
from trafolens.registry.folder import Registry
from trafolens.settings import Settings
from trafolens.store import claims, jobs
from trafolens.store.database import open_database
from trafolens.store.leases import hold_lease
from trafolens.store.schema import ALL_TABLES
from trafolens.store.tables import leases
from trafolens_training.export import export_onnx
from trafolens_training.job import run_job

NOW = datetime(2027, 1, 1, tzinfo=UTC)
INRUSH = jobs.JobRequest(kind="inrush", name="unit", params={"transformer": "reference"})


@pytest.fixture
def client(tmp_path):
    with running_app(tmp_path, ["dga", "modelops"]) as client:
        yield client


@pytest.fixture
def engine(tmp_path):
    return open_database(Settings(data_dir=tmp_path))


def later(seconds):
    return NOW + timedelta(seconds=seconds)


def test_migrations_give_the_tables_that_the_code_expects(engine):
    with engine.connect() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), ALL_TABLES[0].metadata)
    assert differences == []


def test_one_seed_gives_one_model_and_each_job_a_new_version(client):
    first, second = (train(client, "dga", "site", CASES, seed=1, **QUICK) for _ in range(2))
    assert (first["state"], first["promoted"], first["progress"]) == ("succeeded", True, 1)
    registry = Registry(client.settings.registry_dir)
    hashes = [registry.manifest("dga", "site", job["model"]["version"]).sha256 for job in (first, second)]
    assert hashes[0] == hashes[1]
    assert first["model"] != second["model"]
    # The active version has seen every case, so nothing can show that the second is better.
    assert second["promoted"] is False
    assert "Only 0 cases" in second["reason"]
    assert client.post("/v1/dga/diagnose?model=site", json=SAMPLE).json()["model"] == first["model"]


def test_a_bad_data_set_fails_with_its_cause(client):
    job = train(client, "dga", "site", b"h2,ch4,c2h6,c2h4,c2h2\n1,2,3,4,5\n")
    assert job["state"] == "failed"
    assert "label" in job["error"]


def test_without_torch_a_job_names_the_install_command(client, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install ".[train]"' in train(client, "dga", "site", CASES)["error"]


@pytest.mark.parametrize(
    ("request_body", "field"),
    [
        ({"kind": "gas", "name": "x"}, "kind"),
        ({"kind": "dga", "name": "../x"}, "name"),
        ({"kind": "dga", "name": "x"}, "dataset"),
        ({"kind": "dga", "name": "x", "dataset": "nothing"}, "dataset"),
        ({"kind": "dga", "name": "x", "params": {"seed": True}}, "params.seed"),
        ({"kind": "inrush", "name": "x"}, "params.transformer"),
    ],
)
def test_a_bad_job_is_refused_at_once(client, request_body, field):
    response = client.post("/v1/jobs", json=request_body)
    assert (response.status_code, response.json()["field"]) == (422, field)


def test_a_queued_job_that_is_cancelled_never_runs(client, engine):
    job_id = submit(client, "dga", "site", CASES)
    dataset_id = client.get(f"/v1/jobs/{job_id}").json()["dataset"]
    assert client.delete(f"/v1/datasets/{dataset_id}").status_code == 409
    assert client.delete(f"/v1/jobs/{job_id}").json()["state"] == "cancelled"
    run_job(client.settings, engine, job_id)
    assert client.get(f"/v1/jobs/{job_id}").json()["attempts"] == 0


def test_a_running_job_that_is_cancelled_publishes_nothing(client, engine):
    job_id = submit(client, "dga", "site", CASES, **ENDLESS)
    run_job(client.settings, engine, job_id, observer=lambda *_: client.delete(f"/v1/jobs/{job_id}"))
    assert client.get(f"/v1/jobs/{job_id}").json()["state"] == "cancelled"
    assert Registry(client.settings.registry_dir).versions("dga", "site") == []


def test_a_worker_that_leaves_hands_its_job_back(client, engine):
    job_id, leaving = submit(client, "dga", "site", CASES, **ENDLESS), threading.Event()
    run_job(client.settings, engine, job_id, leaving, observer=lambda *_: leaving.set())
    assert client.get(f"/v1/jobs/{job_id}").json()["state"] == "queued"


def test_a_worker_whose_lease_ran_out_cannot_finish_the_job(engine):
    job_id = jobs.add_job(engine, INRUSH, NOW, 30).id
    stale = claims.claim(engine, job_id, later(30))
    assert claims.claim(engine, job_id, later(30)) is None
    assert claims.requeue_overdue(engine, later(29), 30) == []
    assert claims.requeue_overdue(engine, later(31), 30) == [job_id]
    claims.claim(engine, job_id, later(60))
    with engine.begin() as connection:
        assert not claims.renew(connection, stale, later(90), 0.5, "training")
        claims.finish(connection, stale, "failed", later(40))
    assert jobs.get_job(engine, job_id).state == "running"


def test_a_job_that_keeps_killing_its_worker_fails(engine):
    job_id = jobs.add_job(engine, INRUSH, NOW, 30).id
    for attempt in range(claims.MOST_ATTEMPTS):
        assert claims.claim(engine, job_id, later(100 * attempt))
        claims.requeue_overdue(engine, later(100 * attempt + 1), 30)
    assert "worker stopped" in jobs.get_job(engine, job_id).error


def test_one_process_holds_a_lease_until_it_expires(engine):
    turns = [("a", 0), ("b", 5), ("a", 9), ("b", 15), ("b", 20), ("a", 21)]
    held = [hold_lease(engine, "duty", holder, later(at_s), 10) for holder, at_s in turns]
    assert held == [True, False, True, False, True, False]


def test_what_a_fast_clock_has_leased_is_free_once_the_clock_is_right(engine):
    assert hold_lease(engine, "duty", "a", later(7200), 10)
    assert hold_lease(engine, "duty", "b", NOW, 10)
    job_id = jobs.add_job(engine, INRUSH, NOW, 30).id
    claims.claim(engine, job_id, later(7230))
    assert claims.requeue_overdue(engine, NOW, 30) == [job_id]


def test_a_server_that_stops_gives_its_leases_up(tmp_path):
    def holders():
        with open_database(Settings(data_dir=tmp_path)).connect() as connection:
            return connection.execute(leases.select()).all()

    with running_app(tmp_path, ["modelops"]):
        eventually(holders)
    assert holders() == []


def test_an_export_that_differs_from_torch_is_refused():
    class TwoFaced(torch.nn.Module):
        def forward(self, x):
            return x + (1 if torch.compiler.is_exporting() else 2)

    with pytest.raises(ModelError, match="differ"):
        export_onnx(TwoFaced(), {"x": torch.ones(2, 3)}, ["y"])


def test_the_command_line_trains_promotes_and_rolls_back(tmp_path):
    here = ("--data-dir", tmp_path)
    loops = EXAMPLES / "inrush_loops_simulated.csv"
    job = cli_json("train", "hysteresis", "core", loops, "--params", '{"generations": 40}', *here)
    assert job["promoted"]
    assert job["model"]["version"] in cli("models", "list", *here).stdout
    Registry(tmp_path / "registry").publish(copy_of_bundled("other"))
    assert cli_json("models", "promote", "dga", "default", "other", *here)["active_version"] == "other"
    assert cli_json("models", "rollback", "dga", "default", *here)["active_version"].startswith("bundled")
    assert cli("models", "promote", "dga", "default", "v9", *here, status=1).stderr.startswith(
        "Error: version:"
    )
