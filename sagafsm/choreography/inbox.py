"""From the bus to a store: an event is committed first, and acknowledged afterwards."""

import asyncio
import functools
import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sagafsm.choreography import events, receipts
from sagafsm.choreography.events import PeerEvent, Receipt
from sagafsm.choreography.troubles import Troubles, described, watched
from sagafsm.errors import BadData
from sagafsm.runtime.retry import StoreRetry, is_outage
from sagafsm.storage.keyring import MissingKey
from sagafsm.storage.rows import undecodable
from sagafsm.stores.failures import StoreBusy, StoreGone
from sagafsm.stores.peer_protocol import PeerStore, PeerTransaction
from sagafsm.stores.protocol import Effects
from sagafsm.transports import cloudevents

Apply = Callable[[PeerTransaction, Effects, Sequence[PeerEvent]], None]
"""Writes events to the store. If it raises, that is undone, and the one at fault is set aside."""

_EVENTS_IN_A_COMMIT = 512
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 20.0
"""Between the tries of an event that the store cannot take yet."""


@dataclass(slots=True, eq=False)
class _Arrival:
    body: bytes
    number: int
    """Arrivals are numbered in their order."""
    stored: "asyncio.Future[None]"
    flaw: str | None = None
    """Why it is to become a dead letter."""
    pause: float = 0.0


class _Failure(NamedTuple):
    """Why a commit was rolled back, and the position of the event at fault, if that is known."""

    error: Exception
    position: int | None


class Inbox:
    """Events that arrive together share a commit. One that spoils it is taken out of it."""

    def __init__(self, store: PeerStore, apply: Apply, on_commit: Callable[[], None]) -> None:
        self._store, self._apply, self._on_commit = store, apply, on_commit
        self._waiting: deque[_Arrival] = deque()
        self._numbers = itertools.count()
        self._put_off: dict[bytes, _Arrival] = {}
        """The events that wait for another try, by their bodies."""
        self._timers: dict[bytes, asyncio.TimerHandle] = {}
        self._troubles, self._retry = Troubles(), StoreRetry()
        self._task: asyncio.Task[None] | None = None

    @property
    def trouble(self) -> str | None:
        """Why the store takes no event just now, or None."""
        return self._retry.trouble

    async def receive(self, body: bytes) -> None:
        """Return once the event is in the store, or a later copy of it waits in its place."""
        arrival = _Arrival(body, next(self._numbers), asyncio.get_running_loop().create_future())
        if self._put_off and body in self._put_off:
            self._keep_later_copy(arrival)
        else:
            self._enqueue(arrival)
        await arrival.stored

    def _enqueue(self, arrival: _Arrival) -> None:
        self._waiting.append(arrival)
        if self._task is None or self._task.done():
            self._task = watched(self._commit_all())

    async def _commit_all(self) -> None:
        while self._waiting:
            count = min(len(self._waiting), _EVENTS_IN_A_COMMIT)
            group = [self._waiting.popleft() for _ in range(count)]
            if await self._retry.in_thread(functools.partial(self._write, [group])):
                await self._commit_in_turn(group)
            else:
                self._acknowledge(group)

    async def _commit_in_turn(self, failed: list[_Arrival]) -> None:
        """Write a group's events one after another, which shows those that are at fault."""
        groups = deque([failed])
        while groups:
            group = groups.popleft()
            batches = [[arrival] for arrival in group]
            if failure := await self._retry.in_thread(functools.partial(self._write, batches)):
                groups.extendleft(filter(None, reversed(self._regroup(group, failure))))
            else:
                self._acknowledge(group)

    def _write(self, batches: list[list[_Arrival]]) -> _Failure | None:
        """Write the batches in one transaction. Raises if the store as a whole is in trouble."""
        effects, position, has_begun = Effects(), None, False
        try:
            with self._store.transaction() as transaction:
                has_begun = True
                for position, batch in enumerate(batches):  # noqa: B007
                    self._write_batch(transaction, effects, batch)
                position = None
                transaction.write_effects(effects)
        except Exception as error:
            if not has_begun or is_outage(error) or isinstance(error, StoreGone):
                raise
            return _Failure(error, position)
        return None

    def _write_batch(
        self, transaction: PeerTransaction, effects: Effects, batch: list[_Arrival]
    ) -> None:
        readable = []
        for arrival in batch:
            if not arrival.flaw:
                try:
                    readable.append(events.read(arrival.body))
                    continue
                except BadData as error:
                    arrival.flaw = str(error)
            if receipts.note_arrival(transaction, _dead_letter_receipt(arrival.body)):
                letter = undecodable(arrival.flaw, arrival.body, self._store.now())
                effects.dead_letters.append(letter)
        self._apply(transaction, effects, readable)

    def _regroup(self, group: list[_Arrival], failure: _Failure) -> list[list[_Arrival]]:
        """The groups to commit in place of one that has failed."""
        error, position = failure
        if position is None and len(group) > 1:
            return [group[: len(group) // 2], group[len(group) // 2 :]]
        position = position or 0
        before, culprit, after = group[:position], group[position], group[position + 1 :]
        # Its instance may be locked. If not even a dead letter can be written, the event is not
        # at fault.
        if isinstance(error, StoreBusy | MissingKey) or culprit.flaw:
            self._try_later(culprit, error)
            return [before, after]
        is_judged = isinstance(error, BadData)
        culprit.flaw = str(error) if is_judged else f"unstorable: {described(error)}"
        return [[*before, culprit], after]

    def _try_later(self, arrival: _Arrival, error: Exception) -> None:
        self._troubles.warn("later", f"An event waits until it can be stored: {described(error)}")
        body, arrival.flaw = arrival.body, None
        if body in self._put_off:
            self._keep_later_copy(arrival)
            return

        def try_again() -> None:
            del self._timers[body]
            self._enqueue(self._put_off.pop(body))

        arrival.pause = min(2 * arrival.pause + _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
        self._put_off[body] = arrival
        self._timers[body] = asyncio.get_running_loop().call_later(arrival.pause, try_again)

    def _keep_later_copy(self, arrival: _Arrival) -> None:
        """Of two copies of an event that is put off, leave only the later one unacknowledged.

        Its sender repeats it, and the copies would take the places of other events. The earlier
        one must be the one to go, because the bus may have taken it back and sent it as the later.
        """
        earlier, later = sorted((self._put_off[arrival.body], arrival), key=lambda a: a.number)
        later.pause = max(earlier.pause, later.pause)
        self._put_off[arrival.body] = later
        self._acknowledge_one(earlier)

    def _acknowledge(self, group: list[_Arrival]) -> None:
        for arrival in group:
            self._acknowledge_one(arrival)
            if arrival.flaw:
                kind = arrival.flaw.partition(":")[0]  # The rest may quote the event.
                message = (
                    f"An event became a dead letter ({kind}); see `sagafsm list --dead-letters`."
                )
                self._troubles.warn(kind, message)
        self._on_commit()

    def _acknowledge_one(self, arrival: _Arrival) -> None:
        if not arrival.stored.done():
            arrival.stored.set_result(None)

    async def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])


def _dead_letter_receipt(body: bytes) -> Receipt | None:
    """A peer sends an event until it has arrived, and that should make only one dead letter."""
    try:
        cloudevents.envelope_of(body)
    except BadData:
        return None
    return Receipt(receipts.key_of(body))
