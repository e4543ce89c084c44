"""The SQL that adds requests, reads them and writes their verdicts. `claiming` routes them."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import astuple

from sagafsm.stores.protocol import Post, Posted, Verdict
from sagafsm.stores.sql import damage
from sagafsm.stores.sql.database import Database
from sagafsm.stores.sql.session import POSTED, Session

# A new request is due at 0, so that the next claim routes it.
_INSERT = (
    "INSERT INTO {t}requests (instance, kind, body, sent, expires, token, is_kept, due) "
    "VALUES (?, ?, ?, ?, ?, ?, ?, 0) ON CONFLICT DO NOTHING"
)


def add(session: Session, post: Post) -> Posted | None:
    """The new request, or the one that has its token. None if that has just been purged."""
    if added := session.run(f"{_INSERT} RETURNING number", *astuple(post)):
        return Posted(added[0][0], post.instance, post.kind, post.body, post.sent)
    earlier = f"SELECT {POSTED} FROM {{t}}requests WHERE instance = ? AND token = ?"
    found = session.run(earlier, post.instance, post.token)
    return Posted(*found[0]) if found else None


def add_many(session: Session, posts: Iterable[Post]) -> None:
    session.many(_INSERT, list(map(astuple, posts)))


def pending(database: Database, ids: list[str]) -> list[Posted]:
    """Those of these instances that have no verdict. Bodies can be large, so no lock is held."""
    return read(database, "instance {in} AND verdict = 'pending'", ids) if ids else []


def read(database: Database, condition: str, value: object) -> list[Posted]:
    """Oldest first. A damaged one has an empty body, which a runner makes a dead letter."""

    def select(session: Session, columns: str) -> list[Any]:
        return session.run(f"SELECT {columns} FROM {{t}}requests WHERE {condition}", value)

    return [Posted(*each) for each in sorted(damage.read(database, damage.REQUEST, select))]


def write_verdicts(session: Session, verdicts: list[tuple[int, Verdict, str | None]]) -> None:
    """Delete the judged requests that nobody will ask about, and give the others their verdicts."""
    deleted = session.run(
        "DELETE FROM {t}requests WHERE number {in} AND NOT is_kept RETURNING number",
        [number for number, _, _ in verdicts],
    )
    gone = {number for (number,) in deleted}
    session.many(
        "UPDATE {t}requests SET verdict = ?, reason = ?, due = NULL WHERE number = ?",
        [(verdict, reason, number) for number, verdict, reason in verdicts if number not in gone],
    )
