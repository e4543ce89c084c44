"""One instance in memory: its records, indexes over them, and what has yet to be saved."""

import heapq
from collections import deque
from collections.abc import Iterable

from sagafsm.core.records import CallRecord, CallState, Entry, Head, HeldSignal, Page, Visit

Lane = tuple[str, bool]
"""A transition, and whether these are its compensations: the unit that `limit=` bounds."""

OPEN = frozenset(("queued", "sent", "pending", "backoff"))
_TAKES_A_SLOT = frozenset(("sent", "pending", "backoff"))


class Machine:
    """The indexes keep the cost of an event apart from the length of the path or of an `each`.

    Queues and heaps may hold entries that have since changed; their readers skip those.
    """

    __slots__ = (
        "_saved_values",
        "_unsaved_calls",
        "_unsaved_signals",
        "_unsaved_visits",
        "alarms",
        "blocked",
        "calls",
        "created",
        "expiries",
        "first_data",
        "head",
        "held",
        "held_by_name",
        "history",
        "id",
        "last_call",
        "last_signal",
        "open_steps",
        "open_undos",
        "path",
        "queued",
        "sent",
        "slots",
        "stuck_children",
        "uid",
        "value_bytes",
        "values",
    )

    def __init__(self, id: str, uid: str, created: float, head: Head, input: str) -> None:
        self.id, self.uid, self.created, self.head = id, uid, created, head
        self.values, self.value_bytes = [input], len(input)
        self.path: list[Visit] = []
        self.calls: dict[int, CallRecord] = {}
        self.held: dict[int, HeldSignal] = {}
        self.history: list[Entry] = []
        """Entries that have not been saved yet."""

        self.first_data: dict[str, int] = {}
        """For each transition that was taken, the data that its first visit saw."""
        self.last_call = self.last_signal = 0
        self.sent = 0
        """How many calls are in flight."""
        self.open_steps: dict[int, CallRecord] = {}
        self.open_undos: dict[int, CallRecord] = {}
        self.blocked: dict[int, CallRecord] = {}
        self.stuck_children: dict[int, CallRecord] = {}
        self.queued: dict[Lane, deque[CallRecord]] = {}
        self.slots: dict[Lane, int] = {}
        self.alarms: list[tuple[float, int]] = []
        self.held_by_name: dict[str, deque[HeldSignal]] = {}
        self.expiries: list[tuple[float, int]] = []

        self._saved_values = 1
        self._unsaved_calls: dict[int, CallRecord] = {}
        self._unsaved_visits: dict[int, Visit] = {}
        self._unsaved_signals: dict[int, HeldSignal] = {}

    def restore(self, pages: Iterable[Page]) -> None:
        """Read the pages of its journal that this machine has not seen, in order."""
        calls: dict[int, CallRecord] = {}
        signals: dict[int, HeldSignal] = {}
        for page in pages:
            for value in page.values:
                self.keep(value)
            for visit in page.visits:
                self.path[visit.index : visit.index + 1] = [visit]
                self.first_data.setdefault(visit.transition, visit.data)
            calls.update((call.number, call) for call in page.calls)
            signals.update((signal.number, signal) for signal in page.signals)
        for call in calls.values():
            if outdated := self.calls.get(call.number):
                self.set_state(outdated, "failed")
                self.stuck_children.pop(call.number, None)
            self.add_call(call)
        for signal in signals.values():
            if earlier := self.held.get(signal.number):
                self.release(earlier)
            self.hold(signal)
        self.take_page()

    def take_page(self) -> Page:
        """What changed since the last page. Encode it before the next event."""
        page = Page(
            self.history, list(self._unsaved_calls.values()), list(self._unsaved_visits.values())
        )
        self.history = []
        self._unsaved_calls.clear()
        self._unsaved_visits.clear()
        if len(self.values) > self._saved_values:
            page.values = self.values[self._saved_values :]
            self._saved_values = len(self.values)
        if self._unsaved_signals:
            page.signals = list(self._unsaved_signals.values())
            self._unsaved_signals.clear()
        return page

    @property
    def data(self) -> str:
        return self.values[self.head.data]

    @property
    def is_stuck(self) -> bool:
        return bool(self.blocked or self.head.fault or self.stuck_children)

    @property
    def top(self) -> Visit:
        return self.path[self.head.standing - 1]

    def keep(self, value: str) -> int:
        self.values.append(value)
        self.value_bytes += len(value)
        return len(self.values) - 1

    def calls_of(self, visit: Visit) -> list[CallRecord]:
        first = visit.first_call
        return [self.calls[number] for number in range(first, first + visit.call_count)]

    def open_calls(self) -> list[CallRecord]:
        return [*self.open_steps.values(), *self.open_undos.values()]

    def add_visit(self, transition: str, call_count: int) -> Visit:
        head = self.head
        index = len(self.path)
        visit = Visit(index, transition, head.state, head.data, self.last_call + 1, call_count)
        self.path.append(visit)
        self.first_data.setdefault(transition, head.data)
        head.standing = index + 1
        self._unsaved_visits[index] = visit
        return visit

    def touch_visit(self, visit: Visit) -> None:
        self._unsaved_visits[visit.index] = visit

    def add_call(self, call: CallRecord) -> None:
        self.calls[call.number] = call
        if call.number > self.last_call:
            self.last_call = call.number
        if call.child_stuck:
            self.stuck_children[call.number] = call
        state, call.state = call.state, "failed"
        self.set_state(call, state, call.due)

    def touch_call(self, call: CallRecord) -> None:
        self._unsaved_calls[call.number] = call

    def set_state(self, call: CallRecord, state: CallState, due: float | None = None) -> None:
        number, was = call.number, call.state
        call.state, call.due = state, due
        self._unsaved_calls[number] = call
        self.sent += (state == "sent") - (was == "sent")
        lane = call.transition, number < 0
        if change := (state in _TAKES_A_SLOT) - (was in _TAKES_A_SLOT):
            self.slots[lane] = self.slots.get(lane, 0) + change
        open_calls = self.open_steps if number > 0 else self.open_undos
        if state in OPEN:
            open_calls[number] = call
        elif was in OPEN:
            del open_calls[number]
        if was == "blocked":
            del self.blocked[number]
        if state == "blocked":
            self.blocked[number] = call
        elif state == "queued":
            if (waiting := self.queued.get(lane)) is None:
                self.queued[lane] = deque((call,))
            elif was == "failed":  # It is new: see `add_call`.
                waiting.append(call)
            else:  # What has begun is finished before more begins.
                waiting.appendleft(call)
        elif due is not None:
            heapq.heappush(self.alarms, (due, number))

    def next_alarm(self) -> CallRecord | None:
        """The call whose backoff or wait for a reply ends first."""
        while self.alarms:
            due, number = self.alarms[0]
            if self.calls[number].due == due:
                return self.calls[number]
            heapq.heappop(self.alarms)
        return None

    def hold(self, signal: HeldSignal) -> None:
        self.last_signal = max(self.last_signal, signal.number)
        if not signal.gone:
            self.held[signal.number] = self._unsaved_signals[signal.number] = signal
            self.held_by_name.setdefault(signal.name, deque()).append(signal)
            heapq.heappush(self.expiries, (signal.expires, signal.number))

    def release(self, signal: HeldSignal) -> None:
        signal.gone = True
        self._unsaved_signals[signal.number] = self.held.pop(signal.number)

    def oldest_signal(self, name: str) -> HeldSignal | None:
        waiting = self.held_by_name.get(name)
        while waiting and waiting[0].gone:
            waiting.popleft()
        return waiting[0] if waiting else None

    def next_expiry(self) -> HeldSignal | None:
        while self.expiries and self.expiries[0][1] not in self.held:
            heapq.heappop(self.expiries)
        return self.held[self.expiries[0][1]] if self.expiries else None
