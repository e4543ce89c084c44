"""Lets the starts and requests of many threads share one transaction, and so one disk write."""

import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores.failures import StoreBusy
from sagafsm.stores.sql.database import Database
from sagafsm.stores.sql.session import Session

T = TypeVar("T")

_SECONDS_FOR_THE_GROUP_BEFORE = 0.25
"""After this a group asks for the connection anyway, so that it learns of an outage in time."""


class _Group:
    def __init__(self) -> None:
        self.writes: list[Callable[[Session], Any]] = []
        self.has_ended = threading.Event()
        self.results: list[Any] | None = None
        self.outage: str | None = None
        """Without this or results, nothing was written, and each thread tries alone."""


class Together:
    """While one group is written, the next one gathers. Its first thread writes for all of it."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._lock, self._turn = threading.Lock(), threading.Lock()
        self._gathering = _Group()
        self._process = os.getpid()

    def write(self, database: Database, write: Callable[[Session], T]) -> T:
        """The result of `write`, once that is committed. It may be rolled back and run again."""
        if self._process != os.getpid():  # A child has none of the threads that were writing.
            self._reset()
        with self._lock:
            group, position = self._gathering, len(self._gathering.writes)
            group.writes.append(write)
        if position == 0:
            self._lead(database, group)
        else:
            group.has_ended.wait()
        if group.results is not None:
            return group.results[position]  # type: ignore[no-any-return]
        if group.outage:
            raise StoreUnavailable(group.outage)
        with database.writing() as session:
            return write(session)

    def _lead(self, database: Database, group: _Group) -> None:
        has_turn = is_committing = False
        try:
            has_turn = self._turn.acquire(timeout=_SECONDS_FOR_THE_GROUP_BEFORE)
            self._close(group)
            with database.writing() as session:
                results = [write(session) for write in group.writes]
                is_committing = True
            group.results = results
        except BaseException as error:
            # A commit that may have gone through must not be repeated.
            if not isinstance(error, StoreError):  # This thread was interrupted, as by Ctrl-C.
                if is_committing:
                    cut_off = f"A write to the store {database.name} was interrupted; try again."
                    group.outage = cut_off
                raise
            if isinstance(error, StoreUnavailable) and not isinstance(error, StoreBusy):
                group.outage = str(error)
            if group.outage or len(group.writes) == 1:
                raise
        finally:
            self._close(group)
            if has_turn:
                self._turn.release()
            group.has_ended.set()

    def _close(self, group: _Group) -> None:
        with self._lock:
            if self._gathering is group:
                self._gathering = _Group()
