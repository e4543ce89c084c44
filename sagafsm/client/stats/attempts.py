"""Finds the attempts in instances' histories, and remembers them for the next question."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from sagafsm.client import damage
from sagafsm.client.finding import is_observed
from sagafsm.core.records import Entry, counterpart, is_compensation_number
from sagafsm.core.results import BAD_RESULT, blamed_call
from sagafsm.storage import rows
from sagafsm.storage.rows import DamagedInstance
from sagafsm.stores.protocol import Row, Store
from sagafsm.views.stats import UNDO

_FAILURES = frozenset(("rejected", "unavailable", "doubt"))
_OUTCOMES = _FAILURES | {"succeeded", "late_success"}
_CUT_SHORT = ("crash", "shutdown", "interrupted")
"""After a doubt for one of these reasons, nobody knows how long the attempt took."""
_LOADED_AT_ONCE = 100
_MOST_REMEMBERED = 200_000
"""Instances and attempts together. They take about 200 bytes each."""


class Attempt(msgspec.Struct, gc=False):
    step: str
    at: float
    """When it had its outcome or, until then, when it was sent."""
    is_over: bool = False
    seconds: float | None = None
    failure: str | None = None
    is_latest: bool = False
    """It is the latest of its call, and so stands for the call."""


class Journal(NamedTuple):
    """What `stats` needs of one instance's journal."""

    revision: int
    attempts: Sequence[Attempt] = ()
    is_damaged: bool = False
    has_gaps: bool = False
    """An observer has not heard all of the instance's events. They can come at any revision."""


def attempts_in(history: Iterable[Entry]) -> list[Attempt]:
    """An attempt's first outcome counts: one that timed out has failed, even if it lands later."""
    found: dict[tuple[int, int], Attempt] = {}
    names: dict[int, str] = {}
    for entry in history:
        key, kind = (entry.call, entry.attempt), entry.kind
        if kind == "sent":
            found[key] = Attempt(_name(entry, names), entry.at)
        elif kind == "withdrawn":  # It never reached its participant.
            found.pop(key, None)
        elif kind in _OUTCOMES and entry.attempt:  # An operator's word has no attempt.
            if key in found:
                _end(found[key], entry, sent=found[key].at)
            else:
                _end(found.setdefault(key, Attempt(_name(entry, names), entry.at)), entry, None)
        elif entry.reason == BAD_RESULT and kind in ("unwinding", "stuck"):
            # It counted as a success until its result turned out not to fit.
            blamed = blamed_call(entry.details)
            of_step = (
                each
                for (call, _), each in reversed(found.items())
                if each.step == entry.name and blamed in (None, call)
            )
            if culprit := next(of_step, None):
                culprit.failure = culprit.failure or BAD_RESULT
    for attempt in {call: attempt for (call, _), attempt in found.items()}.values():
        attempt.is_latest = True
    return list(found.values())


def _name(entry: Entry, names: dict[int, str]) -> str:
    """The history gives the undo of a sub-saga the name of the sub-saga itself."""
    name = names[entry.call] = entry.name or ""
    is_unnamed = is_compensation_number(entry.call) and names.get(counterpart(entry.call)) == name
    return UNDO + name if is_unnamed else name


def _end(attempt: Attempt, outcome: Entry, sent: float | None) -> None:
    if attempt.is_over:
        return
    attempt.is_over, attempt.at = True, outcome.at
    if outcome.kind in _FAILURES:
        attempt.failure = outcome.reason or outcome.kind
    if sent is not None and not (outcome.kind == "doubt" and outcome.reason in _CUT_SHORT):
        attempt.seconds = max(0.0, outcome.at - sent)


class Journals:
    """Reads each journal once, until it grows. Any thread may use it."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._by_uid: dict[str, Journal] = {}
        self._size = 0

    def of(self, revisions: Mapping[str, int]) -> Iterator[Journal]:
        """The journals with these uids, at least up to these revisions, unless just purged."""
        unread = []
        for uid, revision in revisions.items():
            known = self._by_uid.get(uid)
            if known is not None and known.revision >= revision and not known.has_gaps:
                yield known
            else:
                unread.append(uid)
        for first in range(0, len(unread), _LOADED_AT_ONCE):
            yield from self._read(unread[first : first + _LOADED_AT_ONCE])

    def _read(self, uids: list[str]) -> list[Journal]:
        try:
            with damage.reading(self._store, uids[0]):
                loaded = self._store.load(uids)
        except DamagedInstance:  # The database cannot read one of them.
            if len(uids) == 1:
                return [Journal(0, is_damaged=True)]
            return [journal for uid in uids for journal in self._read([uid])]
        return [self._remembered(row, pages) for row, pages in loaded]

    def _remembered(self, row: Row, pages: list[str]) -> Journal:
        try:
            history = rows.entries_of(row, pages)
        except DamagedInstance:
            return Journal(0, is_damaged=True)
        has_gaps = is_observed(row) and len(history) < row.revision
        journal = Journal(row.revision, attempts_in(history), has_gaps=has_gaps)
        with self._lock:
            if self._size > _MOST_REMEMBERED:
                self._by_uid, self._size = {}, 0
            self._by_uid[row.uid] = journal
            self._size += 1 + len(journal.attempts)
        return journal
