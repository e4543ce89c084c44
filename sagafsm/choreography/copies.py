"""Keeps the copies in a peer's or an observer's store up to date with the saga's progress.

Each function runs in the transaction that ends before the event is acknowledged.
"""

import msgspec
from msgspec.structs import astuple, replace

from sagafsm.choreography import events, notes
from sagafsm.choreography.events import Progress
from sagafsm.core import handover
from sagafsm.core.records import ENDED, Head, Page
from sagafsm.storage import rows
from sagafsm.stores.protocol import Effects, Row
from sagafsm.stores.sql.session import ROW, Session
from sagafsm.stores.sql.store import INSERT_ROW
from sagafsm.views import moment


class Follower(msgspec.Struct):
    """A repeated start that this peer turned away, and the peers that have a copy of it."""

    uid: str
    peers: list[str]
    told: int


def locked_row(session: Session, column: str, value: str) -> Row | None:
    found = session.run(f"SELECT {ROW} FROM {{t}}instances WHERE {column} = ? {{lock}}", value)
    return Row(*found[0]) if found else None


def give_up_id(session: Session, row: Row) -> None:
    """Free an id for another instance. The one that had it keeps its history."""
    _set_id(session, row.uid, handover.listed_id(row.id, row.uid))


def _set_id(session: Session, uid: str, id: str) -> None:
    session.run("UPDATE {t}instances SET id = ? WHERE uid = ?", id, uid)


def mirror(session: Session, effects: Effects, peer: str, news: Progress) -> None:
    """Keep the status of a peer's copy up to date, so that `wait` and `purge` work on it."""
    row = locked_row(session, "uid", news.uid) or locked_row(session, "id", news.id)
    _tell_followers(session, effects, peer, news)
    if row is None or not (head := rows.read_head(row.head)).holder:
        return
    if head.phase == "new":
        heard = _news_of_a_start(session, row, head, news)
    else:
        heard = [news] if news.uid == row.uid else []
    for each in heard:
        if each.sequence > head.published_count:
            save_progress(session, row, head, each)
            if handover.has_lost_its_id(head):
                _return_id(session, row)


def _tell_followers(session: Session, effects: Effects, peer: str, news: Progress) -> None:
    """Their peers may have dropped this news, if it came before the start was repeated there."""
    followers = notes.read(session, notes.FOLLOWERS, news.uid, Follower)
    for follower in followers:
        if news.sequence > follower.told:
            theirs = replace(news, uid=follower.uid, history=[])
            effects.outgoing += [events.notice(peer, to, theirs) for to in follower.peers]
    if followers:
        notes.forget(session, notes.FOLLOWERS, news.uid)
    for follower in () if news.status in ENDED else followers:
        told = max(follower.told, news.sequence)
        notes.add(session, notes.FOLLOWERS, news.uid, replace(follower, told=told))


def _news_of_a_start(session: Session, row: Row, head: Head, news: Progress) -> list[Progress]:
    """A start that turns out to be a duplicate follows the instance that had its id.

    Only a peer where they meet can compare their inputs. If they match, its notice gives the start
    the other's time of creation, by which that one's events are known. They may overtake the
    notice.
    """
    if news.uid == row.uid:
        if news.sequence >= head.published_count and news.created != moment(row.created):
            update = "UPDATE {t}instances SET created = ? WHERE uid = ?"
            session.run(update, news.created.timestamp(), row.uid)
        overheard = notes.read(session, notes.OVERHEARD, row.uid, Progress)
        notes.forget(session, notes.OVERHEARD, row.uid)
        return [news, *(each for each in overheard if each.created == news.created)]
    if news.created == moment(row.created):
        return [news]
    if not head.published_count:
        notes.add(session, notes.OVERHEARD, row.uid, news)
    return []


def _return_id(session: Session, loser: Row) -> None:
    """A start that has lost gives its id back to one that it displaced here, which may have won."""
    displaced = session.run(
        f"SELECT {ROW} FROM {{t}}instances WHERE id > ? AND id < ? AND saga = ? {{lock}}",
        *(f"{loser.id} (", f"{loser.id} )", loser.saga),
    )
    for row in (Row(*each) for each in displaced):
        head = rows.read_head(row.head)
        is_its_id = handover.true_id(row.id, row.uid) == loser.id
        if is_its_id and head.phase == "new" and not handover.has_lost_its_id(head):
            give_up_id(session, loser)
            _set_id(session, row.uid, loser.id)
            return


def record(session: Session, news: Progress) -> None:
    """An observer's copy. Its revision is the sequence, so that events may come in any order."""
    if (row := locked_row(session, "uid", news.uid)) is None:
        created = news.created.timestamp()
        row = Row(
            news.uid, news.id, news.saga, news.version, "", "", 0, created, created, "", "null"
        )
        if other := locked_row(session, "id", news.id):
            if other.created <= created:
                give_up_id(session, other)
            else:
                row.id = handover.listed_id(row.id, row.uid)
        session.run(INSERT_ROW, *astuple(row))
    page = rows.text(Page(news.entries(), [], []))
    session.run(
        "INSERT INTO {t}journal VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        row.uid,
        news.sequence,
        page,
    )
    if news.sequence >= row.revision:
        save_progress(
            session, replace(row, revision=news.sequence), Head(news.state, "forward"), news
        )


def save_progress(session: Session, row: Row, head: Head, news: Progress) -> None:
    news.update(head)
    session.run(
        "UPDATE {t}instances SET status = ?, state = ?, revision = ?, updated = ?, head = ? "
        "WHERE uid = ?",
        *(head.status, head.state, row.revision, news.at.timestamp(), rows.text(head), row.uid),
    )
