"""Three things that make a runner quicker on PostgreSQL. None changes what is committed.

A commit is work for the server, and needs no Python while it runs. A busy runner uses that time:

- **Halves.** A commit takes at most half of the runner's instances. The server writes one half
  while the runner makes the calls of the other, so neither waits for the other.
- **A head start.** A busy event loop would keep the interpreter from the committing thread, and
  the server would stand idle. So the loop waits until that thread is running.

A quiet runner commits one change at a time, and what counts is how long each takes:

- **A shortcut.** A lone change without effects goes straight from the event loop, on an async
  connection. That saves the switch to a thread and back.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import psycopg

from sagafsm.stores.postgres.commits import statement_for
from sagafsm.stores.protocol import Change, Effects, Store
from sagafsm.support.threads import in_thread

_SMALLEST_HALF = 64
"""A group up to this size is never split."""
_PAUSE_SECONDS = 5.0
"""How long the shortcut stays unused after its connection has failed."""
_NO_EFFECTS = Effects()


class Shortcut:
    """Commits one change from the event loop. It leaves every failure to `Store.commit`."""

    def __init__(self, options: dict[str, Any], set_up: str, spell: Callable[[str], Any]) -> None:
        """`set_up` is SQL for a new connection, and `spell` fills in a statement's placeholders."""
        self._options, self._set_up, self._spell = options, set_up, spell
        self._cursor: psycopg.AsyncCursor[Any] | None = None
        self._paused_until = 0.0

    async def commit(self, runner: str, change: Change) -> bool:
        """True if the change was written. After False, it may or may not have been."""
        try:
            if self._cursor is None:
                if time.monotonic() < self._paused_until:
                    return False
                connection = await psycopg.AsyncConnection.connect(**self._options, autocommit=True)
                self._cursor = connection.cursor()
                await self._cursor.execute(self._set_up.encode())
            sql, values = statement_for(runner, [change])
            return (await self._cursor.execute(self._spell(sql), values)).rowcount == 1
        except psycopg.Error:
            self.close()
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            return False

    def close(self) -> None:
        if self._cursor:
            self._cursor.connection.pgconn.finish()
            self._cursor = None


class PostgresChannel:
    """The `CommitChannel` of a PostgreSQL store."""

    def __init__(self, store: Store, shortcut: Shortcut | None) -> None:
        self._store = store
        self.shortcut = shortcut

    def group_size(self, changed: int, active: int) -> int:
        return min(changed, max(_SMALLEST_HALF, active // 2))

    async def commit(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        is_lone = len(changes) == 1 and not changes[0].effects and effects == _NO_EFFECTS
        if is_lone and self.shortcut and await self.shortcut.commit(runner, changes[0]):
            return set()
        is_busy = len(changes) > 1
        return await in_thread(self._store.commit, runner, changes, effects, head_start=is_busy)

    def close(self) -> None:
        if self.shortcut:
            self.shortcut.close()
