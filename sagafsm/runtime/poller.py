"""Reads the store for what others have put there: due instances, requests and endings."""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sagafsm.client.settled import settled_rows
from sagafsm.core import adoption, keys
from sagafsm.core.events import Signal
from sagafsm.core.machine import Machine
from sagafsm.errors import BadData, SagaError, UnknownInstance
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.families import FamilyNews, in_time_order
from sagafsm.runtime.inflight import ActiveInstance, Attempt, SagaQuota
from sagafsm.runtime.lines import Lines, Turns, Wanted
from sagafsm.runtime.loading import Loaded, count_that_fits, load
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.releases import Releases
from sagafsm.runtime.retry import StoreRetry
from sagafsm.runtime.returns import Returns
from sagafsm.runtime.schedule import Schedule
from sagafsm.runtime.waiters import Waiters, fail_all
from sagafsm.storage import rows
from sagafsm.stores.protocol import HAS_MAIL, Claim, Line, Posted, Room, Row, SagaKey, Store

log = logging.getLogger("sagafsm.runner")

_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.2
_SURVEY_SECONDS = 60.0


class _Found(NamedTuple):
    """What one poll has read."""

    claims: list[Claim]
    """The instances that were taken from the store, by being due or from a line."""
    due_counts: Counter[SagaKey]
    """How many were taken by being due."""
    from_lines: list[tuple[Line, Claim]]
    """Some of these were in memory already."""
    requests: list[Posted]
    loaded: Loaded
    settled: list[Row]
    """Instances that a caller waits for, and that ended or got stuck at another runner."""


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
        self.lines = Lines(runner, store, retry, quotas, active)
        self._pause = _SHORTEST_PAUSE_SECONDS
        self._survey_at = 0.0
        self._warnings: set[str] = set()
        self._pivots: list[Attempt] = []
        """Committed attempts that go out after the next poll."""
        self._next_poll_for_pivots = 0.0
        """A busy runner has a pivot in every commit, and a poll for each would halve its speed."""
        self.returns = Returns(store.now, active)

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
        if found.requests and self._has_unknown_signal(found):
            # A release that has its wait may have started since the last heartbeat.
            await self._retry.in_thread(self._releases.refresh)
        turns = self.lines.turns(wanted, found.from_lines)
        if found.claims or found.requests or due or turns:
            self._take_up(found, due, turns)
        pivots, self._pivots = self._pivots, []
        for attempt in pivots:
            active.dispatcher.submit(attempt)

        for room in rooms:
            is_filled = found.due_counts[room.saga] == room.count
            self._quotas[room.saga].has_backlog = is_filled or room.until == HAS_MAIL
            if is_filled and room.count == count_that_fits(self._quotas[room.saga]):
                self._schedule.poll_next()
        if found.claims or found.requests or found.settled:
            self._pause = _SHORTEST_PAUSE_SECONDS
        else:
            self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
        self._schedule.poll_by(self._loop.time() + self._pause)
        await self._policy.after_poll(self._runner, self._retry)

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
    ) -> _Found:
        """Do all of a poll's work on the store, in one thread."""
        active, store, runner = self._active, self._store, self._runner
        owned = {uid: each.revision for uid, each in active.by_uid.items()}
        returns = self.returns.take(owned)
        tries = 0

        def read() -> _Found:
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
            return _Found(claims, due_counts, from_lines, requests, loaded, settled)

        found = await self._retry.in_thread(read)
        if tries > 1:  # It may also have taken instances that are in memory out of their lines.
            for instance in active.by_uid.values():
                if instance.in_line:
                    active.mark_changed(instance)
        return found

    def _has_unknown_signal(self, found: _Found) -> bool:
        signals = [
            (posted.instance, request.name)
            for posted in found.requests
            if posted.kind == "signal" and isinstance(request := rows.request_of(posted), Signal)
        ]
        if not signals:
            return False
        sagas = {each.machine.id: each.saga for each in self._active.by_uid.values()}
        sagas |= {claim.id: (claim.saga, claim.version) for claim in found.claims}
        return any(
            id in sagas and name not in self._quotas[sagas[id]].definition.waits
            for id, name in signals
        )

    def _take_up(self, found: _Found, due: set[ActiveInstance], turns: Turns) -> None:
        """Bring the claimed instances into memory, and give all instances their requests."""
        active = self._active
        requests: dict[str, list[Posted]] = {}
        for posted in found.requests:
            requests.setdefault(posted.instance, []).append(posted)
        claimed = {claim.uid for claim in found.claims if self._activate(claim, found, requests)}
        for key, size in found.loaded.average_bytes.items():
            self._quotas[key].instance_bytes = size
        ready = [
            instance
            for uid, instance in active.by_uid.items()
            if uid in claimed
            or uid in turns
            or instance in due
            # An instance that was never saved may yet find that its id belongs to another.
            or (instance.machine.id in requests and instance.revision)
        ]
        ready.sort(key=lambda instance: keys.depth(instance.machine.uid), reverse=True)
        news = FamilyNews()
        for instance in ready:
            machine = instance.machine
            is_claimed, its_requests = machine.uid in claimed, requests.get(machine.id, [])
            if is_claimed and news.should_wait(machine, its_requests, active.polled_at):
                active.forget(instance)
                self._put_off(machine.uid)
                continue
            instance.turns = turns.get(machine.uid)
            active.catch_up(instance, in_time_order(its_requests), is_claimed=is_claimed)
            instance.turns = None
            if machine.head.parent and instance.unsaved and instance.unsaved.effects:
                news.add(machine, instance.unsaved.effects.posts)

    def _activate(self, claim: Claim, found: _Found, requests: dict[str, list[Posted]]) -> bool:
        """Add a claimed instance to the active ones. False if it cannot run here."""
        quota = self._quotas[claim.saga, claim.version]
        if stale := self._active.by_uid.get(claim.uid):  # Our own lease had run out.
            self._active.forget(stale)
        if claim.uid in found.loaded.left_out:
            self._put_off(claim.uid)
            return False
        if (read := self._machine(claim, found.loaded)) is None:
            self._warn_once(
                f"{claim.saga} {claim.id!r} is damaged in the store, and is left untouched. "
                "Restore its rows from a backup."
            )
            self.returns.set_aside()
            return False
        machine, is_as_it_left = read
        try:
            if holder := machine.head.holder:
                self._policy.take_copy(claim, holder, requests.pop(claim.id, []))
                return False
            instance = ActiveInstance(quota, machine, claim.revision)
            if not self._adopt(instance, is_as_it_left=is_as_it_left):
                self.returns.hand_on(claim.uid)
                return False
        except Exception as error:
            why = error if isinstance(error, SagaError) else type(error).__name__
            self._warn_once(f"Instances of saga '{claim.saga}' are left untouched: {why}.")
            self.returns.set_aside()
            return False
        self._active.add(instance)
        return True

    def _put_off(self, uid: str) -> None:
        self.returns.put_off(uid)
        self._schedule.poll_next()

    def _machine(self, claim: Claim, loaded: Loaded) -> tuple[Machine, bool] | None:
        """Read an instance, and say whether it is still as this runner left it. None if damaged.

        If it rested here, only what was added since has been loaded.
        """
        machine, stored = self._active.resting.take(claim.uid), loaded.by_uid.get(claim.uid)
        if claim.uid in loaded.unreadable:
            return None
        if stored is None:
            return (machine, True) if machine else None
        try:
            if machine:
                rows.update_machine(machine, *stored)
            return machine or rows.machine_of(*stored), False
        except Exception:  # Damage can take any shape, and the error's text can quote a payload.
            return None

    def _adopt(self, instance: ActiveInstance, *, is_as_it_left: bool) -> bool:
        """Bring an instance up to this release. False if another one that runs now fits better.

        Raises `SagaError` if this release cannot carry it, and no other is known to.
        """
        machine, releases = instance.machine, self._releases
        breaches = releases.breaches(instance.saga, machine)
        serious = ", and ".join(sorted(str(each) for each in breaches if not each.can_wait))
        if breaches and releases.live_one_can_carry(instance.saga, machine):
            if serious:
                name = instance.quota.definition.name
                self._warn_once(f"Saga '{name}' leaves instances to another release: it {serious}.")
            return False
        if serious:
            raise SagaError(f"the definition {serious}")
        if not is_as_it_left:
            try:
                adoption.adopt(instance.quota.definition, machine, self._store.now())
            except BadData as error:
                raise SagaError(f"the data class cannot read their data ({error})") from None
        return True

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
        if self._loop.time() < self._survey_at:
            return
        self._survey_at = self._loop.time() + _SURVEY_SECONDS
        counts = await self._retry.in_thread(lambda: self._store.counts(live=True))
        for name, version, status in counts:
            if status != "abandoned" and (name, version) not in self._quotas:
                self._warn_once(
                    f"The store has live instances of saga '{name}' version {version}, which "
                    "this runner does not have. They wait for a runner that does."
                )

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            log.warning("%s", message)
