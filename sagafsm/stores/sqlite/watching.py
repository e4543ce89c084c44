"""Keeps a reader that runs for long, such as the console, from showing a file that was replaced.

`files` notices a file that was moved or deleted. These are the two ways that it does not see.
"""

import os
from pathlib import Path

from sagafsm.stores.failures import StoreGone
from sagafsm.stores.sqlite.store import SqliteStore


class FileWatch:
    def __init__(self, store: SqliteStore) -> None:
        self._store, self._name = store, Path(store.name).expanduser().absolute()
        self._file = os.path.realpath(self._name)

    def read_afresh(self) -> None:
        """Make the next reads show what is under the store's name now, or raise `StoreGone`."""
        if os.path.realpath(self._name) != self._file:
            raise StoreGone(
                f"The store {self._store.name} was replaced while it was open: its name leads to "
                "another file. Start this process again."
            )
        # SQLite keeps pages in memory until a commit, so it misses a file that is copied over ours.
        with self._store.plain_reading() as session:
            session.run("PRAGMA shrink_memory")
