"""Says in a few words why an instance is not moving, for a list that shows many of them."""

from collections.abc import Iterable
from typing import NamedTuple

from sagafsm.client import pausing
from sagafsm.client.definitions import editions_in, saved_definition
from sagafsm.core import OPEN
from sagafsm.core.records import CallRecord, Head
from sagafsm.definition import Definition
from sagafsm.storage import rows
from sagafsm.storage.keyed import KeyedStore
from sagafsm.stores.editions import KeepsEditions
from sagafsm.stores.protocol import HAS_MAIL, Row, SagaKey
from sagafsm.support.recent import Recent

_MOVING = ("running", "compensating")
_LATEST_PAGES = 30
"""A journal can be huge, and a call that keeps failing is in its latest pages."""
_MOST_REMEMBERED = 2000
_LATE_SECONDS = 5.0
"""An instance that has been due for this long is waiting for a runner."""


class Wait(NamedTuple):
    words: str
    is_trouble: bool = False
    """Whether a person should look at it."""


class _Surroundings(NamedTuple):
    """What is read once for a whole list."""

    now: float
    definitions: dict[SagaKey, Definition]
    unserved: set[SagaKey]
    """The sagas that no live runner has."""
    has_runners: bool
    paused: set[str]


class Waits:
    """Finds what instances wait for, and reads each revision only once. Any thread may use it."""

    def __init__(self, store: KeyedStore) -> None:
        self._store = store
        self._calls = Recent[str, tuple[int, CallRecord | None]](_MOST_REMEMBERED)

    def of(self, found: Iterable[Row]) -> dict[str, Wait]:
        """By uid, for those of the instances that are neither stuck nor ended."""
        moving = [row for row in found if row.status in _MOVING]
        if not moving:
            return {}
        around, calls = self._surroundings(moving), self._telling_calls(moving)
        waits = {}
        for row in moving:
            try:
                wait = self._wait(row, rows.head_of(row), calls.get(row.uid), around)
            except rows.DamagedInstance:
                continue
            if wait:
                waits[row.uid] = wait
        return waits

    def _surroundings(self, moving: list[Row]) -> _Surroundings:
        store, now = self._store, self._store.now()
        sagas = {(row.saga, row.version): row for row in moving}
        saved = {saga: saved_definition(store, row) for saga, row in sagas.items()}
        definitions = {saga: each for saga, each in saved.items() if each}
        served = set(definitions)
        if isinstance(store.inner, KeepsEditions):
            editions = editions_in(store).editions()
            served = {(each.saga, each.version) for each in editions if each.live_until >= now}
        paused = {each.participant for each in pausing.pauses(store)}
        return _Surroundings(now, definitions, sagas.keys() - served, bool(store.runners()), paused)

    def _wait(
        self, row: Row, head: Head, call: CallRecord | None, around: _Surroundings
    ) -> Wait | None:
        saga = row.saga, row.version
        if head.holder:
            return Wait(f"peer {head.holder} has it")
        # With no runner at all, this would be true of every instance, and would tell nothing.
        is_due = row.due is not None and row.due <= around.now
        if saga in around.unserved and (around.has_runners or is_due):
            return Wait(f"no runner has {row.saga} v{row.version}", is_trouble=True)
        if head.waits_for_locks and (ahead := self._store.ahead_of(row.uid)):
            return Wait(f"waits for {ahead.id}, on the key {ahead.key}")
        definition = around.definitions.get(saga)
        if definition and call and (wait := _for_a_call(definition, call, around.paused)):
            return wait
        if is_due and row.due != HAS_MAIL and around.now - (row.due or 0) > _LATE_SECONDS:
            return Wait("waits for a runner", is_trouble=True)
        if definition and head.phase == "forward" and not head.in_transition:
            return _at_rest(definition, head)
        return None

    def _telling_calls(self, moving: list[Row]) -> dict[str, CallRecord | None]:
        """By uid, the open call that tells most about each instance."""
        calls, unread = {}, []
        for row in moving:
            if (known := self._calls.get(row.uid)) and known[0] == row.revision:
                calls[row.uid] = known[1]
            else:
                unread.append(row)
        passed_over = {
            row.uid: row.revision - _LATEST_PAGES for row in unread if row.revision > _LATEST_PAGES
        }
        for row, pages in (
            self._store.load([row.uid for row in unread], passed_over) if unread else ()
        ):
            calls[row.uid] = _telling_call(pages)
            self._calls.put(row.uid, (row.revision, calls[row.uid]))
        return calls


def _telling_call(pages: list[str]) -> CallRecord | None:
    """The open call that has failed most often or, failing that, the first."""
    try:
        calls = {call.number: call for page in pages for call in rows.read_page(page).calls}
    except ValueError:  # The instance's own page says that it is damaged.
        return None
    still_open = (call for call in calls.values() if call.state in OPEN)
    return max(still_open, key=lambda call: call.attempt if call.failure else 0, default=None)


def _for_a_call(definition: Definition, call: CallRecord, paused: set[str]) -> Wait | None:
    transition = definition.named.get(call.transition)
    if transition and transition.child:
        doing = "run" if call.is_step else "be undone"
        return Wait(f"waits for a child of {transition.name} to {doing}")
    spec = transition and (transition if call.is_step else transition.compensation)
    if not spec:  # After a rollback, the saved definition may lack it.
        return None
    if spec.at in paused and call.state in ("queued", "backoff"):
        return Wait(f"{spec.name} waits for {spec.at}, which is paused", is_trouble=True)
    if call.failure and call.state != "pending":
        words = f"{spec.name} is being retried ({call.failure.reason}, attempt {call.attempt})"
        return Wait(words, is_trouble=True)
    if call.state == "pending":
        return Wait(f"{spec.name} waits for a reply")
    if call.state == "queued" and call.in_line_since is not None:
        return Wait(f"{spec.name} waits for its turn at {spec.at}")
    return Wait(f"{spec.name} is in flight") if call.state == "sent" else None


def _at_rest(definition: Definition, head: Head) -> Wait | None:
    exits = definition.exits.get(head.state, ())
    if signals := [each.name for each in exits if each.kind == "wait"]:
        return Wait(f"waits for the signal {' or '.join(signals)}")
    return Wait(f"waits for the timer {head.timer[0]}") if head.timer else None
