"""A store with sagas in every status, and a console that serves it."""

import asyncio

import pytest

from tests.console.browsing import visiting
from tests.support.console_store import (
    fill,
)


@pytest.fixture
def store(tmp_path):
    asyncio.run(fill(tmp_path / "my sagas.db"))
    return tmp_path / "my sagas.db"


@pytest.fixture
def web(store):
    with visiting(store) as client:
        yield client
