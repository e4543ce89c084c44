"""Opens a store's connections to the primary, and clears up after those that are lost."""

import contextlib
import functools
import math
import time
from collections import deque
from concurrent.futures import Future
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sagafsm.stores.postgres.silence import Silent, Watch, WatchedConnection, on_own_thread

_CONNECTION_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 5,
    # With these, an idle connection to a host that has vanished is closed before it is needed.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
_LONGEST_CONNECT_SECONDS = 30.0
"""The bound for all of a URL's hosts and their lookups together, which libpq does not have."""
_QUESTION_SECONDS = 5.0
ORPHAN_SECONDS = 10.0
"""For this long after a connection is lost, its transaction may still hold locks."""

WHO_AM_I = (
    "SELECT pg_backend_pid(), "
    "(SELECT backend_start::text FROM pg_stat_activity WHERE pid = pg_backend_pid())"
)
OWN_SESSION = (
    # Plans are kept, and one made while a table was small would read all of it once it is large.
    "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; "
    "SET jit = off; "
    # With these, the server lets go of our locks when this host vanishes in mid-statement.
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_user_timeout = 15000; "
    # The name is not sent on connecting, because PgBouncer would leave it to clients with none.
    "SELECT set_config('application_name', 'sagafsm', false) "
    "WHERE current_setting('application_name') = ''"
)
_THE_BACKEND = "pid = %s AND backend_start::text = %s"
_AT_WORK = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type IS DISTINCT FROM 'Client' AND "
# Behind a pooler, our statement is known only by its text and by about when it began.
_LIKE_OURS = (
    "datname = current_database() AND state = 'active' "
    "AND (strpos(query, %s) > 0 OR query ~ '^COMMIT|^SELECT pg_advisory_xact_lock') "
    "AND extract(epoch FROM now() - query_start) BETWEEN %s AND %s"
)
# Ending a backend that waits for a standby would show a commit that the standby lacks.
_END_BACKEND = (
    f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {_THE_BACKEND} "
    "AND wait_event IS DISTINCT FROM 'SyncRep'"
)


class Backend(NamedTuple):
    """The server's process for one connection. A process id alone can be used again."""

    pid: int
    started: str | None


def connection_options(url: str, *, read_only: bool) -> dict[str, Any]:
    """What to connect with. Our defaults yield to the URL, PG* variables and a service file."""
    # Only libpq knows all three. It reads them, and this sslmode stops it before it connects.
    probe = psycopg.pq.PGconn.connect_start(make_conninfo(url, sslmode="none of them").encode())
    chosen = {each.keyword.decode(): each.val for each in probe.info}
    probe.finish()
    settings = {
        name: value.decode(errors="replace") if (value := chosen.get(name)) else default
        for name, default in _CONNECTION_DEFAULTS.items()
    }
    # No other encoding can carry every payload.
    options = settings | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
    # A standby lags, so a runner that read from it would miss requests. Only a reader that names
    # a single host can mean one.
    has_many_hosts = any(b"," in (chosen.get(name) or b"") for name in ("host", "hostaddr", "port"))
    if (has_many_hosts or not read_only) and chosen.get("target_session_attrs") != b"read-write":
        knows_primary = psycopg.pq.version() >= 140000
        options["target_session_attrs"] = "primary" if knows_primary else "read-write"
    return options


class Server:
    """What all of one store's connections share."""

    def __init__(self, options: dict[str, Any], prefix: str) -> None:
        self.options, self.prefix = options, prefix
        self.losses = 0
        """How many connections were lost. The others that were open then are not trusted."""
        self._lost_at = -math.inf
        self._orphans: deque[Backend] = deque(maxlen=64)

    def connect(self, deadline: float) -> tuple[WatchedConnection, Backend | None]:
        """A new connection, with its backend unless a pooler stands in between."""
        seconds = min(deadline - time.monotonic(), _LONGEST_CONNECT_SECONDS)
        opening = on_own_thread(self._open)
        try:
            connection = opening.result(seconds)
        except TimeoutError:
            opening.add_done_callback(_close_unwanted)
            raise Silent("no connection could be made in time") from None
        try:
            connection.watch = Watch(deadline=deadline)
            backend = self._set_up(connection)
        except BaseException:
            connection.close()
            raise
        connection.watch = self.watch_for(backend)
        return connection, backend

    def _open(self) -> WatchedConnection:
        return WatchedConnection.connect(**self.options, autocommit=True)

    def _set_up(self, connection: WatchedConnection) -> Backend | None:
        """Tune a new connection, unless its process id shows that a pooler stands in between."""
        backend = Backend(*connection.execute(WHO_AM_I).fetchall()[0])
        if backend.pid != connection.info.backend_pid:
            # The session is other people's too, so nothing may be left in it.
            connection.prepare_threshold = None
            return None
        connection.execute(OWN_SESSION)
        for orphan in list(self._orphans):
            with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
                connection.execute(_END_BACKEND, orphan, prepare=False)
            with contextlib.suppress(ValueError):  # Another thread has ended it too.
                self._orphans.remove(orphan)
        return backend

    def watch_for(self, backend: Backend | None) -> Watch:
        return Watch(functools.partial(self._is_at_work, backend), is_pooled=backend is None)

    def _is_at_work(self, backend: Backend | None, seconds: float) -> bool:
        """Whether the server is running a statement that was sent so many seconds ago."""
        began = time.monotonic() - seconds
        with contextlib.closing(self._open()) as connection:
            connection.watch = Watch(deadline=time.monotonic() + _QUESTION_SECONDS)
            age = time.monotonic() - began
            condition = _THE_BACKEND if backend else _LIKE_OURS
            values = backend or (self.prefix, age / 4, age + 2)
            return bool(connection.execute(_AT_WORK + condition, values).fetchall())

    def note_loss(self, backend: Backend | None) -> None:
        """A connection has failed in use. What cut it off may have cut off the others too."""
        self.losses += 1
        self._lost_at = time.monotonic()
        self.note_orphan(backend)

    def note_orphan(self, backend: Backend | None) -> None:
        """Have the next connection end a backend, which may never learn that its client is gone."""
        if backend:
            self._orphans.append(backend)

    @property
    def may_have_orphans(self) -> bool:
        return time.monotonic() - self._lost_at < ORPHAN_SECONDS


def _close_unwanted(opening: Future[WatchedConnection]) -> None:
    if opening.exception() is None:
        opening.result().close()
