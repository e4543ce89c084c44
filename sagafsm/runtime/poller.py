"""Reads the store for what others have put there: due instances, requests and endings."""

import asyncio
import logging
import math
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
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.releases import Releases
from sagafsm.runtime.retry import StoreRetry
from sagafsm.runtime.schedule import Schedule
from sagafsm.runtime.waiters import Waiters, fail_all
from sagafsm.storage import rows
from sagafsm.stores.protocol import HAS_MAIL, Claim, Posted, Room, Row, SagaKey, Store

log = logging.getLogger("sagafsm.runner")

_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.2
_SET_ASIDE_SECONDS = 3.0
"""An instance that this runner cannot run is offered again after this, perhaps to another."""
_SECONDS_FOR_EACH_SET_ASIDE = 0.002
"""Many of them are offered one after another, or claiming them would keep the runner busy."""
_LONGEST_SET_ASIDE_SECONDS = 60.0
_HANDED_ON_SECONDS = 0.25
"""The pause for one that another release is known to be ready for."""
_SURVEY_SECONDS = 60.0


class _Found(NamedTuple):
    """What one poll has read."""

    claims: list[Claim]
    requests: list[Posted]
    loaded: dict[str, tuple[Row, list[str]]]
    """The rows and pages of claimed instances by uid, as far as they are not in memory."""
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
        self._pause = _SHORTEST_PAUSE_SECONDS
        self._survey_at = 0.0
        self._warnings: set[str] = set()
        self._pivots: list[Attempt] = []
        """Committed attempts that go out after the next poll."""
        self._next_poll_for_pivots = 0.0
        """A busy runner has a pivot in every commit, and a poll for each would halve its speed."""
        self._has_put_off = False
        """Instances were claimed and not taken up, and are to be claimed again at once."""
        self._has_handed_on = False
        """Instances were claimed and are left to another release that runs now."""
        self._set_aside_until = 0.0
        """When the last of the instances that cannot run here is to be offered again."""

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
            if quota.active <= quota.capacity * 3 // 4:  # A poll is worth it for many places.
                self._schedule.poll_next()
        elif due is not None:
            self._schedule.poll_by(self._loop.time() + due - self._store.now())

    async def poll(self) -> None:
        active = self._active
        self._schedule.poll_at = math.inf
        rooms = self._rooms()
        awaited = self._waiters.to_ask_about({each.machine.id for each in active.by_uid.values()})
        due, active.due = active.due, set()
        found = await self._read(rooms, {each.machine.id for each in due}, awaited)

        for row in found.settled:
            for future in awaited[row.id]:
                if not future.done():
                    future.set_result(row)
        if found.requests and self._has_unknown_signal(found):
            # A release that has its wait may have started since the last heartbeat.
            await self._retry.in_thread(self._releases.refresh)
        if found.claims or found.requests or due:
            self._take_up(found, due)
        pivots, self._pivots = self._pivots, []
        for attempt in pivots:
            active.dispatcher.submit(attempt)

        for room in rooms:
            taken = sum((claim.saga, claim.version) == room.saga for claim in found.claims)
            self._quotas[room.saga].has_backlog = taken == room.count or room.until == HAS_MAIL
        if found.claims or found.requests or found.settled:
            self._pause = _SHORTEST_PAUSE_SECONDS
        else:
            self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
        self._schedule.poll_by(self._loop.time() + self._pause)
        await self._policy.after_poll(self._runner, self._retry)

    def _rooms(self) -> list[Room]:
        """What to claim. A saga that is full still takes instances with requests, like a cancel."""
        if self._active.is_paused:
            return []
        now, rooms = self._store.now(), []
        for key, quota in self._quotas.items():
            if quota.active < quota.capacity:
                rooms.append(Room(key, quota.capacity - quota.active, now))
            elif quota.active < 2 * quota.capacity:
                rooms.append(Room(key, 2 * quota.capacity - quota.active, HAS_MAIL))
        return rooms

    async def _read(self, rooms: list[Room], due_ids: set[str], awaited: Collection[str]) -> _Found:
        """Do all of a poll's work on the store, in one thread."""
        active, store, runner = self._active, self._store, self._runner
        owned = list(active.by_uid)
        has_dropped, active.has_dropped = active.has_dropped, False
        has_put_off, self._has_put_off = self._has_put_off, False
        has_handed_on, self._has_handed_on = self._has_handed_on, False
        tries = 0

        def read() -> _Found:
            nonlocal tries
            tries += 1
            if tries > 1:  # A claim that seemed to fail may have gone through.
                store.release(runner, owned, store.now())
            elif has_handed_on:
                store.release(runner, owned, store.now() + _HANDED_ON_SECONDS)
            elif has_dropped:
                soonest = store.now() + _SET_ASIDE_SECONDS
                store.release(runner, owned, max(soonest, self._set_aside_until))
            elif has_put_off:
                store.release(runner, owned, HAS_MAIL)
            active.polled_at = store.now()
            claims, requests = store.claim(runner, rooms)
            # Behind a backlog of requests, `claim` may not have got to those of the due instances.
            for id in due_ids - {posted.instance for posted in requests}:
                requests += [each for each in store.requests(id) if each.verdict == "pending"]
            settled = settled_rows(store, awaited) if awaited else []
            return _Found(claims, requests, self._load(claims), settled)

        return await self._retry.in_thread(read)

    def _load(self, claims: list[Claim]) -> dict[str, tuple[Row, list[str]]]:
        known = self._active.resting.revisions([claim.uid for claim in claims])
        missing = [claim.uid for claim in claims if known.get(claim.uid) != claim.revision]
        loaded = self._store.load(missing, known) if missing else []
        return {row.uid: (row, pages) for row, pages in loaded}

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

    def _take_up(self, found: _Found, due: set[ActiveInstance]) -> None:
        """Bring the claimed instances into memory, and give all instances their requests."""
        active = self._active
        requests: dict[str, list[Posted]] = {}
        for posted in found.requests:
            requests.setdefault(posted.instance, []).append(posted)
        claimed = {claim.uid for claim in found.claims if self._activate(claim, found, requests)}
        ready = [
            instance
            for uid, instance in active.by_uid.items()
            if uid in claimed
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
                self._has_put_off = True
                self._schedule.poll_next()
                continue
            active.catch_up(instance, in_time_order(its_requests), is_claimed=is_claimed)
            if machine.head.parent and instance.unsaved and instance.unsaved.effects:
                news.add(machine, instance.unsaved.effects.posts)

    def _activate(self, claim: Claim, found: _Found, requests: dict[str, list[Posted]]) -> bool:
        """Add a claimed instance to the active ones. False if it cannot run here."""
        quota = self._quotas[claim.saga, claim.version]
        try:
            machine, is_as_it_left = self._machine(claim.uid, found.loaded.get(claim.uid))
            if holder := machine.head.holder:
                self._policy.take_copy(claim, holder, requests.pop(claim.id, []))
                return False
            instance = ActiveInstance(quota, machine, claim.revision)
            if not self._adopt(instance, is_as_it_left=is_as_it_left):
                self._has_handed_on = True
                return False
        except Exception as error:
            why = error if isinstance(error, SagaError) else type(error).__name__
            self._warn_once(f"Instances of saga '{claim.saga}' are left untouched: {why}.")
            self._set_aside()
            return False
        if stale := self._active.by_uid.get(claim.uid):  # Our own lease had run out.
            self._active.forget(stale)
        self._active.add(instance)
        return True

    def _set_aside(self) -> None:
        """Have the next poll give back a claimed instance that cannot run here."""
        now = self._store.now()
        until = max(now, self._set_aside_until) + _SECONDS_FOR_EACH_SET_ASIDE
        self._set_aside_until = min(until, now + _LONGEST_SET_ASIDE_SECONDS)
        self._active.has_dropped = True

    def _machine(self, uid: str, loaded: tuple[Row, list[str]] | None) -> tuple[Machine, bool]:
        """Read an instance, and say whether it is still as this runner left it.

        If it rested here, `loaded` has only what was added since.
        """
        if machine := self._active.resting.take(uid):
            if loaded:
                rows.update_machine(machine, *loaded)
            return machine, loaded is None
        assert loaded is not None
        return rows.machine_of(*loaded), False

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
