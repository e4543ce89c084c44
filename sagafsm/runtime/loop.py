"""The task in which a runner commits, renews its lease and polls, one at a time."""

import asyncio
import logging
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from sagafsm.errors import SagaError, StoreError
from sagafsm.messages import frames_of
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.announcing import Announcer
from sagafsm.runtime.callers import Callers
from sagafsm.runtime.committer import Committer
from sagafsm.runtime.indexing import Indexing
from sagafsm.runtime.inflight import SagaQuota
from sagafsm.runtime.lease import Lease
from sagafsm.runtime.participants import Route
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.poller import Poller
from sagafsm.runtime.releases import Releases
from sagafsm.runtime.reporting import Reporter
from sagafsm.runtime.retry import StoreRetry
from sagafsm.runtime.reviews import Reviews
from sagafsm.runtime.schedule import Schedule
from sagafsm.runtime.waiters import Waiters, fail_all
from sagafsm.storage.keyed import KeyedStore
from sagafsm.stores.news import WORK
from sagafsm.stores.protocol import SagaKey
from sagafsm.support.threads import in_thread

if TYPE_CHECKING:
    from sagafsm.telemetry import Telemetry

log = logging.getLogger("sagafsm.runner")

STOPPED = "The runner has stopped. What was committed goes on with the next one."
LAST_COMMIT_SECONDS = 5.0
"""How long a runner that stops waits for its store."""


class StoreLoop:
    """Runs the committer, the lease and the poller in turn.

    They never use the store at the same time. So a request's verdict is always committed before
    the next poll, which would otherwise read the request again and apply it twice.
    """

    def __init__(
        self,
        store: KeyedStore,
        quotas: Mapping[SagaKey, SagaQuota],
        routes: Mapping[str, Route],
        *,
        lease_seconds: float,
        reporter: Reporter,
        policy: Policy,
        telemetry: "Telemetry | None",
    ) -> None:
        runner, retry = os.urandom(6).hex(), StoreRetry()
        self.quotas = quotas
        self.schedule = schedule = Schedule()
        self.waiters = Waiters(store.news, schedule.poll_for_news)
        self._retry, self._news = retry, store.news
        definitions = {key: quota.definition for key, quota in quotas.items()}
        self._releases = releases = Releases(store, definitions, lease_seconds)
        announcer = Announcer(store.news, releases)
        self.callers = Callers(store, self.waiters, announcer)
        self._reviews = Reviews(runner, store, releases)
        self._indexing = Indexing(store, definitions)
        self.active = ActiveInstances(
            runner, routes, store.now, schedule, policy, releases, telemetry
        )
        self._lease = Lease(runner, lease_seconds, store, retry, self.active, schedule)
        self._poller = Poller(
            runner,
            store,
            retry,
            quotas=quotas,
            active=self.active,
            waiters=self.waiters,
            schedule=schedule,
            policy=policy,
            releases=releases,
        )
        self.long_calls = self._poller.long_calls
        self.committer = Committer(
            runner,
            store,
            retry,
            active=self.active,
            poller=self._poller,
            waiters=self.waiters,
            reporter=reporter,
            announcer=announcer,
            schedule=schedule,
            policy=policy,
        )
        self._is_stopping = False
        self._await_rest: list[asyncio.Future[None]] = []

    @property
    def trouble(self) -> str | None:
        """Why the store is out of reach just now, or None."""
        return self._retry.trouble

    async def take_lease(self) -> None:
        """Raises `DefinitionError` if an edit would strand instances that are in the store."""
        await in_thread(self._releases.register)
        await in_thread(self._indexing.register)
        await self._lease.take()
        await self._poller.lines.survey()
        await self._heartbeat()

    def start(self) -> None:
        self.task = asyncio.create_task(self._run(), name="sagafsm")

    async def stop(self) -> None:
        """Commit what is left, and give up the lease."""
        self._is_stopping = True
        self.schedule.wake()
        try:
            await self._reviews.close()
            await self._indexing.close()
            await asyncio.wait_for(self.task, LAST_COMMIT_SECONDS)
            await self._lease.give_up()
            self._news.tell_others([WORK], is_urgent=True)
        except (TimeoutError, StoreError):
            log.error("The store is unavailable, so the next runner will repeat the last calls.")

    async def _run(self) -> None:
        schedule, committer, poller = self.schedule, self.committer, self._poller
        clock = asyncio.get_running_loop().time
        self._news.watch(WORK, schedule.poll_for_news)
        try:
            while not self._is_stopping or committer.has_work:
                schedule.has_work.clear()
                if committer.has_work:
                    await committer.commit()
                if clock() >= self._lease.renew_at:
                    await self._heartbeat()
                if poller.is_due and not self._is_stopping:
                    await poller.poll()
                if self._await_rest:
                    await self._notice_rest()
                if not schedule.has_work.is_set() and not self._is_stopping:
                    await schedule.sleep(until=min(schedule.poll_at, self._lease.renew_at))
        except Exception as error:
            # Say so at once, because the program may run for days before it leaves the block.
            log.critical("The runner has stopped: %s\n%s", type(error).__name__, frames_of(error))
            raise
        finally:
            self._news.unwatch(WORK, schedule.poll_for_news)
            schedule.cancel_timer()
            committer.close(SagaError(STOPPED))
            self.waiters.fail(SagaError(STOPPED))
            fail_all(self._await_rest, SagaError(STOPPED))

    async def come_to_rest(self) -> None:
        """Return once no call is out, all is committed, and nothing more is due."""
        if self.task.done():
            raise SagaError(STOPPED)
        self._await_rest.append(rested := asyncio.get_running_loop().create_future())
        self.schedule.wake()
        await rested

    async def _notice_rest(self) -> None:
        """If the runner is busy, the commit that ends its work brings the loop here again."""
        if self._is_busy():
            return
        waiting = list(self._await_rest)
        await self._poller.lines.survey()
        await self._poller.poll()
        if self._is_busy() or self._poller.has_found_work:
            self.schedule.wake()
            return
        del self._await_rest[: len(waiting)]
        for rested in waiting:
            if not rested.done():
                rested.set_result(None)

    def _is_busy(self) -> bool:
        return bool(self.active.by_uid) or self.committer.has_work or self._is_stopping

    async def _heartbeat(self) -> None:
        """Renew the lease, and make the checks that need not be part of every poll."""
        await self._lease.renew()
        await self._retry.in_thread(self._releases.renew)
        self._reviews.begin_if_due()
        self._indexing.begin_if_due()
        self._poller.returns.check_for_lost_claims()
        await self._poller.notice_unknown_sagas()
        await self._poller.notice_purges(self.committer.unwritten.starting())
