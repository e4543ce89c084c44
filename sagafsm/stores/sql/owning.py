"""`Owners`: takes and frees instances, each time in one transaction if the database allows.

If it refuses, the same is done in parts. So one row that cannot be written holds up no other.
"""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sagafsm.errors import StoreError
from sagafsm.stores.protocol import HAS_MAIL, Claim, Line
from sagafsm.stores.rooms import Rooms
from sagafsm.stores.sql import claiming, damage, lines
from sagafsm.stores.sql.damage import unless_refused, write_in_parts
from sagafsm.stores.sql.database import Database
from sagafsm.stores.sql.session import Session

_HELD_UP_SECONDS = 3.0
"""What holds a heartbeat up for this long may hold up those of other runners too."""
_OF_A_RUNNER = "owned_by = ? AND NOT uid {in}"
_OF_NO_LIVE_RUNNER = "owned_by IS NOT NULL AND owned_by NOT IN (SELECT id FROM {t}runners)"


class Taken(NamedTuple):
    claims: list[Claim]
    ids_with_requests: set[str]
    """The runner's other instances that have new requests."""
    has_left_work: bool
    """Requests have made instances due that this runner has not taken."""


class Owners:
    """It keeps no reference to the database, which would keep an unused store open."""

    def __init__(self) -> None:
        self.refused = damage.RefusedRows()
        self._seen_requests: set[int] = set()

    def claim(self, database: Database, runner: str, rooms: Rooms) -> Taken:
        now = database.now()
        with unless_refused():
            return self._claim_at_once(database, runner, rooms, now)
        ids = self._route_in_parts(database, runner, now)
        with database.reading() as session:
            claims = claiming.due(session, rooms, self.refused.uids())
        claims = self._own_in_parts(database, runner, [(each.uid, each.id) for each in claims])
        return Taken(claims, ids, has_left_work=False)

    def _claim_at_once(self, database: Database, runner: str, rooms: Rooms, now: float) -> Taken:
        passed_over = self.refused.uids()
        with database.reading() as session:
            work = claiming.find_work(session, rooms, now, passed_over)
        if not (work.rooms or passed_over) and self._need_no_routing(work.requests, rooms):
            return _take_for(work.requests, database, runner)
        if not (work.rooms or work.requests):
            return Taken([], set(), has_left_work=False)
        with database.writing() as session:
            requests = claiming.unrouted(session, now) if work.requests else []
            ids, woken = claiming.route(session, runner, requests, now)
            wanted = dict.fromkeys([*work.rooms, *rooms.of(woken.values())])
            claims = claiming.due(session, list(wanted), passed_over)
            claiming.own(session, runner, claims)
            return Taken(claims, ids, bool(woken.keys() - {each.uid for each in claims}))

    def _need_no_routing(self, requests: list[claiming.NewRequest], rooms: Rooms) -> bool:
        """Whether the free instances of all new requests can be taken at once, as is usual.

        A request that is seen again must be routed. Its instance may have been given back as unfit
        to run, and would otherwise be taken by every poll.
        """
        seen_before, self._seen_requests = self._seen_requests, {each.number for each in requests}
        free = [each for each in requests if not each.owner]
        if len(requests) >= claiming.FEW_REQUESTS:
            return False
        if any(each.uid is None or each.number in seen_before for each in free):
            return False
        counts = Counter((each.saga, each.version) for each in free)
        return sum(counts[room.saga] <= room.count for room in rooms.of(counts)) == len(counts)

    def _route_in_parts(self, database: Database, runner: str, now: float) -> set[str]:
        """A request fails here if its instance cannot be marked, or its dead letter be written."""

        def put_off(request: claiming.Unrouted, error: StoreError) -> None:
            self.refused.report(f"A request for {request.instance!r} has to wait.", error)
            with unless_refused(), database.writing() as session:
                claiming.set_due(session, [request.number], now + damage.PASSED_OVER_SECONDS)

        def route(session: Session, requests: list[claiming.Unrouted]) -> set[str]:
            return claiming.route(session, runner, requests, now).own_ids

        with database.reading() as session:
            requests = claiming.unrouted(session, now)
        return set(write_in_parts(database, requests, route, put_off))

    def _own_in_parts(
        self, database: Database, runner: str, instances: list[tuple[str, str]]
    ) -> list[Claim]:
        """Take those of these uids and ids that no other runner has taken meanwhile."""

        def own(session: Session, part: list[tuple[str, str]]) -> list[Claim]:
            claims = claiming.lock_claimable(session, runner, [uid for uid, _ in part])
            claiming.own(session, runner, claims)
            return claims

        return write_in_parts(database, instances, own, self._pass_over)

    def _pass_over(self, instance: tuple[str, str], error: StoreError) -> None:
        self.refused.pass_over(*instance, error)

    def claim_from_lines(
        self, database: Database, runner: str, counts: Sequence[tuple[Line, int]]
    ) -> list[tuple[Line, Claim]]:
        with unless_refused(), database.writing() as session:
            return self._claim_past_refused(session, runner, counts)
        # Those that are owned already are claimed from their lines like any others.
        for line, count in counts:
            with database.reading() as session:
                front = session.run(
                    "SELECT uid, id FROM {t}lines AS line JOIN {t}instances USING (uid) "
                    "WHERE (line.saga, line.version, participant, kind) = (?, ?, ?, ?) "
                    "AND coalesce(owned_by, ?) = ? ORDER BY since LIMIT ?",
                    *line,
                    runner,
                    runner,
                    count + len(self.refused.uids()),
                )
            self._own_in_parts(database, runner, front)
        with unless_refused(), database.writing() as session:
            return self._claim_past_refused(session, runner, counts)
        return []  # Another refused row has come to the front, and the next poll will find it.

    def _claim_past_refused(
        self, session: Session, runner: str, counts: Sequence[tuple[Line, int]]
    ) -> list[tuple[Line, Claim]]:
        """The refused instances step out of their lines for the claim, and keep their places."""
        if not (passed_over := self.refused.uids()):
            return lines.claim(session, runner, counts)
        columns = f"uid, {lines.LINE}, since"
        places = session.run(
            f"DELETE FROM {{t}}lines WHERE uid {{in}} RETURNING {columns}", passed_over
        )
        claims = lines.claim(session, runner, counts)
        session.many(f"INSERT INTO {{t}}lines ({columns}) VALUES (?, ?, ?, ?, ?, ?)", places)
        return claims

    def release(self, database: Database, runner: str, keep: Collection[str], due: float) -> None:
        with unless_refused(), database.writing() as session:
            claiming.free(session, due, _OF_A_RUNNER, runner, list(keep))
            return
        self._free_in_parts(database, due, _OF_A_RUNNER, runner, list(keep))

    def heartbeat(self, database: Database, runner: str, lease: float, *, reap: bool) -> int:
        """A commit checks the owner, so a runner that was paused cannot write what it has lost."""
        began = time.monotonic()
        with unless_refused(), database.writing() as session:
            reap = reap and time.monotonic() - began < _HELD_UP_SECONDS
            claiming.renew_lease(session, runner, lease, end_lapsed=reap)
            return len(claiming.free(session, HAS_MAIL, _OF_NO_LIVE_RUNNER)) if reap else 0
        with database.writing() as session:
            claiming.renew_lease(session, runner, lease, end_lapsed=reap)
        return self._free_in_parts(database, HAS_MAIL, _OF_NO_LIVE_RUNNER) if reap else 0

    def _free_in_parts(self, database: Database, due: float, which: str, *values: object) -> int:
        def free(session: Session, part: list[tuple[str, str]]) -> list[str]:
            uids = [uid for uid, _ in part]
            return claiming.free(session, due, f"{which} AND uid {{in}}", *values, uids)

        with database.reading() as session:
            owned = session.run(f"SELECT uid, id FROM {{t}}instances WHERE {which}", *values)
        return len(write_in_parts(database, owned, free, self._pass_over))


def _take_for(requests: list[claiming.NewRequest], database: Database, runner: str) -> Taken:
    """The requests stay due until they are judged, as any for an instance with an owner do."""
    claims = []
    if uids := [each.uid for each in requests if each.uid and not each.owner]:
        with database.writing_one_statement() as session:
            claims = claiming.take(session, runner, uids)
    ids = {each.instance for each in requests if each.owner == runner}
    return Taken(claims, ids, has_left_work=False)
