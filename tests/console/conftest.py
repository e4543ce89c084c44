"""A store with sagas in every status, and a console that serves it.

The store is filled once. A test that changes it gets a copy, and the others share one console.
"""

import shutil

import pytest

from tests.console.browsing import visiting
from tests.support.console_store import fill, run_aside


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    path = tmp_path_factory.mktemp("console") / "filled.db"
    run_aside(fill(path))
    assert not path.with_name("filled.db-wal").exists()
    return path


@pytest.fixture
def store(filled, tmp_path):
    return shutil.copy(filled, tmp_path / "my sagas.db")


@pytest.fixture
def web(store):
    with visiting(store) as client:
        yield client


@pytest.fixture(scope="module")
def shared(filled, tmp_path_factory):
    """A console for the tests that only look."""
    with visiting(shutil.copy(filled, tmp_path_factory.mktemp("shared") / "s.db")) as client:
        yield client
