"""Writes what has changed to the store, and then releases all that waited for it."""

import asyncio
import logging
from collections.abc import Iterator
from typing import Any

from sagafsm.client.settled import SETTLED
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.inflight import Saving, UnsavedAnswer
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.poller import Poller
from sagafsm.runtime.reporting import Reporter
from sagafsm.runtime.retry import StoreRetry
from sagafsm.runtime.schedule import Schedule
from sagafsm.runtime.waiters import Waiters
from sagafsm.storage import rows
from sagafsm.stores.channel import channel_to
from sagafsm.stores.protocol import DeadLetter, Effects, Store

log = logging.getLogger("sagafsm.runner")


class Committer:
    """While one group of changes is written, the next one gathers, and shares one transaction."""

    def __init__(
        self,
        runner: str,
        store: Store,
        retry: StoreRetry,
        *,
        active: ActiveInstances,
        poller: Poller,
        waiters: Waiters,
        reporter: Reporter,
        schedule: Schedule,
        policy: Policy,
    ) -> None:
        self._runner, self._store, self._retry = runner, store, retry
        self._active, self._poller, self._waiters = active, poller, waiters
        self._reporter, self._schedule, self._policy = reporter, schedule, policy
        self._channel = channel_to(store)
        self._dead_letters: list[tuple[DeadLetter, asyncio.Future[None]]] = []
        self._cut_off: list[asyncio.Future[Any]] = []
        """What waited for a commit that was cancelled."""

    @property
    def has_work(self) -> bool:
        return bool(self._active.changed or self._active.unrouted or self._dead_letters)

    async def save_dead_letter(self, letter: DeadLetter) -> None:
        saved = asyncio.get_running_loop().create_future()
        self._dead_letters.append((letter, saved))
        self._schedule.wake()
        await saved

    async def commit(self) -> None:
        """Write one group of changes, with the answers and dead letters that have gathered."""
        savings = self._active.take_changes(self._group_size())
        unrouted, self._active.unrouted = self._active.unrouted, []
        letters, self._dead_letters = self._dead_letters, []
        changes = [saving.change for saving in savings]
        effects = Effects(dead_letters=[letter for letter, _ in letters])
        waiting = [each.saved for each in unrouted if each.saved] + [saved for _, saved in letters]
        try:
            if unrouted:
                await self._route(unrouted, effects)
            await self._policy.before_commit(self._retry)
            refused = await self._retry.run(
                lambda: self._channel.commit(self._runner, changes, effects)
            )
        except asyncio.CancelledError:
            self._cut_off += waiting
            self._cut_off += [future for each in savings for future in each.unsaved.futures()]
            raise
        for saving in savings:
            if refused and saving.change.row.uid in refused:
                self._on_refused(saving)
            else:
                self._on_saved(saving)
        if letters:
            log.warning("A message became a dead letter; see `sagafsm list --dead-letters`.")
        for future in waiting:
            if not future.done():
                future.set_result(None)
        if unrouted:
            self._schedule.poll_next()
        self._policy.after_commit()

    def _group_size(self) -> int:
        changed = len(self._active.changed)
        if self._active.has_verdicts:
            # A verdict cannot wait. The next poll would read its request, and apply it again.
            return changed
        return self._channel.group_size(changed, len(self._active.by_uid))

    async def _route(self, unrouted: list[UnsavedAnswer], effects: Effects) -> None:
        """Turn answers that name only a key into requests for their instances."""
        now = self._store.now()
        uids = [rows.uid_in_key(each.answer) for each in unrouted]
        ids = await self._retry.in_thread(lambda: self._store.ids(set(filter(None, uids))))
        for uid, each in zip(uids, unrouted, strict=True):
            if uid and uid in ids:
                effects.posts.append(rows.post_of(ids[uid], each.answer, now, keep=False))
            else:
                effects.dead_letters.append(rows.unmatched_reply(each.answer, now))

    def _on_saved(self, saving: Saving) -> None:
        unsaved, row, effects = saving.unsaved, saving.change.row, saving.change.effects
        for attempt in unsaved.attempts:
            if not self._poller.holds_back(attempt, row.created):
                self._active.dispatcher.submit(attempt)
        self._reporter.committed(row, saving.history)
        for each in unsaved.answers:
            if each.saved and not each.saved.done():
                each.saved.set_result(None)
        row.data = saving.data
        if unsaved.started and not unsaved.started.done():
            unsaved.started.set_result(row)
        if row.status in SETTLED:
            self._waiters.settle(row)
        if effects and (effects.spawns or effects.posts):
            self._schedule.poll_next()
        if row.owner is None:
            instance = saving.instance
            if row.status not in SETTLED:
                self._active.resting.keep(instance.machine, instance.revision)
            self._poller.note_released(instance.quota, row.due)

    def _on_refused(self, saving: Saving) -> None:
        """The id of a new instance was taken, or another runner owns the instance."""
        started, row = saving.unsaved.started, saving.change.row
        if started is None:
            log.warning("%s %r was taken over by another runner.", row.saga, row.id)
        elif not started.done():
            started.set_result(None)
        self._active.forget(saving.instance, refused=saving.unsaved)

    def close(self, error: Exception) -> None:
        """Give this error to all who wait for a commit."""
        self._channel.close()
        for future in self._awaited():
            if not future.done():
                future.set_exception(error)

    def _awaited(self) -> Iterator["asyncio.Future[Any]"]:
        for instance in self._active.changed:
            if instance.unsaved:
                yield from instance.unsaved.futures()
        yield from (each.saved for each in self._active.unrouted if each.saved)
        yield from (saved for _, saved in self._dead_letters)
        yield from self._cut_off
