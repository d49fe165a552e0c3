"""A fleet service on each database."""

from contextlib import ExitStack

import pytest
from sqlalchemy import delete, select

from tests.support.apps import running_app
from tests.support.systems import Deployed
from trafolens.fleet.transactions import hold, retried, writing
from trafolens.store.fleet_tables import assets, models_used
from trafolens.store.schema import ALL_TABLES
from trafolens.store.tables import leases


@pytest.fixture(scope="package")
def postgres():
    """The settings of a migrated PostgreSQL."""
    with Deployed([]) as system:
        environment = system.environment("init")
        yield {name: environment[f"TRAFOLENS_{name.upper()}"] for name in ("database_url", "password_file")}


@pytest.fixture(scope="package")
def services(request, tmp_path_factory):
    """Give the client of one database's service, which starts on first use."""
    with ExitStack() as running:
        clients = {}

        def client_of(database):
            if database not in clients:
                settings = request.getfixturevalue("postgres") if database == "postgresql" else {}
                app = running_app(tmp_path_factory.mktemp(database), ["fleet", "modelops"], **settings)
                client = clients[database] = running.enter_context(app)
                client.engine = client.app.app.state.backend.engine
                client.models = client.app.app.state.context.models
            return clients[database]

        yield client_of


@retried
def emptied(client):
    with writing(client.engine) as connection:
        # The service may still be assessing the last test's units, and it locks a unit before its records.
        hold(connection, connection.scalars(select(assets.c.id)).all())
        for table in (table for table in reversed(ALL_TABLES) if table not in (leases, models_used)):
            connection.execute(delete(table))
    return client


@pytest.fixture
def fleet(services):
    """An empty fleet on SQLite."""
    return emptied(services("sqlite"))


@pytest.fixture(params=["sqlite", "postgresql"])
def either(services, request):
    """An empty fleet, on each database in turn."""
    return emptied(services(request.param))
