"""Reads the store for what others have put there: due instances, requests and endings."""

import asyncio
import logging
import time
from collections.abc import Mapping

from sagafsm.errors import UnknownInstance
from sagafsm.runtime import pasts
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.inflight import Attempt, SagaQuota
from sagafsm.runtime.intake import Found, Intake
from sagafsm.runtime.lines import Lines
from sagafsm.runtime.loading import average_bytes, count_that_fits
from sagafsm.runtime.new_children import NewChildren
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.poll_reader import PollReader, Wishes
from sagafsm.runtime.progress import LongCalls
from sagafsm.runtime.releases import Releases
from sagafsm.runtime.retry import StoreRetry
from sagafsm.runtime.returns import Returns
from sagafsm.runtime.schedule import Schedule
from sagafsm.runtime.waiters import Waiters, fail_all
from sagafsm.storage.keyed import keyed
from sagafsm.stores.protocol import HAS_MAIL, Room, Row, SagaKey, Store
from sagafsm.stores.rooms import Rooms

log = logging.getLogger("sagafsm.runner")

_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.2
_SECONDS_FOR_EACH_CLAIM = 0.0005
"""A poll holds up the commits, so the instances that one has claimed get some time to run."""
_LOOK_FOR_UNKNOWN_SECONDS = 60.0
_BUSY_PAUSE_SECONDS = 0.02
"""A shorter pause means that one of the last few polls has found work."""
_AWAITED_FOR_EACH_POLL = 25
_SOONEST_POLL_SECONDS = 0.005
"""A virtual clock can stand still just before a due time."""
_FEW_INSTANCES = 16
"""A runner that has more in memory counts as busy."""


class Poller:
    """Polls at any news and, since news can be lost, also by the clock.

    It does that often while it finds something, and ever less often while it does not.
    """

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
        self._reader = PollReader(runner, store, active, self.lines, self.long_calls)
        self._pause = _SHORTEST_PAUSE_SECONDS
        self._look_for_unknown_at = 0.0
        self._polls_without_asking = 0
        self._pivots: list[Attempt] = []
        """Committed attempts that go out after the next poll."""
        self._next_poll_for_pivots = 0.0
        """A busy runner has a pivot in every commit, and a poll for each would halve its speed."""
        self._asked_for: list[SagaQuota] = []
        """The sagas of which the last poll tried to claim instances."""
        self.has_found_work = False
        """Whether the last poll took up an instance or judged a request."""
        self.returns = Returns(store.now, active)
        self._intake = Intake(
            store.now, quotas, active, self.returns, waiters, schedule, policy, releases
        )
        may_be_kept = quotas if keyed(store).stores_claimed_children else {}
        self.new_children = NewChildren(runner, may_be_kept, active, self._intake)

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
        self._schedule.begin_poll(is_busy=len(active.by_uid) > _FEW_INSTANCES)
        is_routine = self.lines.is_survey_due
        if is_routine:
            await self.lines.survey()
        rooms, wanted = self._rooms(even_if_full=is_routine), self.lines.wanted()
        awaited = self._awaited_elsewhere()
        verdicts = self._waiters.awaited_verdicts()
        due, active.due = active.due, set()
        found = await self._read(Wishes(rooms, wanted, {each.machine.id for each in due}, awaited))

        if awaited and not found.settled:
            self._polls_without_asking = len(awaited) // _AWAITED_FOR_EACH_POLL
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
        if verdicts and not any(quota.has_backlog for quota in self._asked_for):
            # The requests that this poll has not brought are for other runners to judge.
            for number in verdicts.difference(posted.number for posted in found.requests):
                self._waiters.give_verdict(number)
        # A request that cannot be judged yet, as for a locked row, is no reason to hurry.
        self.has_found_work = bool(found.claims or found.from_lines or active.has_verdicts)
        if self.has_found_work or found.settled:
            self._pause = _SHORTEST_PAUSE_SECONDS
        else:
            self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
        for_the_claims = min(len(found.claims) * _SECONDS_FOR_EACH_CLAIM, _LONGEST_PAUSE_SECONDS)
        self._schedule.poll_by(self._loop.time() + max(self._pause, for_the_claims))
        if rooms.next_due is not None:
            seconds = max(rooms.next_due - self._store.now(), _SOONEST_POLL_SECONDS)
            self._schedule.poll_by(self._loop.time() + seconds)
        await self._policy.after_poll(self._runner, self._retry)

    def _awaited_elsewhere(self) -> dict[str, list["asyncio.Future[Row]"]]:
        """The waiters to ask the store about, in case another runner has finished their instances.

        A long queue has many waiters and takes many polls. So while the polls find work, and come
        within milliseconds, a question that found nothing is not repeated in each.
        """
        if self._polls_without_asking and self._pause < _BUSY_PAUSE_SECONDS:
            self._polls_without_asking -= 1
            return {}
        self._polls_without_asking = 0
        here = {each.machine.id for each in self._active.by_uid.values()}
        return self._waiters.to_ask_about(here)

    def _note_backlogs(self, rooms: Rooms, found: Found) -> None:
        """A saga whose room the store has not asked for has nothing that is due."""
        for quota in self._asked_for:
            if (quota.definition.name, quota.definition.version) not in rooms.asked:
                quota.has_backlog = False
        self._asked_for = [self._quotas[saga] for saga in rooms.asked if saga in self._quotas]
        sizes = average_bytes(found.claims, found.loaded, found.requests)
        for room in filter(None, rooms.asked.values()):
            quota, is_filled = self._quotas[room.saga], found.due_counts[room.saga] == room.count
            quota.has_backlog = is_filled or room.until == HAS_MAIL
            if is_filled and room.count == count_that_fits(quota):  # It has places for more.
                self._schedule.poll_next()
            if room.saga in sizes:
                quota.instance_bytes, quota.measured_at = sizes[room.saga], time.monotonic()

    def _rooms(self, *, even_if_full: bool) -> Rooms:
        """What to claim. A saga that is full still takes instances with requests, like a cancel.

        Now and then it takes a few others too, or a long line would keep all timers waiting.
        """
        now, is_paused = self._store.now(), self._active.is_paused
        takes_a_few = even_if_full and self._active.dispatcher.queues.has_lines

        def room_for(saga: SagaKey) -> Room | None:
            if is_paused or (quota := self._quotas.get(saga)) is None:
                return None
            free = quota.capacity - quota.busy
            if takes_a_few:
                free = max(free, quota.capacity // 16 + 1)
            count, until = (free, now) if free > 0 else (free + quota.capacity, HAS_MAIL)
            return Room(saga, min(count, count_that_fits(quota)), until) if count > 0 else None

        return Rooms(self._quotas, room_for, now)

    async def _read(self, wishes: Wishes) -> Found:
        """Do all of a poll's work on the store, in one thread."""
        active, store, runner = self._active, self._store, self._runner
        owned = self._reader.owned()
        returns = self.returns.take(owned.revisions)
        tries = 0

        def read() -> Found:
            nonlocal tries
            tries += 1
            for keep, due in returns:
                store.release(runner, keep, due)
            if tries > 1:  # A claim that seemed to fail may have gone through.
                store.release(runner, owned.revisions, store.now())
            active.resting.note_failures(self._retry.failures)
            return self._reader.read(wishes, owned)

        found = await self._retry.in_thread(read)
        if tries > 1:  # It may also have taken instances that are in memory out of their lines.
            for instance in active.by_uid.values():
                if instance.in_line:
                    active.mark_changed(instance)
        return found

    async def notice_purges(self, starting: set[str]) -> None:
        """Fail the waiters whose instance ended at another runner and was purged between polls.

        The ids in `starting` are missing from the store only because they have yet to reach it.
        """
        if not self._waiters:
            return
        here = {each.machine.id for each in (*self._active.by_uid.values(), *self._active.changed)}
        if awaited := self._waiters.to_ask_about(here | starting):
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
