"""A runner's one conversation with its store: commit what is ready, claim what is due, renew.

These never overlap, so a request is saved as judged before it could be read again.
"""

import asyncio
import logging
import math
import time
from collections.abc import Mapping

from sagafsm.client.settled import SETTLED, settled_rows
from sagafsm.core import keys
from sagafsm.core.fit import lacks
from sagafsm.core.machine import Machine
from sagafsm.errors import SagaError, UnknownInstance
from sagafsm.messages import frames_of
from sagafsm.runtime.families import FamilyNews, in_time_order
from sagafsm.runtime.holding import Flight, Held, Lane, Unsaved
from sagafsm.runtime.persistence import Persistence
from sagafsm.runtime.reporting import Reporter
from sagafsm.runtime.waiters import Waiters, fail_all
from sagafsm.runtime.workbench import NOBODY, Saving, Stray, Workbench
from sagafsm.storage import rows
from sagafsm.stores.overlap import Server
from sagafsm.stores.protocol import (
    HAS_MAIL,
    Change,
    Claim,
    DeadLetter,
    Effects,
    Posted,
    Room,
    Row,
    SagaKey,
    Store,
)

log = logging.getLogger("sagafsm.runner")

_QUICKEST_POLL, _SLOWEST_POLL = 0.005, 0.2
_SET_ASIDE_SECONDS = 3.0
"""An instance that this runner cannot run is offered again after this, perhaps to another."""
_SURVEY_SECONDS = 60.0
STOPPED = "The runner has stopped. What was committed goes on with the next one."


class Pump:
    def __init__(
        self,
        runner: str,
        store: Store,
        lanes: Mapping[SagaKey, Lane],
        lease: float,
        reporter: Reporter,
        bench: Workbench,
    ) -> None:
        self._runner, self._store, self.lanes, self._lease = runner, store, lanes, lease
        self._reporter = reporter
        self._loop = asyncio.get_running_loop()
        self.bench, self._work = bench, bench.has_work
        self.waiters = Waiters()
        self.dead_letters: list[tuple[DeadLetter, asyncio.Future[None]]] = []
        self.is_closing = False
        self._unanswered: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._poll_at = self._beat_at = self._survey_at = self._renewed = 0.0
        self._overlaps = isinstance(store, Server)
        self._shortcut = store.shortcut() if isinstance(store, Server) else None
        self._persistence = Persistence()
        self._persist = self._persistence.run
        self._poll_pause = _QUICKEST_POLL
        self._warned: set[object] = set()
        self._pivots: list[Flight] = []
        """Committed attempts that go out after the next poll."""
        self._has_put_off = False
        """Instances were claimed and not taken up, and are to be claimed again at once."""

    def wake(self) -> None:
        self._work.set()

    def poll_soon(self) -> None:
        self._poll_at = 0.0
        self._work.set()

    async def run(self) -> None:
        bench = self.bench
        try:
            while not self.is_closing or bench.dirty or bench.strays or self.dead_letters:
                self._work.clear()
                if bench.dirty or bench.strays or self.dead_letters:
                    await self._commit()
                if self._loop.time() >= self._beat_at:
                    await self.heartbeat()
                    await self._notice_purges()
                if (bench.due or self._loop.time() >= self._poll_at) and not self.is_closing:
                    await self._poll()
                if not self._work.is_set() and not self.is_closing:
                    await self._rest()
        except Exception as error:  # Its host may serve on for days before it leaves the block.
            log.critical("The runner has stopped: %s\n%s", type(error).__name__, frames_of(error))
            raise
        finally:
            if self._timer:
                self._timer.cancel()
            if self._shortcut:
                self._shortcut.close()
            self._fail_all_who_wait()

    async def _rest(self) -> None:
        until = min(self._poll_at, self._beat_at)
        if self._timer is None or self._timer.when() != until:
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_at(until, self._ring)
        await self._work.wait()

    def _ring(self) -> None:
        self._timer = None
        self._work.set()

    async def _commit(self) -> None:
        bench, store = self.bench, self._store
        # A server can write one half of the instances while the other half's calls are made.
        savings = bench.take_changes(in_halves=self._overlaps)
        strays, letters = bench.strays, self.dead_letters
        bench.strays, self.dead_letters = [], []
        changes = [saving[2] for saving in savings]

        def write() -> set[str]:
            effects = Effects(dead_letters=[letter for letter, _ in letters])
            if strays:
                _address(store, strays, effects)
            return self._write(changes, effects)

        waiting = [future for _, future in (*strays, *letters) if future]
        try:
            is_lone = len(changes) == 1 and not (changes[0].effects or strays or letters)
            if is_lone and self._shortcut and await self._shortcut.commit(self._runner, changes[0]):
                refused = set()
            else:
                refused = await self._persist(write, head_start=self._overlaps and len(changes) > 1)
        except asyncio.CancelledError:
            self._unanswered += waiting + [f for each in savings for f in each[1].futures()]
            raise
        for saving in savings:
            if refused and saving[2].row.uid in refused:
                self._refused(saving)
            else:
                self._saved(saving)
        if letters:
            log.warning("A message became a dead letter; see `sagafsm list --dead-letters`.")
        for future in waiting:
            if not future.done():
                future.set_result(None)
        if strays:
            self._poll_at = 0.0

    def _write(self, changes: list[Change], effects: Effects) -> set[str]:
        return self._store.commit(self._runner, changes, effects)

    def _saved(self, saving: Saving) -> None:
        held, unsaved, change, history, data = saving
        row, lane = change.row, held.lane
        for flight in unsaved.flights:
            if self._needs_a_poll_first(flight):
                self._pivots.append(flight)
                self._poll_at = 0.0
            else:
                self.bench.dispatcher.submit(flight)
        self._reporter.committed(row, history)
        for _, future in unsaved.answers:
            if future and not future.done():
                future.set_result(None)
        row.data = data
        if unsaved.started and not unsaved.started.done():
            unsaved.started.set_result(row)
        if row.status in SETTLED:
            self.waiters.settle(row)
        if change.effects and (change.effects.spawns or change.effects.posts):
            self._poll_at = 0.0
        if row.owner is None:
            if row.status not in SETTLED:
                self.bench.keep_resting(held)
            if lane.has_backlog:
                if lane.held <= lane.capacity * 3 // 4:
                    self._poll_at = 0.0
            elif row.due is not None:
                self._poll_at = min(self._poll_at, self._loop.time() + row.due - self._store.now())

    def _needs_a_poll_first(self, flight: Flight) -> bool:
        """Whether this is a pivot's first attempt, which a cancel in the store could still stop."""
        command = flight.command
        step = flight.lane.definition.named.get(command.declaration)
        if step is None or not step.pivot or command.attempt > 1:
            return False
        return self._store.now() - self.bench.polled > _QUICKEST_POLL

    def _refused(self, saving: Saving) -> None:
        held, unsaved, change, *_ = saving
        if unsaved.started is None:
            log.warning("%s %r was taken over by another runner.", change.row.saga, change.row.id)
        elif not unsaved.started.done():
            unsaved.started.set_result(None)
        self.bench.drop(held, unsaved)

    async def heartbeat(self) -> None:
        store, runner, now = self._store, self._runner, self._loop.time()
        tries = 0

        def renew() -> int:
            # After an outage the others were cut off too: give them time to renew their leases.
            nonlocal tries
            tries += 1
            calm = time.monotonic() - self._persistence.recovered > self._lease / 3
            return store.heartbeat(runner, self._lease, reap=calm and tries == 1)

        if await self._persist(renew):
            self._poll_at = 0.0
        if self._loop.time() - self._renewed > self._lease:
            # Others may have taken over meanwhile. A commit tells which instances are still ours.
            for held in self.bench.held.values():
                self.bench.touch(held)
        self._renewed, self._beat_at = now, self._loop.time() + self._lease / 5
        if now >= self._survey_at:
            self._survey_at = now + _SURVEY_SECONDS
            for name, version, status in await self._persist(lambda: store.counts(live=True)):
                if status != "abandoned" and (name, version) not in self.lanes:
                    self._warn_once(
                        f"The store has live instances of saga '{name}' version {version}, which "
                        "this runner does not have. They wait for a runner that does."
                    )

    async def _notice_purges(self) -> None:
        """Between two polls, an instance can end at another runner and be purged."""
        if not self.waiters.by_id:
            return
        here = {held.machine.id for held in (*self.bench.held.values(), *self.bench.dirty)}
        if asked := self.waiters.to_ask_about(here):
            found = await self._persist(lambda: self._store.rows(asked))
            for id in asked.keys() - {row.id for row in found}:
                fail_all(asked[id], UnknownInstance(f"Instance '{id}' has ended and was purged."))

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)

    def _rooms(self) -> list[Room]:
        """A full lane still makes room for instances that have mail, such as a cancel."""
        now, rooms = self._store.now(), []
        for key, lane in self.lanes.items() if self.bench.reach is not NOBODY else ():
            if lane.held < lane.capacity:
                rooms.append(Room(key, lane.capacity - lane.held, now))
            elif lane.held < 2 * lane.capacity:
                rooms.append(Room(key, 2 * lane.capacity - lane.held, HAS_MAIL))
        return rooms

    async def _poll(self) -> None:
        bench, store, runner = self.bench, self._store, self._runner
        self._poll_at = math.inf
        rooms, owned = self._rooms(), list(bench.held)
        dropped, bench.has_dropped = bench.has_dropped, False
        asked = self.waiters.to_ask_about({held.machine.id for held in bench.held.values()})
        due, bench.due = bench.due, set()
        due_ids = {held.machine.id for held in due}
        put_off, self._has_put_off = self._has_put_off, False
        tries = 0

        def read() -> tuple[list[Claim], list[Posted], list[tuple[Row, list[str]]], list[Row]]:
            nonlocal tries
            tries += 1
            if dropped or tries > 1:  # A claim that seemed to fail may have gone through.
                store.release(runner, owned, store.now() + _SET_ASIDE_SECONDS * (tries == 1))
            elif put_off:
                store.release(runner, owned, HAS_MAIL)
            bench.polled = store.now()
            claims, requests = store.claim(runner, rooms)
            # Behind a backlog of requests, `claim` may not have got to theirs yet.
            for id in due_ids - {posted.instance for posted in requests}:
                requests += [each for each in store.requests(id) if each.verdict == "pending"]
            known = {c.uid: kept[0] for c in claims if (kept := bench.resting.get(c.uid))}
            missing = [c.uid for c in claims if known.get(c.uid) != c.revision]
            loaded = store.load(missing, known) if missing else []
            return claims, requests, loaded, settled_rows(store, asked) if asked else []

        claims, requests, loaded, settled = await self._persist(read)
        for row in settled:
            for future in asked[row.id]:
                if not future.done():
                    future.set_result(row)
        self._take_up(claims, requests, loaded, due)
        pivots, self._pivots = self._pivots, []
        for flight in pivots:
            bench.dispatcher.submit(flight)
        for room in rooms:
            taken = sum((claim.saga, claim.version) == room.saga for claim in claims)
            self.lanes[room.saga].has_backlog = taken == room.count or room.until == HAS_MAIL
        found = claims or requests or settled
        self._poll_pause = _QUICKEST_POLL if found else min(self._poll_pause * 1.5, _SLOWEST_POLL)
        self._poll_at = min(self._poll_at, self._loop.time() + self._poll_pause)

    def _take_up(
        self,
        claims: list[Claim],
        requests: list[Posted],
        loaded: list[tuple[Row, list[str]]],
        due: set[Held],
    ) -> None:
        bench = self.bench
        mail: dict[str, list[Posted]] = {}
        for request in requests:
            mail.setdefault(request.instance, []).append(request)
        stored = {row.uid: (row, pages) for row, pages in loaded}
        claimed = set()
        for claim in claims:
            lane = self.lanes[claim.saga, claim.version]
            try:
                machine = self._machine(lane, claim, stored.get(claim.uid))
                if machine.head.holder:
                    self._pass_on(claim, machine, mail.pop(claim.id, []))
                    continue
            except Exception as error:
                why = error if isinstance(error, SagaError) else type(error).__name__
                self._warn_once(f"Instances of saga '{claim.saga}' are left untouched: {why}.")
                bench.has_dropped = True
                continue
            if stale := bench.held.get(claim.uid):  # Our own lease had run out.
                bench.drop(stale, Unsaved())
            bench.hold(Held(lane, machine, claim.revision))
            claimed.add(claim.uid)
        ready = [
            held
            for held in (bench.held.values() if claims or mail or due else ())
            if held.machine.uid in claimed
            or held in due
            or (held.machine.id in mail and held.revision)
        ]
        news = FamilyNews()
        for held in sorted(ready, key=lambda held: -keys.depth(held.machine.uid)):
            is_claimed, posted = held.machine.uid in claimed, mail.get(held.machine.id, [])
            if is_claimed and news.should_wait(held.machine, posted, bench.polled):
                bench.drop(held, Unsaved())
                self._has_put_off, self._poll_at = True, 0.0
                continue
            bench.catch_up(held, in_time_order(posted), is_claimed=is_claimed)
            if held.machine.head.parent and held.unsaved and held.unsaved.effects:
                news.add(held.machine, held.unsaved.effects.posts)

    def _machine(self, lane: Lane, claim: Claim, stored: tuple[Row, list[str]] | None) -> Machine:
        """From the store or, if it rested here, from what has been added since."""
        if kept := self.bench.take_resting(claim.uid):
            machine = kept[1]
            if stored:
                machine.head = rows.read_head(stored[0].head)
                machine.restore(map(rows.read_page, stored[1]))
            return machine
        assert stored is not None
        machine = rows.machine_of(*stored)
        if missing := lacks(lane.definition, machine):
            raise SagaError(f"the definition lacks {', '.join(sorted(missing))}")
        return machine

    def _pass_on(self, claim: Claim, machine: Machine, requests: list[Posted]) -> None:
        raise SagaError("they are copies in a peer's or an observer's store")

    def _fail_all_who_wait(self) -> None:
        bench = self.bench
        futures = [f for held in bench.dirty if held.unsaved for f in held.unsaved.futures()]
        futures += [future for _, future in (*bench.strays, *self.dead_letters) if future]
        for future in (*futures, *self._unanswered):
            if not future.done():
                future.set_exception(SagaError(STOPPED))
        self.waiters.fail(SagaError(STOPPED))


def _address(store: Store, strays: list[Stray], effects: Effects) -> None:
    """Turn answers by key into requests for their instances."""
    now = store.now()
    uids = [(keys.split_key(str(answer.call)) or ("",))[0] for answer, _ in strays]
    ids = store.ids(set(uids))
    for uid, (answer, _) in zip(uids, strays, strict=True):
        if uid in ids:
            effects.posts.append(rows.post_of(ids[uid], answer, now, keep=False))
        else:
            reason = "no instance has a call with this key"
            effects.dead_letters.append(DeadLetter(now, "reply", reason, rows.text(answer)))
