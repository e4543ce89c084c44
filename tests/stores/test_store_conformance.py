"""Every built-in store passes the suite that a user's own store must pass."""

import contextlib
import subprocess
import sys

import pytest

from sagafsm.stores import open_store
from sagafsm.stores.sqlite import SqliteStore
from sagafsm.testing import StoreConformance


class TestOurStores(StoreConformance):
    @pytest.fixture(params=["memory", "file", "postgres"])
    def store(self, request, tmp_path):
        if request.param == "postgres":
            address = request.getfixturevalue("postgres_url")
        else:
            address = ":memory:" if request.param == "memory" else tmp_path / "sagas.db"
        with contextlib.closing(open_store(address)) as store:
            yield store


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("refused", lambda self, session, changes, unwritten: set()),
        ("refused", lambda self, session, changes, unwritten: unwritten),
        ("heartbeat", lambda self, runner, lease, reap: 0),
        ("release", lambda self, runner, keep, due: None),
        ("claim", lambda self, *what: (SqliteStore.claim(self, *what)[0], [])),
        ("purge", lambda self, before, saga, **how: SqliteStore.purge(self, 1e99, saga, **how)),
    ],
)
def test_the_suite_notices_a_faulty_store(method, fault):
    faulty, suite = type("Faulty", (SqliteStore,), {method: fault}), StoreConformance()
    with pytest.raises(AssertionError, match="The store gave"):
        for name in (name for name in dir(suite) if name.startswith("test_")):
            with contextlib.closing(faulty(":memory:")) as store:
                getattr(suite, name)(store)


def test_the_suite_can_be_imported_without_pytest():
    code = "import sys; sys.modules['pytest'] = None; from sagafsm.testing import StoreConformance"
    subprocess.run([sys.executable, "-c", code], check=True)
