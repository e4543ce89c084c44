"""The shortcut that makes a runner quicker on PostgreSQL. It commits the same as the store.

A commit that is one statement goes straight from the event loop, on an async connection. That
saves the switch to a thread and back, which costs a quiet runner and a busy one alike.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

import psycopg

from sagafsm.stores.channel import NO_EFFECTS, OverlappingChannel
from sagafsm.stores.postgres.commits import statement_for_all_of
from sagafsm.stores.postgres.failures import DRIVER_ERRORS
from sagafsm.stores.postgres.server import OWN_SESSION, WHO_AM_I, Backend, Server
from sagafsm.stores.postgres.silence import Silent, Watch, WatchedAsyncConnection
from sagafsm.stores.protocol import Change, Effects, Store

_PAUSE_SECONDS = 5.0
"""How long the shortcut stays unused after its connection has failed."""
_CONNECT_SECONDS = 5.0


class Shortcut:
    """Commits changes from the event loop. It leaves every failure to `Store.commit`."""

    def __init__(self, server: Server, spell: Callable[[str], Any]) -> None:
        """`spell` fills in a statement's placeholders."""
        self._server, self._spell = server, spell
        self._cursor: psycopg.AsyncCursor[Any] | None = None
        self._backend: Backend | None = None
        self._losses = server.losses
        self._paused_until = 0.0

    async def commit(self, runner: str, changes: Sequence[Change]) -> Sequence[Change]:
        """Return the changes that are left for the store. Those may have been written or not."""
        if self._losses != self._server.losses:
            # This connection may be as dead as the one that was lost.
            self._server.note_orphan(self._backend)
            self._pause()
        if self._cursor is None and time.monotonic() < self._paused_until:
            return changes
        if (statement := statement_for_all_of(runner, changes)) is None:
            return changes
        sql, values = statement
        try:
            cursor = self._cursor or await self._connect()
            self._watch.sent = values
            await cursor.execute(self._spell(sql), values)
            if cursor.rowcount == len(changes):
                return []
            written = {uid for uid, _ in await cursor.fetchall()}
            return [change for change in changes if change.row.uid not in written]
        except (*DRIVER_ERRORS, TimeoutError) as error:
            if self._cursor and (self._cursor.connection.broken or isinstance(error, Silent)):
                self._server.note_loss(self._backend)
            self._pause()
            return changes

    async def _connect(self) -> psycopg.AsyncCursor[Any]:
        async with asyncio.timeout(_CONNECT_SECONDS):
            options = self._server.options
            connection = await WatchedAsyncConnection.connect(**options, autocommit=True)
        connection.watch = Watch(deadline=time.monotonic() + _CONNECT_SECONDS)
        cursor = self._cursor = connection.cursor()
        await cursor.execute(OWN_SESSION)
        self._backend = Backend(*(await (await cursor.execute(WHO_AM_I)).fetchall())[0])
        self._watch = connection.watch = self._server.watch_for(self._backend)
        return cursor

    def _pause(self) -> None:
        self.close()
        self._losses = self._server.losses
        self._paused_until = time.monotonic() + _PAUSE_SECONDS

    def close(self) -> None:
        if self._cursor:
            self._cursor.connection.pgconn.finish()
            self._cursor = self._backend = None


class PostgresChannel(OverlappingChannel):
    """The `CommitChannel` of a PostgreSQL store."""

    def __init__(self, store: Store, shortcut: Shortcut | None) -> None:
        super().__init__(store)
        self.shortcut = shortcut

    async def _write(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        if self.shortcut and effects == NO_EFFECTS:
            changes = await self.shortcut.commit(runner, changes)
            if not changes:
                return set()
        return await super()._write(runner, changes, effects)

    def close(self) -> None:
        if self.shortcut:
            self.shortcut.close()
