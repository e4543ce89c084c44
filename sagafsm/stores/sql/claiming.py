"""How runners share a SQL store: leases, claims, and getting requests to their instances.

A request is `due` until it has been routed. Routing marks its instance, which takes it out of
every later scan, so a backlog of requests costs a poll nothing.
"""

from collections.abc import Sequence

from sagafsm.stores.protocol import HAS_MAIL, Claim, DeadLetter, Posted, Room
from sagafsm.stores.sql.session import POSTED, Session, insert_dead_letters

_ROUTED_AT_ONCE = 2000
_DUE = "FROM {t}instances WHERE saga = ? AND version = ? AND due <= ?"


def has_work(session: Session, rooms: Sequence[Room], now: float) -> bool:
    """A read, so that an idle runner takes no write lock."""
    return bool(
        session.run("SELECT 1 FROM {t}requests WHERE due <= ? ORDER BY due LIMIT 1", now)
        or any(
            session.run(f"SELECT 1 {_DUE} ORDER BY due LIMIT 1", *room.saga, room.until)
            for room in rooms
        )
    )


def claim(
    session: Session, runner: str, rooms: Sequence[Room], now: float
) -> tuple[list[Claim], list[str]]:
    """The instances taken, and the ids of all those whose requests the runner should now see."""
    mine = _route(session, runner, now)
    claims = []
    for room in rooms:
        due = session.run(
            f"SELECT uid, id, saga, version, revision {_DUE} ORDER BY due LIMIT ? {{skip}}",
            *(*room.saga, room.until, room.count),
        )
        claims += [Claim(*found) for found in due]
    if claims:
        session.run(
            "UPDATE {t}instances SET owner = ?, due = NULL WHERE uid {in}",
            *(runner, [each.uid for each in claims]),
        )
    return claims, [*mine, *(each.id for each in claims)]


def pending(session: Session, ids: list[str]) -> list[Posted]:
    found = session.run(
        f"SELECT {POSTED} FROM {{t}}requests WHERE instance {{in}} AND verdict = 'pending'", ids
    )
    return [Posted(*each) for each in sorted(found)]


def _route(session: Session, runner: str, now: float) -> set[str]:
    """Route the new requests, and return the ids of the runner's own instances that have some."""
    unrouted = session.run(
        "SELECT number, instance, sent, expires, uid, owner FROM "
        "(SELECT number, instance, sent, expires FROM {t}requests WHERE due <= ? ORDER BY due "
        f"LIMIT {_ROUTED_AT_ONCE}) AS new LEFT JOIN {{t}}instances ON id = instance",
        now,
    )
    if resting := [uid for *_, uid, owner in unrouted if uid and not owner]:
        marked = session.run(
            f"UPDATE {{t}}instances SET due = {HAS_MAIL} WHERE uid IN (SELECT uid FROM "
            "{t}instances WHERE uid {in} AND owner IS NULL {skip}) RETURNING uid",
            resting,
        )
        uids = {uid for (uid,) in marked}
        _set_due(session, [each[0] for each in unrouted if each[4] in uids], None)
    if orphans := [each for each in unrouted if not each[4]]:
        _put_off(session, orphans, now)
    return {instance for _, instance, *_, owner in unrouted if owner == runner}


def _put_off(
    session: Session, orphans: list[tuple[int, str, float, float, None, None]], now: float
) -> None:
    """Look at a request without an instance less and less often. A claim finds it regardless."""
    later: dict[float, list[int]] = {}
    for number, _, sent, expires, *_ in orphans:
        if expires > now:
            pause = 1.0 if now - sent < 10 else 60.0 if now - sent < 3600 else 3600.0
            later.setdefault(min(now + pause, expires), []).append(number)
    for due, numbers in later.items():
        _set_due(session, numbers, due)
    if expired := [number for number, _, _, expires, *_ in orphans if expires <= now]:
        gone = session.run(
            "DELETE FROM {t}requests WHERE number IN (SELECT number FROM {t}requests "
            "WHERE number {in} AND verdict = 'pending' {skip}) RETURNING instance, kind, body",
            expired,
        )
        reason = "it expired before an instance with this id was started"
        insert_dead_letters(
            session, [DeadLetter(now, kind, reason, body, id) for id, kind, body in gone]
        )


def _set_due(session: Session, numbers: list[int], due: float | None) -> None:
    session.run(
        "UPDATE {t}requests SET due = ? WHERE number IN "
        "(SELECT number FROM {t}requests WHERE number {in} AND due IS NOT NULL {skip})",
        *(due, numbers),
    )


def heartbeat(session: Session, runner: str, lease: float, *, reap: bool) -> int:
    """Ownership is the fence: once an instance is freed, its old owner's commits are refused."""
    session.run(
        "INSERT INTO {t}runners VALUES (?, {clock} + ?) "
        "ON CONFLICT (id) DO UPDATE SET expires = excluded.expires",
        *(runner, lease),
    )
    if not reap:
        return 0
    session.run(
        "DELETE FROM {t}runners WHERE id IN "
        "(SELECT id FROM {t}runners WHERE expires <= {clock} {skip})"
    )
    freed = session.run(
        f"UPDATE {{t}}instances SET owner = NULL, due = {HAS_MAIL} WHERE uid IN "
        "(SELECT uid FROM {t}instances WHERE owner IS NOT NULL "
        "AND owner NOT IN (SELECT id FROM {t}runners) {skip}) RETURNING uid"
    )
    return len(freed)
