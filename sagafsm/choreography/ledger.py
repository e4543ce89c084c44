"""What a peer or an observer writes to its store when an event arrives.

Each function runs in the transaction that ends before the event is acknowledged.
"""

import msgspec
from msgspec.structs import astuple, replace

from sagafsm import codec
from sagafsm.choreography import events
from sagafsm.choreography.events import Baton, Forwarded, Part, Progress
from sagafsm.core import keys
from sagafsm.core.records import Head, Page
from sagafsm.errors import BadData, StoreError
from sagafsm.messages import Cause
from sagafsm.runtime import rows
from sagafsm.stores import Store
from sagafsm.stores.protocol import HAS_MAIL, Effects, Row
from sagafsm.stores.session import ROW, Session
from sagafsm.stores.sql import INSERT_ROW, SqlStore
from sagafsm.views import moment

_LAST_WORD = 2**31 - 1
_FORWARDED_TTL = 30 * 86400.0
_OVERHEARD = "FROM {t}parts WHERE uid = ? AND revision = 0"
"""No handover has revision 0, so news that waits for a start's verdict is kept there."""


def dedicate(store: Store, role: str) -> SqlStore:
    """A store serves one peer, as another would take its copies for instances of its own."""
    if not isinstance(store, SqlStore):
        raise StoreError("Choreography needs a SQLite or a PostgreSQL store.")
    with store.writing() as session:
        session.run(
            "INSERT INTO {t}peer SELECT 1, ? WHERE NOT EXISTS (SELECT 1 FROM {t}definitions) "
            "ON CONFLICT DO NOTHING",
            role,
        )
        (taken,), *_ = session.run("SELECT name FROM {t}peer") or [("a runner",)]
    if taken != role:
        raise StoreError(f"The store {store.name} belongs to {taken}; give {role} one of its own.")
    return store


def _row(session: Session, column: str, value: str) -> Row | None:
    found = session.run(f"SELECT {ROW} FROM {{t}}instances WHERE {column} = ? {{lock}}", value)
    return Row(*found[0]) if found else None


def take_over(session: Session, effects: Effects, peer: str, part: Part) -> None:
    """The record of what was received outlasts a purge, so a duplicate never runs again."""
    (latest,), *_ = session.run(
        "INSERT INTO {t}received VALUES (?, 0) "
        "ON CONFLICT (uid) DO UPDATE SET uid = excluded.uid RETURNING revision",
        part.uid,
    )
    if latest >= part.revision or (text := _joined(session, part)) is None:
        return
    baton, head = events.read_baton(part, text)
    head.holder = None
    row = replace(baton.row, head=rows.text(head), due=HAS_MAIL, owner=None)
    if baton.base:
        _continue(session, baton, row)
    else:
        # Another process can take the id between the look and the insert: then look again.
        while is_wanted := _make_way(session, effects, peer, baton, head):
            if session.run(f"{INSERT_ROW} RETURNING uid", *astuple(row)):
                break
        if not is_wanted:
            baton.pages = []
    session.many(
        "INSERT INTO {t}journal VALUES (?, ?, ?)",
        [(row.uid, number, page) for number, page in enumerate(baton.pages, baton.base + 1)],
    )
    session.run("UPDATE {t}received SET revision = ? WHERE uid = ?", row.revision, row.uid)


def _joined(session: Session, part: Part) -> str | None:
    if part.count == 1:
        return part.text
    whole, where = (part.uid, part.revision), "FROM {t}parts WHERE uid = ? AND revision = ?"
    insert = "INSERT INTO {t}parts VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    session.run(insert, *whole, part.number, part.text)
    if session.run(f"SELECT count(*) {where}", *whole)[0][0] < part.count:
        return None
    return "".join(
        text for _, text in sorted(session.run(f"DELETE {where} RETURNING part, body", *whole))
    )


def _continue(session: Session, baton: Baton, row: Row) -> None:
    if not session.run(
        "UPDATE {t}instances SET status = ?, state = ?, revision = ?, updated = ?, head = ?, "
        "data = ?, due = ?, owner = NULL WHERE uid = ? AND revision = ? RETURNING uid",
        *(row.status, row.state, row.revision, row.updated, row.head, row.data, row.due),
        *(row.uid, baton.base),
    ):
        raise BadData(f"unmatched: '{row.id}' came back, but this store no longer has its past")


def _make_way(session: Session, effects: Effects, peer: str, baton: Baton, head: Head) -> bool:
    """Deal with another instance under the same id. False if the newcomer is the duplicate."""
    row = baton.row
    if _row(session, "uid", row.uid):
        raise BadData(f"unmatched: '{row.id}' arrived as new, but this store has it")
    if (other := _row(session, "id", row.id)) is None:
        return True
    other_head = rows.read_head(other.head)
    if head.phase == "new":
        holder = other_head.holder or peer
        news = events.progress(replace(other, uid=row.uid), other_head, holder, [], other_head.told)
        if other.saga != row.saga or not codec.same(other.input, row.input):
            lost = Head(head.state, status="abandoned", cause=Cause(None, "id_in_use"))
            news = events.progress(row, lost, peer, [], _LAST_WORD)
        effects.outgoing.append(events.notice(peer, baton.sender, news))
        return False
    if other_head.phase == "new" and other.saga == row.saga and codec.same(other.input, row.input):
        session.run("DELETE FROM {t}instances WHERE uid = ?", other.uid)
        session.run("DELETE FROM {t}journal WHERE uid = ?", other.uid)
    else:
        _retire_id(session, other)
    session.run(f"DELETE {_OVERHEARD}", other.uid)
    return True


def _retire_id(session: Session, row: Row) -> None:
    """The id was purged where instances begin, and used again. The old one keeps its history."""
    session.run("UPDATE {t}instances SET id = ? WHERE uid = ?", f"{row.id} ({row.uid})", row.uid)


def take_answer(session: Session, effects: Effects, forwarded: Forwarded, now: float) -> None:
    """It may be here ahead of its instance, or find that this store has retired its id."""
    uid = (keys.split_key(str(forwarded.answer.call)) or ("",))[0]
    (id,), *_ = session.run("SELECT id FROM {t}instances WHERE uid = ?", uid) or [(forwarded.id,)]
    post = rows.post_of(id, forwarded.answer, now, keep=False)
    effects.posts.append(replace(post, expires=now + _FORWARDED_TTL))


def mirror(session: Session, news: Progress) -> None:
    """Keep the status of a peer's copy up to date, so that `wait` and `purge` work on it."""
    row = _row(session, "uid", news.uid) or _row(session, "id", news.id)
    if row is None or not (head := rows.read_head(row.head)).holder:
        return
    if head.phase == "new":
        heard = _news_of_a_start(session, row, head, news)
    else:
        heard = [news] if news.uid == row.uid else []
    for each in heard:
        if each.sequence > head.told:
            _save_progress(session, row, head, each)


def _news_of_a_start(session: Session, row: Row, head: Head, news: Progress) -> list[Progress]:
    """A start that turns out to be a duplicate follows the instance that had its id.

    Only the first peer can compare their inputs. If they match, its notice gives the start the
    other's time of creation, by which that one's events are known. They may overtake the notice.
    """
    if news.uid == row.uid:
        if news.created != moment(row.created):
            update = "UPDATE {t}instances SET created = ? WHERE uid = ?"
            session.run(update, news.created.timestamp(), row.uid)
        kept = session.run(f"DELETE {_OVERHEARD} RETURNING body", row.uid)
        overheard = (msgspec.json.decode(body, type=Progress) for (body,) in kept)
        return [news, *(each for each in overheard if each.created == news.created)]
    if news.created == moment(row.created):
        return [news]
    if not head.told:
        session.run(
            f"INSERT INTO {{t}}parts SELECT ?, 0, count(*), ? {_OVERHEARD}",
            *(row.uid, rows.text(news), row.uid),
        )
    return []


def record(session: Session, news: Progress) -> None:
    """An observer's copy. Its revision is the sequence, so that events may come in any order."""
    if (row := _row(session, "uid", news.uid)) is None:
        created = news.created.timestamp()
        row = Row(
            news.uid, news.id, news.saga, news.version, "", "", 0, created, created, "", "null"
        )
        if other := _row(session, "id", news.id):
            if other.created <= created:
                _retire_id(session, other)
            else:
                row.id = f"{row.id} ({row.uid})"
        session.run(INSERT_ROW, *astuple(row))
    page = rows.text(Page(news.entries(), [], []))
    session.run(
        "INSERT INTO {t}journal VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        row.uid,
        news.sequence,
        page,
    )
    if news.sequence >= row.revision:
        _save_progress(
            session, replace(row, revision=news.sequence), Head(news.state, "forward"), news
        )


def _save_progress(session: Session, row: Row, head: Head, news: Progress) -> None:
    news.update(head)
    session.run(
        "UPDATE {t}instances SET status = ?, state = ?, revision = ?, updated = ?, head = ? "
        "WHERE uid = ?",
        *(head.status, head.state, row.revision, news.at.timestamp(), rows.text(head), row.uid),
    )
