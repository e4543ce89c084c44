"""One instance in memory: its records, indexes over them, and what has yet to be saved.

No saga rule is here. The indexes exist so that the cost of an event does not grow with the length
of the path, or with the number of items in an `each`.
"""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import get_args

from sagafsm.core import BEGUN, OPEN, CallState, patches
from sagafsm.core.causes import StoredCause
from sagafsm.core.records import (
    INPUT,
    CallRecord,
    Entry,
    Excerpt,
    Head,
    HeldSignal,
    Page,
    Patch,
    Restatement,
    ValueIndex,
    Visit,
    counterpart,
)
from sagafsm.definition import Terms

CallGroup = tuple[str, bool]
"""A step's name, and whether these are its compensations. `limit=` bounds each such group."""

_DIFFERENCES = {
    before: {
        after: tuple((after in states) - (before in states) for states in ({"sent"}, BEGUN, OPEN))
        for after in get_args(CallState)
    }
    for before in (None, *get_args(CallState))
}
"""What a call's change of state adds to the numbers of the sent, the begun and the open calls."""


class Machine:
    """An instance's records. Change a call's state with `set_state`, which keeps the indexes right.

    The queues and heaps may hold entries that have changed since. Their readers skip those, which
    is cheaper than taking an entry out of the middle.
    """

    __slots__ = (
        "_alarms",
        "_expiries",
        "_held_by_name",
        "_unsaved_calls",
        "_unsaved_retired_terms",
        "_unsaved_signals",
        "_unsaved_terms",
        "_unsaved_values",
        "_unsaved_visits",
        "begun_counts",
        "blocked",
        "calls",
        "created",
        "first_data",
        "head",
        "held_signals",
        "id",
        "is_abridged",
        "is_due_to_forget",
        "last_call",
        "last_signal",
        "next_look_at_journal",
        "open_compensations",
        "open_steps",
        "path",
        "path_length",
        "queued",
        "sent_count",
        "stuck_children",
        "terms",
        "uid",
        "unsaved_history",
        "value_bytes",
        "value_count",
        "values",
    )

    def __init__(self, id: str, uid: str, created: float, head: Head, input: str) -> None:
        self.id, self.uid, self.created, self.head = id, uid, created, head
        self._empty(input)

    def _empty(self, input: str) -> None:
        self.values = patches.Values(input)
        """The JSON text of all data, payloads and results. Records refer to them by index."""
        self.value_bytes = len(input)
        self.path: dict[int, Visit] = {}
        """Visits by index. Those behind a checkpoint may be forgotten, with calls and values."""
        self.path_length, self.value_count = 0, 1
        """These count the forgotten ones too."""
        self.is_due_to_forget = False
        self.is_abridged = False
        """It lacks earlier turns of a loop, which could yet be undone. See `forgetting`."""
        self.next_look_at_journal = 0
        """The revision before which it is not worth asking whether the journal is too long."""
        self.calls: dict[int, CallRecord] = {}
        self.held_signals: dict[int, HeldSignal] = {}
        self.terms: set[Terms] = set()
        """The terms of every call that the instance has made. See `edits`."""
        self.last_call = self.last_signal = 0
        """The highest numbers given out so far."""

        self.first_data: dict[str, ValueIndex] = {}
        """For each transition that was taken, the data that its first visit saw."""
        self.sent_count = 0
        """How many calls have an attempt out."""
        self.open_steps: dict[int, CallRecord] = {}
        self.open_compensations: dict[int, CallRecord] = {}
        self.blocked: dict[int, CallRecord] = {}
        self.stuck_children: dict[int, CallRecord] = {}
        self.queued: dict[CallGroup, deque[CallRecord]] = {}
        self.begun_counts: dict[CallGroup, int] = defaultdict(int)
        self._alarms: list[tuple[float, int]] = []
        self._held_by_name: dict[str, deque[HeldSignal]] = {}
        self._expiries: list[tuple[float, int]] = []

        self.unsaved_history: list[Entry] = []
        self._unsaved_values: list[str | Patch] = []
        self._unsaved_calls: dict[int, CallRecord] = {}
        self._unsaved_visits: dict[int, Visit] = {}
        self._unsaved_terms: list[Terms] = []
        self._unsaved_retired_terms: list[Terms] = []
        self._unsaved_signals: dict[int, HeldSignal] = {}

    # The journal

    def restore(self, pages: Iterable[Page]) -> None:
        """Read the pages of the journal that this machine has not seen, in order."""
        calls: dict[int, CallRecord] = {}
        signals: dict[int, HeldSignal] = {}
        for page in pages:
            if page.restatement:
                self.begin_with(page.restatement)
                calls, signals = {}, {}
                continue
            for value in page.values:
                self.value_bytes += self.values.add(self.value_count, value)
                self.value_count += 1
            for visit in page.visits:
                self.path[visit.index] = visit
                self.path_length = max(self.path_length, visit.index + 1)
                self.first_data.setdefault(visit.transition, visit.data)
            self.terms.difference_update(page.retired_terms)
            self.terms.update(page.terms)
            calls.update((call.number, call) for call in page.calls)
            signals.update((signal.number, signal) for signal in page.signals)
        for call in calls.values():
            if outdated := self.calls.get(call.number):
                self.set_state(outdated, "failed")  # That takes it out of every index.
                self.stuck_children.pop(call.number, None)
            self.add_call(call)
        for signal in signals.values():
            if outdated_signal := self.held_signals.get(signal.number):
                self.release(outdated_signal)
            self.hold(signal)
        self.take_page()  # All of this is saved already.

    def begin_with(self, restatement: Restatement, *, is_abridged: bool = False) -> None:
        """Hold only what is restated. Call `restore` next, even if no page follows."""
        self._empty(self.input)
        self.is_abridged = is_abridged
        self.path_length, self.value_count = restatement.path_length, restatement.value_count
        self.last_call, self.last_signal = restatement.last_call, restatement.last_signal
        self.terms, self.first_data = set(restatement.terms), dict(restatement.first_data)
        self.add_excerpt(restatement.excerpt)
        for signal in restatement.signals:
            self.hold(signal)

    def add_excerpt(self, excerpt: Excerpt) -> None:
        self.value_bytes += sum(self.values.add(*each) for each in excerpt.values.items())
        self.path |= {visit.index: visit for visit in excerpt.visits}
        for call in excerpt.calls:
            self.add_call(call)

    def take_page(self) -> Page:
        """What has changed since the last page. Encode it before the next event changes more."""
        page = Page(
            self.unsaved_history,
            [*self._unsaved_calls.values()],
            [*self._unsaved_visits.values()],
        )
        self.unsaved_history, self._unsaved_calls, self._unsaved_visits = [], {}, {}
        if self._unsaved_values:
            page.values, self._unsaved_values = self._unsaved_values, []
        if self._unsaved_signals:
            page.signals, self._unsaved_signals = [*self._unsaved_signals.values()], {}
        if self._unsaved_terms:
            page.terms, self._unsaved_terms = self._unsaved_terms, []
        if self._unsaved_retired_terms:
            page.retired_terms, self._unsaved_retired_terms = self._unsaved_retired_terms, []
        return page

    # Values

    @property
    def input(self) -> str:
        return self.values[INPUT]

    @property
    def data(self) -> str:
        return self.values[self.head.data]

    def keep(self, value: str) -> ValueIndex:
        index = self.value_count
        self.value_count += 1
        stored: str | Patch = value
        # A peer of release 0.1.0 could not read a patch.
        if len(value) >= patches.SMALLEST and self.has_looped and not self.head.is_among_peers:
            stored = self.values.shortest_form(value, like=self.head.data)
        self.value_bytes += self.values.add(index, stored)
        self._unsaved_values.append(stored)
        return index

    # The path

    @property
    def has_looped(self) -> bool:
        return self.path_length > len(self.first_data)

    @property
    def current_visit(self) -> Visit:
        """The last visit that has not been undone."""
        return self.path[self.head.live_visits - 1]

    def visits_between(self, first: int, end: int) -> list[Visit]:
        """In order, those that it has from the index `first` up to, but without, `end`."""
        return [self.path[index] for index in sorted(self.path) if first <= index < end]

    def add_visit(self, transition: str, call_count: int) -> Visit:
        head, index = self.head, self.path_length
        visit = Visit(index, transition, head.state, head.data, self.last_call + 1, call_count)
        self.path[index] = visit
        self.first_data.setdefault(transition, head.data)
        head.live_visits = self.path_length = index + 1
        self._unsaved_visits[index] = visit
        return visit

    def visit_changed(self, visit: Visit) -> None:
        self._unsaved_visits[visit.index] = visit

    # Calls

    @property
    def is_stuck(self) -> bool:
        return bool(self.blocked or self.head.fault or self.stuck_children)

    def steps_of(self, visit: Visit) -> list[CallRecord]:
        first = visit.first_call
        return [self.calls[number] for number in range(first, first + visit.call_count)]

    def step_of(self, call: CallRecord) -> CallRecord:
        """The step that a compensation undoes. Of a step, that is the step itself."""
        return call if call.is_step else self.calls[counterpart(call.number)]

    def compensation_of(self, step: CallRecord) -> CallRecord | None:
        return self.calls.get(counterpart(step.number))

    def open_calls(self) -> list[CallRecord]:
        return [*self.open_steps.values(), *self.open_compensations.values()]

    def unsettled_calls(self) -> list[CallRecord]:
        """The calls that are open, and those that the instance is stuck on."""
        return [*self.open_calls(), *self.blocked.values()]

    def add_terms(self, terms: Terms) -> None:
        if terms not in self.terms:
            self.terms.add(terms)
            self._unsaved_terms.append(terms)

    def retire_terms(self, terms: Terms) -> None:
        self.terms.remove(terms)
        self._unsaved_retired_terms.append(terms)

    def add_call(self, call: CallRecord) -> None:
        self.calls[call.number] = call
        if call.number > self.last_call:
            self.last_call = call.number
        if call.child_stuck:
            self.stuck_children[call.number] = call
        self._index(call, None)

    def add_compensation(self, step: CallRecord, terms: Terms) -> None:
        """The step may have run under terms without this compensation, so these are kept too."""
        self.add_terms(terms)
        self.add_call(CallRecord(counterpart(step.number), step.transition, step.visit, None))

    def call_changed(self, call: CallRecord) -> None:
        self._unsaved_calls[call.number] = call

    def set_state(self, call: CallRecord, state: CallState, due: float | None = None) -> None:
        previous, call.state, call.due = call.state, state, due
        self._index(call, previous)

    def _index(self, call: CallRecord, previous: CallState | None) -> None:
        """Move a call from the indexes of its previous state, if it had one, to those it is in."""
        number, state, is_compensation = call.number, call.state, call.is_compensation
        self._unsaved_calls[number] = call
        sent, begun, opened = _DIFFERENCES[previous][state]
        self.sent_count += sent
        if begun:
            self.begun_counts[call.transition, is_compensation] += begun
        if opened:
            open_calls = self.open_compensations if is_compensation else self.open_steps
            if opened > 0:
                open_calls[number] = call
            else:
                del open_calls[number]
        if previous == "blocked":
            del self.blocked[number]
        if state == "blocked":
            self.blocked[number] = call
        elif state == "queued":
            group = call.transition, is_compensation
            if (waiting := self.queued.get(group)) is None:
                self.queued[group] = deque((call,))
            elif previous == "failed" or (previous is None and call.attempt == 0):
                waiting.append(call)
            else:  # A call that has begun is finished before another begins.
                waiting.appendleft(call)
        elif call.due is not None:
            heapq.heappush(self._alarms, (call.due, number))

    def set_child_stuck(self, step: CallRecord, why: StoredCause | None) -> None:
        step.child_stuck = why
        self.call_changed(step)
        if why:
            self.stuck_children[step.number] = step
        else:
            self.stuck_children.pop(step.number, None)

    def next_alarm(self) -> CallRecord | None:
        """The call whose backoff, or wait for a reply, ends first."""
        while self._alarms:
            due, number = self._alarms[0]
            if self.calls[number].due == due:
                return self.calls[number]
            heapq.heappop(self._alarms)
        return None

    @property
    def may_fall_due(self) -> bool:
        """False if surely nothing waits for a time. Most decisions need ask no further."""
        head = self.head
        return bool(self._alarms or self.held_signals or head.timer or head.deadline is not None)

    # Signals

    def hold(self, signal: HeldSignal) -> None:
        self.last_signal = max(self.last_signal, signal.number)
        if not signal.gone:
            self.held_signals[signal.number] = self._unsaved_signals[signal.number] = signal
            self._held_by_name.setdefault(signal.name, deque()).append(signal)
            heapq.heappush(self._expiries, (signal.expires, signal.number))

    def release(self, signal: HeldSignal) -> None:
        signal.gone = True
        self._unsaved_signals[signal.number] = self.held_signals.pop(signal.number)

    def oldest_signal(self, name: str) -> HeldSignal | None:
        waiting = self._held_by_name.get(name)
        while waiting and waiting[0].gone:
            waiting.popleft()
        return waiting[0] if waiting else None

    def next_expiry(self) -> HeldSignal | None:
        """The held signal that expires first."""
        while self._expiries:
            _, number = self._expiries[0]
            if signal := self.held_signals.get(number):
                return signal
            heapq.heappop(self._expiries)
        return None
