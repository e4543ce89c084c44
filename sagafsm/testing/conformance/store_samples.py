"""The records and the steps that the tests of a store are made of."""

from typing import Any

from msgspec.structs import replace

from sagafsm.stores.protocol import (
    Change,
    Effects,
    Post,
    Room,
    Row,
    Store,
)

SAGA = ("order", 1)
AWKWARD = '{"z": 1e22, "a": [-0.0, 1.10, "\\u0000", "é 🧾 \' ? %s {t} :x \\\\"]}'
"""JSON that changes if a store parses it, formats it or puts it into a statement unescaped."""


def sample_row(uid: str, **fields: Any) -> Row:
    row = Row(
        uid=uid,
        id=f"id-{uid}",
        saga="order",
        version=1,
        status="running",
        state="placed",
        revision=0,
        created=100.25,
        updated=100.25,
        head="{}",
        input="[]",
    )
    return replace(row, **fields)


def first_change(row: Row, effects: Effects | None = None, page: str = "0") -> Change:
    return Change(row, is_new=True, page=page, effects=effects)


def next_change(row: Row, effects: Effects | None = None, page: str = "", **fields: Any) -> Change:
    """The change to the row's next revision. Its page is that number, unless one is given."""
    revision = row.revision + 1
    changed = replace(row, revision=revision, **fields)
    return Change(changed, is_new=False, page=page or str(revision), effects=effects)


def add_rows(store: Store, *rows: Row) -> None:
    assert_equal(store.commit("", [first_change(row) for row in rows], Effects()), set())


def signal_for(store: Store, id: str, body: str = "1", **fields: Any) -> Post:
    return replace(Post(id, "signal", body, store.now(), store.now() + 3600), **fields)


def claim_due(
    store: Store, runner: str, count: int = 100, until: float | None = None
) -> tuple[list[str], list[str]]:
    """The uids taken, and the bodies of the requests."""
    room = Room(SAGA, count, store.now() if until is None else until)
    claims, requests = store.claim(runner, [room])
    return [claim.uid for claim in claims], [request.body for request in requests]


def assert_equal(found: object, expected: object) -> None:
    """Stands for `assert`, which `python -O` drops and pytest explains only in test files."""
    if found != expected:
        raise AssertionError(f"The store gave {found!r}, not {expected!r}.")
