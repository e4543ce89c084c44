"""News on SQLite, which has no notifications: a thread asks whether anything was committed."""

import contextlib
import threading
import time

from sagafsm.stores.news import WORK, FollowedNews
from sagafsm.stores.sqlite.failures import DRIVER_ERRORS
from sagafsm.stores.sqlite.session import SqliteSession

_QUIET_PAUSE_SECONDS = 0.016
"""Each look costs little more than waking the thread. These take under 1% of a core."""
_BUSY_PAUSE_SECONDS = 0.05
"""While every look finds a commit, the pause doubles up to this, as each look wakes a runner."""
_PAUSE_AFTER_FAILURE_SECONDS = 1.0
_PAUSE_FOR_EACH_SECOND_OF_WORK = 10
"""With thousands of watchers, a look takes long, and so there are fewer."""


class SqliteNews(FollowedNews):
    """`PRAGMA data_version` changes with any other connection's commit, and reads no table."""

    lingers_for = 1.0

    def __init__(self, uri: str, writer: SqliteSession) -> None:
        super().__init__()
        self._uri, self._writer = uri, writer
        self._writers_version: object = None

    def _follow(self, stop: threading.Event) -> None:
        while self._goes_on(stop):
            session = SqliteSession(self._uri, busy_seconds=0)
            # Whoever reads the store next meets the same failure, and reports it.
            with contextlib.suppress(*DRIVER_ERRORS, MemoryError), contextlib.closing(session):
                self._look_for_commits(session, stop)
            stop.wait(_PAUSE_AFTER_FAILURE_SECONDS)

    def _look_for_commits(self, session: SqliteSession, stop: threading.Event) -> None:
        known_version, pause = None, _QUIET_PAUSE_SECONDS
        revisions: dict[str, int] = {}
        while self._goes_on(stop):
            with session.lock:
                version = _data_version(session)
            if version == known_version:
                time.sleep(pause := _QUIET_PAUSE_SECONDS)
                continue
            began, known_version = time.thread_time(), version
            if WORK in self._watchers and self._has_another_written(stop):
                self._wake([WORK])
            revisions = self._wake_for_changes(session, revisions)
            stop.wait(max(pause, (time.thread_time() - began) * _PAUSE_FOR_EACH_SECOND_OF_WORK))
            pause = min(2 * pause, _BUSY_PAUSE_SECONDS)

    def _has_another_written(self, stop: threading.Event) -> bool:
        """The store object announces its own writes, and a runner's commits are no news to it."""
        with self._writer.lock:
            if stop.is_set():  # The store may have been closed.
                return False
            known, self._writers_version = self._writers_version, _data_version(self._writer)
        return known != self._writers_version

    def _wake_for_changes(self, session: SqliteSession, known: dict[str, int]) -> dict[str, int]:
        """Wake those whose instances have other revisions than these, and return the latest."""
        if not (ids := [each for each in self._keys() if each != WORK]):
            return {}
        with session.lock:
            latest = dict(session.run("SELECT id, revision FROM {t}instances WHERE id {in}", ids))
        self._wake(id for id, revision in latest.items() if known.get(id) != revision)
        return latest


def _data_version(session: SqliteSession) -> object:
    return session.connection.execute("PRAGMA data_version").fetchall()
