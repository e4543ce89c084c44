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
        self.writes: dict[object, Callable[[Session], Any]] = {}
        self.leading = threading.Lock()
        """The thread that writes for the group holds this, and the others wait for it."""
        self.results: dict[object, Any] | None = None
        self.outage: str | None = None
        """Without this or results, nothing was written, and each thread tries alone."""


class Together:
    """While one group is written, the next one gathers. One of its threads writes for all of it.

    A thread can be interrupted anywhere, as by Ctrl-C. So no thread waits without a time limit for
    anything but a lock in a `with`, and the group's state is at all times safe to leave as it is.
    """

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._lock, self._gathering = threading.Lock(), _Group()
        self._group_before = threading.Lock()
        """It is held while that group is written. Each group has a new one."""
        self._process = os.getpid()

    def write(self, database: Database, write: Callable[[Session], T]) -> T:
        """The result of `write`, once that is committed. It may be rolled back and run again."""
        if self._process != os.getpid():  # A child has none of the threads that were writing.
            self._reset()
        key = object()
        try:
            with self._lock:
                group = self._gathering
                group.writes[key] = write
            with group.leading:
                if group is self._gathering:
                    self._lead(database, group)
        except BaseException:
            with self._lock:  # Or a later writer would commit it, however much later that is.
                self._gathering.writes.pop(key, None)
            raise
        if group.results is not None:
            return group.results[key]  # type: ignore[no-any-return]
        if group.outage:
            raise StoreUnavailable(group.outage)
        with database.writing() as session:
            return write(session)

    def _lead(self, database: Database, group: _Group) -> None:
        self._group_before.acquire(timeout=_SECONDS_FOR_THE_GROUP_BEFORE)
        being_written = threading.Lock()
        with being_written:
            with self._lock:
                self._gathering, self._group_before = _Group(), being_written
            _commit(database, group)


def _commit(database: Database, group: _Group) -> None:
    try:
        with database.writing() as session:
            results = {key: write(session) for key, write in group.writes.items()}
            # From here on the commit may go through, and then it must not be repeated.
            group.outage = f"A write to the store {database.name} was interrupted; try again."
        group.results = results
    except StoreError as error:
        is_an_outage = isinstance(error, StoreUnavailable) and not isinstance(error, StoreBusy)
        group.outage = str(error) if is_an_outage else None
        if is_an_outage or len(group.writes) == 1:
            raise
