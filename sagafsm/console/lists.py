"""The console's lists of instances. Each reads one page of rows, and decodes no payload."""

from datetime import datetime

import attrs
from msgspec.structs import replace

from sagafsm.client.finding import Finder
from sagafsm.client.waiting import Wait, Waits
from sagafsm.core.records import Status
from sagafsm.messages import Cause
from sagafsm.storage import rows
from sagafsm.stores.protocol import Query, Row
from sagafsm.views import moment

STATUSES: tuple[Status, ...] = (
    "stuck",
    "compensating",
    "running",
    "completed",
    "compensated",
    "abandoned",
)
"""Those that may need a person come first."""


@attrs.frozen
class ListedInstance:
    """What a list shows of an instance, which is all but its data."""

    uid: str
    id: str
    saga: str
    version: int
    status: str
    state: str
    stuck: Cause | None
    cause: Cause | None
    created: datetime
    updated: datetime
    is_damaged: bool
    wait: Wait | None


def listed(found: list[Row], waits: Waits) -> list[ListedInstance]:
    by_uid = waits.of(found)
    return [_line(row, by_uid.get(row.uid)) for row in found]


def _line(row: Row, wait: Wait | None) -> ListedInstance:
    try:
        head = rows.head_of(row)
    except rows.DamagedInstance:
        head = None
    return ListedInstance(
        uid=row.uid,
        id=row.id,
        saga=row.saga,
        version=row.version,
        status=row.status,
        state=row.state,
        stuck=head.stuck if head else None,
        cause=head.cause if head else None,
        created=moment(row.created),
        updated=moment(row.updated),
        is_damaged=head is None,
        wait=wait,
    )


def stuck_first(finder: Finder, query: Query, size: int, *, past_stuck: bool = False) -> list[Row]:
    """The stuck instances that match, and then the others; newest first within each.

    `past_stuck` says that `query.after` was listed among the others. Its row cannot tell, because
    its status may have changed since.
    """
    wanted, found = query.statuses or STATUSES, []
    if "stuck" in wanted and not past_stuck:
        found = finder.find(replace(query, statuses=["stuck"], limit=size))
        query = replace(query, after=None)
    others = [status for status in wanted if status != "stuck"]
    if others and len(found) < size:
        found += finder.find(replace(query, statuses=others, limit=size - len(found)))
    # One that was repaired between the two reads is in both.
    return list({row.uid: row for row in found}.values())
