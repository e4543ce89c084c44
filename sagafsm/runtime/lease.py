"""Tells other runners that this one is alive, and frees the instances of those that are not."""

import asyncio
import time

from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.retry import StoreRetry
from sagafsm.runtime.schedule import Schedule
from sagafsm.stores.protocol import Store
from sagafsm.support.threads import in_thread

_RENEWALS_PER_LEASE = 5
_ALREADY_OVER = -1.0
"""A lease of this length ends the one before it."""


class Lease:
    """A runner's right to its instances. Any other runner may take them once it has run out."""

    def __init__(
        self,
        runner: str,
        seconds: float,
        store: Store,
        retry: StoreRetry,
        active: ActiveInstances,
        schedule: Schedule,
    ) -> None:
        self._runner, self._seconds, self._store, self._retry = runner, seconds, store, retry
        self._active, self._schedule = active, schedule
        self._loop = asyncio.get_running_loop()
        self._renewed_at = 0.0
        self.renew_at = 0.0
        """When the next renewal is due, on the event loop's clock."""

    async def take(self) -> None:
        """This tries only once, so that a runner whose store is unusable fails to start."""
        await in_thread(lambda: self._store.heartbeat(self._runner, self._seconds, reap=True))

    async def renew(self) -> None:
        began = self._loop.time()
        tries = 0

        def heartbeat() -> int:
            nonlocal tries
            tries += 1
            # An outage cut the other runners off too, so they get time to renew their leases.
            since_outage = time.monotonic() - self._retry.recovered_at
            may_reap = tries == 1 and since_outage > self._seconds / 3
            return self._store.heartbeat(self._runner, self._seconds, reap=may_reap)

        freed = await self._retry.in_thread(heartbeat)
        if freed:
            self._schedule.poll_next()
        if self._loop.time() - self._renewed_at > self._seconds:
            # Others may have taken over meanwhile. A commit tells which instances are still ours.
            for instance in self._active.by_uid.values():
                self._active.mark_changed(instance)
        self._renewed_at = began
        self.renew_at = self._loop.time() + self._seconds / _RENEWALS_PER_LEASE

    async def give_up(self) -> None:
        """Free this runner's instances, so that the next one need not wait for the lease."""
        await in_thread(self._store.release, self._runner, (), self._store.now())
        await in_thread(lambda: self._store.heartbeat(self._runner, _ALREADY_OVER, reap=False))
