"""The SQL behind `KeepsLocks`.

No transaction here waits for another, so none can deadlock, and a caller's open one stalls nobody:

- A start or a commit writes only its own instance's rows in `lock_tickets` and `locks`. It adds a
  row to `lock_checks` for each key whose queue it has changed.
- A runner that finds such rows looks at those queues, and grants what it can. Only one runner does
  so at a time, and the others do not wait for it. Nobody else writes `lock_holders`.

A check becomes visible with the change that it is about. So of two changes that race, the one that
commits last is checked with both in sight, and no wake-up is lost.
"""

import math
import time
from collections.abc import Callable, Sequence

from sagafsm.stores.locks import Ahead
from sagafsm.stores.protocol import Post, Row, Ticket
from sagafsm.stores.sql.session import Session

_CHECKS_AT_ONCE = 1000
_FRONT_OFFSET = -(2**62)
"""Added to a ticket's number, it gives a place before all ordinary ones."""
_SHARING_OFFSET = -(2**61)
"""Added to a place at the front, it gives one before all the others there."""
_IDLE_LOOK_SECONDS = 1.0
_UNFINISHED_START_SECONDS = 3600.0

# The uid of the first in the queue of `own.lock_key`. On a connection that commits each statement,
# a ticket is there before its instance, and for ever if the caller dies. The second query passes
# over those. It runs only if the first meets one, because PostgreSQL may read a whole queue for it.
_FIRST = (
    "coalesce((SELECT uid FROM {t}instances WHERE uid = "
    "(SELECT uid FROM {t}locks WHERE lock_key = own.lock_key ORDER BY place LIMIT 1)), "
    "(SELECT uid FROM {t}locks AS queued WHERE lock_key = own.lock_key AND "
    "(SELECT 1 FROM {t}instances WHERE uid = queued.uid) = 1 ORDER BY place LIMIT 1))"
)
_HOLDER = (
    "(SELECT uid FROM {t}locks WHERE lock_key = own.lock_key AND place = "
    "(SELECT place FROM {t}lock_holders WHERE lock_key = own.lock_key))"
)
_GRANT = (
    "(SELECT id FROM {t}instances WHERE uid = own.uid), "
    "(SELECT kind FROM {t}lock_tickets WHERE uid = own.uid), "
    "(SELECT body FROM {t}lock_tickets WHERE uid = own.uid)"
)
_ADD_TICKET = (
    "INSERT INTO {t}lock_tickets (uid, asked, kind, body) VALUES (?, ?, ?, ?) "
    "ON CONFLICT DO NOTHING"
)
_ADD_CHECK = "INSERT INTO {t}lock_checks (lock_key) VALUES (?)"


def create(
    session: Session, ticket: Ticket, now: float, add: Callable[[], Row | None]
) -> Row | None:
    """Queue a new instance, and then `add` it. So it is never there without its place."""
    numbers = session.run(
        f"{_ADD_TICKET} RETURNING number", ticket.uid, now, ticket.kind, ticket.body
    )
    for (number,) in numbers:  # There is none if an earlier try has gone through.
        places = [(key, number, ticket.uid) for key in ticket.keys]
        session.many("INSERT INTO {t}locks VALUES (?, ?, ?)", places)
    if (existing := add()) is None:
        _check(session, ticket.keys)
    elif numbers:
        session.run("DELETE FROM {t}locks WHERE uid = ?", ticket.uid)
        session.run("DELETE FROM {t}lock_tickets WHERE uid = ?", ticket.uid)
    return existing


def write(session: Session, tickets: Sequence[Ticket], now: float) -> None:
    """Give each instance the last of its tickets. One that it has already keeps its place."""
    latest = {each.uid: each for each in tickets}
    stored = dict(session.run("SELECT uid, body FROM {t}lock_tickets WHERE uid {in}", list(latest)))
    asking = [each for each in latest.values() if each.keys]
    joining = [each for each in asking if stored.get(each.uid) != each.body]
    staying = {each.uid for each in asking if stored.get(each.uid) == each.body}
    leaving = [uid for uid in stored if uid not in staying]
    freed = _delete(session, leaving) if leaving else []
    session.many(_ADD_TICKET, [(each.uid, now, each.kind, each.body) for each in joining])
    session.many(
        "INSERT INTO {t}locks SELECT ?, number + ?, uid FROM {t}lock_tickets WHERE uid = ?",
        [
            (key, _FRONT_OFFSET if each.goes_first else 0, each.uid)
            for each in joining
            for key in each.keys
        ],
    )
    _check(session, [*freed, *(key for each in asking for key in each.keys)])


def _delete(session: Session, uids: list[str]) -> list[str]:
    """Take these instances out of their queues, and return the keys."""
    session.run("DELETE FROM {t}lock_tickets WHERE uid {in}", uids)
    keys = session.run("DELETE FROM {t}locks WHERE uid {in} RETURNING lock_key", uids)
    return [key for (key,) in keys]


def _check(session: Session, keys: Sequence[str]) -> None:
    session.many(_ADD_CHECK, [(key,) for key in dict.fromkeys(keys)])


def before_purge(session: Session, uids: list[str]) -> None:
    """A damaged instance can be purged while it has keys, and those behind it must then go on."""
    session.run(
        "INSERT INTO {t}lock_checks (lock_key) SELECT lock_key FROM {t}locks WHERE uid {in}", uids
    )


def forget_unfinished_starts(session: Session, now: float) -> None:
    """Delete old tickets that have no instance. Should one still come, its runner asks again."""
    found = session.run(
        "SELECT uid FROM {t}lock_tickets AS ticket WHERE asked < ? AND "
        "(SELECT 1 FROM {t}instances WHERE uid = ticket.uid) IS NULL {skip}",
        now - _UNFINISHED_START_SECONDS,
    )
    if found:
        _check(session, _delete(session, [uid for (uid,) in found]))


class CheckFinder:
    """Tells a runner whether there are queues to check. Where no lock is used, it seldom looks."""

    def __init__(self) -> None:
        self.are_expected = False
        self._looked_at = -math.inf

    def is_time_to_look(self) -> bool:
        return self.are_expected or time.monotonic() > self._looked_at + _IDLE_LOOK_SECONDS

    def finds_checks(self, session: Session) -> bool:
        found = bool(session.run("SELECT 1 FROM {t}lock_checks ORDER BY number LIMIT 1"))
        self.are_expected, self._looked_at = self.are_expected or found, time.monotonic()
        return found


def grant(session: Session, now: float) -> list[Post]:
    """Give the keys to those whose turn has come, and return the requests that tell them so."""
    # The lock on this one row is the right to grant. Later statements see all earlier grants.
    # A crash that loses a grant loses every later commit too, and brings the checks back.
    if not session.run("SELECT 1 FROM {t}meta WHERE {unsynced} {skip}"):
        return []
    checks = session.run(
        f"SELECT number, lock_key FROM {{t}}lock_checks ORDER BY number LIMIT {_CHECKS_AT_ONCE}"
    )
    one_for_each_key = {key: number for number, key in checks}
    session.run(
        "DELETE FROM {t}lock_holders AS holder WHERE lock_key {in} AND (SELECT 1 FROM {t}locks "
        "WHERE lock_key = holder.lock_key AND place = holder.place) IS NULL",
        list(one_for_each_key),
    )
    firsts = session.run(
        f"SELECT {_FIRST} FROM {{t}}lock_checks AS own WHERE number {{in}} AND "
        "(SELECT 1 FROM {t}lock_holders WHERE lock_key = own.lock_key) IS NULL",
        list(one_for_each_key.values()),
    )
    session.run("DELETE FROM {t}lock_checks WHERE number {in}", [number for number, _ in checks])
    candidates = sorted({uid for (uid,) in firsts if uid})
    posts = _grant_to(session, candidates, now) if candidates else []
    return posts + _share_with_descendants(session, list(one_for_each_key), now)


def _share_with_descendants(session: Session, keys: list[str], now: float) -> list[Post]:
    """A child that undoes a late success need not wait for an ancestor that has its keys.

    It moves before all who wait, so the keys pass to it if that ancestor ends first.
    """
    front = session.run(
        f"SELECT uid, {_HOLDER}, {_GRANT} FROM {{t}}locks AS own "
        "WHERE lock_key {in} AND place < 0",
        keys,
    )
    posts = {
        uid: Post(id, kind, body, now, now, keep=False)
        for uid, holder, id, kind, body in front
        if holder and uid.startswith(f"{holder}-")
    }
    if not posts:
        return []
    # A ticket that is locked is being given up. To wait for that commit could deadlock.
    staying = session.run("SELECT uid FROM {t}lock_tickets WHERE uid {in} {skip}", list(posts))
    session.many(
        "UPDATE {t}locks SET place = place + ? WHERE uid = ? AND place > ?",
        [(_SHARING_OFFSET, uid, _FRONT_OFFSET) for (uid,) in staying],
    )
    return [posts[uid] for (uid,) in staying]


def _grant_to(session: Session, candidates: list[str], now: float) -> list[Post]:
    """One statement reads all that is judged, so a commit in between cannot mix two tickets.

    One that leaves meanwhile is a holder only until its own check, and ignores the request.
    """
    places = session.run(
        f"SELECT uid, lock_key, place, {_FIRST} = uid AND "
        "(SELECT 1 FROM {t}lock_holders WHERE lock_key = own.lock_key) IS NULL, "
        f"{_GRANT} FROM {{t}}locks AS own WHERE uid {{in}}",
        candidates,
    )
    must_wait = {uid for uid, _, _, is_its_turn, *_ in places if not is_its_turn}
    holders, posts = [], {}
    for uid, key, place, _, id, kind, body in places:
        if uid not in must_wait:
            holders.append((key, place))
            posts[uid] = Post(id, kind, body, now, now, keep=False)
    session.many("INSERT INTO {t}lock_holders VALUES (?, ?)", holders)
    return list(posts.values())


def ahead_of(session: Session, uid: str) -> Ahead | None:
    found = session.run(
        f"SELECT (SELECT id FROM {{t}}instances WHERE uid = coalesce({_HOLDER}, {_FIRST}) "
        f"AND uid <> own.uid), lock_key, {_HOLDER} IS NOT NULL FROM {{t}}locks AS own "
        "WHERE uid = ? ORDER BY 3 DESC, lock_key",
        uid,
    )
    return next((Ahead(id, key, bool(holds)) for id, key, holds in found if id), None)
