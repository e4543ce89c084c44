"""Reads the store for what others have put there: due instances, requests and endings."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Collection, Mapping

from sagafsm.client.settled import settled_rows
from sagafsm.errors import UnknownInstance
from sagafsm.runtime import pasts
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.inflight import Attempt, SagaQuota
from sagafsm.runtime.intake import Found, Intake
from sagafsm.runtime.lines import Lines, Wanted
from sagafsm.runtime.loading import average_bytes, count_that_fits, load
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.progress import LongCalls
from sagafsm.runtime.releases import Releases
from sagafsm.runtime.retry import StoreRetry
from sagafsm.runtime.returns import Returns
from sagafsm.runtime.schedule import Schedule
from sagafsm.runtime.waiters import Waiters, fail_all
from sagafsm.stores.protocol import HAS_MAIL, Room, SagaKey, Store

log = logging.getLogger("sagafsm.runner")

_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.2
_LOOK_FOR_UNKNOWN_SECONDS = 60.0


class Poller:
    """Polls often while it finds something, and ever less often while it does not."""

    def __init__(
        self,
        runner: str,
        store: Store,
        retry: StoreRetry,
        *,
        quotas: Mapping[SagaKey, SagaQuota],
        active: ActiveInstances,
        waiters: Waiters,
        schedule: Schedule,
        policy: Policy,
        releases: Releases,
    ) -> None:
        self._runner, self._store, self._retry, self._quotas = runner, store, retry, quotas
        self._active, self._waiters = active, waiters
        self._schedule, self._policy, self._releases = schedule, policy, releases
        self._loop = asyncio.get_running_loop()
        self.lines = Lines(runner, store, retry, quotas, active, releases)
        self.long_calls = LongCalls(store, retry, active, schedule)
        self._pause = _SHORTEST_PAUSE_SECONDS
        self._look_for_unknown_at = 0.0
        self._pivots: list[Attempt] = []
        """Committed attempts that go out after the next poll."""
        self._next_poll_for_pivots = 0.0
        """A busy runner has a pivot in every commit, and a poll for each would halve its speed."""
        self.has_found_work = False
        """Whether the last poll took up an instance or judged a request."""
        self.returns = Returns(store.now, active)
        self._intake = Intake(
            store.now, quotas, active, self.returns, waiters, schedule, policy, releases
        )

    @property
    def is_due(self) -> bool:
        return bool(self._active.due) or self._loop.time() >= self._schedule.poll_at

    def holds_back(self, attempt: Attempt, created: float) -> bool:
        """Keep a pivot's first attempt until after a poll, as a stored cancel could stop it."""
        command = attempt.command
        step = attempt.quota.definition.named.get(command.declaration)
        if step is None or not step.pivot or command.attempt > 1:
            return False
        # No cancel can be older than its instance, so a quick saga needs no poll.
        unread_since = max(self._active.polled_at, created)
        if self._store.now() - unread_since <= _SHORTEST_PAUSE_SECONDS:
            return False
        if not self._pivots:
            if self._loop.time() < self._next_poll_for_pivots:
                return False
            self._next_poll_for_pivots = self._loop.time() + _LONGEST_PAUSE_SECONDS
        self._pivots.append(attempt)
        self._schedule.poll_next()
        return True

    def note_released(self, quota: SagaQuota, due: float | None) -> None:
        """Plan a poll for an instance that has gone back to the store, or for the place it left."""
        if quota.has_backlog:
            if quota.busy <= quota.capacity * 3 // 4:  # A poll is worth it for many places.
                self._schedule.poll_next()
        elif due is not None:
            self._schedule.poll_by(self._loop.time() + due - self._store.now())

    async def poll(self) -> None:
        active = self._active
        self._schedule.poll_at = math.inf
        is_routine = self.lines.is_survey_due
        if is_routine:
            await self.lines.survey()
        rooms, wanted = self._rooms(even_if_full=is_routine), self.lines.wanted()
        awaited = self._waiters.to_ask_about({each.machine.id for each in active.by_uid.values()})
        due, active.due = active.due, set()
        found = await self._read(rooms, wanted, {each.machine.id for each in due}, awaited)

        for row in found.settled:
            for future in awaited[row.id]:
                if not future.done():
                    future.set_result(row)
        if found.requests and self._intake.has_unknown_signal(found):
            # A release that has its wait may have started since the last heartbeat.
            await self._retry.in_thread(self._releases.refresh)
        past: pasts.Pasts = {}
        if found.requests and (late_steps := self._intake.late_steps(found)):
            past = await self._retry.in_thread(lambda: pasts.read(self._store, late_steps))
        turns = self.lines.turns(wanted, found.from_lines)
        if found.claims or found.requests or due or turns:
            self.long_calls.discard(self._intake.take_up(found, due, turns, past))
        pivots, self._pivots = self._pivots, []
        for attempt in pivots:
            active.dispatcher.submit(attempt)

        self._note_backlogs(rooms, found)
        # A request that cannot be judged yet, as for a locked row, is no reason to hurry.
        self.has_found_work = bool(found.claims or found.from_lines or active.has_verdicts)
        if self.has_found_work or found.settled:
            self._pause = _SHORTEST_PAUSE_SECONDS
        else:
            self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
        self._schedule.poll_by(self._loop.time() + self._pause)
        await self._policy.after_poll(self._runner, self._retry)

    def _note_backlogs(self, rooms: list[Room], found: Found) -> None:
        sizes = average_bytes(found.claims, found.loaded, found.requests)
        for room in rooms:
            quota, is_filled = self._quotas[room.saga], found.due_counts[room.saga] == room.count
            quota.has_backlog = is_filled or room.until == HAS_MAIL
            if is_filled and room.count == count_that_fits(quota):  # It has places for more.
                self._schedule.poll_next()
            quota.instance_bytes = sizes.get(room.saga)

    def _rooms(self, *, even_if_full: bool) -> list[Room]:
        """What to claim. A saga that is full still takes instances with requests, like a cancel.

        Now and then it takes a few others too, or a long line would keep all timers waiting.
        """
        if self._active.is_paused:
            return []
        now, rooms = self._store.now(), []
        for key, quota in self._quotas.items():
            free = quota.capacity - quota.busy
            if even_if_full and self._active.dispatcher.queues.has_lines:
                free = max(free, quota.capacity // 16 + 1)
            count, until = (free, now) if free > 0 else (free + quota.capacity, HAS_MAIL)
            if count > 0:
                rooms.append(Room(key, min(count, count_that_fits(quota)), until))
        return rooms

    async def _read(
        self, rooms: list[Room], wanted: Wanted, due_ids: set[str], awaited: Collection[str]
    ) -> Found:
        """Do all of a poll's work on the store, in one thread."""
        active, store, runner = self._active, self._store, self._runner
        owned = {uid: each.revision for uid, each in active.by_uid.items()}
        uids_by_id = {each.machine.id: uid for uid, each in active.by_uid.items()}
        returns = self.returns.take(owned)
        tries = 0

        def read() -> Found:
            nonlocal tries
            tries += 1
            for keep, due in returns:
                store.release(runner, keep, due)
            if tries > 1:  # A claim that seemed to fail may have gone through.
                store.release(runner, owned, store.now())
            active.polled_at = store.now()
            claims, requests = store.claim(runner, rooms)
            due_counts = Counter((claim.saga, claim.version) for claim in claims)
            from_lines, their_requests = self.lines.claim(wanted)
            if from_lines:
                taken = [each for _, each in from_lines if owned.get(each.uid) != each.revision]
                claims = list(dict.fromkeys([*claims, *taken]))
                by_number = {each.number: each for each in (*requests, *their_requests)}
                requests = [by_number[number] for number in sorted(by_number)]
            # Behind a backlog of requests, `claim` may not have got to those of the due instances.
            for id in due_ids - {posted.instance for posted in requests}:
                requests += [each for each in store.requests(id) if each.verdict == "pending"]
            settled = settled_rows(store, awaited) if awaited else []
            loaded = load(store, claims, active.resting.revisions([each.uid for each in claims]))
            # Time is about to pass for these instances, so their pending calls could time out.
            asked = due_ids | {posted.instance for posted in requests}
            uids = {each.uid for each in claims if each.revision}
            uids.update(uids_by_id[id] for id in asked & uids_by_id.keys())
            reports = self.long_calls.of_instances(uids.union(each.uid for _, each in from_lines))
            return Found(claims, due_counts, from_lines, requests, loaded, settled, reports)

        found = await self._retry.in_thread(read)
        if tries > 1:  # It may also have taken instances that are in memory out of their lines.
            for instance in active.by_uid.values():
                if instance.in_line:
                    active.mark_changed(instance)
        return found

    async def notice_purges(self) -> None:
        """Fail the waiters whose instance ended at another runner and was purged between polls."""
        if not self._waiters:
            return
        here = {each.machine.id for each in (*self._active.by_uid.values(), *self._active.changed)}
        if awaited := self._waiters.to_ask_about(here):
            found = await self._retry.in_thread(lambda: self._store.rows(awaited))
            for id in awaited.keys() - {row.id for row in found}:
                fail_all(awaited[id], UnknownInstance(f"Instance '{id}' has ended and was purged."))

    async def notice_unknown_sagas(self) -> None:
        """Warn of live instances whose definition this runner lacks. It looks once a minute."""
        if self._loop.time() < self._look_for_unknown_at:
            return
        self._look_for_unknown_at = self._loop.time() + _LOOK_FOR_UNKNOWN_SECONDS
        counts = await self._retry.in_thread(lambda: self._store.counts(live=True))
        for name, version, status in counts:
            if status != "abandoned" and (name, version) not in self._quotas:
                self._intake.warn_once(
                    f"The store has live instances of saga '{name}' version {version}, which "
                    "this runner does not have. They wait for a runner that does."
                )
