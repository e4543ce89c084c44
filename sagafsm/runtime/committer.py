"""Writes what has changed to the store, and then releases all that waited for it."""

import asyncio
import logging
from collections.abc import Awaitable, Iterator
from typing import Any

from sagafsm.client.settled import SETTLED
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.announcing import Announcer
from sagafsm.runtime.indexing import add_indexed_values
from sagafsm.runtime.inflight import ActiveInstance, Saving, UnsavedAnswer
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.poller import Poller
from sagafsm.runtime.reporting import Reporter
from sagafsm.runtime.retry import StoreRetry
from sagafsm.runtime.schedule import Schedule
from sagafsm.runtime.unwritten import Message, UnsavedLetter, Unwritten, futures_of
from sagafsm.runtime.waiters import Waiters
from sagafsm.storage import rows
from sagafsm.stores.channel import channel_to
from sagafsm.stores.failures import StoreGone
from sagafsm.stores.protocol import DeadLetter, Effects, Row, Store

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
        announcer: Announcer,
        schedule: Schedule,
        policy: Policy,
    ) -> None:
        self._runner, self._store, self._retry = runner, store, retry
        self._active, self._poller, self._waiters = active, poller, waiters
        self._reporter, self._schedule, self._policy = reporter, schedule, policy
        self._announcer = announcer
        self._channel = channel_to(store)
        self._dead_letters: list[UnsavedLetter] = []
        self.unwritten = Unwritten(store, active, poller.returns, schedule)
        self._cut_off: list[asyncio.Future[Any]] = []
        """What waited for a commit that was cancelled, or whose store is gone."""

    @property
    def has_work(self) -> bool:
        active = self._active
        is_waiting = active.changed or active.unrouted or self._dead_letters or self.unwritten.due
        return bool(is_waiting) or self._poller.long_calls.has_work

    async def save_dead_letter(self, letter: DeadLetter) -> None:
        saved = asyncio.get_running_loop().create_future()
        self._dead_letters.append(UnsavedLetter(letter, saved))
        self._schedule.wake()
        await saved

    async def commit(self) -> None:
        """Write one group of changes, with the answers and dead letters that have gathered."""
        long_calls = self._poller.long_calls
        if long_calls.has_work:
            await long_calls.catch_up()
        self.unwritten.give_answers_back()
        savings = self._active.take_changes(self._group_size())
        self._poller.new_children.claim(savings)
        add_indexed_values(savings)
        messages: list[Message] = [*self._active.unrouted, *self._dead_letters]
        self._active.unrouted, self._dead_letters = [], []
        again = self.unwritten.take_due()
        try:
            await long_calls.add_last_progress(savings)
            await self._policy.before_commit(self._retry)
            if savings or messages:
                await self._write_all(savings, messages)
            if again:
                await self._write_all(*_by_kind(again))
        except (asyncio.CancelledError, StoreGone):
            self._cut_off += futures_of([*savings, *messages, *again])
            raise
        self._policy.after_commit()

    def _group_size(self) -> int:
        changed = len(self._active.changed)
        if self._active.has_verdicts:
            # A verdict cannot wait. The next poll would read its request, and apply it again.
            return changed
        return self._channel.group_size(changed, len(self._active.by_uid))

    async def _write_all(self, savings: list[Saving], messages: list[Message]) -> None:
        """Write a group at once. If that fails though the store works, find what is to blame."""
        if await self._write(savings, messages) is None:
            return
        # A store that does not even take an empty commit is waited for, whatever its error is.
        await self._retry.run(lambda: self._channel.commit(self._runner, [], Effects()))
        groups: list[list[Saving | Message]] = [[*savings, *messages]]
        while groups:
            group = groups.pop()
            error = await self._write(*_by_kind(group))
            if error and len(group) > 1:
                groups += group[len(group) // 2 :], group[: len(group) // 2]
            elif error:
                self.unwritten.add(group[0], error)
        # An instance that a poll claimed again ahead of its answers would repeat their calls.
        if savings and self._active.unrouted:
            messages += self._active.unrouted
            answers, self._active.unrouted = self._active.unrouted, []
            await self._write_all([], list(answers))

    async def _write(self, savings: list[Saving], messages: list[Message]) -> Exception | None:
        """Make one commit, through any outage. Any other error is returned."""
        changes = [saving.change for saving in savings]
        try:
            effects = await self._effects_of(messages) if messages else Effects()

            def commit() -> Awaitable[set[str]]:
                return self._channel.commit(self._runner, changes, effects)

            refused = await self._retry.run(commit, only_outages=True)
        except StoreGone:
            raise
        except Exception as error:
            return error
        for saving in savings:
            if refused and saving.change.row.uid in refused:
                self._on_refused(saving)
            else:
                self._on_saved(saving)
        for message in messages:
            if message.saved and not message.saved.done():
                message.saved.set_result(None)
        if any(isinstance(each, UnsavedLetter) for each in messages):
            log.warning("A message became a dead letter; see `sagafsm list --dead-letters`.")
        if effects.posts:
            self._poll_for_new_work()
        self._announcer.announce_soon()
        return None

    async def _effects_of(self, messages: list[Message]) -> Effects:
        """Turn answers that name only a key into requests for their instances."""
        letters = [each.letter for each in messages if isinstance(each, UnsavedLetter)]
        answers = [each.answer for each in messages if isinstance(each, UnsavedAnswer)]
        effects, now = Effects(dead_letters=letters), self._store.now()
        if not answers:
            return effects
        uids = [rows.uid_in_key(answer) for answer in answers]
        wanted = set(filter(None, uids))
        ids = await self._retry.in_thread(lambda: self._store.ids(wanted), only_outages=True)
        for uid, answer in zip(uids, answers, strict=True):
            if uid and uid in ids:
                effects.posts.append(rows.post_of(ids[uid], answer, now, keep=False))
            else:
                effects.dead_letters.append(rows.unmatched_reply(answer, now))
        return effects

    def _on_saved(self, saving: Saving) -> None:
        unsaved, row, effects = saving.unsaved, saving.change.row, saving.change.effects
        if saving.instance.is_held_up:
            self._active.let_go_on(saving.instance)
        for attempt in unsaved.attempts:
            attempt.is_committed = True
            if not self._poller.holds_back(attempt, row.created):
                self._active.dispatcher.submit(attempt)
        self._reporter.committed(row, saving.history)
        for each in unsaved.answers:
            if each.saved and not each.saved.done():
                each.saved.set_result(None)
        row.data = saving.data
        if unsaved.started and not unsaved.started.done():
            unsaved.started.set_result(row)
        if effects:
            self._on_effects(row.id, effects)
        if row.status in SETTLED:
            self._announcer.note(row.id, was_awaited_here=self._waiters.settle(row))
        if row.owner is None:
            self._on_released(saving.instance, row)

    def _on_effects(self, id: str, effects: Effects) -> None:
        for number, verdict, reason in effects.verdicts:
            is_given = self._waiters.give_verdict(number, (verdict, reason))
            self._announcer.note(id, was_awaited_here=is_given)
        has_left_children = effects.spawns and not self._poller.new_children.begin(effects.spawns)
        if has_left_children or effects.tickets or effects.posts or effects.references:
            self._poll_for_new_work()

    def _poll_for_new_work(self) -> None:
        """The commit has stored something to take up, for this runner or for another."""
        self._schedule.poll_next()
        self._announcer.has_left_work = True

    def _on_released(self, instance: ActiveInstance, row: Row) -> None:
        if row.status not in SETTLED:
            self._active.resting.keep(instance.machine, instance.revision)
            self._waiters.watch(row.id)
        if row.due is not None and row.due <= row.updated:
            has_no_room = instance.quota.has_backlog or self._active.is_paused
            self._announcer.has_left_work |= has_no_room or instance.is_leaving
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
        self.unwritten.close()
        if self._retry.gone:  # No call may go out that no store will remember.
            self._active.is_paused = True
            self._cut_off = list(self._awaited())
            for instance in list(self._active.by_uid.values()):
                self._active.forget(instance)
        for future in self._awaited():
            if not future.done():
                future.set_exception(error)

    def _awaited(self) -> Iterator["asyncio.Future[Any]"]:
        for instance in self._active.changed:
            if instance.unsaved:
                yield from instance.unsaved.futures()
        yield from (each.saved for each in self._active.unrouted if each.saved)
        yield from (each.saved for each in self._dead_letters)
        yield from self.unwritten.futures()
        yield from self._cut_off


def _by_kind(group: list[Saving | Message]) -> tuple[list[Saving], list[Message]]:
    savings = [each for each in group if isinstance(each, Saving)]
    return savings, [each for each in group if not isinstance(each, Saving)]
