"""How runners share a SQL store: leases, claims, and getting requests to their instances.

A request is `due` until it has been routed. Routing marks its instance, which takes it out of
every later scan, so a backlog of requests costs a poll nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sagafsm.stores.protocol import HAS_MAIL, Claim, DeadLetter, Room, SagaKey
from sagafsm.stores.references import reference_in
from sagafsm.stores.rooms import Rooms
from sagafsm.stores.sql import dead_letters, references
from sagafsm.stores.sql.session import Session

FEW_REQUESTS = 32
_SOON_SECONDS = 0.25
"""A claim looks this far ahead. A start can lie there too, because no two clocks quite agree."""
_ROUTED_AT_ONCE = 2000
_DUE = "FROM {t}instances WHERE saga = ? AND version = ? AND due <= ?"
# A damaged time, such as text or NaN, sorts after infinity. Its saga would be found for ever.
# The plus sign keeps SQLite from choosing a plan for that bound, which would read every due row.
_OF_THE_NEXT_SAGA = (
    "FROM {t}instances WHERE due IS NOT NULL AND +due < 1e300 AND (saga, version, due) > "
    "(seen.saga, seen.version, ?) ORDER BY saga, version, due LIMIT 1"
)
# This gives a row for each saga that has something due, with the earliest time. It jumps through
# the index from one saga to the next, so neither a backlog nor a saga without due times costs
# anything. The first few requests that are due follow, each with its instance.
_WORK = f"""
WITH RECURSIVE seen (saga, version, due) AS (
    SELECT CAST('' AS TEXT), 0, CAST(NULL AS DOUBLE PRECISION)
    UNION ALL
    SELECT (SELECT saga {_OF_THE_NEXT_SAGA}), (SELECT version {_OF_THE_NEXT_SAGA}),
        (SELECT due {_OF_THE_NEXT_SAGA}) FROM seen WHERE seen.saga IS NOT NULL
)
SELECT due, saga, version, NULL, NULL, NULL, NULL FROM seen WHERE due <= ?
UNION ALL SELECT NULL, saga, version, number, instance, uid, owned_by FROM
(SELECT number, instance FROM {{t}}requests WHERE due <= ? ORDER BY due LIMIT {FEW_REQUESTS}) AS new
LEFT JOIN {{t}}instances ON id = instance
"""


class Unrouted(NamedTuple):
    """A request that is due, with the uid and the owner of its instance, if that exists."""

    number: int
    instance: str
    sent: float
    expires: float
    uid: str | None
    owner: str | None


class NewRequest(NamedTuple):
    """A request that is due. If its instance does not exist, it has only its number and the id."""

    saga: str
    version: int
    number: int
    instance: str
    uid: str | None
    owner: str | None


class Work(NamedTuple):
    """What a claim would find."""

    requests: list[NewRequest]
    """These are all, if there are fewer than `FEW_REQUESTS`."""
    rooms: list[Room]
    """Those for which an instance is due."""


class Routed(NamedTuple):
    own_ids: set[str]
    """The runner's own instances that have new requests."""
    woken: dict[str, SagaKey]
    """By uid, the sagas of the instances that no runner owns, and that have been made due."""


def find_work(session: Session, rooms: Rooms, now: float, passed_over: list[str]) -> Work:
    """It only reads, so an idle runner takes no write lock."""
    found = session.run(_WORK, math.inf, math.inf, math.inf, rooms.until + _SOON_SECONDS, now)
    earliest = {(saga, version): due for due, saga, version, *_ in found if due is not None}
    candidates = [(room, earliest[room.saga]) for room in rooms.of(earliest)]
    ready = [room for room, due in candidates if due <= room.until]
    rooms.next_due = min((due for _, due in candidates if due > rooms.until), default=None)
    if passed_over:
        others, uids = _other_than(passed_over)
        first_due = f"SELECT 1 {_DUE} {others} ORDER BY due LIMIT 1"
        ready = [room for room in ready if session.run(first_due, *room.saga, room.until, *uids)]
    return Work([NewRequest(*rest) for due, *rest in found if due is None], ready)


def _other_than(uids: list[str]) -> tuple[str, list[object]]:
    """A condition that leaves out these instances, and its values. Mostly there are none."""
    return ("AND NOT uid {in}", [uids]) if uids else ("", [])


def due(session: Session, rooms: Sequence[Room], passed_over: list[str]) -> list[Claim]:
    """Lock the instances that fit into the rooms."""
    return [each for room in rooms for each in _due(session, room, passed_over)]


def _due(session: Session, room: Room, passed_over: list[str]) -> list[Claim]:
    """The instances that are due longest. If not all fit, those that unwind get most places."""
    others, uids = _other_than(passed_over)

    def first(count: int, condition: str = "") -> list[Claim]:
        found = session.run(
            f"SELECT uid, id, saga, version, revision {_DUE} {others} {condition} "
            "ORDER BY due LIMIT ? {skip}",
            *room.saga,
            room.until,
            *uids,
            count,
        )
        return [Claim(*each) for each in found]

    oldest = first(room.count)
    if len(oldest) < room.count:
        return oldest
    unwinding = first(room.count * 3 // 4, "AND status = 'compensating'")
    return list(dict.fromkeys([*unwinding, *oldest]))[: room.count]


def lock_claimable(session: Session, runner: str, uids: list[str]) -> list[Claim]:
    """Lock those of these instances that are free, or are this runner's already."""
    found = session.run(
        "SELECT uid, id, saga, version, revision FROM {t}instances "
        "WHERE uid {in} AND coalesce(owned_by, ?) = ? {skip}",
        uids,
        runner,
        runner,
    )
    return [Claim(*each) for each in found]


def own(session: Session, runner: str, claims: list[Claim]) -> None:
    """Make the runner the owner of instances that this transaction has locked."""
    if claims:
        session.run(
            "UPDATE {t}instances SET owned_by = ?, due = NULL WHERE uid {in}",
            runner,
            [each.uid for each in claims],
        )


def take(session: Session, runner: str, uids: list[str]) -> list[Claim]:
    """Lock and own those of these instances that are free, in one statement.

    A claim need not be on disk. If a crash loses it, the runner's next commit is refused, and
    nothing is sent before that.
    """
    found = session.run(
        "UPDATE {t}instances SET owned_by = ?, due = NULL WHERE uid IN (SELECT uid FROM "
        "{t}instances WHERE uid {in} AND owned_by IS NULL {skip}) AND {unsynced} "
        "RETURNING uid, id, saga, version, revision",
        runner,
        uids,
    )
    return [Claim(*each) for each in found]


def unrouted(session: Session, now: float) -> list[Unrouted]:
    found = session.run(
        "SELECT number, instance, sent, expires, uid, owned_by FROM "
        "(SELECT number, instance, sent, expires FROM {t}requests WHERE due <= ? ORDER BY due "
        f"LIMIT {_ROUTED_AT_ONCE}) AS new LEFT JOIN {{t}}instances ON id = instance",
        now,
    )
    return [Unrouted(*each) for each in found]


def route(session: Session, runner: str, requests: list[Unrouted], now: float) -> Routed:
    """Get new requests on their way to their instances."""
    if held := {each for request in requests if (each := reference_in(request.instance))}:
        requests = _with_calls(session, requests, references.match(session, held))
    unowned = [request for request in requests if request.uid and not request.owner]
    woken = _wake_instances(session, unowned) if unowned else {}
    without_instance = [request for request in requests if not request.uid]
    _put_off(session, [each for each in without_instance if each.expires > now], now)
    if expired := [each for each in without_instance if each.expires <= now]:
        _make_dead_letters(session, expired, now)
    # A request for an owned instance stays due, because its owner may let go before it sees it.
    return Routed({request.instance for request in requests if request.owner == runner}, woken)


def _with_calls(session: Session, requests: list[Unrouted], ids: dict[str, str]) -> list[Unrouted]:
    """The requests as they are once the held replies have been moved to the instances in `ids`."""
    select = "SELECT id, uid, owned_by FROM {t}instances WHERE id {in}"
    found = {row[0]: row for row in session.run(select, list(ids.values()))}
    moved = []
    for request in requests:
        if instance := found.get(ids.get(request.instance)):
            id, uid, owner = instance
            request = request._replace(instance=id, uid=uid, owner=owner)
        moved.append(request)
    return moved


def _wake_instances(session: Session, requests: list[Unrouted]) -> dict[str, SagaKey]:
    """Put the requests' instances first in line. A request whose instance is locked stays due."""
    marked = session.run(
        f"UPDATE {{t}}instances SET due = {HAS_MAIL} WHERE uid IN (SELECT uid FROM "
        "{t}instances WHERE uid {in} AND owned_by IS NULL {skip}) RETURNING uid, saga, version",
        [request.uid for request in requests],
    )
    woken = {uid: (saga, version) for uid, saga, version in marked}
    set_due(session, [request.number for request in requests if request.uid in woken], None)
    return woken


def _put_off(session: Session, requests: list[Unrouted], now: float) -> None:
    """Look less and less often at requests whose instances do not exist yet.

    That delays nothing: the claim of a new instance finds its requests, whenever they are due.
    """
    numbers_by_due: dict[float, list[int]] = {}
    for request in requests:
        due = min(now + _pause_at_age(now - request.sent), request.expires)
        numbers_by_due.setdefault(due, []).append(request.number)
    for due, numbers in numbers_by_due.items():
        set_due(session, numbers, due)


def _pause_at_age(seconds: float) -> float:
    if seconds < 10:
        return 1.0
    if seconds < 3600:
        return 60.0
    return 3600.0


def _make_dead_letters(session: Session, expired: list[Unrouted], now: float) -> None:
    deleted = session.run(
        "DELETE FROM {t}requests WHERE number IN (SELECT number FROM {t}requests "
        "WHERE number {in} AND verdict = 'pending' {skip}) RETURNING instance, kind, body",
        [request.number for request in expired],
    )
    dead_letters.insert(
        session, [DeadLetter(now, kind, _why_expired(id), body, id) for id, kind, body in deleted]
    )


def _why_expired(id: str) -> str:
    if reference_in(id):
        return "it expired before a call gave this reference"
    return "it expired before an instance with this id was started"


def set_due(session: Session, numbers: list[int], due: float | None) -> None:
    session.run(
        "UPDATE {t}requests SET due = ? WHERE number IN "
        "(SELECT number FROM {t}requests WHERE number {in} AND due IS NOT NULL {skip})",
        due,
        numbers,
    )


def renew_lease(session: Session, runner: str, lease: float, *, end_lapsed: bool) -> None:
    session.run(
        "INSERT INTO {t}runners VALUES (?, {clock} + ?) "
        "ON CONFLICT (id) DO UPDATE SET lease_ends = excluded.lease_ends",
        runner,
        lease,
    )
    if end_lapsed:
        session.run(
            "DELETE FROM {t}runners WHERE id IN "
            "(SELECT id FROM {t}runners WHERE lease_ends <= {clock} {skip})"
        )


def free(session: Session, due: float, which: str, *values: object) -> list[str]:
    """Take the instances that meet a condition from their owners, and return their uids.

    One that another transaction has locked is left for the next time.
    """
    freed = session.run(
        "UPDATE {t}instances SET owned_by = NULL, due = ? WHERE uid IN "
        f"(SELECT uid FROM {{t}}instances WHERE {which} {{skip}}) RETURNING uid",
        due,
        *values,
    )
    return [uid for (uid,) in freed]
