"""News on PostgreSQL, through LISTEN and NOTIFY.

A transaction that notifies holds one lock for the whole server until its commit is on disk, and
fails if the server's queue of notifications is full. So none of the store's own writes notifies.
A thread does that afterwards, in a transaction that writes nothing and so waits for no disk.

A notification has a random name for its sender, and then 16 bits of a checksum for each topic.
"""

import contextlib
import hashlib
import os
import selectors
import socket
import threading
import time
import weakref
import zlib
from collections.abc import Callable, Collection

import psycopg

from sagafsm.errors import StoreError
from sagafsm.stores.news import CLOSING_SECONDS, WORK, FollowedNews, started_thread
from sagafsm.stores.postgres.failures import DRIVER_ERRORS
from sagafsm.stores.postgres.server import Server
from sagafsm.stores.postgres.silence import Selector, Watch, WatchedConnection
from sagafsm.stores.sql.session import Session

ANSWER_SECONDS = 5.0
"""How long the server may take over a notification, a connection or a sign of life."""
_SECONDS_BETWEEN_URGENT = 0.005
_SECONDS_BETWEEN_OTHERS = 0.05
_SECONDS_BETWEEN_SIGNS_OF_LIFE = 5.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 5.0
_MOST_KEYS = 1000
"""A notification takes under 8,000 bytes. With more keys than this, it wakes everyone."""
_EVERYTHING = "all"
_WORK_KEY = "work"

_QUEUE_HAS_ROOM = "pg_notification_queue_usage() < 0.5"
_NOTIFY = f"SELECT pg_notify(?, ?) WHERE {_QUEUE_HAS_ROOM}"
# Only the caller's own transaction can notify at its commit. One that has notified cannot be
# prepared. Of those that are open together and began in the same 10 ms, one notifies for all, so
# their commits do not queue up for the server's lock.
_NOTIFY_AT_COMMIT = (
    f"{_NOTIFY} AND current_setting('max_prepared_transactions') = '0' AND "
    "pg_try_advisory_xact_lock(hashtext(?), "
    "CAST(mod(CAST(extract(epoch FROM now()) * 100 AS bigint), 1000000000) AS int))"
)


class PostgresNews(FollowedNews):
    """Each schema has a channel of its own. Listening takes one more connection."""

    lingers_for = 30.0

    def __init__(self, server: Server, schema: str, run: Callable[..., object]) -> None:
        """`run` is the store's method that runs a statement. It must not keep the store alive."""
        super().__init__()
        self._server, self._run = server, weakref.WeakMethod(run)
        self.channel = f"sagafsm_{hashlib.sha256(schema.encode()).hexdigest()[:32]}"

    def reset(self) -> None:
        super().reset()
        self._name = os.urandom(4).hex()
        self._unsent: set[str] = set()
        self._has_urgent = threading.Event()
        self._sender: threading.Thread | None = None
        self._interrupt: socket.socket | None = None

    def _key_of(self, topic: str) -> str:
        return _WORK_KEY if topic == WORK else f"{zlib.crc32(topic.encode()) & 0xFFFF:x}"

    # Sending

    def announce_at_commit(self, callers: Session) -> None:
        """Wake the runners when the caller's own transaction commits."""
        callers.run(_NOTIFY_AT_COMMIT, self.channel, f"- {_WORK_KEY}", self.channel)

    def tell_others(self, topics: Collection[str], *, is_urgent: bool) -> None:
        with self._lock:
            self._unsent.update(map(self._key_of, topics))
            if len(self._unsent) > _MOST_KEYS:
                self._unsent = {_EVERYTHING}
            if is_urgent:
                self._has_urgent.set()
            if self._sender is None and (run := self._run()):
                self._sender = started_thread(self._send_all, run)

    def _send_all(self, run: Callable[..., object]) -> None:
        """What gathers during one notification and the pause after it shares the next one."""
        while True:
            self._has_urgent.wait(_SECONDS_BETWEEN_OTHERS)
            with self._lock:
                keys, self._unsent = self._unsent, set()
                self._has_urgent.clear()
            with contextlib.suppress(StoreError, MemoryError):  # Polling finds what is not told.
                if keys:
                    run(_NOTIFY, self.channel, " ".join((self._name, *keys)))
            time.sleep(_SECONDS_BETWEEN_URGENT)
            with self._lock:
                if not self._unsent:
                    self._sender = None
                    return

    # Listening

    def _follow(self, stop: threading.Event) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while self._goes_on(stop):
            began = time.monotonic()
            # The store's other connections report an outage, and polling goes on meanwhile.
            with contextlib.suppress(*DRIVER_ERRORS, OSError, MemoryError):
                if not self._listen(stop):
                    return  # It keeps its place, so that no other thread tries.
            if time.monotonic() - began > _LONGEST_PAUSE_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
            stop.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _listen(self, stop: threading.Event) -> bool:
        """Listen on one connection, for as long as it works. False if none can ever listen."""
        connection, backend = self._server.connect(time.monotonic() + ANSWER_SECONDS)
        with contextlib.closing(connection):
            # A pooler would give the listening session to others, and a standby has no news.
            if backend is None or _ask(connection, "SELECT pg_is_in_recovery()") == (True,):
                return False
            connection.add_notify_handler(lambda notification: self._hear(notification.payload))
            try:
                _ask(connection, f"LISTEN {self.channel}")
                self._wake(self._keys())  # They have heard nothing until now.
                self._receive(connection, stop)
            except psycopg.OperationalError:
                self._server.note_orphan(backend)
                raise
        return True

    def _receive(self, connection: WatchedConnection, stop: threading.Event) -> None:
        link = connection.pgconn
        interrupted, interrupt = socket.socketpair()
        with interrupted, interrupt, Selector() as selector:
            self._interrupt = interrupt
            selector.register(interrupted, selectors.EVENT_READ)
            selector.register(link.socket, selectors.EVENT_READ)
            while self._goes_on(stop):
                if not selector.select(_SECONDS_BETWEEN_SIGNS_OF_LIFE):
                    _ask(connection, "SELECT 1")
                link.consume_input()
                while notification := link.notifies():
                    self._hear(notification.extra.decode(errors="replace"))

    def _hear(self, payload: str) -> None:
        sender, *keys = payload.split(" ")
        if sender != self._name:
            self._wake(self._keys() if _EVERYTHING in keys else keys)

    def stop_following(self) -> None:
        with self._lock:
            super().stop_following()
            interrupt, self._interrupt = self._interrupt, None
        if interrupt:
            with contextlib.suppress(OSError):  # The thread has closed it.
                interrupt.send(b".")

    def close(self) -> None:
        """A program that stores one request and ends still wakes the runners."""
        if sender := self._sender:
            self._has_urgent.set()
            sender.join(CLOSING_SECONDS)
        with self._lock:
            self._unsent = set()  # Sending these would open a connection again.
        super().close()


def _ask(connection: WatchedConnection, sql: str) -> object:
    """The first row, if any. Raises `Silent` if the server does not answer in time."""
    connection.watch = Watch(deadline=time.monotonic() + ANSWER_SECONDS)
    cursor = connection.execute(sql.encode(), prepare=False)
    return cursor.fetchone() if cursor.description else None
