"""What becomes of a change or a message that a working store does not take.

Its row is locked, or the store refuses it. Either way it must wait without holding up the rest.
"""

import asyncio
import functools
import logging
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.inflight import ActiveInstance, Saving, UnsavedAnswer
from sagafsm.runtime.retry import described
from sagafsm.runtime.returns import Returns
from sagafsm.runtime.schedule import Schedule
from sagafsm.storage import indexes, rows
from sagafsm.storage.keyed import keyed
from sagafsm.stores.failures import StoreBusy
from sagafsm.stores.protocol import DeadLetter, Row, Store
from sagafsm.support.log_limit import LogLimit
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.runner")

PAUSE_SECONDS = 3.0
"""A message that was not taken is offered again after this."""
_SECONDS_FOR_EACH_MESSAGE = 0.02
_LONGEST_PAUSE_SECONDS = 30.0
"""Each refusal costs a commit, so many messages are offered less often, but at least this often."""
_SECONDS_BETWEEN_LOGS = 60.0
_START_PAUSE_SECONDS = 0.1
_STARTS_AT_ONCE = 16
"""So many starts at most wait for their locks on threads. The others wait for their turn."""


class UnsavedLetter(NamedTuple):
    letter: DeadLetter
    saved: "asyncio.Future[None]"


Message = UnsavedAnswer | UnsavedLetter
"""What a commit writes for no instance that is in memory."""


class Unwritten:
    """An instance goes back to the store, and is claimed again later. A message waits here.

    So does the change of an instance with calls out, which would otherwise be taken for crashed.
    """

    def __init__(
        self,
        store: Store,
        active: ActiveInstances,
        returns: Returns,
        schedule: Schedule,
    ) -> None:
        self._store, self._active, self._schedule = store, active, schedule
        self._returns = returns
        self._loop = asyncio.get_running_loop()
        self._waiting: list[Saving | Message] = []
        self._timer: asyncio.TimerHandle | None = None
        self.due = False
        """It is time to offer the waiting messages again."""
        self._starts: dict[asyncio.Task[None], Saving] = {}
        self._start_turns = asyncio.Semaphore(_STARTS_AT_ONCE)
        self._log_limit = LogLimit(_SECONDS_BETWEEN_LOGS)

    def add(self, what: Saving | Message, error: Exception) -> None:
        """Take something that failed in a commit of its own."""
        if isinstance(what, Saving):
            self._add_change(what, error)
            return
        subject = "A dead letter"
        if isinstance(what, UnsavedAnswer):
            subject = f"The answer for the call {what.answer.call!r}"
        self._log(f"{subject} cannot be stored, and waits in memory.", error)
        self._offer_later(what)

    def _offer_later(self, what: Saving | Message) -> None:
        self._waiting.append(what)
        self._timer = self._timer or self._loop.call_later(PAUSE_SECONDS, self._ring, PAUSE_SECONDS)

    def _add_change(self, saving: Saving, error: Exception) -> None:
        """An instance's answers go through the store if it leaves, so no call is made again."""
        instance, started, row = saving.instance, saving.unsaved.started, saving.change.row
        name = f"{row.saga} {row.id!r}"
        if started is None:
            self._log(f"{name} waits, because its next change cannot be stored.", error)
            if any(each.is_committed for each in instance.attempts.values()):
                instance.is_held_up = True
                self._offer_later(saving)
                return
        self._active.forget(instance, refused=saving.unsaved)
        if started is None:
            self._returns.set_aside()
        elif isinstance(error, StoreBusy):
            self._log(f"{name} waits to start, because another transaction holds its id.", error)
            task = asyncio.create_task(self._start_apart(instance, started), name="sagafsm start")
            self._starts[task] = saving
            task.add_done_callback(self._starts.pop)
        else:
            self._log(f"{name} cannot be started.", error)
            _refuse(started, name, error)

    async def _start_apart(
        self, refused: ActiveInstance, started: "asyncio.Future[Row | None]"
    ) -> None:
        """Store a start as a client does, beside the commits. A poll then claims it."""
        definition, first = refused.quota.definition, refused.machine
        machine = rows.new_machine(definition, first.input, first.id, first.created)
        machine.head.traceparent = first.head.traceparent
        machine.head.tracestate = first.head.tracestate
        row = rows.row_of(definition, machine, 0, first.created, due=first.created)
        create = functools.partial(
            keyed(self._store).create_indexed,
            row,
            indexes.first_values(definition, row),
            None,
            rows.first_ticket(machine),
        )
        while not started.done():
            try:
                async with self._start_turns:
                    existing = await in_thread(create)
            except StoreUnavailable:  # If it is an outage, the runner's own work reports it.
                await asyncio.sleep(_START_PAUSE_SECONDS)
            except Exception as error:
                _refuse(started, f"{row.saga} {row.id!r}", error)
            else:
                self._schedule.poll_soon()
                if not started.done():
                    started.set_result(None if existing else row)

    def give_answers_back(self) -> None:
        """Give each waiting answer to its instance, if that has been claimed again.

        Otherwise the instance would repeat a call that has been answered.
        """
        if not self._waiting:
            return
        waiting, self._waiting = self._waiting, []
        for each in waiting:
            if isinstance(each, UnsavedAnswer):
                uid = rows.uid_in_key(each.answer)
                if uid and uid in self._active.by_uid:
                    self._active.take_answer(each.answer, uid, each.saved)
                    continue
            self._waiting.append(each)

    def _ring(self, waited: float) -> None:
        pause = min(len(self._waiting) * _SECONDS_FOR_EACH_MESSAGE, _LONGEST_PAUSE_SECONDS)
        if waited < pause:
            self._timer = self._loop.call_later(pause - waited, self._ring, pause)
        else:
            self._timer, self.due = None, True
            self._schedule.wake()

    def take_due(self) -> list[Saving | Message]:
        if not self.due:
            return []
        waiting, self._waiting, self.due = self._waiting, [], False
        return waiting

    def _log(self, what: str, error: Exception) -> None:
        if self._log_limit.allows(what):
            level = logging.WARNING if isinstance(error, StoreBusy) else logging.ERROR
            log.log(level, "%s %s", what, described(error))

    def futures(self) -> Iterator["asyncio.Future[Any]"]:
        """Everything that somebody awaits."""
        yield from futures_of(self._waiting)
        yield from filter(None, (each.unsaved.started for each in self._starts.values()))

    def starting(self) -> set[str]:
        """The ids of the instances that wait to be stored for the first time."""
        return {each.change.row.id for each in self._starts.values()}

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for task in self._starts:
            task.cancel()


def futures_of(unwritten: Iterable[Saving | Message]) -> Iterator["asyncio.Future[Any]"]:
    """All that is awaited until these are in the store."""
    for each in unwritten:
        if isinstance(each, Saving):
            yield from each.unsaved.futures()
            if each.instance.is_held_up and each.instance.unsaved:
                yield from each.instance.unsaved.futures()
        elif each.saved:
            yield each.saved


def _refuse(started: "asyncio.Future[Row | None]", name: str, error: Exception) -> None:
    if not started.done():
        started.set_exception(StoreError(f"{name} was not started. {described(error)}"))
