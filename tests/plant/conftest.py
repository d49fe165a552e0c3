"""A fleet with a connector, in this process."""

import pytest

from tests.fleet.conftest import emptied
from tests.support.apps import running_app


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with running_app(tmp_path_factory.mktemp("plant"), ["fleet", "connector"]) as client:
        client.engine = client.app.app.state.backend.engine
        client.settings.connector_dir.mkdir()
        yield client


@pytest.fixture
def plant(service):
    """An empty fleet. Its sources stop after the test, before their ports can become another's."""
    yield service
    emptied(service)
