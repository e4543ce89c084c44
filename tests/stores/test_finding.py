"""`find` takes several ways through a store's indexes, and all give the same answer."""

import contextlib
import random
import sys

import pytest

from sagafsm.stores import open_store
from sagafsm.stores.protocol import Change, Effects, Query, Row

STATUSES = ["running", "stuck", "abandoned", "completed", "compensated"]


def matches(row, query, uids_by_id):
    return (
        row.status in (query.statuses or STATUSES)
        and query.saga in (None, row.saga)
        and query.version in (None, row.version)
        and (query.created_before is None or row.created <= query.created_before)
        and row.id.startswith(query.id_prefix or "")
        and (query.after is None or row.uid < uids_by_id[query.after])
    )


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_common_and_rare_matches_are_found_newest_first(kind, request):
    pick = random.Random(13)
    rows = []
    for number in range(600):
        uid = f"u{number // 3:03}" + ["", "-1", "A"][number % 3]  # A locale would reorder these.
        saga, version = pick.choices(["order", "rare"], [40, 1])[0], pick.randint(1, 2)
        status = pick.choices(STATUSES, [5, 1, 1, 40, 5])[0]
        rows.append(Row(uid, f"id-{number}", saga, version, status, "s", 0, number, 0, "[]", "1"))
    uids_by_id = {row.id: row.uid for row in rows}
    address = ":memory:" if kind == "sqlite" else request.getfixturevalue("postgres_url")
    with contextlib.closing(open_store(address)) as store:
        store.commit("r", [Change(row, True, "0") for row in rows], Effects())
        for _ in range(300):
            query = Query(
                statuses=pick.sample(STATUSES, pick.randint(0, 2)),
                saga=pick.choice([None, "order", "rare"]),
                version=pick.choice([None, None, 2]),
                created_before=pick.choice([None, None, 200.0]),
                id_prefix=pick.choice([None, None, "id-", "id-1"]),
                after=pick.choice([None, pick.choice(rows).id]),
                limit=pick.choice([None, 0, 1, 3, 10, sys.maxsize]),
            )
            expected = [row for row in reversed(rows) if matches(row, query, uids_by_id)]
            assert store.find(query) == expected[: query.limit], query
