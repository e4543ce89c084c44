"""What a peer remembers beside its instances, in the table that holds the parts of handovers.

A handover's revision is at least 1, so each kind of note has a lower number of its own.
"""

from typing import TypeVar

import msgspec

from sagafsm.storage import rows
from sagafsm.stores.sql.session import Session

OVERHEARD = 0
"""By a start's uid: news of other instances with its id, kept until the start has its verdict."""
FOLLOWERS = -1
"""By an instance's uid: the repeated starts that wait to hear how it ends."""
VERSIONS = -2
"""By a saga's name: what this peer has learnt about its versions."""

Note = TypeVar("Note")
_WHERE = "FROM {t}parts WHERE uid = ? AND revision = ?"


def read(session: Session, kind: int, about: str, type: type[Note]) -> list[Note]:
    found = session.run(f"SELECT body {_WHERE} ORDER BY part", about, kind)
    return [msgspec.json.decode(body, type=type) for (body,) in found]


def add(session: Session, kind: int, about: str, note: object) -> None:
    # Another process of the peer can take the same number: then take the next.
    while not session.run(
        f"INSERT INTO {{t}}parts SELECT ?, ?, coalesce(max(part) + 1, 0), ? {_WHERE} "
        "ON CONFLICT DO NOTHING RETURNING part",
        *(about, kind, rows.text(note), about, kind),
    ):
        pass


def forget(session: Session, kind: int, about: str) -> None:
    session.run(f"DELETE {_WHERE}", about, kind)
