"""The instances in a runner's memory: events go in, and changes for the store come out."""

import asyncio
import functools
import logging
from collections.abc import Callable, Container, Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sagafsm.core import forgetting, keys
from sagafsm.core.decide import decide
from sagafsm.core.decision import Decision
from sagafsm.core.events import (
    Answer,
    Crashed,
    Interrupted,
    Request,
    Signal,
    Stored,
    Tick,
    Trigger,
    Wake,
)
from sagafsm.core.records import counterpart
from sagafsm.messages import Outcome, frames_of
from sagafsm.runtime.dispatcher import Dispatcher
from sagafsm.runtime.inflight import ActiveInstance, Alarm, Attempt, Saving, Unsaved, UnsavedAnswer
from sagafsm.runtime.participants import Route
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.releases import Releases
from sagafsm.runtime.resting import RestingInstances
from sagafsm.runtime.schedule import Schedule
from sagafsm.runtime.stopping import log_end_of_drain
from sagafsm.storage import rows
from sagafsm.stores.protocol import Change, Effects, Line, Posted, Standing

if TYPE_CHECKING:
    from sagafsm.telemetry import Telemetry

log = logging.getLogger("sagafsm.runner")

_NO_PARTICIPANT: Container[str] = ()


class ActiveInstances:
    """Gives each event to the core, and gathers what must be committed. It never uses the store."""

    def __init__(
        self,
        runner: str,
        routes: Mapping[str, Route],
        now: Callable[[], float],
        schedule: Schedule,
        policy: Policy,
        releases: Releases,
        telemetry: "Telemetry | None",
    ) -> None:
        self._runner, self._now, self._schedule = runner, now, schedule
        self._policy, self._releases, self._telemetry = policy, releases, telemetry
        self._loop = asyncio.get_running_loop()
        self.dispatcher = Dispatcher(
            routes, schedule, self._take_outcome, self._put_back, telemetry
        )
        self._queues = self.dispatcher.queues
        self.resting = RestingInstances()
        self.by_uid: dict[str, ActiveInstance] = {}
        self.is_paused = False
        """While the runner starts or stops, it sends nothing new and claims nothing."""

        # For the committer:
        self.changed: list[ActiveInstance] = []
        self.unrouted: list[UnsavedAnswer] = []
        """Answers that go through the store: their instances are not here, or need their pasts."""
        self.has_verdicts = False
        """One of the changed instances has judged a stored request."""

        # For the poller:
        self.due: set[ActiveInstance] = set()
        """Instances with something due that must wait until a poll has read their requests."""
        self.polled_at = 0.0
        """When the latest poll began, on the store's clock. It saw all that was stored by then."""
        self.has_dropped = False
        """The store may list this runner as the owner of instances that are not here."""

    def add(self, instance: ActiveInstance) -> None:
        self.by_uid[instance.machine.uid] = instance
        instance.quota.active += 1
        if self._telemetry:
            self._telemetry.adopt(instance.quota.definition, instance.machine)

    def mark_changed(self, instance: ActiveInstance) -> Unsaved:
        """Put an instance into the next commit, and return what waits for that commit."""
        if instance.unsaved is None:
            instance.unsaved = Unsaved()
            if not self.changed:
                self._schedule.wake()
            self.changed.append(instance)
        return instance.unsaved

    def apply(
        self, instance: ActiveInstance, event: Trigger, *, may_send: bool = True
    ) -> Decision | None:
        """Let the core decide an event. None if the instance does not go on at this runner."""
        machine, definition = instance.machine, instance.quota.definition
        if machine.head.phase == "new" and self._policy.diverts_start(instance, event):
            self.mark_changed(instance)
            return None
        if self.by_uid.get(machine.uid) is not instance:
            return None
        unsaved = instance.unsaved or self.mark_changed(instance)
        sends = may_send and not (self.is_paused or instance.is_leaving)
        reachable = self._policy.reachable if sends else _NO_PARTICIPANT
        now = self._now()
        room = functools.partial(self._queues.offer, instance)
        try:
            decision = decide(definition, machine, event, now, reachable, instance.is_unsent, room)
        except Exception as error:
            kind, frames = type(error).__name__, frames_of(error)
            log.error("%s %r is set aside: %s\n%s", definition.name, machine.id, kind, frames)
            self.drop(instance)
            return None
        instance.due, instance.next_participant = decision.due, decision.next_participant
        instance.in_line = decision.in_line
        # Withdrawn attempts end first, or a place that another attempt frees would send one.
        for number in decision.withdrawn:
            self.dispatcher.finish(instance.attempts.pop(number))
        for number in decision.interrupted:
            if attempt := instance.attempts.pop(number, None):
                self.dispatcher.finish(attempt)
        if instance.attempts:
            self._finish_settled(instance, event.request if isinstance(event, Stored) else event)
        for number, command in decision.commands:
            attempt = self._queues.add(
                instance, number, self._policy.amend_command(machine, command)
            )
            instance.attempts[number] = attempt
            unsaved.attempts.append(attempt)
        if decision.effects:
            rows.add_effects(unsaved.ensure_effects(), machine.id, decision.effects, now)
        return decision

    def _finish_settled(self, instance: ActiveInstance, event: Trigger) -> None:
        """End the attempts that the instance no longer waits for after this event."""
        outcome = event.outcome if isinstance(event, Answer) else None
        # An event about one call can settle only that call and its counterpart. Looking at all of
        # them each time would make a large batch quadratic.
        named = _call_number(event)
        for number in (named, counterpart(named)) if named else list(instance.attempts):
            if attempt := instance.attempts.get(number):
                call = instance.machine.calls[number]
                if call.state != "sent" or call.attempt != attempt.command.attempt:
                    self.dispatcher.finish(instance.attempts.pop(number), outcome)

    def _take_outcome(self, attempt: Attempt, outcome: Outcome) -> None:
        """The dispatcher calls this when a send has returned or timed out."""
        command = attempt.command
        if attempt.is_over:
            if outcome.counts_late or outcome.uncertain or outcome.final:
                self.take_answer(Answer(command.key, command.attempt, outcome), attempt.uid)
            return
        instance = self.by_uid[attempt.uid]
        answer = Answer(attempt.call, command.attempt, outcome)
        self.mark_changed(instance).answers.append(UnsavedAnswer(answer))
        event = self._with_elapsed(instance, answer) if outcome.kind == "pending" else answer
        del instance.attempts[attempt.call]
        self.apply(instance, event)
        # Its place is given away last, when a failure has withdrawn the calls that waited for it.
        self.dispatcher.finish(attempt, outcome)

    def _put_back(self, attempt: Attempt, reason: str) -> None:
        """Take back an attempt that has not reached its participant. Its call waits again."""
        event = Interrupted(attempt.call, attempt.command.attempt, False, reason)
        self.apply(self.by_uid[attempt.uid], event)

    def put_back_unsent(self, participant: str) -> None:
        """The participant has been paused."""
        for attempt in self._attempts():
            is_unsent = attempt.dispatched_at is None and not attempt.is_over
            if is_unsent and attempt.command.participant == participant:
                self._put_back(attempt, "paused")

    def _attempts(self) -> list[Attempt]:
        return [each for owned in self.by_uid.values() for each in owned.attempts.values()]

    def _with_elapsed(self, instance: ActiveInstance, request: Request) -> Request:
        """Add to a PENDING answer how long its attempt has run, so that its timeout goes on."""
        if isinstance(request, Answer) and request.outcome.kind == "pending":
            number = _call_number(request)
            attempt = instance.attempts.get(number) if number else None
            if attempt and attempt.dispatched_at is not None:
                return replace(request, elapsed=self._loop.time() - attempt.dispatched_at)
        return request

    def take_answer(
        self, answer: Answer, uid: str, saved: "asyncio.Future[None] | None" = None
    ) -> None:
        """Take an answer that names its call by key. Its instance may be anywhere."""
        instance = self.by_uid.get(uid)
        if instance and not forgetting.needs_the_past(instance.machine, answer):
            self.mark_changed(instance).answers.append(UnsavedAnswer(answer, saved))
            self.apply(instance, self._with_elapsed(instance, answer))
        else:
            self.unrouted.append(UnsavedAnswer(answer, saved))
            self._schedule.wake()

    def catch_up(
        self, instance: ActiveInstance, requests: Iterable[Posted], *, is_claimed: bool
    ) -> None:
        """Apply the requests that waited, each at its own time. Only then is anything sent."""
        screened = self._policy.screen(requests)
        for posted, reason in screened.refused:
            rows.add_verdict(self._verdicts_of(instance), posted, refusal=reason)
        for posted in screened.to_judge:
            if (request := rows.request_of(posted)) is None:
                rows.refuse_unreadable(self._verdicts_of(instance), posted)
                continue
            if isinstance(request, Signal):
                request = self._with_its_release(instance, request)
            stored = Stored(self._with_elapsed(instance, request), posted.sent)
            if (decision := self.apply(instance, stored, may_send=False)) is None:
                return
            effects = self._verdicts_of(instance)
            rows.add_verdict(effects, posted, refusal=decision.refusal, remark=decision.remark)
        if is_claimed and instance.machine.sent_count:  # Its last owner died with calls out.
            self.apply(instance, Crashed(), may_send=False)
        self.apply(instance, Wake(self.polled_at))

    def _with_its_release(self, instance: ActiveInstance, signal: Signal) -> Signal:
        """Mark a signal that only another release has, so that the core holds it for that one."""
        if not self._releases.another_has_wait(instance.saga, signal.name):
            return signal
        if self._releases.another_has_wait(instance.saga, signal.name, and_is_live=True):
            instance.is_leaving = True
        return replace(signal, for_another_release=True)

    def _verdicts_of(self, instance: ActiveInstance) -> Effects:
        self.has_verdicts = True
        return self.mark_changed(instance).ensure_effects()

    def take_changes(self, limit: int) -> list[Saving]:
        """The changes for the next commit, oldest first. Those over `limit` wait for another."""
        taken, self.changed = self.changed[:limit], self.changed[limit:]
        self.has_verdicts = False
        if self.changed:
            self._schedule.wake()
        now = self._now()
        return [
            self._change_of(each, each.unsaved, now)
            for each in taken
            if each.unsaved and not each.is_held_up
        ]

    def let_go_on(self, instance: ActiveInstance) -> None:
        """The change that held an instance up has been written."""
        instance.is_held_up = False
        self.due.add(instance)
        if instance.unsaved:
            self.changed.append(instance)
            self._schedule.wake()

    def _change_of(self, instance: ActiveInstance, unsaved: Unsaved, now: float) -> Saving:
        """An instance with no call in flight leaves with its change, and rests in the store."""
        self._policy.before_change(instance)
        machine = instance.machine
        instance.unsaved = None
        instance.revision += 1
        page = forgetting.take_page(machine, instance.revision)
        row = rows.row_of(instance.quota.definition, machine, instance.revision, now, due=None)
        if instance.attempts:
            row.owner = self._runner
            if instance.due is not None or instance.alarm:
                self._set_alarm(instance, now)
        else:
            row.due = now if instance.is_leaving else instance.due
            self._remove(instance)
        if instance.in_line or (instance.was_in_line and self._queues.has_lines):
            unsaved.ensure_effects().lines.append(self._standing_of(instance))
        data = machine.data
        if machine.head.data != instance.saved_data:
            row.data, instance.saved_data = data, machine.head.data
        is_new = unsaved.started is not None
        change = Change(row, is_new, rows.text(page), unsaved.effects)
        saving = Saving(instance, unsaved, change, page.history, data)
        self._policy.amend_change(saving)
        return saving

    def _standing_of(self, instance: ActiveInstance) -> Standing:
        """The lines in which the store is to list an instance, which a poll then knows to read."""
        since: dict[Line, float] = {}
        for participant, kind, began in instance.in_line:
            queue = self._queues.get(instance.quota, participant, kind)
            self._queues.note_backlog(queue)
            since[queue.line] = min(began, since.get(queue.line, began))
        instance.was_in_line = bool(since)
        return Standing(instance.machine.uid, since)

    def _set_alarm(self, instance: ActiveInstance, now: float) -> None:
        """No poll claims an instance that has an owner, so its timers run on the event loop."""
        if instance.alarm and instance.alarm.due != instance.due:
            instance.alarm.timer.cancel()
            instance.alarm = None
        can_go_on_here = not (instance.next_participant or self.is_paused)
        if instance.due is not None and instance.alarm is None and can_go_on_here:
            timer = self._loop.call_later(instance.due - now, self._ring, instance)
            instance.alarm = Alarm(instance.due, timer)

    def _ring(self, instance: ActiveInstance) -> None:
        instance.alarm = None
        self.apply(instance, Tick())
        if instance.due is not None and instance.due <= self._now():
            self.due.add(instance)

    def _remove(self, instance: ActiveInstance) -> None:
        if instance.alarm:
            instance.alarm.timer.cancel()
        if self.by_uid.get(instance.machine.uid) is instance:
            del self.by_uid[instance.machine.uid]
            instance.quota.active -= 1

    def drop(self, instance: ActiveInstance) -> None:
        """Forget an instance that cannot be run here. The next poll frees it in the store."""
        self.forget(instance)
        self.has_dropped = True

    def forget(self, instance: ActiveInstance, refused: Unsaved | None = None) -> None:
        """Forget an instance and its unsaved changes, including a commit that was `refused`.

        The answers in those changes are facts, so they go on to the instance through the store.
        """
        self._remove(instance)
        for attempt in instance.attempts.values():
            self.dispatcher.finish(attempt)
        instance.attempts.clear()
        for unsaved in filter(None, (refused, instance.unsaved)):
            for each in unsaved.answers:
                call = each.answer.call
                key = keys.call_key(instance.machine.uid, call) if isinstance(call, int) else call
                answer = Answer(key, each.answer.attempt, each.answer.outcome)
                self.unrouted.append(UnsavedAnswer(answer, each.saved))
        instance.unsaved = None
        self._schedule.wake()

    async def drain(self, seconds: float) -> None:
        """Stop sending, and give the attempts that are out this long to finish."""
        self.is_paused = True
        try:
            self._interrupt(dispatched_too=False)
            await self.dispatcher.drain(seconds)
        finally:
            log_end_of_drain(cut_off=sum(not each.is_over for each in self._attempts()))
            self._interrupt(dispatched_too=True)
            await self.dispatcher.close()

    def _interrupt(self, *, dispatched_too: bool) -> None:
        for attempt in self._attempts():
            is_dispatched = attempt.dispatched_at is not None
            if not attempt.is_over and (dispatched_too or not is_dispatched):
                event = Interrupted(attempt.call, attempt.command.attempt, is_dispatched)
                self.apply(self.by_uid[attempt.uid], event, may_send=False)


def _call_number(event: Trigger) -> int | None:
    """The number of the one call that an event is about, if it says."""
    if not isinstance(event, (Answer, Interrupted)):
        return None
    if isinstance(event.call, int):
        return event.call
    parts = keys.split_key(event.call)
    return parts.number if parts else None
