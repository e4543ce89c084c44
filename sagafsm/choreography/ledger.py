"""What a peer writes to its store when an instance, or an answer for one, arrives.

`sagafsm.core.handover` decides between instances that have the same id. This carries that out.
"""

from msgspec.structs import astuple, replace

from sagafsm.choreography import copies, events, notes
from sagafsm.choreography.copies import Follower, locked_row
from sagafsm.choreography.directory import Directory
from sagafsm.choreography.events import Baton, Forwarded, Part, Progress
from sagafsm.core import handover, keys
from sagafsm.core.causes import StoredCause
from sagafsm.core.handover import Contender
from sagafsm.core.records import ENDED, Head
from sagafsm.errors import BadData, StoreError
from sagafsm.storage import rows
from sagafsm.stores import Store
from sagafsm.stores.protocol import HAS_MAIL, Effects, Row
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.store import INSERT_ROW, SqlStore

_LAST_WORD = 2**31 - 1
"""The sequence of news that no other news may replace."""
_FORWARDED_TTL = 30 * 86400.0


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


class Ledger:
    """One peer's store, for the transaction that ends before an event is acknowledged."""

    def __init__(self, session: Session, effects: Effects, peer: str, directory: Directory) -> None:
        self._session, self._effects = session, effects
        self._peer, self._directory = peer, directory

    def take_over(self, part: Part) -> None:
        """The record of what was received outlasts a purge, so a duplicate never runs again."""
        (latest,), *_ = self._session.run(
            "INSERT INTO {t}received VALUES (?, 0) "
            "ON CONFLICT (uid) DO UPDATE SET uid = excluded.uid RETURNING revision",
            part.uid,
        )
        if latest >= part.revision or (text := _joined(self._session, part)) is None:
            return
        baton, head = events.read_baton(part, text)
        head.holder = None
        row = replace(baton.row, head=rows.text(head), due=HAS_MAIL, owner=None)
        if baton.route:
            self._pass_through(baton, row, head)
        elif not (baton.base and self._continue(baton, row)):
            if len(baton.past) < baton.base:
                raise BadData(
                    f"unmatched: '{row.id}' came back, but this store no longer has its past"
                )
            self._admit(row, head, [*baton.past, *baton.pages])
        update = "UPDATE {t}received SET revision = ? WHERE uid = ?"
        self._session.run(update, baton.row.revision, row.uid)

    def _continue(self, baton: Baton, row: Row) -> bool:
        """Bring this peer's copy up to date. False if there is none, as after a purge."""
        has_copy = self._session.run(
            "UPDATE {t}instances SET status = ?, state = ?, revision = ?, updated = ?, head = ?, "
            "data = ?, due = ?, owner = NULL WHERE uid = ? AND revision = ? RETURNING uid",
            *(row.status, row.state, row.revision, row.updated, row.head, row.data, row.due),
            *(row.uid, baton.base),
        )
        if has_copy:
            self._add_pages(row.uid, baton.pages, after=baton.base)
        return bool(has_copy)

    def _pass_through(self, baton: Baton, row: Row, head: Head) -> None:
        """Take a start through this stop of its route. That needs no definition of its version."""
        assert baton.route is not None
        known, seen = self._directory.known(row.saga), head.peer_revisions or {}
        stop = handover.stop_at(self._peer, baton.route, known, seen)
        self._directory.learn(self._session, row.saga, stop.route or baton.route)
        row.revision += 1
        seen = seen | {self._peer: row.revision} if stop.claims else seen
        leaving = replace(head, holder=stop.goes_to, peer_revisions=seen)
        row.head = rows.text(leaving)
        pending = "SELECT 1 FROM {t}requests WHERE instance = ? AND verdict = 'pending'"
        if stop.goes_to and not self._session.run(pending, row.id):
            # No runner here may have its version, and a copy that stays due cannot be purged.
            row.due = None
        onward = events.baton_of_a_start(self._peer, row, stop.route)
        if stop.claims and not self._admit(row, head, onward.pages):
            return
        if stop.goes_to:
            self._effects.outgoing += events.handover(onward, stop.goes_to, leaving)

    def _admit(self, row: Row, head: Head, pages: list[str]) -> bool:
        """Store a whole instance, whose `head` is as it arrived. False if it is turned away."""
        own = locked_row(self._session, "uid", row.uid)
        if own and rows.read_head(own.head).phase != "new":
            raise BadData(f"unmatched: '{row.id}' arrived as new, but this store has it")
        newcomer = Contender(row.saga, row.input, head)
        while True:
            other = locked_row(self._session, "id", row.id)
            if other and other.uid != row.uid:
                resident = Contender(other.saga, other.input, rows.read_head(other.head))
                ruling = handover.contest(self._peer, resident, newcomer)
                if ruling == "turn_away":
                    self._turn_away(row, newcomer, other, resident)
                    return False
                if ruling == "displace":
                    self._displace(other, resident, row, newcomer)
                else:
                    row = replace(row, id=handover.listed_id(row.id, row.uid))
            if own:
                self._delete(own)
            # Another process can take the id between the look and the insert: then look again.
            if self._session.run(f"{INSERT_ROW} RETURNING uid", *astuple(row)):
                self._add_pages(row.uid, pages, after=0)
                return True

    def _turn_away(self, row: Row, loser: Contender, winning: Row, winner: Contender) -> Progress:
        """Tell the peers that have a copy of a start that it will not run, and return that news."""
        peers = list(loser.head.peer_revisions or ())
        if handover.is_same_start(loser, winner):
            holder, told = winner.head.holder or self._peer, winner.head.published_count
            news = replace(events.progress(winning, winner.head, holder, [], told), uid=row.uid)
            if news.status not in ENDED:
                follower = Follower(row.uid, peers, told)
                notes.add(self._session, notes.FOLLOWERS, winning.uid, follower)
        else:
            lost = Head(row.state, status="abandoned", cause=StoredCause(None, handover.ID_IN_USE))
            news = events.progress(row, lost, self._peer, [], _LAST_WORD)
        self._effects.outgoing += [events.notice(self._peer, to, news) for to in peers]
        return news

    def _displace(self, row: Row, resident: Contender, winning: Row, winner: Contender) -> None:
        is_a_start = resident.head.phase == "new"
        if is_a_start and not resident.head.holder:
            # It has not set out, so no other peer will judge it. Freeing it stops its runner too.
            resident.head.peer_revisions = (resident.head.peer_revisions or {}) | {self._peer: 0}
            news = self._turn_away(row, resident, winning, winner)
            copies.save_progress(self._session, row, resident.head, news)
            free = "UPDATE {t}instances SET owner = NULL, due = NULL WHERE uid = ?"
            self._session.run(free, row.uid)
        if is_a_start and handover.is_same_start(resident, winner):
            self._delete(row)
        else:
            copies.give_up_id(self._session, row)

    def _delete(self, start: Row) -> None:
        self._session.run("DELETE FROM {t}instances WHERE uid = ?", start.uid)
        self._session.run("DELETE FROM {t}journal WHERE uid = ?", start.uid)
        notes.forget(self._session, notes.OVERHEARD, start.uid)

    def _add_pages(self, uid: str, pages: list[str], *, after: int) -> None:
        self._session.many(
            "INSERT INTO {t}journal VALUES (?, ?, ?)",
            [(uid, number, page) for number, page in enumerate(pages, after + 1)],
        )

    def take_answer(self, forwarded: Forwarded, now: float) -> None:
        """It may be here ahead of its instance, or find that this store lists it by another id."""
        uid = (keys.split_key(str(forwarded.answer.call)) or (forwarded.uid or "",))[0]
        found = self._session.run("SELECT id FROM {t}instances WHERE uid = ?", uid)
        sent = min(now, forwarded.sent or now)
        id = found[0][0] if found else forwarded.id
        post = rows.post_of(id, forwarded.answer, sent, keep=False)
        self._effects.posts.append(replace(post, expires=now + _FORWARDED_TTL))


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
