"""Fixtures for all tests."""

from importlib.util import find_spec

import pytest
from playwright.sync_api import sync_playwright

from tests.support.apps import running_app
from tests.support.places import PUBLIC_DATA, program

# These import training libraries. Without the `train` extra, any other test that submits a job is skipped.
if not find_spec("torch"):
    collect_ignore = [
        "dga/test_training.py",
        "inrush/test_learning.py",
        "oltc/test_uploads.py",
        "platform/test_jobs.py",
        "system/test_model_faults.py",
    ]


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which the repository may not hold."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip("needs the public data sets")
    return PUBLIC_DATA


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Every service in this process, on an empty data directory, without a worker."""
    with running_app(tmp_path_factory.mktemp("data")) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium."""
    arguments = ["--disable-background-networking", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=arguments)
