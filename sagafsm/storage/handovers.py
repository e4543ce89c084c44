"""An instance as text, on its way from one peer's store to another's."""

from typing import Annotated

import msgspec
from msgspec.structs import replace

from sagafsm import limits
from sagafsm.core.peer_ids import Route, true_id
from sagafsm.core.records import Head, Page
from sagafsm.errors import BadData
from sagafsm.storage import rows
from sagafsm.stores.protocol import Row

LARGEST_COUNT = 2**31 - 1
"""The largest number that a store's integer columns take."""
_LONGEST_NAME = 500
"""An id that has its uid appended is longer than any that a user may choose."""

# Other programs can write to the bus, so what arrives is held to what a store can keep.
Name = Annotated[
    str, msgspec.Meta(min_length=1, max_length=_LONGEST_NAME, pattern=r"\A[^\x00-\x1f]*\Z")
]
Count = Annotated[int, msgspec.Meta(ge=0, le=LARGEST_COUNT)]


class Handover(msgspec.Struct, omit_defaults=True):
    """An instance's row, and those of its pages that the receiver lacks."""

    sender: Name
    row: Row
    base: Count
    """The revision of the receiver's copy, or 0 if it has none."""
    pages: list[str]
    """The pages after `base`."""
    past: list[str] = []
    """The pages up to `base`, once the instance has ended: the receiver may have purged them."""
    route: Route | None = None
    """Only for a start that is on its way to claim its id."""


def of_a_start(sender: str, row: Row, route: Route | None) -> Handover:
    """Nothing has happened to an instance that has not begun, so all its pages are empty."""
    empty_page = rows.text(Page([], [], []))
    return Handover(sender, row, base=0, pages=[empty_page] * row.revision, route=route)


def text_of(handover: Handover) -> str:
    """It has the instance's true id, whatever the sender's store lists it as."""
    row = replace(handover.row, id=true_id(handover.row.id, handover.row.uid))
    return rows.text(replace(handover, row=row))


def read(uid: str, revision: int, text: str) -> tuple[Handover, Head]:
    """The handover of this revision, with its head. Raises `BadData` unless it can be stored."""
    try:
        handover = msgspec.json.decode(text, type=Handover)
        row, head = handover.row, rows.read_head(handover.row.head)
        for page in (*handover.past, *handover.pages):
            rows.read_page(page)
        _check_names(row.id, row.saga, row.state, row.status)
        if route := handover.route:
            for names in (route.to_ask, *route.known.peers.values()):
                _check_names(*names)
        if (row.uid, row.revision) != (uid, revision) or not _adds_up(handover, head):
            raise ValueError("it does not add up")
    except (ValueError, RecursionError) as error:
        raise BadData(f"malformed: a handover that cannot be read: {error}") from None
    return handover, head


def _check_names(*names: str) -> None:
    for name in names:
        limits.checked_name(name, "name", _LONGEST_NAME)


def _adds_up(handover: Handover, head: Head) -> bool:
    row, route = handover.row, handover.route
    if route and not (head.phase == "new" and _route_fits(route, row.version)):
        return False
    return (
        row.revision == handover.base + len(handover.pages)
        and len(handover.past) in (0, handover.base)
        and 0 < row.version <= LARGEST_COUNT
        and "\0" not in row.input + (row.data or "")
    )


def _route_fits(route: Route, version: int) -> bool:
    peers = route.known.peers
    return route.version == version and version in peers and all(peers.values())
