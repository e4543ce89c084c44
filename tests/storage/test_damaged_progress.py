"""A damaged report of progress loses its value, and keeps no runner from reading the others."""

import contextlib

import pytest

from sagafsm import Client
from sagafsm.messages import Progress
from tests.support.sagas import Data, abc


@pytest.mark.parametrize("value", ["", '{"page":', "\x1eenc1:cut"])
def test_a_value_that_cannot_be_read_is_null(value):
    with contextlib.closing(Client(":memory:")) as client:
        client.start(abc(), Data(), "x")
        [row] = client.store.rows(["x"])
        client.store.inner.save_progress(
            [Progress(key=f"{row.uid}.1", attempt=1, at=1, value=value)]
        )
        assert [each.value for each in client.store.progress([row.uid])] == ["null"]
